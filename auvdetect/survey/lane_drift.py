"""Drift that a survey's own overlapping passes show, beyond the navigation's stated error.

Two passes that see one object put it at two places, which differ by the drift between them.

1. Which detections are of one object is unknown. So each size of drift is weighed by how well it explains the
   distances from each detection to those of the other passes that searched its place.
2. If that shows more drift than is stated, the radii widen.
3. Where the pattern of objects also gives correspondences, as it does between two surveys (`changes`), the passes are
   aligned, so that an object is one contact again.

An error that all the passes share leaves no trace.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import shapely
from scipy.special import logsumexp

from auvdetect.detect.fusion import fuse
from auvdetect.geometry import DRIFT_M, RADIUS_95, Plane
from auvdetect.records import Array, Contact, Coverage, Detection
from auvdetect.survey.changes.correspondences import initial_correspondences
from auvdetect.survey.changes.drift import CORRELATION_TIME_S, fit_drift
from auvdetect.survey.changes.observations import Observations, gather_observations
from auvdetect.survey.changes.pairs import as_points, pairs_within, separation_m
from auvdetect.survey.clearance.bands import Bands, polygons_of
from auvdetect.survey.clearance.regions import is_at_site, plane_at
from auvdetect.survey.survey import Survey

# Two detections of one object lie no farther apart than this. It allows for about 10 m of drift on each axis.
MAX_OFFSET_M = 40.0
# Only the strongest detections are used, up to this many for each square metre that a pass searched.
MAX_DETECTIONS_PER_M2 = 0.006
# Drift is measured roughly, so the stated error stands unless the measured one is this many times as large.
MIN_EXCESS = 1.3
# Two passes are aligned only by at least this many objects.
MIN_CORRESPONDENCES = 3
# A pause this long ends a dive. Each dive has a drift of its own.
DIVE_GAP_S = 3600.0

# The standard deviations of drift that are weighed, in metres on each axis, and the prior chance that it exceeds the
# stated one.
SIGMAS_M = np.geomspace(0.25, 12.0, 24)
EXCESS_PRIOR = 0.3
# The evidence must raise that chance to this, by the least number of chances that there were to see an object again.
# With few of those, a miss beside some other rock looks just like a large drift.
MIN_POSTERIOR_BY_CHANCES = {3: 0.85, 6: 0.5, 12: 0.4}
# One lane gives only one sample of the drift, so that is beyond doubt only at this multiple, posterior and count.
SURE_EXCESS, SURE_POSTERIOR, MIN_SURE_CHANCES = 2.0, 0.99, 6
# The share of detections that another pass makes again is unknown: false alarms seldom repeat, and mines mostly do.
REDETECTION_SHARES = np.array([0.05, 0.3, 0.6, 0.85])
REDETECTION_PRIOR = np.array([0.02, 0.18, 0.4, 0.4])
# Rocks come in patches. So their density is also counted within this radius, which holds about this much swath.
PATCH_M, PATCH_M2 = 12.0, 350.0
# Drift carries some partners out of the other pass's swath, so those in it lie denser. One side is about this wide.
SWATH_M = 25.0

Placed = TypeVar("Placed", Detection, Coverage)


@dataclass(frozen=True)
class LaneDrift:
    """What the passes show of the navigation's error.

    Attributes:
        radius_m: The 95% radius of the error, on the worst dive.
        extra_m: By stream, what to add in quadrature to the stated radii. A stream that is not listed had no
            detections to judge it by, and gets the largest.
        aligned: By id, the detections with the drift between passes taken out, where correspondences show it.
    """

    radius_m: float
    extra_m: dict[str, float]
    aligned: dict[int, Detection]

    def widen(self, record: Placed) -> Placed:
        """The record with a `position_error_m` that includes the drift."""
        return replace(record, position_error_m=self.widened_m(record.position_error_m, record.stream))

    def widened_m(self, stated_m: float | None, stream: str) -> float | None:
        extra_m = self.extra_m[stream] if stream in self.extra_m else max(self.extra_m.values())
        return stated_m if stated_m is None or not extra_m else round(math.hypot(stated_m, extra_m), 2)


def allowing_for_drift(
    survey: Survey, fuse_detections: Callable[[Sequence[Detection]], list[Contact]] = fuse
) -> Survey:
    """The survey with wider radii and its contacts fused anew, if its passes show more drift than it states.

    A wider gate would join neighbouring objects. So the passes are aligned, and then fused under the stated radii.
    """
    drift = measure_drift(survey.detections, survey.coverage)
    if drift is None:
        return survey
    stream_of = {seen.id: seen.stream for seen in survey.detections}
    contacts = []
    for contact in fuse_detections([drift.aligned.get(seen.id, seen) for seen in survey.detections]):
        radii_m = [drift.widened_m(contact.position_error_m, stream_of[number]) or 0.0 for number in contact.detections]
        contacts.append(replace(contact, position_error_m=max(radii_m) or None))
    widened = Survey.from_records(
        map(drift.widen, survey.detections),
        map(drift.widen, survey.coverage),
        survey.threshold,
        name=survey.name,
        contacts=contacts,
        candidates=map(drift.widen, survey.candidates),
        weak=survey.weak,
    )
    return replace(widened, drift_radius_m=drift.radius_m)


def measure_drift(detections: Sequence[Detection], coverage: Sequence[Coverage]) -> LaneDrift | None:
    """None unless overlapping passes show more drift than the records state. Sites far apart are judged apart."""
    drifts = []
    searched = [record for record in coverage if record.searched and record.outline]
    while searched and len(detections) > 1:
        plane = plane_at(searched[0])
        is_here = [True, *is_at_site(searched, plane)[1:]]
        here = [record for record, at_site in zip(searched, is_here, strict=True) if at_site]
        searched = [record for record, at_site in zip(searched, is_here, strict=True) if not at_site]
        drifts.append(_drift_at_site(detections, here, plane))

    extra_m = {stream: extra for drift in drifts for stream, extra in drift.extra_m.items()}
    if not any(extra_m.values()):
        return None
    aligned = {number: seen for drift in drifts for number, seen in drift.aligned.items()}
    return LaneDrift(max(drift.radius_m for drift in drifts), extra_m, aligned)


def drift_surely_exceeds(radius_m: float, detections: Sequence[Detection], coverage: Sequence[Coverage]) -> bool:
    """Whether the passes of one dive leave no doubt that the 95% radius of its drift is larger than this."""
    searched = [record for record in coverage if record.searched and record.outline]
    if not searched or len(detections) < 2:
        return False
    plane = plane_at(searched[-1])
    here = [record for record, at_site in zip(searched, is_at_site(searched, plane), strict=True) if at_site]
    overlaps = _find_overlaps(detections, here, plane)
    if overlaps is None:
        return False
    places = overlaps.observations.place
    neighbours, in_dive = pairs_within(places, places, MAX_OFFSET_M), np.ones(len(places), bool)
    least_sigma_m = SURE_EXCESS * radius_m / RADIUS_95
    return _sigma_from_neighbours_m(overlaps, neighbours, in_dive, least_sigma_m, must_be_sure=True) > 0


class _Overlaps(NamedTuple):
    """N observations, and the K chances that another pass had to see one of them again.

    passes: (N,) int, each observation's pass.
    chances: (K, 2) int, sorted: the row of an observation, and another pass that searched its place as logged.
    density_per_m2: of the observations, in the seabed of one pass.
    """

    observations: Observations
    passes: Array
    chances: Array
    density_per_m2: float

    def chance_of(self, rows: Array, other_rows: Array) -> Array:
        """(P,) for each of `rows`, the index of the chance that the pass of its `other_rows` had, or -1 for none."""
        span = max(self.passes.max(), self.chances[:, 1].max()) + 1
        known, wanted = self.chances[:, 0] * span + self.chances[:, 1], rows * span + self.passes[other_rows]
        index = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        return np.where(known[index] == wanted, index, -1)


def _drift_at_site(detections: Sequence[Detection], searched: Sequence[Coverage], plane: Plane) -> LaneDrift:
    overlaps = _find_overlaps(detections, searched, plane)
    if overlaps is None:
        return LaneDrift(0.0, dict.fromkeys((record.stream for record in searched), 0.0), {})
    observations = overlaps.observations
    neighbours = pairs_within(observations.place, observations.place, MAX_OFFSET_M)

    worst_m = 0.0
    extra_m: dict[str, float] = {}
    for in_dive in _dives(observations):
        streams = {stream for (_, stream), rows in observations.tracks.items() if stream and in_dive[rows].any()}
        errors_m = [record.position_error_m or DRIFT_M for record in searched if record.stream in streams]
        stated_m = float(np.median(errors_m))
        least_sigma_m = MIN_EXCESS * stated_m / RADIUS_95
        sigma_m = _sigma_from_neighbours_m(overlaps, neighbours, in_dive, least_sigma_m)
        radius_m = stated_m
        if sigma_m > least_sigma_m:
            overlapped = overlaps.chances[:, 0]
            radius_m = _radius_m(sigma_m, observations.clock_s[overlapped[in_dive[overlapped]]])
        worst_m = max(worst_m, radius_m)
        for stream in streams:
            extra_m[stream] = max(extra_m.get(stream, 0.0), math.sqrt(radius_m**2 - stated_m**2))

    aligned = _aligned(detections, overlaps, plane) if any(extra_m.values()) else {}
    return LaneDrift(worst_m, extra_m, aligned)


def _find_overlaps(detections: Sequence[Detection], searched: Sequence[Coverage], plane: Plane) -> _Overlaps | None:
    """None if no detection lies in seabed that another pass searched."""
    searched = sorted(searched, key=lambda record: (record.stream, record.first_ping))
    streams = {record.stream for record in searched}
    area_m2 = sum(record.area_m2 or 0.0 for record in searched)
    placed = [seen for seen in detections if seen.lat is not None and seen.stream in streams]
    strongest = sorted(placed, key=lambda seen: -seen.score)[: int(MAX_DETECTIONS_PER_M2 * area_m2)]
    if len(strongest) < 2:
        return None
    observations = gather_observations([Survey(threshold=strongest[-1].score, candidates=strongest)], plane)
    if len(observations) < 2:
        return None

    # An observation is on the pass of the last band that began before it, or else of its stream's first.
    bands = Bands.of(searched, plane)
    starts = [(record.stream, record.first_ping) for record in searched]
    passes = np.zeros(len(observations), int)
    for (_, stream), rows in observations.tracks.items():
        first, stop = bisect_left(starts, (stream, 0)), bisect_left(starts, (stream, math.inf))
        begun = np.searchsorted([ping for _, ping in starts[first:stop]], observations.ping[rows], "right")
        passes[rows] = bands.passes[first + (begun - 1).clip(min=0)]

    tree = shapely.STRtree(polygons_of(bands.corners))
    inside, band = tree.query(shapely.points(as_points(observations.place)), predicate="intersects")
    chances = np.column_stack([inside, bands.passes[band]])[bands.passes[band] != passes[inside]]
    if len(chances) == 0:
        return None
    # Objects are detected in turns and margins too, which are no part of that area.
    in_own_pass = len(np.unique(inside[bands.passes[band] == passes[inside]]))
    return _Overlaps(observations, passes, np.unique(chances, axis=0), max(in_own_pass, 1) / area_m2)


def _dives(observations: Observations) -> list[Array]:
    """For each dive, (N,) bool: its observations. Those with no time make one dive."""
    times = np.nan_to_num(np.array([getattr(record, "time", None) for record in observations.records], float))
    in_order = np.sort(times)
    numbers = np.searchsorted(in_order[1:][np.diff(in_order) > DIVE_GAP_S], times, "right")
    return [numbers == number for number in np.unique(numbers)]


def _correspondences(overlaps: _Overlaps) -> Array:
    """(P, 2) rows on different passes that are very likely one object.

    Each two passes are matched as two surveys would be, by what each saw on the seabed that both searched.
    """
    rows_by_passes: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for row, other_pass in overlaps.chances.tolist():
        rows_by_passes[tuple(sorted((int(overlaps.passes[row]), other_pass)))].append(row)

    found = [np.zeros((0, 2), int)]
    for (_, later_pass), shared in rows_by_passes.items():
        if len(shared) < 2 * MIN_CORRESPONDENCES:
            continue
        rows = np.array(shared)
        as_surveys = replace(_take(overlaps.observations, rows), survey=(overlaps.passes[rows] == later_pass) * 1)
        pairs = rows[initial_correspondences(as_surveys)]
        pairs = pairs[separation_m(overlaps.observations.place, pairs) <= MAX_OFFSET_M]
        if len(pairs) >= MIN_CORRESPONDENCES:
            found.append(pairs)
    return np.concatenate(found)


def _take(observations: Observations, rows: Array) -> Observations:
    """The table of these rows alone, without its `tracks`."""
    columns = {item.name: getattr(observations, item.name) for item in fields(observations)}
    taken: dict[str, Any] = {name: values[rows] for name, values in columns.items() if isinstance(values, np.ndarray)}
    return replace(observations, records=[observations.records[row] for row in rows], tracks={}, **taken)


def _offset_variance(observations: Observations, pairs: Array) -> tuple[Array, Array]:
    """The variance of a pair's offset on each axis is `share * sigma_m**2 + rest_m2`. Gives these two, each (P,)."""
    first, second = pairs.T
    correlation = np.exp(-abs(observations.clock_s[first] - observations.clock_s[second]) / CORRELATION_TIME_S)
    return 2 * (1 - correlation), observations.sigma_m[first] ** 2 + observations.sigma_m[second] ** 2


