"""What a table's columns hold, by their names and their cells."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from evenhand.trainables.data.readers.files.split_words import (
    is_division,
    split_in,
    split_in_cell,
    split_named,
)
from evenhand.trainables.data.readers.listing import Reading
from evenhand.trainables.data.spelling import plain_number
from evenhand.trainables.errors import InputError, some, unknown, written

# Patterns for a column's name, in lower case and without spaces or marks.
LABEL = r"(finding|class)?labels?|class(name|id)?|dx|diagnosis|level|grade|target|category|y"
GROUPS = (r"(patient|subject|participant)(id|no|number)?", r"caseid", r"lesionid", r"groupid")
SPLIT = r"split|set|subset|partition|fold|usage|phase"
AXIS = r"(?:bbox|box|center|centre|c)?{}(?:[012]|min|max|coord|center|centre|pos)?"
EXTENT = r"(bbox|box)?(w|h|z|width|height|radius)"
ATTRIBUTE = r"(patient)?(sex|gender)|(is)?(male|female)|laterality|side|view|fold|annotator|reader"
FLAGS = {"1": "1", "true": "1", "yes": "1", "0": "0", "false": "0", "no": "0"}
FEW_VALUES = 10
MOSTLY = 0.9


def named(columns: Iterable[str], pattern: str) -> list[str]:
    """The names that match the pattern. A table stands for its columns' names."""
    return [c for c in columns if re.fullmatch(pattern, re.sub(r"[ _.-]", "", c.lower()))]


def require(table: pd.DataFrame, columns: Sequence[str], title: str) -> None:
    for column in columns:
        if column not in table.columns:
            raise InputError(f"{title}: {unknown('column', column, table.columns)}")


def flags(cells: pd.Series) -> pd.Series:
    """'1' or '0' for the cells that mean yes or no; the others as they are."""
    return cells.map({cell: FLAGS.get(plain_number(cell).lower(), cell) for cell in cells.unique()})


def numbers(cells: pd.Series) -> pd.Series | None:
    """The filled cells as numbers, if nearly all are."""
    filled = cells[cells != ""]
    if not pd.to_numeric(filled.head(20), errors="coerce").notna().any():
        return None
    values = pd.to_numeric(filled, errors="coerce")
    return values.dropna() if values.notna().mean() >= MOSTLY else None


def counts_rows(cells: pd.Series) -> bool:
    """Whether the cells go up by one from row to row."""
    values = numbers(cells)
    return values is not None and len(values) > 4 and bool((values.diff().iloc[1:] == 1).all())


def label_readings(unused: pd.DataFrame, lists: bool) -> list[Reading]:
    """Proposes a column with a usual name, else the only unused one, else all 0/1 columns."""
    filled = [c for c in unused.columns if not c.startswith("unnamed ") and unused[c].any()]
    table = unused[filled]
    boxes, usual = _coordinates(table), named(table, LABEL)
    # 'y' may be a coordinate, and 'level' or 'target' a measurement.
    unfit = [c for c in usual if c in boxes or (not lists and _is_no_label(table[c]))]
    counters = [c for c in filled if c not in usual and counts_rows(table[c])]
    left = [c for c in filled if c not in (*boxes, *unfit, *counters)]
    usual = [c for c in usual if c in left]
    if boxes and len(left) > 1:  # a slide's patches have a level of magnification
        usual = [c for c in usual if c.lower() != "level"]
    if len(usual) == 2 and len(table[usual].drop_duplicates()) == table[usual].nunique().min():
        usual = [min(usual, key=lambda c: numbers(table[c]) is not None)]  # names and their codes

    if len(usual) == 1:
        return [Reading({"label_column": usual[0]})]
    if len(left) == 1:
        emptied = set(named(unused, LABEL)) - set(filled)  # an export that lost its labels
        sure = not emptied and (lists or not _is_no_label(table[left[0]]))
        return [Reading({"label_column": left[0]}, such_as(table[left[0]]) * (not sure), sure=sure)]
    marks = [c for c in left if not usual and _flag_share(table[c]) >= MOSTLY]
    classes = [c for c in marks if c not in named(table, ATTRIBUTE) and not _names_split(c)]
    if left and classes == left:
        return [Reading({"label_column": left})]
    together = [Reading({"label_column": classes}, "if each is a class")] * (len(classes) > 1)
    singles = usual or left or filled
    return together + [Reading({"label_column": c}, such_as(table[c]), sure=False) for c in singles]


