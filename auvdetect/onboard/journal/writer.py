"""The journal of a running daemon: its current mission, the change to the next, and the bound on its size."""

import errno
import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Self

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.onboard import portable, wire
from auvdetect.onboard.journal import layout, pages
from auvdetect.onboard.journal.appender import Appender, Commit, Event
from auvdetect.onboard.journal.archive import Archive
from auvdetect.onboard.journal.id_lists import IdLists
from auvdetect.onboard.journal.missions import CURRENT, MissionFile, unused_path
from auvdetect.onboard.journal.summary import Summary, listing

BACKLOG_BYTES = 16 * 2**20
_NEXT = "journal.next"

Entry = tuple[str, dict[str, Any]]
log = logging.getLogger(__name__)


class Journal:
    """The journal of a state folder, which it locks. `recall` is given each record and note of the current mission.

    When the disk refuses a write, commits wait in memory, in order, for `retry`. If they outgrow `BACKLOG_BYTES`,
    nothing more is stored in this mission and run: a later commit could show seabed as searched whose detections were
    lost. `name` is for the first mission of a new journal.
    """

    def __init__(
        self, folder: PathLike, recall: Callable[[dict[str, Any]], None] = lambda body: None, name: str | None = None
    ) -> None:
        self.path = Path(folder, CURRENT)
        self.id = secrets.token_hex(8)
        self.limit_bytes: int | None = None
        self.delete_old = False
        # Records that were left out for good, in this run.
        self.lost_records = 0
        self._overflow: OSError | None = None
        self._next_seq = 1
        self._lists, self._summary = IdLists(), Summary()
        self._lock = lock_folder(folder)
        try:
            self._open(recall, name)
        except (OSError, InputError) as error:
            os.close(self._lock)
            if isinstance(error, OSError):
                raise InputError(f"{self.path}: cannot keep the journal here: {error.strerror}") from None
            raise

    def _open(self, recall: Callable[[dict[str, Any]], None], name: str | None) -> None:
        if (upcoming := self.path.with_name(_NEXT)).exists():
            # The last run died in `start_mission`, before or after it had put the old mission away.
            upcoming.unlink() if self.path.exists() else upcoming.rename(self.path)
        self._archive = Archive(self.path.parent)
        tail = None
        with suppress(FileNotFoundError), open(self.path, "rb") as stream:
            tail = self._recover(stream, recall)
        if tail:
            self.mission = MissionFile.at(self.path, self._archive.last_number + 1)
            self._file = Appender(self.path, b"", tail.first_seq - 1, tail, self._make_room)
        else:
            self._set_aside_if_damaged()
            self.mission, self._file = self._new_file(self.path, self._archive.last_number + 1, name, ())
        self._file.store()
        if isinstance(self._file.error, PermissionError):
            raise self._file.error

    def _recover(self, stream: BinaryIO, recall: Callable[[dict[str, Any]], None]) -> layout.Frame | None:
        """Read the current mission, and give its last frame."""
        if (header := layout.read_header(stream, self.path)) is None:
            return None
        frame, end = None, layout.HEADER_BYTES
        for frame in layout.frames(stream):
            if frame.offset > end:
                log.warning("%s: passed over %d damaged bytes", self.path, frame.offset - end)
            self.id, self._next_seq, end = header[1], frame.first_seq + frame.records, frame.end
            for body in frame.bodies():
                self._lists.learn(body)
                self._summary.add(body["type"], body)
                if body["type"] not in ("mission", "summary"):
                    recall(body)
        if frame and (torn := os.fstat(stream.fileno()).st_size - end):
            log.warning("%s: cut off a torn tail of %d bytes", self.path, torn)
        return frame

    def _set_aside_if_damaged(self) -> None:
        if self.path.exists() and self.path.stat().st_size > layout.HEADER_BYTES:
            names = (self.path.with_suffix(f".damaged-{number}.auvj") for number in count(1))
            aside = self.path.rename(next(name for name in names if not name.exists()))
            log.warning("%s: its start is damaged; kept as %s, and a new journal started", self.path, aside.name)

    def _new_file(
        self, path: Path, number: int, name: str | None, notes: Sequence[Entry]
    ) -> tuple[MissionFile, Appender]:
        opening: dict[str, Any] = {"number": number, "name": name, "started": time.time()}
        file = Appender(path, layout.pack_header(self.id), self._next_seq - 1, None, self._make_room)
        file.hold(Commit([], [wire.pack(*note) for note in (("mission", opening), *notes)], []))
        place: dict[str, Any] = {"path": self.path, "version": layout.VERSION, "journal": self.id}
        return MissionFile(**place, **opening, first_seq=self._next_seq), file

    @property
    def last_seq(self) -> int:
        return self._file.last_seq

    @property
    def error(self) -> OSError | None:
        return self._file.error or self._overflow

    @property
    def unstored_records(self) -> int:
        """Those that wait for the disk, and those that were left out for good."""
        return self._file.waiting_records + self.lost_records

    @property
    def used_bytes(self) -> int:
        """The size of all its missions."""
        return self._archive.fresh_size() + self._file.size

    def append(self, records: Sequence[Entry], notes: Sequence[Entry] = ()) -> list[Event]:
        """Store all or none, with one write and one sync. Gives the records to publish, with no seq if not stored."""
        if self._file.waiting_bytes > BACKLOG_BYTES:
            self._overflow = self.error
        if self._overflow:
            self.lost_records += len(records)
        else:
            self._hold(records, notes)
            if self.error is None:
                stored = self._file.store()
                if self.error is None:
                    return stored
        return [(kind, wire.pack(kind, self._stamped(body, None))) for kind, body in records]

    def _stamped(self, body: dict[str, Any], seq: int | None) -> dict[str, Any]:
        return body | {"journal": self.id, "mission": self.mission.number, "seq": seq}

    def _hold(self, records: Sequence[Entry], notes: Sequence[Entry]) -> None:
        commit = Commit([], [wire.pack(*note) for note in notes], [])
        for seq, (kind, body) in enumerate(records, self._next_seq):
            published = self._stamped(body, seq)
            commit.events.append((kind, packed := wire.pack(kind, published)))
            # A file of version 1 stays one, which the release that began it can still read.
            stored = self._lists.shorten(published) if self.mission.version != 1 else published
            commit.records.append(packed if stored is published else wire.pack(kind, stored))
        for entry in (*records, *notes):
            self._summary.add(*entry)
        self._next_seq += len(records)
        self._file.hold(commit)

    def retry(self) -> list[Event]:
        """Try the disk again after an error. Gives the records that are now stored, to publish with their seq."""
        if self._file.error is None:
            return []
        stored = self._file.store()
        if self.error is None:
            log.warning("%s: storing again", self.path)
        return stored

    def _make_room(self, size: int) -> None:
        if self.limit_bytes is None or self._archive.size + size <= self.limit_bytes:
            return
        self._archive.look()
        # Nothing is deleted for a write that would not fit even then.
        if self.delete_old and size <= self.limit_bytes:
            self._archive.delete_oldest(self.limit_bytes - size)
        if self._archive.size + size > self.limit_bytes:
            raise OSError(errno.EDQUOT, "the journal has reached journal_limit_mib")

    def start_mission(self, name: str | None, closing: Sequence[Entry], opening: Sequence[Entry]) -> list[Event]:
        """End the mission with the notes `closing`, and start the next with `opening`. `mission` shows if it did.

        Gives the records that were stored on the way. `error` or the log has the cause of a failure.
        """
        self._archive.look()
        limit = self.limit_bytes
        # A mission that has filled the journal must be able to end, or it could never be taken away. So the records
        # that wait may pass the limit, but only once.
        if self.delete_old or not self._file.waiting_records or self.used_bytes <= (limit or 0):
            self.limit_bytes = None
        try:
            stored = self._file.store()
            if self._file.error is None:
                for note in closing:
                    self._summary.add(*note)
                self._hold([], [*closing, ("summary", {"totals": self._summary.totals()})])
                self._file.store()
            if self._file.error is None:
                self._change_file(name, opening)
        finally:
            self.limit_bytes = limit
        return stored

    def _change_file(self, name: str | None, notes: Sequence[Entry]) -> None:
        """Wherever this is cut short, the folder holds both missions, or the old one alone."""
        upcoming, ended = self.path.with_name(_NEXT), unused_path(self.path.parent, self.mission)
        mission, file = self._new_file(upcoming, self.mission.number + 1, name, notes)
        file.store()
        file.close()
        self._file.close()
        try:
            if file.error:
                raise file.error
            ended.parent.mkdir(exist_ok=True)
            self.path.rename(ended)
            try:
                portable.sync_folder(ended.parent)
                portable.sync_folder(self.path.parent)
                upcoming.rename(self.path)
            except OSError:
                ended.rename(self.path)
                raise
        except OSError as error:
            log.error("%s: cannot start a mission: %s", self.path.parent, error.strerror)
            with suppress(OSError):
                if self.path.exists():
                    upcoming.unlink()
            return
        file.renamed(self.path)
        self.mission, self._file, self._overflow = mission, file, None
        self._lists, self._summary = IdLists(), Summary()
        for note in notes:
            self._summary.add(*note)
        self._archive.look()

    def missions(self) -> list[dict[str, Any]]:
        """Each mission that is on the disk, oldest first; the last is the current one."""
        return [*self._archive.listings(), self.current()]

    def current(self) -> dict[str, Any]:
        return listing(self.mission, self._file.size, self.last_seq, self._summary.totals())

    def since(self, seq: int) -> bytes:
        """The packed answer to a query: one page of the records above `seq`."""
        return pages.page_of(self._records_above(seq), journal=self.id, last_seq=self.last_seq)

    def _records_above(self, seq: int) -> Iterator[bytes]:
        if seq >= self.last_seq:
            return
        if seq + 1 < (self.mission.first_seq or 0):
            ended = [one for one in self._archive.missions() if one.journal == self.id and one.first_seq]
            for mission, following in zip(ended, [*ended[1:], self.mission], strict=False):
                if seq + 1 < (following.first_seq or 0):
                    with suppress(FileNotFoundError):
                        yield from pages.records_above(seq, mission.path)
        yield from pages.records_above(seq, self.path, self._file.size, self._lists)

    def close(self) -> None:
        self._file.close()
        os.close(self._lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def unwritten_for_s(folder: PathLike) -> float:
    """How long ago a state folder's current mission was last written to, or 0 if that is unknown."""
    try:
        return max(time.time() - Path(folder, CURRENT).stat().st_mtime, 0.0)
    except OSError:
        return 0.0


def lock_folder(folder: PathLike) -> int:
    """Make the state folder, and lock it until the file that is given is closed."""
    try:
        os.makedirs(folder, exist_ok=True)
        handle = portable.open_to_lock(folder)
    except OSError as error:
        raise InputError(f"{folder}: cannot use as the state folder: {error.strerror}") from None
    try:
        portable.lock(handle)
    except OSError:
        os.close(handle)
        raise InputError(f"{folder}: another daemon is using this state folder") from None
    return handle
