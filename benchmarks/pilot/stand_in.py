"""A cheap stand-in for the sonar and the daemon: coverage records from a formula, and no pings.

The vehicle is the simulator's. It serves the tests of the decisions and the benchmark of their cost, and no figure of
detection rests on it.
"""

import cmath
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from auvdetect.geometry import Plane, bearing_deg
from auvdetect.pilot.decisions import Pilot
from auvdetect.pilot.logbook import Decision
from auvdetect.pilot.task import Task, TaskSettings, starting_course
from auvdetect.pilot.vehicle import Order, Report
from auvdetect.polygons import coordinates_of
from auvdetect.records import SIDES, Contact, Coverage, Detection
from auvdetect.survey.plans.water import SafeWater
from auvdetect.task_area import TaskArea
from firmware_sim.world.autopilot import Autopilot

PLANE = Plane(38.42, -9.12)
STEP_S, SUBSTEPS = 2.0, 5
# As with the daemon, a strip ends at a turn or at this length, and is reported this much later.
STRIP_M, DELAY_M = 39.0, 9.0
STRAIGHT_RADIANS = 0.06
ALTITUDE = 0.13

Event = dict[str, Any]


def task_over(shape: Any, baselines: Any = (), **settings: Any) -> Task:
    """A task for a shape in metres on `PLANE`."""
    chosen, area = TaskSettings(**settings), TaskArea("the area", PLANE, shape)
    water = SafeWater.of(area, margin_m=chosen.margin_m, turn_radius_m=chosen.turn_radius_m)
    return Task(chosen, area, water, baselines)


@dataclass
class Seabed:
    """What the sonar gives. `pd_at` takes the middle of a strip, its side and the heading; None is an unknown Pd.

    Pings are lost wherever `is_lost` holds for the odometer. The `objects` are seen by every pass that searches them.
    """

    range_m: float = 30.0
    pd_at: Callable[[complex, str, complex], float | None] = lambda place, side, heading: 0.96
    is_lost: Callable[[float], bool] = lambda odometer_m: False
    objects: list[complex] = field(default_factory=list)


