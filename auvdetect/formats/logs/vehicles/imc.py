"""LSTS's IMC 5.4, as DUNE speaks it: `SonarData` and `EstimatedState` in, `LogBookEntry` out."""

import math
import re
import struct
from collections.abc import Callable
from functools import cache

import numpy as np

from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles.frames import Frames, Framing
from auvdetect.formats.logs.vehicles.pings import Decoder, Item, Ping, believable_hz
from auvdetect.formats.options import ReadOptions
from auvdetect.geometry import Plane
from auvdetect.navigation.merging import Navigation

SYNC = 0xFE54
_LOG_BOOK_ENTRY, _ANNOUNCE, _SONAR_DATA, _ESTIMATED_STATE, _NO_MESSAGE = 103, 151, 276, 350, 0xFFFF
_SIDE_SCAN = _INFORMATION = 0
# Not a console, whose presence DUNE takes for an operator's.
_MOBILE_SENSOR = 7
_NAME, _NOBODY = "auvdetect", 0xFFFF
_HEADER_BYTES, _CRC_BYTES = 20, 2
_MAX_FREQUENCIES = 16
# Another frequency takes over after this many of its pings with none of the one in use.
_PATIENCE_PINGS = 64


@cache
def _crc() -> Callable[[bytes], int]:
    try:
        from fastcrc import crc16
    except ImportError:
        raise InputError("IMC needs the package fastcrc") from None
    return crc16.arc


def _order_of(packet: bytes) -> str:
    """Senders write in their own byte order, which the sync word reveals."""
    return "<" if packet[0] == SYNC & 255 else ">"


def _length_of(header: bytes) -> int:
    size, time = struct.unpack_from(_order_of(header) + "Hd", header, 4)
    return _HEADER_BYTES + size + _CRC_BYTES if abs(time) < 1e11 else 0


def _is_sound(packet: bytes) -> bool:
    return (_crc()(packet[:-_CRC_BYTES]),) == struct.unpack(_order_of(packet) + "H", packet[-_CRC_BYTES:])


FRAMING = Framing(re.compile(b"\x54\xfe|\xfe\x54"), _HEADER_BYTES, _length_of, _is_sound)


