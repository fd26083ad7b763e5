import json
from dataclasses import replace

import numpy as np
import pytest

from auvdetect.errors import InputError
from auvdetect.formats.gis.areas import read_area
from auvdetect.formats.gis.routes import write_route
from auvdetect.records import Change, Contact, Detection
from auvdetect.route import waypoints_of
from auvdetect.survey.clearance import clearance_of
from auvdetect.survey.plans import LateralRangeCurve, SafeWater, make_plan
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.second_looks import wanting_a_look
from tests.survey.lanes import area_file, box, degrees, lane, metres

PD = (0.98, 0.98, 0.95)
LINES = ("survey", "second look")
WIDE_LANES = [record for x in (30, 100, 170) for record in lane(x, x + 300j, PD, error_m=2.5)]


@pytest.fixture(scope="module")
def area(tmp_path_factory):
    return read_area(area_file(tmp_path_factory.mktemp("area"), box(0, 0, 200, 300)))


@pytest.fixture(scope="module")
def plan(area):
    return make_plan(area, LateralRangeCurve.of(WIDE_LANES), WIDE_LANES)


def lines_of(plan, folder):
    write_route(plan.route, folder / "next.geojson")
    features = json.loads((folder / "next.geojson").read_text())["features"]
    return [
        metres(feature["geometry"]["coordinates"]) for feature in features if feature["properties"]["kind"] in LINES
    ]


def waypoints_on_site(plan):
    places = waypoints_of(plan.legs)
    return metres(zip(*plan.area.plane.to_lon_lat(places.real, places.imag), strict=True))


def flown(lines, **how):
    """The coverage of a vehicle that searches nothing on its run-ins."""
    ends = [(a + RUN_IN_M * (b - a) / abs(b - a), b - RUN_IN_M * (b - a) / abs(b - a)) for a, b in lines]
    return [record for a, b in ends for record in lane(a, b, PD, error_m=2.5, **how)]


def test_flying_a_plan_gives_the_clearance_that_it_expects_for_less_track_than_a_new_survey(area, plan, tmp_path):
    assert plan.before < 0.8 and 0.95 <= plan.after < 0.96
    after = clearance_of(WIDE_LANES + flown(lines_of(plan, tmp_path)), area).clearance
    assert after == pytest.approx(plan.after, abs=0.005)
    assert plan.length_m < 0.65 * make_plan(area, plan.curve).length_m


@pytest.mark.parametrize("seed", range(3))
def test_a_goal_within_reach_is_reached_in_a_small_area(tmp_path, seed):
    width_m, length_m, goal = np.random.default_rng(seed).uniform((20, 20, 0.9), (120, 80, 0.99))
    small = read_area(area_file(tmp_path, box(0, 0, width_m, length_m)))
    water = SafeWater.of(small, margin_m=40)
    assert make_plan(small, LateralRangeCurve.of(WIDE_LANES), WIDE_LANES, water=water, goal=goal).after >= goal


@pytest.mark.slow
def test_a_patch_of_lost_pings_gets_short_lines_and_a_clear_area_gets_none(area, tmp_path):
    full = [record for x in range(-10, 220, 20) for record in lane(x - 40j, x + 360j, PD)]
    assert make_plan(area, LateralRangeCurve.of(full), full).legs == []
    holed = [record for record in full if record.first_ping not in (2000, 2500) or metres(record.outline)[0].real > 90]
    lines = np.array(lines_of(make_plan(area, LateralRangeCurve.of(full), holed, goal=0.97), tmp_path))
    assert len(lines) and (lines.real < 130).all() and (abs(lines.imag - 160) < 70).all()


def test_a_sonar_with_one_side_is_planned_for_as_such(area, tmp_path):
    plan = make_plan(area, LateralRangeCurve.of(lane(0, 300j, PD, error_m=2.5, sides=(-1,))), goal=0.9)
    assert clearance_of(flown(lines_of(plan, tmp_path), sides=(-1,)), area).clearance == pytest.approx(0.9, abs=0.01)


