"""Each hyperparameter's fixed value and range, side by side, once."""

from search_spaces import features, label_noise, long_tail

SPACES = {**long_tail.SPACES, **features.SPACES, **label_noise.SPACES}
