"""Known positions: a CSV with a row for each object on the seabed."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from auvdetect.errors import InputError
from auvdetect.formats.labels.kinds import MILCO, NOMBO, Kinds, KnownPosition
from auvdetect.formats.labels.split_angles import SplitAngles
from auvdetect.formats.labels.text import number_of, read_text

MARGIN_M = 2.0
USUAL_SIZE_M = 2.0
MAX_LINES = 500_000
_HEADER_LINES = 50
_MAX_CELLS = 16_000_000
_COLUMNS = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "long", "lng", "longitude"),
    "mine_like": ("minelike", "milco", "ismine"),
    "kind": ("verdict", "kind", "class", "classification", "type", "label"),
    "radius_m": ("radius",),
    "length_m": ("length",),
    "width_m": ("width",),
}
_UNITS = re.compile(r"[\s_(\[]+(m|metres|meters|deg|degrees|dd|°|wgs ?84)[)\]]?$")
_YES, _NO = ("1", "true", "yes", "y", "t"), ("0", "false", "no", "n", "f")
_BLANK = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(rf"([-+]?){_PART}(?:[^\d.,]+{_PART}(?:[^\d.,]+{_PART})?)?")
_ANGLE_MARKS = re.compile(
    "[°º'\"\N{PRIME}\N{DOUBLE PRIME}\N{RIGHT SINGLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}:]"
)


def holds_positions(path: Path) -> bool:
    """Whether a CSV lists objects, and is not a log's navigation or the detector's own output."""
    try:
        with open(path, "rb") as stream:
            head = stream.read(4096).replace(b"\0", b"").lower()
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from None
    words = set(re.findall(rb"[a-z]+", head))
    return b"verdict" in words or not words & {b"score", b"ping", b"pings", b"pitch", b"altitude", b"speed", b"heading"}


def read_positions(path: Path, kinds: Kinds) -> tuple[KnownPosition, ...]:
    """The header names `lat` and `lon`; a title may stand above it, and other columns are ignored."""
    positions = []
    for where, columns, row in _table(path, read_text(path)):
        cells = {name: row[at] for name, at in columns.known.items() if at < len(row) and row[at].lower() not in _BLANK}
        if re.fullmatch(r"false\W?alarm", cells.get("kind", "").replace("_", " "), re.IGNORECASE):
            continue
        positions.append(
            KnownPosition(*degrees_of(cells, where), _radius(cells, where), _kind(cells, kinds, path, where))
        )
    return tuple(positions)


def position_rows(
    path: Path, text: str, or_columns: Collection[str] = ()
) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Where each row of such a table stands, and all its cells by their columns' names, in bare lower case.

    A table that has all of `or_columns` needs no `lat` and `lon`.
    """
    for where, columns, row in _table(path, text, or_columns):
        cells = zip_longest(columns.names, row[: len(columns.names)], fillvalue="")
        yield where, {name: None if cell.lower() in _BLANK else cell for name, cell in cells}


def degrees_of(cells: dict[str, str], where: str) -> tuple[float, float]:
    """The cells `lat` and `lon`, in any usual notation."""
    return _degrees(cells, "lat", "NS", 90, where), _degrees(cells, "lon", "EW", 180, where)


class _Header(NamedTuple):
    names: list[str]
    known: dict[str, int]


def _table(path: Path, text: str, or_columns: Collection[str] = ()) -> Iterator[tuple[str, _Header, list[str]]]:
    if text.count("\n") > MAX_LINES or sum(map(text.count, ",;\t|")) > _MAX_CELLS:
        raise InputError(f"{path}: it holds more than the limit of {MAX_LINES:,} lines or {_MAX_CELLS:,} cells")
    lines = text.split("\n")
    start, separator, cells = _find_header(path, lines, or_columns)
    header = _Header(_names_of(cells), _columns_of(cells, f"{path}: line {start + 1}"))
    split_angles = SplitAngles(header.names, header.known) if {"lat", "lon"} <= header.known.keys() else None
    for number, row in _rows(path, lines, start + 1, separator, len(cells)):
        where = f"{path}: line {number}"
        is_header = _names_of(row[:1]) == header.names[:1] and _names_of(row) == header.names
        if is_header or _is_units_or_totals(row, header.known.get("lat", 0)):
            continue
        if any(row[len(cells) :]):
            hint = "; with decimal commas, separate the columns with semicolons" if separator == "," else ""
            raise InputError(f"{where}: {len(row)} values under {len(cells)} column names{hint}")
        if split_angles:
            angles = split_angles.joined(["" if cell.lower() in _BLANK else cell for cell in row], where)
            for axis in filter(angles.get, angles):
                row[header.known[axis]] = angles[axis]
        yield where, header, row


