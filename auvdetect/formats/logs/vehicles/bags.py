"""ROS 2 bags: a rosbag2 folder, or one MCAP or SQLite file."""

import os
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError
from auvdetect.files import read_at_most
from auvdetect.formats.base import Format
from auvdetect.formats.folders import walk
from auvdetect.formats.logs.vehicles.pings import Item
from auvdetect.formats.logs.vehicles.ros2 import Ros2
from auvdetect.formats.logs.vehicles.topics import SONAR_ROLES, choose_topics, parse_topics
from auvdetect.formats.logs.vehicles.vehicle_log import VehicleLog
from auvdetect.formats.options import ReadOptions

_MCAP, _SQLITE = b"\x89MCAP0\r\n", b"SQLite format 3\0"
_LISTED_TOPICS = 12

# Topic, time of arrival in nanoseconds, bytes
Message = tuple[str, int, bytes]


class _Indexed:
    """A bag that was closed properly, through rosbags."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        with self._opened() as reader:
            # A recorder lists topics on which nothing came.
            self.types = {one.topic: one.msgtype for one in reader.connections if one.msgcount}
            self._counts = [(one.topic, one.msgcount) for one in reader.connections]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from rosbags.rosbag2 import Reader

        if self._path.is_dir():
            kind = "dir"
        elif read_at_most(self._path, 8) == _MCAP:
            kind = ".mcap"
        else:
            kind = ".db3"
        reader = Reader.STORAGE_PLUGINS[kind](self._path)
        reader.open()
        with closing(reader):
            yield reader

    def count(self, topics: Collection[str]) -> int:
        return sum(count for topic, count in self._counts if topic in topics)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._opened() as reader:
            for connection, time_ns, data in reader.messages([c for c in reader.connections if c.topic in topics]):
                yield connection.topic, time_ns, data


class _Unfinished:
    """An MCAP file with no index at its end, as a power cut leaves it. rosbags refuses those."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.types: dict[str, str] = {}
        self._counts: dict[str, int] = {}
        try:
            for topic, _, _ in self.messages(None):
                self._counts[topic] = self._counts.get(topic, 0) + 1
        except Exception:
            if not self._counts:
                raise
        self.types = {topic: self.types[topic] for topic in self._counts}

    def count(self, topics: Collection[str]) -> int:
        return sum(self._counts[topic] for topic in topics)

    def messages(self, topics: Collection[str] | None) -> Iterator[Message]:
        from mcap import records
        from mcap.stream_reader import StreamReader

        schemas, channels = {}, {}
        with open(self._path, "rb") as file:
            for record in StreamReader(file, validate_crcs=True, record_size_limit=1 << 28).records:
                if isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic
                    self.types[record.topic] = schemas.get(record.schema_id, "")
                elif isinstance(record, records.Message) and (topics is None or channels[record.channel_id] in topics):
                    yield channels[record.channel_id], record.log_time, record.data


class _Bag(VehicleLog):
    name = "ROS 2 bag"
    no_ping = "the bag's side-scan topics hold no ping that can be read"

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._store = _store_of(path)
        types = self._store.types
        listing = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(types.items())[:_LISTED_TOPICS]) or "none"
        listing += f" and {len(types) - _LISTED_TOPICS} more" if len(types) > _LISTED_TOPICS else ""
        try:
            if absent := sorted(parse_topics(options.topic).keys() - types.keys()):
                raise InputError(f"--topic {absent[0]}: the bag has no such topic; it has {listing}")
            self._roles = choose_topics(types, options.topic)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not set(self._roles.values()) & set(SONAR_ROLES):
            raise InputError(f"{path}: the bag has no RawSonarImage or Sidescan topic; it has {listing}")
        self._bytes = sum(map(os.path.getsize, walk(path) if os.path.isdir(path) else [path]))
        super().__init__(path, options)

    def items(self) -> Generator[Item, None, None]:
        decoder = self.decoder = Ros2(self.options, self._roles)
        messages, total, done = self._store.messages(self._roles), self._store.count(self._roles), 0
        while True:
            try:
                topic, time_ns, data = next(messages)
            except StopIteration:
                break
            except Exception:  # The libraries raise many kinds for damaged storage.
                decoder.note(f"the bag is damaged or cut short after {done} of its messages, and ends there")
                break
            done += 1
            self.offset = self._bytes * done // max(total, done)
            yield from decoder.decode(topic, self._store.types[topic], data, time_ns * 1e-9)
        yield from decoder.flush()

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"topics": {role: topic for topic, role in self._roles.items()}}


def _store_of(path: str) -> _Indexed | _Unfinished:
    try:
        try:
            return _Indexed(path)
        except Exception:
            if os.path.isdir(path) or read_at_most(path, 8) != _MCAP:
                raise
            return _Unfinished(path)
    except ImportError as error:
        raise InputError(f"{path}: reading a ROS 2 bag needs the package {error.name}") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or "it is cut short"
        hint = "; give its .mcap or .db3 files one by one" if os.path.isdir(path) else ""
        raise InputError(f"{path}: cannot read the ROS 2 bag: {cause.rstrip('.')}{hint}") from None


def _is_bag_folder(path: str) -> bool:
    metadata = os.path.join(path, "metadata.yaml")
    readable = os.path.isfile(metadata) and os.access(metadata, os.R_OK)
    return readable and b"rosbag2_bagfile_information" in read_at_most(metadata, 1024)


BAG = Format(
    name="ROS 2",
    suffixes=(".mcap", ".db3"),
    recognises=lambda head: head.startswith((_MCAP, _SQLITE)),
    recognises_folder=_is_bag_folder,
    open=_Bag,
)
