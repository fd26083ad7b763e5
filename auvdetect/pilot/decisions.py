"""The pilot's decisions. There is no socket, file or clock here: events and times are passed in.

Every route is the next leg followed by the way back to where control was handed over, so it stays safe if no other
follows. Shortly before that leg ends, one step chooses the legs that are left. That may take a while, so it is the
next step which joins the first of them to the route, from a fresh position.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import shapely

from auvdetect.geometry import direction
from auvdetect.pilot import logbook
from auvdetect.pilot.choice import GOAL, OPEN_OUTCOMES, OUT_OF_REACH, TIME, Choice, Chooser
from auvdetect.pilot.contacts import Sighted
from auvdetect.pilot.logbook import Decision
from auvdetect.pilot.progress import RouteProgress
from auvdetect.pilot.state import state_of
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Order, Report
from auvdetect.pilot.watch import Fault, Watch
from auvdetect.route import SECOND_LOOK, TURN, Leg, waypoints_of

# The next leg is chosen this long before the present one ends. A larger area takes longer to plan.
LEAD_S, LEAD_S_PER_KM2 = 12.0, 5.0
# An order may take this long to reach the helm, so none is sent that turns any sooner.
LATENCY_S = 2.0
# A vehicle that has not taken a route in this time has refused it.
TAKE_UP_S = 10.0
# A vehicle that has handed over is not left without an answer for longer than this.
START_S = 30.0
# A leg is begun only if it and the way back leave twice this much time over, and is broken off when less is left.
RESERVE_S, RESERVE_SHARE = 10.0, 0.03
# A route expires after this many times the time that it should take, and a minute.
EXPIRY_FACTOR = 2.0
# Farther than this many turn radii from its leg, or this many metres, the vehicle is not following the route.
OFF_ROUTE_RADII, OFF_ROUTE_M = 2.0, 10.0
# After the hand-back the clearance may still change, as the last coverage comes. It is stored this often.
TALLY_S = 30.0
# Contacts are compared with the baseline for each choice, and for those who listen at least this often.
COMPARE_S = 60.0
# If no safe way leads to a leg, this many of the next are tried.
MAX_TRIES = 8


class Pilot:
    """Give it the daemon's events with `hear`, and call `step` a few times a second.

    `earlier` are the decisions of a dive that is to be resumed.

    Attributes:
        outcome: Why the dive ended: "goal", "time" or a few other words. None until the hand-back.
        waiting_for: Why the pilot does not steer yet, or None.
        home: Where control was handed over.
        route: What the vehicle was last given, while the pilot steers.
    """

    def __init__(self, task: Task, earlier: Sequence[Decision] = ()) -> None:
        self.task = task
        self.watch, self.chooser = Watch(task), Chooser(task)
        self.outcome: str | None = None
        self.waiting_for: str | None = "The vehicle has not reported"
        self.home: complex | None = None
        self.deadline = math.inf
        self.route: RouteProgress | None = None
        self.report: Report | None = None
        self.last_decision: Decision | None = None
        self.second_looks = 0
        self._last_order_id = 0
        self._now = self._tallied_at = self._compared_at = -math.inf
        self._tallied: float | None = None
        self._place: complex | None = None
        self._odometer_m = 0.0
        self._handed_over_at: float | None = None
        self._has_declined = False
        # What was chosen and is not yet a route, and why the vehicle is on its way back, if it is.
        self._choice: Choice | None = None
        self._returning: Fault | None = None
        self._is_return_final = False
        self._recalled: Fault | None = None
        self._considered: set[Any] = set()
        for decision in earlier:
            self._recall(decision)

    @property
    def clearance(self) -> float | None:
        """That of the coverage heard so far; None while no Pd is known for it."""
        return self.chooser.running.clearance

    @property
    def is_returning(self) -> bool:
        return self._returning is not None

    @property
    def looked_at(self) -> set[int]:
        """The ids of the contacts that have had a second look."""
        return set(self.chooser.contacts.looked_at)

    def hear(self, event: dict[str, Any], now: float) -> None:
        """Take any event of the daemon's, with its `type`."""
        self.watch.hear(event, now)
        self.chooser.hear(event)

    def step(self, now: float, report: Report | None) -> list[Decision]:
        """What was decided or noted at this moment. `report` is the vehicle's latest."""
        previous, self.report, self._now = self.report, report, now
        self.watch.note(report, now)
        if now >= self._compared_at + COMPARE_S:
            self._compared_at = now
            self.chooser.contacts.compare_with_baseline()
        if self.outcome is not None:
            decisions = self._tally() if now >= self._tallied_at + TALLY_S else []
        elif self.route is None:
            decisions = list(self._wait(report))
        else:
            assert previous is not None
            decisions = list(self._steer(self.route, report or previous, previous))
        for decision in decisions:
            self._recall(decision)
        return decisions

    def stop(self, now: float) -> list[Decision]:
        """The process is about to end. A vehicle under way is handed back, and a later run may resume the dive."""
        self._now = now
        if self.route is None:
            return self._tally() if self.home is not None else []
        self.route = None
        return [self._hand_back(None, "The pilot was stopped")]

    def recall_to_home(self, outcome: str, reason: str) -> None:
        """End a dive that is under way, by the safe way back."""
        self._recalled = Fault(outcome, reason)

    def state(self, now: float | None) -> dict[str, Any]:
        """All that a listener needs, whenever it joins: the fields of the wire's `state` message."""
        return state_of(self, now)

    def _recall(self, decision: Decision) -> None:
        """Keep what must outlast a crash. This sees each decision, whether it is new or from the logbook."""
        if decision.kind not in (logbook.TAKEN, logbook.TALLY):
            self.last_decision = decision
        if decision.order is not None:
            self._last_order_id = max(self._last_order_id, decision.order.id)
        self._tallied = decision.clearance
        match decision.kind:
            case logbook.START if decision.position is not None:
                self.home = self.task.area.plane.place(*decision.position)
                self.deadline = decision.time + 60 * (self.task.settings.minutes or math.inf)
            case logbook.LOOKED:
                self.second_looks += 1
                self.chooser.contacts.note_look(decision.contacts)
            case logbook.RETURN if decision.outcome is not None:
                self._returning = Fault(decision.outcome, decision.reason)
                self._is_return_final = decision.outcome not in OPEN_OUTCOMES
            case logbook.LANE | logbook.SECOND_LOOK:
                self._returning = None
            case logbook.HAND_BACK if decision.outcome is not None:
                self.outcome, self.route, self.waiting_for = decision.outcome, None, None

    # Until the first route.

    def _wait(self, report: Report | None) -> Iterator[Decision]:
        if report is None or not report.handed_over:
            self._handed_over_at, self._has_declined, self._choice = None, False, None
            fault = self.watch.navigation_fault(report, self._now) or self.watch.daemon_fault(self._now)
            self.waiting_for = fault.reason if fault else "The vehicle has not handed over"
            return
        if self._handed_over_at is None:
            self._handed_over_at = self._now
        fault = self.watch.navigation_fault(report, self._now) or self.watch.daemon_fault(self._now)
        if fault is not None:
            self.waiting_for = fault.reason
        else:
            yield from self._begin(report)
        if self.waiting_for and not self._has_declined and self._now > self._handed_over_at + START_S:
            self._has_declined = True
            yield self._hand_back(None, f"The pilot cannot start. {self.waiting_for}")

    def _begin(self, report: Report) -> Iterator[Decision]:
        assert report.lat is not None and report.lon is not None and report.heading_deg is not None
        self._place = place = self.task.area.plane.place(report.lat, report.lon)
        lead_in = Leg(place, place + self._clear_m * direction(report.heading_deg), TURN)
        water, home = self.task.water, place if self.home is None else self.home
        if water.hazard([lead_in.start, lead_in.end]) or not water.allows([lead_in.start, lead_in.end]):
            self.waiting_for = f"The vehicle is not {water.standoff_m:.1f} m or more inside the operating area"
            return
        if self.chooser.ways.to_place(lead_in.exit, home) is None:
            self.waiting_for = "The vehicle has no room to turn, or no safe way back to where it handed over"
            return
        if self._now >= self.deadline:
            yield self._hand_back(TIME, "The time allowed ran out while the pilot was stopped")
            return
        if self._choice is None:
            self.waiting_for = None
            self._choice = self._choose([lead_in], home, flown_first_m=0.0)
            return

        if self.home is None:
            start = self._decision(logbook.START, "The vehicle handed over")
            self._recall(start)
            yield start
        else:
            yield self._decision(logbook.RESUME, "The pilot was restarted, and carries on from the journal")
        self.waiting_for = None
        self.watch.note_start(self._now)
        yield self._route_for(self._choice, iter([[lead_in]])) or self._no_way_back()

    # Under way.

    def _steer(self, route: RouteProgress, report: Report, previous: Report) -> Iterator[Decision]:
        has_route = report.route == route.order.id
        if has_route:
            route.confirmed_at = self._now
            if not route.is_taken:
                route.is_taken = True
                yield self._decision(logbook.TAKEN, f"The vehicle took route {route.order.id}")
        self._follow(route, report, previous, has_route)
        yield from self._looks_flown(route)

        # A vehicle ends the hand-over itself at the last waypoint, which is no takeover.
        if has_route and report.reached >= len(route.legs):
            yield self._arrive()
        elif fault := self._loss_of_control(route, report):
            yield self._hand_back(*fault)
        elif has_route:
            yield from self._decide(route)

    def _follow(self, route: RouteProgress, report: Report, previous: Report, has_route: bool) -> None:
        if report.lat is None or report.lon is None or report.time == previous.time:
            return
        place = self.task.area.plane.place(report.lat, report.lon)
        moved_m, self._place = abs(place - (self._place or place)), place
        self._odometer_m += moved_m
        route.advance(report.reached if has_route else 0, place)
        leg = route.legs[route.current]
        self.watch.note_move(moved_m, report.time - previous.time, is_straight=leg.kind != TURN)
        self.chooser.follow(leg, self._odometer_m)

    def _looks_flown(self, route: RouteProgress) -> Iterator[Decision]:
        for index in [index for index in route.looks if index < route.current]:
            sighted = route.looks.pop(index)
            contacts = tuple((one.contact.id, *self.task.area.plane.lat_lon(one.place)) for one in sighted)
            self.chooser.contacts.note_look(contacts)
            names = ", ".join(str(one.contact.id) for one in sighted)
            yield self._decision(logbook.LOOKED, f"The second look at contact {names} was flown", contacts=contacts)

    def _loss_of_control(self, route: RouteProgress, report: Report) -> Fault | None:
        """Any of these ends the dive where the vehicle is, as no route of the pilot's can be trusted."""
        water, place = self.task.water, self._place
        assert place is not None
        if self._now >= self.deadline:
            return Fault(TIME, "The time allowed ran out before the vehicle was back")
        if self._now >= route.order.expires:
            return Fault("route expired", f"The vehicle did not finish route {route.order.id} before it expired")
        if not report.handed_over and not report.fault:
            return Fault("takeover", "The operator's mission took control back")
        if fault := self.watch.navigation_fault(report, self._now):
            return fault
        if self._now - route.confirmed_at > TAKE_UP_S:
            return Fault("route refused", f"The vehicle has not been following route {route.order.id}")
        if not shapely.intersects_xy(water.shape, place.real, place.imag):
            return Fault("off route", "The vehicle is outside the operating area")
        off_line_m = route.off_line_m(place)
        if route.is_taken and off_line_m > max(OFF_ROUTE_RADII * water.turn_radius_m, OFF_ROUTE_M):
            return Fault("off route", f"The vehicle is {off_line_m:.0f} m from its route")
        return None

    def _decide(self, route: RouteProgress) -> Iterator[Decision]:
        if not self._is_return_final and (fault := self._cause_to_return(route)):
            self._choice = Choice(ending=fault, is_urgent=True)
        if self._choice is None:
            if occasion := self._occasion_to_choose(route):
                self._considered.add(occasion)
                kept = next(self._branches(route, finish_leg=True), None)
                if kept is not None and self.home is not None:
                    self._choice = self._choose(kept, self.home, route.left_of_m(kept))
        # A vehicle that is about to pass a waypoint might be sent back to it.
        elif route.left_of_current_m >= self._clear_m:
            choice = self._choice
            decision = self._route_for(choice, self._branches(route, finish_leg=not choice.is_urgent))
            yield from [decision] if decision else []

    def _cause_to_return(self, route: RouteProgress) -> Fault | None:
        if fault := self._recalled or self.watch.search_fault(self._now):
            return fault
        if route.current < route.intended and not self._has_time_for(route.left_m, reserves=1):
            return Fault(TIME, "The vehicle is slower than planned, so it turns back now to be in time")
        return None

    def _occasion_to_choose(self, route: RouteProgress) -> tuple[Any, ...] | None:
        """Something that names the present cause to plan again, unless that has been considered already."""
        lead_s = LEAD_S + LEAD_S_PER_KM2 * self.task.area.area_m2 / 1e6
        lead_m = lead_s * self.task.settings.speed_mps
        if self._is_return_final or route.intended_left_m > lead_m:
            return None
        occasions: list[tuple[Any, ...]] = [("leg ends", route.order.id)]
        if self._returning is not None:
            # On the way back, the last coverage may fall short, and may bring contacts.
            occasions.append(("contacts", max(self.chooser.contacts.contacts, default=0)))
            if not self.chooser.unreported.has_lane:
                occasions.append(("all reported", route.order.id))
            if route.left_m < lead_m:
                occasions.append(("nearly back", route.order.id))
        return next((occasion for occasion in occasions if occasion not in self._considered), None)

    def _choose(self, kept: list[Leg], home: complex, flown_first_m: float) -> Choice:
        """What to do once the `kept` legs are flown, of which `flown_first_m` are left."""
        if self._returning is not None and self._is_return_final:
            return Choice(ending=self._returning)
        deadline = self.deadline if self.home is not None else self._now + 60 * (self.task.settings.minutes or math.inf)
        spare_s = (deadline - self._now - 2 * RESERVE_S) / (1 + 2 * RESERVE_SHARE)
        under_way = [one for sighted in self.route.looks.values() for one in sighted] if self.route else []
        is_nearly_back = self.route is not None and ("nearly back", self.route.order.id) in self._considered
        track_left_m = spare_s * self.watch.slow_speed_mps - flown_first_m
        return self.chooser.choose(kept, home, track_left_m, under_way, is_nearly_back)

    # From a choice to an order.

    def _route_for(self, choice: Choice, branches: Iterator[list[Leg]]) -> Decision | None:
        """The order for the first of the chosen legs that can be flown safely and in time, or else for the way back.

        None if the vehicle is to keep the route that it has.
        """
        self._choice = None
        first = next(branches, None)
        if first is None and choice.steps:
            return None
        ending = choice.ending
        if first is not None and choice.steps:
            ending = Fault(OUT_OF_REACH, "No safe way leads to the legs that are left")
            for step in choice.steps[:MAX_TRIES]:
                way = self.chooser.ways.between(first[-1].exit, step.leg.entry)
                legs = None if way is None else self._with_way_back([*first, *way, step.leg])
                if way is None or legs is None:
                    self.chooser.give_up(step)
                elif self._has_time_for(self._left_of_m(legs), reserves=2):
                    kind = logbook.SECOND_LOOK if step.leg.kind == SECOND_LOOK else logbook.LANE
                    self.chooser.commit(step)
                    return self._issue(kind, step.reason, legs, len(first), len(first) + len(way) + 1, step.sighted)
                else:
                    ending = Fault(TIME, "The time that is left is needed for the way back")
        assert ending is not None
        return self._return(ending, choice.is_urgent, [first, *branches] if first else [])

    def _return(self, ending: Fault, is_urgent: bool, branches: list[list[Leg]]) -> Decision | None:
        route = self.route
        # Every route ends in the way back, so a new one is needed only to cut a leg short.
        if route is None or (is_urgent and route.current < route.intended):
            for kept in branches:
                legs = self._with_way_back(kept)
                if legs is not None and (route is None or route.left_of_m(legs) < route.left_m):
                    return self._issue(logbook.RETURN, ending.reason, legs, len(kept), 0, outcome=ending.outcome)
        if route is None or (self._returning is not None and self._returning.outcome == ending.outcome):
            return None
        return self._decision(logbook.RETURN, ending.reason, outcome=ending.outcome)

    def _with_way_back(self, legs: list[Leg]) -> list[Leg] | None:
        """The whole route, or None unless it passes the check that is independent of the planner."""
        assert self.home is not None
        way_back = self.chooser.ways.to_place(legs[-1].exit, self.home)
        if way_back is None or self.task.water.hazard(waypoints_of([*legs, *way_back])) is not None:
            return None
        return [*legs, *way_back]

    def _issue(
        self,
        kind: str,
        reason: str,
        legs: list[Leg],
        kept: int,
        intended: int,
        sighted: Sequence[Sighted] = (),
        outcome: str | None = None,
    ) -> Decision:
        """Make these checked legs the route. The first `kept` are the old route's, from its current leg on."""
        plane, speed_mps, old = self.task.area.plane, self.task.settings.speed_mps, self.route
        duration_s = self._left_of_m(legs) / self.watch.slow_speed_mps
        order = Order(
            id=self._last_order_id + 1,
            issued=self._now,
            expires=min(self._now + EXPIRY_FACTOR * duration_s + 60, self.deadline),
            start=plane.lat_lon(legs[0].start),
            waypoints=tuple(plane.lat_lon(leg.end) for leg in legs),
            speed_mps=speed_mps,
            reason=reason,
        )
        looks = {intended - 1: list(sighted)} if sighted else {}
        for index, earlier in old.looks.items() if old else ():
            if old and index - old.current < kept and legs[index - old.current] == old.legs[index]:
                looks[index - old.current] = earlier
        self.route = RouteProgress(order, legs, intended, looks, confirmed_at=self._now)
        assert self._place is not None
        self.route.advance(0, self._place)
        self.chooser.unreported.cut_current(legs[0])
        contacts = tuple((one.contact.id, *plane.lat_lon(one.place)) for one in sighted)
        return self._decision(kind, reason, order=order, intended=intended, outcome=outcome, contacts=contacts)

    def _branches(self, route: RouteProgress, finish_leg: bool) -> Iterator[list[Leg]]:
        return route.branches(self._clear_m, self.task.water.turn_radius_m, finish_leg)

    def _left_of_m(self, legs: list[Leg]) -> float:
        return self.route.left_of_m(legs) if self.route else sum(leg.length_m for leg in legs)

    def _has_time_for(self, track_m: float, reserves: int) -> bool:
        needed_s = track_m / self.watch.slow_speed_mps
        return self._now + needed_s + reserves * (RESERVE_S + RESERVE_SHARE * needed_s) <= self.deadline

    @property
    def _clear_m(self) -> float:
        return LATENCY_S * self.task.settings.speed_mps

    # The end.

    def _arrive(self) -> Decision:
        """The goal is claimed only if the coverage that has come shows it."""
        clearance, goal = self.clearance, self.task.settings.goal
        outcome = self._returning.outcome if self._returning else GOAL
        if outcome in (*OPEN_OUTCOMES, TIME) and clearance is not None and clearance >= goal:
            outcome = GOAL
        elif outcome == GOAL:
            outcome = "short of goal"
        reached = "an unknown clearance" if clearance is None else f"a clearance of {clearance:.3f}"
        return self._hand_back(outcome, f"The vehicle is back where it handed over, at {reached}")

    def _no_way_back(self) -> Decision:
        return self._hand_back("no safe route", "No safe route was found from here")

    def _hand_back(self, outcome: str | None, reason: str) -> Decision:
        """With an `outcome`, the dive is over for good."""
        order = Order(
            id=self._last_order_id + 1,
            issued=self._now,
            expires=self._now,
            start=None,
            waypoints=(),
            speed_mps=self.task.settings.speed_mps,
            reason=reason,
        )
        return self._decision(logbook.HAND_BACK, reason, order=order, outcome=outcome)

    def _tally(self) -> list[Decision]:
        self._tallied_at = self._now
        # A run that is still reading the journal knows less than the logbook does.
        if self.clearance is None or self.clearance < (self._tallied or 0.0) + 1e-6:
            return []
        return [self._decision(logbook.TALLY, f"With the last coverage, the clearance is {self.clearance:.3f}")]

    def _decision(self, kind: str, reason: str, **details: Any) -> Decision:
        report = self.report
        position = None if report is None or report.lat is None or report.lon is None else (report.lat, report.lon)
        return Decision(
            time=self._now, kind=kind, reason=reason, position=position, clearance=self.clearance, **details
        )
