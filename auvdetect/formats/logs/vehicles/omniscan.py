"""Cerulean's Omniscan 450, over the Ping protocol and in `.svlog` files. It has not met a real sonar or file."""

import json
import math
import re
import struct
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from auvdetect.amplitude import linear
from auvdetect.formats.logs.vehicles.clocks import DeviceClock
from auvdetect.formats.logs.vehicles.file_clock import FileClock
from auvdetect.formats.logs.vehicles.frames import Frames, Framing
from auvdetect.formats.logs.vehicles.mavlink import Mavlink
from auvdetect.formats.logs.vehicles.pings import PORT, STARBOARD, Decoder, Item, believable_hz
from auvdetect.formats.logs.vehicles.sides import SidePairer, SidePing
from auvdetect.formats.nmea import Nmea
from auvdetect.formats.options import ReadOptions
from auvdetect.geometry import turn_deg
from auvdetect.navigation.merging import Navigation
from auvdetect.records import SIDES

_SESSION, _NMEA, _MAVLINK, _PING_PARAMS, _MONO_PROFILE = 10, 109, 150, 2197, 2198
_HEADER = struct.Struct("<2sHH2x")
# Ping number, start, length, time, frequency; results at 22; channel at 26; the two ends of the decibel scale at 36,
# the greater first; the transducer's heading
_PROFILE = struct.Struct("<5I2xH2xB9x3f4x")
_MAX_ID = 0x3FFF


def _length_of(header: bytes) -> int:
    _, size, kind = _HEADER.unpack(header)
    return _HEADER.size + size + 2 if kind <= _MAX_ID else 0


def _checksum(data: bytes) -> bytes:
    """The sum of the bytes, which wraps at 16 bits."""
    return int(np.add.reduce(np.frombuffer(data, np.uint8), dtype=np.uint16)).to_bytes(2, "little")


FRAMING = Framing(re.compile(b"BR"), _HEADER.size, _length_of, lambda frame: _checksum(frame[:-2]) == frame[-2:])


def ping_params(range_m: float, samples: int, period_s: float, enable: bool) -> bytes:
    """The frame that starts or stops pinging, with automatic gain and the pulse of Blue Robotics' library."""
    timing = 0, round(range_m * 1000), round(period_s * 1000)
    payload = struct.pack("<3I8x2fhHB3x", *timing, 0.002, 0.0015, -1, samples, enable)
    frame = _HEADER.pack(b"BR", len(payload), _PING_PARAMS) + payload
    return frame + _checksum(frame)


class Omniscan(Decoder):
    """The sonar's part, which a live connection and a file share. Each side is a device with a clock of its own."""

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.pairer = SidePairer()
        self.numberings = self.pairer.numberings

    def flush(self) -> list[Item]:
        return self.pairer.flush()

    def profile_of(self, frame: bytes, side: int | None = None) -> SidePing | None:
        """With the device's time. `side` is the one that the user has given for this device."""
        payload = frame[_HEADER.size : -2]
        if _HEADER.unpack_from(frame)[2] != _MONO_PROFILE or len(payload) < _PROFILE.size:
            return None
        count, start_mm, length_mm, time_ms, hz, results, channel, high_db, low_db, heading_deg = _PROFILE.unpack_from(
            payload
        )
        start_m, range_m = start_mm / 1000, (start_mm + length_mm) / 1000
        if len(payload) < _PROFILE.size + 2 * results or not -300 < low_db < high_db < 300:
            self.note("pings are left out that are cut short, or state no scale of decibels")
            return None
        side = self._side_of(side, channel, heading_deg)
        if side is None or not self.can_search(results, start_m, range_m):
            return None
        # Each ping spreads its own span of decibels over the 16 bits.
        raw = np.frombuffer(payload, "<u2", results, _PROFILE.size)
        decibels = np.float32(low_db) + raw * np.float32((high_db - low_db) / 65_535)
        return SidePing(side, time_ms / 1000, count, linear(decibels, "log"), start_m, range_m, believable_hz(hz))

    def _side_of(self, given: int | None, channel: int, heading_deg: float) -> int | None:
        """The way that the transducer faces comes before its channel, which is 0 for a lone unit on either side."""
        faces = {PORT: -90.0, STARBOARD: 90.0}
        faced = next((side for side, abeam in faces.items() if abs(turn_deg(abeam, heading_deg)) < 1), None)
        if given is not None:
            if faced not in (None, given):
                self.note(f"the device that is given as {SIDES[given]} says that it faces {SIDES[1 - given]}")
            return given
        if faced is not None:
            return faced
        if channel > STARBOARD:
            self.note("pings are left out that are neither of channel 0 or 1 nor from a transducer that faces abeam")
            return None
        self.note("the sonar does not say which way it faces, so channel 0 is taken as port; else give --swap-sides")
        return channel


