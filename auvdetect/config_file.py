"""Settings from a flat TOML file. A mistake is named by its file and line."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from auvdetect.errors import InputError
from auvdetect.files import PathLike, decode_text, read_at_most
from auvdetect.settings import FilePath, Setting

_MAX_BYTES = 2**20
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*')|#.*""")


def read_settings(path: PathLike, settings: Mapping[str, Setting]) -> dict[str, Any]:
    """The checked value of each key that the file sets."""
    text = _read_text(path)
    values = {}
    for key, value in _parse(text, path).items():
        where = _place_of(key, text, path)
        if key not in settings:
            raise InputError(f"{where}: unknown key {key!r}; {_hint(key, value, settings)}")
        values[key] = settings[key].check(value, f"{where}: {key}")
        if isinstance(settings[key], FilePath):
            # Under an ASCII locale, as a service may have, the name still means its UTF-8 bytes.
            name = os.path.expanduser(os.fsdecode(value.encode()))
            values[key] = os.path.join(os.path.dirname(os.path.abspath(path)), name)
    return values


def _read_text(path: PathLike) -> str:
    content = read_at_most(path, _MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path}: too large for a config file; the limit is 1 MiB")
    text = decode_text(content)
    for number, line in enumerate(text.split("\n"), 1):
        # A legacy code page does no harm in a comment. In a path, a guess would name another file.
        if "\N{REPLACEMENT CHARACTER}" in _STRING_OR_COMMENT.sub(r"\1", line):
            raise InputError(f"{path}, line {number}: cannot decode the text; save the file as UTF-8")
    return text


def _parse(text: str, path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error))
        last_line = len(text.rstrip().split("\n"))
        cause, line = place.groups() if place else (str(error), last_line)
        raise InputError(f"{path}, line {line}: not valid TOML: {cause}") from None


def _place_of(key: str, text: str, path: PathLike) -> str:
    found = re.search(rf"^[ \t\[\"']*{re.escape(key)}[\"' \t]*[=.\]]", text, re.MULTILINE)
    if not found:
        return str(path)
    line = text.count("\n", 0, found.start()) + 1
    return f"{path}, line {line}"


def _hint(key: str, value: Any, known: Iterable[str]) -> str:
    if isinstance(value, dict):
        return "the file has no [sections]"
    if close := difflib.get_close_matches(key.lower(), known, 1):
        return f"did you mean {close[0]}?"
    return f"the keys are {', '.join(known)}"
