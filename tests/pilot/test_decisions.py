"""The pilot's choices, in closed loop with a stand-in for the sonar."""

import numpy as np
import pytest
import shapely

from auvdetect.pilot import choice, logbook
from auvdetect.pilot.decisions import Pilot
from auvdetect.records import Contact, Coverage, Detection
from auvdetect.route import SECOND_LOOK, SURVEY, Leg
from auvdetect.survey.clearance import clearance_of
from auvdetect.survey.lane_drift import LaneDrift
from auvdetect.survey.survey import Survey
from benchmarks.pilot.stand_in import PLANE, Seabed, StandIn, task_over

BOX = shapely.box(0, 0, 160, 110)


def fly(seabed=None, shape=BOX, **settings):
    task = task_over(shape, **{"margin_m": 40.0} | settings)
    pilot, vehicle = Pilot(task), StandIn(task, seabed)
    return pilot, vehicle, vehicle.fly(pilot)


def orders_of(decisions):
    return [decision.order for decision in decisions if decision.order]


def test_it_stops_at_the_goal_with_the_clearance_of_the_shore_and_comes_back():
    pilot, vehicle, decisions = fly()
    assert pilot.outcome == "goal"
    assert 0.95 <= pilot.clearance < 0.98
    assert pilot.clearance == pytest.approx(clearance_of(vehicle.coverage, pilot.task.area).clearance, abs=0.002)
    assert abs(vehicle.place - pilot.home) < 3
    *routes, hand_back = orders_of(decisions)
    assert [order.id for order in (*routes, hand_back)] == list(range(1, len(routes) + 2))
    assert hand_back.waypoints == ()
    for route in routes:
        assert abs(PLANE.place(*route.waypoints[-1]) - pilot.home) < 0.01
        assert route.issued < route.expires < route.issued + 1500


def test_a_wrong_first_guess_of_the_range_is_put_right():
    short, long = (fly(Seabed(range_m=range_m), range_m=guess_m) for range_m, guess_m in ((20, 50), (50, 20)))
    assert short[0].outcome == long[0].outcome == "goal"
    assert long[1].odometer_m < 0.6 * short[1].odometer_m


@pytest.mark.slow
def test_lanes_close_up_on_the_poor_half_of_the_seabed():
    seabed = Seabed(pd_at=lambda place, side, heading: 0.75 if place.imag > 120 else 0.98)
    pilot, vehicle, _ = fly(seabed, shapely.box(0, 0, 300, 240))
    good_m, poor_m = (vehicle.track_line.intersection(shapely.box(0, y, 300, y + 120)).length for y in (0, 120))
    assert pilot.outcome == "goal"
    assert poor_m > 1.4 * good_m


def test_with_a_dead_side_it_still_reaches_the_goal():
    pilot, _, _ = fly(Seabed(pd_at=lambda place, side, heading: 0.0 if side == "port" else 0.97))
    assert pilot.outcome == "goal"


def test_it_turns_across_ripples_that_hide_mines_from_its_first_heading():
    pilot, vehicle, _ = fly(Seabed(pd_at=lambda place, side, heading: 0.55 if abs(heading.real) > 0.7 else 0.97))
    steps = np.diff(vehicle.track)
    assert pilot.outcome == "goal"
    assert abs(steps[abs(steps.imag) > abs(steps.real)]).sum() > 0.5 * vehicle.odometer_m


def test_lost_pings_are_flown_again():
    _, whole, _ = fly()
    pilot, vehicle, _ = fly(Seabed(is_lost=lambda odometer_m: 230 < odometer_m < 330))
    assert pilot.outcome == "goal"
    assert clearance_of(vehicle.coverage, pilot.task.area).clearance >= 0.949
    assert vehicle.odometer_m > whole.odometer_m


@pytest.mark.parametrize("early_pd", [None, 0.0])
def test_a_first_stretch_with_no_pd_counts_for_nothing_and_is_flown_again(early_pd):
    task = task_over(BOX, margin_m=40.0)
    pilot, vehicle = Pilot(task), StandIn(task)
    vehicle.seabed.pd_at = lambda *_: early_pd if vehicle.odometer_m < 300 else 0.96
    vehicle.fly(pilot, until=lambda: vehicle.odometer_m > 290)
    assert not pilot.clearance
    vehicle.fly(pilot)
    assert pilot.outcome == "goal"
    assert clearance_of(vehicle.coverage, task.area).clearance >= 0.949


def test_with_no_pd_at_all_it_flies_the_area_once_and_claims_nothing():
    pilot, vehicle, _ = fly(Seabed(pd_at=lambda *_: None))
    assert (pilot.outcome, pilot.clearance) == ("no pd", None)
    assert clearance_of(vehicle.coverage, pilot.task.area).never_seen < 0.05


def test_it_gives_up_on_seabed_where_nothing_can_be_found():
    pilot, _, _ = fly(Seabed(pd_at=lambda *_: 0.0))
    assert (pilot.outcome, pilot.clearance) == ("out of reach", 0.0)


