"""Evenhand's Python API: the only import that programs may rely on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from search_spaces.ranges import Choice, Fixed, Range
    from studies.compare import compare
    from studies.configurations import configuration
    from studies.folder import report
    from studies.models import predict, train
    from studies.running import run_study
    from trainables.errors import InputError
    from trainables.methods.base import Method
    from trainables.methods.derived import Derived
    from trainables.trainable import trainable

__all__ = [
    "Choice",
    "Derived",
    "Fixed",
    "InputError",
    "Method",
    "Range",
    "compare",
    "configuration",
    "predict",
    "report",
    "run_study",
    "train",
    "trainable",
]

# Imported on first use: `compare` must load no torch, and Ray must not load before its settings.
_MODULES = {
    "search_spaces.ranges": ("Choice", "Fixed", "Range"),
    "studies.compare": ("compare",),
    "studies.configurations": ("configuration",),
    "studies.folder": ("report",),
    "studies.models": ("predict", "train"),
    "studies.running": ("run_study",),
    "trainables.errors": ("InputError",),
    "trainables.methods.base": ("Method",),
    "trainables.methods.derived": ("Derived",),
    "trainables.trainable": ("trainable",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'evenhand' has no attribute '{name}'")
