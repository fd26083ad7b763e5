"""Pings and navigation as other people's libraries encode them. For the JSF stream there is no such library."""

import json
import math
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import imcpy
import numpy as np
import pynmea2
from brping import PingMessage
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from auvdetect import Swath
from auvdetect.onboard.synthetic import synthetic_swaths

START = 1_700_000_000.0


class Ping(NamedTuple):
    number: int
    time: float
    port: np.ndarray
    starboard: np.ndarray
    range_m: float


class Fix(NamedTuple):
    time: float
    lat: float
    lon: float
    heading_deg: float
    altitude_m: float
    speed_mps: float


@cache
def steady(pings=128, samples=256):
    """Made-up pings at 20 Hz, on a track to the north-east."""
    echoes, seconds = next(synthetic_swaths(pings, samples)), np.arange(pings) / 20
    place = {"lat": 50 + seconds * 1.06 / 111_229, "lon": -4 + seconds * 1.06 / 71_696}
    motion = {"heading_deg": 45.0, "altitude_m": echoes.altitude_m, "speed_mps": 1.5}
    return Swath(port=echoes.port, starboard=echoes.starboard, range_m=30, time=START + seconds, **place, **motion)


def dive(swath, late_s=0.0):
    """The pings, and navigation at 5 Hz that falls between them, in the order in which they arrive."""
    known = np.isfinite(swath.lat)
    times = np.arange(swath.time[0] - 0.03, swath.time[-1] + 0.2, 0.2).round(2)
    columns = [swath.lat, swath.lon, np.unwrap(swath.heading_deg[known], period=360), swath.altitude_m, swath.speed_mps]
    values = [np.interp(times, swath.time[known], one[known] if len(one) == len(known) else one) for one in columns]
    values[2] %= 360
    fixes = [Fix(*row) for row in np.transpose([times, *values]).tolist()]
    pings = [Ping(n, time, swath.port[n], swath.starboard[n], swath.range_m) for n, time in enumerate(swath.time)]
    return sorted([*pings, *fixes], key=lambda one: one.time + late_s * isinstance(one, Fix))


def imc(item, system=30, **changes):
    if isinstance(item, Ping):
        message = imcpy.SonarData()
        data = np.concatenate([item.port[::-1], item.starboard])
        fields = {"type": imcpy.SonarData.TypeEnum.SIDESCAN, "frequency": 600_000, "max_range": round(item.range_m)}
        fields |= {"bits_per_point": 8 * data.itemsize, "scale_factor": 1.0, "data": data.tobytes()}
        message.beam_config.append(imcpy.BeamConfig())
    else:
        message, here = imcpy.EstimatedState(), (math.radians(item.lat), math.radians(item.lon))
        origin = [math.radians(round(degrees, 2)) for degrees in (item.lat + 0.01, item.lon)]
        north_m, east_m, _ = imcpy.coordinates.WGS84.displacement(*origin, 0, *here, 0)
        yaw = math.remainder(math.radians(item.heading_deg), math.tau)
        fields = {"lat": origin[0], "lon": origin[1], "x": north_m, "y": east_m, "psi": yaw, "depth": 7.0}
        fields |= {"alt": item.altitude_m, "vx": item.speed_mps * math.cos(yaw), "vy": item.speed_mps * math.sin(yaw)}
    for name, value in (fields | {"timestamp": item.time, "src": system} | changes).items():
        setattr(message, name, value)
    return imcpy.Packet.serialize(message)


def profile(ping, side, **changes):
    """One side of an Omniscan. The two count from different numbers, and were switched on at different times."""
    decibels = 20 * np.log10(np.maximum((ping.port, ping.starboard)[side], 1.0))
    low, high = decibels.min() - ping.number % 7, decibels.max() + ping.number % 5
    results = np.round((decibels - low) / (high - low) * 65_535).astype("<u2")
    fields = {"ping_number": ping.number + 1000 + 60 * side, "length_mm": round(ping.range_m * 1000)}
    fields |= {"timestamp_ms": round(ping.time % 1e6 * 1000) + 9000 * side + 500, "ping_hz": 450_000}
    fields |= {"num_results": len(results), "channel_number": side, "transducer_heading_deg": 180 * side - 90}
    fields |= {"max_pwr_db": high, "min_pwr_db": low, "pwr_results": bytearray(results.tobytes())}
    message = PingMessage(2198)
    vars(message).update(fields | changes)
    return bytes(message.pack_msg_data())


def text_frame(kind, text):
    message = PingMessage(10)
    message.string = bytearray(text.encode())
    message.request_id = kind  # The library has no class for ids 109 and 150, whose framing is that of 10.
    return bytes(message.pack_msg_data())


