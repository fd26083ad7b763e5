"""The detections of all the surveys in one table, on one map and one clock."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import DRIFT_M, RADIUS_95, Plane
from auvdetect.records import Array, Contact, Detection
from auvdetect.survey.survey import Survey

# Surveys are numbered: the current one is 0, and its baselines follow.
CURRENT = 0
# Farther from its origin than this, the map is no longer true, so what lies there is left out.
MAP_RADIUS_M = 300_000.0

# The errors that remain once drift is removed, as standard deviations on each axis: where on the object the detection
# fell, which grows with the object's length, and the compass, which grows with range.
CENTRE_SIGMA_M = 0.2
CENTRE_SIGMA_PER_LENGTH = 0.1
HEADING_SIGMA_RAD = math.radians(0.7)

# For records that do not state these.
ASSUMED_LENGTH_M = 1.0
ASSUMED_RANGE_M = 20.0
ASSUMED_PING_PERIOD_S = 0.05
# A time step this much longer than its pings account for is a pause in the pinging.
MIN_PAUSE_S = 5.0
# Drift is uncorrelated after 600 s, so longer pauses are capped, and tracks are laid this far apart on the clock.
MAX_PAUSE_S = 600.0

Record = Detection | Contact


class View(NamedTuple):
    """Where a place shows in the recordings of survey number `survey`."""

    survey: int
    stream: str
    side: str
    ping: int
    ground_range_m: float


@dataclass(frozen=True)
class Observations:
    """N observations of objects: each is a detection, or a contact where a survey is only a list of contacts.

    A track is one stream of one survey, or one list. The tracks are laid end to end on an artificial clock, so that a
    time alone says which track it is on, and one function of time can hold the drift of them all. Observations are in
    order of that clock. Throughout this package, a "row" is an index into this table.

    records: N detections or contacts.
    tracks: the rows of each (survey number, stream). A list's stream is None.
    survey: (N,) int, the survey's number.
    place: (N,) complex, east + i north in metres, as logged.
    clock_s: (N,) time on the artificial clock.
    ping: (N,) ping number; NaN for a contact.
    score: (N,) the detector's score; NaN if a list does not give it.
    score_margin: (N,) score minus the survey's threshold; 0 if either is unknown.
    sigma_m: (N,) the error that registration cannot remove, as a standard deviation on each axis.
    radius_m: (N,) the stated 95% radius of the position, which includes the drift.
    """

    records: list[Record]
    tracks: dict[tuple[int, str | None], slice]
    survey: Array
    place: Array
    clock_s: Array
    ping: Array
    score: Array
    score_margin: Array
    sigma_m: Array
    radius_m: Array

    def __len__(self) -> int:
        return len(self.records)

    @property
    def is_current(self) -> Array:
        """(N,) bool: of the current survey, and not of a baseline."""
        return np.asarray(self.survey == CURRENT)

    @property
    def is_strong(self) -> Array:
        """(N,) bool: at or over its survey's threshold."""
        return self.score_margin >= 0

    def view(self, row: int) -> View | None:
        """Where the observation shows in its recording. None for a contact of a list."""
        record = self.records[row]
        if not isinstance(record, Detection) or record.ground_range_m is None:
            return None
        return View(int(self.survey[row]), record.stream, record.side, record.ping, record.ground_range_m)


def gather_observations(surveys: Sequence[Survey], plane: Plane) -> Observations:
    """The table of all that `surveys` saw on the map `plane`. The current survey comes first."""
    records: list[Record] = []
    tracks: dict[tuple[int, str | None], slice] = {}
    numbers: list[int] = []
    clock_s: list[float] = []
    for number, survey in enumerate(surveys):
        for stream, track in _tracks_of(survey).items():
            on_map = np.flatnonzero(abs(_places(track, plane)) < MAP_RADIUS_M)
            if len(on_map) == 0:
                continue
            elapsed_s = _elapsed_s(track)[on_map]
            start_s = clock_s[-1] + MAX_PAUSE_S if clock_s else 0.0
            tracks[number, stream] = slice(len(records), len(records) + len(on_map))
            records += [track[index] for index in on_map]
            numbers += [number] * len(on_map)
            clock_s += (elapsed_s + (start_s - elapsed_s[0])).tolist()

    score = _column(records, "score")
    threshold = np.array([surveys[number].threshold for number in numbers], float)
    radius_m = _column(records, "position_error_m", DRIFT_M).clip(0.1, 100)
    return Observations(
        records=records,
        tracks=tracks,
        survey=np.array(numbers, int),
        place=_places(records, plane),
        clock_s=np.array(clock_s, float),
        ping=_column(records, "ping"),
        score=score,
        score_margin=np.nan_to_num(score - threshold, nan=0.0, posinf=0.0, neginf=0.0),
        sigma_m=_residual_sigma_m(records, radius_m),
        radius_m=radius_m,
    )


