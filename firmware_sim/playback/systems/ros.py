"""A ROS 2 vehicle: a `RawSonarImage` topic for each side, with `NavSatFix`, `Imu` and `Range`."""

import math
import time
from typing import Any

from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.records import SIDES, Swath
from firmware_sim.playback.systems.base import PATIENCE_S, System

_TOPICS = {
    **{f"/sidescan/{side}": cdr.RAW_SONAR_IMAGE for side in SIDES},
    "/fix": cdr.NAV_SAT_FIX,
    "/imu": cdr.IMU,
    "/altimeter": cdr.RANGE,
}
_STILL, _UNKNOWN = dict.fromkeys("xyz", 0.0), [0.0] * 9


class RosVehicle(System):
    """It stays on this computer, unless CYCLONEDDS_URI says otherwise."""

    def __init__(self, domain: str, navigates: bool) -> None:
        try:
            from auvdetect.bridges import dds
        except ImportError:
            raise InputError("ros2 needs the package cyclonedds: pip install 'auvdetect[ros2]'") from None
        if domain not in map(str, range(233)):
            raise InputError(f"--at must be a DDS domain from 0 to 232, not {domain!r}")
        self._node = dds.Node(int(domain), dds.configuration(None, None))
        self._topics = list(_TOPICS)[: None if navigates else 2]
        for topic in self._topics:
            self._node.advertise(topic, _TOPICS[topic])

    def wait_for_bridge(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not all(map(self._node.is_read, self._topics[:2])):
            if time.monotonic() > deadline:
                raise InputError(f"no bridge subscribed within {PATIENCE_S:g} s")
            time.sleep(0.05)
        time.sleep(0.3)  # For the other topics.

    def ping(self, ping: Swath) -> None:
        info = {"frequency": ping.frequency_hz or 0.0, "sound_speed": 1500.0, "tx_beamwidths": [], "rx_beamwidths": []}
        fields = {"header": _header(ping), "ping_info": info, "sample_rate": 750.0 * ping.samples / ping.range_m}
        fields |= {"samples_per_beam": ping.samples, "sample0": 0, "tx_delays": [], "tx_angles": [], "rx_angles": []}
        for side in SIDES:
            image = {"is_bigendian": False, "dtype": 2, "beam_count": 1, "data": getattr(ping, side).tobytes()}
            self._node.publish(f"/sidescan/{side}", fields | {"image": image})

    def navigation(self, ping: Swath) -> None:
        header, half_yaw = {"header": _header(ping)}, math.radians(90 - ping.heading_deg[0]) / 2
        fix = {
            "status": {"status": 0, "service": 1},
            "latitude": ping.lat[0],
            "longitude": ping.lon[0],
            "altitude": 0.0,
        }
        self._node.publish("/fix", header | fix | {"position_covariance": _UNKNOWN, "position_covariance_type": 0})
        imu = {"orientation": _STILL | {"z": math.sin(half_yaw), "w": math.cos(half_yaw)}}
        imu |= {"angular_velocity": _STILL, "linear_acceleration": _STILL}
        self._node.publish("/imu", header | imu | {f"{name}_covariance": _UNKNOWN for name in imu})
        beam = {"radiation_type": 0, "field_of_view": 0.1, "min_range": 0.1, "max_range": 500.0}
        self._node.publish("/altimeter", header | beam | {"range": ping.altitude_m[0]})

    def close(self) -> None:
        self._node.close()


def _header(ping: Swath) -> dict[str, Any]:
    seconds, microseconds = divmod(round(ping.time[0] * 1e6), 10**6)
    return {"stamp": {"sec": seconds % 2**31, "nanosec": 1000 * microseconds}, "frame_id": "base_link"}
