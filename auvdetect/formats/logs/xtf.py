"""Triton's eXtended Triton Format, revision X41."""

import math
import struct
from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from auvdetect.errors import InputError
from auvdetect.formats.base import NoSonar
from auvdetect.formats.logs.binary import Encoding, headers_at, layout_of, rows_at, runs_of
from auvdetect.formats.logs.nmea import NMEA_RANK, nmea_fixes
from auvdetect.formats.logs.packets import Packets
from auvdetect.formats.logs.pings import FIX, KNOT_MPS, NO_FIXES, NO_TRACES, TRACE, Decoded, Traces, in_order, table_of
from auvdetect.records import Array

FILE_FORMAT = 123
MAX_CHANNELS = 256
_PING_BYTES, _CHANNEL_BYTES = 256, 64
_SONAR, _ATTITUDE, _SERIAL, _GYRO, _NAVIGATION, _SOURCE_GYRO, _RAW_POSITION = 0, 3, 6, 23, 42, 84, 107
_FOUR_BYTE_FORMATS = {1: Encoding.IBM_FLOAT, 2: Encoding.UINT32, 5: Encoding.IEEE_FLOAT}

# Type, correction flags, bytes a sample, samples (old files), frequency, sample format
_CHANINFO = struct.Struct("<BxH2xHI20xf38xB")
# Sonar, bathymetry, snippet, forward-look, echo strength and interferometry channels
_CHANNEL_COUNTS = struct.Struct("<166xHHBBHB")

_CLOCK: dict[str, Any] = {"date": (14, "u4"), "hour": (18, "u1"), "minute": (19, "u1"), "second": (20, "u1")}
_PACKET = layout_of(marker=(0, "u2"), kind=(2, "u1"), channels=(4, "u2"), length=(10, "u4"))
_PING = layout_of(
    **_CLOCK, hundredths=(21, "u1"), stamp=(14, "i8"), number=(28, "u4"), sound_mps=(32, "f4"), ship_knots=(120, "f4"),
    gyro_deg=(124, "f4"), ship_y=(128, "f8"), ship_x=(136, "f8"), knots=(152, "f4"), y=(160, "f8"), x=(168, "f8"),
    cable_m=(182, "u2"), layback_m=(184, "f4"), depth_m=(192, "f4"), altitude_m=(196, "f4"), heading_deg=(212, "f4"),
    cable_cm=(249, "u1"),
)  # fmt: skip
_CHANNEL = layout_of(
    number=(0, "u2"), slant_m=(4, "f4"), ground_m=(8, "f4"), delay_s=(12, "f4"), duration_s=(16, "f4"), khz=(26, "u2"),
    count=(42, "u4"), weight=(58, "i2"),
)  # fmt: skip
_GYRO_FIELDS = layout_of(**_CLOCK, ticks=(21, "u4"), heading_deg=(33, "f4"))
# For each packet of navigation: its fields, and the seconds in one of its ticks. Their "raw altitude" is a height above
# the ellipsoid or geoid, and of no use here.
_FIXES = {
    _NAVIGATION: (layout_of(**_CLOCK, ticks=(21, "u4"), y=(33, "f8"), x=(41, "f8")), 1e-6),
    _RAW_POSITION: (layout_of(**_CLOCK, ticks=(21, "u2"), y=(23, "f8"), x=(31, "f8"), heading_deg=(59, "f4")), 1e-4),
    _GYRO: (_GYRO_FIELDS, 1e-6),
    _SOURCE_GYRO: (_GYRO_FIELDS, 1e-6),
    _ATTITUDE: (layout_of(heading_deg=(50, "f4")), 0.0),
    _SERIAL: (layout_of(**_CLOCK, ticks=(21, "u1")), 1e-2),
}
_RANKS = {_RAW_POSITION: NMEA_RANK + 1, _NAVIGATION: NMEA_RANK + 2}

_CHANNEL_INFO = np.dtype(
    [("side", "i8"), ("ground", "?"), ("sample_bytes", "i8"), ("encoding", "i8"), ("samples", "i8"), ("hz", "f8")]
)
_NO_SIDE = _UNREADABLE = -1


class _Plan(NamedTuple):
    """Where the channels lie in a packet. Another packet of its length that agrees at `looked_at` has the same plan."""

    channels: list[tuple[int, int]]  # offset and number
    looked_at: list[int]
    rest: int | None  # where a channel should begin and none does


