"""The simulated world, checked from what a user gets: the swaths' samples and navigation, and the truth."""

import math
import tracemalloc
from collections import Counter, deque
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from pyproj import Geod
from scipy import ndimage

import firmware_sim
from auvdetect.errors import InputError
from auvdetect.records import PER_PING, SIDES
from firmware_sim import simulate
from firmware_sim.world.settings import Settings
from firmware_sim.world.track import Track

GEOD = Geod(ellps="WGS84")


def whole(mission, swath_pings=256):
    swaths = list(mission.swaths(swath_pings))
    names = (*SIDES, *PER_PING)
    return SimpleNamespace(**{name: np.concatenate([getattr(swath, name) for swath in swaths]) for name in names})


@pytest.fixture(scope="module")
def flat():
    mission = simulate(seed=1, minutes=8, depth_m=100, mines_per_km2=4000)
    return mission, whole(mission)


def power(log, side, pings):
    return (getattr(log, side)[pings].astype(float) ** 2).mean(axis=0)


def test_both_entry_points_are_functions():
    assert firmware_sim.simulate.__name__ == "simulate"
    assert firmware_sim.replay.__name__ == "replay"


@pytest.mark.parametrize("swath_pings", [1, 7, 1000])
def test_pings_do_not_depend_on_swath_size(swath_pings):
    mission = simulate(seed=2, minutes=0.5, seabed="rocky", navigation="noisy", samples=256)
    expected, cut = whole(mission), whole(mission, swath_pings)
    assert expected.port.shape == (600, 256)
    for name, values in vars(expected).items():
        np.testing.assert_array_equal(getattr(cut, name), values)


def test_the_seed_decides_the_mission():
    first, again, other = (simulate(seed=seed, minutes=1, samples=128) for seed in (5, 5, 6))
    assert first.truth == again.truth != other.truth
    assert np.array_equal(next(first.swaths()).port, next(again.swaths()).port)
    assert not np.array_equal(next(first.swaths()).port, next(other.swaths()).port)


# Eastward near the pole, true north turns enough to move a look by more than the tolerance.
POLAR = {"lat": 89, "lon": 30, "heading_deg": 90, "pattern": "line", "speed_mps": 2.5, "ping_rate_hz": 25}


@pytest.mark.parametrize("origin", [{}, {"lat": -17, "lon": 179.9996, "heading_deg": 80}, POLAR])
def test_the_logged_navigation_leads_from_each_look_to_the_truth(origin):
    mission = simulate(seed=3, minutes=4, samples=64, **origin)
    log = whole(mission)
    assert len(mission.looks) >= 5
    for look in mission.looks:
        bearing = log.heading_deg[look.ping] + (90 if look.side == "starboard" else -90)
        lon, lat, _ = GEOD.fwd(log.lon[look.ping], log.lat[look.ping], bearing, look.ground_range_m)
        assert GEOD.inv(lon, lat, look.planted.lon, look.planted.lat)[2] < 0.06
    assert abs(log.lon).max() <= 180
    assert (log.lon.min() < 0 < log.lon.max()) == (origin.get("lat") == -17)


def test_passes_overlap_and_the_truth_counts_them(flat):
    mission, _ = flat
    assert Counter(look.planted for look in mission.looks) == {item: item.looks for item in mission.truth}
    assert {item.looks for item in mission.truth} >= {1, 2}
    assert {item.kind for item in mission.truth} == {"cylinder", "truncated_cone", "wedge"}
    assert all(item.mine_like and item.looks for item in mission.truth)


def test_the_vehicle_mows_at_its_speed_and_along_its_heading(flat):
    mission, log = flat
    course, _, step_m = GEOD.inv(log.lon[:-1], log.lat[:-1], log.lon[1:], log.lat[1:])
    np.testing.assert_allclose(step_m / np.diff(log.time), 1.5, rtol=0.04)
    assert abs((course - log.heading_deg[1:] + 180) % 360 - 180).max() < 2.5
    along = np.cos(np.radians(log.heading_deg - mission.settings.heading_deg))
    assert (along > 0.999).mean() > 0.3 and (along < -0.999).mean() > 0.3 and (abs(along) < 0.9).mean() > 0.05


