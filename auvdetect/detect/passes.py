"""What one pass is: a sonar's run past a place, until the vehicle turns away and could come back.

Looks, chances and clearance all count passes. Records hold no pass number, so a pass is worked out from what they do
hold, and one stream's pings never share a pass with another's.

- `same_pass` judges two visits to one place, by whether there was time between them to leave and return.
- `number_passes` cuts a whole track into passes, at its turns.
"""

import time
from collections.abc import Iterable
from typing import NamedTuple

from auvdetect.geometry import turn_deg
from auvdetect.records import Coverage, Detection

# No vehicle leaves a place and comes back to it in less time than this, or, where there is no clock, in fewer pings.
PASS_S = 20.0
PASS_PINGS = 200
# Pings this close together are on one pass whatever the clock says, as it may have been reset between them.
CLOCK_JUMP_PINGS = 30
# A track that heads further than this from the start of its pass has begun another.
PASS_TURN_DEG = 60.0

DAY_S = 86_400.0
# A clock that was never set counts up from 1970, from 1980 or from the first day of 2000.
_YEAR_1990_S = 631_152_000.0
_YEAR_2000_S = 946_684_800.0


def is_dated(time_s: float) -> bool:
    """Whether a time can be a true date. This computer's own clock may be slow, so it may lie up to a year ahead."""
    return _YEAR_1990_S <= time_s <= time.time() + 365 * DAY_S and not 0 <= time_s - _YEAR_2000_S < 7 * DAY_S


class Visit(NamedTuple):
    """The pings, from first to last inclusive, at which a stream saw a place. `time` is in seconds, or None."""

    stream: str
    first_ping: int
    last_ping: int
    time: float | None = None

    @classmethod
    def of_detection(cls, detection: Detection) -> "Visit":
        return cls(detection.stream, detection.ping, detection.ping, detection.time)

    @classmethod
    def of_coverage(cls, record: Coverage) -> "Visit":
        return cls(record.stream, record.first_ping, record.first_ping + record.pings - 1)


def same_pass(a: Visit, b: Visit) -> bool:
    """Whether two visits to one place were made on one pass."""
    if a.stream != b.stream:
        return False
    pings_apart = max(a.first_ping - b.last_ping, b.first_ping - a.last_ping)
    if pings_apart <= CLOCK_JUMP_PINGS:
        return True
    # Equal times at different pings show a clock that has stopped.
    if a.time is None or b.time is None or a.time == b.time:
        return pings_apart <= PASS_PINGS
    return same_pass_by_time(a.time, b.time)


def same_pass_by_time(a_s: float, b_s: float) -> bool:
    """`same_pass` for two moments on one clock that is known to run steadily."""
    return abs(a_s - b_s) <= PASS_S


def number_passes(streams: Iterable[str], headings_deg: Iterable[float | None]) -> list[int]:
    """The pass number, from 1, of each piece of track. The pieces must be sorted by stream and then by ping.

    A piece whose heading is None stays on the pass of the piece before it. The headings may have any zero and run
    either way round.
    """
    numbers = []
    number = 0
    pass_stream: str | None = None
    pass_heading_deg: float | None = None
    for stream, heading_deg in zip(streams, headings_deg, strict=True):
        if stream != pass_stream or _has_turned(pass_heading_deg, heading_deg):
            number += 1
            pass_stream = stream
            pass_heading_deg = None
        if pass_heading_deg is None:
            pass_heading_deg = heading_deg
        numbers.append(number)
    return numbers


def _has_turned(from_deg: float | None, to_deg: float | None) -> bool:
    if from_deg is None or to_deg is None:
        return False
    return abs(turn_deg(from_deg, to_deg)) > PASS_TURN_DEG
