"""Adding commits to one file, so that what counts as stored outlasts a power cut and a failing disk."""

import errno
import logging
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from auvdetect.onboard import portable
from auvdetect.onboard.journal import layout

Event = tuple[str, bytes]
_MERGE_BYTES = 256 * 1024
log = logging.getLogger(__name__)


class Commit(NamedTuple):
    """Packed records and notes, and the records as they are to be published."""

    records: list[bytes]
    notes: list[bytes]
    events: list[Event]

    @property
    def size(self) -> int:
        return sum(map(len, self.records)) + sum(map(len, self.notes))

    @property
    def memory(self) -> int:
        return self.size + sum(len(body) for _, body in self.events)


class Appender:
    """Each frame is synced before the next is written, so only a file's last frame can ever be in doubt.

    `size` and `last_seq` tell of what is surely stored. `tail` is a last frame that an earlier run may not have synced;
    it counts only once this run has. Without one, the file is new and starts with `header`. `make_room` is told the
    size that the file is about to reach, and may refuse with an OSError.
    """

    def __init__(
        self, path: Path, header: bytes, last_seq: int, tail: layout.Frame | None, make_room: Callable[[int], None]
    ) -> None:
        self.path, self.last_seq, self.size = path, last_seq, tail.offset if tail else 0
        self.error: OSError | None = None
        self.waiting_bytes = 0
        self._header, self._tail, self._make_room = header, tail, make_room
        self._waiting: deque[Commit] = deque()
        self._file: int | None = None
        self._named = False

    @property
    def waiting_records(self) -> int:
        return sum(len(commit.records) for commit in self._waiting) + (self._tail.records if self._tail else 0)

    def hold(self, commit: Commit) -> None:
        self._waiting.append(commit)
        self.waiting_bytes += commit.memory

    def store(self) -> list[Event]:
        """Store what waits, as far as the disk allows. Gives the records that are now stored."""
        stored: list[Event] = []
        try:
            file = self._file if self._file is not None else self._open()
            while self._waiting:
                stored += self._store_next(file)
            self.error = None
        except OSError as error:
            if self.error is None:
                log.error("%s: cannot store: %s", self.path, error.strerror)
            self.error = error
            self.close()
        return stored

    def _open(self) -> int:
        end = self._tail.end if self._tail else self.size
        file = self._file = os.open(self.path, os.O_RDWR | portable.BINARY | (0 if end else os.O_CREAT), 0o644)
        if os.fstat(file).st_size > end:
            os.ftruncate(file, end)
        if tail := self._tail:
            if tail.records:
                # Linux reports a failed sync once, and then takes the pages for clean: they must be written again.
                _write(file, tail.packed(), tail.offset)
            portable.sync(file)
            self.size, self.last_seq, self._tail = tail.end, tail.first_seq + tail.records - 1, None
        return file

    def _store_next(self, file: int) -> list[Event]:
        commits = self._next_commits()
        records = [record for commit in commits for record in commit.records]
        frame = layout.pack_frame(self.last_seq + 1, records, [note for commit in commits for note in commit.notes])
        content = frame if self.size else self._header + frame
        self._make_room(self.size + len(content))
        try:
            _write(file, content, self.size)
            portable.sync(file)
            if not self._named:
                portable.sync_folder(self.path.parent)
                self._named = True
        except OSError:
            # Whatever reached the file must not be found there by the next run, and taken as stored.
            with suppress(OSError):
                os.ftruncate(file, self.size)
            raise
        self.size, self.last_seq = self.size + len(content), self.last_seq + len(records)
        for commit in commits:
            self._waiting.popleft()
            self.waiting_bytes -= commit.memory
        return [event for commit in commits for event in commit.events]

    def _next_commits(self) -> list[Commit]:
        """Commits that have piled up share a frame, and so a sync. Notes that stand alone stay before later records."""
        commits: list[Commit] = []
        size = 0
        for commit in self._waiting:
            size += commit.size
            if commits and (size > _MERGE_BYTES or (commit.records and not commits[-1].records)):
                break
            commits.append(commit)
        return commits

    def renamed(self, path: Path) -> None:
        """The new name is synced with the next commit."""
        self.path, self._named = path, False

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.close(self._file)
            self._file = None


def _write(file: int, content: bytes, offset: int) -> None:
    if portable.write_at(file, content, offset) < len(content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