def _sigma_from_neighbours_m(
    overlaps: _Overlaps,
    neighbours: Array,
    in_dive: Array,
    least_sigma_m: float,
    must_be_sure: bool = False,
) -> float:
    """The likely standard deviation of a dive's drift, or 0 unless it is likely to exceed `least_sigma_m`.

    `neighbours` is (P, 2), all the ordered pairs of rows that lie close, and `in_dive` is (N,) bool.
    """
    observations, is_excess = overlaps.observations, least_sigma_m < SIGMAS_M
    limits = {MIN_SURE_CHANCES: SURE_POSTERIOR} if must_be_sure else MIN_POSTERIOR_BY_CHANCES
    chance_count = in_dive[overlaps.chances[:, 0]].sum()
    min_posterior = min((limit for least, limit in limits.items() if chance_count >= least), default=None)
    if is_excess.all() or not is_excess.any() or min_posterior is None:
        return 0.0
    first, second = neighbours.T
    apart_m = separation_m(observations.place, neighbours)
    in_patch = (overlaps.passes[first] == overlaps.passes[second]) & (first != second) & (apart_m <= PATCH_M)
    # Chance alone puts some neighbours there, so only those well beyond that number show a patch.
    by_chance = overlaps.density_per_m2 * PATCH_M2
    in_excess = np.bincount(first[in_patch], minlength=len(observations)) - by_chance - math.sqrt(by_chance)
    clutter_per_m2 = overlaps.density_per_m2 + in_excess.clip(min=0) / PATCH_M2

    chance = overlaps.chance_of(first, second)
    is_used = (chance >= 0) & in_dive[first]
    share, rest_m2 = _offset_variance(observations, neighbours[is_used])
    log_likelihood = np.zeros(len(SIGMAS_M))
    for index, sigma_m in enumerate(SIGMAS_M):
        variance_m2 = share * sigma_m**2 + rest_m2
        density_per_m2 = np.exp(-(apart_m[is_used] ** 2) / (2 * variance_m2)) / (math.tau * variance_m2)
        density_per_m2 *= 1 + np.sqrt(variance_m2) / SWATH_M
        # For each chance: how much likelier the other pass's detections are if one is of this object than if none is.
        ratio = np.bincount(chance[is_used], density_per_m2 / clutter_per_m2[second[is_used]], len(overlaps.chances))
        ratio = ratio[in_dive[overlaps.chances[:, 0]]]
        evidence = np.log1p(np.outer(REDETECTION_SHARES, ratio - 1))
        # A clear pair is met from both its ends, so strong evidence counts half.
        by_share = np.minimum(evidence, (evidence + 1) / 2).sum(axis=1)
        log_likelihood[index] = logsumexp(by_share, b=REDETECTION_PRIOR)

    prior = np.where(is_excess, EXCESS_PRIOR / is_excess.sum(), (1 - EXCESS_PRIOR) / (~is_excess).sum())
    posterior = prior * np.exp(log_likelihood - log_likelihood.max())
    if posterior[is_excess].sum() < min_posterior * posterior.sum():
        return 0.0
    return math.sqrt(np.average(SIGMAS_M[is_excess] ** 2, weights=posterior[is_excess]))


