"""The files of a state folder: the current mission, and those that have ended."""

import itertools
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.onboard.journal import layout

CURRENT = "journal.auvj"
ENDED = "missions"
MAX_NAME_CHARS = 64
_NUMBERED = re.compile(r"(\d{1,9})(-.*)?\.auvj")


@dataclass(frozen=True, kw_only=True)
class MissionFile:
    """What the start of a mission's file tells. `version` and `journal` are None if its header is damaged."""

    path: Path
    version: int | None
    journal: str | None
    number: int
    name: str | None
    started: float | None
    first_seq: int | None

    @classmethod
    def at(cls, path: Path, usual_number: int = 1) -> Self:
        """A file of version 1 does not hold its number: it has that in its name, or else `usual_number`."""
        try:
            with open(path, "rb") as stream:
                version, journal = layout.read_header(stream, path) or (None, None)
                first = next(layout.frames(stream), None)
        except OSError as error:
            raise InputError(f"{path}: cannot read: {error.strerror}") from None
        opening = (first and first.note("mission")) or {}
        return cls(
            path=path,
            version=version,
            journal=journal,
            number=opening.get("number") or number_in_name(path) or usual_number,
            name=opening.get("name"),
            started=opening.get("started"),
            first_seq=first.first_seq if first else None,
        )

    @property
    def label(self) -> str:
        return f"{self.number} ({self.name})" if self.name else str(self.number)


def check_name(name: object) -> str:
    """`name`, if it can be told from a mission's number and from "last"."""
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS and name.isprintable() and name == name.strip()):
        raise InputError(f"a mission's name is 1 to {MAX_NAME_CHARS} printable characters, with no space at either end")
    if name == "last" or (name.isdecimal() and len(name) < 6):
        raise InputError(f"{name} would be taken for a choice among the missions; give a name such as dive-{name}")
    return name


def unused_path(folder: PathLike, mission: MissionFile) -> Path:
    """Where the current mission goes when it ends."""
    stem = "-".join([f"{mission.number:04d}", *re.findall(r"[A-Za-z0-9]+", mission.name or "")])
    paths = (Path(folder, ENDED, f"{stem}{f'-{copy}' if copy else ''}.auvj") for copy in itertools.count())
    return next(path for path in paths if not os.path.lexists(path))


def number_in_name(path: Path) -> int | None:
    match = _NUMBERED.fullmatch(path.name)
    return int(match[1]) if match and path.parent.name == ENDED else None


def ended_files(folder: PathLike) -> list[Path]:
    """The files of a state folder's ended missions, oldest first."""
    try:
        files = [path for path in Path(folder, ENDED).iterdir() if number_in_name(path)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(files, key=lambda path: (number_in_name(path), path.name))


def _files_of(path: PathLike) -> list[Path]:
    if not os.path.isdir(path):
        return [Path(path)]
    if Path(path).name == ENDED and (ended := ended_files(Path(path).parent)):
        return ended
    current = Path(path, CURRENT)
    return [*ended_files(path), *([current] if os.path.exists(current) else [])]


def is_journal(path: PathLike) -> bool:
    """Whether `path` is the file of a mission, or a state folder that holds one."""
    with suppress(OSError):
        for file in _files_of(path):
            if file.is_file():
                with open(file, "rb") as stream:
                    return stream.read(len(layout.MAGIC)) == layout.MAGIC or file.suffix.lower() == ".auvj"
    return False


def find_missions(path: PathLike, mission: int | str | None = None) -> list[MissionFile]:
    """The missions of a state folder or a file, oldest first: all, or those with this number or name, or the `last`."""
    if os.path.exists(path) and os.access(path, os.R_OK) and not is_journal(path):
        empty = os.path.isfile(path) and not os.path.getsize(path)
        raise InputError(f"{path}: {'the file is empty' if empty else 'not a journal'}")
    found: list[MissionFile] = []
    try:
        for file in _files_of(path):
            found.append(MissionFile.at(file, found[-1].number + 1 if found else 1))
    except OSError as error:
        raise InputError(f"{error.filename}: cannot read: {error.strerror}") from None
    if not found:
        raise InputError(f"{path}: holds no journal")
    return choose_missions(found, mission, path)


def choose_missions(found: list[MissionFile], mission: int | str | None, path: PathLike) -> list[MissionFile]:
    if mission is None:
        return found
    chosen = found[-1:] if mission == "last" else [one for one in found if str(mission) in (str(one.number), one.name)]
    if not chosen:
        known = ", ".join(one.label for one in found[-20:])
        raise InputError(f"{path}: there is no mission {mission}; it holds {'..., ' if len(found) > 20 else ''}{known}")
    return chosen
