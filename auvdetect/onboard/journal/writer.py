"""The durable record of a mission: writing it aboard, paging through it, and reading it ashore."""

import errno
import logging
import os
import secrets
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Self

import msgpack

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.onboard import wire
from auvdetect.onboard.journal import layout

FILE_NAME = "journal.auvj"
PAGE_RECORDS = 500
PAGE_BYTES = 256 * 1024
BACKLOG_BYTES = 16 * 2**20
_INDEX_STEP_BYTES = 32 * 1024

Entry = tuple[str, dict[str, Any]]
Event = tuple[str, bytes]
log = logging.getLogger(__name__)


class Journal:
    """The journal of a state folder, which it locks. `recall` is given each stored record and note, in order.

    When the disk refuses a write, commits wait in memory, in order, for `retry`. If they outgrow `BACKLOG_BYTES`,
    nothing more is stored in this run: a later commit could show seabed as searched whose detections were lost.
    """

    def __init__(self, folder: PathLike, recall: Callable[[dict[str, Any]], None] = lambda body: None) -> None:
        self.path = Path(folder, FILE_NAME)
        self.id = secrets.token_hex(8)
        self.last_seq = 0
        self.error: OSError | None = None
        self._size = 0
        self._next_seq = 1
        self._index: list[tuple[int, int]] = []
        self._backlog: deque[tuple[bytes, list[Event]]] = deque()
        self._backlog_bytes = 0
        self._file: int | None = None
        self._folder = lock_folder(folder)
        try:
            with suppress(FileNotFoundError), open(self.path, "rb") as stream:
                self._recover(stream, recall)
            if not self._size:
                self._hold(layout.pack_header(self.id), [])
            self._store()
            if isinstance(self.error, PermissionError):
                raise self.error
        except (OSError, InputError) as error:
            self.close()
            if isinstance(error, OSError):
                raise InputError(f"{self.path}: cannot keep the journal here: {error.strerror}") from None
            raise

    def _recover(self, stream: BinaryIO, recall: Callable[[dict[str, Any]], None]) -> None:
        size = os.fstat(stream.fileno()).st_size
        if (header := layout.read_header(stream, self.path)) is None:
            if size > layout.HEADER_BYTES:
                names = (self.path.with_suffix(f".damaged-{number}.auvj") for number in count(1))
                aside = self.path.rename(next(name for name in names if not name.exists()))
                log.warning("%s: the header is damaged; kept as %s, and a new journal started", self.path, aside.name)
            return
        self.id, self._size = header[1], layout.HEADER_BYTES
        for frame in layout.frames(stream):
            if frame.offset > self._size:
                log.warning("%s: passed over %d damaged bytes", self.path, frame.offset - self._size)
            self._size = frame.offset
            self._stored(frame.end - frame.offset, frame.first_seq, frame.records)
            for body in frame.bodies():
                recall(body)
        self._next_seq = self.last_seq + 1
        if size > self._size:
            log.warning("%s: cut off a torn tail of %d bytes", self.path, size - self._size)

    def _stored(self, size: int, first_seq: int, records: int) -> None:
        if records and (not self._index or self._size - self._index[-1][1] >= _INDEX_STEP_BYTES):
            self._index.append((first_seq, self._size))
        self._size += size
        self.last_seq = first_seq + records - 1

    def append(self, records: Sequence[Entry], notes: Sequence[Entry] = ()) -> list[Event]:
        """Store all or none, with one write and one sync. Gives the records to publish, with no seq if not stored."""
        if self._backlog_bytes <= BACKLOG_BYTES:
            events = [self._event(entry, seq) for seq, entry in enumerate(records, self._next_seq)]
            packed_notes = [wire.pack(*note) for note in notes]
            self._hold(layout.pack_frame(self._next_seq, [body for _, body in events], packed_notes), events)
            self._next_seq += len(events)
            if self.error is None:
                stored = self._store()
                if self.error is None:
                    return stored
        return [self._event(entry, None) for entry in records]

    def _event(self, entry: Entry, seq: int | None) -> Event:
        return entry[0], wire.pack(entry[0], entry[1] | {"journal": self.id, "seq": seq})

    def _hold(self, content: bytes, events: list[Event]) -> None:
        self._backlog.append((content, events))
        self._backlog_bytes += 2 * len(content)

    def retry(self) -> list[Event]:
        """Try the disk again after an error. Gives the records that are now stored, to publish with their seq."""
        if self.error is None:
            return []
        overflowed = self._backlog_bytes > BACKLOG_BYTES
        failure = self.error
        stored = self._store()
        if overflowed:
            self._backlog_bytes = BACKLOG_BYTES + 1
            self.error = self.error or failure
        elif self.error is None:
            log.warning("%s: storing again", self.path)
        return stored

    def _store(self) -> list[Event]:
        error, written, at = None, 0, self._size
        try:
            file = self._file if self._file is not None else self._open()
            try:
                for content, _ in self._backlog:
                    if os.pwrite(file, content, at) < len(content):
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                    written, at = written + 1, at + len(content)
            except OSError as failure:
                error = failure
                with suppress(OSError):
                    os.ftruncate(file, at)
            if written:
                os.fdatasync(file)
                if not self._size:
                    os.fsync(self._folder)
        except OSError as failure:
            # After a failed sync nothing is known of what was written: opening the file again cuts it off.
            error, written = failure, 0
            self._close_file()
        if error is not None and self.error is None:
            log.error("%s: cannot store: %s", self.path, error.strerror)
        self.error = error
        stored: list[Event] = []
        for _ in range(written):
            content, events = self._backlog.popleft()
            self._backlog_bytes -= 2 * len(content)
            self._stored(len(content), self.last_seq + 1, len(events))
            stored += events
        return stored

    def _open(self) -> int:
        self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o644)
        if os.fstat(self._file).st_size > self._size:
            os.ftruncate(self._file, self._size)
        # A killed daemon may have written its last commit and not synced it; it is about to be served.
        with suppress(OSError):
            os.fdatasync(self._file)
        return self._file

    def since(self, seq: int) -> bytes:
        """The packed answer to a query: one page of the records above `seq`."""
        page: list[bytes] = []
        size, more = 0, False
        for body in self._records_above(seq):
            if more := len(page) >= PAGE_RECORDS or size >= PAGE_BYTES:
                break
            page.append(body)
            size += len(body)
        packer = msgpack.Packer()
        pairs = ("v", wire.VERSION, "more", more, "journal", self.id, "records")
        return b"".join(
            [packer.pack_map_header(4), *map(packer.pack, pairs), packer.pack_array_header(len(page)), *page]
        )

    def _records_above(self, seq: int) -> Iterator[bytes]:
        if seq >= self.last_seq or not self._index:
            return
        start = self._index[max(bisect_right(self._index, seq + 1, key=lambda entry: entry[0]) - 1, 0)][1]
        with open(self.path, "rb") as stream:
            for frame in layout.frames(stream, start, self._size):
                if frame.first_seq + frame.records - 1 > seq:
                    yield from (body for at, body in enumerate(frame.packed_records(), frame.first_seq) if at > seq)

    def _close_file(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.close(self._file)
            self._file = None

    def close(self) -> None:
        self._close_file()
        os.close(self._folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def lock_folder(folder: PathLike) -> int:
    """Make the state folder and lock it. The lock is on the folder itself, so that it needs no free space."""
    import fcntl  # Only the daemon writes. Windows, where journals are read too, has no such module.

    try:
        os.makedirs(folder, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise InputError(f"{folder}: cannot use as the state folder: {error.strerror}") from None
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(handle)
        raise InputError(f"{folder}: another daemon is using this state folder") from None
    return handle
