"""Small XTF and JSF files, built field by field at the offsets that the specifications give."""

import struct
from datetime import UTC, datetime

import numpy as np

from auvdetect import read

START_S = 1_700_000_000.0
LAT, LON = 50.0, -4.0


def seabed(pings=40, samples=256, water=0.2, seed=0, dtype=np.uint16):
    """(port, starboard), near to far: a dark water column, then speckle that fades with range."""
    rng = np.random.default_rng(seed)
    ranges = (np.arange(samples) + 0.5) / samples
    level = np.where(ranges < water, 0.04, 1.0 - 0.8 * ranges) * (60 if dtype == np.uint8 else 4000)
    return (1 + level * rng.rayleigh(0.6, (2, pings, samples))).astype(dtype)


def block(size, *fields):
    """`size` zeros, with each (offset, struct format, values...) written in."""
    data = bytearray(size)
    for offset, form, *values in fields:
        struct.pack_into("<" + form, data, offset, *values)
    return bytes(data)


def channel_info(kind, sample_bytes=2, form=0, khz=600.0, flags=1, samples=0, unipolar=1):
    return block(
        128, (0, "B", kind), (2, "HHHI", flags, unipolar, sample_bytes, samples), (32, "f", khz), (74, "B", form)
    )


def xtf_header(infos=None, nav_units=3, bathymetry=0, **info):
    infos = [channel_info(1, **info), channel_info(2, **info)] if infos is None else infos
    head = block(
        256, (0, "BB", 123, 1), (18, "4s", b"Test"), (164, "HHH", nav_units, len(infos) - bathymetry, bathymetry)
    )
    return padded(head + b"".join(infos), 1024)


def padded(data, step):
    return data + bytes(-len(data) % step)


def xtf_channel(number, samples, range_m=30.0, weight=0, count=None, delay_s=0.0, duration_s=0.0, ground_m=0.0, khz=0):
    count = len(samples) if count is None else count
    fields = (0, "H", number), (4, "ffff", range_m, ground_m, delay_s, duration_s), (26, "H", khz)
    return block(64, *fields, (42, "I", count), (58, "h", weight)) + samples.tobytes()


