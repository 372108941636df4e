"""Proposes the label tables among a tree's files."""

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
from evenhand.trainables.data.readers.readings import Reading, choose
from evenhand.trainables.data.readers.tables import columns
from evenhand.trainables.data.tables import TABLE_SUFFIXES
from evenhand.trainables.errors import some, written

NOTE = re.compile(r"readme|licen[cs]e|attribution|citation|requirements|changelog|sums?\b", re.I)


def find_tables(tree: Tree, selection: Selection, options: Options) -> dict[str, str]:
    """The one table under `path`, or one for each split. `images` alone means class folders."""
    if not options.path or options.class_folder:
        return {}
    copies = [extras.pattern for extras in selection.extras if extras.pattern.startswith("/")]
    unwanted, grouping = fitting(as_list(options.exclude) + copies), Path(options.group_table or "")
    names = [n for n in set(tree.names) - set(tree.all_images) if Path(n).name != grouping.name]
    names = sorted(name for name in names if not unwanted(name))
    found = [name for name in names if name.lower().endswith(TABLE_SUFFIXES)]
    found = found or _lists(tree, selection, names)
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
    """As the key `labels` takes them. A table in a zip keeps its name, and must be unpacked."""
    if isinstance(tables, dict):
        return {split: str(located(tree, name)) for split, name in tables.items()}
    return str(tree.path(tables) or tables)


def _lists(tree: Tree, selection: Selection, names: Sequence[str]) -> list[str]:
    """Tables in formats that also serve other ends, such as captions beside class folders."""
    metadata = [name for name in names if posixpath.basename(name).lower() == "metadata.jsonl"]
    texts = [n for n in names if n.lower().endswith((".txt", ".jsonl")) and not NOTE.search(n)]
    if not texts:
        return []
    if not any(folder_paths(selection.kept).values()):
        return metadata or texts * (len(texts) < len(selection.kept) / 2)
    labelled = metadata and columns.named(tree.table(metadata[0], ()), columns.LABEL)
    return metadata if labelled else []


def other_splits(tables: Sequence[str]) -> Reading:
    """A warning if the one table given has namesakes in the folders of the other splits."""
    table = Path(tables[0])
    if len(tables) > 1 or not split_in(table.parent.name):
        return Reading()
    namesakes = sorted(table.parent.parent.glob(f"*/{glob.escape(table.name)}"))
    found = {split: str(path) for path in namesakes if (split := split_in(path.parent.name))}
    if not is_division(found):
        return Reading()
    warning = (
        "The other splits have tables too, which were not read. To keep the given splits, give "
        f"{table.parent.parent} as the data, or set {written({'labels': found})}."
    )
    return Reading(warning=warning)