def test_a_goal_out_of_reach_ends_with_the_best_that_was_found(tmp_path):
    plan = make_plan(
        read_area(area_file(tmp_path, box(0, 0, 90, 90))), LateralRangeCurve.of(lane(0, 300j, (0.05,))), goal=0.99
    )
    assert 0.05 < plan.after < 0.5 and "shorter range" in plan.advice[-1]


def test_a_second_look_passes_a_doubtful_contact_at_right_angles_and_at_the_best_range(area, tmp_path):
    def contact(number, place, **facts):
        (lon, lat), *_ = degrees([place])
        return Contact(id=number, lat=lat, lon=lon, position_error_m=2.5, score=1, detections=(1,), **facts)

    seen = Detection(id=1, stream="", side="port", ping=0, sample=0, score=1, model="", heading_deg=20.0)
    contacts = [
        contact(1, 50 + 50j, looks=1),
        contact(2, 150 + 250j, looks=2, chances=3),
        contact(3, 50 + 150j, looks=2, chances=2),
        contact(4, 250 + 150j, looks=1),
        replace(contact(5, 0, looks=1), lat=None, lon=None),
    ]
    curve = LateralRangeCurve.of(lane(0, 300j, (0.4, 0.6, 0.95, 0.6), error_m=2.5))
    doubtful = wanting_a_look(contacts, [seen])
    lines = lines_of(make_plan(area, curve, WIDE_LANES, goal=0.5, contacts=doubtful, detections=[seen]), tmp_path)
    for (a, b), place in zip(sorted(lines, key=lambda line: line[0].imag), (50 + 50j, 150 + 250j), strict=True):
        assert (90 - np.angle(b - a, deg=True)) % 180 == pytest.approx(110, abs=0.5)
        assert abs(place - (a + b) / 2) == pytest.approx(20.25, abs=1.5) and abs(b - a) < 50


def test_with_a_baseline_only_what_is_new_or_unknown_wants_a_look_until_it_is_seen_from_two_sides():
    def change(number, kind, seen_in="survey", detections=(1,)):
        facts = {"lat": 38.0, "lon": -9.0, "position_error_m": 2.5, "score": 1, "looks": len(detections)}
        return Change(id=number, change=kind, seen_in=seen_in, detections=detections, **facts)

    seen = [
        Detection(id=number, stream="", side="port", ping=0, sample=0, score=1, model="", heading_deg=heading_deg)
        for number, heading_deg in enumerate((0.0, 180.0, 90.0), 1)
    ]
    changes = [
        change(1, "new"),
        change(2, "unknown"),
        change(3, "new", detections=(1, 2)),
        change(4, "new", detections=(1, 3)),
        change(5, "unchanged", "both"),
        change(6, "missing", "baseline"),
        change(7, "unknown", "baseline"),
    ]
    assert [contact.id for contact in wanting_a_look(changes, seen, changes)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("kind", "reason", "made", "is_wanted"),
    [
        ("unknown", "looks different", 0.2, False),
        ("unknown", "looks different", 0.7, True),
        ("unknown", "looks different", None, True),
        ("unknown", "not searched", 0.2, True),
        ("new", None, 0.2, True),
    ],
)
def test_what_is_likely_a_rock_of_the_baseline_wants_no_look(kind, reason, made, is_wanted):
    facts = {"lat": 38.0, "lon": -9.0, "position_error_m": 2.5, "score": 1, "looks": 1, "detections": (1,)}
    changes = [Change(id=1, change=kind, seen_in="survey", reason=reason, made=made, **facts)]
    assert bool(wanting_a_look(changes, [], changes)) == is_wanted


@pytest.mark.parametrize(("wide_m", "fine_m", "range_m"), [(100, 300, 30), (300, 100, 75)])
def test_a_plan_after_dives_at_two_ranges_is_for_the_one_that_was_flown_most(wide_m, fine_m, range_m):
    wide, fine = lane(0, wide_m * 1j, (0.7,), near_m=10.0, far_m=74.3), lane(200, 200 + fine_m * 1j, PD, far_m=29.7)
    curve, alone = LateralRangeCurve.of(wide + fine), LateralRangeCurve.of(fine if range_m == 30 else wide)
    assert round(curve.range_m) == range_m and curve.altitude_m == alone.altitude_m
    np.testing.assert_array_equal(curve.pd, alone.pd)


