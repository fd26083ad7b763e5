"""The bridge to a logger that writes XTF or JSF files."""

import hashlib
import logging
import math
import os
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

from auvdetect.bridges import rotation
from auvdetect.bridges.feed import LAYOUT_WAIT_S, SAVE_EVERY_S, Feed, Message, navigation_of
from auvdetect.bridges.growth import Growth
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.folders import natural_key, walk
from auvdetect.formats.logs.file import JSF, XTF
from auvdetect.formats.logs.reader import Checkpoint
from auvdetect.formats.logs.vehicles.numbering import MAX_OUTAGE_S
from auvdetect.onboard.sender import Sender
from auvdetect.onboard.wire import End
from auvdetect.records import Swath

# These bytes hold the time of the first ping, so they tell one log from another of the same name. Those before them
# are an XTF's header, which a logger may write again as it closes the file.
_MARK = slice(1024, 4096)
_SUFFIXES = (*XTF.suffixes, *JSF.suffixes)
_CHUNK_BYTES = 1 << 18
_SCAN_EVERY_S = 0.25
# A log that has not grown for this long is left for another that has; if it grows again, it is taken up again.
_QUIET_S = 0.5
# Where the system does not say when a log grows.
_POLL_S = 0.01
_SHORTEST_PERIOD_S = 0.005
log = logging.getLogger(__name__)


class _Place(NamedTuple):
    """How far a log has been sent. `size` is its length when it was last left, or -1."""

    stream: str
    inode: int
    mark: str
    size: int = -1
    checkpoint: Checkpoint | None = None


class _Latest(NamedTuple):
    """The last ping that was given, and the time between the pings of its log."""

    stream: str
    ping: int
    time: float
    period_s: float


class _Log:
    """One file, while it is being read."""

    def __init__(self, path: str, place: _Place, reader: Any, now: float) -> None:
        self.path, self.place, self.reader, self.grew_at = path, place, reader, now
        self.file = open(path, "rb", buffering=0)  # noqa: SIM115
        self.growth = Growth(path)
        self.unflushed = self.gave = False
        self.first_timed: tuple[int, float] | None = None  # the number and time of the first ping given with one

    def close(self) -> None:
        self.file.close()
        self.growth.close()


