"""The shortest of several plans that reach a goal, checked by the same measure of clearance as a flown dive."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from auvdetect.errors import InputError
from auvdetect.records import SIDES, Array, Contact, Coverage, Detection
from auvdetect.survey.clearance import TaskArea, clearance_of
from auvdetect.survey.clearance.bands import Bands
from auvdetect.survey.clearance.measure import chances_of, mean_of
from auvdetect.survey.clearance.raster import Grid, looks_by_tile
from auvdetect.survey.plans import route
from auvdetect.survey.plans.detours import around_holes
from auvdetect.survey.plans.lanes import Lanes
from auvdetect.survey.plans.route import RUN_IN_M, TURN_M, Leg
from auvdetect.survey.plans.second_looks import second_looks
from auvdetect.survey.plans.sweep import Sweep

USUAL_SPEED_MPS = 1.5
MAX_SECOND_LOOKS = 500
# Evenly spaced lines are easier to fly and to check, so they are taken unless they are this much longer.
EVEN_PREFERENCE = 1.05
_ROUNDS, _MARGIN = 7, 5e-4


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`legs` are in flying order. `before` and `after` are the clearance now, and that expected once they are flown."""

    area: TaskArea
    sweep: Sweep
    legs: list[Leg]
    goal: float
    before: float
    after: float
    speed_mps: float

    @property
    def length_m(self) -> float:
        """From the first waypoint to the last, transits included."""
        return route.length_m(self.legs)

    @property
    def seconds(self) -> float:
        return (self.length_m + TURN_M * max(len(self.legs) - 1, 0)) / self.speed_mps

    @property
    def places(self) -> Array:
        return np.array([place for leg in self.legs for place in (leg.start, leg.end)], complex)

    @property
    def crosses_hole(self) -> bool:
        path = shapely.LineString(np.column_stack([self.places.real, self.places.imag]))
        return bool(path.intersects(self.area.holes))


def make_plan(
    area: TaskArea,
    sweep: Sweep,
    coverage: Sequence[Coverage] = (),
    *,
    goal: float = 0.95,
    speed_mps: float = USUAL_SPEED_MPS,
    contacts: Sequence[Contact] = (),
    detections: Sequence[Detection] = (),
) -> Plan:
    """`coverage` is what has been flown. Doubtful ones among `contacts` get a second look; `detections` are theirs."""
    if not 0 < goal < 1:
        raise InputError("the goal must lie between 0 and 1, such as 0.95")
    flown = clearance_of(coverage, area) if coverage else None
    bands, before = flown.bands if flown else Bands.of([], area.local), (flown and flown.clearance) or 0.0
    grid, headings = Grid.over(area.shape), _headings(area, bands)
    extra = second_looks(contacts, detections, area, sweep, headings[0])
    if len(extra) > MAX_SECOND_LOOKS:
        raise InputError(
            f"{len(extra):,} contacts are doubtful; the limit is {MAX_SECOND_LOOKS}, so raise the threshold"
        )

    def expected(legs: Sequence[Leg]) -> float:
        return mean_of(chances_of(bands + _bands_of(legs, area, sweep), grid, area)) if legs else before

    legs, after = extra, expected(extra)
    if after < goal:
        options = [Lanes(area, sweep, ahead) for ahead in headings]
        _sample(bands + _bands_of(extra, area, sweep), grid, options)
        lanes = _shortest(options, goal - after, sweep.one_way, even=before < 0.1)
        # The lanes hold only a sample of the area, so what they promise is checked on the whole, and made up.
        for attempt in range(_ROUNDS):
            promised, legs = lanes.clearance(), extra + lanes.legs()
            if (after := expected(legs)) >= goal:
                break
            lanes.fill(promised + goal - after + _MARGIN * 2**attempt)
            if lanes.clearance() <= promised + 1e-6:
                break
    legs = around_holes(route.in_order(legs, sweep.one_way), area.holes)
    return Plan(area=area, sweep=sweep, legs=legs, goal=goal, before=before, after=after, speed_mps=speed_mps)


def _headings(area: TaskArea, bands: Bands) -> list[complex]:
    """Along and across the lanes that were flown, and along the area's own sides. The first is the usual heading."""
    box = shapely.get_coordinates(shapely.oriented_envelope(area.shape)).view(complex)[:, 0]
    found = [max(np.diff(box)[:2], key=abs)]
    if len(bands.along):
        # Turns and transits point every way, so the lanes' heading is the mean around the most common one.
        axes, weights = np.exp(2j * np.angle(bands.along)), abs(bands.along)
        trials = np.exp(1j * np.radians(np.arange(0, 360, 10)))
        common = max(trials, key=lambda trial: weights[abs(axes - trial) < 0.35].sum())
        found.insert(0, cmath.sqrt((axes * weights)[abs(axes - common) < 0.35].sum()) or 1)
    distinct: list[complex] = []
    for way in [way / abs(way) * turn for way in found for turn in (1, 1j)]:
        if all(abs((way / other).imag) > 0.05 for other in distinct):
            distinct.append(complex(way))
    return distinct


def _sample(bands: Bands, grid: Grid, options: Sequence[Lanes]) -> None:
    """Give each option the looks of these bands at its own points."""
    cells = [grid.cells(lanes.places) for lanes in options]
    for (rows, columns), looks in looks_by_tile(bands, grid, np.broadcast_to(True, (grid.rows, grid.columns))):
        for lanes, (row, column) in zip(options, cells, strict=True):
            here = (row >= rows.start) & (row < rows.stop) & (column >= columns.start) & (column < columns.stop)
            lanes.looks[here] = looks[row[here] - rows.start, column[here] - columns.start]


def _shortest(options: Sequence[Lanes], rise: float, one_way: bool, even: bool) -> Lanes:
    """The option that adds `rise` to the clearance in the least track."""
    results = []
    for lanes in options:
        goal = lanes.clearance() + rise + _MARGIN
        for method, weight in [(lanes.fill, EVEN_PREFERENCE), (lanes.spread, 1.0)][: 1 + even]:
            lanes.restore()
            method(goal)
            track_m = route.length_m(route.in_order(lanes.legs(), one_way)) + TURN_M * len(lanes.lines)
            results.append((round(max(goal - lanes.clearance(), 0), 2), weight * track_m, lanes, list(lanes.lines)))
    _, _, lanes, lines = min(results, key=lambda result: result[:2])
    lanes.restore(lines)
    return lanes


def _bands_of(legs: Sequence[Leg], area: TaskArea, sweep: Sweep) -> Bands:
    """The coverage that these legs are expected to give, without their run-ins."""
    records = []
    for number, leg in enumerate(legs):
        ahead = (leg.end - leg.start) / leg.length_m
        start, end = leg.start + RUN_IN_M * ahead, leg.end - RUN_IN_M * ahead
        for side, pd, sign in zip(SIDES, sweep.pd, (1, -1), strict=True):
            out = sign * 1j * ahead * sweep.far_m
            ring = np.array([start, end, end + out, start + out])[::sign]
            band: dict[str, Any] = {
                "near_m": 0.0,
                "far_m": sweep.far_m,
                "area_m2": None,
                "position_error_m": sweep.error_m,
            }
            band |= {"outline": list(zip(*area.local.to_lon_lat(ring.real, ring.imag), strict=True))}
            where = {"stream": str(number), "side": side, "first_ping": 0, "pings": 1}
            records.append(Coverage.from_dict(where | band | {"searched": True, "pd_by_range": pd.tolist()}))
    return Bands.of(records, area.local)
