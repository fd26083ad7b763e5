"""ROS 2 messages as pings and navigation."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from auvdetect.amplitude import linear
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.formats.logs.vehicles.pings import SOUND_SPEED_MPS, Decoder, Item, Ping, believable_hz
from auvdetect.formats.logs.vehicles.sides import SidePairer, SidePing
from auvdetect.formats.logs.vehicles.topics import parse_topics
from auvdetect.formats.options import ReadOptions
from auvdetect.geometry import Plane
from auvdetect.navigation.merging import Navigation
from auvdetect.records import DTYPES, SIDES

# An IMU that has given no orientation for this long has none.
_BLANK_S = 1.0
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
        self.roles, self._datum, self.pairer = roles, parse_datum(options.datum), SidePairer()
        self.numberings += self.pairer.numberings
        self._stamp_less_arrival_s = 0.0
        self._heading_is_named = "heading" in parse_topics(options.topic).values()
        # When a compass first said that it has no heading. None if it has not, or has ever given one.
        self._compass_blank_at: float | None = None
        self._has_compass = False

    def flush(self) -> list[Item]:
        return self.pairer.flush()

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
        if role == "odometry" and self._may_use_yaw(topic, fields, time):
            values["heading_deg"] = _heading_deg(fields["pose"]["pose"]["orientation"], _is_ned(fields))
        elif role == "imu":
            self._has_compass |= values.get("heading_deg") is not None
            self._compass_blank_at = None if self._has_compass else self._compass_blank_at or time
        return [Navigation(time, **values, source="ros2")] if values else []

    def _may_use_yaw(self, topic: str, fields: Fields, time: float) -> bool:
        """Whether odometry's yaw is the heading: only with no compass, and in a frame that is tied to the earth."""
        roles = self.roles.values()
        is_blank = self._compass_blank_at is not None and time - self._compass_blank_at > _BLANK_S
        if "heading" in roles or ("imu" in roles and not is_blank):
            return False
        # REP 105 lets the frame "odom" point wherever the vehicle did when it started.
        frame = fields["header"]["frame_id"]
        if frame.endswith("odom") and not (self._datum or self._heading_is_named):
            self.note(
                f"the course stands in for the heading, as the frame {frame[:40]!r} of odometry may point anywhere; "
                f"if it points east, give --topic heading={topic}"
            )
            return False
        return True

    def _range_m(self, stated_m: float) -> float:
        """The user's range comes before that of the message."""
        given_m = self.options.given_range_m
        if given_m is None:
            return stated_m
        if stated_m > 0 and abs(stated_m - given_m) > 0.05 * given_m:
            self.note(f"--range-m {given_m:g} is used in place of the range that the pings state")
        return given_m

    def _both_sides(self, fields: Fields, time: float) -> list[Item]:
        range_m = self._range_m(fields["max_duration"] * SOUND_SPEED_MPS / 2)
        if not range_m:
            self.note("pings are left out whose max_duration is 0; give their range with --range-m")
            return []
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
        if name is None or not count or len(image["data"]) != count * int(name[1]):
            self.note("pings are left out that are empty, or whose data does not fit its type and count")
            return []
        sound_mps = info["sound_speed"] if 1300 < info["sound_speed"] < 1700 else SOUND_SPEED_MPS
        sample_m = sound_mps / (2 * fields["sample_rate"]) if fields["sample_rate"] > 0 else 0.0
        if not (range_m := self._range_m((fields["sample0"] + count) * sample_m)):
            self.note("pings are left out that have no sample rate; give their range with --range-m")
            return []
        start_m = range_m * fields["sample0"] / (fields["sample0"] + count)
        if not self.can_search(count, start_m, range_m):
            return []
        samples = image["data"].view((">" if image["is_bigendian"] else "<") + name)
        if SIDES[side] == "port" and self.options.port_order == "far-first":
            samples = samples[::-1]
        if name not in DTYPES or self.options.amplitude == "log":
            with np.errstate(all="ignore"):
                samples = linear(samples.astype(DTYPES.get(name, np.float32)), self.options.amplitude or "linear")
        hz = believable_hz(info["frequency"])
        return self.pairer.add(SidePing(side, time, None, samples.astype(np.float32), start_m, range_m, hz))

    def _fix(self, fields: Fields) -> Fields:
        # With a datum the odometry gives the position, which goes on under water.
        if ("status" in fields and fields["status"]["status"] < 0) or (
            self._datum and "odometry" in self.roles.values()
        ):
            return {}
        return {"lat": fields["latitude"], "lon": fields["longitude"]}

    def _odometry(self, fields: Fields) -> Fields:
        pose, speed, ned = fields["pose"]["pose"], fields["twist"]["twist"]["linear"], _is_ned(fields)
        values = {} if "speed" in self.roles.values() else {"speed_mps": math.hypot(speed["x"], speed["y"]) or None}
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
            if "odometry" not in self.roles.values():
                self.note("the IMU says that it gives no orientation")
            return {}
        return {"heading_deg": _heading_deg(fields["orientation"], _is_ned(fields))}

    def _heading(self, fields: Fields) -> Fields:
        return {"heading_deg": fields["data"]}

    def _speed(self, fields: Fields) -> Fields:
        return {"speed_mps": abs(fields["data"])}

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