def xtf_packet(index, channels, *, claimed=None, pad=64, date=None, time=None, counter=None, **values):
    """`values` replace the navigation of a vehicle that runs north at 1 m/s and pings ten times a second."""
    moment = datetime.fromtimestamp(START_S + index / 10 + 0.001 if time is None else time + 0.001, UTC)
    date = date or (*moment.timetuple()[:6], moment.microsecond // 10_000)
    v = {"y": LAT + index * 9e-7, "x": LON, "ship_y": 0, "ship_x": 0, "knots": 1.944, "heading": 1.0, "gyro": 0}
    v |= {"altitude": 6.0, "layback": 0, "sound": 1500, "cable": 0, "depth": 0} | values
    body = b"".join(channels)
    size = 256 + len(body) + -len(body) % pad
    header = block(
        256,
        (0, "HBBH", 0xFACE, 0, 0, claimed or len(channels)),
        (10, "IH6B", size, *date),
        (28, "If", index + 1000 if counter is None else counter, v["sound"]),
        (124, "fdd", v["gyro"], v["ship_y"], v["ship_x"]),
        (152, "f4xdd", v["knots"], v["y"], v["x"]),
        (182, "Hf4xff12xf", v["cable"], v["layback"], v["depth"], v["altitude"], v["heading"]),
    )
    return (header + body).ljust(size, b"\0")


def xtf_ping(index, port, starboard, range_m=30.0, weight=0, **values):
    channels = [xtf_channel(0, port[::-1], range_m, weight), xtf_channel(1, starboard, range_m, weight)]
    return xtf_packet(index, channels, **values)


def xtf_other(kind, size=64, channels=0):
    return block(size, (0, "HBBH", 0xFACE, kind, 0, channels), (10, "I", size))


def xtf_pings(echoes, each=lambda index: {}):
    return [xtf_ping(index, *sides, **each(index)) for index, sides in enumerate(zip(*echoes, strict=True))]


def jsf_message(kind, body, subsystem=0, channel=0):
    return block(16, (0, "HBBHBBB", 0x1601, 13, 0, kind, 2, subsystem, channel), (12, "I", len(body))) + body


def jsf_trace(index, side, samples, range_m=30.0, weight=0, *, subsystem=21, khz=600, form=0, skipped=0, **values):
    count = len(samples)
    v = {"x": round(LON * 6e5), "y": round((LAT + index * 9e-7) * 6e5), "unit": 2, "valid": 0b1001101, "sound": 1500}
    v |= {"altitude_mm": 6000, "seconds": int(START_S) + index // 10, "layback": 0, "count": count, "date": (0, 0)}
    v |= {"ms": 80_000_000 + index * 100, "heading": 100, "cable": 0, "depth": 0, "part": 0} | values
    dahz = khz * 100
    header = block(
        240,
        (0, "III", v["seconds"], skipped, index + 1000),
        (16, "H", (dahz >> 16) * 0x11 | (v["count"] >> 16) << 8),
        (30, "H2xHhh", v["valid"], form, *v.get("tow_cm", (0, 0))),
        (80, "iih", v["x"], v["y"], v["unit"]),
        (114, "HI", v["count"] & 0xFFFF, round(2e9 * range_m / (v["sound"] or 1500) / (count + skipped))),
        (126, "HH", dahz & 0xFFFF, dahz & 0xFFFF),
        (144, "if", v["altitude_mm"], v["sound"]),
        (156, "hh", *v["date"]),
        (168, "h2xH", weight, v["heading"]),
        (194, "h4xI", 19, v["ms"]),
        (136, "i", round(1000 * v["depth"])),
        (220, "H6xf4xH", v["part"], v["layback"], round(10 * v["cable"])),
    )
    return jsf_message(80, header + samples.tobytes(), subsystem, side)


def jsf_pings(echoes, each=lambda index: {}):
    return [
        jsf_trace(index, 0, port, **each(index)) + jsf_trace(index, 1, starboard, **each(index))
        for index, (port, starboard) in enumerate(zip(*echoes, strict=True))
    ]


def parts_of(suffix, echoes, each=lambda index: {}):
    """(file header, the bytes of each ping)."""
    return (xtf_header(), xtf_pings(echoes, each)) if suffix == "xtf" else (b"", jsf_pings(echoes, each))


def write(path, *parts):
    path.write_bytes(b"".join(part if isinstance(part, bytes) else b"".join(part) for part in parts))
    return path


def whole(path, **options):
    """A log that has one setting, as one swath."""
    (swath,) = read(path, 10**9, **options)
    return swath


def assert_echoes(swath, echoes):
    np.testing.assert_array_equal(swath.port, echoes[0])
    np.testing.assert_array_equal(swath.starboard, echoes[1])


def mutated(content, rng, packet_starts):
    data = bytearray(content)
    for _ in range(rng.integers(1, 12)):
        # Most damage is aimed at headers, where it does most harm.
        at = rng.choice(packet_starts) + rng.integers(330) if rng.random() < 0.8 else rng.integers(len(data) + 1)
        extreme = [b"\xff\xff\xff\x7f", b"\xff" * 8, bytes(4), b"\0\0\x80\x7f", b"\x01\0\x80\x7f", b"\0\x80"]
        match rng.integers(10):
            case 0:
                del data[at : at + rng.integers(1, 3000)]
            case 1:
                data[at:at] = rng.bytes(rng.integers(1, 300))
            case 2:
                data[at:at] = data[rng.choice(packet_starts) :][: rng.integers(2000)]
            case 3 | 4 | 5:
                value = extreme[rng.integers(len(extreme))]
                data[at : at + len(value)] = value
            case _:
                data[at : at + 1] = rng.bytes(1)
    return bytes(data[: rng.integers(len(data) + 1)] if rng.random() < 0.1 else data)
