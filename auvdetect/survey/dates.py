"""When each pass was made, and which passes are recent enough to clear the seabed as it is now."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from auvdetect.detect.passes import DAY_S, is_dated
from auvdetect.records import Coverage
from auvdetect.words import iso_time

# A ping's number, and its time in UTC seconds since 1970.
Stamp = tuple[int, float]
# A day as YYYY-MM-DD, or None for passes with no date.
Day = str | None


@dataclass(frozen=True)
class PassDates:
    """The days, in UTC and in order, of the passes that count and of those that were left out."""

    counted: tuple[Day, ...] = ()
    left_out: tuple[Day, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return {"dates": list(self.counted), "dates_left_out": list(self.left_out)}

    def facts(self) -> list[tuple[str, str]]:
        """Rows of (label, text)."""
        rows = ("Passes that count", self.counted), ("Passes left out", self.left_out)
        return [(label, days_text(days)) for label, days in rows if days]

    def lines(self) -> list[str]:
        return [f"{label}: {text}" for label, text in self.facts()]


def days_text(days: Iterable[Day]) -> str:
    return ", ".join(day or "date unknown" for day in days)


def times_of(coverage: Iterable[Coverage], stamps: Mapping[str, Iterable[Stamp]]) -> dict[Coverage, float]:
    """The time of each record whose stream has stamps. Records hold no time of their own.

    One stream may hold dives of different months. So a record with no stamp among its pings takes the older of the
    stamps on either side.
    """
    believed = {stream: _believable(own) for stream, own in stamps.items()}
    times = {}
    for record in coverage:
        if own := believed.get(record.stream):
            index = bisect_left(own, (record.first_ping,))
            is_inside = index < len(own) and own[index][0] < record.first_ping + record.pings
            around = own[index : index + 1] if is_inside else own[max(index - 1, 0) : index + 1]
            times[record] = min(time for _, time in around)
    return times


def recent_passes(
    coverage: Sequence[Coverage], times: Mapping[Coverage, float], max_age_days: float, outdated: Collection[Coverage]
) -> tuple[list[Coverage], PassDates]:
    """The records that are at most `max_age_days` older than the newest, and the days of both kinds.

    A record with no time may be of any age, so it counts only if none has one. Likewise a time that cannot be a true
    date is used only if no other can. The `outdated` never count.
    """
    known = {times[record] for record in coverage if record in times and record not in outdated}
    newest = max(filter(is_dated, known), default=max(known, default=None))
    placed_streams = {record.stream for record in coverage if record.outline}

    def counts(record: Coverage, time: float | None) -> bool:
        if record in outdated:
            return False
        if time is None:
            # A stream with no position either, such as an image, clears nothing in any case.
            return newest is None or record.stream not in placed_streams
        return newest is not None and 0 <= newest - time <= max_age_days * DAY_S

    recent = []
    days: dict[bool, set[float]] = {True: set(), False: set()}
    for record in coverage:
        time = times.get(record)
        if is_recent := counts(record, time):
            recent.append(record)
        days[is_recent].add(math.inf if time is None else time // DAY_S)
    return recent, PassDates(counted=_named(days[True]), left_out=_named(days[False]))


def _named(day_numbers: Iterable[float]) -> tuple[Day, ...]:
    texts = (iso_time(number * DAY_S) for number in sorted(day_numbers))
    return tuple(text and text[: len("YYYY-MM-DD")] for text in texts)


def _believable(stamps: Iterable[Stamp]) -> list[Stamp]:
    """In order of ping, without the stamps from before the clock was set, or from a leap of over a day and back."""
    timed = sorted(stamp for stamp in stamps if 0 < stamp[1] < math.inf)
    runs: list[list[Stamp]] = []
    for stamp in [stamp for stamp in timed if is_dated(stamp[1])] or timed:
        if len(runs) >= 2 and abs(stamp[1] - runs[-2][-1][1]) <= DAY_S < abs(stamp[1] - runs[-1][-1][1]):
            runs.pop()
        if not runs or abs(stamp[1] - runs[-1][-1][1]) > DAY_S:
            runs.append([])
        runs[-1].append(stamp)
    return [stamp for run in runs for stamp in run]
