"""EdgeTech's JSF (document 0023492). Written from descriptions of the format; it has not met a real file."""

import struct
from collections import Counter
from typing import Any

import numpy as np

from auvdetect.formats.logs.binary import Encoding, headers_at, layout_of
from auvdetect.formats.logs.nmea import NMEA_RANK, nmea_fixes
from auvdetect.formats.logs.packets import Packets
from auvdetect.formats.logs.pings import FIX, KNOT_MPS, NO_FIXES, TRACE, Decoded, Traces, in_order, table_of
from auvdetect.records import Array

_SONAR_DATA, _OLD_SIDE_SCAN = 80, 82
_NMEA, _ATTITUDE, _SITUATION, _SITUATION_2, _CABLE_COUNTER = 2002, 2020, 2090, 2091, 2100
_BODY_AT, _SAMPLES_AT = 16, 16 + 240
_ENVELOPE, _ANALYTIC = 0, 1
_POSITION, _SPEED, _HEADING, _ALTITUDE, _DEPTH, _CABLE = (1 << bit for bit in (0, 2, 3, 6, 9, 11))
# EdgeTech calls this bit "position interpolated". Without it, the position is the antenna's.
_OWN_POSITION = 1 << 13
_ARC_MINUTES = 2
# Metres or degrees a count, by the code of the unit.
_UNITS = np.array([np.nan, 1e-3, 1 / 600_000, 0.1, 0.01, np.nan])

_MESSAGE = layout_of(kind=(4, "u2"), subsystem=(7, "u1"), side=(8, "u1"))
# The offsets below count from the end of the message header, as the specification's do.
_TRACE = layout_of(
    seconds=(0, "u4"), skipped=(4, "u4"), number=(8, "u4"), high_bits=(16, "u2"), fine_speed=(20, "u2"),
    valid=(30, "u2"), form=(34, "u2"), x=(80, "i4"), y=(84, "i4"), unit=(88, "i2"), count=(114, "u2"),
    interval_ns=(116, "u4"), start_dahz=(126, "u2"), end_dahz=(128, "u2"), depth_mm=(136, "i4"),
    altitude_mm=(144, "i4"), sound_mps=(148, "f4"), year=(156, "i2"), day=(158, "i2"), weight=(168, "i2"),
    heading=(172, "u2"), speed=(194, "i2"), milliseconds=(200, "u4"), part=(220, "u2"), layback_m=(228, "f4"),
    cable_dm=(236, "u2"), tow_aft_cm=(36, "i2"), tow_starboard_cm=(38, "i2"),
)  # fmt: skip
_CLOCK: dict[str, Any] = {"seconds": (0, "u4"), "milliseconds": (4, "u4")}
_PLACE: dict[str, Any] = {**_CLOCK, "valid": (12, "u4"), "y": (28, "f8"), "x": (36, "f8")}
# For each message of navigation: its fields, and for each value the bits that must be set and its unit.
_FIXES: dict[int, tuple[np.dtype[Any], dict[str, tuple[int, float]]]] = {
    _SITUATION: (
        layout_of(**_PLACE, depth_m=(44, "f8"), heading_deg=(52, "f8")),
        {"x": (0b110, 1), "y": (0b110, 1), "depth_m": (1 << 3, 1), "heading_deg": (1 << 4, 1)},
    ),
    _SITUATION_2: (
        layout_of(**_PLACE, depth_m=(44, "f4"), altitude_m=(48, "f4"), heading_deg=(76, "f4")),
        {"x": (0b110, 1), "y": (0b110, 1), "depth_m": (1 << 3, 1), "altitude_m": (1 << 4, 1),
         "heading_deg": (1 << 10, 1)},
    ),
    _ATTITUDE: (layout_of(**_CLOCK, heading_deg=(34, "u2"), valid=(36, "u4")), {"heading_deg": (1 << 9, 0.01)}),
    _CABLE_COUNTER: (layout_of(**_CLOCK, cable_m=(12, "f4"), valid=(20, "u2")), {"cable_m": (1, 1)}),
    _NMEA: (layout_of(**_CLOCK), {}),
}  # fmt: skip
_RANKS = {_SITUATION: NMEA_RANK + 1, _SITUATION_2: NMEA_RANK + 2}


