"""An autopilot that speaks MAVLink, and instruments that speak NMEA 0183."""

import math
import operator
from datetime import UTC, datetime
from functools import reduce

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import Swath
from firmware_sim.playback.systems.base import Sending


class Autopilot(Sending):
    def __init__(self, place: str) -> None:
        try:
            from pymavlink.dialects.v20 import common
        except ImportError:
            raise InputError("MAVLink needs the package pymavlink: pip install 'auvdetect[mavlink]'") from None
        super().__init__([place])
        self._link = common.MAVLink(None, srcSystem=1, srcComponent=1)

    def navigation(self, ping: Swath) -> None:
        link, boot_ms, heading_deg = self._link, round(ping.time[0] * 1000 + 123_456) % 2**31, ping.heading_deg[0]
        place = round(ping.lat[0] * 1e7), round(((ping.lon[0] + 180) % 360 - 180) * 1e7)
        velocity = np.nan_to_num(100 * min(ping.speed_mps[0], 300) * np.exp(1j * math.radians(heading_deg)))
        heading = 65_535 if math.isnan(heading_deg) else round(heading_deg * 100) % 36_000
        motion = round(velocity.real), round(velocity.imag), 0, heading
        messages = [link.global_position_int_encode(boot_ms, *place, 0, 0, *motion)]
        if ping.altitude_m[0] < 600:
            messages.append(
                link.distance_sensor_encode(boot_ms, 1, 65_000, round(ping.altitude_m[0] * 100), 1, 0, 25, 0)
            )
        self.outlets[0].send(b"".join(message.pack(link) for message in messages))


class Talker(Sending):
    def __init__(self, place: str) -> None:
        super().__init__([place])

    def navigation(self, ping: Swath) -> None:
        stamp = datetime.fromtimestamp(ping.time[0], UTC)
        place = f"{_minutes(ping.lat[0], 2, 'NS')},{_minutes((ping.lon[0] + 180) % 360 - 180, 3, 'EW')}"
        knots = _field(ping.speed_mps[0] * 3600 / 1852)
        sentences = [
            f"GPRMC,{stamp:%H%M%S}.{stamp.microsecond // 1000:03},A,{place},{knots},,{stamp:%d%m%y},,",
            f"HEHDT,{_field(ping.heading_deg[0])},T",
            f"SDDPT,{_field(ping.altitude_m[0])},0",
        ]
        lines = (f"${text}*{reduce(operator.xor, text.encode()):02X}\r\n" for text in sentences)
        self.outlets[0].send("".join(lines).encode())


def _field(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.2f}"


def _minutes(degrees: float, digits: int, letters: str) -> str:
    whole, millionths = divmod(round(abs(degrees) * 60e6), 60_000_000)
    return f"{whole:0{digits}}{millionths / 1e6:09.6f},{letters[int(degrees < 0)]}"