def _rows(path: Path, lines: list[str], start: int, separator: str, columns: int) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells) of the rows that are neither empty nor comments."""
    kept = (line.strip() + "\n" if separator == " " else line + "\n" for line in lines[start:])
    reader = csv.reader(kept, delimiter=separator, skipinitialspace=True)
    number = start + 1
    try:
        for row in reader:
            # A note may run over several lines, but not take in one that looks like a row.
            inner = (line for cell in row if "\n" in cell for line in cell.split("\n")[1:])
            if any(line.count(separator) >= columns - 1 for line in inner):
                raise InputError(f"{path}: line {number}: a quotation mark is not closed")
            cells = [cell.strip() for cell in row]
            if any(cells) and not (cells[0].startswith("#") and not re.match(r"#\d", cells[0])):
                yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {number}: {error}") from None


def _is_units_or_totals(row: list[str], lat: int) -> bool:
    """A spreadsheet's row of units or of totals."""
    units = lat < len(row) and row[lat].lower().strip("()[]") in ("deg", "degrees", "dd", "°")
    only_units = all(cell.lower().strip("()[]") in ("", "-", "m", "m2", "m²", "deg", "°") for cell in row)
    return units or only_units or row[0].lower().rstrip(":") in ("total", "totals", "sum", "mean", "average")


def _names_of(row: list[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "", _UNITS.sub("", cell.strip().lower())) for cell in row]


def _find_header(path: Path, lines: list[str], or_columns: Collection[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_LINES]):
        for separator in ",;\t| ":
            text = line[:10_000].strip() if separator == " " else line[:10_000]
            header = next(csv.reader([text.lstrip("# ")], delimiter=separator, skipinitialspace=True), [])
            names = set(_names_of(header))
            in_prose = separator == " " and any(mark in "".join(lines[index + 1 :][:3]) for mark in ",;\t|")
            has_place = all(names.intersection(_COLUMNS[name]) for name in ("lat", "lon"))
            is_json = line.lstrip().startswith("{")
            if (has_place or (or_columns and names.issuperset(or_columns))) and not (in_prose or is_json):
                return index, separator, header
    raise InputError(f"{path}: line 1: no header names the columns lat and lon (WGS 84 degrees)")


def _columns_of(header: list[str], where: str) -> dict[str, int]:
    names, columns = _names_of(header), {}
    for column, spellings in _COLUMNS.items():
        found = [at for spelling in spellings for at, name in enumerate(names) if name == spelling]
        if len(found) > 1 and column != "kind":
            raise InputError(f"{where}: more than one column gives {column}")
        if found:
            columns[column] = found[0]
    return columns


def _degrees(cells: dict[str, str], name: str, hemispheres: str, limit: int, where: str) -> float:
    """Decimal degrees, or degrees and minutes with or without seconds; signed or with a hemisphere's letter."""
    if name not in cells:
        raise InputError(f"{where}: {name} is missing")
    written = cells[name]
    text = _ANGLE_MARKS.sub(" ", written[:100].upper().replace("\N{MINUS SIGN}", "-")).strip()
    letters = [letter for letter in (text[:1], text[-1:]) if letter and letter in hemispheres]
    text = text.strip(hemispheres).strip()
    value = number_of(text)
    if value is None and not re.search(r"[^-+\d.,\s]", text) and (match := _ANGLE.fullmatch(text)):
        degrees, minutes, seconds = (number_of(part or "0") or 0.0 for part in match.groups()[1:])
        if degrees.is_integer() and minutes < 60 and seconds <= 60:
            value = (degrees + minutes / 60 + seconds / 3600) * (-1 if match[1] == "-" else 1)
    if value is not None and letters == [hemispheres[1]]:
        value = -abs(value)
    elif value is not None and letters and (value < 0 or len(letters) > 1):
        value = None
    if value is not None and name == "lon" and 180 < value <= 360:
        value -= 360
    if value is None or abs(value) > limit:
        raise InputError(f"{where}: {name} must be degrees from -{limit} to {limit}, not {written[:40]!r}")
    return value


def _radius(cells: dict[str, str], where: str) -> float:
    sizes = {}
    for name in (name for name in ("radius_m", "length_m", "width_m") if name in cells):
        value = number_of(cells[name].lower().removesuffix("m"))
        if value is None or not 0 <= value <= 1000 or (name == "radius_m" and not value):
            raise InputError(f"{where}: {name} must be metres, above 0 and up to 1000, not {cells[name][:40]!r}")
        sizes[name] = value
    return sizes.get("radius_m") or max(sizes.values(), default=USUAL_SIZE_M) / 2 + MARGIN_M


def _kind(cells: dict[str, str], kinds: Kinds, path: Path, where: str) -> str:
    if "mine_like" not in cells:
        return kinds.of(cells["kind"], path) if "kind" in cells else MILCO
    answer = re.sub(r"[.,]0+$", "", cells["mine_like"].lower())
    if answer not in _YES + _NO:
        raise InputError(f"{where}: mine_like must be 1 or 0, not {cells['mine_like'][:40]!r}")
    return MILCO if answer in _YES else NOMBO
