"""MAVLink messages as navigation. They are given as their fields, by pymavlink or by the JSON in an `.svlog`."""

import math
from collections.abc import Mapping
from typing import Any

from auvdetect.navigation.merging import Navigation

_NO_HEADING = 65_535
# Enumerations come as numbers, or in JSON by name.
_SUBMARINE = (12, {"type": "MAV_TYPE_SUBMARINE"})
_DOWNWARD = (25, {"type": "MAV_SENSOR_ROTATION_PITCH_270"})


class Mavlink:
    """Follows one autopilot: that of `system`, or the first to give a position. Times are seconds since its boot."""

    def __init__(self, system: int | None = None) -> None:
        self._system = system
        self._autopilot: tuple[Any, Any] | None = None
        self._dives = False
        # The time and values of the last message of each kind, and a time at which the clock has stopped.
        self._latest: dict[str, tuple[Any, dict[str, Any]]] = {}
        self._stopped_ms: Any = None

    def decode(self, kind: Any, sender: tuple[Any, Any], fields: Mapping[str, Any]) -> Navigation | None:
        """`sender` is the system and the component. A message that lacks a field is passed over."""
        if self._autopilot is None and kind == "GLOBAL_POSITION_INT" and self._system in (None, sender[0]):
            self._autopilot = sender
        if sender != self._autopilot:
            return None
        try:
            return self._decode(kind, fields)
        except (KeyError, TypeError, OverflowError):
            return None

    def _decode(self, kind: Any, fields: Mapping[str, Any]) -> Navigation | None:
        values: dict[str, Any]
        if kind == "GLOBAL_POSITION_INT":
            values = {"lat": fields["lat"] / 1e7, "lon": fields["lon"] / 1e7}
            values["speed_mps"] = math.hypot(fields["vx"], fields["vy"]) / 100 or None
            values["heading_deg"] = None if fields["hdg"] == _NO_HEADING else fields["hdg"] / 100
            # ArduSub's home is the surface. On a boat, this is only the noise of its height.
            values["depth_m"] = -fields["relative_alt"] / 1000 if self._dives else None
        elif kind == "ATTITUDE":
            values = {"heading_deg": math.degrees(fields["yaw"])}
        elif kind == "DISTANCE_SENSOR" and fields["orientation"] in _DOWNWARD:
            if not fields["min_distance"] < fields["current_distance"] < fields["max_distance"]:
                return None
            values = {"altitude_m": fields["current_distance"] / 100}
        else:
            if kind == "HEARTBEAT":
                self._dives = fields.get("mavtype", fields.get("type")) in _SUBMARINE
            return None
        return Navigation(self._time_of(kind, fields.get("time_boot_ms", 0), values), **values, source="mavlink")

    def _time_of(self, kind: str, boot_ms: Any, values: dict[str, Any]) -> float:
        """NaN once values change and the time does not, as some loggers write. A mere repeat keeps its time."""
        last_ms, last_values = self._latest.get(kind, (None, values))
        self._latest[kind] = boot_ms, values
        if boot_ms == last_ms and values != last_values:
            self._stopped_ms = boot_ms
        return math.nan if boot_ms == self._stopped_ms else boot_ms / 1000
