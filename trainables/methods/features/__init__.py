"""Methods that shape the features: auxiliary losses, experts and pre-training."""
