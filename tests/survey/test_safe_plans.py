"""No plan leaves safe water, whatever the shape of the area, for a vehicle that steers as the manual requires."""

import cmath
import json
from itertools import pairwise

import numpy as np
import pytest
import shapely
from shapely import Point

import firmware_sim
from auvdetect.errors import InputError
from auvdetect.formats.gis.areas import read_area
from auvdetect.geometry import Plane
from auvdetect.polygons import coordinates_of
from auvdetect.route import Course, waypoints_of
from auvdetect.survey.plans import LateralRangeCurve, SafeWater, make_plan
from auvdetect.survey.plans.ways import WayFinder
from auvdetect.task_area import TaskArea
from firmware_sim.world.course import PlannedCourse
from firmware_sim.world.route import route_of
from tests.survey.lanes import LAT, LON, area_file, box, metres

PLANE = Plane.around(np.array([LON]), np.array([LAT]))
NAV_ERROR_M = 2.5


def area_in_metres(shape):
    return TaskArea("area", PLANE, shape)


def random_site(seed):
    """A ragged bay and a second basin behind a neck, with islands and a pier; and a keep-out zone."""
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, random.integers(5, 14), endpoint=False) + random.uniform(0, 1)
    bay = shapely.Polygon(coordinates_of(random.uniform(60, 150, len(angles)) * np.exp(1j * angles)))
    basin = cmath.rect(230, random.uniform(0, 7))
    neck = shapely.LineString([(0, 0), (basin.real, basin.imag)]).buffer(random.uniform(3, 20))
    shape = bay | neck | Point(basin.real, basin.imag).buffer(random.uniform(20, 60), quad_segs=2)
    for _ in range(random.integers(3)):
        shape -= Point(random.uniform(-70, 70, 2)).buffer(random.uniform(1, 25), quad_segs=random.integers(1, 5))
    shape -= shapely.LineString([random.uniform(-60, 60, 2), random.choice([-300, 300], 2)]).buffer(1)
    corner = random.uniform(-80, 60, 2)
    return shape, shapely.box(*corner, *(corner + random.uniform(5, 50, 2)))


def steered_track(waypoints, turn_radius_m, capture_m, look_ahead_m):
    """The track of a vehicle that knows only waypoints, and takes the next within `capture_m` or on passing abeam.

    It steers for a point `look_ahead_m` along the leg, or for the waypoint itself if that is nearer.
    """
    step_m, track = turn_radius_m / 16, [waypoints[0]]
    place, heading = waypoints[0], cmath.phase(waypoints[1] - waypoints[0])
    for start, end in pairwise(waypoints):
        along = (end - start) / abs(end - start)
        while abs(end - place) > capture_m and (left_m := ((end - place) / along).real) > 0:
            aim = end - along * max(left_m - look_ahead_m, 0)
            wanted = cmath.phase((aim - place) / cmath.rect(1, heading))
            heading += max(-step_m / turn_radius_m, min(wanted, step_m / turn_radius_m))
            place += cmath.rect(step_m, heading)
            track.append(place)
    return shapely.LineString(coordinates_of(np.array(track)))


def assert_keeps_to(water_shape, track):
    assert water_shape.contains(track) and water_shape.boundary.distance(track) >= NAV_ERROR_M


def check_random_site(seed):
    shape, keep_out = random_site(seed)
    turn_radius_m, area = (8.0, 3.0, 14.0)[seed % 3], area_in_metres(shape)
    water = SafeWater.of(area, keep_out=area_in_metres(keep_out), turn_radius_m=turn_radius_m)
    plan = make_plan(area, LateralRangeCurve.assumed(30.0), water=water, goal=0.8)
    assert plan.after >= 0.8 or plan.advice
    assert plan.after > 0.2
    waypoints = waypoints_of(plan.legs).tolist()
    for capture_radii, look_ahead_radii in ((0.25, 0.5), (0.25, np.inf), (0.5, 1)):
        track = steered_track(waypoints, turn_radius_m, capture_radii * turn_radius_m, look_ahead_radii * turn_radius_m)
        assert_keeps_to(shape - keep_out, track)