def is_xtf(head: bytes) -> bool:
    # The format byte is "{", which begins JSON too; a real header is mostly zeros.
    return head[0] == FILE_FORMAT and b"\0" in head[:256]


class Xtf:
    """Decodes the packets of one file."""

    name = "XTF"
    marker = b"\xce\xfa"
    header, header_fields = struct.Struct("<2sBxH4xI"), _PACKET
    far_first = (True, False)
    weights_may_be_junk = True
    splits_traces = False

    def __init__(self, path: str, head: bytes) -> None:
        if len(head) < 1024:
            raise InputError(f"{path}: the file ends inside its XTF header, after {len(head)} bytes")
        self.first_offset = _header_length(head)
        self.sonar = head[18:34].split(b"\0")[0].decode("latin-1").strip()
        self.refused: Counter[str] = Counter()
        self._projected = struct.unpack_from("<H", head, 164)[0] != 3
        self._channels = _channels_of(head[: self.first_offset])
        if (self._channels["side"] == _NO_SIDE).all():
            side_scan_channels, bathymetry_channels = _CHANNEL_COUNTS.unpack_from(head)[:2]
            if bathymetry_channels and not side_scan_channels:
                raise NoSonar(path, "the XTF log has no side-scan channel, only bathymetry")
            raise InputError(f"{path}: the XTF log has no side-scan channel")

    @staticmethod
    def head_bytes(head: bytes) -> int:
        return 1024 if len(head) < 1024 else _header_length(head)

    def length_of(self, header: tuple[Any, ...]) -> int:
        _, kind, channels, length = header
        return 0 if kind == _SONAR and (length < _PING_BYTES or channels > MAX_CHANNELS) else int(length)

    def holds_echoes(self, header: tuple[Any, ...]) -> bool:
        return bool(header[1] == _SONAR)

    def decode(self, packets: Packets) -> Decoded:
        heads = headers_at(packets.data, packets.starts, _PACKET)
        waiting = (heads["kind"] == _SONAR).nonzero()[0]
        fixes = self._fixes(packets, heads["kind"]) if len(waiting) < len(heads) else NO_FIXES
        found = []
        damaged: list[int] = []
        while len(waiting):
            plan, alike = self._plan(packets, waiting, heads["channels"][waiting])
            group, waiting = waiting[alike], waiting[~alike]
            if plan.rest is not None:
                # A ping may claim more channels than it holds, if only padding follows.
                size = int(packets.lengths[group[0]]) - plan.rest
                rest = rows_at(packets.data, packets.starts[group] + plan.rest, np.dtype("u1"), size)
                bad = rest.any(axis=1) | (not plan.channels)
                damaged, group = damaged + group[bad].tolist(), group[~bad]
            if plan.channels:
                starts, (offsets, numbers) = packets.starts[group], zip(*plan.channels, strict=True)
                at = np.add.outer(starts, offsets).ravel()
                found.append((starts.repeat(len(numbers)), at, np.array(numbers * len(starts), int)))
        if not found:
            return Decoded(NO_TRACES, fixes, damaged)
        columns = found[0]
        if len(found) > 1:
            starts, at, unsorted = (np.concatenate(column) for column in zip(*found, strict=True))
            order = np.argsort(at, kind="stable")
            columns = starts[order], at[order], unsorted[order]
        return Decoded(self._traces(packets, *columns), fixes, damaged)

    def _plan(self, packets: Packets, waiting: Array, claimed: Array) -> tuple[_Plan, Array]:
        """The plan of the first waiting packet, and which of them share it."""
        starts, lengths = packets.starts[waiting], packets.lengths[waiting]
        plan = self._walk(packets.data[starts[0] : starts[0] + lengths[0]], int(claimed[0]))
        if len(waiting) == 1:
            return plan, np.array([True])
        alike = (lengths == lengths[0]) & (claimed == claimed[0])
        starts, same = starts[alike], np.ones(np.count_nonzero(alike), bool)
        for at in plan.looked_at:
            heads = headers_at(packets.data, starts + at, _CHANNEL)
            for values in (heads["number"], heads["count"], _has_range(heads["slant_m"])):
                same &= values == values[0]
        alike[alike] = same
        return plan, alike

    def _walk(self, packet: bytes, claimed: int) -> _Plan:
        channels: list[tuple[int, int]] = []
        looked_at: list[int] = []

        def channel_at(at: int) -> tuple[int, int, bool] | None:
            """The number, the end and whether a range is stated, if a channel begins here."""
            if at + _CHANNEL_BYTES > len(packet):
                return None
            looked_at.append(at)
            number, slant_m, *_, count, _ = np.frombuffer(packet, _CHANNEL, 1, at).item()
            seen = {number for _, number in channels}
            if number == 0 and 0 in seen and count and _has_range(slant_m):  # Some exporters leave every number at 0.
                number = len(seen)
            if number >= len(self._channels) or number in seen:
                return None
            side, _, sample_bytes, encoding, samples, _ = self._channels.item(number)
            end = at + _CHANNEL_BYTES + (count or samples) * sample_bytes
            readable = side == _NO_SIDE or encoding != _UNREADABLE
            return (number, end, _has_range(slant_m)) if readable and end <= len(packet) else None

        at, ranged = _PING_BYTES, False
        while len(channels) < claimed and at + _CHANNEL_BYTES < len(packet):
            found = channel_at(at)
            if at % 64 and not (found and found[2] == ranged):
                # Isis 303 to 312 padded each channel to a multiple of 64 bytes.
                padded = channel_at(at + -at % 64)
                if padded and padded[2] == ranged:
                    at, found = at + -at % 64, padded
            if not found:
                return _Plan(channels, looked_at, at)
            channels.append((at, found[0]))
            _, at, ranged = found
        return _Plan(channels, looked_at, None)

    def _traces(self, packets: Packets, starts: Array, at: Array, numbers: Array) -> Traces:
        """For each channel: where its packet and its own header begin, and its number."""
        ping, channel = headers_at(packets.data, starts, _PING), headers_at(packets.data, at, _CHANNEL)
        info, offsets = self._channels.take(numbers), packets.first + starts
        start_m, range_m = _span_m(ping, channel, info["ground"])
        has_sensor, has_ship = (ping["x"] != 0) | (ping["y"] != 0), (ping["ship_x"] != 0) | (ping["ship_y"] != 0)
        # Sides in one packet belong together. Apart, they need both time and ping number: either may be stuck.
        together = headers_at(packets.data, starts, _PACKET)["channels"] > 1
        table = table_of(
            TRACE,
            len(at),
            offset=offsets,
            last_offset=offsets,
            at=at + _CHANNEL_BYTES,
            count=_either(channel["count"], info["samples"]),
            encoding=info["encoding"],
            weight=channel["weight"],
            band=numbers,
            side=info["side"],
            key=np.where(together, -offsets, ping["stamp"] * 1_000_003 + ping["number"]),
            number=ping["number"],
            start_m=start_m,
            range_m=range_m,
            frequency_hz=info["hz"] if info["hz"].all() else _either(info["hz"], _hertz(channel["khz"])),
            ground=info["ground"],
            time=_time_of(ping, ping["hundredths"] / 100),
            projected=self._projected,
            x=np.where(has_sensor, ping["x"], ping["ship_x"]),
            y=np.where(has_sensor, ping["y"], ping["ship_y"]),
            ship_x=np.where(has_ship, ping["ship_x"], np.nan),
            ship_y=ping["ship_y"],
            heading_deg=_either(ping["heading_deg"], ping["gyro_deg"]),
            altitude_m=ping["altitude_m"],
            depth_m=ping["depth_m"],
            speed_mps=_either(ping["knots"], ping["ship_knots"]).astype(float) * KNOT_MPS,
            layback_m=ping["layback_m"],
            cable_m=ping["cable_m"] + np.where(ping["cable_cm"] < 100, ping["cable_cm"], 0) / 100,
        )
        traces, wanted = Traces.within(packets.data, table), (table["side"] != _NO_SIDE) & (table["count"] > 0)
        return traces if wanted.all() else traces.take(wanted)

    def _fixes(self, packets: Packets, kinds: Array) -> Array:
        tables = []
        for kind in _FIXES.keys() & set(kinds.tolist()):
            layout, tick_s = _FIXES[kind]
            chosen = (kinds == kind) & (packets.lengths >= layout.itemsize)
            starts = packets.starts[chosen]
            heads = headers_at(packets.data, starts, layout)
            time = _time_of(heads, heads["ticks"] * tick_s) if tick_s else math.nan
            if kind == _SERIAL:
                tables.append(nmea_fixes(packets, chosen, np.asarray(time)))
                continue
            table = table_of(FIX, len(starts), offset=packets.first + starts, time=time, projected=self._projected)
            if kind in _RANKS:
                table["x"], table["y"], table["rank"] = heads["x"], heads["y"], _RANKS[kind]
            if kind != _NAVIGATION:  # Sensors with no compass leave the heading at 0.
                table["heading_deg"] = _either(heads["heading_deg"], math.nan)
            tables.append(table)
        return in_order(tables)


