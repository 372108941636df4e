"""The baseline that every other method is compared with."""

from trainables.methods.base import Method
from trainables.methods.registry import register


@register("erm", "baseline", "Plain cross-entropy")
class ERM(Method):
    multi_label = True