@pytest.mark.parametrize("seed", range(4))
def test_the_flown_track_keeps_to_random_waters(seed):
    check_random_site(seed)


def test_a_way_leads_through_a_channel_too_narrow_to_turn_in_and_none_across_land():
    basins = shapely.box(0, 0, 100, 100) | shapely.box(200, 0, 300, 100)
    start, end = Course(50 + 20j, -1), Course(250 + 80j, -1)
    assert WayFinder(SafeWater.of(area_in_metres(basins))).between(start, end) is None
    joined = basins | shapely.box(100, 43, 200, 57)
    ways = WayFinder(SafeWater.of(area_in_metres(joined)))
    for legs in (ways.between(start, end), ways.to_place(start, end.place)):
        assert legs[0].entry == pytest.approx(start) and legs[-1].end == end.place
        assert_keeps_to(joined, steered_track(waypoints_of(legs).tolist(), 8.0, 2.0, 8.0))


@pytest.mark.parametrize(
    ("waypoints", "hazard"),
    [
        ([20 + 20j, 180 + 20j], None),
        ([20 + 50j, 50 + 50j, 50 + 20j], None),
        ([20 + 20j, 220 + 20j], "leaves safe water"),
        ([20 + 100j, 180 + 100j], "within 5.5 m"),
        ([20 + 4j, 180 + 4j], "within 5.5 m"),
        ([20 + 20j, 190 + 20j, 190 + 60j], "too sharply"),
        ([20 + 20j, 188 + 20j, 189 + 20.5j, 189.7 + 21.4j, 190 + 22.5j, 190 + 60j], "too sharply"),
        ([20 + 20j, complex("nan")], "no position"),
    ],
)
def test_the_check_of_a_route_names_its_hazard(waypoints, hazard):
    water = SafeWater.of(area_in_metres(shapely.box(0, 0, 200, 200) - shapely.box(99, 99, 101, 101)))
    found = water.hazard(waypoints)
    assert found is None if hazard is None else hazard in found


def test_a_margin_or_an_operating_area_opens_no_hole():
    area = area_in_metres(shapely.box(0, 0, 200, 200) - shapely.box(90, 90, 110, 110))
    for how in ({"margin_m": 30}, {"operating_area": area_in_metres(shapely.box(-30, -30, 230, 230))}):
        water = SafeWater.of(area, **how)
        assert water.shape.contains(Point(-25, 100)) and not water.shape.intersects(shapely.box(91, 91, 109, 109))


def polygons_file(path, *rings):
    path.write_text(json.dumps({"type": "MultiPolygon", "coordinates": [[ring] for ring in rings]}))
    return path


def test_a_polygon_inside_another_is_refused_but_neighbours_and_copies_are_joined(tmp_path):
    outline = box(0, 0, 300, 200)
    for inner in (box(100, 60, 200, 140), box(250, 60, 310, 140)):
        with pytest.raises(InputError, match="lies inside another"):
            read_area(polygons_file(tmp_path / "area.json", outline, inner))
    joined = read_area(polygons_file(tmp_path / "area.json", outline, outline, box(290, 0, 400, 200)))
    assert joined.area_m2 == pytest.approx(80_000, rel=1e-3)


