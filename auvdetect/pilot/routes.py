"""From chosen legs to routes that are joined, checked against the water, and back in time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from auvdetect.pilot import logbook
from auvdetect.pilot.contacts import Target
from auvdetect.pilot.progress import RouteProgress
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Order
from auvdetect.pilot.watch import Watch
from auvdetect.route import SECOND_LOOK, SURVEY, TRANSIT, TURN, Leg, waypoints_of
from auvdetect.survey.plans.ways import WayFinder

# A leg is begun only if it and the way back leave twice this much time over, and is broken off when less is left.
RESERVE_S, RESERVE_SHARE = 10.0, 0.03
# A route expires after this many times the time that it should take, and a minute.
EXPIRY_FACTOR = 2.0
# A lane for which there is too little time is tried at these shares of its length, down to the shortest.
LANE_SHARES = (1.0, 0.7, 0.45, 0.25)
SHORTEST_LANE_M = 30.0


class Router:
    """Makes every order of one dive.

    Attributes:
        home: Where every route ends. None until the dive has started.
        deadline: When the vehicle must be there, on its clock.
    """

    def __init__(self, task: Task, ways: WayFinder, watch: Watch) -> None:
        self._task, self._ways, self._watch = task, ways, watch
        self.home: complex | None = None
        self.deadline = math.inf
        self.last_order_id = 0

    def start_at(self, home: complex, time: float) -> None:
        self.home, self.deadline = home, time + 60 * (self._task.settings.minutes or math.inf)

    def track_left_m(self, now: float) -> float:
        """How far the vehicle can still go, with the reserve that a new leg needs."""
        spare_s = (self.deadline - now - 2 * RESERVE_S) / (1 + 2 * RESERVE_SHARE)
        return spare_s * self._watch.slow_speed_mps

    def is_late(self, track_m: float, now: float) -> bool:
        """Whether this much track would use up half of that reserve."""
        needed_s = track_m / self._watch.slow_speed_mps
        return now + needed_s * (1 + RESERVE_SHARE) + RESERVE_S > self.deadline

    def routes_over(self, kept: list[Leg], leg: Leg) -> Iterator[tuple[list[Leg], int]]:
        """Safe routes that go on from the `kept` legs over this one, and then over less and less of it.

        Each comes with the number of its legs before the way back.
        """
        way = self._ways.between(kept[-1].exit, leg.entry)
        if way is None:
            return
        for share in LANE_SHARES:
            if share < 1 and (leg.kind != SURVEY or share * leg.length_m < SHORTEST_LANE_M):
                return
            part = leg if share == 1 else replace(leg, end=leg.start + share * (leg.end - leg.start))
            if legs := self.with_way_back([*kept, *way, part]):
                yield legs, len(kept) + len(way) + 1

    def with_way_back(self, legs: list[Leg]) -> list[Leg] | None:
        """The whole route, or None unless it passes the check that is independent of the planner."""
        assert self.home is not None
        way_back = self._ways.to_place(legs[-1].exit, self.home)
        if way_back is None or self._task.water.hazard(waypoints_of([*legs, *way_back])) is not None:
            return None
        return [*legs, *way_back]

    def order_for(self, legs: Sequence[Leg], track_m: float, reason: str, now: float) -> Order:
        """Of these checked legs `track_m` are left. With no legs, the order is a hand-back."""
        plane, duration_s = self._task.area.plane, track_m / self._watch.slow_speed_mps
        self.last_order_id += 1
        return Order(
            id=self.last_order_id,
            issued=now,
            expires=min(now + EXPIRY_FACTOR * duration_s + 60, self.deadline) if legs else now,
            start=plane.lat_lon(legs[0].start) if legs else None,
            waypoints=tuple(plane.lat_lon(leg.end) for leg in legs),
            speed_mps=self._task.settings.speed_mps,
            reason=reason,
        )

    def resumed(self, decision: logbook.Decision, now: float) -> RouteProgress | None:
        """The route that an earlier run ordered, if it is still valid and safe: the task may have been changed."""
        order, water = decision.order, self._task.water
        if order is None or order.start is None or now >= order.expires:
            return None
        places = [self._task.area.plane.place(*position) for position in (order.start, *order.waypoints)]
        if water.hazard(places) is not None:
            return None
        legs = [Leg(a, b, TRANSIT if abs(b - a) > water.arc_radius_m else TURN) for a, b in pairwise(places)]
        looks: dict[int, Sequence[Target]] = {}
        if last := decision.intended:
            legs[last - 1] = replace(legs[last - 1], kind=SECOND_LOOK if decision.contacts else SURVEY)
            looks = {last - 1: decision.contacts} if decision.contacts else {}
        return RouteProgress(order, legs, decision.intended, looks, confirmed_at=now, is_taken=True)
