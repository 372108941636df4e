"""The threads, precision and compiling of a study: its file's, else those that its folder has."""

from evenhand.analysis.manifest import Manifest
from evenhand.studies.config.schema import Study
from evenhand.trainables.config import Compute


def asked_compute(study: Study, stored: Manifest | None) -> Compute:
    """Its precision is still `auto` where only a worker can tell."""
    settled = stored.compute if stored else {}
    return Compute(
        study.threads or settled.get("threads", 1),
        settled.get("precision", "auto") if study.precision == "auto" else study.precision,
        settled.get("compile", False) if study.compile is None else study.compile,
    )
