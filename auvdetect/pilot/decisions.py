"""The pilot's decisions. There is no socket, file or clock here: events and times are passed in.

Every route is the next leg followed by the way back to where control was handed over, so it stays safe if no other
follows. Shortly before that leg ends, one step chooses the legs that are left. That may take a while, so it is the
next step which joins the first of them to the route, from a fresh position.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from auvdetect.geometry import direction
from auvdetect.pilot import logbook
from auvdetect.pilot.choice import GOAL, OPEN_OUTCOMES, OUT_OF_REACH, TIME, Choice, Chooser, Step
from auvdetect.pilot.logbook import Decision
from auvdetect.pilot.progress import RouteProgress
from auvdetect.pilot.routes import Router
from auvdetect.pilot.state import state_of
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Report
from auvdetect.pilot.watch import Fault, Watch
from auvdetect.route import TURN, Leg

# The next leg is chosen this long before the present one ends. A larger area takes longer to plan.
LEAD_S, LEAD_S_PER_KM2 = 12.0, 5.0
# An order may take this long to reach the helm, so none is sent that turns any sooner.
LATENCY_S = 2.0
# A vehicle that has handed over is not left without an answer for longer than this.
START_S = 30.0
# After the hand-back the clearance may still change, as the last coverage comes. It is stored this often.
TALLY_S = 30.0
# Contacts are compared with the baseline for each choice, and in between for the modem, which puts new ones first.
# More contacts take longer to compare, so the time between grows with them.
COMPARE_S, COMPARE_S_PER_CONTACT, MAX_COMPARE_S = 10.0, 0.05, 60.0
# If no safe way leads to a leg, this many of the next are tried.
MAX_TRIES = 8
PILOT_FAULT = "pilot fault"
STOPPED = "The pilot was stopped"

log = logging.getLogger(__name__)


class Pilot:
    """Give it the daemon's events with `hear`, and call `step` a few times a second.

    `earlier` are the decisions of a dive that is to be resumed.

    Attributes:
        outcome: Why the dive ended: "goal", "time" or a few other words. None until the hand-back.
        waiting_for: Why the pilot does not steer yet, or None.
        route: What the vehicle was last given, while the pilot steers.
    """

    def __init__(self, task: Task, earlier: Sequence[Decision] = ()) -> None:
        self.task = task
        self.watch, self.chooser = Watch(task), Chooser(task)
        self._router = Router(task, self.chooser.ways, self.watch)
        self.outcome: str | None = None
        self.waiting_for: str | None = "The vehicle has not reported"
        self.route: RouteProgress | None = None
        self.report: Report | None = None
        self.last_decision: Decision | None = None
        self.second_looks = 0
        self._last_ordering: Decision | None = None
        self._now = self._tallied_at = self._compared_at = -math.inf
        self._tallied: float | None = None
        self._place = 0j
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
    def home(self) -> complex | None:
        """Where control was handed over; None until the dive has started."""
        return self._router.home

    @property
    def deadline(self) -> float:
        return self._router.deadline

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
        with self.recalling_on_error("Reading an event"):
            self.watch.hear(event, now)
            self.chooser.hear(event)

    def step(self, now: float, report: Report | None) -> list[Decision]:
        """What was decided or noted at this moment. `report` is the vehicle's latest."""
        previous, self.report, self._now = self.report, report, now
        self.watch.note(report, now)
        pause_s = min(COMPARE_S + COMPARE_S_PER_CONTACT * len(self.chooser.contacts.contacts), MAX_COMPARE_S)
        if now >= self._compared_at + pause_s:
            self._compared_at = now
            with self.recalling_on_error("Comparing with the baseline"):
                self.chooser.contacts.compare_with_baseline()
        decisions: list[Decision] = []
        try:
            if self.outcome is not None:
                decisions += self._tally() if now >= self._tallied_at + TALLY_S else []
            elif self.route is None:
                decisions += self._wait(report)
            else:
                assert previous is not None
                decisions += self._steer(self.route, report or previous, previous)
        except Exception as error:
            # The route may be half changed, so the vehicle can no longer be watched on it.
            log.exception("a step failed")
            if self.outcome is None:
                # Nothing that may have failed is asked again, such as the clearance.
                order = self._router.order_for([], 0.0, f"Steering failed: {error}", now)
                decisions.append(
                    Decision(time=now, kind=logbook.HAND_BACK, reason=order.reason, order=order, outcome=PILOT_FAULT)
                )
        for decision in decisions:
            self._recall(decision)
        return decisions

    def stop(self, now: float, reason: str = STOPPED) -> list[Decision]:
        """The process is about to end. A vehicle under way is handed back, and a later run may resume the dive."""
        self._now = now
        if self.route is None:
            return self._tally() if self.home is not None else []
        self.route = None
        return [self._hand_back(None, reason)]

    def recall_to_home(self, outcome: str, reason: str) -> None:
        """End a dive that is under way, by the safe way back."""
        self._recalled = Fault(outcome, reason)

    def state(self, now: float | None) -> dict[str, Any]:
        """All that a listener needs, whenever it joins: the fields of the wire's `state` message."""
        return state_of(self, now)

    @contextmanager
    def recalling_on_error(self, work: str) -> Iterator[None]:
        """An error here leaves the route sound, so the dive ends by the way back."""
        try:
            yield
        except Exception as error:
            log.exception("%s failed", work)
            self.recall_to_home(PILOT_FAULT, f"{work} failed: {error}")

    def _recall(self, decision: Decision) -> None:
        """Keep what must outlast a crash. This sees each decision, whether it is new or from the logbook."""
        if decision.kind not in (logbook.TAKEN, logbook.TALLY):
            self.last_decision = decision
        if decision.order is not None:
            self._last_ordering = decision
            self._router.last_order_id = max(self._router.last_order_id, decision.order.id)
        self._tallied = decision.clearance
        match decision.kind:
            case logbook.START if decision.position is not None:
                self._router.start_at(self.task.area.plane.place(*decision.position), decision.time)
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
        elif None in (report.lat, report.lon, report.heading_deg):
            self.waiting_for = "The vehicle's latest report has no position and heading"
        elif route := self._route_still_followed(report):
            self.route, self.waiting_for = route, None
            self.watch.note_start(self._now)
            yield self._decision(logbook.RESUME, f"The pilot was restarted, and carries on with route {route.order.id}")
        else:
            yield from self._begin(report)
        if self.waiting_for and not self._has_declined and self._now > self._handed_over_at + START_S:
            self._has_declined = True
            yield self._hand_back(None, f"The pilot cannot start. {self.waiting_for}")

    def _route_still_followed(self, report: Report) -> RouteProgress | None:
        """The last one that an earlier run ordered, if the vehicle is still on it."""
        last = self._last_ordering
        if last is None or last.order is None or report.route != last.order.id:
            return None
        assert report.lat is not None and report.lon is not None
        self._place = self.task.area.plane.place(report.lat, report.lon)
        if route := self._router.resumed(last, self._now):
            route.advance(report.reached, self._place)
            # Any look that it has passed was flown while no pilot was there to note it, or else is in the logbook.
            route.looks = {index: look for index, look in route.looks.items() if look[0][0] not in self.looked_at}
        return route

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
            self._choice = self._choose([lead_in], home)
            return

        if self.home is None:
            start = self._decision(logbook.START, "The vehicle handed over")
            self._recall(start)
            yield start
        else:
            yield self._decision(logbook.RESUME, "The pilot was restarted, and carries on from the journal")
        self.waiting_for = None
        self.watch.note_start(self._now)
        decision = self._route_for(self._choice, [[lead_in]])
        yield decision or self._hand_back("no safe route", "No safe route was found from here")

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
        elif self._now >= self.deadline:
            yield self._hand_back(TIME, "The time allowed ran out before the vehicle was back")
        elif fault := self.watch.steering_fault(route, report, self._place, self._now) or self.chooser.drift_fault():
            yield self._hand_back(*fault)
        elif has_route:
            yield from self._decide(route)

    def _follow(self, route: RouteProgress, report: Report, previous: Report, has_route: bool) -> None:
        if report.lat is None or report.lon is None or report.time == previous.time:
            return
        place = self.task.area.plane.place(report.lat, report.lon)
        moved_m, self._place = abs(place - self._place), place
        self._odometer_m += moved_m
        route.advance(report.reached if has_route else 0, place)
        leg = route.legs[route.current]
        self.watch.note_move(moved_m, report.time - previous.time, is_straight=leg.kind != TURN)
        self.chooser.follow(leg, self._odometer_m)

    def _looks_flown(self, route: RouteProgress) -> Iterator[Decision]:
        for index in [index for index in route.looks if index < route.current]:
            targets = route.looks.pop(index)
            self.chooser.contacts.note_look(targets)
            names = ", ".join(str(contact_id) for contact_id, _, _ in targets)
            yield self._decision(logbook.LOOKED, f"The second look at contact {names} was flown", contacts=targets)

    def _decide(self, route: RouteProgress) -> Iterator[Decision]:
        if not self._is_return_final and (fault := self._recalled or self.watch.search_fault(self._now)):
            self._choice = Choice(ending=fault, is_urgent=True)
        if self._choice is None:
            self._choice = None if self._is_return_final else self._choose_if_due(route)
        # A vehicle that is about to pass a waypoint might be sent back to it.
        elif route.left_of_current_m >= self._clear_m:
            branches = list(self._branches(route, finish_leg=not self._choice.is_urgent))
            if decision := self._route_for(self._choice, branches):
                yield decision

    def _choose_if_due(self, route: RouteProgress) -> Choice | None:
        is_late = route.current < route.intended and self._router.is_late(route.left_m, self._now)
        occasion = ("late", route.order.id) if is_late else self._occasion_to_choose(route)
        if is_late and occasion in self._considered:
            reason = "The vehicle is slower than planned, so it turns back now to be in time"
            return Choice(ending=Fault(TIME, reason), is_urgent=True)
        kept = next(self._branches(route, finish_leg=not is_late), None) if occasion else None
        if kept is None or self.home is None:
            return None
        self._considered.add(occasion)
        return replace(self._choose(kept, self.home), is_urgent=is_late)

    def _occasion_to_choose(self, route: RouteProgress) -> tuple[Any, ...] | None:
        """Something that names the present cause to plan again, unless that has been considered already."""
        lead_s = LEAD_S + LEAD_S_PER_KM2 * self.task.area.area_m2 / 1e6
        lead_m = lead_s * self.task.settings.speed_mps
        if route.intended_left_m > lead_m:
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

    def _choose(self, kept: list[Leg], home: complex) -> Choice:
        """What to do once the `kept` legs are flown."""
        if self._returning is not None and self._is_return_final:
            return Choice(ending=self._returning)
        if self._recalled is not None:
            return Choice(ending=self._recalled)
        route = self.route
        if self.home is None:
            track_left_m = 60 * (self.task.settings.minutes or math.inf) * self.task.settings.speed_mps
        else:
            track_left_m = self._router.track_left_m(self._now) - self._left_of_m(kept)
        under_way = [target for targets in route.looks.values() for target in targets] if route else []
        is_nearly_back = route is not None and ("nearly back", route.order.id) in self._considered
        try:
            return self.chooser.choose(kept, home, track_left_m, under_way, is_nearly_back)
        except Exception as error:
            # Whatever went wrong in planning, the vehicle must still be watched on its way back.
            log.exception("planning failed")
            return Choice(ending=Fault(PILOT_FAULT, f"Planning failed: {error}"))

    # From a choice to an order.

    def _route_for(self, choice: Choice, branches: list[list[Leg]]) -> Decision | None:
        """The order for the first of the chosen legs that can be flown safely and in time, or else for the way back.

        None if the vehicle is to keep the route that it has.
        """
        self._choice = None
        if choice.ending is not None:
            return self._return(choice.ending, choice.is_urgent, branches)
        if not branches:
            return None
        ending = Fault(OUT_OF_REACH, "No safe way leads to the legs that are left")
        for step in choice.steps[:MAX_TRIES]:
            is_reachable = False
            for legs, intended in self._router.routes_over(branches[0], step.leg):
                if self._left_of_m(legs) <= self._router.track_left_m(self._now):
                    return self._order_step(step, branches[0], legs, intended)
                is_reachable, ending = True, Fault(TIME, "The time that is left is needed for the way back")
            if not is_reachable:
                self.chooser.give_up(step)
        return self._return(ending, choice.is_urgent, branches)

    def _order_step(self, step: Step, kept: list[Leg], legs: list[Leg], intended: int) -> Decision:
        self.chooser.commit(step)
        route = self._issue(kept, legs, intended, step.reason)
        targets = tuple((one.contact.id, *self.task.area.plane.lat_lon(one.place)) for one in step.sighted)
        if targets:
            route.looks[intended - 1] = targets
        kind = logbook.SECOND_LOOK if targets else logbook.LANE
        return self._decision(kind, step.reason, order=route.order, intended=intended, contacts=targets)

    def _return(self, ending: Fault, is_urgent: bool, branches: list[list[Leg]]) -> Decision | None:
        route = self.route
        # Every route ends in the way back, so a new one is needed only to cut a leg short.
        if route is None or (is_urgent and route.current < route.intended):
            for kept in branches:
                legs = self._router.with_way_back(kept)
                if legs is not None and (route is None or route.left_of_m(legs) < route.left_m):
                    order = self._issue(kept, legs, 0, ending.reason).order
                    return self._decision(logbook.RETURN, ending.reason, order=order, outcome=ending.outcome)
        if route is None or (self._returning is not None and self._returning.outcome == ending.outcome):
            return None
        return self._decision(logbook.RETURN, ending.reason, outcome=ending.outcome)

    def _issue(self, kept: list[Leg], legs: list[Leg], intended: int, reason: str) -> RouteProgress:
        """Make these checked legs the route. They begin with those `kept` of the old one."""
        order = self._router.order_for(legs, self._left_of_m(legs), reason, self._now)
        looks = self.route.looks_within(kept) if self.route else {}
        self.route = RouteProgress(order, legs, intended, looks, confirmed_at=self._now)
        self.route.advance(0, self._place)
        self.chooser.unreported.cut_current(legs[0])
        return self.route

    def _branches(self, route: RouteProgress, finish_leg: bool) -> Iterator[list[Leg]]:
        return route.branches(self._clear_m, self.task.water.turn_radius_m, finish_leg)

    def _left_of_m(self, legs: list[Leg]) -> float:
        return self.route.left_of_m(legs) if self.route else sum(leg.length_m for leg in legs)

    @property
    def _clear_m(self) -> float:
        return LATENCY_S * self.task.settings.speed_mps

    # The end.

    def _arrive(self) -> Decision:
        """The goal is claimed only if the coverage that has come shows it."""
        self.chooser.allow_for_drift()
        clearance, goal = self.clearance, self.task.settings.goal
        outcome = self._returning.outcome if self._returning else GOAL
        if outcome in (*OPEN_OUTCOMES, TIME) and clearance is not None and clearance >= goal:
            outcome = GOAL
        elif outcome == GOAL:
            outcome = "short of goal"
        reached = "an unknown clearance" if clearance is None else f"a clearance of {clearance:.3f}"
        return self._hand_back(outcome, f"The vehicle is back where it handed over, at {reached}")

    def _hand_back(self, outcome: str | None, reason: str) -> Decision:
        """With an `outcome`, the dive is over for good."""
        order = self._router.order_for([], 0.0, reason, self._now)
        return self._decision(logbook.HAND_BACK, reason, order=order, outcome=outcome)

    def _tally(self) -> list[Decision]:
        self._tallied_at = self._now
        # Until the first health comes, a restarted pilot is still reading the journal, and knows less than its logbook.
        if self.watch.health is None:
            return []
        self.chooser.allow_for_drift()
        if self.clearance is None or abs(self.clearance - (self._tallied or 0.0)) < 1e-6:
            return []
        return [self._decision(logbook.TALLY, f"With the last coverage, the clearance is {self.clearance:.3f}")]

    def _decision(self, kind: str, reason: str, **details: Any) -> Decision:
        report = self.report
        position = None if report is None or report.lat is None or report.lon is None else (report.lat, report.lon)
        return Decision(
            time=self._now, kind=kind, reason=reason, position=position, clearance=self.clearance, **details
        )
