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
from evenhand.trainables.data.readers.folders.selection import Selection
from evenhand.trainables.data.readers.listing import Listing
from evenhand.trainables.data.readers.named.downloads import DOWNLOADS, Download
from evenhand.trainables.data.readers.tables import columns, table_files
from evenhand.trainables.data.readers.tables.label_table import TableReader
from evenhand.trainables.errors import InputError, some

TABLE_KEYS = ("image_column", "label_column", "split_column", "clean_label_column", "row_per")


def list_images(tree: Tree, options: Options) -> tuple[Listing, Options]:
    """Also returns the options, to which a named data set adds its own."""
    given = {"": options.labels} if isinstance(options.labels, str) else options.labels or {}
    if options.name:
        return _list_download(tree, given, DOWNLOADS[options.name], options)
    selection = Selection(tree, options)
    tables = given or table_files.find_tables(selection, options)
    listing = _list(selection, tables, options)
    if given:
        listing.warn(table_files.other_splits_warning(list(given.values())))
    elif tables:
        if all(map(tree.path, tables.values())):
            listing.keys["labels"] = table_files.located(tree, tables.get("") or tables)
        listing.warn(_ignored_folders_warning(listing))
    return listing, options


def _list_download(
    tree: Tree, given: dict[str, str], download: Download, options: Options
) -> tuple[Listing, Options]:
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

    tables = given or {
        split: file
        for i, (split, pattern) in enumerate(download.tables.items())
        if (file := find(pattern, needed=i == 0 and not options.monica_splits))
    }
    wants_groups = options.group_column is not False and not options.group_pattern
    if download.group_table and wants_groups and not options.group_table:
        options = replace(options, group_table=find(download.group_table, needed=True))
    listing = _list(Selection(tree, options), tables, options)
    if download.test_images:
        tested = listing.rows["file"].str.contains(download.test_images, case=False)
        if tested.any():
            listing.rows["split"] = np.where(tested, "test", "train")
    if download.note:
        listing.steps.append(download.note)
    return listing, options


def _list(selection: Selection, tables: dict[str, str], options: Options) -> Listing:
    tree = selection.tree
    if not tree.images:
        raise InputError(f"There are no images in {tree.place}. Give their place as `images`.")
    if tables:
        listing = _list_tables(selection, tables, options)
    else:
        for key in TABLE_KEYS:
            if getattr(options, key) and not options.name:
                raise InputError(f"`{key}` needs a table: give it as `labels`.")
        listing = list_class_folders(selection, options)
    selection.record(listing)
    tree.images = selection.kept
    return listing


def _list_tables(selection: Selection, tables: dict[str, str], options: Options) -> Listing:
    download = DOWNLOADS.get(options.name or "")
    reader = TableReader(selection, tables, options, download.moved if download else "")
    table = whole = reader.joined()
    if download and download.prepare and (table := download.prepare(whole)).empty:
        raise InputError(f"No row of the table is part of {options.name}. {download.note}")
    listing = reader.listing(table)
    if len(table) < len(whole):
        listing.steps.append(f"{options.name} keeps {len(table):,} of the {len(whole):,} rows.")
    if unlisted := sorted(set(selection.tree.images) - set(listing.rows["file"])):
        listing.steps.append(
            f"Left out {len(unlisted):,} images that no row names, such as {some(unlisted[:3])}."
        )
    return listing


def _ignored_folders_warning(listing: Listing) -> str:
    """A warning if the folders may be the classes, and the table only holds facts such as sex."""
    column, rows = listing.keys["label_column"], listing.rows
    if not listing.guessed_labels or listing.indicators or columns.named([column], columns.LABEL):
        return ""
    paths = folder_paths(list(filter(None, rows["file"])))
    outer = rows["file"].map(lambda file: "".join(paths.get(file.rpartition("/")[0], [])[:1]))
    names = sorted(set(outer) - {""})
    if len(names) < 2 or any(CONTAINER.search(name) or re.search(r"\d", name) for name in names):
        return ""
    if (rows["label"].groupby(outer).nunique() == 1).all():
        return ""
    return (
        f"The labels are the table's '{column}', and not the folders {some(names, 4)}. If "
        "the folders are the classes, set `class_folder: first`. If not, set `label_column`."
    )
