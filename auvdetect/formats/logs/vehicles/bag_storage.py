"""The files of a ROS 2 bag: MCAP or SQLite, compressed or not, and closed properly or not."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError
from auvdetect.files import read_at_most
from auvdetect.formats.base import NoSonar
from auvdetect.formats.compression import ZSTANDARD, PlainFile, plain_name, unpacked_message
from auvdetect.formats.databases import SQLITE, apply_journal, has_journal, open_database, table_names
from auvdetect.formats.folders import natural_key

MCAP = b"\x89MCAP0\r\n"
SUFFIXES = (".mcap", ".db3")
METADATA = "metadata.yaml"
_MAX_MESSAGE_BYTES = 16 << 20
_MAX_METADATA_BYTES = 4 << 20

# Topic, time of arrival in nanoseconds, bytes
Message = tuple[str, int, bytes]


class BagFile:
    """`types` and `counts` are by topic, for the topics that have messages. `damage` is that of its compression."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        journalled = has_journal(plain_name(path))
        self._file = PlainFile(path, always_copy=journalled)
        self.damage = self._file.damage
        if read_at_most(self._file.path, len(SQLITE)) == SQLITE:
            if journalled:
                apply_journal(plain_name(path), self._file.path)
            self._list_sqlite()
            # Not a bound method, whose cycle would keep a temporary copy on the disk after this object is dropped.
            self._read = BagFile._read_sqlite
            return
        try:
            self._list_indexed_mcap()
            self._read = BagFile._read_indexed_mcap
        except Exception:  # A power cut leaves no index at the end, and rosbags refuses such a file.
            self._list_unfinished_mcap()
            self._read = BagFile._read_unfinished_mcap

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """A recorder may compress each message. One that is not compressed is CDR, which begins with a zero."""
        if wanted := [topic for topic in topics if topic in self.counts]:
            for topic, time_ns, data in self._read(self, wanted):
                is_packed = data[: len(ZSTANDARD)] == ZSTANDARD
                yield topic, time_ns, unpacked_message(data, _MAX_MESSAGE_BYTES) if is_packed else data

    def _add_topic(self, topic: str, kind: str, count: int) -> None:
        if count:
            self.types[topic] = kind
            self.counts[topic] += count

    def _list_sqlite(self) -> None:
        with closing(open_database(self._file.path)) as database:
            if not {"topics", "messages"} <= table_names(database):
                raise NoSonar(self.path, "an SQLite database that is no ROS 2 bag")
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
            for number, topic, kind in database.execute("SELECT id, name, type FROM topics"):
                self._add_topic(topic, kind, counts.get(number, 0))

    def _read_sqlite(self, topics: list[str]) -> Iterator[Message]:
        with closing(open_database(self._file.path)) as database:
            yield from database.execute(
                "SELECT name, timestamp, data FROM messages CROSS JOIN topics ON topics.id = topic_id"
                f" WHERE name IN ({','.join('?' * len(topics))}) ORDER BY timestamp",
                topics,
            )

    @contextmanager
    def _indexed_mcap(self) -> Iterator[Any]:
        from rosbags.rosbag2 import Reader

        reader = Reader.STORAGE_PLUGINS[".mcap"](Path(self._file.path))
        reader.open()
        with closing(reader):
            yield reader

    def _list_indexed_mcap(self) -> None:
        with self._indexed_mcap() as reader:
            for connection in reader.connections:
                self._add_topic(connection.topic, connection.msgtype, connection.msgcount)

    def _read_indexed_mcap(self, topics: list[str]) -> Iterator[Message]:
        with self._indexed_mcap() as reader:
            connections = [connection for connection in reader.connections if connection.topic in topics]
            for connection, time_ns, data in reader.messages(connections):
                yield connection.topic, time_ns, data

    def _list_unfinished_mcap(self) -> None:
        try:
            for topic, kind, _ in self._mcap_records():
                self._add_topic(topic, kind, 1)
        except Exception:
            if not self.counts:
                raise

    def _read_unfinished_mcap(self, topics: list[str]) -> Iterator[Message]:
        return ((topic, record.log_time, record.data) for topic, _, record in self._mcap_records() if topic in topics)

    def _mcap_records(self) -> Iterator[tuple[str, str, Any]]:
        """Each message with its topic and type, read from the start and without the index."""
        from mcap import records
        from mcap.stream_reader import StreamReader

        schemas, channels = {}, {}
        with open(self._file.path, "rb") as file:
            for record in StreamReader(file, validate_crcs=True, record_size_limit=1 << 28).records:
                if isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic, schemas.get(record.schema_id, "")
                elif isinstance(record, records.Message):
                    yield *channels[record.channel_id], record


def open_bag_files(path: str) -> list[BagFile]:
    """Of a bag's folder, in order, or else the one file."""
    files = []
    for name in files_of_bag(path) if os.path.isdir(path) else [path]:
        try:
            files.append(BagFile(name))
        except InputError:
            raise
        except ImportError as error:
            raise InputError(f"{name}: reading a ROS 2 bag needs the package {error.name}") from None
        except Exception as error:  # The libraries raise many kinds for damaged storage.
            cause = " ".join(str(error).split())[:200].rstrip(".") or "it is cut short"
            hint = "; give the bag's other files one by one" if name != path else ""
            raise InputError(f"{name}: cannot read the ROS 2 bag: {cause}{hint}") from None
    return files


def files_of_bag(folder: str) -> list[str]:
    """The files that a folder's metadata lists, which need not exist; none if the folder is no bag.

    A file that has been compressed or unpacked since is given by its present name.
    """
    metadata = os.path.join(folder, METADATA)
    if not (os.path.isfile(metadata) and os.access(metadata, os.R_OK)):
        return []
    import yaml

    try:
        listed = yaml.safe_load(read_at_most(metadata, _MAX_METADATA_BYTES))["rosbag2_bagfile_information"]
        names = [os.path.basename(name) for name in listed["relative_file_paths"]]
        # Of two forms of a file, the plain one is kept: a recorder that is cut off leaves the other unfinished.
        present = {plain_name(name): name for name in sorted(os.listdir(folder), key=natural_key, reverse=True)}
    except (yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError, OSError):
        return []
    return [os.path.join(folder, present.get(plain_name(name), name)) for name in names]
