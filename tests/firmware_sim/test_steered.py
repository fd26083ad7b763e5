"""The steered vehicle: how it turns, drifts and pings."""

import numpy as np
import pytest
import shapely
from pyproj import Proj

from auvdetect.errors import InputError
from firmware_sim.world.seabed import Ripples, make_seabed
from firmware_sim.world.settings import Handling, Settings
from firmware_sim.world.steered import SteeredVehicle

MAP = Proj(proj="aeqd", lat_0=38.42, lon_0=-9.12, ellps="WGS84")
CHEAP = {"samples": 256, "ping_rate_hz": 10, "heading_deg": 0, "world_seed": 3}


def degrees(places):
    return np.column_stack(MAP(*np.array(places, float).T, inverse=True))


def metres(lon_lat):
    return np.column_stack(MAP(*lon_lat.T))


def fly(places, handling=None, **settings):
    vehicle = SteeredVehicle(Settings.choose(**CHEAP | settings), handling or Handling(current_mps=0))
    vehicle.follow(degrees(places))
    swaths = []
    while not vehicle.state.is_stopped:
        swaths.append(vehicle.step())
    return vehicle, swaths


@pytest.mark.parametrize("radius_m", [4, 12])
def test_a_right_angle_is_cut_on_an_arc_of_the_turn_radius(radius_m):
    vehicle, _ = fly([(0, 30), (30, 30)], Handling(turn_radius_m=radius_m, current_mps=0))
    track = shapely.LineString(metres(vehicle.true_track()))
    assert track.distance(shapely.Point(0, 30)) == pytest.approx(radius_m * (2**0.5 - 1), abs=0.2)
    assert vehicle.track_m == pytest.approx(60 - radius_m * (2 - np.pi / 2), abs=0.5)
    assert track.coords[-1] == pytest.approx((30, 30), abs=0.2)


def test_lanes_closer_than_the_turning_circle_are_overshot():
    vehicle, _ = fly([(0, 30), (5, 30), (5, -30)])
    east = metres(vehicle.true_track())[:, 0]
    assert east.max() == pytest.approx(16, abs=0.3)
    assert east[-1] == pytest.approx(5, abs=0.1)


def test_it_crabs_into_a_current_and_holds_its_line():
    vehicle, _ = fly([(0, 40)], Handling(current_mps=0.3, current_deg=90))
    assert vehicle.state.heading_deg == pytest.approx(360 - np.degrees(np.arctan(0.3 / 1.5)), abs=1)
    assert metres(vehicle.true_track())[-1] == pytest.approx((0, 40), abs=0.2)


def test_it_steers_by_its_drifting_navigation():
    vehicle, swaths = fly([(0, 120)], navigation="noisy", drift_m=4)
    logged = metres(np.concatenate([np.column_stack([swath.lon, swath.lat]) for swath in swaths[16:]]))
    true = metres(vehicle.true_track())[80:]
    assert abs(logged[:, 0]).mean() < abs(true[:, 0]).mean() / 2
    last = swaths[-1]
    put_right = shapely.Point(metres(vehicle.without_drift(last.lon, last.lat, last.time))[0])
    assert shapely.LineString(true).distance(put_right) < 0.7 < abs(true[-1, 0])


def test_the_same_seed_gives_the_same_pings_and_lost_ones_leave_gaps():
    (_, first), (_, second) = (fly([(0, 150)], Handling(lost_share=0.3)) for _ in range(2))
    assert [swath is None for swath in first] == [swath is None for swath in second]
    kept = [swath for swath in first if swath is not None]
    assert 0 < len(kept) < len(first)
    assert np.array_equal(kept[-1].port, [swath for swath in second if swath is not None][-1].port)
    for swath in kept:
        assert swath.time[0] - Settings.date.timestamp() == pytest.approx(swath.first_ping / 10)


def test_a_mine_far_from_the_start_casts_its_shadow_and_is_in_the_truth():
    (lon, lat), area = degrees([(15, 220)])[0], shapely.Polygon(degrees([(-40, 0), (40, 0), (40, 250), (-40, 250)]))
    bare, laid = (fly([(0, 230)], mines_per_km2=0, add=add) for add in ([], [(lat, lon)]))
    pictures = [np.concatenate([swath.starboard for swath in swaths]) for _, swaths in (bare, laid)]
    pings, samples = np.nonzero(pictures[1] < 0.5 * pictures[0])
    assert np.median(pings) * 0.15 == pytest.approx(220, abs=1)
    assert 15.5 < np.median(samples) * 30 / 256 < 18
    assert [(item.change, item.looks) for item in laid[0].truth(area)] == [("added", 1)]


def test_a_weak_side_loses_its_echoes_and_leaves_the_other_alone():
    sound, weak = (fly([(0, 5)], weak_side=side, weak_side_db=10)[1][0] for side in ("none", "port"))
    assert np.array_equal(sound.starboard, weak.starboard)
    assert weak.port[:, 50:100].mean() / sound.port[:, 50:100].mean() == pytest.approx(10**-0.5, rel=0.1)


def test_a_mixed_seabed_is_part_ripples_and_part_smooth():
    strength = make_seabed(1, "mixed", 0.1, Ripples(None, 0.085, None)).bedform_strength
    assert 0.25 < (strength > 1).mean() < 0.6
    assert 0.25 < (strength < 0.2).mean() < 0.6


def test_a_current_that_it_cannot_stem_is_refused():
    with pytest.raises(InputError, match="at most half"):
        SteeredVehicle(Settings.choose(), Handling(current_mps=1))
