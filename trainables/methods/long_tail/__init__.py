"""Methods for long-tailed classes that act on the sampler, the loss or the classifier."""
