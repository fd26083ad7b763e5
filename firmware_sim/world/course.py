"""The course that the vehicle means to follow: a lawnmower pattern, or a planned route.

The survey frame is in metres: y runs along the first line from its start, and x to starboard of it.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

Array = NDArray[np.float64]
Route = tuple[tuple[tuple[float, float], ...], ...]  # lines of (longitude, latitude)

TURN_RADIUS_M = 8.0
SHARPEST_CORNER = math.radians(120)  # past this, the vehicle runs to the corner and loops round to the next leg
SHORTEST_PASS_M = 5.0
WGS84 = Geod(ellps="WGS84")


@dataclass(frozen=True)
class Line:
    """One straight pass, as far as the mission runs it: its start, its unit direction, and the distance before it."""

    x: float
    y: float
    dx: float
    dy: float
    length_m: float
    start_m: float

    def along(self, x: Array, y: Array) -> Array:
        return (x - self.x) * self.dx + (y - self.y) * self.dy

    def across(self, x: Array, y: Array) -> Array:
        return (x - self.x) * self.dy - (y - self.y) * self.dx


@dataclass(frozen=True)
class SurveyFrame:
    """An azimuthal equidistant map about the start, turned so that y lies on the first heading."""

    lat: float
    lon: float
    heading_deg: float

    def on_earth(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """Latitude, longitude and the true bearing of the y axis there."""
        bearing = np.degrees(np.arctan2(x, y))
        arguments = (np.full(len(x), self.lon), np.full(len(x), self.lat), bearing + self.heading_deg, np.hypot(x, y))
        # Lists, because pyproj treats an array of one element as a scalar.
        lon, lat, back = (np.array(values) for values in WGS84.fwd(*(values.tolist() for values in arguments)))
        return lat, lon, back + 180 - bearing

    def place(self, lat: Array, lon: Array) -> tuple[Array, Array]:
        bearing, _, distance = WGS84.inv([self.lon] * len(lat), [self.lat] * len(lat), lon.tolist(), lat.tolist())
        turn = np.radians(np.array(bearing) - self.heading_deg)
        return distance * np.sin(turn), distance * np.cos(turn)


class Course(Protocol):
    def lines(self, distance_m: float) -> list[Line]:
        """The straight passes within the first `distance_m`."""

    def at(self, travelled_m: Array) -> tuple[Array, Array, Array]:
        """x, y and the course, clockwise from the y axis."""


class Lawnmower:
    """Parallel lines, each to starboard of the first, joined by half circles."""

    def __init__(self, length_m: float, spacing_m: float) -> None:
        self._length_m, self._radius_m = length_m, spacing_m / 2
        self._lap_m = length_m + math.pi * self._radius_m

    def lines(self, distance_m: float) -> list[Line]:
        lines = []
        for number in range(math.ceil(distance_m / self._lap_m)):
            run = min(distance_m - number * self._lap_m, self._length_m)
            y, dy = (self._length_m, -1.0) if number % 2 else (0.0, 1.0)
            lines.append(Line(number * 2 * self._radius_m, y, 0.0, dy, run, number * self._lap_m))
        return lines

    def at(self, travelled_m: Array) -> tuple[Array, Array, Array]:
        """x, y and the course, clockwise from the y axis."""
        number = np.maximum(travelled_m // self._lap_m, 0)
        along = travelled_m - number * self._lap_m
        turned = np.maximum(along - self._length_m, 0) / self._radius_m
        ahead = np.minimum(along, self._length_m) + self._radius_m * np.sin(turned)
        back = number % 2 == 1
        x = self._radius_m * (2 * number + 1 - np.cos(turned))
        return x, np.where(back, self._length_m - ahead, ahead), np.where(back, math.pi - turned, turned)


class PlannedCourse:
    """A route as straight legs and arcs. Each line is flown from end to end, and the turns lie between lines.

    Places are complex, y + x * 1j, so that an angle is a course.
    """

    def __init__(self, route: Route) -> None:
        (lon, lat), second = route[0][:2]
        self.frame = SurveyFrame(lat, lon, WGS84.inv(lon, lat, *second)[0] % 360)
        pieces: list[tuple[float, float]] = []  # length, curvature
        end = None
        for line in route:
            lons, lats = np.array(line).T
            x, y = self.frame.place(lats, lons)
            for points in _split_at_sharp_corners((y + 1j * x).tolist()):
                if end is not None:
                    pieces += _shortest_turn(*end, points[0], cmath.phase(points[1] - points[0]))
                pieces += _rounded(points)
                end = points[-1], cmath.phase(points[-1] - points[-2])
        self._lengths, self._curvatures = np.array(_merged(pieces)).T
        self._starts = np.cumsum(self._lengths) - self._lengths
        turns = self._lengths * self._curvatures
        self._courses = np.cumsum(turns) - turns
        chords = _chord(self._courses, self._lengths, self._curvatures)
        self._places = np.cumsum(chords) - chords
        self.length_m = float(self._lengths.sum())

    def lines(self, distance_m: float) -> list[Line]:
        """The straight legs, transits among them: the sonar sees as well on those."""
        runs = np.minimum(self._lengths, distance_m - self._starts)
        return [
            Line(place.imag, place.real, math.sin(course), math.cos(course), run, start)
            for place, course, run, start, curvature in zip(
                self._places, self._courses, runs, self._starts, self._curvatures, strict=True
            )
            if curvature == 0 and run >= SHORTEST_PASS_M
        ]

    def at(self, travelled_m: Array) -> tuple[Array, Array, Array]:
        piece = np.maximum(np.searchsorted(self._starts, travelled_m, "right") - 1, 0)
        along, curvature = travelled_m - self._starts[piece], self._curvatures[piece]
        place = self._places[piece] + _chord(self._courses[piece], along, curvature)
        return place.imag, place.real, self._courses[piece] + along * curvature


def _chord(course: Array, length_m: Array, curvature: Array) -> NDArray[np.complex128]:
    turn = length_m * curvature
    return length_m * np.sinc(turn / (2 * math.pi)) * np.exp(1j * (course + turn / 2))


def _corners(points: list[complex]) -> list[float]:
    return [cmath.phase(after / before) for before, after in pairwise(b - a for a, b in pairwise(points))]


def _split_at_sharp_corners(points: list[complex]) -> list[list[complex]]:
    cuts = [i + 1 for i, turn in enumerate(_corners(points)) if abs(turn) > SHARPEST_CORNER]
    return [points[first : last + 1] for first, last in pairwise([0, *cuts, len(points) - 1])]


def _rounded(points: list[complex]) -> Iterator[tuple[float, float]]:
    """A line with an arc inside each corner, tighter where the legs are short."""
    legs = [abs(b - a) for a, b in pairwise(points)]
    used = 0.0
    for turn, (before, after) in zip(_corners(points), pairwise(legs), strict=True):
        tangent = math.tan(abs(turn) / 2)
        cut = min(TURN_RADIUS_M * tangent, 0.45 * before, 0.45 * after)
        yield before - used - cut, 0.0
        if cut > 0:
            yield abs(turn) * cut / tangent, math.copysign(tangent / cut, turn)
        used = cut
    yield legs[-1] - used, 0.0


def _shortest_turn(start: complex, course: float, end: complex, end_course: float) -> list[tuple[float, float]]:
    """The shortest arc, straight and arc from one pose to another: a Dubins path."""

    def arc(from_course: float, to_course: float, sign: int) -> tuple[float, float]:
        # Rounding must not make a full circle of no turn at all.
        turn = max((sign * (to_course - from_course) + 1e-6) % math.tau - 1e-6, 0.0)
        return turn * TURN_RADIUS_M, sign / TURN_RADIUS_M

    paths = []
    for first, last in product((1, -1), repeat=2):
        between = end + cmath.rect(last * TURN_RADIUS_M, end_course) * 1j
        between -= start + cmath.rect(first * TURN_RADIUS_M, course) * 1j
        offset = (last - first) * TURN_RADIUS_M
        if abs(between) >= abs(offset):
            run = math.sqrt(abs(between) ** 2 - offset**2)
            tangent = cmath.phase(between) - math.atan2(offset, run) if abs(between) > 1e-3 else course
            paths.append([arc(course, tangent, first), (run, 0.0), arc(tangent, end_course, last)])
    return min(paths, key=lambda path: sum(length for length, _ in path))


def _merged(pieces: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for length, curvature in pieces:
        if merged and merged[-1][1] == curvature:
            merged[-1] = merged[-1][0] + length, curvature
        elif length > 0:
            merged.append((length, curvature))
    return merged
