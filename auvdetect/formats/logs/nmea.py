"""Positions in the NMEA 0183 sentences that loggers copy from a serial port."""

import re

import numpy as np

from auvdetect.formats.logs.packets import Packets
from auvdetect.formats.logs.pings import FIX, table_of
from auvdetect.formats.nmea import Nmea
from auvdetect.records import Array

NMEA_RANK = 1

# A sentence lies among the binary fields of its packet.
_SENTENCE = re.compile(rb"\$[A-Z]{5},[ -#%-)+-~]{0,120}(?:\*[0-9A-Fa-f]{2})?")


def nmea_fixes(packets: Packets, chosen: Array, times: Array) -> Array:
    """A fix for each of the `chosen` packets that holds a valid GGA, RMC or GLL sentence."""
    starts, ends = packets.starts[chosen], packets.starts[chosen] + packets.lengths[chosen]
    positions = [_position_in(packets.data[start:end]) for start, end in zip(starts, ends, strict=True)]
    x, y = np.array(positions).reshape(-1, 2).T
    return table_of(FIX, len(starts), offset=packets.first + starts, time=times, x=x, y=y, rank=NMEA_RANK)


def _position_in(text: bytes) -> tuple[float, float]:
    for fix in reversed(Nmea().feed(b"\n".join(_SENTENCE.findall(text)), last=True)):
        if fix.lat is not None and fix.lon is not None and np.isfinite(fix.lat):
            return fix.lon, fix.lat
    return np.nan, np.nan
