"""The water in which a vehicle may be, and the check that a route keeps to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from auvdetect.errors import InputError
from auvdetect.geometry import DRIFT_M, Plane
from auvdetect.polygons import coordinates_of, places_of, project
from auvdetect.records import Array
from auvdetect.route import Course
from auvdetect.settings import TURN_RADIUS_M
from auvdetect.survey.plans.turns import MAX_BEND
from auvdetect.task_area import MAX_SPAN_M, TaskArea

# Turns are planned this much wider than the vehicle's tightest, so that it has rudder to spare for corrections.
TURN_WIDENING = 1.2
# A vehicle may stray from the line by this share of its turn radius, or at least this far. One that takes each
# next waypoint a quarter to half of that radius early strays a third as far, and the rest is for lag and current.
STEERING_SHARE, MIN_STEERING_M = 0.375, 1.0
# Shapely draws the arcs of an offset outline as chords, which errs by up to this share of the offset.
_OFFSET_ERROR = 0.02


@dataclass(frozen=True)
class SafeWater:
    """Where one vehicle may go. All shapes are in metres on `plane`.

    Attributes:
        shape: The operating area, less its holes, those of the task area, and the keep-out zones.
        nav_error_m: How far the vehicle may be from where it believes itself to be.
    """

    plane: Plane
    shape: Any
    turn_radius_m: float
    nav_error_m: float

    @classmethod
    def of(
        cls,
        area: TaskArea,
        *,
        operating_area: TaskArea | None = None,
        margin_m: float = 0.0,
        keep_out: TaskArea | None = None,
        turn_radius_m: float = TURN_RADIUS_M.default,
        nav_error_m: float = DRIFT_M,
    ) -> "SafeWater":
        """On the plane of the task `area`. With no `operating_area`, that is the task area widened by `margin_m`."""
        if operating_area is None:
            shape = area.shape.buffer(margin_m) if margin_m else area.shape
        elif margin_m:
            raise InputError("give an operating area or a margin, not both")
        else:
            shape = _on_plane_of(area, operating_area)
            if not shape.intersects(area.shape):
                raise InputError(f"{operating_area.name}: the operating area holds no part of the task area")
        shape = shape.difference(area.holes)
        if keep_out is not None:
            shape = shape.difference(_on_plane_of(area, keep_out))
        return cls(area.plane, shape, turn_radius_m, nav_error_m)

    @property
    def standoff_m(self) -> float:
        """How far a route keeps from the edge of the water."""
        return self.nav_error_m + max(STEERING_SHARE * self.turn_radius_m, MIN_STEERING_M)

    @property
    def arc_radius_m(self) -> float:
        """The radius of the turns that are planned."""
        return TURN_WIDENING * self.turn_radius_m

    @property
    def circle_m(self) -> float:
        """The radius of a circle that holds a planned turn, with its waypoints."""
        return self.arc_radius_m / math.cos(MAX_BEND / 2) * (1 + _OFFSET_ERROR) + 0.1

    @cached_property
    def inner(self) -> Any:
        """Where a route may run: the water less the standoff."""
        error_m = 0.05 + _OFFSET_ERROR * self.standoff_m
        return _prepared(self.shape.buffer(-self.standoff_m - 2 * error_m).simplify(error_m))

    @cached_property
    def turning_room(self) -> Any:
        """The centres about which the vehicle can fly a full circle."""
        return _prepared(self.inner.buffer(-self.circle_m))

    def allows(self, waypoints: Sequence[complex]) -> bool:
        """Whether the line through these places keeps the standoff. It may still bend too sharply: see `hazard`."""
        return bool(self.inner.covers(shapely.linestrings(coordinates_of(np.array(waypoints)))))

    def can_circle(self, course: Course) -> bool:
        """Whether a vehicle on this course can fly a full circle, to one side or the other."""
        centres = course.place + np.array([1j, -1j]) * self.arc_radius_m * course.heading
        return bool(shapely.intersects_xy(self.turning_room, centres.real, centres.imag).any())

    def hazard(self, waypoints: Sequence[complex] | Array) -> str | None:
        """Why it is unsafe to steer from each of these places to the next, or None if it is safe.

        This trusts nothing of the planner's: it measures the route against the water's own outline. The route must
        keep the standoff. A bend that the vehicle cannot follow needs room for a full circle in any direction.
        """
        places = np.asarray(waypoints, complex)
        if not np.isfinite(places).all():
            return "the route has a waypoint with no position"
        places = places[np.diff(places, prepend=np.inf) != 0]
        if not len(places):
            return None
        points = shapely.points(coordinates_of(places))
        is_outside = ~shapely.intersects(_prepared(self.shape), points)
        if is_outside.any():
            return f"the route leaves safe water {self._near(places[is_outside][0])}"

        edge = _prepared(self.shape.boundary)
        ends = np.stack([places, np.append(places[1:], places[-1])], axis=-1)
        legs = np.append(shapely.linestrings(coordinates_of(ends[:-1])), points[-1])
        is_close = shapely.dwithin(edge, legs, self.standoff_m)
        if is_close.any():
            nearest = places_of(shapely.shortest_line(legs[is_close][0], edge))[0]
            return f"the route comes within {self.standoff_m:.1f} m of the edge of safe water {self._near(nearest)}"

        is_sharp = self._is_too_sharp(places)
        is_cramped = shapely.dwithin(edge, points[is_sharp], self.standoff_m + 2 * self.turn_radius_m)
        if is_cramped.any():
            where = self._near(places[is_sharp][is_cramped][0])
            return f"the route bends too sharply for a turn radius of {self.turn_radius_m:g} m {where}"
        return None

    def _is_too_sharp(self, places: Array) -> Array:
        """(places,) bool: the bends that the vehicle cannot follow within its allowance for steering."""
        steps = np.diff(places)
        bends = np.zeros(len(places))
        bends[1:-1] = abs(np.angle(steps[1:] / steps[:-1]))
        # Rounding a bend takes this much of each of its legs.
        taken_m = self.turn_radius_m * np.tan(bends / 2)
        is_short = taken_m[:-1] + taken_m[1:] > abs(steps) + 0.05 * self.turn_radius_m
        return (bends > 1.2 * MAX_BEND) | np.append(is_short, False) | np.append(False, is_short)

    def _near(self, place: complex) -> str:
        lon, lat = self.plane.to_lon_lat(place.real, place.imag)
        return f"near longitude {float(lon):.6f}, latitude {float(lat):.6f}"


def _on_plane_of(area: TaskArea, other: TaskArea) -> Any:
    """The shape of `other`. One that lies far away is a mistake, such as swapped coordinates, and guards nothing."""
    shape = project(other.lon_lat, area.plane)
    if not np.isfinite(shape.bounds).all() or not shape.distance(area.shape) < MAX_SPAN_M:
        raise InputError(f"{other.name}: it lies over {MAX_SPAN_M / 1000:g} km from the task area; check its positions")
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def _prepared(shape: Any) -> Any:
    shapely.prepare(shape)
    return shape