class Svlog(Omniscan):
    """A file tells only the order in which messages arrived. One side's clock leads, from the time in the header.

    `dated` is whether there was such a time.
    """

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self._frames = Frames(FRAMING, self.damage)
        self._mavlink, self._nmea = Mavlink(), Nmea()
        self._pending: dict[str, tuple[DeviceClock, deque[Navigation]]] = {
            name: (DeviceClock(), deque(maxlen=256)) for name in ("mavlink", "nmea")
        }
        self._clock = FileClock(0.0)
        self.dated = self._has_pinged = False

    def feed(self, data: bytes, last: bool = False) -> list[Item]:
        items: list[Item] = []
        for frame in self._frames.feed(data, last):
            if profile := self.profile_of(frame):
                before = self._clock.now
                timed = self._clock.timed(profile)
                # A ping that does not move the clock on may be late, and then tells nothing of when others arrived.
                if self._clock.now > before or not self._has_pinged:
                    items += self._navigation()
                self._has_pinged = True
                items += self._paired(timed)
            else:
                self._take(_HEADER.unpack_from(frame)[2], frame[_HEADER.size : -2])
        return items

    def flush(self) -> list[Item]:
        """What follows the last ping came at a time that the file does not tell, so it must not set a clock."""
        items = self._paired(self._clock.flush()) + super().flush()
        for clock, messages in self._pending.values():
            items += clock.place([one for one in messages if math.isfinite(one.time)], self._clock.now + 10.0)
        return items

    def _paired(self, pings: list[SidePing]) -> list[Item]:
        return [item for ping in pings for item in self.pairer.add(ping)]

    def _navigation(self) -> list[Item]:
        """Whatever lies before the latest ping in the file had arrived by that ping's time."""
        placed: list[Item] = []
        for clock, messages in self._pending.values():
            if messages:
                placed += clock.place(messages, self._clock.now)
                messages.clear()
        return placed

    def _take(self, kind: int, payload: bytes) -> None:
        if kind == _NMEA:
            self._pending["nmea"][1].extend(self._nmea.feed(payload, last=True))
        elif kind in (_SESSION, _MAVLINK):
            try:
                (self._begin_session if kind == _SESSION else self._take_mavlink)(json.loads(payload.rstrip(b"\0")))
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                self.note(f"messages of id {kind} are left out that do not hold the expected JSON")

    def _take_mavlink(self, body: dict[str, Any]) -> None:
        header, fields = body.get("header") or {}, body["message"]
        sender = header.get("system_id"), header.get("component_id")
        if message := self._mavlink.decode(fields["type"], sender, fields):
            self._pending["mavlink"][1].append(message)

    def _begin_session(self, body: dict[str, Any]) -> None:
        with suppress(KeyError, OverflowError):
            stamp = datetime.fromisoformat(body["timestamp"])
            time = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
            # A header that recurs within a recording must not jolt its clock.
            now = self._clock.now
            if not math.isclose(time, now, abs_tol=10.0, rel_tol=0.0) and not (self.dated and time < now):
                self._clock, self.dated, self._has_pinged = FileClock(time), True, False
