"""Warns of patients that cross the splits, guessed from headers, columns or file names.

Nothing here changes a split. A guess is only offered, with the key that would apply it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from evenhand.trainables.data.options import Options, as_list
from evenhand.trainables.data.readers.assembly.groups import (
    NO_GROUP,
    header_patients,
    pattern_groups,
    share_groups,
)
from evenhand.trainables.data.readers.files.formats import without_suffix
from evenhand.trainables.data.readers.files.split_words import split_in, split_named
from evenhand.trainables.data.readers.listing import Listing
from evenhand.trainables.data.readers.tables import columns
from evenhand.trainables.data.spelling import canonical
from evenhand.trainables.data.splitting import TEST, TRAIN, VAL
from evenhand.trainables.errors import written

UNIT = r"patient|subject|participant|person|case|lesion|study|exam|video|slide|donor"
UNIT_COLUMN = (
    rf"(anon|dicom)?({UNIT}|pat|pt|subj|series|eye|wsi|specimen|accession|group)"
    r"(instance)?(u?id|no|nr|num|number|code|key|name)?|pid|mrn"
)
OTHER_ID = r".*(class|label|categ|annot|read|rad|site|cent|hosp|scann|icd).*"
# These patterns hold a word such as 'patient' or 'left', so two groups are evidence enough.
TELLING = (
    r"(?i)(?<![a-z])(?:patient|subject|participant|person|pat|pt|subj?|donor)[-_ ]?\d+",
    r"(?i)([^/]*\d)[-_ .]*(?:left|right|l|r|od|os)(?![a-z])[^/]*$",
    r"(?i)(?<![a-z])(?:left|right|od|os)[-_ ]?(\d+)[^/]*$",
    r"(?i)(?<![a-z])(?:case|lesion|video|slide)[-_ ]?\d+",
)
WORD, MARKS = r"[^-_./ ]+", r"[-_. ]+"
LEADING_WORDS = [rf"({WORD})[^/]*$"]
LEADING_WORDS += [rf"((?:{WORD}{MARKS}){{{count}}}{WORD})[^/]*$" for count in range(1, 8)]
WITH_ENDING = r"([^/]*\d)[A-Za-z]{1,8}\d{0,3}\.[^./]+$"
FOLDERS = [rf"([^/]+)(?:/[^/]+){{{depth}}}$" for depth in (3, 2, 1)]
DATE = re.compile(r"(19|20)\d\d([01]\d[0-3]\d(T?\d{4,6})?)?")
BATCH = re.compile(
    r"part|batch|(data|sub)?set|fold|shard|chunk|images|site|hospital|cent(er|re)|scanner|cam(era)?"
    r"|class|label|grade|train|val|test",
    re.IGNORECASE,
)
FEWEST_GROUPS = 5
BLOCKS, BLOCK = 20, 100  # patterns are tried on this many runs of this many neighbouring files


def unused_groups(
    listing: Listing,
    rows: pd.DataFrame,
    sides: np.ndarray,
    patients: Mapping[str, str],
    options: Options,
) -> str:
    """A warning about the first likely grouping that crosses the splits of these rows."""
    if options.group_column is False:
        return ""
    for claim, keys, groups in _guesses(listing, rows, patients, options):
        known = ~groups.isin(NO_GROUP).to_numpy()
        trained = groups.isin(set(groups[known & (sides == TRAIN)])).to_numpy()
        for side, word in ((TEST, "test"), (VAL, "validation")):
            if count := int((trained & (sides == side)).sum()):
                given = {"resplit": True} if (rows["split"] != "").any() else {}
                return (
                    f"{claim} If so, {count:,} of {(sides == side).sum():,} {word} images "
                    f"have their patient in training. Set {written(keys | given)} to keep each on "
                    "one side, or `group_column: false` if the images are unrelated."
                )
    return ""


def _guesses(
    listing: Listing, rows: pd.DataFrame, patients: Mapping[str, str], options: Options
) -> Iterator[tuple[str, dict, pd.Series]]:
    in_headers = header_patients(rows["file"], patients) if patients else rows["file"].iloc[:0]
    if in_headers.nunique() > 2 and options.group_header is None:
        claim = "The PatientID in the DICOM headers says that images share a patient."
        yield claim, {"group_header": True}, canonical(in_headers)
    stated = listing.keys.get("group_column") or options.group_table or options.group_pattern
    if stated and share_groups(rows):
        return
    if listing.table is not None and not options.name:
        for column in _unit_columns(listing.table, listing.keys):
            claim = f"The column '{column}' looks like a patient, study or lesion."
            cells = rows["where"].map(listing.table[column])
            yield claim, {"group_column": column}, canonical(cells)
    if in_headers.nunique() <= 2 and (found := _name_pattern(rows)):
        pattern, (first, second) = found
        claim = f"Names such as '{first}' and '{second}' look like images of one patient."
        groups = pd.Series(pattern_groups(pattern, rows["file"].tolist()), dtype=str)
        yield claim, {"group_pattern": pattern}, groups


def _unit_columns(table: pd.DataFrame, keys: dict) -> Iterator[str]:
    """The unused columns that look like a patient, study or lesion."""
    labels = as_list(keys.get("label_column"))
    used = [*labels, *as_list(keys.get("image_column"))]
    usual, others = columns.named(table, UNIT_COLUMN), columns.named(table, OTHER_ID)
    identifiers = columns.named(table, r"column\d+|(.*[^d])?u?id|.*(number|code|hash)")
    for column in [*usual, *(c for c in identifiers if c not in (*usual, *others))]:
        cells = table[column][table[column] != ""]
        values = pd.Series(cells.unique())
        if column in used or not FEWEST_GROUPS <= len(values) < len(cells):
            continue
        if column in usual:
            # 'lesion' may also hold kinds of lesion.
            if values.str.contains(r"\d").mean() > 0.5 or 10 * len(values) > len(cells):
                yield column
        elif labels and 50 * len(values) > len(cells):
            kinds = table[labels[0]].groupby(table[column]).nunique()
            if (kinds == 1).mean() > 0.9 and len(values) > table[labels[0]].nunique():
                yield column


def _name_pattern(rows: pd.DataFrame) -> tuple[str, tuple[str, str]] | None:
    """The likeliest pattern for a patient in the paths, and two files that it joins."""
    if len(rows) > BLOCKS * BLOCK:
        starts = np.linspace(0, len(rows) - BLOCK, BLOCKS).astype(int)
        rows = rows.iloc[(starts[:, None] + np.arange(BLOCK)).ravel()]
    files, labels = rows["file"].tolist(), rows["label"].tolist()
    plain = list(map(_plain_path, files, labels))
    dated = False
    for pattern in (*TELLING, *LEADING_WORDS, WITH_ENDING, *FOLDERS):
        if dated and pattern in (*LEADING_WORDS, WITH_ENDING):  # a time of day follows
            continue
        members = defaultdict(list)
        for i, group in enumerate(pattern_groups(pattern, files)):
            if re.search(r"\d", group):
                members[group].append(i)
        sets = [rows for rows in members.values() if len({plain[i] for i in rows}) > 1]
        if pattern not in TELLING:
            ends = {re.split(MARKS, group)[-1] for group in members}
            if pattern in LEADING_WORDS and ends and all(map(DATE.fullmatch, ends)):
                dated = True
                continue
            # Numbering that starts anew in each class joins only images of different classes.
            sets = [
                s
                for s in sets
                if len({(plain[i], labels[i]) for i in s}) > len({labels[i] for i in s})
            ]
            if not _are_patients(members, ends, labels) or sum(map(len, sets)) < 0.2 * len(files):
                continue
        if len(sets) > 1:
            first = sets[0][0]
            second = next(i for i in sets[0] if plain[i] != plain[first])
            return pattern, (files[first], files[second])
    return None


def _plain_path(file: str, label: str) -> str:
    """The path without its class and split, so that cat/1.png and dog/1.png become equal."""
    *folders, stem = without_suffix(file).split("/")
    label, stem = label.casefold(), stem.casefold()
    folders = [f for f in folders if f.casefold() != label and not split_in(f)]
    words = re.split(MARKS, stem if label.isdigit() else stem.replace(label, ""))
    return "/".join([*folders, " ".join(word for word in words if word and not split_named(word))])


def _are_patients(members: Mapping[str, list[int]], ends: set[str], labels: list[str]) -> bool:
    """Whether the groups could be patients: they are many, and not classes, splits or batches."""
    numbered = [end for end in ends if re.search(r"\d", end)]
    if len(numbered) < FEWEST_GROUPS or 2 * len(numbered) < len(ends):
        return False
    last_words = (re.findall(r"[A-Za-z]+", group)[-1:] or [""] for group in members)
    if all(BATCH.fullmatch(words[0]) for words in last_words):
        return False
    classes = [{labels[i] for i in rows} for rows in members.values()]
    return any(len(each) > 1 for each in classes) or len(classes) > len(set().union(*classes))
