"""What to fly next: the shore's planner, given what the dive has shown so far and the time that is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from auvdetect.geometry import bearing_deg
from auvdetect.onboard.modem import NEW
from auvdetect.pilot.contacts import ContactList, Sighted, Target
from auvdetect.pilot.looks import Look, looks_for, will_be_seen
from auvdetect.pilot.performance import SonarPerformance
from auvdetect.pilot.task import Task
from auvdetect.pilot.unreported import UnreportedTrack, expected_effort
from auvdetect.pilot.watch import Fault
from auvdetect.records import Array, Coverage
from auvdetect.route import SECOND_LOOK, SURVEY, TRANSIT, Course, Leg
from auvdetect.survey.clearance.effort import cumulative_pd
from auvdetect.survey.clearance.running import RunningClearance
from auvdetect.survey.lane_drift import LaneDrift, drift_surely_exceeds, measure_drift
from auvdetect.survey.plans.choice import SearchSoFar, choose_legs
from auvdetect.survey.plans.sample import sample_places
from auvdetect.survey.plans.ways import WayFinder

GOAL, TIME, OUT_OF_REACH, NO_PD = "goal", "time", "out of reach", "no pd"
# After these the pilot may still find more to do on the way back.
OPEN_OUTCOMES = (GOAL, OUT_OF_REACH, NO_PD)

# Lanes aim this far above the goal, as another trip for a small shortfall costs far more than this does.
GOAL_MARGIN = 0.003
# Lanes are not worth flying once a metre of them clears fewer square metres than this, over the last so many.
MIN_YIELD_M = 0.1
YIELD_LANES = 6
# About what a turn adds to the way from one leg to the next, in turn radii, and what a second look adds to a tour.
TURN_RADII = 2.5
LOOK_M = 100.0
# A lane shorter than this many ranges waits for the long ones. Their transits search too, and often make it needless.
SHORT_LANE_RANGES = 1.7
# Drift is weighed against the task's allowance each time that the coverage has grown by this factor.
DRIFT_CHECK_GROWTH = 1.05


class Step(NamedTuple):
    """A leg to fly, why, and for a second look the contacts that it is for."""

    leg: Leg
    reason: str
    sighted: Sequence[Sighted] = ()


@dataclass(frozen=True)
class Choice:
    """The `steps` in flying order. With none, `ending` says why. If it `is_urgent`, the present leg is broken off."""

    steps: Sequence[Step] = ()
    ending: Fault | None = None
    is_urgent: bool = False


class Chooser:
    """Keeps what the daemon has reported. `planned` are the legs of the latest choice that are still to be ordered."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.ways = WayFinder(task.water)
        self.running = RunningClearance(task.area)
        self.performance = SonarPerformance(task)
        self.unreported = UnreportedTrack(task.area.plane)
        self.contacts = ContactList(task)
        self.planned: list[Leg] = []
        self._points = sample_places(task.area, task.settings.range_m)
        self._lane_heading: complex | None = None
        # For each lane that was ordered: its length, and the clearance then.
        self._lanes: list[tuple[float, float]] = []
        self._has_circled = False
        # The coverage as it came, the drift that it has shown, and how many records had come when that was measured.
        self._coverage: list[Coverage] = []
        self._drift: LaneDrift | None = None
        self._records_judged = self._records_checked = 0

    def hear(self, event: dict[str, Any]) -> None:
        if event["type"] in ("detection", "contact"):
            self.contacts.hear(event)
        elif event["type"] == "coverage":
            stated = Coverage.from_dict(event)
            record = self._drift.widen(stated) if self._drift else stated
            if self.running.add(record):
                self._coverage.append(stated)
                self.performance.add(record)
                if self.running.has_pd:
                    self.unreported.account_for(record)

    def allow_for_drift(self) -> None:
        """Work the clearance out anew if overlapping passes show more drift than is stated, as `assess` does.

        This looks at the whole dive, so it is done only where the goal is in sight, and at the end.
        """
        if self._records_judged == len(self._coverage):
            return
        self._records_judged = len(self._coverage)
        drift = measure_drift(self.contacts.detections, self._coverage)
        if drift is None and self._drift is None:
            return
        self._drift, self.running = drift, RunningClearance(self._task.area)
        for record in self._coverage:
            self.running.add(drift.widen(record) if drift else record)

    def drift_fault(self) -> Fault | None:
        """Whether overlapping passes clearly show more drift than the routes leave room for."""
        if len(self._coverage) <= DRIFT_CHECK_GROWTH * self._records_checked:
            return None
        self._records_checked, allowed_m = len(self._coverage), self._task.water.nav_error_m
        if not drift_surely_exceeds(allowed_m, self.contacts.detections, self._coverage):
            return None
        return Fault("poor navigation", f"The passes show far more drift than the {allowed_m:g} m of nav_error_m")

    def follow(self, leg: Leg, odometer_m: float) -> None:
        if leg.kind in (SURVEY, SECOND_LOOK):
            self.contacts.is_looking = leg.kind == SECOND_LOOK
        # Until some Pd is known, flown lanes stand as expected. Otherwise the first would be flown again and again.
        self.unreported.follow(leg, odometer_m, is_patient=not self.running.has_pd)

    def choose(
        self,
        kept: Sequence[Leg],
        home: complex,
        track_left_m: float,
        under_way: Sequence[Target],
        is_nearly_back: bool,
    ) -> Choice:
        """What to fly after the `kept` legs, in `track_left_m`. The contacts `under_way` are getting their look."""
        goal, unreported = self._task.settings.goal, self.unreported.by_side(kept)
        so_far = self._search_so_far(unreported)
        if so_far.clearance >= goal:
            self.allow_for_drift()
            so_far = self._search_so_far(unreported)
        measured = self.running.clearance
        if is_nearly_back and measured is not None and measured < goal <= so_far.clearance:
            if not self._has_circled:
                return Choice([self._circle_at(kept[-1].exit)])
            so_far = self._search_so_far([[], []])

        is_enough = so_far.clearance >= goal + GOAL_MARGIN / 3 or (measured or 0.0) >= goal
        aim = 0.0 if is_enough or self._has_stalled() else min(goal + GOAL_MARGIN, (1 + goal) / 2)
        to_come = [leg for leg in unreported[0] if leg.kind == SURVEY]
        wanting = self.contacts.wanting_a_look(under_way)
        standing = [leg for leg in self.planned if leg.kind == SURVEY] if aim else []
        steps, is_short_of_time = self._plan(so_far, aim, wanting, to_come, standing, kept[-1].exit, home, track_left_m)
        if not steps and standing and wanting:
            # The looks that waited for those lanes are due now.
            steps, _ = self._plan(so_far, 0.0, wanting, to_come, [], kept[-1].exit, home, track_left_m)
        self.planned = [step.leg for step in steps]
        return Choice(steps, None if steps else self._ending(so_far.clearance, is_enough, is_short_of_time))

    def commit(self, step: Step) -> None:
        """The vehicle is ordered to fly this step, or as much of it as there is time for."""
        self.planned = [leg for leg in self.planned if leg != step.leg]
        self._has_circled = step.leg.kind == TRANSIT
        if step.leg.kind == SURVEY:
            self._lane_heading = step.leg.heading
            if self.running.has_pd:
                self._lanes.append((step.leg.length_m, self.running.clearance or 0.0))

    def give_up(self, step: Step) -> None:
        """No safe way leads to this step, or back from it."""
        self.planned = [leg for leg in self.planned if leg != step.leg]
        for sighted in step.sighted:
            self.contacts.give_up(sighted)

    def _search_so_far(self, unreported: Sequence[Sequence[Leg]]) -> SearchSoFar:
        """With what the unreported track is expected to add."""
        curve = self.performance.curve

        def effort_at(places: Array) -> Array:
            expected = expected_effort(places, unreported, curve, self.performance.quality_at)
            return self.running.effort_at(places) + expected

        rise = cumulative_pd(effort_at(self._points)) - cumulative_pd(self.running.effort_at(self._points))
        return SearchSoFar((self.running.clearance or 0.0) + float(rise.mean()), effort_at, self._lane_heading)

    def _plan(
        self,
        so_far: SearchSoFar,
        aim: float,
        wanting: Sequence[Sighted],
        to_come: Sequence[Leg],
        standing: Sequence[Leg],
        start: Course,
        home: complex,
        track_left_m: float,
    ) -> tuple[list[Step], bool]:
        """The steps that reach `aim`, or as much as fits the track that is left, and whether that cut them short."""
        curve = self.performance.curve
        # A lane that is yet to pass a contact may settle the doubt for nothing.
        due = [sighted for sighted in wanting if not will_be_seen(sighted.place, [*to_come, *standing], curve)]
        looks, unreachable = looks_for(due, curve, self._task.water)
        for sighted in unreachable:
            self.contacts.give_up(sighted)

        def choose(aim: float, looks: Sequence[Look]) -> tuple[list[Leg], float, float]:
            if aim <= so_far.clearance and not looks:
                return [], so_far.clearance, 0.0
            chosen = choose_legs(
                self._task.area,
                self.ways,
                curve,
                so_far,
                goal=aim,
                looks=[look.leg for look in looks],
                standing=standing,
                quality_at=self.performance.quality_at,
                start=start,
                end=home,
            )
            return chosen.legs, chosen.after, self._tour_m(start.place, chosen.legs, home)

        legs, after, tour_m = choose(aim, looks)
        is_short_of_time = tour_m > track_left_m
        if is_short_of_time:
            # Doubts give way first, and then the lanes spread out. A new contact keeps its look.
            new = sum(look.sighted[0].status == NEW for look in looks)
            kept_looks = max(len(looks) - int(np.ceil((tour_m - track_left_m) / LOOK_M)), new)
            tour_m -= (len(looks) - kept_looks) * LOOK_M
            way_back_m = abs(home - start.place)
            share = np.clip((track_left_m - way_back_m) / max(tour_m - way_back_m, 1.0), 0, 1)
            looks = looks[:kept_looks]
            # By the law of random search, each metre of track takes the same share off what is still missed.
            missed = (1 - so_far.clearance) * ((1 - after) / (1 - so_far.clearance)) ** share
            legs, after, tour_m = choose(min(aim, 1 - missed), looks)

        lanes_m = sum(leg.length_m for leg in legs if leg.kind == SURVEY)
        if (after - so_far.clearance) * self._task.area.area_m2 < MIN_YIELD_M * lanes_m:
            legs = [leg for leg in legs if leg.kind != SURVEY]
        lanes, short_m = sum(leg.kind == SURVEY for leg in legs), SHORT_LANE_RANGES * curve.far_m
        if any(leg.kind == SURVEY and leg.length_m > 2 * short_m for leg in legs):
            legs.sort(key=lambda leg: leg.kind == SURVEY and leg.length_m < short_m)
        look_at = {look.leg.contact: look for look in looks}
        steps = [
            Step(leg, look_at[leg.contact].reason, look_at[leg.contact].sighted)
            if leg.kind == SECOND_LOOK
            else Step(leg, self._reason_for_lane(leg, lanes, so_far.clearance, after))
            for leg in legs
        ]
        return steps, is_short_of_time

    def _tour_m(self, start: complex, legs: Sequence[Leg], home: complex) -> float:
        places = np.array([start, *(place for leg in legs for place in (leg.start, leg.end)), home])
        return float(abs(np.diff(places)).sum()) + len(legs) * TURN_RADII * self._task.water.arc_radius_m

    def _has_stalled(self) -> bool:
        """Whether the latest lanes have added next to nothing, whatever was expected of them."""
        if len(self._lanes) < YIELD_LANES:
            return False
        lengths_m, clearances = zip(*self._lanes[-YIELD_LANES:], strict=True)
        cleared_m2 = ((self.running.clearance or 0.0) - clearances[0]) * self._task.area.area_m2
        return bool(cleared_m2 < MIN_YIELD_M * sum(lengths_m))

    def _circle_at(self, course: Course) -> Step:
        """Coming round to the same place makes the daemon close its strips, and gives their coverage time to come."""
        leg = Leg(course.place - self._task.water.arc_radius_m / 2 * course.heading, course.place, TRANSIT)
        return Step(leg, "Circling once, until the last coverage shows whether the goal is met")

    def _reason_for_lane(self, leg: Leg, lanes: int, before: float, after: float) -> str:
        curve = self.performance.recent_curve
        port_m, starboard_m = curve.pd.mean(axis=1) * curve.far_m
        sweep = f"{port_m:.0f} m to port and {starboard_m:.0f} m to starboard"
        return (
            f"A lane of {leg.length_m:.0f} m on {round(bearing_deg(leg.heading)) % 360:03d}°, the first of {lanes} "
            f"that should raise the clearance from {before:.3f} to {after:.3f}. "
            f"The sonar {'sweeps' if curve.measured else 'is assumed to sweep'} {sweep}"
        )

    def _ending(self, expected: float, is_enough: bool, is_short_of_time: bool) -> Fault:
        if self.running.clearance is None and not is_short_of_time:
            return Fault(NO_PD, "The area has been flown, but the daemon states no Pd, so no clearance is claimed")
        if is_enough:
            return Fault(GOAL, f"With the coverage that is still to come, the clearance should be {expected:.3f}")
        if is_short_of_time:
            return Fault(TIME, "The time that is left is needed for the way back")
        advice = "a margin_m, a wider operating_area or a lower goal may help"
        return Fault(OUT_OF_REACH, f"More lanes in safe water would add too little to {expected:.3f}; {advice}")
