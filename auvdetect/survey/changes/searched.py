"""Whether a survey searched a place well, allowing for the error that remains after registration."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from auvdetect.geometry import Plane
from auvdetect.records import Array, Coverage
from auvdetect.survey.changes.observations import MAP_RADIUS_M, View
from auvdetect.survey.changes.pairs import as_points
from auvdetect.survey.changes.registration import Registration
from auvdetect.survey.clearance.bands import Bands, corners_of, cross, polygons_of
from auvdetect.survey.survey import Survey

# A pass searched well if it would have reported a mine at least this often. Weak detections only raise that.
MIN_PD = 0.5
# The seabed must be searched for this many standard deviations of the remaining error to every side of the place.
MARGIN_SIGMAS = 1.5
EAST_WEST_NORTH_SOUTH = (1, -1, 1j, -1j)
# A band whose stream has no observations takes the drift of the nearest contact, which adds this error.
BORROWED_DRIFT_SIGMA_M = 1.0
# Bands are looked for this far beyond the largest drift, to leave room for the margin.
SEARCH_SLACK_M = 20.0
# Stands for the Pd at a place that a band does not hold.
OUTSIDE = -1.0
# Each band is registered by itself, which opens cracks between them. Widening the bands by this closes those.
CRACK_M = 0.1


class RegisteredCoverage:
    """The searched bands of survey number `survey`, which can be asked about the places of other surveys' rows.

    The bands stay where they were logged. Each place is moved to where this survey's navigation would have logged it.
    """

    def __init__(self, coverage: Iterable[Coverage], survey: int, registration: Registration, plane: Plane) -> None:
        self._survey = survey
        self._registration = registration
        self._own_rows = np.flatnonzero(registration.observations.survey == survey)
        self._records = _searched_on_map(coverage, plane)
        self._bands = Bands.of(self._records, plane)
        self._outlines = polygons_of(self._bands.corners)

    def look_up(self, rows: Array) -> tuple[Array, list[View | None]]:
        """For N rows: (N,) bool, whether the place was searched well; and the best view of it, if any band holds it."""
        # From here on, arrays have one entry for each pair of a place and a band near it.
        place_index, bands = self._bands_near(self._registration.place[rows])
        logged, sigma_m = self._as_logged(rows[place_index], bands)

        def in_any_band(holds: Array) -> Array:
            return np.isin(np.arange(len(rows)), place_index[holds])

        pd = self._pd_at(bands, logged)
        searched_well = in_any_band(pd >= MIN_PD)
        # The margin need only be searched, at any Pd: Pd changes smoothly, but a band ends.
        for direction in EAST_WEST_NORTH_SOUTH:
            margin_pd = self._pd_at(bands, logged + MARGIN_SIGMAS * sigma_m * direction)
            searched_well &= in_any_band(margin_pd != OUTSIDE)

        views: list[View | None] = [None] * len(rows)
        pings, ranges_m = self._ping_and_range(bands, logged)
        for pair in np.argsort(pd, kind="stable"):  # The highest Pd comes last, and so stays.
            if pd[pair] != OUTSIDE:
                record = self._records[bands[pair]]
                view = View(self._survey, record.stream, record.side, round(pings[pair]), float(ranges_m[pair]))
                views[place_index[pair]] = view
        return searched_well, views

    def registered_corners(self) -> Array:
        """(bands, 4) complex: the outlines, with the drift removed."""
        corners = self._bands.corners
        if len(self._own_rows) == 0 or len(corners) == 0:
            return corners
        clock_s, _ = self._passing_times(np.arange(len(corners)), corners.mean(axis=1))
        return np.asarray(corners - self._registration.drift.at(clock_s)[:, None])

    def _bands_near(self, places: Array) -> tuple[Array, Array]:
        """(P,) indices of places and (P,) indices of bands, for all the pairs that drift could bring together."""
        radius_m = float(abs(self._registration.drift.offsets).max()) + SEARCH_SLACK_M
        points = shapely.points(as_points(places))
        place_index, bands = shapely.STRtree(self._outlines).query(points, "dwithin", distance=radius_m)
        return place_index, bands

    def _as_logged(self, rows: Array, bands: Array) -> tuple[Array, Array]:
        """Where the pass of `bands[i]` would have logged the place of `rows[i]`.

        Returns (P,) complex places, and their (P,) standard deviation on each axis, in metres.
        """
        observations, drift = self._registration.observations, self._registration.drift
        registered = self._registration.place[rows]
        if len(self._own_rows) == 0:
            # The survey saw nothing, so its drift is unknown. A 95% radius is about two standard deviations.
            return registered, np.hypot(observations.radius_m[rows], self._bands.error_m[bands]) / 2

        # Which ping passed the place depends on the drift, and the drift on the ping. Two rounds settle it.
        logged = registered
        for _ in range(2):
            clock_s, is_borrowed = self._passing_times(bands, logged)
            logged = registered + drift.at(clock_s)
        drift_sigma_m = drift.relative_sigma_m(observations.clock_s[rows], clock_s)
        return logged, np.hypot(drift_sigma_m, BORROWED_DRIFT_SIGMA_M * is_borrowed)

    def _passing_times(self, bands: Array, logged: Array) -> tuple[Array, Array]:
        """(P,) when each band passed its place, on the common clock; and (P,) bool, whether that time is borrowed.

        A stream with no observations is not on the clock, so it borrows the time of the survey's nearest one.
        """
        observations = self._registration.observations
        pings, _ = self._ping_and_range(bands, logged)
        streams = np.array([record.stream for record in self._records])[bands]
        clock_s = np.full(len(bands), np.nan)
        for stream in set(streams.tolist()):
            track = observations.tracks.get((self._survey, stream))
            if track is not None:
                in_stream = streams == stream
                clock_s[in_stream] = np.interp(pings[in_stream], observations.ping[track], observations.clock_s[track])

        is_borrowed = np.isnan(clock_s)
        if is_borrowed.any():
            _, nearest = KDTree(as_points(observations.place[self._own_rows])).query(as_points(logged[is_borrowed]))
            clock_s[is_borrowed] = observations.clock_s[self._own_rows[nearest]]
        return clock_s, is_borrowed

    def _pd_at(self, bands: Array, logged: Array) -> Array:
        """(P,) the Pd of each band at its place, or OUTSIDE."""
        inside = shapely.intersects_xy(self._outlines[bands], logged.real, logged.imag)
        return np.where(inside, self._bands.pd_at(bands, logged), OUTSIDE)

    def _ping_and_range(self, bands: Array, logged: Array) -> tuple[Array, Array]:
        """(P,) the fractional ping and (P,) the ground range in metres at which each band has its place."""
        # Solve: place = middle of the near edge + along_share * along + out_share * out.
        out, along = self._bands.out[bands], self._bands.along[bands]
        offset = logged - self._bands.near[bands]
        with np.errstate(divide="ignore", invalid="ignore"):
            along_share = np.nan_to_num(cross(out, offset) / cross(out, along)).clip(-1, 1)
            out_share = np.nan_to_num(cross(offset, along) / cross(out, along)).clip(0, 1)

        first_ping = np.array([record.first_ping for record in self._records], float)[bands]
        pings = np.array([record.pings for record in self._records], float)[bands]
        near_m = np.array([record.near_m or 0.0 for record in self._records], float)[bands]
        far_m = np.array([record.far_m or 0.0 for record in self._records], float)[bands]
        return first_ping + (0.5 + along_share) * pings, near_m + out_share * (far_m - near_m)


def searched_seabed(surveys: Mapping[int, Survey], registration: Registration | None, plane: Plane) -> Any:
    """One shapely shape, in metres, of all that these surveys searched. They are given by number."""
    outlines = []
    for number, survey in surveys.items():
        if registration is None:
            corners = corners_of(_searched_on_map(survey.coverage, plane), plane)
        else:
            corners = RegisteredCoverage(survey.coverage, number, registration, plane).registered_corners()
        outlines += list(polygons_of(corners))
    return shapely.union_all(shapely.buffer(outlines, CRACK_M, join_style="bevel"))


def _searched_on_map(coverage: Iterable[Coverage], plane: Plane) -> list[Coverage]:
    """The searched records that lie on the map, in the order of `Bands`. One that states no Pd counts as good."""
    searched = [record for record in coverage if record.searched and record.outline]
    searched.sort(key=lambda record: (record.stream, record.first_ping))
    on_map = abs(corners_of(searched, plane)).max(axis=1) < MAP_RADIUS_M
    kept = [searched[index] for index in np.flatnonzero(on_map)]
    return [replace(record, pd=1.0) if record.pd is None else record for record in kept]
