"""Splitting bytes into checksummed frames, and finding the way back after damage."""

import re
from collections.abc import Callable
from typing import NamedTuple

from auvdetect.formats.logs.packets import Damage


class Framing(NamedTuple):
    """`length_of` is given a header and gives the whole frame's length, or 0 if none can begin so."""

    marker: re.Pattern[bytes]
    header_bytes: int
    length_of: Callable[[bytes], int]
    is_sound: Callable[[bytes], bool]


class Frames:
    """Gives each frame with its last byte. The result does not depend on how the bytes are cut."""

    def __init__(self, framing: Framing, damage: Damage) -> None:
        self._framing, self._damage = framing, damage
        self._data, self._offset = b"", 0

    def feed(self, data: bytes, last: bool = False) -> list[bytes]:
        """After the `last` bytes of a file, a datagram or a connection, a frame that is not whole is damage."""
        marker, header_bytes, length_of, is_sound = self._framing
        data, frames, settled, at = self._data + data, [], 0, 0
        while match := marker.search(data, at):
            at = match.start()
            whole = at + header_bytes <= len(data)
            end = at + (length_of(data[at : at + header_bytes]) if whole else header_bytes)
            if end > len(data) and not last:
                break
            if at < end <= len(data) and is_sound(frame := data[at:end]):
                self._skip(settled, at)
                frames.append(frame)
                settled = at = end
            else:
                at += 1
        else:
            at = len(data) if last else max(len(data) - 1, settled)  # The last byte may be half a marker.
        self._skip(settled, at)
        self._data, self._offset = data[at:], self._offset + at
        return frames

    def _skip(self, start: int, stop: int) -> None:
        if stop > start:
            self._damage.add(self._offset + start, stop - start)
