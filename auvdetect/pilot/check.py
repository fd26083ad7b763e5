"""`--check`: whether the task can be done, and the daemon and the vehicle are there. Nothing is sent to the vehicle."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import shapely

from auvdetect import words
from auvdetect.errors import InputError
from auvdetect.onboard import listener, text
from auvdetect.pilot.logbook import logbook_path, read_logbook
from auvdetect.pilot.loop import DaemonLink
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Vehicle
from auvdetect.pilot.watch import Watch
from auvdetect.survey.plans import LateralRangeCurve, make_plan

# The verdicts. A note is no failure.
OK, NOTE, FAILED = "ok", "note", "FAILED"

Finding = tuple[str, str]


def check_task(task: Task) -> Iterator[Finding]:
    """Plans the dive for the sonar of the task's first guess."""
    chosen = task.settings
    yield OK, f"the area has {words.area(task.area.area_m2)}, and the safe water {words.area(task.water.shape.area)}"
    if chosen.baseline:
        contacts = sum(len(baseline.contacts) for baseline in task.baselines)
        yield OK, f"the baseline has {words.count(contacts, 'contact')}"
    curve = LateralRangeCurve.assumed(chosen.range_m)
    plan = make_plan(task.area, curve, water=task.water, goal=chosen.goal, speed_mps=chosen.speed_mps)
    minutes = plan.duration_s / 60
    guess = f"on the first guess of the sonar, {plan.length_m:,.0f} m of track reach {plan.after:.3f}"
    yield OK if plan.after >= chosen.goal else FAILED, f"{guess} in {minutes:.0f} minutes"
    for advice in plan.advice:
        yield NOTE, advice
    if minutes > (chosen.minutes or math.inf):
        yield NOTE, f"that is more than the {chosen.minutes:g} minutes allowed, so the dive may end short of its goal"


def check_daemon(daemon: DaemonLink, state_folder: Path) -> Iterator[Finding]:
    try:
        health = listener.next_health(*daemon.events)
        journal, mission = daemon.current_mission()
    except InputError as error:
        yield FAILED, str(error)
        return
    yield OK, f"the daemon answers, and is in mission {mission['number']}"
    for trouble in text.troubles(health):
        yield FAILED, f"the daemon reports: {trouble}"
    if not health["sources"]:
        yield NOTE, "no sonar is sending pings now"

    path = logbook_path(state_folder, journal, mission["number"])
    nearest_folder = next(folder for folder in path.parents if folder.exists())
    if not os.access(nearest_folder, os.W_OK):
        yield FAILED, f"{nearest_folder}: the logbook cannot be written there"
    decisions = read_logbook(path)[1] if path.exists() else []
    if any(decision.order and not decision.order.waypoints and decision.outcome for decision in decisions):
        yield FAILED, "this mission's dive has ended; begin another with `auvdetectctl start-mission`"
    elif any(decision.intended for decision in decisions):
        yield NOTE, "this mission has a dive that did not end, and it will be resumed"


def check_vehicle(task: Task, vehicle: Vehicle) -> Iterator[Finding]:
    faults = vehicle.check()
    for fault in faults:
        yield FAILED, fault
    report, now = vehicle.poll(), vehicle.now()
    if report is None or now is None:
        return
    watch = Watch(task)
    watch.note(report, now)
    if trouble := watch.navigation_fault(report, now):
        yield FAILED, trouble.reason
    elif report.lat is not None and report.lon is not None:
        yield OK, f"the vehicle reports, and {'has' if report.handed_over else 'has not'} handed over"
        place = task.area.plane.place(report.lat, report.lon)
        if outside_m := task.water.inner.distance(shapely.Point(place.real, place.imag)):
            yield NOTE, f"it is {outside_m:,.0f} m outside safe water, and must be brought in before it hands over"
