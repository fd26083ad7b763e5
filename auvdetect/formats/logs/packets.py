"""Splitting a stream of bytes into length-prefixed packets, and finding the way back after damage."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

MAX_PACKET_BYTES = 16 << 20
_TORN_ZEROS = 32
_LISTED = 3


class Framing(Protocol):
    """How a format marks its packets."""

    marker: bytes
    header_bytes: int
    first_offset: int

    def length_of(self, header: bytes) -> int:
        """The whole packet's length, or 0 where `header` cannot begin one."""

    def holds_echoes(self, header: bytes) -> bool: ...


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


class Packet(NamedTuple):
    offset: int
    data: bytes


class PacketStream:
    """Gives the whole packets that hold echoes, in bounded memory and in time linear in the stream's length.

    A packet of the usual size is trusted when another begins where it ends. Any other is kept only if no packet
    begins inside it and it does not fade into a zero-filled tail: either means that its writer was interrupted.

    The walk is a generator that yields None whenever it needs bytes that have not come, so no decision can depend on
    how they were cut. Bytes are fed from `offset` on; unless `aligned`, that may be the middle of a packet.
    """

    def __init__(self, framing: Framing, offset: int = 0, aligned: bool = True) -> None:
        self._framing, self.damage = framing, Damage()
        self.offset = max(offset, framing.first_offset)  # Everything before it is settled.
        self._data, self._first, self._end = bytearray(), offset, offset
        self._finished = False
        self._walk = self._packets(aligned)

    def feed(self, data: bytes) -> Iterator[Packet]:
        """The packets that these bytes complete. Take them all before feeding again."""
        settled = min(self.offset, self._end) - self._first
        del self._data[:settled]
        self._data += data
        self._first, self._end = self._first + settled, self._end + len(data)
        return iter(self._walk.__next__, None)

    def finish(self) -> Iterator[Packet]:
        self._finished = True
        return (packet for packet in self._walk if packet)

    def _packets(self, aligned: bool) -> Iterator[Packet | None]:
        previous = b""
        if not aligned:
            yield from self._next_start(self.offset)
        while (yield from self._reach(self.offset + 1)):
            offset = self.offset
            length = yield from self._length_at(offset)
            end = offset + length
            if not length or not (yield from self._reach(end)):
                self._skip(offset, (yield from self._next_start(offset + 1)))
                continue
            followed = yield from self._is_boundary(end)
            if not followed or length > 1.5 * len(previous):
                inner = yield from self._next_start(offset + 1, end, chained=followed)
                if inner < end:
                    self._skip(offset, inner)
                    continue
            if self._framing.holds_echoes(self._bytes(offset, self._framing.header_bytes)):
                packet = self._bytes(offset, length)
                if not followed and (yield from self._fades_out(packet, previous, end)):
                    self._skip(offset, end)
                else:
                    yield Packet(offset, packet)
                    previous = packet
            self.offset = end

    def _reach(self, end: int) -> Generator[None, None, bool]:
        """Waits for the bytes before `end`. False if the stream ends sooner."""
        while self._end < end and not self._finished:
            yield
        return self._end >= end

    def _bytes(self, offset: int, size: int) -> bytes:
        return bytes(self._data[offset - self._first : offset - self._first + size])

    def _skip(self, offset: int, end: int) -> None:
        self.damage.add(offset, end - offset)
        self.offset = end

    def _length_at(self, offset: int) -> Generator[None, None, int]:
        """The length of the packet whose header is there, or 0 if none is."""
        framing = self._framing
        if not (yield from self._reach(offset + framing.header_bytes)):
            return 0
        header = self._bytes(offset, framing.header_bytes)
        length = framing.length_of(header) if header.startswith(framing.marker) else 0
        return length if framing.header_bytes <= length <= MAX_PACKET_BYTES else 0

    def _is_boundary(self, offset: int) -> Generator[None, None, bool]:
        """Whether a packet begins there, or the stream ends."""
        return bool((yield from self._length_at(offset))) or offset == self._end

    def _fades_out(self, packet: bytes, previous: bytes, end: int) -> Generator[None, None, bool]:
        """Whether the packet ends in more zeros than the last one did, and only zeros follow."""
        yield from self._reach(end + _TORN_ZEROS)
        if not previous or any(self._bytes(end, _TORN_ZEROS)):
            return False
        zeros, usual = (len(data) - len(data.rstrip(b"\0")) for data in (packet, previous))
        return zeros > 2 * usual + _TORN_ZEROS

    def _next_start(self, offset: int, stop: int | None = None, chained: bool = False) -> Generator[None, None, int]:
        """The first believable packet from `offset` on, or else `stop`. With no `stop`, bytes passed are settled.

        Samples imitate a marker now and then, so a packet with no echoes, and with `chained` any packet, must also
        be followed by another.
        """
        framing, limit = self._framing, math.inf if stop is None else stop
        while offset < limit and (yield from self._reach(offset + len(framing.marker))):
            window_end = int(min(self._end, limit + 1))
            found = self._data.find(framing.marker, offset - self._first, window_end - self._first)
            offset = window_end - 1 if found < 0 else self._first + found
            if stop is None:
                self.offset = offset
            if found < 0:
                continue
            end = offset + (yield from self._length_at(offset))
            if end > offset and (yield from self._reach(end)):
                alone = not chained and framing.holds_echoes(self._bytes(offset, framing.header_bytes))
                if alone or (yield from self._is_boundary(end)):
                    return offset
            offset += 1
        if stop is None:
            self.offset = self._end
        return self._end if stop is None else stop
