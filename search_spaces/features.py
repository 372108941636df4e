"""Methods that shape the features: auxiliary losses, experts and pre-training."""

from search_spaces.ranges import Space

SPACES: dict[str, Space] = {}
