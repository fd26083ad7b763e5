"""ROS 2 messages as pings and navigation. It has not met a ROS node."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from auvdetect.amplitude import linear
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.formats.logs.vehicles.pings import SOUND_SPEED_MPS, Decoder, Item, Ping, believable_hz
from auvdetect.formats.logs.vehicles.sides import SidePairer, SidePing
from auvdetect.formats.options import ReadOptions
from auvdetect.geometry import Plane
from auvdetect.navigation.merging import Navigation
from auvdetect.records import DTYPES, SIDES

_SAMPLE_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")

Fields = dict[str, Any]


def parse_datum(text: str | None) -> Plane | None:
    if text is None:
        return None
    try:
        lat, lon = map(float, text.split(","))
    except ValueError:
        lat = lon = math.nan
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise InputError(f"--datum {text}: give latitude and longitude in degrees, as 58.25,11.45")
    return Plane(lat, lon)


class Ros2(Decoder):
    """`roles` is that of `choose_topics`, and may change as topics appear."""

    def __init__(self, options: ReadOptions, roles: Mapping[str, str]) -> None:
        super().__init__(options)
        self.roles, self._datum, self._pairer = roles, parse_datum(options.datum), SidePairer()
        self.numberings += self._pairer.numberings
        self._stamp_less_arrival_s = 0.0

    def flush(self) -> list[Item]:
        return self._pairer.flush()

    def decode(self, topic: str, kind: str, data: bytes, arrival: float) -> list[Item]:
        """A message with no stamp is timed by its `arrival`, on the clock of those that have one."""
        if (role := self.roles.get(topic)) is None:
            return []
        try:
            fields = cdr.deserialise(data, kind)
        except ValueError:
            self.note(f"messages of {topic} are left out that are not a whole {kind}")
            return []
        stamp = fields.get("header", {}).get("stamp", {})
        if time := stamp.get("sec", 0) + stamp.get("nanosec", 0) * 1e-9:
            self._stamp_less_arrival_s = time - arrival
        else:
            time = arrival + self._stamp_less_arrival_s
        if role == "sidescan":
            return self._both_sides(fields, time)
        if role in SIDES:
            return self._one_side(SIDES.index(role), fields, time)
        values = getattr(self, f"_{role}")(fields)
        return [Navigation(time, **values, source="ros2")] if values else []

    def _both_sides(self, fields: Fields, time: float) -> list[Item]:
        range_m = fields["max_duration"] * SOUND_SPEED_MPS / 2
        port, starboard = (side if len(side := fields[f"{name}_channel"]) else None for name in SIDES)
        sizes = {len(side) for side in (port, starboard) if side is not None}
        if len(sizes) != 1:
            self.note("pings are left out that are empty, or whose sides differ in length")
            return []
        if not self.can_search(sizes.pop(), 0.0, range_m):
            return []
        if (number := self.numberings[0].next(time, None, range_m)) is None:
            return []
        if port is not None and self.options.port_order == "far-first":
            port = port[::-1]
        return [Ping(number, time, port, starboard, 0.0, range_m, 0.0, self.options.amplitude or "linear")]

    def _one_side(self, side: int, fields: Fields, time: float) -> list[Item]:
        image, info, count = fields["image"], fields["ping_info"], fields["samples_per_beam"]
        if image["beam_count"] > 1:
            self.note("images of several beams are left out; a side-scan has one topic of one beam for each side")
            return []
        name = _SAMPLE_TYPES[image["dtype"]] if image["dtype"] < len(_SAMPLE_TYPES) else None
        if name is None or len(image["data"]) != count * int(name[1]) or not fields["sample_rate"] > 0:
            self.note("pings are left out that have no sample rate, or whose data does not fit its type and count")
            return []
        sound_mps = info["sound_speed"] if 1300 < info["sound_speed"] < 1700 else SOUND_SPEED_MPS
        sample_m = sound_mps / (2 * fields["sample_rate"])
        start_m, range_m = fields["sample0"] * sample_m, (fields["sample0"] + count) * sample_m
        if not self.can_search(count, start_m, range_m):
            return []
        samples = image["data"].view((">" if image["is_bigendian"] else "<") + name)
        if SIDES[side] == "port" and self.options.port_order == "far-first":
            samples = samples[::-1]
        with np.errstate(all="ignore"):
            samples = linear(samples.astype(DTYPES.get(name, np.float32)), self.options.amplitude or "linear")
        hz = believable_hz(info["frequency"])
        return self._pairer.add(SidePing(side, time, None, samples.astype(np.float32), start_m, range_m, hz))

    def _fix(self, fields: Fields) -> Fields:
        # With a datum the odometry gives the position, which goes on under water.
        if fields["status"]["status"] < 0 or (self._datum and "odometry" in self.roles.values()):
            return {}
        return {"lat": fields["latitude"], "lon": fields["longitude"]}

    def _odometry(self, fields: Fields) -> Fields:
        pose, speed, ned = fields["pose"]["pose"], fields["twist"]["twist"]["linear"], _is_ned(fields)
        values = {"speed_mps": math.hypot(speed["x"], speed["y"]) or None}
        if "imu" not in self.roles.values():
            values["heading_deg"] = _heading_deg(pose["orientation"], ned)
        x, y = pose["position"]["x"], pose["position"]["y"]
        if self._datum and math.hypot(x, y) < 1e5:
            values["lat"], values["lon"] = self._datum.lat_lon(complex(y, x) if ned else complex(x, y))
        elif self._datum:
            self.note("odometry over 100 km from --datum is left out; it must be metres from there, not UTM")
        elif "fix" not in self.roles.values():
            self.note("odometry gives no position without the place of its origin; give --datum LAT,LON")
        return values

    def _imu(self, fields: Fields) -> Fields:
        if fields["orientation_covariance"][0] == -1:
            self.note("the IMU says that it gives no orientation")
            return {}
        return {"heading_deg": _heading_deg(fields["orientation"], _is_ned(fields))}

    def _altitude(self, fields: Fields) -> Fields:
        if "data" in fields:
            return {"altitude_m": fields["data"]}
        # A reading outside the sensor's limits means no echo. Limits of 0 were not filled in.
        within = not fields["max_range"] or fields["min_range"] <= fields["range"] <= fields["max_range"]
        return {"altitude_m": fields["range"]} if within else {}

    def _depth(self, fields: Fields) -> Fields:
        return {"depth_m": fields["data"]}


def _is_ned(fields: Fields) -> bool:
    """REP 103: axes are east, north and up, but in a frame whose name ends in _ned."""
    return fields["header"]["frame_id"].endswith("_ned")


def _heading_deg(turn: Fields, ned: bool) -> float | None:
    x, y, z, w = (turn[name] for name in "xyzw")
    # The default quaternion, exactly, was not filled in.
    if not 0.9 < math.hypot(x, y, z, w) < 1.1 or (x, y, z, w) == (0, 0, 0, 1):
        return None
    yaw_deg = math.degrees(math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))
    return (yaw_deg if ned else 90 - yaw_deg) % 360
