"""XTF and JSF writers. They share nothing with the readers, so that a wrong offset cannot cancel itself."""

import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from auvdetect.records import Swath
from firmware_sim.world.settings import FREQUENCY_HZ, SOUND_SPEED_MPS, Settings

KNOT_MPS = 1852 / 3600
# Marks a log as simulated: it is the recording program in XTF, and each ping's annotation in JSF.
_MARK = b"auvdsim"


def _block(size: int, *fields: tuple[Any, ...]) -> bytes:
    """A zero-filled block with (offset, struct format, values...) packed into it."""
    block = bytearray(size)
    for offset, layout, *values in fields:
        struct.pack_into("<" + layout, block, offset, *values)
    return bytes(block)


def _sides(swath: Swath, row: int) -> tuple[Any, Any]:
    assert swath.port is not None and swath.starboard is not None
    return swath.port[row], swath.starboard[row]


def _depth_m(swath: Swath, row: int, settings: Settings) -> float:
    """Of the transducers. Without a logged one, the water is as deep as at the start."""
    if swath.depth_m is not None:
        return float(swath.depth_m[row])
    return float(settings.depth_m + settings.altitude_m - swath.altitude_m[row])


def is_simulated(head: bytes) -> bool:
    """Whether a log that begins with these bytes was written here."""
    return head.startswith(_MARK, 2) or head.startswith(_MARK, 16 + 90)


def xtf_header(settings: Settings) -> bytes:
    channels = [
        _block(
            128,
            (0, "BBHHH", number + 1, number, 1, 1, 2),  # side, sub-channel, slant range, unipolar, bytes a sample
            (8, "I", settings.samples),
            (12, "16s", name),
            (28, "ff", 5.0, FREQUENCY_HZ / 1000),  # volts at full scale, kHz
            (74, "B", 3),  # 16-bit integers
        )
        for number, name in enumerate((b"Port", b"Starboard"))
    ]
    return _block(
        1024,
        (0, "BB8s8s16s", 123, 1, _MARK, b"1", b"Simulated"),
        (36, "64s", f"Simulated: {settings.seabed} seabed, seed {settings.seed}".encode()),
        (164, "HH", 3, 2),  # degrees, two sonar channels
        (256, "128s128s", *channels),
    )


def xtf_pings(swath: Swath, settings: Settings) -> Iterator[bytes]:
    used = 256 + 2 * (64 + 2 * swath.samples)
    padding = bytes(-used % 64)
    for row in range(swath.pings):
        seconds, hundredths = divmod(round(float(swath.time[row]) * 100), 100)
        clock = datetime.fromtimestamp(seconds, UTC).timetuple()
        knots, place = swath.speed_mps[row] / KNOT_MPS, (swath.lat[row], swath.lon[row])
        yield _block(
            256,
            (0, "HBBH", 0xFACE, 0, 0, 2),  # a sonar packet of two channels
            (10, "I", used + len(padding)),
            (14, "HBBBBBBH", *clock[:6], hundredths, clock.tm_yday),
            (28, "If", swath.first_ping + row, SOUND_SPEED_MPS / 2),
            (120, "ffdd", knots, swath.heading_deg[row], *place),  # ship
            (152, "f", knots),
            (160, "dd", *place),  # sensor
            (192, "ff", _depth_m(swath, row, settings), swath.altitude_m[row]),
            (212, "f", swath.heading_deg[row]),
        )
        port, starboard = _sides(swath, row)
        for number, samples in enumerate((port[::-1], starboard)):
            yield _block(
                64,
                (0, "H", number),
                (4, "f", swath.range_m),
                (16, "ff", 2 * swath.range_m / SOUND_SPEED_MPS, 1 / settings.ping_rate_hz),
                (26, "H", round(FREQUENCY_HZ / 1000)),
                (42, "I", swath.samples),
            )
            yield samples.tobytes()
        yield padding


def jsf_header(settings: Settings) -> bytes:
    return b""


def jsf_pings(swath: Swath, settings: Settings) -> Iterator[bytes]:
    interval_ns = round(2e9 * swath.range_m / swath.samples / SOUND_SPEED_MPS)
    high, low = divmod(round(FREQUENCY_HZ / 10), 65536)
    valid = sum(1 << bit for bit in (0, 2, 3, 6, 9, 14))  # position, speed, heading, altitude, depth, sound speed
    for row in range(swath.pings):
        seconds, milliseconds = divmod(round(float(swath.time[row]) * 1000), 1000)
        clock = datetime.fromtimestamp(seconds, UTC).timetuple()
        header = _block(
            240,
            (0, "iII", seconds, 0, swath.first_ping + row),
            (16, "H", high | high << 4),  # the top bits of the start and end frequency
            (28, "hH", 1, valid),  # the ID code is always 1
            (80, "iih", round(swath.lon[row] * 600_000), round(swath.lat[row] * 600_000), 2),  # minutes x 10,000
            (90, "24s", _MARK),
            (114, "HI", swath.samples, interval_ns),
            (126, "HH", low, low),
            (136, "i", round(_depth_m(swath, row, settings) * 1000)),
            (144, "if", round(swath.altitude_m[row] * 1000), SOUND_SPEED_MPS),
            (156, "6h", clock.tm_year, clock.tm_yday, *clock[3:6], 3),  # the time basis is always 3
            (172, "H", round(swath.heading_deg[row] * 100) % 36_000),
            (194, "h", round(swath.speed_mps[row] / KNOT_MPS * 10)),
            (200, "I", seconds % 86_400 * 1000 + milliseconds),
            (220, "H", 1),  # the first packet of its ping, and the only one
        )
        for channel, samples in enumerate(_sides(swath, row)):
            # Marker, protocol, session, type 80, command, subsystem, channel; then the size
            yield _block(16, (0, "HBBHBBB", 0x1601, 13, 0, 80, 2, 21, channel), (12, "I", 240 + 2 * swath.samples))
            # Some programs read the samples as signed, so a loud ping is halved and its weight of -1 restores it.
            shift = int(samples.max() > 32_767)
            yield header[:168] + struct.pack("<h", -shift) + header[170:]
            yield (samples >> shift).tobytes()


WRITERS = {".xtf": (xtf_header, xtf_pings), ".jsf": (jsf_header, jsf_pings)}
