"""The baseline that every other method is compared with."""

from evenhand.trainables.methods.base import Method, register


@register("erm", "baseline", "Plain cross-entropy")
class ERM(Method):
    multi_label = True
