"""Records as rows of plain values, and those as JSON Lines, CSV or a table for the terminal."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

from auvdetect.records import Contact, Coverage, Detection
from auvdetect.words import iso_time, printable

Record = Detection | Contact | Coverage
Row = dict[str, Any]

TIMES = ("time", "first_time", "last_time")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_DIGITS = {
    "lat": 7,
    "lon": 7,
    "score": 3,
    "position_error_m": 1,
    "ground_range_m": 1,
    "area_m2": 1,
    "depth_m": 1,
    "heading_deg": 0,
}
_FIRST_IN_TABLE = ("rank", "change")
_NOT_IN_TABLE = ("model", "outline", "replaces", "detections", "first_time", "pd_by_range")


def columns_of(kind: type[Record]) -> list[str]:
    """The record's fields, but for the chip, which travels only on the wire and in the journal."""
    names = [item.name for item in fields(kind) if item.name != "chip"]
    # No column may move between releases, and a change's own fields are older than the `made` that it inherits.
    return sorted(names, key=lambda name: name == "made")


def row_of(record: Record) -> Row:
    """The record as it is written to files: time in ISO 8601, and None for whatever is not a finite number."""
    row = {name: _plain(value) for name, value in vars(record).items() if name != "chip"}
    return row | {name: iso_time(row[name]) for name in TIMES if name in row}


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str):  # A file name need not be valid UTF-8.
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, tuple) and value and isinstance(value[0], float):
        return tuple(map(_plain, value))
    return value


def flat(name: str, value: Any) -> str:
    """A value as one piece of text: an outline as WKT, and a list with spaces between its items."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if name == "outline":
        return "POLYGON ((" + ", ".join(f"{lon:.8f} {lat:.8f}" for lon, lat in (*value, value[0])) + "))"
    if isinstance(value, tuple | list):
        return " ".join("nan" if item is None else str(item) for item in value)
    return str(value)


def jsonl(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    return (json.dumps(row, allow_nan=False) + "\n" for row in rows)


def csv_text(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    columns = columns_of(kind)
    yield _csv_line(columns)
    for row in rows:
        yield _csv_line([_csv_cell(name, row[name]) for name in columns])


def _csv_cell(name: str, value: Any) -> str:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + value
    return flat(name, value)


def _csv_line(cells: Sequence[str]) -> str:
    line = io.StringIO()
    # Spreadsheets in much of Europe split at semicolons, which would let a formula begin in mid-name.
    quoting = csv.QUOTE_ALL if any(";" in cell or "\t" in cell for cell in cells) else csv.QUOTE_MINIMAL
    csv.writer(line, quoting=quoting).writerow(cells)  # type: ignore[arg-type]
    return line.getvalue().removesuffix("\r\n") + "\n"


def best_first(rows: Iterable[Row]) -> list[Row]:
    """By rank where there is one, and else by score."""
    return sorted(rows, key=lambda row: (row.get("rank") or math.inf, -(row.get("score") or 0)))


def table(rows: Iterable[Row], kind: type[Record]) -> Iterator[str]:
    """For reading: best first, rounded, and without the columns that are empty throughout."""
    listed = best_first(rows)
    hidden = (*_NOT_IN_TABLE, "id") if kind is Detection else _NOT_IN_TABLE
    columns = [name for name in columns_of(kind) if name not in hidden and any(row[name] is not None for row in listed)]
    columns.sort(key=lambda name: _FIRST_IN_TABLE.index(name) if name in _FIRST_IN_TABLE else len(_FIRST_IN_TABLE))
    if "chances" in columns:
        columns.remove("chances")
        columns.insert(columns.index("looks") + 1, "chances")
    for cells in zip(*(_padded_column(name, listed) for name in columns), strict=True):
        yield "  ".join(cells).rstrip() + "\n"


def _padded_column(name: str, rows: Sequence[Row]) -> list[str]:
    """The heading and the cells at one width: text to the left, and numbers to the right.

    `text_table` takes milliseconds for each row, which is too slow for the many thousand records of a dive.
    """
    cells = [name, *(rounded(name, row[name]) for row in rows)]
    width = max(map(len, cells))
    is_text = any(isinstance(row[name], str | bool) for row in rows)
    return [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]


def rounded(name: str, value: Any) -> str:
    """A value for people to read."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.{_DIGITS.get(name, 2)}f}" if isinstance(value, float) else printable(flat(name, value))
