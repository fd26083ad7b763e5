"""The file of one mission: a header, then one checksummed frame for each commit."""

import os
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import msgpack

from auvdetect.errors import InputError
from auvdetect.files import PathLike

VERSION = 2
MAGIC = b"AUVDJRNL"
_HEADER = struct.Struct("<8sI16s")  # magic, version, journal id; then a CRC-32 of these
HEADER_BYTES = _HEADER.size + 4
_MARK = b"\xf5AJ\xc1"
_FRAME = struct.Struct("<4sIQI")  # mark, payload bytes, first seq, records; then a CRC-32 of these and the payload
_FRAME_BYTES = _FRAME.size + 4
_MAX_PAYLOAD_BYTES = 64 * 2**20
_SEARCH_BYTES = 2**16


class Frame(NamedTuple):
    """One commit. Its payload is `records` msgpack maps with consecutive seqs, then the daemon's own notes."""

    offset: int
    first_seq: int
    records: int
    payload: bytes

    @property
    def end(self) -> int:
        return self.offset + _FRAME_BYTES + len(self.payload)

    def packed(self) -> bytes:
        head = _FRAME.pack(_MARK, len(self.payload), self.first_seq, self.records)
        return head + zlib.crc32(self.payload, zlib.crc32(head)).to_bytes(4, "little") + self.payload

    def bodies(self) -> list[dict[str, Any]]:
        """The records and the notes."""
        return list(self._unpacker())

    def note(self, kind: str) -> dict[str, Any] | None:
        return next((body for body in self.bodies()[self.records :] if body["type"] == kind), None)

    def packed_records(self) -> Iterator[bytes]:
        unpacker, start = self._unpacker(), 0
        for _ in range(self.records):
            unpacker.skip()
            yield self.payload[start : unpacker.tell()]
            start = unpacker.tell()

    def _unpacker(self) -> Any:
        unpacker = msgpack.Unpacker(max_buffer_size=len(self.payload) + 1)
        unpacker.feed(self.payload)
        return unpacker


def pack_header(journal_id: str) -> bytes:
    head = _HEADER.pack(MAGIC, VERSION, journal_id.encode())
    return head + zlib.crc32(head).to_bytes(4, "little")


def read_header(stream: BinaryIO, path: PathLike) -> tuple[int, str] | None:
    """The version and the journal's id; None if the header is damaged."""
    content = stream.read(HEADER_BYTES)
    head, checksum = content[:-4], int.from_bytes(content[-4:], "little")
    if len(content) < HEADER_BYTES or not head.startswith(MAGIC) or zlib.crc32(head) != checksum:
        return None
    _, version, journal_id = _HEADER.unpack(head)
    if not 1 <= version <= VERSION:
        raise InputError(f"{path}: the journal is of version {version}; this auvdetect reads up to {VERSION}")
    return version, journal_id.decode("ascii", "replace")


def pack_frame(first_seq: int, records: list[bytes], notes: list[bytes]) -> bytes:
    """A frame without records has the `first_seq` that the next record will get."""
    return Frame(0, first_seq, len(records), b"".join(records + notes)).packed()


def frames(stream: BinaryIO, offset: int = HEADER_BYTES, end: int | None = None) -> Iterator[Frame]:
    """The sound frames from `offset` on. Damage is passed over; it shows as a jump in their offsets."""
    end = os.fstat(stream.fileno()).st_size if end is None else end
    while offset + _FRAME_BYTES <= end:
        stream.seek(offset)
        head = stream.read(_FRAME_BYTES)
        if len(head) < _FRAME_BYTES:
            return
        mark, size, first_seq, records = _FRAME.unpack_from(head)
        if mark == _MARK and size <= min(_MAX_PAYLOAD_BYTES, end - offset - _FRAME_BYTES):
            payload = stream.read(size)
            if zlib.crc32(payload, zlib.crc32(head[:-4])) == int.from_bytes(head[-4:], "little"):
                yield Frame(offset, first_seq, records, payload)
                offset += _FRAME_BYTES + size
                continue
        stream.seek(offset + 1)
        found = stream.read(_SEARCH_BYTES + len(_MARK)).find(_MARK)
        offset += 1 + (found if found >= 0 else _SEARCH_BYTES)


def offset_before(stream: BinaryIO, seq: int, end: int) -> int:
    """Where to start reading for the record `seq`. Found by bisection, so that a file needs no index."""
    low, high = HEADER_BYTES, end
    while high - low > _SEARCH_BYTES:
        middle = (low + high) // 2
        frame = next(frames(stream, middle, end), None)
        if frame is not None and frame.offset < high and frame.first_seq <= seq:
            low = frame.offset
        else:
            high = middle
    return low


def last_frame(stream: BinaryIO) -> Frame | None:
    end = os.fstat(stream.fileno()).st_size
    return next(iter(deque(frames(stream, offset_before(stream, 2**64, end), end), maxlen=1)), None)