class Imc(Decoder):
    """A log or a network holds other vehicles' states too. Without `system`, those of the sonar's own are preferred."""

    def __init__(self, options: ReadOptions, system: int | None = None) -> None:
        super().__init__(options)
        _crc()  # A missing package must show at the start, and not with the first ping.
        self._frames = Frames(FRAMING, self.damage)
        self.system, self._fixed = system, system is not None
        self.sonar_system: int | None = None
        self.frequency_hz: float | None = None
        self._others = 0
        self._unit: float | None = None
        self._rescaled = False
        self._last = b""

    def again(self) -> "Imc":
        """A decoder for the same recording that makes this one's choices from the start."""
        decoder = Imc(self.options, self.system)
        decoder.frequency_hz, decoder.sonar_system, decoder._fixed = self.frequency_hz, self.sonar_system, self._fixed
        return decoder

    def feed(self, data: bytes, last: bool = False) -> list[Item]:
        items: list[Item] = []
        for packet in self._frames.feed(data, last):
            order = _order_of(packet)
            kind, time, system = struct.unpack_from(order + "2xH2xdH", packet)
            if kind in (_SONAR_DATA, _ESTIMATED_STATE) and packet != self._last:
                decode = self._ping if kind == _SONAR_DATA else self._state
                try:
                    item = decode(packet[_HEADER_BYTES:-_CRC_BYTES], order, time, system)
                except struct.error:
                    self.note(f"messages of id {kind} are left out that are too short for IMC 5.4")
                    continue
                if item:
                    items.append(item)
                    self._last = packet if kind == _SONAR_DATA else self._last
        return items

    def _state(self, payload: bytes, order: str, time: float, system: int) -> Navigation | None:
        # The reference point and height; x, y, z; roll, pitch, yaw; body speeds; ground speeds; turn rates
        lat, lon, north_m, east_m, yaw, north_mps, east_mps, depth_m, altitude_m = struct.unpack_from(
            order + "dd4xff4x8xf12xff4x12xff", payload
        )
        if not self._fixed and (self.system is None or system == self.sonar_system):
            self.system = system
        if system != self.system:
            if not self._fixed and self.system != self.sonar_system:
                self.note(f"several systems send EstimatedState, and that of {self.system:#06x} is used")
            return None
        position: tuple[float | None, float | None] = None, None
        if abs(lat) <= math.pi / 2 and abs(lon) <= 2 * math.pi and (lat or lon) and math.hypot(north_m, east_m) < 1e6:
            position = Plane(math.degrees(lat), math.degrees(lon)).lat_lon(complex(east_m, north_m))
        speed_mps = math.hypot(north_mps, east_mps) or None  # Exactly 0 is a field that nobody filled in.
        depth = depth_m if depth_m >= 0 else None
        return Navigation(time, *position, math.degrees(yaw), altitude_m, speed_mps, depth, "imc")

    def _ping(self, payload: bytes, order: str, time: float, system: int) -> Ping | None:
        kind, hz, range_m, bits, scale, beams = struct.unpack_from(order + "BI2xHBfH", payload)
        if kind != _SIDE_SCAN:
            return None
        at = 16
        for _ in range(beams):
            (nested,) = struct.unpack_from(order + "H", payload, at)
            at += 2 if nested == _NO_MESSAGE else 10
        (size,) = struct.unpack_from(order + "H", payload, at)
        (data,) = struct.unpack_from(f"{size}s", payload, at + 2)
        if bits not in (8, 16, 32, 64) or size % (bits // 4):
            self.note("pings are left out that are not two equal halves of 8, 16, 32 or 64 bits a sample")
            return None
        if not self.can_search(size // (bits // 4), 0.0, range_m) or not self._is_chosen(believable_hz(hz)):
            return None
        if self.sonar_system not in (None, system) and abs(time - self.numberings[0].time) < 10.0:
            self.note(f"several systems send side-scan pings, and those of {self.sonar_system:#06x} are used")
            return None
        if (number := self.numberings[0].next(time, None, range_m)) is None:
            return None
        self.sonar_system = system
        # The samples are opaque bytes to IMC, so they are little endian whoever sent them.
        port, starboard = self._scaled(np.frombuffer(data, f"<u{bits // 8}"), scale).reshape(2, -1)
        port = port if self.options.port_order == "near-first" else port[::-1]
        amplitude = self.options.amplitude or "linear"
        return Ping(number, time, port, starboard, 0.0, float(range_m), believable_hz(hz), amplitude)

    def _scaled(self, samples: np.ndarray, scale: float) -> np.ndarray:
        """A constant gain means nothing to the detector, so samples stay integers until the scale first changes."""
        scale = scale if 1e-15 < scale < 1e15 else 1.0
        if self._unit is None:
            self._unit = 1.0 if self.options.amplitude == "log" else scale
        self._rescaled |= scale != self._unit
        if not self._rescaled:
            return samples
        with np.errstate(over="ignore"):
            return samples.astype(np.float32) * np.float32(scale / self._unit)

    def _is_chosen(self, hz: float) -> bool:
        """The highest frequency, or the one nearest to what the user asked for."""
        if len(self.frequencies_hz) < _MAX_FREQUENCIES:
            self.frequencies_hz.add(hz)
        khz, chosen = self.options.frequency_khz, self.frequency_hz
        if khz is not None and abs(hz / 1000 - khz) > 0.35 * khz:
            if chosen is None:
                self.note(f"pings at {hz / 1000:g} kHz are left out, as they are not near --frequency-khz {khz:g}")
            return False
        better = chosen is None or (hz > chosen if khz is None else abs(hz / 1000 - khz) < abs(chosen / 1000 - khz))
        self._others = 0 if better or hz == chosen or self._others >= _PATIENCE_PINGS else self._others + 1
        if not self._others:
            self.frequency_hz = hz
        return not self._others


def announce_packet(time: float, system: int) -> bytes:
    """An `Announce` of `system`, with no owner and no position. It offers no service, so DUNE sends it nothing more."""
    payload = _text(f"{_NAME}-{system:04x}") + struct.pack("<BHddf", _MOBILE_SENSOR, _NOBODY, 0, 0, 0) + _text("")
    return _packet(_ANNOUNCE, payload, time, system)


def log_book_packet(text: str, time: float, system: int) -> bytes:
    """A `LogBookEntry` from `system`, which DUNE logs and passes on to its consoles."""
    return _packet(_LOG_BOOK_ENTRY, struct.pack("<Bd", _INFORMATION, time) + _text(_NAME) + _text(text), time, system)


def _text(text: str) -> bytes:
    return struct.pack("<H", len(text)) + text.encode("ascii")


def _packet(kind: int, payload: bytes, time: float, system: int) -> bytes:
    packet = struct.pack("<HHHdHBHB", SYNC, kind, len(payload), time, system, 0xFF, _NOBODY, 0xFF) + payload
    return packet + struct.pack("<H", _crc()(packet))
