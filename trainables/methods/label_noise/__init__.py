"""Methods for noisy labels."""
