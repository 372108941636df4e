"""Sampling, weighting, margin, derived and multi-label methods."""

from search_spaces.ranges import Fixed, Range, Space

_BETA = Range(0.9999, 0.9, 0.99999, "near_one", most=1)
_FOCUS = Range(2, 0, 5)
_TAU = Range(1, 0, 2.5)
_SCALE = Range(30, 10, 50)

LDAM_DRW: Space = {
    "max_margin": Range(0.5, 0.1, 1, most=2),
    "scale": _SCALE,
    "reweight_from": Range(0.8, 0.5, 0.9, most=1),
    "beta": Fixed(0.9999),
}

SPACES: dict[str, Space] = {
    "erm": {},
    "rs": {"sampling_power": Range(1, 0, 1)},
    "rw": {"weight_power": Range(1, 0, 1.5)},
    "weighted_softmax": {"log_weight": Range(1, 0, 3)},
    "focal": {"gamma": _FOCUS},
    "cb": {"beta": _BETA},
    "cb_focal": {"beta": _BETA, "gamma": _FOCUS},
    "balanced_softmax": {},
    "ldam_drw": LDAM_DRW,
    "posthoc_la": {"tau": _TAU},
}
