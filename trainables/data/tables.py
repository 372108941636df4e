"""CSV, Excel and JSON Lines tables, as people really save them."""

import csv
import json
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from evenhand.trainables.errors import InputError

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *EXCEL_SUFFIXES)
MAX_ROWS = 1_000_000
MAX_BYTES = 256 << 20
SEPARATORS = ",;\t|"
SAMPLE_ROWS = 100

Row = tuple[int, list[str]]  # the line number and the cells
# Tells whether a row is data and not a header, given some of the rows below it.
HeaderTest = Callable[[list[str], list[list[str]]], bool]


def read_table(
    path: Path, expected: Collection[str] = (), is_data: HeaderTest | None = None
) -> pd.DataFrame:
    """Stripped text cells, indexed by line number. `expected` columns match in any letter case.

    The columns of a table without a header are `numbered`.
    """
    if not path.is_file():
        raise InputError(f"There is no table at {path}.")
    try:
        rows = list(islice(_filled(_rows(path)), MAX_ROWS + SAMPLE_ROWS))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    except (OSError, csv.Error, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path} can't be read as a table: {error}.") from None
    if not rows:
        raise InputError(f"{path} is empty.")

    spelling = {name.casefold(): name for name in expected}
    start = _header_position(rows[:SAMPLE_ROWS], spelling)
    header, first = rows[start][1], start + 1
    below = [cells for _, cells in rows[first : first + SAMPLE_ROWS]]
    # Move up while the rows are data: a first row with an empty cell was taken for a title.
    while is_data and first and is_data(rows[first - 1][1], below):
        first -= 1
    if first <= start:
        header = numbered(max(map(len, [header, *below])))
    # Files that were joined end to end repeat their header.
    body = [(line, cells) for line, cells in rows[first:] if cells != header]
    if len(body) > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has {len(cells)} cells, but "
                f"{'the header on ' * (first > start)}line {rows[start][0]} has {len(header)}. "
                "Put quotes round a cell that holds the separator."
            )
        cells[:] = (cells + [""] * len(header))[: len(header)]

    names = [spelling.get(name.casefold(), name) for name in header]
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(f"{path} has more than one column named '{repeated[0]}'.")
    kept = [i for i, name in enumerate(names) if name or any(cells[i] for _, cells in body)]
    columns = {names[i] or f"unnamed {i + 1}": [cells[i] for _, cells in body] for i in kept}
    return pd.DataFrame(columns, index=[line for line, _ in body], dtype=str)


def frame_text(frame: pd.DataFrame) -> bytes:
    """A DataFrame as a CSV file. Its index counts if it has a name, or holds more than numbers."""
    keep = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    return frame.convert_dtypes().to_csv(index=keep, lineterminator="\n").encode()


def numbered(count: int) -> list[str]:
    return [f"column {i + 1}" for i in range(count)]


def _rows(path: Path) -> Iterator[Row]:
    if path.suffix.lower() == ".xls":
        raise InputError(f"{path} is in Excel's old format. Save it as .xlsx or 'CSV UTF-8'.")
    if path.suffix.lower() in EXCEL_SUFFIXES:
        return _excel_rows(path)
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() == ".jsonl":
        return _json_rows(path)
    scores = {separator: _regularity(path, separator) for separator in SEPARATORS + " "}
    best = max(SEPARATORS, key=scores.__getitem__)
    return _text_rows(path, " " if scores[" "][0] > max(2, 4 * scores[best][0]) else best)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MB, the limit for a table.")


def _text_rows(path: Path, separator: str, strict: bool = True) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        line = 1
        for cells in reader:
            # An unclosed quote would swallow the following rows into one cell.
            swallowed = "".join(cells).splitlines()[1:] if reader.line_num > line else []
            width = max(1, len(cells) - 1)
            if strict and swallowed and all(row.count(separator) >= width for row in swallowed):
                raise InputError(f"Line {line} of {path} opens a quote that it does not close.")
            yield line, cells
            line = reader.line_num + 1


def _regularity(path: Path, separator: str) -> tuple[int, int]:
    """How many of the first rows have the commonest width with this separator, and that width."""
    sample = islice(_filled(_text_rows(path, separator, strict=False)), SAMPLE_ROWS)
    try:
        widths = Counter(len(cells) for _, cells in sample if len(cells) > 1)
    except csv.Error:  # with the wrong separator, a quote may never close
        return 0, 0
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _json_rows(path: Path) -> Iterator[Row]:
    """An object on each line, as in Hugging Face's metadata.jsonl. The keys are the header."""
    records = {}
    with path.open(encoding="utf-8-sig") as file:
        for line, text in enumerate(islice(file, MAX_ROWS + SAMPLE_ROWS), start=1):
            try:
                records[line] = json.loads(text) if text.strip() else {}
                records[line].keys()
            except (ValueError, AttributeError, RecursionError):
                raise InputError(f"Line {line} of {path} is not one JSON object.") from None
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    yield 0, header
    for line, record in records.items():
        yield line, [_cell_text(record.get(key)) for key in header]


def _excel_rows(path: Path) -> Iterator[Row]:
    """The sheet with the most rows, since others tend to be covers and notes."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs store wrong ones
            texts = ([_cell_text(value) for value in row] for row in sheet.values)
            sheets.append(list(_filled(enumerate(texts, start=1))))
    yield from max(sheets, key=len, default=[])


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _filled(rows: Iterator[Row]) -> Iterator[Row]:
    for line, cells in rows:
        stripped = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
        if any(stripped):
            yield line, stripped


def _header_position(rows: list[Row], expected: Collection[str]) -> int:
    """The row with the most expected names, else the first row that is as wide as the data."""
    matches = [sum(cell.casefold() in expected for cell in cells) for _, cells in rows]
    widths = [sum(map(bool, cells)) for _, cells in rows]
    usual = max(Counter(widths).items(), key=lambda item: item[::-1])[0]
    # A saved data frame leaves its index column unnamed.
    wide = [
        width + (not cells[0] and width > 1) >= usual
        for width, (_, cells) in zip(widths, rows, strict=True)
    ]
    return max(range(len(rows)), key=lambda i: (matches[i] > 1 and matches[i], wide[i], -i))