class Jsf:
    """Decodes messages. Each holds one side of one ping, or a part of that."""

    name = "JSF"
    sonar = "EdgeTech"
    marker = b"\x01\x16"
    header = struct.Struct("<2s2xH6xI")
    header_fields = layout_of(marker=(0, "u2"), kind=(4, "u2"), size=(12, "u4"))
    first_offset = 0
    far_first = (False, False)
    weights_may_be_junk = False
    splits_traces = True

    def __init__(self, path: str, head: bytes) -> None:
        self.refused: Counter[str] = Counter()

    @staticmethod
    def head_bytes(head: bytes) -> int:
        return 0

    def length_of(self, header: tuple[Any, ...]) -> int:
        _, kind, size = header
        return 0 if kind == _SONAR_DATA and _BODY_AT + size < _SAMPLES_AT else _BODY_AT + int(size)

    def holds_echoes(self, header: tuple[Any, ...]) -> bool:
        return header[1] in (_SONAR_DATA, _OLD_SIDE_SCAN)

    def decode(self, packets: Packets) -> Decoded:
        heads = headers_at(packets.data, packets.starts, _MESSAGE)
        kinds, side_scan = heads["kind"], (heads["subsystem"] // 10 == 2) & (heads["side"] <= 1)
        chosen, fixes = (side_scan & (kinds == _SONAR_DATA)).nonzero()[0], NO_FIXES
        if len(chosen) < len(heads):
            fixes = _fixes(packets, kinds)
            if old := int((side_scan & (kinds == _OLD_SIDE_SCAN)).sum()):
                self.refused["the side-scan data is in the old message type 82; convert the log to type 80 or XTF"] += (
                    old
                )
        starts = packets.starts[chosen]
        body = headers_at(packets.data, starts + _BODY_AT, _TRACE)
        table = _table_of(body, starts, packets.first)
        table["band"], table["side"] = heads["subsystem"][chosen], heads["side"][chosen]
        traces, readable = Traces.within(packets.data, table), body["form"] <= _ANALYTIC
        fits = _SAMPLES_AT + table["count"] * traces.sample_bytes <= packets.lengths[chosen]
        if (readable & fits).all():
            return Decoded(traces, fixes, [])
        for form in body["form"][~readable].tolist():
            self.refused[f"the samples are in JSF data format {form}, {_name_of_format(form)}"] += 1
        return Decoded(traces.take(readable & fits), fixes, chosen[readable & ~fits].tolist())


def _name_of_format(form: int) -> str:
    if form in (2, 9):
        return "from before the matched filter; record envelope data"
    return "which is proprietary to EdgeTech; convert it to envelope data" if form > 255 else "which is not supported"


def _table_of(body: Array, starts: Array, first: int) -> Array:
    high, skipped = body["high_bits"].astype(np.int64), body["skipped"].astype(np.int64)
    count, sound_mps = body["count"] | (high >> 8 & 15) << 16, body["sound_mps"].astype(float)
    sample_m = body["interval_ns"] * 1e-9 * np.where(abs(sound_mps - 1500) < 200, sound_mps, 1500.0) / 2
    flags = body["valid"]
    unflagged = flags == 0
    own_position = (flags & _OWN_POSITION != 0) & (flags & _POSITION != 0)

    is_any_unflagged = unflagged.any()

    def known(bit: int, values: Array) -> Array:
        """Old files and some converters set no flag at all. In those, a value that is not 0 was filled in."""
        if is_any_unflagged:
            return np.where((flags & bit != 0) | (unflagged & (values != 0)), values, np.nan)
        return np.where(flags & bit, values, np.nan)

    scale = _UNITS.take(body["unit"], mode="clip") * np.where((flags & _POSITION != 0) | unflagged, 1.0, np.nan)
    return table_of(
        TRACE,
        len(body),
        offset=first + starts,
        last_offset=first + starts,
        at=starts + _SAMPLES_AT,
        count=count,
        encoding=np.where(body["form"] == _ENVELOPE, Encoding.UINT16.value, Encoding.COMPLEX_INT16.value),
        weight=body["weight"],
        key=body["number"],
        number=body["number"],
        part=body["part"],
        start_m=skipped * sample_m,
        range_m=(skipped + count) * sample_m,
        frequency_hz=5.0 * ((body["start_dahz"] | (high & 15) << 16) + (body["end_dahz"] | (high >> 4 & 15) << 16)),
        time=_time_of(body),
        unflagged=unflagged,
        projected=body["unit"] != _ARC_MINUTES,
        x=body["x"] * scale,
        y=body["y"] * scale,
        heading_deg=known(_HEADING, body["heading"] / 100),
        altitude_m=known(_ALTITUDE, body["altitude_mm"] / 1000),
        depth_m=known(_DEPTH, body["depth_mm"] / 1000),
        speed_mps=known(_SPEED, (body["speed"] / 10 + np.minimum(body["fine_speed"] & 15, 9) / 100) * KNOT_MPS),
        cable_m=known(_CABLE, body["cable_dm"] / 10),
        layback_m=body["layback_m"],
        own_position=own_position,
        offset_forward_m=np.where(own_position, 0.0, 0.0 - body["tow_aft_cm"] / 100),
        offset_starboard_m=np.where(own_position, 0.0, body["tow_starboard_cm"] / 100),
    )


def _time_of(body: Array) -> Array:
    time, milliseconds = _stamp_of(body), body["milliseconds"]
    if not np.isnan(time).any():
        return time
    # Old versions leave the seconds at 0.
    year, day = body["year"].astype(np.int64), body["day"]
    days = (year - 1970).astype("M8[Y]").astype("M8[D]").astype(np.int64) + day - 1
    dated = (year > 1970) & (year < 2200) & (day >= 1) & (day <= 366) & (milliseconds < 86_401_000)
    return np.where(np.isnan(time) & dated, days * 86_400 + milliseconds / 1000, time)


def _stamp_of(body: Array) -> Array:
    seconds = body["seconds"]
    return np.where((seconds > 86_400) & (seconds < 2**32 - 1), seconds + body["milliseconds"] % 1000 / 1000, np.nan)


def _fixes(packets: Packets, kinds: Array) -> Array:
    tables = []
    for kind in _FIXES.keys() & set(kinds.tolist()):
        layout, values = _FIXES[kind]
        chosen = (kinds == kind) & (packets.lengths >= _BODY_AT + layout.itemsize)
        starts = packets.starts[chosen]
        body = headers_at(packets.data, starts + _BODY_AT, layout)
        if kind == _NMEA:
            tables.append(nmea_fixes(packets, chosen, _stamp_of(body)))
            continue
        table = table_of(FIX, len(body), offset=packets.first + starts, time=_stamp_of(body), rank=_RANKS.get(kind, 0))
        for name, (bits, unit) in values.items():
            table[name] = np.where(body["valid"] & bits == bits, body[name] * unit, np.nan)
        tables.append(table)
    return in_order(tables)
