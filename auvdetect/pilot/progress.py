"""The route that the vehicle was last given, how far along it the vehicle is, and where a new one may branch off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from auvdetect.pilot.contacts import Target
from auvdetect.pilot.vehicle import Order
from auvdetect.route import Leg

# A branch leaves this share of the turn radius to either end of a leg, which is what rounding a bend takes of it.
BEND_SHARE = 0.35
MAX_BRANCHES = 12


@dataclass
class RouteProgress:
    """The legs join end to start, and each ends at one of the order's waypoints.

    Attributes:
        intended: How many legs the pilot means to fly. The others are the way back.
        looks: By the index of a leg that is a second look and is not yet flown, the contacts that it is for.
        confirmed_at: When the vehicle last said that it has this route. At first, when the route was issued.
        current: The index of the leg that the vehicle is on.
        left_of_current_m: How far the end of that leg lies ahead.
    """

    order: Order
    legs: list[Leg]
    intended: int
    looks: dict[int, Sequence[Target]]
    confirmed_at: float
    is_taken: bool = False
    current: int = 0
    left_of_current_m: float = 0.0

    def advance(self, reached: int, place: complex) -> None:
        self.current = min(max(self.current, reached), len(self.legs) - 1)
        leg = self.legs[self.current]
        self.left_of_current_m = min(max(((leg.end - place) / leg.heading).real, 0.0), leg.length_m)

    def off_line_m(self, place: complex) -> float:
        """How far a place is from the leg that the vehicle is on."""
        leg = self.legs[self.current]
        ahead_m = min(max(((place - leg.start) / leg.heading).real, 0.0), leg.length_m)
        return abs(place - leg.start - ahead_m * leg.heading)

    def left_of_m(self, legs: Sequence[Leg]) -> float:
        """The track from the vehicle to the end of these legs, of which the first begins as the current one does."""
        flown_m = self.legs[self.current].length_m - self.left_of_current_m
        return sum(leg.length_m for leg in legs) - flown_m if legs else 0.0

    @property
    def intended_left_m(self) -> float:
        return self.left_of_m(self.legs[self.current : self.intended])

    @property
    def left_m(self) -> float:
        return self.left_of_m(self.legs[self.current :])

    def looks_within(self, kept: Sequence[Leg]) -> dict[int, Sequence[Target]]:
        """The `looks` of a new route that begins with these legs, from the current one on. One cut short is none."""
        indices = (index for index in range(len(kept)) if kept[index] == self.legs[self.current + index])
        return {index: self.looks[self.current + index] for index in indices if self.current + index in self.looks}

    def branches(self, clear_m: float, turn_radius_m: float, finish_leg: bool) -> Iterator[list[Leg]]:
        """The legs from the current one up to each place where a new route may branch off, the nearest first.

        None is nearer than `clear_m`. With `finish_leg`, none comes before the end of the intended legs.
        """
        first = self.current
        if finish_leg and self.current < self.intended:
            if self.intended_left_m >= clear_m:
                yield self.legs[self.current : self.intended]
            first = self.intended
        for index in range(first, min(first + MAX_BRANCHES, len(self.legs))):
            leg = self.legs[index]
            to_start_m = self.left_of_m(self.legs[self.current : index + 1]) - leg.length_m
            bend_m = min(BEND_SHARE * turn_radius_m, leg.length_m / 2)
            along_m = max(clear_m - to_start_m, bend_m)
            if along_m <= leg.length_m - bend_m:
                yield [*self.legs[self.current : index], replace(leg, end=leg.start + along_m * leg.heading)]