def _tracks_of(survey: Survey) -> dict[str | None, list[Record]]:
    """The records that have a position, by stream and in the order in which they were seen."""
    tracks: dict[str | None, list[Record]] = defaultdict(list)
    if survey.candidates:
        for detection in sorted(survey.candidates, key=lambda detection: detection.ping):
            if detection.lat is not None:
                tracks[detection.stream].append(detection)
    else:
        for contact in sorted(survey.contacts, key=lambda contact: contact.first_time or 0.0):
            if contact.lat is not None:
                tracks[None].append(contact)
    return tracks


def _column(records: Sequence[Record], name: str, default: float = math.nan) -> Array:
    """(N,) one field of the records, with `default` where it is unknown or the record has no such field."""
    values = np.array([getattr(record, name, None) for record in records], float)
    return np.nan_to_num(values, nan=default)


def _places(records: Sequence[Record], plane: Plane) -> Array:
    """(N,) complex, east + i north in metres. Infinite on the far side of the globe."""
    places = np.zeros(len(records), complex)
    places.real, places.imag = plane.to_m(_column(records, "lon"), _column(records, "lat"))
    return places


def _residual_sigma_m(records: Sequence[Record], radius_m: Array) -> Array:
    """(N,) the error that registration cannot remove. `radius_m` is each record's stated 95% radius."""
    length_m = _column(records, "length_m", ASSUMED_LENGTH_M).clip(0, 5)
    centre_sigma_m = np.hypot(CENTRE_SIGMA_M, CENTRE_SIGMA_PER_LENGTH * length_m)
    sigma_m = np.hypot(centre_sigma_m, HEADING_SIGMA_RAD * _column(records, "ground_range_m", ASSUMED_RANGE_M))

    # The drift at one moment corrects a contact only if it was seen once, and at a known time.
    keeps_drift = np.array(
        [isinstance(record, Contact) and (record.looks > 1 or record.first_time is None) for record in records], bool
    )
    return np.hypot(sigma_m, keeps_drift * radius_m / RADIUS_95)


def _elapsed_s(track: Sequence[Record]) -> Array:
    """(N,) the time of each record since the track's first. It never runs backward, and long pauses are capped."""
    if isinstance(track[0], Contact):
        steps_s = np.nan_to_num(np.diff(_column(track, "first_time")))
    else:
        steps_s = _steps_from_pings_s(np.diff(_column(track, "time")), np.diff(_column(track, "ping")))
    return np.cumsum([0.0, *steps_s.clip(0, MAX_PAUSE_S)])


def _steps_from_pings_s(logged_steps_s: Array, ping_steps: Array) -> Array:
    """(N-1,) the time between detections, counted in pings, which no jump of the sonar's clock can upset.

    The logged time is used only where it shows a pause in the pinging.
    """
    long_enough = ping_steps >= 10  # Over fewer pings, a coarse clock gives a poor period.
    periods_s = abs(logged_steps_s[long_enough] / ping_steps[long_enough])
    periods_s = periods_s[periods_s > 0]
    period_s = float(np.median(periods_s)) if len(periods_s) else ASSUMED_PING_PERIOD_S
    counted_steps_s = ping_steps * period_s
    return np.where(logged_steps_s > counted_steps_s + MIN_PAUSE_S, logged_steps_s, counted_steps_s)