def test_the_simulator_flies_a_written_plan_round_a_pier_an_island_and_every_keep_out_zone(cli, tmp_path):
    area = area_file(tmp_path, box(0, 0, 300, 200), box(60, 80, 100, 120))
    zones = [area_file(tmp_path, box(190, 60, 210, 250), name="pier.json")]
    zones.append(polygons_file(tmp_path / "nets.json", box(130, 20, 150, 40), box(135, 25, 145, 35)))
    options = [word for zone in zones for word in ("--keep-out", zone)]
    assert cli("plan", "--area", area, *options, "--goal", 0.85, "-o", tmp_path / "route.geojson")[0] == 0

    course = PlannedCourse(route_of(tmp_path / "route.geojson"))
    lats, lons, _ = course.frame.on_earth(*course.at(np.arange(0, course.length_m, 1.0))[:2])
    track = shapely.LineString(coordinates_of(metres(zip(lons, lats, strict=True))))
    land = shapely.box(60, 80, 100, 120) | shapely.box(190, 60, 210, 250) | shapely.box(130, 20, 150, 40)
    assert_keeps_to(shapely.box(0, 0, 300, 200) - land, track)


@pytest.mark.parametrize(
    ("rings", "advice", "help_that_works"),
    [
        ([box(0, 0, 100, 100), box(150, 0, 250, 100)], "cannot be joined", 40),
        ([box(0, 0, 25, 200)], "no room to turn", 25),
    ],
)
def test_a_goal_out_of_reach_is_explained_and_the_advice_works(cli, tmp_path, rings, advice, help_that_works):
    arguments = "plan", "--area", polygons_file(tmp_path / "area.json", *rings), "-o", tmp_path / "route.gpx"
    status, _, errors = cli(*arguments)
    assert status == 1 and advice in errors and "operating area" in errors
    assert cli(*arguments, "--margin-m", help_that_works)[0] == 0


def test_what_would_make_an_unsafe_or_endless_plan_is_refused(cli, tmp_path):
    area, route = area_file(tmp_path, box(0, 0, 100, 100)), tmp_path / "route.gpx"
    (tmp_path / "wreck.json").write_text(json.dumps({"type": "Point", "coordinates": [LON, LAT]}))
    swapped = area_file(tmp_path, [corner[::-1] for corner in box(0, 0, 20, 20)], name="swapped.json")
    for options, cause in [
        (("--area", area, "--keep-out", tmp_path / "wreck.json"), "only polygons"),
        (("--area", area, "--keep-out", swapped), "km from the task area"),
        (("--area", area, "--operating-area", area, "--margin-m", 5), "not both"),
        (("--area", area, "--turn-radius-m", "nan"), "must be a number"),
        (("--area", area, "--baseline", area), "needs an INPUT"),
        (("--area", area_file(tmp_path, box(0, 0, 49_000, 49_000), name="sea.json")), "too large for one plan"),
    ]:
        status, _, errors = cli("plan", *options, "-o", route)
        assert status == 2 and cause in errors and not route.exists()


@pytest.mark.slow
def test_with_a_baseline_second_looks_go_to_the_changes_and_not_to_the_known_rocks(cli, tmp_path):
    dive = {"world_seed": 7, "seabed": "rocky", "pattern": "line", "heading_deg": 0, "minutes": 1.5, "samples": 512}
    old, new, route = tmp_path / "old.xtf", tmp_path / "new.xtf", tmp_path / "next.geojson"
    firmware_sim.simulate(old, seed=1, lat=LAT, lon=LON, **dive)
    firmware_sim.simulate(new, seed=2, lat=LAT, lon=LON, added_per_km2=500, **dive)
    changes = [json.loads(line) for line in cli("changes", new, "--baseline", old, "--format", "jsonl")[1].splitlines()]
    wanted = [one for one in changes if one["change"] in ("new", "unknown") and one["seen_in"] != "baseline"]
    assert 0 < len(wanted) < len(changes) / 2

    area = area_file(tmp_path, box(-40, -10, 40, 150))
    assert cli("plan", new, "--baseline", old, "--area", area, "--margin-m", 60, "--goal", 0.3, "-o", route)[0] == 0
    legs = [feature["properties"] for feature in json.loads(route.read_text())["features"]]
    looked_at = sorted(leg["contact_lat"] for leg in legs if leg["kind"] == "second look")
    assert looked_at == pytest.approx(sorted(one["lat"] for one in wanted), abs=1e-6)
