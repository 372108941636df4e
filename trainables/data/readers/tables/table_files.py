"""Finds the label tables among a tree's files."""

import glob
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from evenhand.trainables.data.options import SPLITS, Options, as_list
from evenhand.trainables.data.readers.files.patterns import fitting
from evenhand.trainables.data.readers.files.split_words import is_division, split_in, split_in_path
from evenhand.trainables.data.readers.files.tree import Tree, shared_folder
from evenhand.trainables.data.readers.folders.class_folders import folder_paths
from evenhand.trainables.data.readers.folders.selection import Selection
from evenhand.trainables.data.readers.listing import Reading, choose
from evenhand.trainables.data.readers.tables import columns
from evenhand.trainables.data.tables import TABLE_SUFFIXES
from evenhand.trainables.errors import some, written

NOTE = re.compile(r"readme|licen[cs]e|attribution|citation|requirements|changelog|sums?\b", re.I)


def find_tables(selection: Selection, options: Options) -> dict[str, str]:
    """The tables under `path`, by split, or a single one under ''. Empty for class folders."""
    if not options.path or options.class_folder:
        return {}
    tree, grouping = selection.tree, Path(options.group_table or "").name
    copies = [extras.pattern for extras in selection.extras if extras.pattern.startswith("/")]
    unwanted = fitting(as_list(options.exclude) + copies)
    names = [n for n in tree.other_files if Path(n).name != grouping and not unwanted(n)]
    found = [n for n in names if n.lower().endswith(TABLE_SUFFIXES)] or _lists(selection, names)
    if len(found) <= 1:
        return {"": found[0]} if found else {}

    by_split, shared = defaultdict(list), shared_folder(found)
    for name in found:
        by_split[split_in(Path(name).stem) or split_in_path(name.removeprefix(shared))].append(name)
    readings = [Reading({"labels": name}) for name in found]
    if is_division(by_split):
        tables = {split: min(by_split[split], key=len) for split in SPLITS if split in by_split}
        readings = [Reading({"labels": tables})] + readings * (len(tables) < len(found))
    if len(readings) > 1:
        readings = [Reading({"labels": located(tree, r.keys["labels"])}) for r in readings]
        readings.append(Reading({"class_folder": "first"}, "for class folders"))
    doubt = f"{tree.place} holds several tables: {some(found)}. Which has the labels?"
    return choose(readings, doubt).keys["labels"]


def located(tree: Tree, tables: str | dict[str, str]) -> str | dict[str, str]:
    """The tables' paths on disk, for the key `labels`. A table in a zip keeps its name."""
    if isinstance(tables, dict):
        return {split: str(located(tree, name)) for split, name in tables.items()}
    return str(tree.path(tables) or tables)


def _lists(selection: Selection, names: Sequence[str]) -> list[str]:
    """The .txt and .jsonl files that are label tables, and not captions or notes."""
    metadata = [name for name in names if posixpath.basename(name).lower() == "metadata.jsonl"]
    texts = [n for n in names if n.lower().endswith((".txt", ".jsonl")) and not NOTE.search(n)]
    if not texts:
        return []
    if not any(folder_paths(selection.kept).values()):
        return metadata or texts * (len(texts) < len(selection.kept) / 2)
    labelled = metadata and columns.named(selection.tree.table(metadata[0], ()), columns.LABEL)
    return metadata if labelled else []


def other_splits_warning(tables: Sequence[str]) -> str:
    """A warning if one table was given, and the other splits' folders hold one of that name."""
    table = Path(tables[0])
    if len(tables) > 1 or not split_in(table.parent.name):
        return ""
    namesakes = sorted(table.parent.parent.glob(f"*/{glob.escape(table.name)}"))
    found = {split: str(path) for path in namesakes if (split := split_in(path.parent.name))}
    if not is_division(found):
        return ""
    return (
        "The other splits have tables too, which were not read. To keep the given splits, give "
        f"{table.parent.parent} as the data, or set {written({'labels': found})}."
    )