class Bridge(Feed):
    """Reads no faster than the daemon answers, and keeps a place only once the daemon has confirmed it."""

    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state)
        if not settings.path:
            raise InputError("the follow bridge needs a path: a log, or the folder that logs are written in")
        self._path = settings.path
        self._log: _Log | None = None
        self._places: dict[str, _Place] = {}
        self._latest: _Latest | None = None
        self._restore()
        # The streams whose logs are gone, with an end that was never read.
        self._cut_short: set[str] = set()
        self._confirmed = dict(self._places)
        self._unconfirmed: deque[tuple[int, str, _Place]] = deque()
        self._changed: dict[str, _Place] = {}
        self._troubles: dict[str, None] = {}
        self._scan_at, self._full = 0.0, False
        self._save_at, self._unsaved = 0.0, False
        self.poll_s = 0.0
        if settings.skip_existing and not state.saved:
            for path, status in self._logs()[:-1]:
                with suppress(OSError):
                    self._record(path, self._place_of(path, status)._replace(size=status.st_size))

    def _restore(self) -> None:
        try:
            self._places = {
                path: _Place(str(stream), int(inode), str(mark), int(size), at and Checkpoint(*map(int, at)))
                for path, (stream, inode, mark, size, at) in self.state.saved.get("logs", {}).items()
            }
            if latest := self.state.saved.get("latest"):
                stream, ping, time, period_s = latest
                self._latest = _Latest(str(stream), int(ping), float(time), float(period_s))
        except (AttributeError, TypeError, ValueError, OverflowError):
            self.state.distrust()

    def files(self) -> list[int]:
        return [] if self._log is None or self._log.growth.file is None else [self._log.growth.file]

    def read(self, now: float) -> list[Message]:
        self.poll_s = Feed.poll_s
        if self._log:
            self._log.growth.clear()
            if not self._log.growth.has_woken and now - self._log.grew_at < 60:
                self.poll_s = _POLL_S
        if self._full:
            return []
        messages = self._read_on(self._log, now) if self._log else []
        if self._is_quiet(now) and abs(now - self._scan_at) > _SCAN_EVERY_S:
            self._scan_at = now
            messages += self._move_on(now)
        return messages

    def _is_quiet(self, now: float) -> bool:
        """Whether the present log, if there is one, has stopped growing."""
        if self._log is None:
            return True
        patience_s = _QUIET_S if self._log.reader.layout else LAYOUT_WAIT_S
        return abs(now - self._log.grew_at) > patience_s

    def _read_on(self, current: _Log, now: float) -> list[Message]:
        reader = current.reader
        try:
            current.file.seek(reader.next_offset)
            swaths = []
            if data := current.file.read(_CHUNK_BYTES):
                current.grew_at, current.unflushed = now, len(data) == _CHUNK_BYTES or not reader.layout
                swaths = reader.feed(data) if current.unflushed else reader.flush(data)
            if len(data) == _CHUNK_BYTES or current.file.tell() != reader.next_offset:
                self.poll_s = 0.0
            elif current.unflushed and (reader.layout or now - current.grew_at > LAYOUT_WAIT_S):
                swaths, current.unflushed = swaths + reader.flush(), False
        except (InputError, OSError) as error:
            self._complain(current.path, error)
            return self._leave(current, finish=False)
        if swaths:
            self._record(current.path, current.place._replace(size=-1, checkpoint=reader.checkpoint))
        return self._given(current, swaths)

    def _given(self, current: _Log, swaths: list[Swath]) -> list[Message]:
        if not swaths:
            return []
        ends = [] if current.gave else self._lost_before(swaths[0])
        current.gave = True
        self._note_latest(current, swaths)
        shared = [message for swath in swaths if self.settings.share_navigation for message in navigation_of(swath)]
        return [*ends, *shared, *swaths]

    def _note_latest(self, current: _Log, swaths: list[Swath]) -> None:
        if current.first_timed is None and math.isfinite(time := swaths[0].time.item(0)):
            current.first_timed = swaths[0].first_ping, time
        last = swaths[-1]
        ping, time = last.first_ping + last.pings - 1, last.time.item(-1)
        if current.first_timed and time > current.first_timed[1] and ping > current.first_timed[0]:
            period_s = (time - current.first_timed[1]) / (ping - current.first_timed[0])
            self._latest = _Latest(last.stream, ping, time, period_s)

    def _lost_before(self, swath: Swath) -> list[Message]:
        """The end of a log that is gone, with as many lost pings as fit between its last and the next log's first."""
        latest = self._latest
        if latest is None or latest.stream not in self._cut_short or latest.stream == swath.stream:
            return []
        gap_s = swath.time.item(0) - latest.time
        if not (0 < gap_s <= MAX_OUTAGE_S and latest.period_s > _SHORTEST_PERIOD_S):
            return [End(latest.stream)]
        return [End(latest.stream, latest.ping + max(round(gap_s / latest.period_s), 1))]

    def _find_rotated(self) -> None:
        """Follow each log that was left unfinished to its new name. If it is gone, say so."""
        unfinished = {path: place for path, place in self._places.items() if place.size < 0}
        moved: dict[str, _Place] = {}
        for path, place in unfinished.items():
            with suppress(OSError):
                if self._is_at(path, os.stat(path), place):
                    continue
            if not os.path.isdir(os.path.dirname(path)):  # A disk that is not mounted yet
                continue
            del self._places[path]
            self._confirmed.pop(path, None)
            moved |= self._moved_from(path, place)
        for path, place in moved.items():
            self._record(path, place)

    def _moved_from(self, path: str, place: _Place) -> dict[str, _Place]:
        """The new place of a log that has left `path`, and those of the logs that have left it since."""
        beside = rotation.files_beside(path)
        sent_bytes = place.checkpoint.offset if place.checkpoint else 0
        candidates = [entry for entry in beside + self._logs() if entry[1].st_size >= sent_bytes]
        found = rotation.moved_log(candidates, place.inode, lambda other: _mark_of(_head_of(other)) == place.mark)
        if found is None:
            self._cut_short.add(place.stream)
            sent = place.checkpoint.next_ping if place.checkpoint else 0
            self._complain(path, InputError(f"gone before its end was read, so any pings after {sent} are lost"))
            return {}
        places = {found[0]: place._replace(inode=found[1].st_ino)}
        for other, status in rotation.rotated_after(found, beside):
            with suppress(OSError):
                if other != path and status.st_size >= _MARK.stop:
                    places[other] = self._place_of(other, status)
        return places

    def _move_on(self, now: float) -> list[Message]:
        """Turn to the oldest log that has something new."""
        if self._log is None:
            self._find_rotated()
        current, messages = self._log, list[Message]()
        logs = self._logs()
        for path, status in logs:
            known = self._places.get(path)
            try:
                if current and path == current.path:
                    if status.st_size >= current.reader.next_offset and self._is_at(path, status, current.place):
                        continue
                elif known and (known.size, known.inode) == (status.st_size, status.st_ino):
                    continue
                if current:
                    messages += self._leave(current, finish=True)
                    current = None
                self._begin(path, status, now)
            except (InputError, OSError) as error:
                self._complain(path, error)
            if self._log:
                break
        if logs and len(self._places) > 2 * len(logs) + 64:
            for path in self._places.keys() - {path for path, _ in logs}:
                self._places.pop(path)
                self._confirmed.pop(path, None)
        return messages

    def _logs(self) -> list[tuple[str, os.stat_result]]:
        """Oldest first. One too short to hold its mark is not yet a log."""
        folder, found = os.path.isdir(self._path), []
        if not os.path.exists(self._path):
            self._troubles[f"{self._path}: no such file or folder yet; waiting for it"] = None
        paths = walk(self._path, []) if folder else [self._path]
        named = {os.path.abspath(path) for path in paths if not folder or path.lower().endswith(_SUFFIXES)}
        # A log that was rotated is read to its end under any name.
        for path in named | {path for path, place in self._places.items() if place.size < 0}:
            with suppress(OSError):
                if (status := os.stat(path)).st_size >= _MARK.stop:
                    found.append((path, status))
        return sorted(found, key=lambda entry: (entry[1].st_mtime_ns, natural_key(entry[0])))

    def _is_at(self, path: str, status: os.stat_result, place: _Place) -> bool:
        return status.st_ino == place.inode and _mark_of(_head_of(path)) == place.mark

    def _place_of(self, path: str, status: os.stat_result) -> _Place:
        """Its old place if it is the same log, perhaps renamed."""
        mark = _mark_of(_head_of(path))
        for name, place in self._places.items():
            same = place.mark == mark and (name == path or place.inode == status.st_ino)
            if same and (place.checkpoint is None or place.checkpoint.offset <= status.st_size):
                return place._replace(inode=status.st_ino)
        name = os.path.basename(path).encode("utf-8", "backslashreplace").decode()
        # A log that begins like an earlier one of its name, but is shorter, must not be taken for a repeat of it.
        again = f"-{status.st_mtime_ns}" if path in self._places and self._places[path].mark == mark else ""
        where = hashlib.sha256(os.fsencode(path) + mark.encode()).hexdigest()[:8]
        return _Place(f"{name}@{where}{again}", status.st_ino, mark)

    def _begin(self, path: str, status: os.stat_result, now: float) -> None:
        place, head = self._place_of(path, status), _head_of(path)
        named = JSF if path.lower().endswith(JSF.suffixes) else None
        entry = next((entry for entry in (XTF, JSF) if entry.recognises(head[:1024])), named)
        if entry is None or place.size == status.st_size:
            self._record(path, place._replace(size=status.st_size))
            if entry is None:
                raise InputError("not an XTF or JSF log")
            return
        new_reader: Any = entry.reader
        self._log = _Log(path, place, new_reader(place.stream, self.options, 32, resume=place.checkpoint), now)
        self._record(path, place._replace(size=-1))
        self.poll_s = 0.0
        log.info("%s: following from ping %d", path, place.checkpoint.next_ping if place.checkpoint else 0)

    def _leave(self, current: _Log, finish: bool) -> list[Message]:
        reader, swaths, place = current.reader, list[Swath](), self._places.get(current.path, current.place)
        try:
            size = reader.next_offset if finish else os.fstat(current.file.fileno()).st_size
            swaths = reader.finish() if finish else []
        except (InputError, OSError) as error:
            size = reader.next_offset
            self._complain(current.path, error)
        current.close()
        self._log, self._scan_at = None, 0.0
        self._record(
            current.path, place._replace(size=size, checkpoint=reader.checkpoint if swaths else place.checkpoint)
        )
        messages = self._given(current, swaths)
        return [*messages, End(place.stream)] if current.gave else messages

    def _complain(self, path: str, error: InputError | OSError) -> None:
        cause = f"cannot read: {error.strerror}" if isinstance(error, OSError) else str(error)
        if len(self._troubles) < 1000:
            self._troubles[f"{path}: {cause}"] = None

    def _record(self, path: str, place: _Place) -> None:
        self._places[path] = self._changed[path] = place

    def sent(self, sender: Sender, ticket: int) -> None:
        self._full = sender.backlog_bytes > min(self.settings.backlog_mib / 4, 4) * 2**20
        self._unconfirmed += [(ticket, path, place) for path, place in self._changed.items()]
        self._changed = {}
        while self._unconfirmed and sender.is_settled(self._unconfirmed[0][0]):
            _, path, place = self._unconfirmed.popleft()
            # Progress within a log can wait: after a crash, the daemon knows the pings that are sent again.
            if place.size >= 0 or path not in self._confirmed:
                self._save_at = 0.0
            self._confirmed[path], self._unsaved = place, True
        if self._unsaved and monotonic() >= self._save_at:
            self._save()

    def _save(self) -> None:
        self._save_at, self._unsaved = monotonic() + SAVE_EVERY_S, False
        self.state.save({"logs": dict(self._confirmed), "latest": self._latest})

    def troubles(self) -> list[str]:
        return list(self._troubles)

    def seen(self) -> dict[str, str]:
        return {self._log.path: f"{self._log.reader.next_offset:,} bytes"} if self._log else {self._path: "no log"}

    def close(self) -> None:
        if self._unsaved:
            self._save()
        if self._log:
            self._log.close()


def _head_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_MARK.stop)


def _mark_of(head: bytes) -> str:
    return hashlib.sha256(head[_MARK] if XTF.recognises(head[:1024]) else head).hexdigest()[:16]
