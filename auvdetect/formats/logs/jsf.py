"""EdgeTech's JSF (document 0023492). Written from descriptions of the format; it has not met a real file."""

import math
import struct
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auvdetect.formats.logs.pings import KNOT_MPS, Fix, Trace

_SONAR_DATA, _OLD_SIDE_SCAN = 80, 82
_SIDE_SCAN_SUBSYSTEMS = range(20, 30)
_SAMPLES_AT = 16 + 240
_ENVELOPE, _ANALYTIC = 0, 1
_POSITION, _SPEED, _HEADING, _ALTITUDE = 1 << 0, 1 << 2, 1 << 3, 1 << 6
_ARC_MINUTES = 2
_UNITS = {1: 1e-3, _ARC_MINUTES: 1 / 600_000, 3: 0.1, 4: 0.01}

# Type at 4, subsystem at 7, channel at 8, size at 12
_MESSAGE = struct.Struct("<4xHxBB3xI")
# Window offset at 4, ping number at 8, high bits at 16, format at 34, samples at 114, interval at 116,
# frequencies at 126, sound speed at 148, weight at 168
_TRACE = struct.Struct("<4xII4xH16xH78xHI6xHH18xf16xh")
# Seconds at 0, fine speed at 20, validity at 30, x, y and their unit at 80, altitude at 144, year and day at 156,
# heading at 172, speed at 194, milliseconds of the day at 200, layback at 228
_NAVIGATION = struct.Struct("<I16xH8xH48xiih54xi8xhh12xH20xh4xI24xf")


class Jsf:
    """Decodes messages. Each holds one side of one ping."""

    name = "JSF"
    sonar = "EdgeTech"
    marker = b"\x01\x16"
    header_bytes = _MESSAGE.size
    first_offset = 0
    far_first = (False, False)
    weights_may_be_junk = False
    applies_layback = False

    def __init__(self, path: str, head: bytes) -> None:
        self.refused: Counter[str] = Counter()

    @staticmethod
    def head_bytes(head: bytes) -> int:
        return 0

    def length_of(self, header: bytes) -> int:
        kind, _, _, size = _MESSAGE.unpack(header)
        length = self.header_bytes + size
        return 0 if kind == _SONAR_DATA and length < _SAMPLES_AT else length

    def holds_echoes(self, header: bytes) -> bool:
        return _MESSAGE.unpack(header)[0] in (_SONAR_DATA, _OLD_SIDE_SCAN)

    def traces(self, packet: bytes) -> list[Trace] | None:
        kind, subsystem, side, _ = _MESSAGE.unpack_from(packet)
        if subsystem not in _SIDE_SCAN_SUBSYSTEMS or side > 1:
            return []
        if kind == _OLD_SIDE_SCAN:
            self.refused["the side-scan data is in the old message type 82; convert the log to type 80 or XTF"] += 1
            return []
        skipped, counter, high, form, count, interval_ns, start_dahz, end_dahz, sound_mps, weight = _TRACE.unpack_from(
            packet, self.header_bytes
        )
        if form not in (_ENVELOPE, _ANALYTIC):
            self.refused[f"the samples are in JSF data format {form}, {_name_of_format(form)}"] += 1
            return []
        count |= (high >> 8 & 15) << 16
        if _SAMPLES_AT + count * (4 if form == _ANALYTIC else 2) > len(packet):
            return None
        sample_m = interval_ns * 1e-9 * (sound_mps if 1300 < sound_mps < 1700 else 1500.0) / 2
        hz = 5.0 * ((start_dahz | (high & 15) << 16) + (end_dahz | (high >> 4 & 15) << 16))
        start_m, range_m = skipped * sample_m, (skipped + count) * sample_m
        samples = _samples(packet, count, form)
        return [Trace(subsystem, side, counter, samples, weight, start_m, range_m, hz, False, _fix_of(packet))]


def _name_of_format(form: int) -> str:
    if form in (2, 9):
        return "from before the matched filter; record envelope data"
    return "which is proprietary to EdgeTech; convert it to envelope data" if form > 255 else "which is not supported"


def _samples(packet: bytes, count: int, form: int) -> NDArray[Any]:
    if form == _ENVELOPE:
        return np.frombuffer(packet, "<u2", count, _SAMPLES_AT)
    return np.abs(np.frombuffer(packet, "<i2", 2 * count, _SAMPLES_AT).astype(np.float32).view(np.complex64))


def _fix_of(packet: bytes) -> Fix:
    seconds, fine, valid, x, y, unit, altitude_mm, year, day, heading, speed, milliseconds, layback_m = (
        _NAVIGATION.unpack_from(packet, _MESSAGE.size)
    )
    if 86_400 < seconds < 2**32 - 1:
        time = seconds + milliseconds % 1000 / 1000
    elif 1970 < year < 2200 and 1 <= day <= 366 and milliseconds < 86_401_000:  # Old versions leave the seconds at 0.
        time = (int(np.datetime64(str(year), "D").astype(np.int64)) + day - 1) * 86_400 + milliseconds / 1000
    else:
        time = math.nan
    scale = _UNITS.get(unit, math.nan) if valid & _POSITION else math.nan
    return Fix(
        time,
        x * scale,
        y * scale,
        unit != _ARC_MINUTES,
        heading / 100 if valid & _HEADING else math.nan,
        altitude_mm / 1000 if valid & _ALTITUDE else math.nan,
        (speed / 10 + min(fine & 15, 9) / 100) * KNOT_MPS if valid & _SPEED else math.nan,
        layback_m,
    )