def test_gpx_and_mavlink_readers_find_the_same_waypoints(plan, tmp_path):
    gpxpy, mavwp = pytest.importorskip("gpxpy"), pytest.importorskip("pymavlink.mavwp")
    expected = waypoints_on_site(plan)
    for name in ("next.gpx", "next.waypoints", "next.plan"):
        write_route(plan.route, tmp_path / name)
    (route,) = gpxpy.parse((tmp_path / "next.gpx").read_text()).routes
    np.testing.assert_allclose(metres((p.longitude, p.latitude) for p in route.points), expected, atol=0.01)
    assert route.length() == pytest.approx(plan.length_m, rel=0.005)

    loader = mavwp.MAVWPLoader()
    loader.load(str(tmp_path / "next.waypoints"))
    from_text = [(p.command, p.frame, p.param2, p.x, p.y, p.z) for p in loader.wpoints[1:]]
    items = json.loads((tmp_path / "next.plan").read_text())["mission"]["items"]
    assert [(item["command"], item["frame"], item["params"][1], *item["params"][4:]) for item in items] == from_text

    start, speed, descent, *survey, end = from_text
    np.testing.assert_allclose(metres((lon, lat) for *_, lat, lon, _ in survey), expected, atol=0.01)
    # ArduSub takes a height over the seabed only in the terrain frame, and a depth only relative to home.
    assert {(command, frame, height_m) for command, frame, *_, height_m in survey} == {(16, 10, 4.0)}
    assert start == (16, 3, 0, *survey[0][3:5], 0) and descent == (16, 3, 0, *survey[0][3:5], -1)
    assert speed[:3] == (178, 2, 1.5) and end == (21, 3, 0, *survey[-1][3:5], 0)


def test_a_mission_that_no_autopilot_can_hold_is_refused(plan, tmp_path):
    with pytest.raises(InputError, match="limit for an autopilot is 650"):
        write_route(replace(plan.route, legs=plan.legs * 100), tmp_path / "next.plan")
    assert not (tmp_path / "next.plan").exists()


@pytest.mark.slow
def test_mavsdk_imports_the_plan_for_qgroundcontrol(plan, tmp_path):
    mavsdk, mavlink = pytest.importorskip("mavsdk"), pytest.importorskip("pymavlink.dialects.v20.common")
    from mavsdk.plugins.mission_raw import MissionRaw

    write_route(plan.route, tmp_path / "next.plan")
    autopilot = mavlink.MAVLink(None, srcSystem=1, srcComponent=1)
    with mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.GROUND_STATION)) as station:
        # Its importer needs a vehicle. A heartbeat, handed over as bytes, stands in for one.
        station.add_any_connection("raw://")
        station.pass_received_raw_bytes(bytes(autopilot.heartbeat_encode(12, 3, 0, 0, 3).pack(autopilot)))
        items = MissionRaw(station.first_autopilot(30.0)).import_qgroundcontrol_mission(str(tmp_path / "next.plan"))
    expected = waypoints_on_site(plan)
    found = items.mission_items[-len(expected) - 1 : -1]
    np.testing.assert_allclose(metres((item.y / 1e7, item.x / 1e7) for item in found), expected, atol=0.02)
    assert {(item.command, item.z) for item in found} == {(16, 4.0)}


def test_a_contact_that_lists_no_detections_gets_its_second_look_across_the_lanes(area):
    (lon, lat), *_ = degrees([50 + 50j])
    listed = Contact(id=1, lat=lat, lon=lon, position_error_m=2.5, score=1, looks=1, detections=())
    (leg,) = make_plan(area, LateralRangeCurve.of(WIDE_LANES), WIDE_LANES, goal=0.5, contacts=[listed]).legs
    assert abs((leg.end - leg.start).real) == pytest.approx(leg.length_m, rel=0.001)
