"""A vehicle that follows waypoints with a limited rate of turn, in a current, by the position that it believes.

Places are complex, y + x * 1j in metres of the survey frame, so that an angle is a course.
"""

import cmath
import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from firmware_sim.world.course import SHORTEST_PASS_M, Array, Line

# Close to a leg, the vehicle aims at the point this far ahead on it, so that it settles without weaving.
LOOKAHEAD_M = 3.0
SAME_PLACE_M = 0.05
# Below this share of its fastest turn, the vehicle counts as flying straight.
STRAIGHT_SHARE = 0.3


class Autopilot:
    """Moves `step_m` over the ground at each step, and keeps every pose.

    `current` is the water's velocity as a share of the speed over the ground. The turn radius holds in the water,
    so over the ground a turn is wider downstream.
    """

    def __init__(self, step_m: float, turn_radius_m: float, current: complex) -> None:
        self._step_m, self._radius_m, self._current = step_m, turn_radius_m, current
        self._places, self._headings = [0j], [0.0]
        self._waypoints: list[complex] = []
        self._leg_start: complex | None = None
        self.reached = 0

    @property
    def is_stopped(self) -> bool:
        return self.reached == len(self._waypoints)

    @property
    def places(self) -> np.ndarray:
        """(steps + 1,) complex: where the vehicle truly was."""
        return np.array(self._places)

    def follow(self, waypoints: Sequence[complex]) -> None:
        """Replace the route. Its first leg runs from where the vehicle is."""
        self._waypoints, self._leg_start, self.reached = list(waypoints), None, 0

    def advance(self, errors: Sequence[complex]) -> int:
        """Take one step for each error of the navigation. Gives how many were made before the route ran out."""
        moved = 0
        for error in errors:
            place, heading = self._places[-1], self._headings[-1]
            if (course := self._wanted_course(place + error)) is not None:
                # The speed through the water that, with the current, gives the speed over the ground.
                current = self._current / cmath.rect(1, heading)
                through_water = math.sqrt(1 - current.imag**2) - current.real
                fastest_turn = through_water * self._step_m / self._radius_m
                crabbed = cmath.phase(cmath.rect(1, course) - self._current)
                turn = min(max(math.remainder(crabbed - heading, math.tau), -fastest_turn), fastest_turn)
                place += self._step_m * (cmath.rect(through_water, heading + turn / 2) + self._current)
                heading += turn
                moved += 1
            self._places.append(place)
            self._headings.append(heading)
        return moved

    def at(self, travelled_m: Array) -> tuple[Array, Array, Array]:
        """x, y and the heading after these multiples of the step. Time spent stopped counts as distance."""
        steps = np.clip(np.rint(travelled_m / self._step_m).astype(int), 0, len(self._places) - 1).tolist()
        places = np.array([self._places[step] for step in steps])
        return places.imag, places.real, np.array([self._headings[step] for step in steps])

    def lines(self, distance_m: float) -> list[Line]:
        """The stretches that were flown straight."""
        last = min(round(distance_m / self._step_m), len(self._places) - 1)
        is_straight = abs(np.diff(self._headings[: last + 1])) < STRAIGHT_SHARE * self._step_m / self._radius_m
        lines, first = [], 0
        for straight, run in groupby(is_straight.tolist()):
            end = first + len(list(run))
            start, chord = self._places[first], self._places[end] - self._places[first]
            if straight and abs(chord) >= SHORTEST_PASS_M:
                unit = chord / abs(chord)
                lines.append(Line(start.imag, start.real, unit.imag, unit.real, abs(chord), first * self._step_m))
            first = end
        return lines

    def _wanted_course(self, believed: complex) -> float | None:
        """The course over the ground that joins the present leg, or None after the last waypoint."""
        if self._leg_start is None:
            self._leg_start = believed
        while not self.is_stopped:
            end = self._waypoints[self.reached]
            leg = end - self._leg_start
            if abs(leg) > SAME_PLACE_M:
                to_go = (end - believed) * abs(leg) / leg
                if to_go.real > self._turn_begins_m(leg):
                    return cmath.phase(leg) + math.copysign(self._approach_angle(abs(to_go.imag)), to_go.imag)
            self._leg_start = end
            self.reached += 1
        return None

    def _turn_begins_m(self, leg: complex) -> float:
        """How far before the leg's end the arc into the next one begins. It is one radius at most."""
        if self.reached + 1 == len(self._waypoints):
            return 0.0
        corner = cmath.phase((self._waypoints[self.reached + 1] - self._waypoints[self.reached]) / leg)
        return self._radius_m * math.tan(min(abs(corner), math.pi / 2) / 2)

    def _approach_angle(self, off_leg_m: float) -> float:
        """The steepest angle towards the leg from which the vehicle can still turn on to it."""
        tangent_to_arc = math.acos(max(1 - off_leg_m / self._radius_m, 0))
        return min(tangent_to_arc, off_leg_m / LOOKAHEAD_M)
