"""Splitting a stream of bytes into length-prefixed packets, and finding the way back after damage."""

import math
import struct
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from auvdetect.records import Array

Header = tuple[Any, ...]

MAX_PACKET_BYTES = 16 << 20
_TORN_ZEROS = 32
_LISTED = 3
_MAX_USUAL, _MANY = 4096, 32


class Framing(Protocol):
    """How a format marks its packets. `header` unpacks the marker, and then whatever decides the length.

    `header_fields` names the same fields for numpy.
    """

    marker: bytes
    header: struct.Struct
    header_fields: np.dtype[Any]
    first_offset: int

    def length_of(self, header: Header) -> int:
        """The whole packet's length, or 0 where `header` cannot begin one."""

    def holds_echoes(self, header: Header) -> bool: ...


@dataclass
class Damage:
    """Stretches of a file that were passed over: the first few as [offset, bytes], and the totals."""

    first: list[list[int]] = field(default_factory=list)
    places: int = 0
    skipped: int = 0
    end: int = -1

    def add(self, offset: int, size: int) -> None:
        if offset != self.end:
            self.places += 1
            if self.places <= _LISTED:
                self.first.append([offset, 0])
        if self.places <= _LISTED:
            self.first[-1][1] += size
        self.skipped += size
        self.end = offset + size

    def __str__(self) -> str:
        text = ", ".join(f"{size} bytes at offset {offset}" for offset, size in self.first)
        more = self.places - len(self.first)
        return f"{text} and {more} more stretches ({self.skipped} bytes in all)" if more else text


class Packets(NamedTuple):
    """Whole packets within `data`, which begins at byte `first` of the log; and (offset, size) of what was skipped."""

    data: bytes
    first: int
    starts: Array
    lengths: Array
    skipped: list[tuple[int, int]]


