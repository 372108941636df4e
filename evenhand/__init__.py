"""Evenhand's Python API: the only import that programs may rely on.

`run_study` takes a study file and gives a folder of results. `train` takes a configuration from
that folder and gives a model, which `predict` applies to new images. A method of your own
subclasses `Method`. The subpackages are the implementation, and may change in any release.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evenhand.search_spaces.ranges import Choice, Fixed, Range
    from evenhand.studies.cli.compare import compare
    from evenhand.studies.cli.predict import predict
    from evenhand.studies.cli.run_study import run_study
    from evenhand.studies.cli.train import train
    from evenhand.studies.config.configurations import configuration
    from evenhand.studies.results.folder import report
    from evenhand.trainables.errors import InputError
    from evenhand.trainables.methods.base import Method
    from evenhand.trainables.methods.derived import Derived
    from evenhand.trainables.trainable import trainable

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

# In a checkout, the four subpackages lie beside this folder. An install puts them inside it.
if not Path(__file__).with_name("studies").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

# Imported on first use: `compare` must load no torch, and Ray must not load before its settings.
_MODULES = {
    "search_spaces.ranges": ("Choice", "Fixed", "Range"),
    "studies.cli.compare": ("compare",),
    "studies.config.configurations": ("configuration",),
    "studies.results.folder": ("report",),
    "studies.cli.predict": ("predict",),
    "studies.cli.train": ("train",),
    "studies.cli.run_study": ("run_study",),
    "trainables.errors": ("InputError",),
    "trainables.methods.base": ("Method",),
    "trainables.methods.derived": ("Derived",),
    "trainables.trainable": ("trainable",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"evenhand.{module}"), name)
    raise AttributeError(f"module 'evenhand' has no attribute '{name}'")
