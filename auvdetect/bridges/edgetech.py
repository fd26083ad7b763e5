"""Setting an EdgeTech sonar pinging, through its command port."""

import math
import struct
import time

from auvdetect.bridges.links import TcpLink

# Marker, version, session, type, command, subsystem, channel; then the size of what follows.
_HEADER = struct.Struct("<HBBHBBB3xI")
_MARKER, _VERSION = 0x1601, 13
_SET, _GET, _REPLY, _ERROR = range(4)
_DATA_ACTIVE, _PING, _TRIGGER, _PING_RANGE = 83, 120, 125, 128
_INTERNAL_TRIGGER = 0
_ANSWER_S = 2.0
_MAX_ANSWER_BYTES = 1 << 16


class Commands:
    """The sonar may have been left waiting for an outside trigger, and may set another range than it is told to."""

    def __init__(self, link: TcpLink, subsystem: int, range_m: float) -> None:
        self.link, self._subsystem, self._range_mm = link, subsystem, round(range_m * 1000)
        self._unread = b""
        self._asked_at = math.inf  # while the range has not been read back
        self._troubles: dict[str, None] = {}

    def start(self) -> bool:
        """Whether the commands were taken."""
        commands = [
            self._message(_TRIGGER, _INTERNAL_TRIGGER),
            self._message(_PING_RANGE, self._range_mm),
            self._message(_PING_RANGE, None),
            *(self._message(_DATA_ACTIVE, 1, channel) for channel in (0, 1)),
            self._message(_PING, 1),
        ]
        if not self.link.write(b"".join(commands)):
            return False
        self._asked_at, self._troubles = time.monotonic(), {}
        return True

    def stop(self) -> None:
        self.link.write(self._message(_PING, 0))
        self.link.read()  # Closing with bytes unread resets the connection, and the command could be lost.

    def read_answers(self) -> None:
        for data, last in self.link.read():
            self._unread = b"" if last else self._unread + data
            while len(self._unread) >= _HEADER.size:
                marker, _, _, kind, command, subsystem, _, size = _HEADER.unpack_from(self._unread)
                end = _HEADER.size + size
                if marker != _MARKER or size > _MAX_ANSWER_BYTES:
                    self._unread = b""
                elif len(self._unread) >= end:
                    if subsystem == self._subsystem:
                        self._take(kind, command, self._unread[_HEADER.size : end])
                    self._unread = self._unread[end:]
                else:
                    break

    def troubles(self) -> list[str]:
        if time.monotonic() - self._asked_at > _ANSWER_S:
            return [*self._troubles, "the sonar does not say which range it has set; see --subsystem"]
        return list(self._troubles)

    def _take(self, kind: int, command: int, payload: bytes) -> None:
        if command == _ERROR and kind in (_DATA_ACTIVE, _PING, _TRIGGER, _PING_RANGE):
            self._troubles[f"the sonar refuses command {kind}"] = None
        elif (kind, command, len(payload)) == (_PING_RANGE, _REPLY, 4):
            self._asked_at, range_mm = math.inf, int.from_bytes(payload, "little")
            if range_mm != self._range_mm:
                self._troubles[
                    f"the sonar has set a range of {range_mm / 1000:g} m, not {self._range_mm / 1000:g} m"
                ] = None

    def _message(self, kind: int, value: int | None, channel: int = 0) -> bytes:
        """One that sets `value`, or without one asks for it."""
        command, payload = (_GET, b"") if value is None else (_SET, struct.pack("<I", value))
        return _HEADER.pack(_MARKER, _VERSION, 0, kind, command, self._subsystem, channel, len(payload)) + payload