def _span_m(ping: Array, channel: Array, is_ground: Array) -> tuple[Array, Array]:
    """For each channel, the ranges at which its samples start and end."""
    delay_s, ground_m = channel["delay_s"], channel["ground_m"]
    range_m = np.where(is_ground & (ground_m > 0), ground_m, channel["slant_m"])
    if not delay_s.any() and range_m.min(initial=1) > 0:
        return np.zeros(len(range_m)), range_m
    # Half of all loggers store the one-way speed.
    sound = ping["sound_mps"].astype(float)
    half_sound = np.where((sound > 650) & (sound < 850), sound, np.where(abs(sound - 1500) < 200, sound / 2, 750))
    start_m = np.where((delay_s > 0) & (delay_s < 1), delay_s * half_sound, 0.0)
    span_m = np.where(range_m > 0, range_m, channel["duration_s"] * half_sound)
    return start_m, np.where(range_m > start_m, range_m, start_m + span_m)


def _either(first: Array, second: Any) -> Array:
    """`second` where `first` was left at 0."""
    return np.where(first != 0, first, second)


def _has_range(slant_m: Any) -> Any:
    return (slant_m > 0.5) & (slant_m < 1e5)


def _header_length(head: bytes) -> int:
    """1024 bytes hold six channels, and each further 1024 eight more. A packet where the rest would be ends it."""
    length, channels = 1024, min(sum(_CHANNEL_COUNTS.unpack_from(head)), MAX_CHANNELS)
    while length < 256 + 128 * channels and head[length : length + 2] != Xtf.marker:
        length += 1024
    return length


