"""Works out how a folder or zip is laid out, and lists its images with the fitting reader."""

import re
from dataclasses import replace

import numpy as np

from evenhand.trainables.data.options import Options
from evenhand.trainables.data.readers.files.tree import Tree
from evenhand.trainables.data.readers.folders.class_folders import (
    CONTAINER,
    folder_paths,
    list_class_folders,
)
from evenhand.trainables.data.readers.folders.selection import Selection, select
from evenhand.trainables.data.readers.listing import Listing
from evenhand.trainables.data.readers.named.downloads import Download
from evenhand.trainables.data.readers.readings import Reading
from evenhand.trainables.data.readers.tables import columns
from evenhand.trainables.data.readers.tables.label_table import TableReader
from evenhand.trainables.data.readers.tables.table_files import find_tables, located, other_splits
from evenhand.trainables.errors import InputError, some

TABLE_KEYS = ("image_column", "label_column", "split_column", "clean_label_column", "row_per")


def list_images(tree: Tree, options: Options) -> Listing:
    selection = select(tree, options)
    if given := _given_tables(options):
        listing = _list(tree, selection, given, options)
        listing.take(other_splits(list(given.values())))
        return listing
    found = find_tables(tree, selection, options)
    listing = _list(tree, selection, found, options)
    if found and all(map(tree.path, found.values())):
        listing.take(Reading({"labels": located(tree, found.get("") or found)}))
    if found:
        listing.take(_folders_passed_over(listing))
    return listing


def list_download(tree: Tree, download: Download, options: Options) -> tuple[Listing, Options]:
    """Also gives the options with the download's own filled in."""
    own = {key: value for key, value in download.options.items() if getattr(options, key) is None}
    regrouped = options.group_column is not None or options.group_pattern
    options = replace(options, **{k: v for k, v in own.items() if not (regrouped and "group" in k)})
    if download.ignored:
        ignored = re.compile(download.ignored, re.IGNORECASE)
        tree.images = [name for name in tree.images if not ignored.search(name)]

    def find(pattern: str, needed: bool) -> str:
        found = [name for name in tree.names if re.search(f"{pattern}$", name, re.IGNORECASE)]
        if needed and not found:
            raise InputError(
                f"{options.name} needs {download.needs}, but a table is missing from {tree.place}."
            )
        return min(found, key=len, default="")

    tables = _given_tables(options) or {
        split: file
        for i, (split, pattern) in enumerate(download.tables.items())
        if (file := find(pattern, needed=i == 0 and not options.monica_splits))
    }
    wants_groups = options.group_column is not False and not options.group_pattern
    if download.group_table and wants_groups and not options.group_table:
        options = replace(options, group_table=find(download.group_table, needed=True))
    listing = _list(tree, select(tree, options), tables, options, download)
    if download.test_images:
        tested = listing.rows["file"].str.contains(download.test_images, case=False)
        if tested.any():
            listing.rows["split"] = np.where(tested, "test", "train")
    if download.note:
        listing.steps.append(download.note)
    return listing, options


def _list(
    tree: Tree,
    selection: Selection,
    tables: dict[str, str],
    options: Options,
    download: Download | None = None,
) -> Listing:
    if not tree.images:
        raise InputError(f"There are no images in {tree.place}. Give their place as `images`.")
    if tables:
        listing = _list_tables(tree, selection, tables, options, download)
    else:
        for key in TABLE_KEYS:
            if getattr(options, key) and not download:
                raise InputError(f"`{key}` needs a table: give it as `labels`.")
        listing = list_class_folders(tree, selection, options)
    listing.take(*selection.readings)
    tree.images = selection.kept
    return listing


def _list_tables(
    tree: Tree,
    selection: Selection,
    tables: dict[str, str],
    options: Options,
    download: Download | None,
) -> Listing:
    reader = TableReader(tree, selection, tables, options, download.moved if download else "")
    whole = reader.joined()
    table = download.prepare(whole) if download and download.prepare else whole
    if table.empty:
        raise InputError(
            f"No row of the table is part of {options.name}. {download and download.note}"
        )
    listing = reader.listing(table)
    if len(table) < len(whole):
        listing.steps.append(f"{options.name} keeps {len(table):,} of the {len(whole):,} rows.")
    if unlisted := sorted(set(tree.images) - set(listing.rows["file"])):
        listing.steps.append(
            f"Left out {len(unlisted):,} images that no row names, such as {some(unlisted[:3])}."
        )
    return listing


def _given_tables(options: Options) -> dict[str, str]:
    return {"": options.labels} if isinstance(options.labels, str) else options.labels or {}


def _folders_passed_over(listing: Listing) -> Reading:
    """A warning if a table of other facts, such as the patients' sex, may lie in class folders."""
    column, rows = listing.keys["label_column"], listing.rows
    if not listing.guessed_labels or listing.indicators or listing.table is None:
        return Reading()
    if column in columns.named(listing.table, columns.LABEL):
        return Reading()
    paths = folder_paths(list(filter(None, rows["file"])))
    outer = rows["file"].map(lambda file: "".join(paths.get(file.rpartition("/")[0], [])[:1]))
    names = sorted(set(outer) - {""})
    if len(names) < 2 or any(CONTAINER.search(name) or re.search(r"\d", name) for name in names):
        return Reading()
    if (rows["label"].groupby(outer).nunique() == 1).all():
        return Reading()
    return Reading(
        warning=f"The labels are the table's '{column}', and not the folders {some(names, 4)}. If "
        "the folders are the classes, set `class_folder: first`. If not, set `label_column`."
    )
