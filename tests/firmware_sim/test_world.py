"""A world that lasts between missions, and planned routes through it."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
import shapely
from pyproj import Geod

from auvdetect.errors import InputError
from firmware_sim import simulate

GEOD = Geod(ellps="WGS84")
LAT, LON = 38.42, -9.12
AREA = shapely.box(LON - 0.002, LAT - 0.002, LON + 0.002, LAT + 0.002)


def at(east, north, lon=LON, lat=LAT):
    return GEOD.fwd(lon, lat, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]


def by_id(objects):
    return {item.id: (item.kind, item.lat, item.lon, item.length_m, item.heading_deg) for item in objects}


def world(**settings):
    return simulate(world_seed=3, seabed="rocky", minutes=0.1, **settings).world.objects(AREA)


def joined(mission, *names):
    swaths = list(mission.swaths(256))
    return [np.concatenate([getattr(swath, name) for swath in swaths]) for name in names]


def test_objects_stay_whatever_the_seed_start_and_heading():
    everything = by_id(world())
    assert len(everything) / 0.155 == pytest.approx(13_000, rel=0.2)
    for settings in ({"seed": 1, "heading_deg": 10}, {"seed": 2, "lat": LAT + 0.0004, "range_m": 50, "speed_mps": 1}):
        truth = by_id(simulate(world_seed=3, seabed="rocky", minutes=1, **settings).truth)
        assert len(truth) > 50
        assert truth.items() <= everything.items()
    assert not by_id(simulate(world_seed=4, seabed="rocky", minutes=1).truth).items() & everything.items()


def test_the_seabed_stays_too():
    def relief(line, **settings):
        mission = simulate(route=[line], samples=64, range_m=15, altitude_m=2, **settings)
        # The relief under the track, which is the vehicle's height less its altitude.
        return mission._track.poses(np.arange(mission.pings) / 20).z - joined(mission, "altitude_m")[0]

    there, back = [at(0, 0), at(150, 200)], [at(150, 200), at(0, 0)]
    first = relief(there, world_seed=3, seed=1)
    assert np.corrcoef(first, relief(back, world_seed=3, seed=2)[::-1])[0, 1] > 0.99
    assert np.corrcoef(first, relief(back, world_seed=4, seed=2)[::-1])[0, 1] < 0.9


@pytest.mark.parametrize(("lat", "lon"), [(LAT, LON), (-70.0, 179.9999)])
def test_an_added_mine_casts_its_shadow_where_it_was_laid(lat, lon):
    mine_lon, mine_lat = at(25, 0, lon, lat)
    route = [[at(0, 0, lon, lat), at(30, 30, lon, lat)]]
    mission = simulate(world_seed=1, mines_per_km2=0, route=route, add=[(mine_lat, mine_lon, "wedge")], depth_m=100)
    (look,) = mission.looks
    assert (look.planted.kind, look.planted.change, look.side) == ("wedge", "added", "starboard")
    assert look.ground_range_m == pytest.approx(25 / 2**0.5, abs=0.4)
    assert look.ping == pytest.approx(25 / 2**0.5 / 1.5 * 20, abs=4)
    behind = joined(mission, "starboard")[0][:, look.sample + 25 : look.sample + 45].mean(axis=1)
    assert behind[look.ping - 1 : look.ping + 2].mean() < 0.4 * np.median(behind)


def test_random_changes_leave_the_rest_alone():
    before, objects = by_id(world()), world(added_per_km2=500, moved_share=0.2, removed_share=0.3)
    after, mines = by_id(objects), [name for name in by_id(world()) if name.startswith("mine")]
    assert by_id(item for item in objects if item.change is None).items() < before.items()
    assert all(name.startswith("mine") for name in before.keys() - after.keys())
    assert len(before.keys() - after.keys()) / len(mines) == pytest.approx(0.3, abs=0.12)
    assert 40 < sum(item.change == "added" for item in objects) < 90
    moved = [item for item in objects if item.change == "moved" and item.id in before]
    assert len(moved) / len(mines) == pytest.approx(0.2, abs=0.1)
    assert all(9.9 < GEOD.inv(*before[item.id][2:0:-1], item.lon, item.lat)[2] < 25.1 for item in moved)


def test_chosen_objects_are_moved_and_removed():
    before = world()
    first, rock = before[0], before[-1]
    after = by_id(world(move=[(first.lat, first.lon, LAT, LON)], remove=[f"{rock.lat + 1e-6},{rock.lon}"]))
    assert by_id(before).keys() - after.keys() == {rock.id}
    assert after[first.id][1:3] == pytest.approx((LAT, LON), abs=1e-9)


def test_a_route_is_flown_line_by_line_without_a_jump():
    random = np.random.default_rng(0)
    lines = [[(0, 0), (0, 40)], [(5, 40), (5, 0)], [(5, 0), (5, -20)], [(-20, 10), (30, 10), (60, 40), (30, 20)]]
    lines += random.uniform(-30, 30, (6, 2, 2)).tolist()
    mission = simulate(route=[[at(*point) for point in line] for line in lines], samples=64, range_m=10, ping_rate_hz=5)
    lon, lat, heading = joined(mission, "lon", "lat", "heading_deg")
    course, _, step = GEOD.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    assert step == pytest.approx(0.3, abs=0.03)
    assert abs((course - heading[1:] + 180) % 360 - 180).max() < 4
    ping = 0
    for line in lines:
        for end in (line[0], line[-1]):
            distance = GEOD.inv(lon[ping:], lat[ping:], *(np.full(len(lon) - ping, value) for value in at(*end)))[2]
            ping += np.flatnonzero(distance < 0.6)[0]
    assert ping > mission.pings - 5


def test_the_command_flies_a_route_on_a_date(tmp_path, cli):
    line = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": [at(0, 0), at(0, 15)]}}
    (tmp_path / "r.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [line]}))
    options = ["--route", tmp_path / "r.geojson", "--world-seed", 3, "--date", "2026-03-14", "--add", f"{LAT},{LON}"]
    (tmp_path / "area.json").write_text(shapely.to_geojson(AREA))
    status, output, _ = cli("simulate", "-o", tmp_path / "a.xtf", *options, "--truth-area", tmp_path / "area.json")
    assert len((tmp_path / "a.truth.csv").read_text().splitlines()) == 2 + sum(item.mine_like for item in world())
    assert status == 0 and "200 simulated pings" in output
    assert ",added-1,added\n" in (tmp_path / "a.truth.csv").read_text()
    first = next(simulate(date="2026-03-14", minutes=0.01).swaths()).time[0]
    assert first == datetime(2026, 3, 14, 9, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"added_per_km2": 5}, "needs world_seed"),
        ({"world_seed": 1, "mines_per_km2": 0, "remove": [(LAT, LON)]}, "no object within 2 m"),
        ({"world_seed": 1, "add": ["1,2,boat"]}, "kind must be"),
        ({"world_seed": 1, "move": ["1,2"]}, "is not LAT,LON,TO_LAT"),
        ({"date": "14/03/2026"}, "written like"),
        ({"route": [[(500_000, 4e6), (500_100, 4e6)]]}, "not a longitude and latitude"),
        ({"route": [[(1, 2), (1, 2)]]}, "no length"),
        ({"route": {"type": "Point", "coordinates": [1, 2]}}, "no LineString"),
        ({"route": __file__}, "not a route"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        simulate(**settings)