class PacketStream:
    """Gives whole packets, in bounded memory and in time linear in the stream's length.

    A packet of a usual size is trusted when another begins where it ends. Any other is kept only if no packet
    begins inside it and it does not fade into a zero-filled tail: either means that its writer was interrupted.

    The walk is a generator that pauses whenever it needs bytes that have not come, so no decision can depend on how
    they were cut. Bytes are fed from `offset` on; unless `aligned`, that may be the middle of a packet.
    """

    def __init__(self, framing: Framing, offset: int = 0, aligned: bool = True) -> None:
        self._framing = framing
        self.offset = max(offset, framing.first_offset)  # Everything before it is settled.
        self._data, self._first, self._end = b"", offset, offset
        self._fed: list[bytes] = []
        self._fed_end = self._needed = offset
        self._finished = self._pausing = False
        self._usual: dict[Header, int] = {}  # the length for each header that has begun a sound packet
        self._last_echoes = b""
        self._starts: list[int] = []
        self._lengths: list[int] = []
        self._skipped: list[tuple[int, int]] = []
        self._walk = self._packets(aligned)

    @property
    def unsettled(self) -> int:
        """How many of the last bytes fed are still needed."""
        return self._fed_end - min(self.offset, self._end)

    def feed(self, data: bytes, again: int = 0) -> Packets:
        """The packets that these bytes complete. To save a copy, they may repeat the `unsettled` ones, `again`."""
        if again:
            self._first = self._end = self._fed_end = self._fed_end - again
            self._data, self._fed, self._needed = b"", [], 0
        self._fed.append(bytes(data))
        self._fed_end += len(data)
        if self._fed_end >= self._needed or self._finished or self._pausing:
            settled = min(self.offset, self._end) - self._first
            self._data = b"".join(filter(None, [self._data[settled:], *self._fed]))
            self._first, self._end, self._fed = self._first + settled, self._fed_end, []
            next(self._walk, None)
        packets = Packets(
            self._data, self._first, np.array(self._starts, int), np.array(self._lengths, int), self._skipped
        )
        self._starts, self._lengths, self._skipped = [], [], []
        return packets

    def flush(self, data: bytes = b"") -> Packets:
        """`feed`, with the packet that ends at the last byte too, on trust that the writer has paused after it."""
        self._pausing = True
        packets, self._pausing = self.feed(data), False
        return packets

    def finish(self) -> Packets:
        self._finished = True
        return self.feed(b"")

    def close(self) -> None:
        """For a stream that is not finished. Its paused walk would keep its bytes until the garbage collector runs."""
        self._walk.close()

    def _packets(self, aligned: bool) -> Generator[None, None, None]:
        if not aligned:
            yield from self._next_start(self.offset)
        while (yield from self._reach(self.offset + 1)):
            self._take_usual()
            offset = self.offset
            length = yield from self._length_at(offset)
            end = offset + length
            if not length or not (yield from self._reach(end)):
                self._skip(offset, (yield from self._next_start(offset + 1)))
                continue
            header, followed = self._header(offset), (yield from self._is_boundary(end))
            if not followed or (header not in self._usual and length > 1.5 * len(self._last_echoes)):
                inner = yield from self._next_start(offset + 1, end, chained=followed)
                if inner < end:
                    self._skip(offset, inner)
                    continue
            if self._framing.holds_echoes(header):
                packet = self._bytes(offset, length)
                if not followed and (yield from self._fades_out(packet, end)):
                    self._skip(offset, end)
                    continue
                self._last_echoes = packet
            if followed and header not in self._usual:
                self._usual = self._usual if len(self._usual) < _MAX_USUAL else {}
                self._usual[header] = length
            self._starts.append(offset - self._first)
            self._lengths.append(length)
            self.offset = end

    def _take_usual(self) -> None:
        """The quick way through a sound log: packets with a usual header that are followed by another such."""
        data, at, starts, lengths = self._data, self.offset - self._first, self._starts, self._lengths
        unpack, usual, taken = self._framing.header.unpack_from, self._usual.get, len(starts)
        last = len(data) - self._framing.header.size
        length = usual(unpack(data, at)) if at <= last else None
        # A log of nothing but like packets needs no loop at all.
        if length and (count := (last - at) // length) > _MANY:
            heads = np.ndarray(count + 1, self._framing.header_fields, data, at, (length,))
            alike = np.logical_and.reduce([heads[name] == heads[name][0] for name in heads.dtype.names or ()])
            count = count if alike.all() else int(alike.argmin()) - 1
            starts += range(at, at + count * length, length)
            lengths += [length] * count
            at += count * length
        while length and (end := at + length) <= last and (following := usual(unpack(data, end))):
            starts.append(at)
            lengths.append(length)
            at, length = end, following
        self.offset = self._first + at
        for index in range(len(starts) - 1, taken - 1, -1):
            if self._framing.holds_echoes(unpack(data, starts[index])):
                self._last_echoes = data[starts[index] : starts[index] + lengths[index]]
                break

    def _reach(self, end: int) -> Generator[None, None, bool]:
        """Waits for the bytes before `end`. False if the stream ends sooner."""
        while self._end < end and not self._finished:
            self._needed = end
            yield
        return self._end >= end

    def _bytes(self, offset: int, size: int) -> bytes:
        return self._data[offset - self._first : offset - self._first + size]

    def _header(self, offset: int) -> Header:
        return self._framing.header.unpack_from(self._data, offset - self._first)

    def _skip(self, offset: int, end: int) -> None:
        self._skipped.append((offset, end - offset))
        self.offset = end

    def _length_at(self, offset: int) -> Generator[None, None, int]:
        """The length of the packet whose header is there, or 0 if none is."""
        framing = self._framing
        if not (yield from self._reach(offset + framing.header.size)):
            return 0
        header = self._header(offset)
        length = framing.length_of(header) if header[0] == framing.marker else 0
        return length if framing.header.size <= length <= MAX_PACKET_BYTES else 0

    def _is_boundary(self, offset: int) -> Generator[None, None, bool]:
        """Whether a packet begins there, or the stream ends or pauses."""
        while offset == self._end and not (self._finished or self._pausing):
            self._needed = offset + 1
            yield
        return offset == self._end or bool((yield from self._length_at(offset)))

    def _fades_out(self, packet: bytes, end: int) -> Generator[None, None, bool]:
        """Whether the packet ends in more zeros than the last one did, and only zeros follow."""
        yield from self._reach(end + _TORN_ZEROS)
        if not self._last_echoes or any(self._bytes(end, _TORN_ZEROS)):
            return False
        zeros, usual = (len(data) - len(data.rstrip(b"\0")) for data in (packet, self._last_echoes))
        return zeros > 2 * usual + _TORN_ZEROS

    def _next_start(self, offset: int, stop: int | None = None, chained: bool = False) -> Generator[None, None, int]:
        """The first believable packet from `offset` on, or else `stop`. With no `stop`, bytes passed are settled.

        Samples imitate a marker now and then, so a packet with no echoes, and with `chained` any packet, must also
        be followed by another. With `chained` it must end by `stop` too, so that a sound stream is never kept waiting
        for the megabytes that an imitation claims.
        """
        framing, limit = self._framing, math.inf if stop is None else stop
        last = limit - (framing.header.size if chained else 1)
        while offset <= last and (yield from self._reach(offset + len(framing.marker))):
            window_end = int(min(self._end, last + len(framing.marker)))
            found = self._data.find(framing.marker, offset - self._first, window_end - self._first)
            offset = window_end - 1 if found < 0 else self._first + found
            if stop is None:
                self.offset = offset
            if found < 0:
                continue
            end = offset + (yield from self._length_at(offset))
            if end > offset and not (chained and end > limit) and (yield from self._reach(end)):
                alone = not chained and framing.holds_echoes(self._header(offset))
                if alone or (yield from self._is_boundary(end)):
                    return offset
            offset += 1
        if stop is None:
            self.offset = self._end
        return self._end if stop is None else stop
