import itertools

import numpy as np
import pytest

import auvdetect.formats
from auvdetect.geometry import DRIFT_M, position, turn_deg
from auvdetect.navigation import odometer
from auvdetect.navigation.pose import locate
from auvdetect.navigation.track import Pose, Track
from tests.detect.voyages import GEOD, START, follow, held, moved, scattered, voyage

TRIP = voyage()
PINGS = len(TRIP.time)
SPACING = 1.2 / 20


def edited(values, where, value):
    values = values.copy()
    values[where] = value
    return values


def shifted(where, metres, bearing=120.0):
    lat, lon = moved(TRIP.lat, TRIP.lon, bearing, edited(np.zeros(PINGS), where, metres))
    return {"lat": lat, "lon": lon}


FAULTS = {
    "none": {},
    "first fixes at (0, 0)": {"lat": edited(TRIP.lat, slice(5), 0), "lon": edited(TRIP.lon, slice(5), 0)},
    "first fix wild": shifted(0, 5000),
    "first fixes wild": shifted(slice(8), 300),
    "wild fixes": shifted(slice(3, None, 37), 200),
    "fixes 6 m off": shifted(slice(50, None, 37), 6),
    "a second of wild fixes": shifted(slice(500, 520), 80),
    "latitude alone zero": {"lat": edited(TRIP.lat, slice(7, None, 50), 0)},
    "held for 3 pings": {"lat": held(TRIP.lat, 3), "lon": held(TRIP.lon, 3)},
    "held for a second": {"lat": held(TRIP.lat, 20), "lon": held(TRIP.lon, 20)},
    "held since before the start": {
        name: held(values, 20)[15:] for name, values in vars(voyage(PINGS + 15, lead=15)).items() if name[0] == "l"
    },
    "nil between fixes": {"lat": np.where(np.arange(PINGS) % 20, np.nan, TRIP.lat)},
    "not finite": {
        "lat": edited(TRIP.lat, slice(0, None, 7), np.inf),
        "lon": edited(TRIP.lon, slice(0, None, 5), 1e300),
        "time": edited(TRIP.time, slice(0, None, 3), -np.inf),
        "heading_deg": edited(TRIP.heading_deg, slice(0, None, 4), np.inf),
    },
    "no times": {"time": None},
    "one time": {"time": START},
    "whole seconds": {"time": np.floor(TRIP.time)},
    "10 ms": {"time": np.round(START + np.arange(PINGS) * 0.0437, 2)},
    "repeated times": {"time": held(TRIP.time, 2)},
    "stamped in bursts": {"time": held(TRIP.time, 8) + np.arange(PINGS) % 8 * 0.001},
    "backward times": {"time": edited(TRIP.time, slice(1, None, 29), START - 50)},
    "first time wild": {"time": edited(TRIP.time, 0, START - 4)},
    "jittery times": {"time": TRIP.time + np.random.default_rng(0).uniform(0, 0.03, PINGS)},
    "clock set on": {"time": TRIP.time + 18.0 * (np.arange(PINGS) >= 600)},
    "clock set on a year": {"time": TRIP.time + 3e7 * (np.arange(PINGS) >= 600)},
    "clock set back": {"time": TRIP.time - 3600.0 * (np.arange(PINGS) >= 600)},
    "speed in knots": {"speed_mps": 1.2 * 1.944},
    "speed zero": {"speed_mps": 0.0},
    "no heading": {"heading_deg": None},
    "heading zero": {"heading_deg": 0.0},
    "wild headings": {"heading_deg": edited(TRIP.heading_deg, slice(0, None, 11), 200.0)},
    "longitude to 360": {"lon": TRIP.lon + 360},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_spacing_and_pose_survive_faults_of_navigation(fault):
    track, spacing = follow(TRIP.swath(**{"speed_mps": None} | FAULTS[fault]))
    assert spacing[100:] == pytest.approx(SPACING, rel=0.06)
    assert spacing.sum() == pytest.approx(PINGS * SPACING, rel=0.02)
    for ping in range(0, PINGS - 30, 7):
        pose = track.pose(ping, ping + 120)
        assert TRIP.miss_m(ping, pose) < 0.25
        assert abs(turn_deg(pose.heading_deg, TRIP.heading_deg[ping])) < 1
        assert pose.skipped_m == 0


def test_spacing_is_the_stated_one_else_from_fixes_else_from_speed_else_the_default():
    blind = {"lat": None, "lon": None}
    assert (follow(TRIP.swath(ping_spacing_m=0.0123))[1] == 0.0123).all()
    assert follow(TRIP.swath(speed_mps=2.0))[1][20:] == pytest.approx(SPACING, rel=0.02)
    slow = voyage(100, rate_hz=8)
    assert follow(slow.swath(speed_mps=2.0, **blind))[1][1:] == pytest.approx(2.0 / 8)
    assert follow(slow.swath(speed_mps=0.0, **blind))[1][1:] == pytest.approx(1.5 / 8)
    assert follow(slow.swath(speed_mps=None, time=None, **blind))[1] == pytest.approx(1.5 / 20)
    assert follow(slow.swath(speed_mps=None, time=None, range_m=75, **blind))[1] == pytest.approx(1.5 / 10)


def test_without_fixes_the_position_is_unknown_and_the_time_is_kept():
    pose = follow(TRIP.swath(lat=0.0, lon=0.0, heading_deg=None))[0].pose(100, 200)
    assert pose == Pose(time=TRIP.time[100], travelled_m=pose.travelled_m, clock_s=pose.clock_s)
    assert Track().pose(0, 0) == Pose()


@pytest.mark.parametrize(("sigma_m", "hold"), [(0.2, 20), (1.0, 20), (1.0, 1), (3.0, 1)])
def test_noise_is_smoothed_and_the_error_says_what_is_left(sigma_m, hold):
    trip = voyage(12_000)
    lat, lon = (held(values, hold) for values in scattered(trip, sigma_m))
    track, spacing = follow(trip.swath(lat=lat, lon=lon, speed_mps=None, nav_error_m=0.1))
    assert spacing.mean() == pytest.approx(SPACING, rel=0.02)
    assert spacing[400:].std() < 0.06 * SPACING
    pings = range(200, 11_800, 13)
    poses = [track.pose(ping, 12_000) for ping in pings]
    misses = np.array([trip.miss_m(ping, pose) for ping, pose in zip(pings, poses, strict=True)])
    assert np.sqrt(np.mean(misses**2) / 2) < 0.6 * sigma_m
    assert 0.88 < np.mean(misses < [pose.error_m for pose in poses]) <= 1.0
    assert np.median([pose.error_m for pose in poses]) < 4 * np.median(misses)


@pytest.mark.parametrize(("lat", "lon", "course"), [(-17, 179.9997, 80), (60, -179.9995, 275), (89.9995, 10, 20)])
def test_the_antimeridian_and_the_pole_are_like_anywhere_else(lat, lon, course):
    trip = voyage(lat=lat, lon=lon, course=course)
    assert np.ptp(trip.lon) > 60
    track, spacing = follow(trip.swath(heading_deg=None, speed_mps=None))
    assert spacing[40:] == pytest.approx(SPACING, rel=0.01)
    for ping in range(0, PINGS, 10):
        pose = track.pose(ping, PINGS)
        assert trip.miss_m(ping, pose) < 0.01
        assert abs(turn_deg(pose.heading_deg, trip.heading_deg[ping])) < 0.5


def test_a_turn_through_north_is_followed():
    trip = voyage(turn=7.0, course=300)
    track, spacing = follow(trip.swath(lat=held(trip.lat, 20), lon=held(trip.lon, 20), speed_mps=None))
    assert spacing[100:] == pytest.approx(SPACING, rel=0.03)
    for ping in range(20, PINGS - 40):
        pose = track.pose(ping, ping + 100)
        assert trip.miss_m(ping, pose) < 0.1
        assert abs(turn_deg(pose.heading_deg, trip.heading_deg[ping])) < 0.3


def test_a_change_of_ping_rate_is_followed():
    kept = np.r_[0:400, 400:PINGS:4]
    trip = type(TRIP)(*(values[kept] for values in vars(TRIP).values()))
    track, spacing = follow(trip.swath())
    assert spacing[410:] == pytest.approx(4 * SPACING, rel=0.03)
    assert max(trip.miss_m(ping, track.pose(ping, 600)) for ping in range(600)) < 0.2


def test_the_beam_follows_the_heading_and_a_large_crab_is_doubted():
    def pose(heading):
        return follow(TRIP.swath(heading_deg=heading))[0].pose(600, 700)

    assert (pose(48.0).heading_deg, pose(48.0).course_deg) == pytest.approx((48, 30), abs=0.01)
    assert pose(34.0).heading_error_deg == pytest.approx(1.0)
    assert 1.96 * pose(48.0).heading_error_deg > 17
    assert pose(None).heading_error_deg >= 10


@pytest.mark.parametrize("logged", [True, False])
@pytest.mark.parametrize("sigma_m", [0.0, 0.05])
def test_a_vehicle_that_stops_stays_put_and_goes_on(logged, sigma_m):
    trip = voyage(3000, speed=np.interp(np.arange(3000), [500, 620, 2000, 2120], [1.2, 0, 0, 1.2]))
    lat, lon = scattered(trip, sigma_m) if sigma_m else (np.round(trip.lat, 9), np.round(trip.lon, 9))
    track, spacing = follow(trip.swath(lat=lat, lon=lon, **{} if logged else {"speed_mps": None}))
    assert spacing[750:2000] == pytest.approx(0.002, abs=1e-4)
    assert spacing[2250:] == pytest.approx(SPACING, rel=0.03)
    assert max(trip.miss_m(ping, track.pose(ping, ping + 200)) for ping in range(0, 3000, 10)) < 0.3


def test_a_position_that_freezes_is_carried_on_with_a_growing_error_and_then_dropped():
    trip = voyage(3000)
    frozen = np.minimum(np.arange(3000), 500)
    track, spacing = follow(trip.swath(lat=trip.lat[frozen], lon=trip.lon[frozen], speed_mps=None))
    assert spacing[40:] == pytest.approx(SPACING, rel=0.02)
    soon, later = track.pose(520, 3000), track.pose(800, 3000)
    assert trip.miss_m(800, later) < 0.1
    assert soon.error_m < 1.1 * DRIFT_M < 5 * DRIFT_M < later.error_m
    assert track.pose(2900, 3000).lat is None


@pytest.mark.parametrize("metres", [5.0, 40.0, 5000.0])
@pytest.mark.parametrize("hold", [1, 20])
def test_a_reset_of_the_navigation_is_a_jump_and_no_burst_of_speed(metres, hold):
    fixes = shifted(slice(600, None), metres, bearing=50)
    track, spacing = follow(TRIP.swath(speed_mps=None, **{name: held(fixes[name], hold) for name in fixes}))
    assert spacing[100:] == pytest.approx(SPACING, rel=0.05)
    for ping in (500, 575, 605, 700):
        pose = track.pose(ping, ping + 120)
        assert GEOD.inv(fixes["lon"][ping], fixes["lat"][ping], pose.lon, pose.lat)[2] < 0.1


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("lost", [20, 400])
def test_lost_pings_are_bridged_whether_or_not_their_numbers_are_missing(counted, lost):
    swath = TRIP.swath()
    after = swath.part(300 + lost, PINGS).replace(first_ping=300 + lost * counted)
    track, spacing = follow(swath.part(0, 300), after)
    assert spacing[10:] == pytest.approx(SPACING, rel=0.02)
    pose = track.pose(after.first_ping, PINGS)
    assert TRIP.miss_m(300 + lost, pose) < 0.02
    assert pose.travelled_m == pytest.approx((301 + lost) * SPACING, rel=0.01)
    assert pose.skipped_m == pytest.approx(0 if counted else lost * SPACING, rel=0.01)
    if counted:
        assert TRIP.miss_m(310, track.pose(310, PINGS)) < 0.02


def test_a_stated_navigation_error_replaces_the_allowance_for_drift():
    errors = [follow(TRIP.swath(nav_error_m=stated))[0].pose(600, 700).error_m for stated in (None, 0.5, 200)]
    assert errors == pytest.approx([2.5, 0.5, 200], rel=0.01)


def test_the_lever_arm_turns_with_the_heading():
    pose = follow(TRIP.swath(heading_deg=90.0, offset_forward_m=3.0, offset_starboard_m=4.0))[0].pose(600, 700)
    bearing, _, metres = GEOD.inv(TRIP.lon[600], TRIP.lat[600], pose.lon, pose.lat)
    assert (bearing, metres) == pytest.approx((90 + np.degrees(np.arctan2(4, 3)), 5.0), abs=0.01)


def test_layback_trails_along_the_track_and_straight_back_before_its_start():
    trip = voyage(turn=np.where(np.arange(PINGS) > 400, 4.0, 0.0))
    track = follow(trip.swath(layback_m=24.0, heading_deg=None))[0]
    pose = track.pose(1100, PINGS)
    assert trip.miss_m(700, pose) < 0.2
    assert abs(turn_deg(pose.heading_deg, trip.heading_deg[700])) < 1
    assert pose.error_m > 1.2 * DRIFT_M
    early = track.pose(100, PINGS)
    bearing, _, metres = GEOD.inv(trip.lon[0], trip.lat[0], early.lon, early.lat)
    assert (bearing, metres) == pytest.approx((-150, 18.0), abs=0.2)


def spoiled(seed, pings=900):
    """A voyage with every kind of damage, as swaths with gaps between them."""
    rng = np.random.default_rng(seed)
    trip = voyage(pings, turn=rng.normal(0, 3), speed=rng.uniform(0, 3), lat=rng.uniform(-89, 89))
    trip.lat, trip.lon = (held(values, 1 + seed % 9) for values in scattered(trip, rng.uniform(0, 1), seed))
    junk = [np.nan, np.inf, -np.inf, 0.0, 1e308, -1e308, 5e-324, 90.0, -180.0, 1.0]
    for values in vars(trip).values():
        for _ in range(rng.integers(12)):
            at = slice(start := rng.integers(pings), start + rng.choice([1, 3, 60, 400]))
            values[at] = (
                rng.choice(junk) if rng.random() < 0.6 else values[at] + rng.normal() * 10.0 ** rng.integers(-5, 4)
            )
    swath = trip.swath(layback_m=float(rng.choice([0, 20])), offset_forward_m=float(rng.choice([0, 2])))
    return [swath.part(0, 300), swath.part(320, 600), swath.part(600, pings).replace(first_ping=10 ** (3 + seed % 13))]


@pytest.mark.parametrize("seed", range(40))
def test_any_navigation_gives_sound_results_that_depend_on_no_cut_and_no_later_ping(seed):
    swaths = spoiled(seed)
    whole, spacing = follow(*swaths)
    assert ((spacing >= 0.002) & (spacing <= 2.0)).all()
    rng, track, parts = np.random.default_rng(seed), Track(), []
    for swath in swaths:
        cuts = [0, *np.unique(rng.integers(1, len(swath), 40)), len(swath)]
        for start, stop in itertools.pairwise(cuts):
            parts.append(track.push(swath, start, stop))
            horizon = swath.first_ping + stop - 1
            for ping in (horizon + 0.5, horizon, horizon - 70):
                pose = track.pose(ping, horizon)
                assert pose == whole.pose(ping, horizon)
                assert all(value is None or np.isfinite(value) for value in pose)
                assert pose.lat is None or (abs(pose.lat) <= 90 and abs(pose.lon) <= 180 and pose.error_m >= DRIFT_M)
    assert np.array_equal(np.concatenate(parts), spacing)


def test_a_long_stream_forgets_old_pings_at_a_point_that_only_the_horizon_sets():
    trip = voyage(40_000)
    swath = trip.swath()
    early, late = follow(swath.part(0, 38_000))[0], follow(swath)[0]
    poses = [late.pose(ping, 37_999) for ping in range(23_000, 38_000, 50)]
    assert poses == [early.pose(ping, 37_999) for ping in range(23_000, 38_000, 50)]
    assert poses[0] == Pose()
    assert trip.miss_m(24_000, poses[20]) < 0.01


def test_read_only_and_strided_arrays_compile_nothing():
    swath = TRIP.swath()
    swath.lat.flags.writeable = False
    swath.lon = np.repeat(swath.lon, 2)[::2]
    follow(swath)[0].pose(np.int32(5), np.uint64(9))
    assert len(odometer.advance.signatures) == len(locate.signatures) == 1


@pytest.mark.parametrize(("name", "low", "high"), [("scotsman-iver2.xtf", 0.10, 0.14), ("000_1236.xtf", 0.16, 0.29)])
def test_real_logs_give_a_steady_spacing_that_adds_up_to_their_track(data, name, low, high):
    swaths = list(auvdetect.formats.read(data / "logs" / name))
    track, spacing = follow(*swaths)
    lat, lon = (np.concatenate([getattr(swath, key) for swath in swaths]) for key in ("lat", "lon"))
    assert low < spacing[5:].min() < spacing[5:].max() < high
    pings = np.arange(1, len(lat), 20)
    assert spacing[1 : pings[-1]].sum() == pytest.approx(GEOD.line_length(lon[pings], lat[pings]), rel=0.015)
    for ping in pings:
        pose = track.pose(ping, ping + 50)
        assert GEOD.inv(lon[ping], lat[ping], pose.lon, pose.lat)[2] < 0.7
    first = track.pose(0, 50)
    assert GEOD.inv(lon[1], lat[1], first.lon, first.lat)[2] < 0.4


def test_the_depth_is_the_latest_believable_one():
    depth = np.full(PINGS, np.nan)
    depth[[100, 105, 120]] = 12.5, -9999.0, 13.0
    swath = TRIP.swath(depth_m=depth)
    track = follow(swath.part(0, 110), swath.part(110, PINGS))[0]
    assert [track.pose(ping, PINGS).depth_m for ping in (99, 100, 119, 120, 400)] == [None, 12.5, 12.5, 13.0, None]


def reordered(order, trip=TRIP, **changes):
    return type(trip)(*(values[order] for values in vars(trip).values())).swath(**changes)


@pytest.mark.parametrize("hold", [1, 20])
@pytest.mark.parametrize(
    "changes", [{}, {"heading_deg": None}, {"time": np.floor(TRIP.time[::-1])}, {"layback_m": 6.0}]
)
def test_a_stream_played_newest_first_gives_the_same_poses(changes, hold):
    swath = reordered(np.s_[::-1], **changes)
    track, spacing = follow(swath.replace(lat=held(swath.lat, hold), lon=held(swath.lon, hold)))
    assert track.runs_backward and not follow(TRIP.swath())[0].runs_backward
    assert spacing[150:] == pytest.approx(SPACING, rel=0.05)
    for ping in range(0, 1000, 9):
        pose = track.pose(ping, ping + 150)
        assert TRIP.miss_m(PINGS - 1 - ping - 100 * ("layback_m" in changes), pose) < 0.3
        assert abs(turn_deg(pose.heading_deg, 30)) < 1 and abs(turn_deg(pose.course_deg, 30)) < 1
        assert pose.error_m < (6 if "layback_m" in changes else 2.7)
        assert "heading_deg" in changes or pose.heading_error_deg < 1.1


ORDERS = {
    "each 4 reversed": np.arange(PINGS).reshape(-1, 4)[:, ::-1].ravel(),
    "each 30 reversed": np.arange(PINGS).reshape(-1, 30)[:, ::-1].ravel(),
    "each 200 reversed": np.arange(PINGS).reshape(-1, 200)[:, ::-1].ravel(),
    "swaths of 30 newest first": np.arange(PINGS).reshape(-1, 30)[::-1].ravel(),
    "swaths of 100 newest first": np.arange(PINGS).reshape(-1, 100)[::-1].ravel(),
    "swaths of 30 exchanged": np.arange(PINGS).reshape(-1, 2, 30)[:, ::-1].ravel(),
    "a late swath": np.r_[:300, 330:700, 300:330, 700:PINGS],
    "a part sent again": np.r_[:700, 500:PINGS],
    "there and back": np.r_[:PINGS, PINGS - 2 : 0 : -1],
    "shuffled": np.random.default_rng(0).permutation(PINGS),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("changes", [{}, {"heading_deg": None}])
def test_pings_out_of_order_give_no_position_that_its_radius_does_not_cover(order, changes):
    track = follow(reordered(ORDERS[order], nav_error_m=0.5, **changes))[0]
    for ping, true in list(enumerate(ORDERS[order]))[::3]:
        lat, lon, radius_m = position(track.pose(ping, ping + 150), "starboard", 20.0)
        if lat is not None:
            assert GEOD.inv(*moved(TRIP.lat[true], TRIP.lon[true], 120, 20.0)[::-1], lon, lat)[2] <= radius_m
