"""The paths of one machine inside a study's settings and records."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from evenhand.trainables.user_code import is_code, split_name

PROSE = ("description", "group_pattern")  # keys whose text may only look like a path


def is_path(text: str) -> bool:
    absolute = PurePosixPath(text).is_absolute() or PureWindowsPath(text).is_absolute()
    return absolute and "\n" not in text


def paths_in(values: Any) -> Iterator[str]:
    if isinstance(values, dict):
        values = [value for key, value in values.items() if key not in PROSE]
    if isinstance(values, list):
        yield from (path for value in values for path in paths_in(value))
    elif isinstance(values, str) and is_path(values):
        yield values


def with_texts(values: Any, change: Callable[[str], str]) -> Any:
    """`change` applied to every key and text, but not to the text of a Python file."""
    if isinstance(values, dict):
        return {
            with_texts(key, change): value
            if str(key).endswith(".py")
            else with_texts(value, change)
            for key, value in values.items()
        }
    if isinstance(values, list):
        return [with_texts(value, change) for value in values]
    return change(values) if isinstance(values, str) else values


def portable(values: Any) -> Any:
    """With each path cut to its last part, which two machines are likely to share."""
    return with_texts(values, lambda text: PureWindowsPath(text).name if is_path(text) else text)


def renamed(text: str, places: dict[str, str]) -> str:
    file = split_name(text)[0] if is_code(text) else text
    return places[file] + text.removeprefix(file) if file in places else text
