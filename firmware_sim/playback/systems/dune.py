"""DUNE's `SonarData` and `EstimatedState`."""

import math
import struct

import numpy as np
from fastcrc import crc16

from auvdetect.errors import InputError
from auvdetect.records import Swath
from firmware_sim.playback.systems.base import Sending

_SYSTEM = 0x001E
_MOST_SAMPLES = 16_000


class Dune(Sending):
    def __init__(self, place: str) -> None:
        super().__init__([place], 6006)

    def ping(self, ping: Swath) -> None:
        assert ping.port is not None and ping.starboard is not None
        if ping.samples > _MOST_SAMPLES:
            raise InputError(f"an IMC packet holds at most {_MOST_SAMPLES} samples a side")
        # The range goes in whole metres, so the samples are stretched to fit.
        range_m = max(math.floor(ping.range_m + 0.05), 1)
        at = ((np.arange(ping.samples) + 0.5) * range_m / ping.range_m).astype(int).clip(0, ping.samples - 1)
        data = ping.port[0, at[::-1]].tobytes() + ping.starboard[0, at].tobytes()
        fields = struct.pack("<BIHHBfHH", 0, round(ping.frequency_hz or 0), 0, range_m, 16, 1.0, 0, len(data))
        self._send(276, ping.time[0], fields + data)

    def navigation(self, ping: Swath) -> None:
        yaw, speed = math.radians(ping.heading_deg[0]), np.nan_to_num(ping.speed_mps[0])
        below = np.nan_to_num([np.nan if ping.depth_m is None else ping.depth_m[0], ping.altitude_m[0]], nan=-1)
        place = math.radians(ping.lat[0]), math.radians(ping.lon[0])
        motion = yaw, speed, speed * math.cos(yaw), speed * math.sin(yaw)
        self._send(350, ping.time[0], struct.pack("<2d24x2f8x2f16x2f", *place, *motion, *below))

    def _send(self, kind: int, time: float, payload: bytes) -> None:
        packet = struct.pack("<3HdHBHB", 0xFE54, kind, len(payload), time, _SYSTEM, 1, 0xFFFF, 0xFF) + payload
        self.outlets[0].send(packet + crc16.arc(packet).to_bytes(2, "little"))