def _radius_m(sigma_m: float, clock_s: Array) -> float:
    """The 95% radius for a standard deviation that was measured at these times.

    Drift changes slowly, so a short dive gives few independent samples of it. The radius allows for that, as Student's
    t does on one axis. It falls to `RADIUS_95 * sigma_m` for a long dive.
    """
    samples = max(len(np.unique(clock_s // CORRELATION_TIME_S)), 2)
    return sigma_m * math.sqrt(2 * samples * (0.05 ** (-1 / samples) - 1))


def _aligned(detections: Sequence[Detection], overlaps: _Overlaps, plane: Plane) -> dict[int, Detection]:
    """By id, the detections of the observed streams, moved by the drift that correspondences show, if there are any."""
    observations, correspondences = overlaps.observations, _correspondences(overlaps)
    if len(correspondences) == 0:
        return {}
    # Each is given both ways round, so that the fit finds no bias between its two sides, which are one survey here.
    drift = fit_drift(observations, np.concatenate([correspondences, correspondences[:, ::-1]]))
    offsets = drift.at(observations.clock_s)
    aligned = {}
    for seen in detections:
        rows = observations.tracks.get((0, seen.stream))
        if rows is None or seen.lat is None or seen.lon is None:
            continue
        place = plane.place(seen.lat, seen.lon) - complex(np.interp(seen.ping, observations.ping[rows], offsets[rows]))
        if np.isfinite(place):
            lat, lon = plane.lat_lon(place)
            aligned[seen.id] = replace(seen, lat=lat, lon=lon)
    return aligned
