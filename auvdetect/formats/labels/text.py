"""Text files as editors and spreadsheets save them."""

import math
import re

from auvdetect.errors import InputError
from auvdetect.files import PathLike, decode_text, read_at_most

MAX_BYTES = 16 << 20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def read_text(path: PathLike, max_bytes: int = MAX_BYTES) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends and no byte-order marks or hard spaces."""
    content = read_at_most(path, max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path}: the file is larger than the limit of {max_bytes >> 20} MiB")
    text = decode_text(content, "cp1252")
    if "\0" in text:
        raise InputError(f"{path}: not a text file; a spreadsheet must be saved as CSV")
    return text.replace("\ufeff", "").replace("\xa0", " ")


def number_of(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if len(text) > 400 or not _NUMBER.fullmatch(text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def is_set(flag: object) -> bool:
    """Whether a flag is on, however a tool wrote it: 1, 1.0, true or yes."""
    text = str(flag).strip().lower()
    return text in ("true", "yes") or bool(number_of(text))
