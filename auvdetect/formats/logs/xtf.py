"""Triton's eXtended Triton Format, revision X41."""

import math
import struct
from collections import Counter
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError
from auvdetect.formats.logs.pings import KNOT_MPS, Fix, Trace

FILE_FORMAT = 123
MAX_CHANNELS = 256
_PING_BYTES, _CHANNEL_BYTES = 256, 64
_WORDS = {size: np.dtype(f"<u{size}") for size in (1, 2, 4)}
_IBM_FLOAT, _INT32, _IEEE_FLOAT = 1, 2, 5

# Type, correction flags, bytes a sample, samples (old files), frequency, sample format
_CHANINFO = struct.Struct("<BxH2xHI20xf38xB")
# Header type, channels to follow, packet length
_PACKET = struct.Struct("<2xBxH4xI")
# Date and time at 14, sound speed at 32, ship's speed, gyro, y and x at 120, sensor's speed at 152,
# its y and x at 160, layback at 184, altitude at 196, heading at 212
_PING = struct.Struct("<14xH6B10xf84xffdd8xf4xdd8xf8xf12xf")
# Channel number, slant range, ground range, delay, duration, frequency at 26, samples at 42, weight at 58
_CHANNEL = struct.Struct("<H2xffff6xH14xI12xh")


class _Channel(NamedTuple):
    side: int | None
    ground: bool
    sample_bytes: int
    sample_format: int
    samples: int
    frequency_hz: float


def is_xtf(head: bytes) -> bool:
    # The format byte is "{", which begins JSON too; a real header is mostly zeros.
    return head[0] == FILE_FORMAT and b"\0" in head[:256]


class Xtf:
    """Decodes the packets of one file."""

    name = "XTF"
    marker = b"\xce\xfa"
    header_bytes = _PACKET.size
    far_first = (True, False)
    weights_may_be_junk = True
    applies_layback = True

    def __init__(self, path: str, head: bytes) -> None:
        if len(head) < 1024:
            raise InputError(f"{path}: the file ends inside its XTF header, after {len(head)} bytes")
        units, sonar_channels, bathymetry_channels = struct.unpack_from("<3H", head, 164)
        self.first_offset = _header_length(head, sonar_channels + bathymetry_channels)
        self.sonar = head[18:34].split(b"\0")[0].decode("latin-1").strip()
        self.refused: Counter[str] = Counter()
        self._projected = units != 3
        self._channels = _channels_of(head[: self.first_offset], sonar_channels, bathymetry_channels)
        self._day: tuple[tuple[int, int, int], float] = ((0, 0, 0), math.nan)
        if all(channel.side is None for channel in self._channels):
            only = ", only bathymetry" if bathymetry_channels else ""
            raise InputError(f"{path}: the XTF log has no side-scan channel{only}")

    @staticmethod
    def head_bytes(head: bytes) -> int:
        return 1024 if len(head) < 1024 else _header_length(head, sum(struct.unpack_from("<2H", head, 166)))

    def length_of(self, header: bytes) -> int:
        kind, channels, length = _PACKET.unpack(header)
        if kind == 0 and (length < _PING_BYTES or channels > MAX_CHANNELS):
            return 0
        return length

    def holds_echoes(self, header: bytes) -> bool:
        return header[2] == 0

    def traces(self, packet: bytes) -> list[Trace] | None:
        sound_mps, fix = self._ping_of(packet)
        claimed = _PACKET.unpack_from(packet)[1]
        # Sides in one packet belong together. Apart, they need both time and ping number: either may be stuck.
        key = object() if claimed > 1 else packet[14:22] + packet[28:32]
        traces: list[Trace] = []
        seen: set[int] = set()
        offset = _PING_BYTES
        # A ping may claim more channels than it holds.
        while len(seen) < claimed and offset + _CHANNEL_BYTES < len(packet):
            if (number := self._channel_at(packet, offset, seen)) is None:
                return traces if seen and not any(packet[offset:]) else None
            _, slant_m, ground_m, delay_s, duration_s, khz, count, weight = _CHANNEL.unpack_from(packet, offset)
            channel = self._channels[number]
            count = count or channel.samples
            seen.add(number)
            start, offset = offset + _CHANNEL_BYTES, offset + _CHANNEL_BYTES + count * channel.sample_bytes
            if channel.side is not None and count:
                start_m = delay_s * sound_mps / 2 if 0 < delay_s < 1 else 0.0
                range_m = ground_m if channel.ground and ground_m > 0 else slant_m
                if not range_m > start_m:
                    range_m = start_m + (range_m if range_m > 0 else duration_s * sound_mps / 2)
                samples = _samples(packet, start, count, channel)
                hz = channel.frequency_hz or _hertz(khz)
                traces.append(
                    Trace(number, channel.side, key, samples, weight, start_m, range_m, hz, channel.ground, fix)
                )
            # Isis 303 to 312 padded each channel to a multiple of 64 bytes.
            padded = offset + -offset % 64
            if len(seen) < claimed and padded > offset and not self._is_like(packet, offset, seen, slant_m):
                offset = padded if self._is_like(packet, padded, seen, slant_m) else offset
        return traces

    def _channel_at(self, packet: bytes, offset: int, seen: set[int]) -> int | None:
        """The number of the channel that begins here, if one does."""
        if offset + _CHANNEL_BYTES > len(packet):
            return None
        number, slant_m, _, _, _, _, count, _ = _CHANNEL.unpack_from(packet, offset)
        if number == 0 and 0 in seen and count and slant_m > 0.5:  # Some exporters leave every number at 0.
            number = len(seen)
        if number >= len(self._channels) or number in seen:
            return None
        channel = self._channels[number]
        size = (count or channel.samples) * channel.sample_bytes
        readable = channel.side is None or channel.sample_bytes in _WORDS
        return number if readable and offset + _CHANNEL_BYTES + size <= len(packet) else None

    def _is_like(self, packet: bytes, offset: int, seen: set[int], slant_m: float) -> bool:
        """Whether a channel begins here whose range is of the same order as the last one's."""
        if self._channel_at(packet, offset, seen) is None:
            return False
        return bool(slant_m / 50 <= _CHANNEL.unpack_from(packet, offset)[1] <= slant_m * 50)

    def _ping_of(self, packet: bytes) -> tuple[float, Fix]:
        (
            year, month, day, hour, minute, second, hundredths, sound_mps, ship_knots, gyro_deg, ship_y,
            ship_x, knots, y, x, layback_m, altitude_m, heading_deg,
        ) = _PING.unpack_from(packet)  # fmt: skip
        if self._day[0] != (year, month, day):
            self._day = (year, month, day), _midnight(year, month, day)
        possible = hour < 24 and minute < 60 and second <= 60 and hundredths <= 100
        time = self._day[1] + (hour * 3600 + minute * 60 + second + hundredths / 100) if possible else math.nan
        if not (x or y):
            x, y = ship_x, ship_y
        elif (ship_x or ship_y) and (x, y) != (ship_x, ship_y):
            layback_m = 0.0  # The logger has already moved the position from the ship to the fish.
        # Half of all loggers store the one-way speed.
        sound_mps = 2 * sound_mps if 650 < sound_mps < 850 else sound_mps if 1300 < sound_mps < 1700 else 1500.0
        speed_mps = (knots or ship_knots) * KNOT_MPS
        fix = Fix(time, x, y, self._projected, heading_deg or gyro_deg, altitude_m, speed_mps, layback_m)
        return sound_mps, fix