def mavlink_messages(fix):
    boot_ms, heading = round(fix.time % 1e6 * 1000) + 77_000, math.radians(fix.heading_deg)
    velocity = [round(100 * fix.speed_mps * part) for part in (math.cos(heading), math.sin(heading), 0)]
    place = round(fix.lat * 1e7), round(fix.lon * 1e7), 0, -7000
    return [
        mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_SUBMARINE, 3, 0, 0, 4, 3),
        mavlink.MAVLink_global_position_int_message(boot_ms, *place, *velocity, round(fix.heading_deg * 100) % 36_000),
        mavlink.MAVLink_distance_sensor_message(boot_ms, 20, 5000, round(fix.altitude_m * 100), 1, 0, 25, 0),
        mavlink.MAVLink_rangefinder_message(1.0, 0.0),
    ]


def mavlink_bytes(fix, system=1):
    link = mavlink.MAVLink(None, system, 1)
    return b"".join(message.pack(link) for message in mavlink_messages(fix))


def nmea(fix):
    stamp = datetime.fromtimestamp(fix.time, UTC)
    lat, lon = (f"{int(abs(one)) * 100 + abs(one) % 1 * 60:.6f}" for one in (fix.lat, fix.lon))
    place = lat, "NS"[fix.lat < 0], lon.zfill(12), "EW"[fix.lon < 0]
    clock, knots = f"{stamp:%H%M%S.%f}"[:9], f"{fix.speed_mps * 3600 / 1852:.2f}"
    sentences = [
        pynmea2.RMC("GP", "RMC", (clock, "A", *place, knots, "", f"{stamp:%d%m%y}", "", "")),
        pynmea2.HDT("HE", "HDT", (f"{fix.heading_deg:.2f}", "T")),
        pynmea2.DBT("SD", "DBT", ("", "f", f"{fix.altitude_m:.2f}", "M", "", "F")),
    ]
    return "".join(f"{sentence}\r\n" for sentence in sentences).encode()


def svlog(items, navigation="mavlink", lose=(), late=()):
    """`lose` holds the (ping, side) that are left out, and `late` those that come with that side's next."""
    held = [b"", b""]
    first = next(item for item in items if isinstance(item, Ping))
    frames = [text_frame(10, json.dumps({"timestamp": datetime.fromtimestamp(first.time, UTC).isoformat()}))]
    for item in items:
        if isinstance(item, Ping):
            for side in (0, 1):
                held[side] += b"" if (item.number, side) in lose else profile(item, side)
                if (item.number, side) not in late:
                    frames.append(held[side])
                    held[side] = b""
        elif navigation == "nmea":
            frames.append(text_frame(109, nmea(item).decode()))
        else:
            for message in mavlink_messages(item):
                fields = message.to_dict()
                if "type" in fields:
                    fields["mavtype"] = fields["type"]
                body = {"header": {"system_id": 1, "component_id": 1}, "message": fields | {"type": message.get_type()}}
                frames.append(text_frame(150, json.dumps(body)))
    return b"".join(frames)


IMAGE, SIDESCAN = "marine_acoustic_msgs/msg/RawSonarImage", "smarc_msgs/msg/Sidescan"
_DEFINITIONS = {
    "geographic_msgs/msg/GeoPoint": "float64 latitude; float64 longitude; float64 altitude",
    "marine_acoustic_msgs/msg/PingInfo": "float32 frequency; float32 sound_speed; float32[] tx_beamwidths; "
    "float32[] rx_beamwidths",
    "marine_acoustic_msgs/msg/SonarImageData": "bool is_bigendian; uint32 dtype; uint32 beam_count; uint8[] data",
    IMAGE: "std_msgs/Header header; PingInfo ping_info; float32 sample_rate; uint32 samples_per_beam; uint32 sample0; "
    "float32[] tx_delays; float32[] tx_angles; float32[] rx_angles; SonarImageData image",
    SIDESCAN: "std_msgs/Header header; uint8 type; uint32 time; uint8 frequency_id; int16 gain; uint16 decimation; "
    "float32 max_duration; uint8[] port_channel; uint8[] starboard_channel; uint8[] port_channel_angle_high; "
    "uint8[] port_channel_angle_low; uint8[] starboard_channel_angle_high; uint8[] starboard_channel_angle_low; "
    "uint8[] extra_channel",
}


@cache
def typestore():
    store = get_typestore(Stores.ROS2_JAZZY)
    for kind, fields in _DEFINITIONS.items():
        store.register(get_types_from_msg(fields.replace("; ", "\n"), kind))
    return store


