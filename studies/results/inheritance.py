"""What a study takes over from the folder that it goes on in, whatever has been upgraded since."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evenhand.analysis.manifest import Manifest
from evenhand.search_spaces.defaults import Defaults
from evenhand.studies.config.files import read_mapping
from evenhand.studies.config.schema import Study
from evenhand.studies.config.study_file import load_study, locate
from evenhand.studies.results.folder import MANIFEST, read_manifest
from evenhand.studies.search.samplers.gp import GP
from evenhand.trainables.errors import InputError, local_path
from evenhand.trainables.user_code import trust


def open_study(
    source: str | Path, out: str | Path | None, changes: Mapping[str, Any] | None
) -> tuple[Study, Path]:
    """The study with the sampler and the ranges that its folder began with, and that folder.

    A new folder takes them from `source`, if that is the `study.yaml` of another.
    """
    study = load_study(source, changes)
    folder = local_path(out or Path("results", study.name))
    trust.receive(folder)
    if (folder / MANIFEST).exists():
        origin = read_manifest(folder)
    else:
        origin = Manifest.from_dict(read_mapping(locate(source)))
    if origin.defaults:
        study = study.with_defaults(Defaults.from_dict(origin.defaults))
    elif origin.cells:
        study = study.with_defaults(Defaults.of_format_1(origin.built_in_methods))
    search = study.search.model_copy(update={"sampler": _sampler(study, origin, folder)})
    return study.model_copy(update={"search": search, "designs": None}), folder


def _sampler(study: Study, origin: Manifest, folder: Path) -> str:
    asked = study.search.sampler
    if not origin.cells:
        return asked or GP.name
    kept = origin.search.get("sampler", origin.sampler.name)
    searched_here = (folder / MANIFEST).exists() and origin.planned[0] > 0
    if asked and searched_here and Path(asked).name != origin.sampler.name:
        raise InputError(
            f"{folder} was searched with the sampler {origin.sampler.name}, and keeps it. To "
            f"search with {Path(asked).name}, give a new --out."
        )
    return asked or kept
