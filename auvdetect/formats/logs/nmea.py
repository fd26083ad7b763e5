"""Positions in the NMEA 0183 sentences that loggers copy from a serial port."""

import re

import numpy as np

from auvdetect.formats.logs.packets import Packets
from auvdetect.formats.logs.pings import FIX, table_of
from auvdetect.formats.nmea import Nmea
from auvdetect.records import Array

# Each talker has a rank of its own, up to this, so that two never take turns.
NMEA_RANK = 1000
# A vehicle's own navigation goes on under water, and a receiver that uses several constellations is the better one.
_BEST_TALKERS = ("IN", "GN")

# A sentence lies among the binary fields of its packet.
_SENTENCE = re.compile(rb"\$[A-Z]{5},[ -#%-)+-~]{0,120}(?:\*[0-9A-Fa-f]{2})?")


def nmea_fixes(packets: Packets, chosen: Array, times: Array) -> Array:
    """A fix for each of the `chosen` packets that holds a valid GGA, RMC or GLL sentence."""
    starts, ends = packets.starts[chosen], packets.starts[chosen] + packets.lengths[chosen]
    positions = [_position_in(packets.data[start:end]) for start, end in zip(starts, ends, strict=True)]
    rank, x, y = np.array(positions).reshape(-1, 3).T
    return table_of(FIX, len(starts), offset=packets.first + starts, time=times, x=x, y=y, rank=rank)


def _position_in(text: bytes) -> tuple[int, float, float]:
    """The rank, longitude and latitude of the best talker's last position."""
    best = 0, np.nan, np.nan
    for fix in Nmea().feed(b"\n".join(_SENTENCE.findall(text)), last=True):
        if fix.lat is not None and fix.lon is not None and np.isfinite(fix.lat):
            rank = _rank_of(fix.source[-2:])
            best = (rank, fix.lon, fix.lat) if rank >= best[0] else best
    return best


def _rank_of(talker: str) -> int:
    if talker in _BEST_TALKERS:
        return NMEA_RANK - _BEST_TALKERS.index(talker)
    return 1 + 26 * (ord(talker[0]) - ord("A")) + ord(talker[1]) - ord("A")
