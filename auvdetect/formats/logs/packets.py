"""Walking a file of length-prefixed packets, and finding the way back after damage."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, Protocol

MAX_PACKET_BYTES = 16 << 20
_SEARCH_BYTES = 1 << 16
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


class PacketReader:
    """Gives the whole packets that hold echoes, in bounded memory and in time linear in the file's size.

    A packet of the usual size is trusted when another begins where it ends. Any other is kept only if no packet
    begins inside it and it does not fade into a zero-filled tail: either means that its writer was interrupted.
    """

    def __init__(self, stream: BinaryIO, framing: Framing) -> None:
        self._stream, self._framing = stream, framing
        self.size = os.fstat(stream.fileno()).st_size
        self.damage = Damage()

    def packets(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, bytes]]:
        """(offset, packet) for those that begin from `start`, which may be any byte, up to `stop`."""
        framing = self._framing
        stop = self.size if stop is None else min(stop, self.size)
        offset = self._next_start(start, stop) if start > framing.first_offset else framing.first_offset
        previous = b""
        header, length = self._header_at(offset)
        while offset < stop:
            end = offset + length
            if not length or end > self.size:
                offset = self._skip(offset, self._next_start(offset + 1, stop))
                header, length = self._header_at(offset)
                continue
            next_header, next_length = self._header_at(end)
            followed = bool(next_length) or end == self.size
            if not followed or length > 1.5 * len(previous):
                inner = self._next_start(offset + 1, end, chained=followed)
                if inner < end:
                    offset = self._skip(offset, inner)
                    header, length = self._header_at(offset)
                    continue
            if framing.holds_echoes(header):
                packet = self._read(offset, length)
                if len(packet) < length or (not followed and self._fades_out(packet, previous, end)):
                    self._skip(offset, end)
                else:
                    yield offset, packet
                    previous = packet
            offset, header, length = end, next_header, next_length

    def _read(self, offset: int, size: int) -> bytes:
        self._stream.seek(offset)
        return self._stream.read(size)

    def _skip(self, offset: int, end: int) -> int:
        self.damage.add(offset, end - offset)
        return end

    def _length_of(self, header: bytes) -> int:
        framing = self._framing
        if len(header) < framing.header_bytes or not header.startswith(framing.marker):
            return 0
        length = framing.length_of(header)
        return length if framing.header_bytes <= length <= MAX_PACKET_BYTES else 0

    def _header_at(self, offset: int) -> tuple[bytes, int]:
        """The header there and its packet's length, which is 0 if it is no header."""
        header = self._read(offset, self._framing.header_bytes)
        return header, self._length_of(header)

    def _fades_out(self, packet: bytes, previous: bytes, end: int) -> bool:
        """Whether the packet ends in more zeros than the last one did, and only zeros follow."""
        if not previous or any(self._read(end, _TORN_ZEROS)):
            return False
        zeros, usual = (len(data) - len(data.rstrip(b"\0")) for data in (packet, previous))
        return zeros > 2 * usual + _TORN_ZEROS

    def _next_start(self, offset: int, stop: int, chained: bool = False) -> int:
        """The first believable packet from `offset` on, or `stop`.

        Samples imitate a marker now and then, so a packet with no echoes, and with `chained` any packet, must also
        be followed by another.
        """
        framing, window_bytes = self._framing, 1024
        while offset < stop:
            span = min(window_bytes, stop - offset)
            window = self._read(offset, span + framing.header_bytes)
            at = -1
            while 0 <= (at := window.find(framing.marker, at + 1)) < span:
                header = window[at : at + framing.header_bytes]
                end = offset + at + self._length_of(header)
                if offset + at < end <= self.size and (
                    (framing.holds_echoes(header) and not chained) or end == self.size or self._header_at(end)[1]
                ):
                    return offset + at
            offset, window_bytes = offset + span, min(2 * window_bytes, _SEARCH_BYTES)
        return stop