class StandIn:
    """A vehicle and its daemon. `events` holds every record so far, as a journal would."""

    def __init__(self, task: Task, seabed: Seabed | None = None, speed_mps: float | None = None) -> None:
        self.task, self.seabed = task, seabed or Seabed()
        self.speed_mps = speed_mps or task.settings.speed_mps
        self._start = starting_course(task, drifts=False)
        self._autopilot = Autopilot(self.speed_mps * STEP_S / SUBSTEPS, task.settings.turn_radius_m, 0j)
        self.place, self.heading = self._start
        self.track = [self.place]
        self.now, self.odometer_m = 1.75e9, 0.0
        self.order: Order | None = None
        self.events: list[Event] = []
        self._strip = [(self.place, self.heading, 0.0)]
        self._delayed: deque[tuple[float, Event]] = deque()
        self._sightings: dict[int, list[int]] = {}

    @property
    def coverage(self) -> list[Coverage]:
        return [Coverage.from_dict(event) for event in self.events if event["type"] == "coverage"]

    @property
    def track_line(self) -> Any:
        return shapely.LineString(coordinates_of(np.array(self.track)))

    def report(self) -> Report:
        lat, lon = PLANE.lat_lon(self.place)
        return Report(
            time=self.now,
            lat=lat,
            lon=lon,
            heading_deg=bearing_deg(self.heading),
            speed_mps=self.speed_mps,
            handed_over=True,
            route=self.order.id if self.order else None,
            reached=self._autopilot.reached,
        )

    def take(self, order: Order) -> None:
        self.order = order
        places = [PLANE.place(lat, lon) for lat, lon in order.waypoints]
        self._autopilot.follow([(place - self._start.place) / self._start.heading for place in places])

    def step(self) -> list[Event]:
        """Go on for `STEP_S`, and give the daemon's events."""
        self.now += STEP_S
        if moved := self._autopilot.advance([0j] * SUBSTEPS):
            self.odometer_m += self.speed_mps * STEP_S * moved / SUBSTEPS
            # The autopilot's own frame has the start at its origin, and counts its distance in steps.
            (port_m,), (ahead_m,), (angle,) = self._autopilot.at(np.array([(self.now - 1.75e9) * self.speed_mps]))
            self.place = self._start.place + complex(ahead_m, port_m) * self._start.heading
            self.heading = self._start.heading * cmath.rect(1, angle)
            self.track.append(self.place)
            self._sweep()
        due = []
        while self._delayed and self._delayed[0][0] <= self.odometer_m:
            due.append(self._delayed.popleft()[1])
        self.events += due
        return [*due, {"type": "health", "sources": 1, "blind_sides": {}}]

    def fly(self, pilot: Pilot, until: Callable[[], bool] = lambda: False) -> list[Decision]:
        """Until the dive ends, or `until` holds."""
        decisions = []
        while pilot.outcome is None and not until():
            for event in self.step():
                pilot.hear(event, self.now)
            decisions += self.obey(pilot.step(self.now, self.report()))
            if self.now > 1.75e9 + 3e5:
                raise RuntimeError(f"the dive does not end: {pilot.waiting_for}")
        return decisions

    def obey(self, decisions: list[Decision]) -> list[Decision]:
        for decision in decisions:
            if decision.order is not None:
                self.take(decision.order)
        return decisions

    def _sweep(self) -> None:
        here, (first, first_heading, first_m) = (self.place, self.heading, self.odometer_m), self._strip[0]
        is_straight = abs(cmath.phase(self.heading / first_heading)) < STRAIGHT_RADIANS
        if is_straight and not self.seabed.is_lost(self.odometer_m):
            self._strip.append(here)
            if self.odometer_m - first_m < STRIP_M:
                return
        if len(self._strip) > 1:
            for event in self.strip_events(first, self._strip[-1][0], round(10 * first_m)):
                self._delayed.append((self.odometer_m + DELAY_M, event))
        self._strip = [here]

    def strip_events(self, start: complex, end: complex, first_ping: int) -> list[Event]:
        """The detections, contacts and coverage of one straight stretch."""
        events: list[Event] = []
        length_m, nadir_m, far_m = abs(end - start), ALTITUDE * self.seabed.range_m, 0.97 * self.seabed.range_m
        heading = (end - start) / length_m
        for side, to_port in zip(SIDES, (1, -1), strict=True):
            out = to_port * 1j * heading
            for number, place in enumerate(self.seabed.objects):
                step = (place - start) / heading
                if 0 <= step.real < length_m and nadir_m < to_port * step.imag < far_m:
                    events += self._sighting(number + 1, place, side, heading, first_ping + round(10 * step.real))
            pd = self.seabed.pd_at((start + end + far_m * out) / 2, side, heading)
            for near_m, outer_m, reason in ((0.0, nadir_m, "nadir"), (nadir_m, far_m, None)):
                ring = [start + near_m * out, end + near_m * out, end + outer_m * out, start + outer_m * out]
                record = Coverage(
                    stream="stand-in",
                    side=side,
                    first_ping=first_ping,
                    pings=round(10 * length_m),
                    near_m=near_m,
                    far_m=outer_m,
                    outline=PLANE.lon_lats(ring[::to_port]),
                    area_m2=(outer_m - near_m) * length_m,
                    searched=not reason,
                    reason=reason,
                    pd=0.0 if reason else pd,
                    pd_by_range=None if reason or pd is None else (pd,) * 8,
                    position_error_m=2.5,
                )
                events.append({"type": "coverage", **record.to_dict()})
        return events

    def _sighting(self, contact_id: int, place: complex, side: str, heading: complex, ping: int) -> list[Event]:
        lat, lon = PLANE.lat_lon(place)
        shared: dict[str, Any] = {"lat": lat, "lon": lon, "position_error_m": 2.5, "score": 1.0}
        seen = Detection(
            id=1000 * ping + contact_id,
            stream="stand-in",
            side=side,
            ping=ping,
            sample=100,
            time=1.75e9 + ping / 10 / self.speed_mps,
            model="none",
            heading_deg=bearing_deg(heading),
            **shared,
        )
        ids = self._sightings[contact_id] = [*self._sightings.get(contact_id, ()), seen.id]
        contact = Contact(id=contact_id, looks=len(ids), chances=len(ids), detections=tuple(ids), **shared)
        return [{"type": "detection", **seen.to_dict()}, {"type": "contact", **contact.to_dict()}]