def _header_length(head: bytes, channels: int) -> int:
    """1024 bytes hold six channels, and each further 1024 eight more. A packet where the rest would be ends it."""
    length = 1024
    while length < 256 + 128 * min(channels, MAX_CHANNELS) and head[length : length + 2] != Xtf.marker:
        length += 1024
    return length


def _channels_of(header: bytes, sonar_channels: int, bathymetry_channels: int) -> list[_Channel]:
    channels = []
    for number in range(min(sonar_channels + bathymetry_channels, (len(header) - 256) // 128)):
        kind, flags, sample_bytes, samples, frequency, form = _CHANINFO.unpack_from(header, 256 + 128 * number)
        side = kind - 1 if kind in (1, 2) and sonar_channels else None
        channels.append(_Channel(side, flags == 2, sample_bytes, form, samples, _hertz(frequency)))
    return channels


def _hertz(frequency: float) -> float:
    """Loggers write kilohertz or hertz; no side-scan sonar is ambiguous between them."""
    return frequency * 1000 if 1 <= frequency < 5000 else frequency if 5000 <= frequency < 1e7 else 0.0


def _midnight(year: int, month: int, day: int) -> float:
    if 0 < year < 200:  # Two digits, or years since 1900.
        year += 2000 if year < 70 else 1900
    try:
        return datetime(year, month, day, tzinfo=UTC).timestamp() if 1970 < year < 2200 else math.nan
    except ValueError:
        return math.nan


def _samples(packet: bytes, offset: int, count: int, channel: _Channel) -> NDArray[Any]:
    """Integers are read as unsigned whatever `UniPolar` says: files flagged as signed hold unsigned samples."""
    words = np.frombuffer(packet, _WORDS[channel.sample_bytes], count, offset)
    if channel.sample_bytes < 4:
        return words
    if channel.sample_format == _IBM_FLOAT:
        exponents = 4 * ((words >> 24 & 0x7F).astype(np.int32) - 64) - 24
        values = np.ldexp(np.where(words >> 31, -1.0, 1.0) * (words & 0xFFFFFF), exponents)
        return values.clip(-1e38, 1e38).astype(np.float32)
    if channel.sample_format == _IEEE_FLOAT or (channel.sample_format != _INT32 and _look_like_floats(words)):
        return words.view("<f4")
    return words.astype(np.float32)


def _look_like_floats(words: NDArray[np.uint32]) -> bool:
    """Files older than the sample format field hold either. As integers, floats would all be close to 2^30."""
    exponents = words[words != 0] >> 23 & 0xFF
    return bool(np.all((exponents > 127 - 50) & (exponents < 127 + 50)))