def such_as(cells: pd.Series) -> str:
    values = cells[cells != ""].unique()
    return f"({some((value[:40] for value in values), 3)})"


def group_column(table: pd.DataFrame) -> str | None:
    """Prefers the patient to the lesion, since a patient's lesions belong together."""
    return next((column for pattern in GROUPS for column in named(table, pattern)), None)


def split_columns(table: pd.DataFrame) -> list[str]:
    """The columns that hold words such as `train`, those with a usual name first."""
    usual = [c for c in named(table, SPLIT) if any(map(split_named, table[c].unique()))]
    return usual + [c for c in table.columns if c not in usual and _holds_splits(table[c])]


def split_readings(table: pd.DataFrame, by_file: bool) -> list[Reading]:
    """Proposes the split column. With `by_file`, only a column with a usual name counts."""
    found = split_columns(table)
    splits = {column: table[column].map(split_in_cell) for column in found}
    usual = named(found, SPLIT)
    if usual:
        rivals = [c for c in found if not splits[c].equals(splits[usual[0]])]
        warning = f"The splits are those of '{usual[0]}', though {some(rivals)} holds others."
        advice = " `split_column` chooses."
        return [Reading({"split_column": usual[0]}, warning=(warning + advice) * bool(rivals))]
    if by_file:
        return [Reading()]
    distinct = pd.Series({c: tuple(splits[c]) for c in found}).drop_duplicates().index
    readings = [Reading({"split_column": column}) for column in distinct]
    return readings or [Reading(warning=_coded_splits(table))]


def _holds_splits(cells: pd.Series) -> bool:
    if cells.head(1000).nunique() > FEW_VALUES:
        return False
    counts = cells[cells != ""].value_counts()
    splits = counts.index.map(split_in_cell)
    return is_division(splits) and counts[splits != ""].sum() >= 0.5 * counts.sum()


def _names_split(column: str) -> str:
    """The split that a name such as `is_test` marks. 'covid_test' marks none."""
    rest = re.sub(r"^(is|in|for|use)(?=[ _A-Z-])[ _-]?", "", column, flags=re.IGNORECASE)
    return split_in(rest) if rest != column else split_in_cell(column)


def _coded_splits(table: pd.DataFrame) -> str:
    """A warning if a column may give the splits in codes, whose meaning only the user knows."""
    for column in table.columns:
        marked = _names_split(column)
        if not (marked or column in named(table, r".*split|(sub|data)?set|partition|usage")):
            continue
        values = table[column].value_counts().index.tolist()
        if marked and len(values) == 2 and _flag_share(table[column]) >= MOSTLY:
            other = "test" if marked == "train" else "train"
            names = {v: marked if flags(pd.Series([v]))[0] == "1" else other for v in values}
        elif not marked and len(values) in (2, 3) and _are_codes(table, column):
            names = dict(zip(values, ("train", "test", "val"), strict=False))
        else:
            continue
        keys = written({"split_column": column, "split_names": names})
        return (
            f"The column '{column}' may give the splits, and was not used. If it does, say what "
            f"its values mean, as in {keys}. If not, set `split_column: false`."
        )
    return ""


def _are_codes(table: pd.DataFrame, column: str) -> bool:
    """Whether the values could be split codes. A column 'dataset' may name sources instead."""
    return column in named(table, r".*split|partition") or numbers(table[column]) is not None


def _coordinates(table: pd.DataFrame) -> list[str]:
    def measured(pattern: str) -> list[str]:
        fitting = named(table, pattern)
        return [c for c in fitting if numbers(table[c]) is not None and _flag_share(table[c]) < 1]

    across, down = measured(AXIS.format("x")), measured(AXIS.format("y"))
    return [*across, *down, *measured(EXTENT)] if across and down else []


def _is_no_label(cells: pd.Series) -> bool:
    """Whether the column has too many values for classes: identifiers, ages or measurements."""
    filled = cells[cells != ""]
    distinct, values = filled.nunique(), numbers(cells)
    if distinct <= FEW_VALUES:
        return False
    if values is None:
        return distinct > 0.8 * len(filled)
    return distinct > 0.5 * len(filled) or bool((values % 0.5 > 0).mean() > 0.5)


def _flag_share(cells: pd.Series) -> float:
    return flags(cells).isin(["0", "1", ""]).mean()
