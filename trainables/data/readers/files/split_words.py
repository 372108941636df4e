"""The split that a word, a file's name or a folder's name stands for."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

SPLIT_WORD = re.compile(
    r"(?:\w\. )?(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation|ate)?)?|dev)"
    r"|(?P<test>test(?:ing)?))(?:[ _-]?(?:set|data|images?|labels?|split))?",
    re.IGNORECASE,
)
# These name a split only beside a training split.
RARER_WORDS = {"eval": "val", "evaluation": "val", "tune": "val", "tuning": "val"} | dict.fromkeys(
    ("holdout", "heldout", "publictest", "privatetest"), "test"
)


@lru_cache(maxsize=1024)
def split_named(word: str) -> str:
    """`train`, `val` or `test` for words such as 'Training_Set', else ''."""
    match = SPLIT_WORD.fullmatch(word)
    return str(match.lastgroup) if match else ""


@lru_cache(maxsize=1024)
def split_in_cell(cell: str) -> str:
    return split_named(cell) or RARER_WORDS.get(re.sub(r"[ _-]", "", cell.lower()), "")


@lru_cache(maxsize=1024)
def split_in(name: str) -> str:
    """The one split among the words of a name such as 'ISIC2018_Training_Input'."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    found = set(map(split_in_cell, [name, *words])) - {""}
    return found.pop() if len(found) == 1 else ""


def split_of_path(name: str) -> str:
    """The split that the innermost such folder names."""
    return next(filter(None, map(split_named, name.split("/")[-2::-1])), "")


def split_in_path(name: str) -> str:
    return next(filter(None, map(split_in, name.split("/")[-2::-1])), "")


def is_division(splits: Iterable[str]) -> bool:
    """Whether there is a training split and another."""
    given = set(splits) - {""}
    return "train" in given and len(given) > 1


def split_folders(files: Iterable[str]) -> dict[str, str]:
    """The split of each folder's name that stands for one.

    A name that merely holds such a word, as 'train_dir' does, counts only beside its counterpart.
    """
    children = defaultdict(set)
    for folder in set(map(posixpath.dirname, files)):
        parts = folder.split("/")
        for depth, part in enumerate(parts):
            children["/".join(parts[:depth])].add(part)
    found = {n: split for names in children.values() for n in names if (split := split_named(n))}
    if not is_division(found.values()):
        for names in children.values():
            splits = {name: split for name in names if (split := split_in(name))}
            found |= splits if is_division(splits.values()) else {}
    return found