def _channels_of(header: bytes) -> Array:
    sonar_channels, *others = _CHANNEL_COUNTS.unpack_from(header)
    channels = []
    for number in range(min(sonar_channels + sum(others), (len(header) - 256) // 128)):
        kind, flags, sample_bytes, samples, frequency, form = _CHANINFO.unpack_from(header, 256 + 128 * number)
        side = kind - 1 if kind in (1, 2) and sonar_channels else _NO_SIDE
        # Files older than the sample format field hold either integers or floats.
        four_bytes = _FOUR_BYTE_FORMATS.get(form, Encoding.UINT32_OR_FLOAT)
        encoding = {1: Encoding.UINT8, 2: Encoding.UINT16, 4: four_bytes}.get(sample_bytes, _UNREADABLE)
        channels.append((side, flags == 2, sample_bytes, encoding, samples, _hertz(frequency)))
    return np.array(channels, _CHANNEL_INFO)


def _hertz(frequency: Any) -> Array:
    """Loggers write kilohertz or hertz; no side-scan sonar is ambiguous between them."""
    hz = np.where(frequency < 5000, frequency * 1000.0, frequency)
    return np.where((hz >= 1000) & (hz < 1e7), hz, 0.0)


def _time_of(clock: Array, fraction_s: Array) -> Array:
    midnight, dates = np.empty(len(clock)), clock["date"]
    for run in runs_of(dates):
        midnight[run] = _midnight(dates.item(run.start))
    hour, minute, second = clock["hour"], clock["minute"], clock["second"]
    possible = (hour < 24) & (minute < 60) & (second <= 60) & (fraction_s <= 1)
    return np.where(possible, midnight + (hour * 3600.0 + minute * 60.0 + second + fraction_s), np.nan)


@lru_cache(maxsize=1)
def _midnight(date: int) -> float:
    year, month, day = struct.unpack("<HBB", struct.pack("<I", date))
    if 0 < year < 200:  # Two digits, or years since 1900.
        year += 2000 if year < 70 else 1900
    try:
        return datetime(year, month, day, tzinfo=UTC).timestamp() if 1970 < year < 2200 else math.nan
    except ValueError:
        return math.nan