def test_a_single_line_has_no_turn():
    mission = simulate(minutes=3, pattern="line", heading_deg=90, samples=64)
    assert abs(whole(mission).heading_deg - 90).max() < 1.5
    assert {item.looks for item in mission.truth} == {1}


def test_each_object_casts_the_shadow_of_its_height(flat):
    mission, log = flat
    bin_m, errors = 30 / 1024, []
    for look in mission.looks:
        if look.planted.kind != "truncated_cone" or not 8 < look.ground_range_m < 23:
            continue
        profile = power(log, look.side, slice(look.ping - 1, look.ping + 2))
        sand = power(log, look.side, np.r_[look.ping - 50 : look.ping - 20, look.ping + 20 : look.ping + 50])
        contrast = ndimage.median_filter(profile / ndimage.uniform_filter1d(sand, 31), 3)
        assert contrast[look.sample - 20 : look.sample].max() > 2  # the lit face
        dark, _ = ndimage.label(contrast < 0.15)
        assert dark[look.sample + 18]
        end_m = (np.flatnonzero(dark == dark[look.sample + 18])[-1] + 1) * bin_m
        altitude_m = math.sqrt(((look.sample + 0.5) * bin_m) ** 2 - look.ground_range_m**2)
        top_edge_m = look.ground_range_m + look.planted.width_m / 4
        height_m = altitude_m * (1 - top_edge_m / math.sqrt(end_m**2 - altitude_m**2))
        errors.append(height_m / look.planted.height_m - 1)
    assert len(errors) >= 5
    assert np.median(np.abs(errors)) < 0.06 and np.abs(errors).max() < 0.2


def test_the_first_return_lies_at_the_logged_altitude(flat):
    _, log = flat
    for side in (log.port, log.starboard):
        first_m = (20 + np.argmax(side[:, 20:] > 600, axis=1) + 0.5) * 30 / 1024
        assert np.percentile(abs(first_m - log.altitude_m), 99) < 0.1
    assert np.ptp(log.altitude_m) > 0.5


def test_the_surface_echo_lies_at_the_depth():
    shallow, deep = (whole(simulate(minutes=0.5, depth_m=depth_m)) for depth_m in (15, 100))
    gain = power(shallow, "port", slice(None)) / power(deep, "port", slice(None))
    assert gain.max() > 1.2
    assert gain.argmax() * 30 / 1024 == pytest.approx(15, abs=0.7)


def speckle(patch):
    """Contrast, and correlation between neighbouring samples."""
    patch = patch / patch.mean() - 1
    return patch.std(), (patch[:, 1:] * patch[:, :-1]).mean() / patch.var()


def test_speckle_is_like_that_of_a_real_sonar(flat, data):
    pyxtf = pytest.importorskip("pyxtf")
    _, packets = pyxtf.xtf_read(str(data / "logs" / "scotsman-iver2.xtf"))
    real = np.array([ping.data[0][::-1] for ping in packets[pyxtf.XTFHeaderType.sonar]])
    simulated = speckle(flat[1].port[10:50, 200:260])
    assert simulated == pytest.approx(speckle(real[400:440, 200:260]), abs=0.08)


def test_the_seabed_is_the_same_on_the_way_back():
    """Two passes light the ground beyond them from the same side, and must show the same ripples there."""
    mission = simulate(seed=2, minutes=1.6, seabed="rippled", line_spacing_m=4, heading_deg=0, lat=0, lon=0)
    log = whole(mission)
    east, north = log.lon * 111_319.5, log.lat * 110_574.3
    x, y = np.meshgrid(np.arange(18, 24, 0.05), np.arange(20, 40, 0.05))
    maps = []
    for side, pings in (("starboard", np.arange(50, 750)), ("port", np.arange(950, 1650))):
        swept = north[pings] - (21 - east[pings]) * np.tan(np.radians(log.heading_deg[pings]))
        ping = np.interp(y, np.sort(swept), pings[np.argsort(swept)]).round().astype(int)
        sample = (np.hypot(x - east[ping], log.altitude_m[ping]) * 1024 / 30).astype(int)
        maps.append(ndimage.gaussian_filter(getattr(log, side)[ping, sample].astype(float), 1.5))
    assert np.corrcoef(maps[0].ravel(), maps[1].ravel())[0, 1] > 0.7
    assert np.corrcoef(maps[0].ravel(), np.roll(maps[1], 150, axis=0).ravel())[0, 1] < 0.4


