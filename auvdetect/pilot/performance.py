"""What the sonar is really giving: its lateral range curve, and where the seabed makes that better or worse.

Ripples can hide mines from one heading and not from another, and only a lane on the other can show that. So a poor
curve is raised to what the sonar should give, and the shortfall is laid to the *quality* of the seabed on the headings
that were flown. A heading that has not been tried then looks better than one that has done badly.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from auvdetect.detect.coverage.profile import MAX_PD, OUTAGES
from auvdetect.geometry import DRIFT_M
from auvdetect.pilot.task import Task
from auvdetect.records import SIDES, Array, Coverage
from auvdetect.survey.clearance.bands import corners_of
from auvdetect.survey.plans import LateralRangeCurve
from auvdetect.survey.plans.lateral_range import ASSUMED_PD

# The curve is the mean over this much of the latest track, so that it follows a sonar whose side has failed.
RECENT_M = 600.0
MAX_RECENT_RECORDS = 600
# Less track than this says too little to replace the first guess.
MIN_TRACK_M = 10.0
# A Pd that is unknown, or under this everywhere, may only be waiting for evidence. Lanes are then spaced on a guess.
MIN_PD = 0.1
# What is hoped for on the better side from a heading not yet tried: the mean Pd beyond the nadir, and the best.
HOPED_PD, HOPED_BEST_PD = 0.85, 0.95
# Quality is a factor on H = -ln(1 - Pd). A strip cannot show it to be outside these bounds.
QUALITIES = np.geomspace(0.03, 2.0, 24)
# The quality of a place is the mean of this many of the nearest strips. Each counts less with distance, on this scale
# in ranges, and one at right angles counts as so many ranges away.
NEAREST_STRIPS = 4
REACH_RANGES = 1.5
CROSS_ASPECT_RANGES = 8.0
# The heading's usual quality counts too, with this weight. It is the mean of those like it among the latest strips.
USUAL_WEIGHT = 0.15
USUAL_STRIPS = 200
MIN_STRIP_M = 4.0


@dataclass
class _Strip:
    """The bands of one side over one stretch of track, beyond the nadir. Sums are weighted by area."""

    side: int
    axis: complex
    area_m2: float = 0.0
    place_sum: complex = 0j
    pd_sum: float = 0.0


class SonarPerformance:
    """Learns from coverage records that have an outline."""

    def __init__(self, task: Task) -> None:
        self._plane = task.area.plane
        self._recent_curve = self._curve = LateralRangeCurve.assumed(task.settings.range_m, error_m=DRIFT_M)
        self._recent: deque[Coverage] = deque(maxlen=MAX_RECENT_RECORDS)
        self._strips: dict[tuple[str, str, int], _Strip] = {}
        self._index: tuple[KDTree, Array, Array] | None = None
        self._is_stale = False

    def add(self, record: Coverage) -> None:
        width_m = (record.far_m or 0.0) - (record.near_m or 0.0)
        if record.reason in OUTAGES or not record.area_m2 or width_m <= 0:
            return
        self._recent.append(record)
        self._is_stale, self._index = True, None
        is_unrated = record.searched and record.pd is None
        if record.reason == "nadir" or is_unrated or record.area_m2 < MIN_STRIP_M * width_m:
            return
        corners = corners_of([record], self._plane)[0]
        if np.isfinite(corners).all():
            # The first two corners bound an edge along the track. Its doubled angle is the same either way along it.
            axis = np.exp(2j * np.angle(corners[1] - corners[0]))
            key = record.stream, record.side, record.first_ping
            strip = self._strips.setdefault(key, _Strip(SIDES.index(record.side), axis))
            strip.area_m2 += record.area_m2
            strip.place_sum += record.area_m2 * corners.mean()
            strip.pd_sum += record.area_m2 * ((record.pd or 0.0) if record.searched else 0.0)

    @property
    def recent_curve(self) -> LateralRangeCurve:
        """What the latest track gave. It is the task's first guess until the sonar has shown more."""
        self._update()
        return self._recent_curve

    @property
    def curve(self) -> LateralRangeCurve:
        """What a pass is expected to give where the quality is 1."""
        self._update()
        return self._curve

    def _update(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        records = self._latest_records()
        searched = [record for record in records if record.searched]
        if sum(map(_length_m, searched)) < MIN_TRACK_M:
            return
        self._recent_curve = curve = _curve_of(records, has_pd=any((record.pd or 0.0) >= MIN_PD for record in searched))
        factors = np.geomspace(1, 1 / QUALITIES[0], len(QUALITIES))
        factor = float(np.interp(HOPED_PD, _mean_pd_by_factor(curve, factors).max(axis=0), factors))
        # Where part of the swath is blind, no factor gives the hoped mean. The rest is not raised past it for that.
        best_pd = min(curve.pd.max(), MAX_PD)
        factor = max(min(factor, np.log1p(-HOPED_BEST_PD) / min(np.log1p(-best_pd), -1e-6)), 1.0)
        self._curve = replace(curve, pd=1 - (1 - np.minimum(curve.pd, MAX_PD)) ** factor)

    def quality_at(self, places: Array, heading: complex) -> Array:
        """(...): the factor on the curve's H for a pass on this heading, at complex `places` (...)."""
        if not self._strips:
            return np.ones(places.shape, np.float32)
        if self._index is None:
            self._index = self._index_strips()
        tree, log_qualities, axes = self._index
        # The fourth power of the cosine between the headings. One imagined strip of quality 1 is among them.
        likeness = ((1 + (axes[-USUAL_STRIPS:] / heading**2).real) / 2) ** 2
        usual = likeness @ log_qualities[-USUAL_STRIPS:] / (likeness.sum() + 1)
        # Quality varies slowly, so places within a small part of the range share one look-up.
        cell_m = self.curve.far_m / 3
        cells, cell_of_place = np.unique(np.round(places.ravel() / cell_m), return_inverse=True)
        nearest = range(1, min(NEAREST_STRIPS, tree.n) + 1)
        apart_m, strips = tree.query(self._features(cells * cell_m, np.full(len(cells), heading**2)), list(nearest))
        weights = 1 / (1 + (apart_m / (REACH_RANGES * self.curve.far_m)) ** 4)
        summed = (weights * log_qualities[strips]).sum(axis=1) + USUAL_WEIGHT * usual
        quality = np.exp(summed / (weights.sum(axis=1) + USUAL_WEIGHT))
        return quality.astype(np.float32)[cell_of_place].reshape(places.shape)

    def _latest_records(self) -> list[Coverage]:
        """Those of the latest `RECENT_M` of track."""
        records, strips = [], {}
        for record in reversed(self._recent):
            strips[record.stream, record.side, record.first_ping] = _length_m(record)
            records.append(record)
            if record.reason == "nadir" and sum(strips.values()) > len(SIDES) * RECENT_M:
                break
        return records

    def _index_strips(self) -> tuple[KDTree, Array, Array]:
        """The strips by place and aspect, the logarithm of each one's quality, and each one's axis."""
        strips = list(self._strips.values())
        sides = np.array([strip.side for strip in strips])
        mean_pd = np.array([strip.pd_sum / strip.area_m2 for strip in strips])
        log_qualities = np.zeros(len(strips))
        for side, mean_pd_by_quality in enumerate(_mean_pd_by_factor(self.curve, QUALITIES)):
            # A side that finds nothing anywhere says nothing of the seabed.
            if mean_pd_by_quality[-1] > MIN_PD:
                log_qualities[sides == side] = np.interp(mean_pd[sides == side], mean_pd_by_quality, np.log(QUALITIES))
        places = np.array([strip.place_sum / strip.area_m2 for strip in strips])
        axes = np.array([strip.axis for strip in strips])
        return KDTree(self._features(places, axes)), log_qualities, axes

    def _features(self, places: Array, axes: Array) -> Array:
        """(N, 4) in metres. `axes` are unit vectors of doubled angle, so those at right angles lie 2 apart."""
        aspects = axes * CROSS_ASPECT_RANGES * self.curve.far_m / 2
        return np.column_stack([places.real, places.imag, aspects.real, aspects.imag])


def _mean_pd_by_factor(curve: LateralRangeCurve, factors: Array) -> Array:
    """(2, factors): each side's mean Pd beyond the nadir, with its H multiplied by each of these."""
    steps = curve.pd.shape[1]
    first = min(int(np.ceil(curve.altitude_m / curve.far_m * steps)), steps - 1)
    misses = 1 - np.minimum(curve.pd[:, None, first:], MAX_PD)
    return np.asarray(1 - (misses ** factors[:, None]).mean(axis=2))


def _length_m(record: Coverage) -> float:
    return (record.area_m2 or 0.0) / ((record.far_m or 0.0) - (record.near_m or 0.0))


def _curve_of(records: list[Coverage], has_pd: bool) -> LateralRangeCurve:
    if has_pd:
        return LateralRangeCurve.of(records)
    # The range is known before the Pd is, and spaces the first lanes better than the task's guess.
    guessed = [replace(record, pd=ASSUMED_PD, pd_by_range=None) if record.searched else record for record in records]
    return replace(LateralRangeCurve.of(guessed), measured=False)