def ros_message(kind, **given):
    """Fields that are not given are zero or empty. A nested message is given as a dict."""
    values = {}
    for name, (node, detail) in typestore().fielddefs[kind][1]:
        if node.name == "NAME":
            values[name] = ros_message(detail, **given.get(name, {}))
        elif node.name == "BASE":
            values[name] = given.get(name, "" if detail[0] == "string" else 0)
        else:
            values[name] = np.asarray(given.get(name, [0] * detail[1] * (node.name == "ARRAY")), detail[0][1][0])
    return typestore().types[kind](**values)


def ros(topic, kind, time, frame="map", little_endian=True, **fields):
    stamp = dict(zip(("sec", "nanosec"), divmod(round(time * 1e6) * 1000, 10**9), strict=True))
    message = ros_message(kind, header={"stamp": stamp, "frame_id": frame}, **fields)
    return topic, kind, bytes(typestore().serialize_cdr(message, kind, little_endian=little_endian))


def image(topic, time, samples, range_m=30.0, **changes):
    code = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8").index(samples.dtype.str[1:])
    data = {"is_bigendian": samples.dtype.str[0] == ">", "dtype": code, "beam_count": 1, "data": samples.view("u1")}
    fields = {"ping_info": {"frequency": 6e5, "sound_speed": 1480, "rx_beamwidths": [1]}, "image": data}
    fields |= {"sample_rate": 740 * len(samples) / range_m, "samples_per_beam": len(samples), "rx_angles": [0]}
    return ros(topic, IMAGE, time, **fields | changes)


def turned(yaw_deg):
    return {"z": math.sin(math.radians(yaw_deg) / 2), "w": math.cos(math.radians(yaw_deg) / 2)}


def ros_messages(item, smarc=False):
    """As (topic, type, bytes): images with an IMU, or SMaRC's message with odometry."""
    if isinstance(item, Ping) and smarc:
        sides = {
            f"{side}_channel": np.minimum(getattr(item, side) / 128, 255).round() for side in ("port", "starboard")
        }
        return [ros("/payload/sidescan", SIDESCAN, item.time, max_duration=item.range_m / 750, **sides)]
    if isinstance(item, Ping):
        return [image(f"/sss/{side}", item.time, getattr(item, side), item.range_m) for side in ("port", "starboard")]
    fix = ros("/gps/fix", "sensor_msgs/msg/NavSatFix", item.time, latitude=item.lat, longitude=item.lon)
    below = ros("/dvl/range", "sensor_msgs/msg/Range", item.time, range=item.altitude_m, max_range=50)
    facing = {"orientation": turned(90 - item.heading_deg)}
    if not smarc:
        return [fix, below, ros("/imu", "sensor_msgs/msg/Imu", item.time, **facing)]
    motion = {"pose": {"pose": facing}, "twist": {"twist": {"linear": {"x": item.speed_mps}}}}
    return [fix, below, ros("/odom", "nav_msgs/msg/Odometry", item.time, **motion)]


def write_bag(path, messages, storage="mcap"):
    plugin = {"mcap": StoragePlugin.MCAP, "sqlite": StoragePlugin.SQLITE3}[storage]
    with Writer(path, version=9, storage_plugin=plugin) as writer:
        connections = {}
        for order, (topic, kind, data) in enumerate(messages):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            writer.write(connections[topic], round(START * 1e9) + order * 10**6, data)
    return path


def with_crc(packet, order="little"):
    """With the checksum of IMC."""
    crc = 0
    for byte in packet:
        crc = _CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    return packet + crc.to_bytes(2, order)


_CRC_TABLE = list(range(256))
for _ in range(8):
    _CRC_TABLE = [value >> 1 ^ 0xA001 * (value & 1) for value in _CRC_TABLE]

_EXTREMES = [
    b"\xff" * 8,
    bytes(8),
    b"\xff\xff\xff\x7f",
    b"\0\0\x80\x7f",
    b"\0\0\0\0\0\0\xf0\x7f",
    b"\x01\0\0\0",
    b"nan",
    b"1e999",
]


def mutated(content, rng, within=None, resize=True):
    """With a few bytes changed, set to extremes, cut out or repeated; with `within`, only among so many first ones."""
    data = bytearray(content)
    for _ in range(rng.integers(1, 5)):
        at, kind = int(rng.integers(min(len(data), within or len(data)) or 1)), rng.integers(4 if resize else 2)
        if kind < 2:
            new = (rng.bytes(1) if kind else _EXTREMES[rng.integers(len(_EXTREMES))])[: len(data) - at]
            data[at : at + len(new)] = new
        else:
            size = int(rng.integers(1, 200))
            data[at : at + size] = data[at : at + size] * (2 * int(kind) - 4)
    return bytes(data)
