"""Whatever fails, the dive ends in a hand-back."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import shapely

from auvdetect.geometry import direction
from auvdetect.onboard import listener
from auvdetect.pilot import logbook
from auvdetect.pilot.choice import Chooser
from auvdetect.pilot.contacts import ContactList
from auvdetect.pilot.decisions import Pilot
from auvdetect.pilot.flight import Flight
from auvdetect.pilot.loop import DaemonLink, Loop
from auvdetect.pilot.routes import Router
from auvdetect.survey.plans.water import SafeWater
from benchmarks.pilot.stand_in import PLANE, Seabed, StandIn, task_over

TASK = task_over(shapely.box(0, 0, 200, 70), margin_m=40.0, goal=0.9, minutes=60.0)


@pytest.fixture(scope="module")
def first_stretch():
    pilot, vehicle = Pilot(TASK), StandIn(TASK)
    return pilot, vehicle, vehicle.fly(pilot, until=lambda: vehicle.odometer_m > 130)


@pytest.fixture
def under_way(first_stretch):
    """A pilot on its first lane, its vehicle, and its decisions so far."""
    return copy.deepcopy(first_stretch, {id(TASK): TASK, id(TASK.water): TASK.water})


def fly_on(pilot, vehicle, report=lambda report: report, events=lambda events: events, steps=1000):
    """The decisions until the dive ends, with the vehicle's reports or the daemon's events tampered with."""
    decisions = []
    while pilot.outcome is None and (steps := steps - 1):
        for event in events(vehicle.step()):
            pilot.hear(event, vehicle.now)
        decisions += vehicle.obey(pilot.step(vehicle.now, report(vehicle.report())))
    return decisions


def off_to_the_side(report):
    lat, lon = PLANE.lat_lon(PLANE.place(report.lat, report.lon) + 25j)
    return replace(report, lat=lat, lon=lon)


@pytest.mark.parametrize(
    ("changes", "outcome", "within_s"),
    [
        ({"time": 1.75e9 + 50}, "stale navigation", 8),
        ({"lat": None}, "stale navigation", 8),
        ({"heading_deg": None}, "stale navigation", 8),
        ({"nav_error_m": 6.0}, "poor navigation", 2),
        ({"handed_over": False}, "takeover", 2),
        ({"route": None}, "route refused", 12),
        ({"fault": "The helm refused the route"}, "vehicle fault", 2),
        ({"lat": 38.43}, "off route", 2),
        (None, "off route", 2),
    ],
)
def test_a_loss_of_control_is_a_hand_back_on_the_spot_and_for_good(under_way, changes, outcome, within_s):
    pilot, vehicle, _ = under_way
    began = vehicle.now
    *_, last = fly_on(pilot, vehicle, (lambda report: replace(report, **changes)) if changes else off_to_the_side)
    assert (last.kind, last.outcome, last.order.waypoints) == (logbook.HAND_BACK, outcome, ())
    assert last.time - began <= within_s
    for _ in range(40):
        vehicle.step()
        assert not any(decision.order for decision in pilot.step(vehicle.now, vehicle.report()))


def test_a_link_that_falls_silent_is_stale_navigation(under_way):
    pilot, vehicle, _ = under_way
    last_report = vehicle.report()
    assert fly_on(pilot, vehicle, lambda _: last_report)[-1].outcome == "stale navigation"


def health(**fields):
    return lambda events: [{"type": "health", "sources": 1, "blind_sides": {}} | fields]


@pytest.mark.parametrize(
    ("events", "outcome", "within_s"),
    [
        (lambda events: [], "lost daemon", 36),
        (health(sources=0), "blind sonar", 36),
        (health(blind_sides={"port": "noise only", "starboard": "noise only"}), "blind sonar", 36),
        (health(), "blind sonar", 160),
    ],
)
def test_with_nothing_being_searched_it_comes_back_through_safe_water(under_way, events, outcome, within_s):
    pilot, vehicle, _ = under_way
    began = vehicle.now
    decisions = fly_on(pilot, vehicle, events=events)
    [turning_back] = [decision for decision in decisions if decision.kind == logbook.RETURN]
    assert turning_back.time - began <= within_s
    assert pilot.outcome == turning_back.outcome == outcome
    assert abs(vehicle.place - pilot.home) < 3 and TASK.water.shape.covers(vehicle.track_line)


def test_one_blind_side_or_a_quick_restart_of_the_daemon_does_not_end_the_dive(under_way):
    pilot, vehicle, _ = under_way
    fly_on(pilot, vehicle, events=lambda events: [], steps=10)
    fly_on(pilot, vehicle, events=lambda events: [*events[:-1], *health(blind_sides={"port": "clipped"})(events)])
    assert pilot.outcome == "goal"


def test_a_vehicle_that_makes_no_way_is_handed_back_when_its_route_expires(under_way):
    pilot, vehicle, _ = under_way
    stuck = vehicle.report()
    decisions = fly_on(pilot, vehicle, lambda report: replace(stuck, time=report.time, route=report.route))
    assert pilot.outcome in ("route expired", "time")
    assert decisions[-1].time <= max(one.order.expires for one in (*under_way[2], *decisions[:-1]) if one.order) + 2


def test_a_route_that_fails_the_check_is_never_sent(under_way, monkeypatch):
    pilot, vehicle, _ = under_way
    monkeypatch.setattr(SafeWater, "hazard", lambda water, waypoints: "a rock")
    assert [decision.order.waypoints for decision in fly_on(pilot, vehicle) if decision.order] == [()]
    assert abs(vehicle.place - pilot.home) < 3


def test_an_error_in_planning_brings_the_vehicle_back(under_way, monkeypatch):
    pilot, vehicle, _ = under_way
    monkeypatch.setattr(pilot.chooser, "choose", lambda *_: 1 / 0)
    assert fly_on(pilot, vehicle)[-1].outcome == "pilot fault"
    assert abs(vehicle.place - pilot.home) < 3


@pytest.mark.parametrize(
    ("changes", "waiting_for", "is_answered"),
    [({"handed_over": False}, "has not handed over", False), ({"lat": 38.43}, "inside the operating area", True)],
)
def test_it_does_not_steer_before_a_hand_over_in_safe_water(changes, waiting_for, is_answered):
    pilot, vehicle = Pilot(TASK), StandIn(TASK)
    decisions = fly_on(pilot, vehicle, lambda report: replace(report, **changes), steps=40)
    assert [decision.order.waypoints for decision in decisions] == [()] * is_answered
    assert waiting_for in pilot.waiting_for and pilot.outcome is None
    assert any(decision.kind == logbook.LANE for decision in fly_on(pilot, vehicle, steps=4))


@pytest.mark.parametrize("missing", ["lat", "heading_deg"])
def test_one_report_without_a_fix_at_the_hand_over_only_delays_the_start(missing):
    pilot, vehicle = Pilot(TASK), StandIn(TASK)
    fly_on(pilot, vehicle, lambda report: replace(report, handed_over=False), steps=3)
    assert not pilot.step(vehicle.now, replace(vehicle.report(), **{missing: None}))
    assert "no position and heading" in pilot.waiting_for
    assert any(decision.kind == logbook.LANE for decision in fly_on(pilot, vehicle, steps=4))


def restarted(decisions, vehicle):
    pilot = Pilot(TASK, decisions)
    for event in vehicle.events:
        pilot.hear(event, vehicle.now)
    return pilot


@pytest.mark.parametrize("keeps_its_route", [True, False])
def test_after_a_crash_it_carries_on_with_the_same_home_and_deadline_and_higher_ids(under_way, keeps_its_route):
    first, vehicle, decisions = under_way
    if not keeps_its_route:
        vehicle.order = None
    for _ in range(10):
        vehicle.step()
    pilot = restarted(decisions, vehicle)
    later = vehicle.fly(pilot)
    assert later[0].kind == logbook.RESUME
    assert (later[1].time > later[0].time) == keeps_its_route
    assert (pilot.outcome, pilot.home, pilot.deadline) == ("goal", first.home, first.deadline)
    ids = [decision.order.id for decision in (*decisions, *later) if decision.order]
    assert ids == list(range(1, len(ids) + 1))


def test_a_restart_does_not_undo_a_takeover(under_way):
    pilot, vehicle, decisions = under_way
    decisions += fly_on(pilot, vehicle, lambda report: replace(report, handed_over=False))
    pilot = restarted(decisions, vehicle)
    assert pilot.outcome == "takeover"
    assert not any(decision.order for decision in pilot.step(vehicle.now, vehicle.report()))


def test_a_restart_on_the_way_back_from_a_fault_goes_on_back(under_way):
    pilot, vehicle, decisions = under_way
    decisions += fly_on(pilot, vehicle, events=health(sources=0), steps=22)
    pilot = restarted(decisions, vehicle)
    assert logbook.LANE not in [decision.kind for decision in vehicle.fly(pilot)]
    assert pilot.outcome == "blind sonar"


def test_a_pilot_that_is_stopped_hands_back_and_may_resume(under_way):
    pilot, vehicle, decisions = under_way
    [last] = pilot.stop(vehicle.now)
    assert (last.order.waypoints, last.outcome) == ((), None)
    assert vehicle.fly(restarted([*decisions, last], vehicle))[-1].outcome == "goal"


def stating(error_m):
    return lambda events: [one | {"position_error_m": error_m} if one["type"] == "coverage" else one for one in events]


@pytest.mark.parametrize(("error_m", "outcome"), [(3.0, "goal"), (6.0, "poor navigation")])
def test_coverage_that_states_more_error_than_the_task_allows_ends_the_dive(under_way, error_m, outcome):
    pilot, vehicle, _ = under_way
    assert fly_on(pilot, vehicle, events=stating(error_m))[-1].outcome == outcome


@pytest.mark.parametrize(("offset_m", "outcome"), [(1.0, "goal"), (5.0, "poor navigation")])
def test_passes_that_clearly_show_more_drift_than_the_task_allows_end_the_dive(offset_m, outcome):
    task = task_over(shapely.box(0, 0, 200, 110), margin_m=40.0, goal=0.97, second_look=False)
    rocks = [complex(x, y) for x, y in np.random.default_rng(1).uniform((5, 5), (195, 105), (30, 2))]
    pilot, vehicle = Pilot(task), StandIn(task, Seabed(objects=rocks))

    def drifted(event):
        if event["type"] != "detection":
            return event
        lat, lon = PLANE.lat_lon(PLANE.place(event["lat"], event["lon"]) + offset_m * direction(event["heading_deg"]))
        return event | {"lat": lat, "lon": lon}

    assert fly_on(pilot, vehicle, events=lambda events: map(drifted, events), steps=3000)[-1].outcome == outcome


@pytest.mark.parametrize(
    ("owner", "name", "comes_back"),
    [(ContactList, "compare_with_baseline", True), (Chooser, "hear", True), (Router, "routes_over", False)],
)
def test_an_error_elsewhere_ends_in_a_hand_back_too(under_way, monkeypatch, owner, name, comes_back):
    pilot, vehicle, _ = under_way
    monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
    *_, last = fly_on(pilot, vehicle)
    assert (last.outcome, last.order.waypoints) == ("pilot fault", ())
    assert (abs(vehicle.place - pilot.home) < 3) == comes_back


@pytest.mark.parametrize("keeps_its_route", [True, False])
def test_a_restart_in_a_new_mission_ends_the_dive_of_the_old_one(under_way, tmp_path, monkeypatch, keeps_its_route):
    first, vehicle, decisions = under_way
    with Flight(TASK, tmp_path, "j", 1) as flight:
        flight.logbook.append(decisions)
    if not keeps_its_route:
        vehicle.order = None
    listing = [{"number": 1, "first_seq": 5, "last_seq": 9}, {"number": 2, "first_seq": None, "last_seq": 9}]
    monkeypatch.setattr(listener, "ask", lambda *_, **__: {"journal": "j", "missions": listing})
    loop = Loop(TASK, tmp_path, DaemonLink(("", None), ("", None)), vehicle, print)
    since = loop._seq_before_mission()
    for _ in range(300):
        for event in vehicle.step():
            loop._events.put(event | {"journal": "j", "mission": 2})
        if order := loop._step(vehicle.now, vehicle.report())[0]:
            vehicle.obey([replace(decisions[-1], order=order)])
            if not order.waypoints:
                break
    loop._flight.logbook.close()
    assert (loop._flight.pilot.outcome, since) == ("new mission", 4)
    assert abs(vehicle.place - first.home) < 3