def test_rocks_are_in_the_truth_and_leave_the_mines_where_they_were():
    bare, rocky = (simulate(seed=4, minutes=5, seabed=seabed).truth for seabed in ("rippled", "rocky"))
    rocks = [item for item in rocky if not item.mine_like]
    assert rocky == bare + rocks
    assert len(rocks) > 100 and {item.kind for item in rocks} == {"rock"}
    assert all(0.3 <= item.length_m <= 2 for item in rocks)


def test_noisy_navigation_has_the_stated_error():
    seconds = np.arange(0.0, 100_000, 10)
    exact, noisy = (
        Track(Settings.choose(minutes=2000, navigation=kind, drift_m=2)).navigation(seconds, seconds * 0 + 4)
        for kind in ("exact", "noisy")
    )
    bearing, _, distance = GEOD.inv(exact["lon"], exact["lat"], noisy["lon"], noisy["lat"])
    for error in (distance * np.sin(np.radians(bearing)), distance * np.cos(np.radians(bearing))):
        assert error.std() == pytest.approx(2, rel=0.1)
        assert np.corrcoef(error[12:], error[:-12])[0, 1] == pytest.approx(1 / math.e, abs=0.12)
    assert (distance < 2.45 * 2).mean() == pytest.approx(0.95, abs=0.02)
    assert ((noisy["heading_deg"] - exact["heading_deg"] + 180) % 360 - 180).std() == pytest.approx(0.7, rel=0.1)


def test_noisy_fixes_come_once_a_second_and_leave_the_echoes_alone():
    exact, noisy = (whole(simulate(minutes=0.2, navigation=kind, samples=64)) for kind in ("exact", "noisy"))
    assert len(set(noisy.lat)) == 12 and len(set(exact.lat)) == 240
    assert np.array_equal(exact.port, noisy.port)


def test_a_long_mission_is_rendered_in_bounded_memory():
    swaths = simulate(minutes=600).swaths()
    next(swaths)
    tracemalloc.start()
    deque(islice(swaths, 200), maxlen=0)  # 26 MB of samples
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


@pytest.mark.parametrize("seed", range(12))
def test_any_settings_within_bounds_give_a_seabed_under_a_dark_water_column(seed):
    random = np.random.default_rng(seed)
    range_m = random.choice([10, 30, 75, 200])
    mission = simulate(
        seed=seed,
        minutes=0.2,
        seabed=str(random.choice(["flat", "rippled", "rocky"])),
        range_m=range_m,
        samples=random.choice([64, 501, 2048, 13_000]),
        speed_mps=random.choice([0.3, 1.5, 5]),
        altitude_m=random.choice([2, min(range_m / 2, 50)]).clip(range_m / 20),
        depth_m=1000,
    )
    swath = next(mission.swaths())
    slant_m = (np.arange(swath.samples) + 0.5) * range_m / swath.samples
    water = (slant_m > 0.5) & (slant_m < 0.8 * swath.altitude_m.min())
    seabed = slant_m > 1.5 * swath.altitude_m.max()
    assert swath.port[:, seabed].mean() > 5 * swath.port[:, water].mean() > 0
    assert (swath.port[:, seabed] == 65535).mean() < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "minutes must be a number from"),
        ({"minutes": math.nan}, "minutes must be a number from"),
        ({"minutes": 10**400}, "minutes must be a number from"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"samples": 100.5}, "samples must be a whole number"),
        ({"seabed": "mud"}, "flat, rippled, rocky"),
        ({"range": 30}, "unknown setting 'range'"),
        ({"altitude_m": 20}, "at most half of range_m"),
        ({"range_m": 75, "ping_rate_hz": 20}, "at most 10 for the echo to return"),
        ({"minutes": 2000, "rocks_per_km2": 200_000}, "the limit is 500,000"),
    ],
)
def test_bad_settings_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)
