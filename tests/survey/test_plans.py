import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from auvdetect.formats.gis.areas import read_area
from auvdetect.formats.gis.routes import write_route
from auvdetect.records import Contact, Detection
from auvdetect.route import Leg, track_length_m
from auvdetect.survey.clearance import clearance_of
from auvdetect.survey.plans import LateralRangeCurve, make_plan
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.ordering import in_flying_order
from tests.survey.lanes import area_file, box, degrees, lane, metres

PD = (0.98, 0.98, 0.95)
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
    return [metres(feature["geometry"]["coordinates"]) for feature in features]


def flown(lines, **how):
    """The coverage of a vehicle that searches nothing on its run-ins."""
    ends = [(a + RUN_IN_M * (b - a) / abs(b - a), b - RUN_IN_M * (b - a) / abs(b - a)) for a, b in lines]
    return [record for a, b in ends for record in lane(a, b, PD, error_m=2.5, **how)]


@pytest.mark.slow
def test_flying_a_plan_gives_the_clearance_that_it_expects_for_less_track_than_a_new_survey(area, plan, tmp_path):
    assert plan.before < 0.8 and 0.95 <= plan.after < 0.96
    after = clearance_of(WIDE_LANES + flown(lines_of(plan, tmp_path)), area).clearance
    assert after == pytest.approx(plan.after, abs=0.005)
    assert plan.length_m < 0.65 * make_plan(area, plan.curve).length_m


@pytest.mark.parametrize("seed", range(3))
def test_a_goal_within_reach_is_reached_in_a_small_area(tmp_path, seed):
    width_m, length_m, goal = np.random.default_rng(seed).uniform((20, 20, 0.9), (120, 80, 0.99))
    small = read_area(area_file(tmp_path, box(0, 0, width_m, length_m)))
    assert make_plan(small, LateralRangeCurve.of(WIDE_LANES), WIDE_LANES, goal=goal).after >= goal


@pytest.mark.slow
def test_a_patch_of_lost_pings_gets_short_lines_and_a_clear_area_gets_none(area, tmp_path):
    full = [record for x in range(-10, 220, 20) for record in lane(x - 40j, x + 360j, PD)]
    assert make_plan(area, LateralRangeCurve.of(full), full).legs == []
    holed = [record for record in full if record.first_ping not in (2000, 2500) or metres(record.outline)[0].real > 90]
    lines = np.array(lines_of(make_plan(area, LateralRangeCurve.of(full), holed, goal=0.97), tmp_path))
    assert len(lines) and (lines.real < 130).all() and (abs(lines.imag - 160) < 70).all()


@pytest.mark.slow
def test_a_sonar_with_one_side_is_planned_for_as_such(area, tmp_path):
    plan = make_plan(area, LateralRangeCurve.of(lane(0, 300j, PD, error_m=2.5, sides=(-1,))), goal=0.9)
    assert clearance_of(flown(lines_of(plan, tmp_path), sides=(-1,)), area).clearance == pytest.approx(0.9, abs=0.01)


@pytest.mark.slow
def test_no_line_and_no_transit_enters_a_hole(tmp_path):
    holed = read_area(area_file(tmp_path, box(0, 0, 200, 300), box(50, 100, 150, 200)))
    plan = make_plan(holed, LateralRangeCurve.assumed(30.0), goal=0.9)
    places = np.concatenate(lines_of(plan, tmp_path))
    assert plan.after >= 0.9
    assert not shapely.LineString(np.column_stack([places.real, places.imag])).intersects(
        shapely.box(50, 100, 150, 200)
    )


def test_a_goal_out_of_reach_ends_with_the_best_that_was_found(tmp_path):
    plan = make_plan(
        read_area(area_file(tmp_path, box(0, 0, 60, 60))), LateralRangeCurve.of(lane(0, 300j, (0.05,))), goal=0.99
    )
    assert 0.05 < plan.after < 0.5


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
    lines = lines_of(make_plan(area, curve, WIDE_LANES, goal=0.5, contacts=contacts, detections=[seen]), tmp_path)
    for (a, b), place in zip(sorted(lines, key=lambda line: line[0].imag), (50 + 50j, 150 + 250j), strict=True):
        assert (90 - np.angle(b - a, deg=True)) % 180 == pytest.approx(110, abs=0.5)
        assert abs(place - (a + b) / 2) == pytest.approx(20.25, abs=1.5) and abs(b - a) < 50


def test_parallel_lines_are_flown_back_and_forth_in_order():
    legs = [Leg(complex(x), x + 100j) for x in (40, 0, 80, 20, 60)]
    assert track_length_m(in_flying_order(legs, keep_direction=False)) == pytest.approx(580)
    assert set(in_flying_order(legs, keep_direction=True)) == set(legs)


def test_gpx_and_mavlink_readers_find_the_same_waypoints(plan, tmp_path):
    gpxpy, mavwp = pytest.importorskip("gpxpy"), pytest.importorskip("pymavlink.mavwp")
    expected = np.concatenate(lines_of(plan, tmp_path))
    for name in ("next.gpx", "next.waypoints", "next.plan"):
        write_route(plan.route, tmp_path / name)
    (route,) = gpxpy.parse((tmp_path / "next.gpx").read_text()).routes
    np.testing.assert_allclose(metres((p.longitude, p.latitude) for p in route.points), expected, atol=0.01)
    assert route.length() == pytest.approx(plan.length_m, rel=0.005)

    loader = mavwp.MAVWPLoader()
    assert loader.load(str(tmp_path / "next.waypoints")) == len(expected) + 1
    np.testing.assert_allclose(metres((p.y, p.x) for p in loader.wpoints[1:]), expected, atol=0.01)
    # ArduSub takes a height over the seabed only in the terrain frame, and only if it is positive.
    assert {(p.command, p.frame, p.z) for p in loader.wpoints[1:]} == {(16, 10, 4.0)}

    items = json.loads((tmp_path / "next.plan").read_text())["mission"]["items"]
    np.testing.assert_allclose(metres(item["params"][5:3:-1] for item in items), expected, atol=0.01)
    assert {(item["command"], item["frame"], item["params"][6]) for item in items} == {(16, 10, 4.0)}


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
    expected = np.concatenate(lines_of(plan, tmp_path))
    found = items.mission_items[-len(expected) :]
    np.testing.assert_allclose(metres((item.y / 1e7, item.x / 1e7) for item in found), expected, atol=0.02)
    assert {(item.command, item.z) for item in found} == {(16, 4.0)}


def test_a_contact_that_lists_no_detections_gets_its_second_look_across_the_lanes(area):
    (lon, lat), *_ = degrees([50 + 50j])
    listed = Contact(id=1, lat=lat, lon=lon, position_error_m=2.5, score=1, looks=1, detections=())
    (leg,) = make_plan(area, LateralRangeCurve.of(WIDE_LANES), WIDE_LANES, goal=0.5, contacts=[listed]).legs
    assert abs((leg.end - leg.start).real) == pytest.approx(leg.length_m, rel=0.001)
