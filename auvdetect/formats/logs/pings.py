"""What every log format is decoded into, before any choice is made about it.

All of it is held in tables with a row for each packet or trace, since Python is too slow to visit every ping.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np

from auvdetect.formats.logs.binary import SAMPLE_BYTES, runs_of, samples_at
from auvdetect.formats.logs.packets import Framing, Packets
from auvdetect.records import Array

PORT, STARBOARD = 0, 1
KNOT_MPS = 1852 / 3600
MAX_WEIGHT = 40

# As logged, and NaN where the log has none. Unless `projected`, x is the longitude.
_MEASURED = ("time", "x", "y", "heading_deg", "altitude_m", "depth_m", "speed_mps", "cable_m")
_COMMON = [("offset", "i8"), ("projected", "?"), *((name, "f8") for name in _MEASURED)]

# A packet that holds navigation alone. Where several kinds give positions, only that of the highest `rank` is used.
# `arrived` is the time of the first trace after it, and infinite until there is one.
FIX = np.dtype([*_COMMON, ("rank", "i8"), ("arrived", "f8")], align=True)

# One side of one ping, whose packets begin at `offset` and `last_offset` in the log.
TRACE = np.dtype(
    [
        *_COMMON,
        ("last_offset", "i8"),
        ("buffer", "i8"),  # which of `Traces.buffers` holds the samples, in the file's order
        ("at", "i8"),  # and where
        ("count", "i8"),
        ("encoding", "i8"),
        ("weight", "i8"),  # amplitude is the sample x 2^-weight
        ("band", "i8"),  # tells the channels of one side apart
        ("side", "i8"),
        ("key", "i8"),  # the same for both sides of a ping
        ("number", "i8"),  # the sonar's own count of its pings
        ("part", "i8"),  # above 1 for a packet that continues the one before
        ("start_m", "f8"),
        ("range_m", "f8"),
        ("frequency_hz", "f8"),
        ("layback_m", "f8"),
        ("offset_forward_m", "f8"),  # from the logged position to the tow point, where the log says
        ("offset_starboard_m", "f8"),
        ("ship_x", "f8"),  # where the log has a position for the towing vessel as well
        ("ship_y", "f8"),
        ("fix_lag_s", "f8"),  # how far the clock of a navigation packet is out, where that could not be made good
        ("ground", "?"),
        ("own_position", "?"),  # the log says that the position is the sonar's, with layback and offsets applied
        ("unflagged", "?"),  # the navigation lacks the validity flags that should vouch for it
    ],
    align=True,
)

_BLANK = {FIX: np.zeros(1, FIX), TRACE: np.zeros(1, TRACE)}
for _name in _MEASURED:
    _BLANK[FIX][_name] = _BLANK[TRACE][_name] = math.nan
_BLANK[FIX]["arrived"] = math.inf
_BLANK[TRACE]["ship_x"] = _BLANK[TRACE]["ship_y"] = math.nan
_buffer_numbers = count()


def table_of(dtype: np.dtype[Any], rows: int, **columns: Any) -> Array:
    """A table of `FIX` or `TRACE` rows. A measurement that is not given is unknown, and anything else is 0."""
    table = _BLANK[dtype].repeat(rows)
    for name, values in columns.items():
        table[name] = values
    return table


def stacked(tables: Sequence[Array]) -> Array:
    """`np.concatenate`, which is several times slower on rows with named fields than on plain bytes."""
    dtype, rows = tables[0].dtype, sum(map(len, tables))
    return np.ndarray((rows, *tables[0].shape[1:]), dtype, bytearray().join(table.tobytes() for table in tables))


NO_FIXES = table_of(FIX, 0)


class Traces:
    """A table of `TRACE` rows, with the bytes that hold their samples."""

    def __init__(self, table: Array, buffers: dict[int, bytes]) -> None:
        self.table, self.buffers = table, buffers

    @classmethod
    def within(cls, data: bytes, table: Array) -> "Traces":
        """Traces whose samples all lie in `data`."""
        table["buffer"] = number = next(_buffer_numbers)
        return cls(table, {number: data})

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> Array:
        return self.table[column]

    def __add__(self, other: "Traces") -> "Traces":
        """Both, without the bytes that the first no longer needs."""
        if not (len(self) and len(other)):
            return self if len(self) else other
        needed = {number: self.buffers[number] for number in set(self["buffer"].ravel().tolist())}
        return Traces(stacked([self.table, other.table]), needed | other.buffers)

    def take(self, rows: Array | slice) -> "Traces":
        """By a slice, a mask or row numbers."""
        if isinstance(rows, slice):
            return Traces(self.table[rows], self.buffers)
        return Traces(self.table.take(rows.nonzero()[0] if rows.dtype == bool else rows, axis=0), self.buffers)

    @property
    def sample_bytes(self) -> Array:
        return SAMPLE_BYTES[self["encoding"]]

    def samples(self, *alike: Array) -> Iterator[tuple[slice, Array]]:
        """The samples as stored, for each run of rows that can be read together and agree in the columns `alike`."""
        buffer, at, count, encoding = (self.table[name] for name in ("buffer", "at", "count", "encoding"))
        for run in runs_of(buffer, count, encoding, *alike):
            first = run.start
            yield run, samples_at(self.buffers[buffer[first]], at[run], int(count[first]), int(encoding[first]))


NO_TRACES = Traces(table_of(TRACE, 0), {})


class Decoded(NamedTuple):
    """Traces and fixes are in the log's order. `damaged` lists packets by their place in the batch."""

    traces: Traces
    fixes: Array
    damaged: list[int]


class Decoder(Framing, Protocol):
    """One log format. `refused` counts the traces that were left out, by cause."""

    name: str
    sonar: str
    far_first: tuple[bool, bool]
    weights_may_be_junk: bool
    splits_traces: bool
    refused: Counter[str]

    def __init__(self, path: str, head: bytes) -> None:
        """`head` is the start of the log: at least `head_bytes` of it, unless it is shorter."""

    @staticmethod
    def head_bytes(head: bytes) -> int:
        """How many bytes the file header may take, as far as these first ones tell."""

    def decode(self, packets: Packets) -> Decoded:
        """What a packet gives never depends on the others in its batch."""


def in_order(fixes: Sequence[Array]) -> Array:
    """Several tables of fixes as one, in the log's order."""
    table = stacked([NO_FIXES, *fixes])
    return table.take(np.argsort(table["offset"], kind="stable"))
