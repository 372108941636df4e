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
from evenhand.trainables.config import Compute
from evenhand.trainables.errors import InputError, local_path
from evenhand.trainables.user_code import trust


def open_study(
    source: str | Path, out: str | Path | None, changes: Mapping[str, Any] | None
) -> tuple[Study, Path]:
    """The study, with the kept keys and the ranges of its folder, and that folder.

    A new folder takes them from `source`, if that is the `study.yaml` of another.
    """
    study = load_study(source, changes)
    folder = local_path(out or Path("results", study.name))
    trust.receive(folder)
    if (folder / MANIFEST).exists():
        origin = read_manifest(folder)
    else:
        origin = Manifest.from_dict(read_mapping(locate(source)))
    if not origin.cells:
        return study.model_copy(update={"designs": None}), folder
    study.search.inherit(origin.search)
    for entry in study.backbones:
        entry.inherit(
            next((e for e in origin.settings["backbones"] if e["name"] == entry.name), {})
        )
    asked, searched = Path(study.search.sampler).name, Path(origin.sampler.name).name
    if asked != searched and (folder / MANIFEST).exists() and origin.planned[0]:
        raise InputError(
            f"{folder} was searched with the sampler {searched}, and keeps it. To search with "
            f"{asked}, give a new --out."
        )
    study = study.with_defaults(Defaults.from_dict(origin.defaults))
    return study.model_copy(update={"designs": None}), folder


def asked_compute(study: Study, stored: Manifest | None) -> Compute:
    """The study file wins over the folder. `auto` is left for a worker to resolve."""
    settled = stored.compute if stored else {}
    return Compute(
        study.threads or settled.get("threads", 1),
        settled.get("precision", "auto") if study.precision == "auto" else study.precision,
        settled.get("compile", False) if study.compile is None else study.compile,
    )
