"""The ended missions of a running daemon's state folder. Their owner may take any of them away at any time."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError
from auvdetect.onboard.journal import layout
from auvdetect.onboard.journal.missions import ENDED, MissionFile, ended_files, number_in_name
from auvdetect.onboard.journal.summary import listing

log = logging.getLogger(__name__)


class Archive:
    """A file is opened only when a query asks for it, so old missions add nothing to the time to start."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Path, MissionFile | None] = {}
        self._listed: dict[Path, dict[str, Any]] = {}
        self.size = 0
        self._unreadable = False
        self._changed_ns = 0
        self.last_number = max((number_in_name(path) or 0 for path in self.look()), default=0)

    def look(self) -> list[Path]:
        """The files that are there now, oldest first. Brings `size` up to date."""
        sizes = {}
        try:
            for path in ended_files(self._folder):
                with suppress(FileNotFoundError):
                    sizes[path] = path.stat().st_size
        except OSError as error:
            # Trouble with old missions must not stop the search.
            if not self._unreadable:
                log.warning("%s: cannot read: %s", error.filename, error.strerror)
            self._unreadable = True
            return []
        self.size = sum(sizes.values())
        return list(sizes)

    def fresh_size(self) -> int:
        """`size`, after a look if files have come or gone."""
        with suppress(OSError):
            if (changed_ns := (self._folder / ENDED).stat().st_mtime_ns) != self._changed_ns:
                self._changed_ns = changed_ns
                self.look()
        return self.size

    def missions(self) -> list[MissionFile]:
        self._known = {path: self._known[path] if path in self._known else _opened(path) for path in self.look()}
        return [mission for mission in self._known.values() if mission]

    def listings(self) -> list[dict[str, Any]]:
        self._listed = {one.path: self._listed.get(one.path) or _listing(one) for one in self.missions()}
        return list(self._listed.values())

    def delete_oldest(self, down_to_bytes: int) -> None:
        for path in self.look():
            if self.size <= down_to_bytes:
                return
            size = path.stat().st_size
            path.unlink()
            self.size -= size
            log.warning("%s: deleted to stay within journal_limit_mib, as delete_old_missions asks", path)


def _opened(path: Path) -> MissionFile | None:
    try:
        return MissionFile.at(path)
    except InputError as error:
        log.warning("%s; this mission is passed over", error)
        return None


def _listing(mission: MissionFile) -> dict[str, Any]:
    with open(mission.path, "rb") as stream:
        size, last = os.fstat(stream.fileno()).st_size, layout.last_frame(stream)
    closing = (last and last.note("summary")) or {}
    return listing(mission, size, last.first_seq + last.records - 1 if last else 0, closing.get("totals"))