@pytest.mark.parametrize("true_speed_mps", [1.5, 0.9])
def test_it_is_back_in_time_even_if_slower_than_it_asked(true_speed_mps):
    task = task_over(shapely.box(0, 0, 250, 200), margin_m=40.0, minutes=12.0)
    pilot, vehicle = Pilot(task), StandIn(task, speed_mps=true_speed_mps)
    decisions = vehicle.fly(pilot)
    assert pilot.outcome == "time"
    assert abs(vehicle.place - pilot.home) < 3
    assert 0.6 * 720 < decisions[-1].time - decisions[0].time < 720
    assert all(order.expires <= decisions[0].time + 720 for order in orders_of(decisions))


@pytest.mark.parametrize("seed", range(4))
def test_the_track_keeps_to_the_water_of_a_random_polygon_with_an_island(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(70, 130, 9) * np.exp(2j * np.pi * np.arange(9) / 9)
    island = shapely.Point(*random.uniform(-25, 25, 2)).buffer(random.uniform(5, 20), quad_segs=2)
    shape = shapely.Polygon(np.column_stack([corners.real, corners.imag])).difference(island)
    pilot, vehicle, _ = fly(Seabed(range_m=40), shape, margin_m=0.0, goal=0.9, range_m=40.0)
    assert pilot.outcome == "goal"
    assert shape.buffer(-pilot.task.water.nav_error_m).covers(vehicle.track_line)


def test_a_contact_that_one_pass_saw_gets_one_look_from_another_side():
    objects = [40 + 12j, 110 + 55j, 70 + 100j]
    pilot, vehicle, decisions = fly(Seabed(objects=objects), goal=0.7)
    looked = [number for one in decisions if one.kind == logbook.LOOKED for number, _, _ in one.contacts]
    assert looked and len(looked) == len(set(looked))
    for contact in pilot.chooser.contacts.contacts.values():
        assert contact.looks >= 2
    for number in looked:
        headings = [e["heading_deg"] for e in vehicle.events if e["type"] == "detection" and e["id"] % 1000 == number]
        assert max(abs(np.sin(np.radians(np.subtract(headings, headings[0]))))) > 0.7
    assert fly(Seabed(objects=objects), goal=0.7, second_look=False)[0].second_looks == 0


def test_with_a_baseline_only_what_is_new_gets_a_look_though_the_navigation_has_drifted():
    rocks = [complex(x, y) for x, y in np.random.default_rng(1).uniform((5, 5), (155, 105), (25, 2))]
    _, earlier, _ = fly(Seabed(objects=[rock + 1.5 - 1j for rock in rocks]), second_look=False)
    records = {kind: [event for event in earlier.events if event["type"] == kind] for kind in ("detection", "contact")}
    contacts = {event["id"]: Contact.from_dict(event) for event in records["contact"]}
    # The stand-in's dives all start at one moment, and its echoes all lie at one sample.
    a_month_before = [event | {"time": event["time"] - 2.6e6, "sample": 0} for event in records["detection"]]
    detections = [Detection.from_dict(event) for event in a_month_before]
    baseline = Survey.from_records(detections, earlier.coverage, 0.0, contacts=contacts.values())

    pilot, vehicle, _ = fly(Seabed(objects=[*rocks, 80 + 42j]), baselines=[baseline])
    statuses = {contact["id"]: contact["status"] for contact in pilot.state(vehicle.now)["contacts"]}
    assert statuses.pop(26) == "new"
    assert list(statuses.values()).count("known") >= 23
    assert 26 in pilot.looked_at and len(pilot.looked_at) <= 3


def test_coverage_that_comes_twice_counts_once():
    task = task_over(BOX)
    pilot = Pilot(task)
    events = StandIn(task).strip_events(20 + 50j, 59 + 50j, 0)
    for event in events * 2:
        pilot.hear(event, 0.0)
    assert pilot.clearance == pytest.approx(clearance_of(map(Coverage.from_dict, events), task.area).clearance)


def test_what_only_a_second_look_has_seen_calls_for_no_other():
    task = task_over(BOX)
    pilot, vehicle = Pilot(task), StandIn(task, Seabed(objects=[30 + 60j, 110 + 60j]))
    for kind, start, ping in ((SURVEY, 10 + 50j, 0), (SECOND_LOOK, 90 + 50j, 5000)):
        pilot.chooser.follow(Leg(start, start + 39, kind), 0.0)
        for event in vehicle.strip_events(start, start + 39, ping):
            pilot.hear(event, 0.0)
    assert len(pilot.chooser.contacts.contacts) == 2
    assert [sighted.contact.id for sighted in pilot.chooser.contacts.wanting_a_look()] == [1]


def test_drift_that_the_passes_show_lowers_the_clearance_and_is_flown_off(monkeypatch):
    drift = LaneDrift(radius_m=15.0, extra_m={"stand-in": 15.0}, aligned={})
    monkeypatch.setattr(choice, "measure_drift", lambda detections, coverage: drift)
    pilot, vehicle, _ = fly(shape=shapely.box(0, 0, 120, 50), goal=0.9)
    widened = clearance_of(map(drift.widen, vehicle.coverage), pilot.task.area).clearance
    assert pilot.outcome == "goal"
    assert pilot.clearance == pytest.approx(widened, abs=0.005)
    assert widened < clearance_of(vehicle.coverage, pilot.task.area).clearance - 0.01
