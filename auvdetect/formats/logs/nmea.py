"""Positions in the NMEA 0183 sentences that loggers copy from a serial port."""

import re
from functools import reduce
from operator import xor

import numpy as np

from auvdetect.formats.logs.binary import Array
from auvdetect.formats.logs.packets import Packets
from auvdetect.formats.logs.pings import FIX, table_of

NMEA_RANK = 1

_SENTENCE = re.compile(rb"\$([A-Z]{2}(GGA|RMC|GLL),[ -#%-)+-~]{0,120})(?:\*([0-9A-Fa-f]{2}))?")
_POSITION = re.compile(rb",(\d\d)([0-5]\d(?:\.\d*)?),([NS]),(\d{3})([0-5]\d(?:\.\d*)?),([EW])(?=,|$)")
# The field that says whether the receiver had a fix, and its value when it had none.
_VOID = {b"GGA": (6, b"0"), b"RMC": (2, b"V"), b"GLL": (6, b"V")}


def nmea_fixes(packets: Packets, chosen: Array, times: Array) -> Array:
    """A fix for each of the `chosen` packets that holds a valid GGA, RMC or GLL sentence."""
    starts, ends = packets.starts[chosen], packets.starts[chosen] + packets.lengths[chosen]
    positions = [_position_in(packets.data[start:end]) for start, end in zip(starts, ends, strict=True)]
    x, y = np.array(positions).reshape(-1, 2).T
    return table_of(FIX, len(starts), offset=packets.first + starts, time=times, x=x, y=y, rank=NMEA_RANK)


def _position_in(text: bytes) -> tuple[float, float]:
    for body, kind, checksum in reversed(_SENTENCE.findall(text)):
        field, void = _VOID[kind]
        if body.split(b",")[field : field + 1] == [void] or (checksum and reduce(xor, body) != int(checksum, 16)):
            continue
        if match := _POSITION.search(body):
            lat, lon = (int(match[at]) + float(match[at + 1]) / 60 for at in (1, 4))
            return -lon if match[6] == b"W" else lon, -lat if match[3] == b"S" else lat
    return np.nan, np.nan
