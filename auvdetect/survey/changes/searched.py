"""Whether a survey searched a place well, allowing for what is still unknown of the offset between the surveys."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from auvdetect.geometry import Plane
from auvdetect.records import Array, Coverage
from auvdetect.survey.changes.drift import Alignment
from auvdetect.survey.changes.sightings import REACH_M, Sightings
from auvdetect.survey.clearance.bands import Bands, corners_of, cross, polygons_of

# A pass searched well if it would have reported a mine at least this often. Weak candidates only raise that.
LEAST_PD = 0.5
# The place must be searched this many standard deviations of the offset to every side.
MARGIN = 1.5
# With no sightings of its own to time it by, a band's offset is that of the nearest contact, and less sure.
BORROWED_M = 1.0
_AROUND = np.array([0, 1, -1, 1j, -1j])


class Spot(NamedTuple):
    """A place in a recording."""

    stream: str
    side: str
    ping: int
    ground_range_m: float


class Search:
    """The searched bands of one survey. A band that states no Pd counts as searched well."""

    def __init__(
        self, coverage: list[Coverage], survey: int, sightings: Sightings, alignment: Alignment, local: Plane
    ) -> None:
        records = [replace(r, pd=1.0) if r.pd is None else r for r in coverage if r.searched and r.outline]
        near = abs(corners_of(records, local)).max(axis=1) < REACH_M
        self._records = sorted(
            (r for r, kept in zip(records, near, strict=True) if kept), key=lambda r: (r.stream, r.first_ping)
        )
        self._bands = Bands.of(self._records, local)
        self._polygons = polygons_of(self._bands.corners)
        self._tree = shapely.STRtree(self._polygons)
        self._sightings, self._drift, self._survey = sightings, alignment.drift, survey
        self._own = np.flatnonzero(sightings.rows["survey"] == survey)
        self._reach_m = float(abs(alignment.drift.shifts).max()) + 20

    def at(self, places: Array, clock_s: Array, radius_m: Array) -> tuple[Array, list[Spot | None]]:
        """For the corrected places of sightings made at these moments: which were searched well, and the best look."""
        points = shapely.points(places.real, places.imag)
        asked, band = self._tree.query(points, "dwithin", distance=self._reach_m)
        logged = places[asked]
        if len(self._own):
            # Which ping passed the place depends on the drift, and the drift on the ping.
            for _ in range(2):
                moment_s, borrowed = self._moments(band, logged)
                logged = places[asked] + self._drift.shift(moment_s)
            doubt_m = np.hypot(self._drift.doubt_m(clock_s[asked], moment_s), BORROWED_M * borrowed)
        else:
            doubt_m = np.hypot(radius_m[asked], self._bands.error_m[band]) / 2
        well, middle = np.zeros((len(places), len(_AROUND)), bool), np.zeros(len(band))
        for index, way in enumerate(_AROUND):
            probe = logged + MARGIN * doubt_m * way
            inside = shapely.intersects_xy(self._polygons[band], probe.real, probe.imag)
            pd = np.where(inside, self._bands.pd_at(band, probe), -1.0)
            # Only the place itself need be searched well: Pd changes smoothly, but a band ends.
            well[asked[pd >= (0 if way else LEAST_PD)], index] = True
            middle = middle if way else pd
        spots: list[Spot | None] = [None] * len(places)
        pings, ranges_m = self._in_band(band, logged)
        for pair in np.argsort(middle, kind="stable")[np.count_nonzero(middle < 0) :]:
            record = self._records[band[pair]]
            spots[asked[pair]] = Spot(record.stream, record.side, round(pings[pair]), float(ranges_m[pair]))
        return np.asarray(well.all(axis=1)), spots

    def _in_band(self, band: Array, logged: Array) -> tuple[Array, Array]:
        """The ping and the ground range of places in these bands."""
        out, along, offset = self._bands.out[band], self._bands.along[band], logged - self._bands.near[band]
        with np.errstate(divide="ignore", invalid="ignore"):
            ahead, across = cross(out, offset) / cross(out, along), cross(offset, along) / cross(out, along)
        table = np.array([(r.first_ping, r.pings, r.near_m or 0.0, r.far_m or 0.0) for r in self._records])
        first, pings, near_m, far_m = table.reshape(-1, 4)[band].T
        ahead, across = np.nan_to_num(ahead).clip(-1, 1), np.nan_to_num(across).clip(0, 1)
        return first + (0.5 + ahead) * pings, near_m + across * (far_m - near_m)

    def _moments(self, band: Array, logged: Array) -> tuple[Array, Array]:
        rows, pings = self._sightings.rows, self._in_band(band, logged)[0]
        moment_s, streams = np.full(len(band), np.nan), np.array([record.stream for record in self._records])[band]
        for stream in set(streams.tolist()):
            if (track := self._sightings.tracks.get((self._survey, stream))) is not None:
                here = streams == stream
                moment_s[here] = np.interp(pings[here], rows["ping"][track], rows["clock_s"][track])
        borrowed = np.isnan(moment_s)
        if borrowed.any():
            own = rows[self._own]
            tree = KDTree(np.column_stack([own["place"].real, own["place"].imag]))
            nearest = tree.query(np.column_stack([logged[borrowed].real, logged[borrowed].imag]))[1]
            moment_s[borrowed] = own["clock_s"][nearest]
        return moment_s, borrowed
