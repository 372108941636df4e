"""Ranges that all methods, or several, have in common."""

from search_spaces.ranges import Range, Space

# The recipe's fixed values come from the study, which replaces these.
_ADAM_LR = Range(3e-4, 1e-5, 3e-2, "log")
_SGD_LR = Range(1e-2, 1e-4, 1, "log")
LEARNING_RATE = {"adam": _ADAM_LR, "adamw": _ADAM_LR, "sgd": _SGD_LR, "nesterov": _SGD_LR}
WEIGHT_DECAY = Range(0, 1e-6, 1e-2, "log")

# A second stage's learning rate, as a multiple of the recipe's.
STAGE2: Space = {"lr_scale": Range(1, 0.3, 1000, "log")}

# The small-loss rule drops `rate_scale` times the stated noise rate, reached after `ramp`.
SELECTION: Space = {
    "rate_scale": Range(1, 0.25, 1.5),
    "ramp": Range(0.2, 0.04, 0.4, most=1),
}
