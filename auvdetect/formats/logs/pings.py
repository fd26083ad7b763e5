"""What every log format is decoded into, before any choice is made about it."""

import math
from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from auvdetect.formats.logs.packets import Framing

PORT, STARBOARD = 0, 1
KNOT_MPS = 1852 / 3600


class Fix(NamedTuple):
    """Time and navigation as logged; NaN where the log marks a value as absent."""

    time: float = math.nan
    x: float = math.nan
    y: float = math.nan
    projected: bool = False
    heading_deg: float = math.nan
    altitude_m: float = math.nan
    speed_mps: float = math.nan
    layback_m: float = 0.0


class Trace(NamedTuple):
    """One side of one ping, in the file's sample order. Amplitude is `samples` x 2^-`weight`.

    `band` tells the channels of one side apart, and `key` is the same for both sides of a ping. `offset` is where its
    packet begins.
    """

    band: int
    side: int
    key: Hashable
    samples: NDArray[Any]
    weight: int
    start_m: float
    range_m: float
    frequency_hz: float
    ground: bool
    fix: Fix
    offset: int = 0


Ping = tuple[Trace | None, Trace | None]


class Decoder(Framing, Protocol):
    """One log format."""

    name: str
    sonar: str
    far_first: tuple[bool, bool]
    weights_may_be_junk: bool
    applies_layback: bool
    refused: Counter[str]

    def __init__(self, path: str, head: bytes) -> None:
        """`head` is the start of the log: at least `head_bytes` of it, unless it is shorter."""

    @staticmethod
    def head_bytes(head: bytes) -> int:
        """How many bytes the file header may take, as far as these first ones tell."""

    def traces(self, packet: bytes) -> list[Trace] | None:
        """The side-scan traces of a packet, or None if it is damaged. `refused` counts those left out, by cause."""
