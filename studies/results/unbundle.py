"""Opens an archive from `evenhand bundle` as a study's folder, on the data of this machine."""

import contextlib
import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evenhand.studies.config.files import read_mapping, write_bytes, write_mapping
from evenhand.studies.config.schema import Study
from evenhand.studies.config.validation import validated
from evenhand.studies.results.admission import OtherData
from evenhand.studies.results.bundle import CODE, DATA
from evenhand.studies.results.folder import MANIFEST
from evenhand.studies.results.paths import with_texts
from evenhand.studies.results.store import ANSWERS
from evenhand.trainables.errors import InputError

ORIGINAL, LOCAL = "bundle/study.yaml", "bundle.yaml"  # as packed, and with this machine's data
DAMAGE = (OSError, KeyError, zipfile.BadZipFile, zlib.error)


def is_bundle(study: str | Path) -> bool:
    return Path(study).suffix.lower() == ".zip"


@contextlib.contextmanager
def unbundled(
    file: Path, out: Path | None, data: Any, trust_code: bool, retrain: bool
) -> Iterator[tuple[Path, Path]]:
    """The study file and its folder. A new folder is removed again if the study is refused."""
    folder = (out or Path("results", file.stem)).expanduser()
    fresh = not (folder.exists() and any(folder.iterdir()))
    try:
        _unpack(file, folder, fresh, retrain)
        values = read_mapping(folder / ORIGINAL)
        if not trust_code:
            _refuse_code(values, file)
        record = values.pop("record", None)
        write_mapping(folder / LOCAL, _with_data(values, data) | {"record": record})
        yield folder / LOCAL, folder
    except InputError as error:
        if fresh:
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OtherData):
            raise InputError(
                f"This is not the data with which {file.name} was made: {error.difference}."
            ) from None
        raise


def _unpack(file: Path, folder: Path, fresh: bool, retrain: bool) -> None:
    wanted = rf"{CODE}\d*/.*|store/{ANSWERS}|{MANIFEST}" + "|store/runs/.*" * (not retrain)
    try:
        with zipfile.ZipFile(file) as archive:
            members = [each for each in archive.infolist() if re.fullmatch(wanted, each.filename)]
            folder.mkdir(parents=True, exist_ok=True)
            if sum(each.file_size for each in members) > shutil.disk_usage(folder).free:
                raise InputError(f"There is no room in {folder} to unpack {file.name}.")
            study = archive.read(MANIFEST)
            if fresh:
                archive.extractall(folder, members)
                write_bytes(folder / ORIGINAL, study)
    except DAMAGE as error:
        raise InputError(f"{file} is no whole archive from `evenhand bundle`: {error}") from None
    if not (folder / ORIGINAL).is_file() or (folder / ORIGINAL).read_bytes() != study:
        raise InputError(f"{folder} holds something other than {file.name}. Give a new --out.")


def _refuse_code(values: dict[str, Any], file: Path) -> None:
    study = validated(Study, {k: v for k, v in values.items() if k != "record"}, file.name)
    settings = json.dumps(study.model_dump(mode="json", exclude={"name", "description"}))
    if files := dict.fromkeys(re.findall(r"[^\"]*\.py\b", settings)):
        raise InputError(
            f"{file.name} holds Python code, which would run here: {', '.join(files)}. Read it in "
            "the archive, and give --trust-code if you trust it."
        )


def _with_data(values: dict[str, Any], data: Any) -> dict[str, Any]:
    """The keys that say how the data is read stay. Only the place of its files changes."""
    expected: dict[str, None] = {}

    def note(text: str) -> str:
        if match := re.match(rf"{DATA}/((?:\d+/(?=.))?[^/]+)", text):
            expected[match[1]] = None
        return text

    with_texts(values, note)
    if expected and not isinstance(data, str | Path):
        raise InputError(f"Give --data: the path of your copy of {' and '.join(expected)}.")

    def placed(text: str) -> str:
        name = next((n for n in expected if f"{text}/".startswith(f"{DATA}/{n}/")), None)
        if name is None:
            return text
        given, rest = Path(data).expanduser().absolute(), Path(text).relative_to(f"{DATA}/{name}")
        if (given / name / rest).exists():
            return str(given / name / rest)
        if len(expected) > 1:
            raise InputError(f"Give as --data a folder that holds {' and '.join(expected)}.")
        return str(given / rest)

    return with_texts(values, placed)
