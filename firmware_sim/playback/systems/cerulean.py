"""A pair of Omniscan 450s, which are pinging already."""

import struct

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import Swath
from firmware_sim.playback.systems.base import Sending

_MOST_SAMPLES = 32_000


class Omniscans(Sending):
    """The first place is port's. Each side has its own counter and its own time of power-up."""

    def __init__(self, places: list[str]) -> None:
        super().__init__(places, 51_200, "tcp")

    def ping(self, ping: Swath) -> None:
        if ping.samples > _MOST_SAMPLES:
            raise InputError(f"a Ping frame holds at most {_MOST_SAMPLES} samples")
        for channel, (outlet, echoes) in enumerate(zip(self.outlets, (ping.port, ping.starboard), strict=False)):
            assert echoes is not None
            decibels = 20 * np.log10(np.maximum(echoes[0], 1.0))
            low, high = decibels.min(), decibels.max() + 0.01
            results = np.round((decibels - low) / (high - low) * 65_535).astype("<u2")
            count, time_ms = (
                (ping.first_ping + 60 * channel) % 2**32,
                round(ping.time[0] * 1000 + 7000 * channel) % 2**31,
            )
            payload = struct.pack("<5I", count, 0, round(ping.range_m * 1000), time_ms, 450_000)
            payload += struct.pack(
                "<3HBx6f", 4, ping.samples, 15_000, channel, 6e-5, 1, high, low, 180 * channel - 90, 0
            )
            frame = b"BR" + struct.pack("<HH2x", len(payload) + results.nbytes, 2198) + payload + results.tobytes()
            outlet.send(frame + struct.pack("<H", sum(frame) % 65_536))
