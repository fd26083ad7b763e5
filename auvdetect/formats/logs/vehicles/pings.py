"""Single pings as the decoders give them, and packing them into swaths."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auvdetect.formats.logs.packets import Damage
from auvdetect.formats.logs.vehicles.numbering import Numbering
from auvdetect.formats.options import ReadOptions
from auvdetect.navigation.merging import Navigation
from auvdetect.records import MAX_RANGE_M, MAX_SAMPLES, Swath

PORT, STARBOARD = 0, 1
MIN_SAMPLES = 16
SOUND_SPEED_MPS = 1500.0
_MAX_CAUSES = 32


class Ping(NamedTuple):
    """Samples run near to far. A gap in `number` is pings that were lost."""

    number: int
    time: float
    port: NDArray[Any] | None
    starboard: NDArray[Any] | None
    start_m: float
    range_m: float
    frequency_hz: float
    amplitude: str


Item = Ping | Navigation


class Decoder:
    """What all decoders keep. `troubles` counts what was left out or guessed, by a cause that a user can act on."""

    def __init__(self, options: ReadOptions) -> None:
        self.options, self.damage = options, Damage()
        self.troubles: Counter[str] = Counter()
        self.numberings = [Numbering()]
        self.frequencies_hz: set[float] = set()

    def flush(self) -> list[Item]:
        """What is still held, for when the sonar pauses or its recording ends."""
        return []

    def note(self, cause: str) -> None:
        if cause in self.troubles or len(self.troubles) < _MAX_CAUSES:
            self.troubles[cause] += 1

    def can_search(self, samples: int, start_m: float, range_m: float) -> bool:
        if not MIN_SAMPLES <= samples <= MAX_SAMPLES:
            self.note(f"pings are left out that do not have {MIN_SAMPLES} to {MAX_SAMPLES} samples a side")
        elif not (start_m >= 0 and start_m + 0.5 <= range_m <= MAX_RANGE_M):
            self.note(f"pings are left out that state no range from 0.5 to {MAX_RANGE_M:g} m")
        else:
            return True
        return False


def corrected(message: Navigation, options: ReadOptions) -> Navigation:
    """With what the user has said about the navigation."""
    if options.swap_lat_lon:
        message = message._replace(lat=message.lon, lon=message.lat)
    if options.ignore_heading:
        message = message._replace(heading_deg=None)
    if options.declination_deg and message.heading_deg is not None:
        message = message._replace(heading_deg=message.heading_deg + options.declination_deg)
    return message


def swaths_of(pings: Sequence[Ping], stream: str, options: ReadOptions) -> Iterator[Swath]:
    """One swath for each unbroken run of pings at one setting."""
    for rows in _runs_of(pings):
        first = rows[0]
        sides = [None if first[at] is None else np.array([ping[at] for ping in rows]) for at in (2, 3)]
        yield Swath(
            stream=stream,
            first_ping=first.number,
            time=[ping.time for ping in rows],
            port=sides[options.swap_sides],
            starboard=sides[not options.swap_sides],
            start_m=first.start_m,
            range_m=first.range_m,
            amplitude=first.amplitude,
            geometry=options.geometry or "slant",
            ping_spacing_m=options.ping_spacing_m,
            frequency_hz=first.frequency_hz or None,
            offset_forward_m=options.offset_forward_m,
            offset_starboard_m=options.offset_starboard_m,
            layback_m=options.layback_m or 0.0,
            nav_error_m=options.nav_error_m,
        )


def _runs_of(pings: Sequence[Ping]) -> list[list[Ping]]:
    runs: list[list[Ping]] = []
    for ping in pings:
        if runs and ping.number == runs[-1][-1].number + 1 and _setting_of(ping) == _setting_of(runs[-1][-1]):
            runs[-1].append(ping)
        else:
            runs.append([ping])
    return runs


def _setting_of(ping: Ping) -> tuple[Any, ...]:
    shapes = [None if side is None else (len(side), side.dtype) for side in (ping.port, ping.starboard)]
    return *shapes, ping.start_m, ping.range_m, ping.frequency_hz, ping.amplitude


def believable_hz(hz: float) -> float:
    """0 for unknown."""
    return float(hz) if math.isfinite(hz) and 0 < hz <= 1e8 else 0.0
