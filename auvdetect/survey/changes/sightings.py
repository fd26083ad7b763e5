"""The candidates of all the surveys in one table, on one map and one clock."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auvdetect.geometry import DRIFT_M, RADIUS_95, Plane
from auvdetect.records import Array, Contact, Detection
from auvdetect.survey.changes.surveys import Survey

# What is left when the navigation's drift is gone, as a standard deviation on each axis: the centre and the compass.
CENTRE_M = 0.2
CENTRE_OF_LENGTH = 0.1
COMPASS = math.radians(0.7)
ASSUMED_PERIOD_S = 0.05
# By this time the drift has forgotten itself, so a longer pause is cut to it.
PAUSE_S = 600.0
# Farther from the survey than this, the map is no longer true, and nothing can be shared.
REACH_M = 300_000.0

ROW = np.dtype(
    [("survey", "i8"), ("track", "i8"), ("place", "c16")]
    + [(name, "f8") for name in ("clock_s", "ping", "score", "margin", "own_m", "radius_m")]
)


@dataclass(frozen=True)
class Sightings:
    """`rows` are in order of `clock_s`, on which each track (a stream, or a list) has a stretch of its own.

    `margin` is the score over its survey's threshold, `own_m` the error that alignment cannot take out, and
    `radius_m` the stated 95% radius. `records` has each row's record, and `tracks` the rows of each survey's streams.
    """

    rows: Array
    records: list[Detection | Contact]
    tracks: dict[tuple[int, str | None], slice]

    @classmethod
    def of(cls, surveys: Sequence[Survey], local: Plane) -> "Sightings":
        parts, start_s = [np.zeros(0, ROW)], 0.0
        records: list[Detection | Contact] = []
        tracks: dict[tuple[int, str | None], slice] = {}
        for number, survey in enumerate(surveys):
            for stream, found in _streams(survey).items():
                rows = _rows(found, survey.threshold, local)
                kept = np.flatnonzero(abs(rows["place"]) < REACH_M)
                if len(rows := rows[kept]):
                    rows["survey"], rows["track"] = number, len(tracks)
                    rows["clock_s"] += start_s - rows["clock_s"][0]
                    start_s = rows["clock_s"][-1] + PAUSE_S
                    tracks[number, stream] = slice(len(records), len(records) + len(rows))
                    parts.append(rows)
                    records += [found[index] for index in kept]
        return cls(np.concatenate(parts), records, tracks)


def _streams(survey: Survey) -> dict[str | None, list[Any]]:
    if not survey.candidates:
        placed = [contact for contact in survey.contacts if contact.lat is not None]
        return {None: sorted(placed, key=lambda contact: contact.first_time or 0.0)} if placed else {}
    streams: dict[str | None, list[Any]] = defaultdict(list)
    for seen in sorted(survey.candidates, key=lambda seen: seen.ping):
        if seen.lat is not None:
            streams[seen.stream].append(seen)
    return streams


def _rows(found: list[Any], threshold: float, local: Plane) -> Array:
    def column(name: str, default: float = math.nan) -> Array:
        return np.nan_to_num(np.array([getattr(item, name, None) for item in found], float), nan=default)

    rows = np.zeros(len(found), ROW)
    x, y = local.to_m(column("lon"), column("lat"))
    rows["place"].real, rows["place"].imag = x, y
    rows["ping"], rows["score"] = column("ping"), column("score")
    rows["margin"] = np.nan_to_num(rows["score"] - threshold, posinf=0.0) if math.isfinite(threshold) else 0.0
    rows["radius_m"] = column("position_error_m", DRIFT_M).clip(0.1, 100)
    centre_m = np.hypot(CENTRE_M, CENTRE_OF_LENGTH * column("length_m", 1.0).clip(0, 5))
    rows["own_m"] = np.hypot(centre_m, COMPASS * column("ground_range_m", 20.0))
    if isinstance(found[0], Contact):
        times = column("first_time")
        steps_s = np.nan_to_num(np.diff(times))
        # The drift of its first pass explains a contact only if it was seen once, and at a known time.
        blurred = (column("looks", 1) > 1) | np.isnan(times)
        rows["own_m"] = np.hypot(rows["own_m"], blurred * rows["radius_m"] / RADIUS_95)
    else:
        steps_s = _steps_s(np.diff(column("time")), np.diff(rows["ping"]))
    rows["clock_s"] = np.cumsum([0, *steps_s.clip(0, PAUSE_S)])
    return rows


def _steps_s(seconds: Array, pings: Array) -> Array:
    """From the ping numbers, which no clock can upset; but a pause in the pinging counts too."""
    periods = abs(seconds[pings >= 10] / pings[pings >= 10])
    period_s = float(np.median(periods[periods > 0])) if (periods > 0).any() else ASSUMED_PERIOD_S
    return np.where(seconds > pings * period_s + 5, seconds, pings * period_s)
