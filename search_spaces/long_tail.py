"""Sampling, weighting, margin, derived and multi-label methods."""

from search_spaces.ranges import Range, Space

SPACES: dict[str, Space] = {
    "erm": {},
    "rs": {"sampling_power": Range(1, 0, 1)},
    "focal": {"gamma": Range(2, 0, 5)},
    "balanced_softmax": {},
    "posthoc_la": {"tau": Range(1, 0, 2.5)},
}
