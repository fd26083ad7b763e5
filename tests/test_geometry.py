import numpy as np
import pyproj
import pytest

from auvdetect import geometry
from auvdetect.geometry import Plane, Pose, position
from tests.detect.voyages import GEOD

POSE = Pose(lat=48.0, lon=-68.0, heading_deg=30.0, error_m=2.5, heading_error_deg=1.0)


def test_positions_agree_with_pyproj_anywhere_on_earth():
    rng = np.random.default_rng(0)
    places = [(0, 180), (-17, -179.9999), (89.9999, 5), (-89.999, 170), *rng.uniform((-90, -180), (90, 180), (200, 2))]
    for lat, lon in places:
        heading, range_m = rng.uniform(0, 360), rng.uniform(0, 1000)
        for side, turn in (("port", -90), ("starboard", 90)):
            found_lat, found_lon, _ = position(POSE._replace(lat=lat, lon=lon, heading_deg=heading), side, range_m)
            true_lon, true_lat, _ = GEOD.fwd(lon, lat, heading + turn, range_m)
            assert GEOD.inv(true_lon, true_lat, found_lon, found_lat)[2] < 0.001
            assert abs(found_lon) <= 180
            assert geometry.distance_m(lat, lon, true_lat, true_lon) == pytest.approx(range_m, abs=0.001)


def test_no_fix_gives_no_position_and_no_heading_gives_a_radius_that_holds_the_whole_range():
    assert position(Pose(heading_deg=10.0), "port", 20.0) == (None, None, None)
    lat, lon, error_m = position(POSE._replace(heading_deg=None), "port", 20.0)
    assert (lat, lon) == (48.0, -68.0)
    assert 22.5 < error_m < 23.5


@pytest.mark.parametrize("ratio", [0.0, 0.2, 0.4, 0.6, 0.8, 1.0])
def test_the_radius_holds_95_percent_of_an_elliptical_error(ratio):
    x, y = np.random.default_rng(0).normal(size=(2, 400_000))
    assert geometry.radius_95(2 * ratio, 2.0) == pytest.approx(np.quantile(2 * np.hypot(x, ratio * y), 0.95), rel=0.01)


@pytest.mark.parametrize(
    ("range_m", "altitude_m", "drift_m", "heading_deg"),
    [(25, 4, 2.5, 1), (70, 8, 0.5, 1), (30, 4, 1, 9), (5, 15, 0, 1)],
)
def test_the_radius_holds_95_percent_when_each_stated_error_is_drawn(range_m, altitude_m, drift_m, heading_deg):
    draws = np.random.default_rng(1).normal(size=(7, 100_000))
    slant = np.hypot(range_m, altitude_m)
    ground = np.sqrt(np.maximum(slant**2 - (altitude_m + 0.2 * draws[0]) ** 2, 0)) * (1 + 0.01 * draws[1])
    found = ground * np.exp(1j * np.radians(heading_deg * draws[2])) + drift_m / 2.448 * (draws[3] + 1j * draws[4])
    found += np.hypot(0.15, 1.2 / 6) * (draws[5] + 1j * draws[6])
    pose = POSE._replace(error_m=drift_m, heading_error_deg=heading_deg)
    radius = position(pose, "port", range_m, altitude_m, 1.2)[2]
    assert np.mean(abs(found - range_m) < radius) == pytest.approx(0.95, abs=0.02)


def test_the_radius_grows_towards_nadir_and_stays_finite():
    nadir, near, far = (position(POSE._replace(error_m=0.0), "port", range_m, 10.0)[2] for range_m in (0, 3, 15))
    assert 5 > nadir > near > far


def test_ranges_and_height_follow_the_flat_seabed_triangle():
    assert geometry.ground_range(5.0, 3.0) == 4.0
    assert geometry.ground_range(2.0, 3.0) == 0.0
    assert geometry.slant_range(4.0, 3.0) == 5.0
    # A ray from 4 m up that grazes the top of a 1 m post at 15 m meets the seabed at 20 m.
    assert geometry.height_from_shadow(5.0, 15.0, 4.0) == 1.0
    assert geometry.height_from_shadow(0.0, 0.0, 4.0) == 0.0


@pytest.mark.parametrize(("lat", "lon"), [(38.42, -9.12), (0, 180), (-17, -179.99), (89.9, 5), (-75, 100)])
def test_a_plane_is_the_orthographic_map_of_pyproj_both_ways(lat, lon):
    plane, reference = Plane(lat, lon), pyproj.Proj(proj="ortho", lat_0=lat, lon_0=lon, ellps="WGS84")
    bearings, distances_m = np.random.default_rng(0).uniform((0, 0), (360, 90_000), (100, 2)).T
    lons, lats, _ = GEOD.fwd(np.full(100, lon), np.full(100, lat), bearings, distances_m)
    east_m, north_m = plane.to_m(lons, lats)
    np.testing.assert_allclose((east_m, north_m), reference(lons, lats), rtol=0, atol=1e-4)
    np.testing.assert_allclose(np.hypot(east_m, north_m), distances_m, rtol=1e-4)
    assert GEOD.inv(lons, lats, *plane.to_lon_lat(east_m, north_m))[2].max() < 1e-4
    assert plane.place(lats[0], lons[0]) == pytest.approx(complex(east_m[0], north_m[0]), abs=1e-4)
    assert np.isinf(plane.to_m(lon + 180, -lat)).all()


def test_a_plane_around_points_on_both_sides_of_the_antimeridian_lies_between_them():
    plane = Plane.around([179.9, -179.7], [10.0, 10.2])
    assert (plane.lat, plane.lon) == pytest.approx((10.1, -179.9))


def test_an_offset_agrees_with_the_geodesic_up_to_5_km_and_50_degrees_of_latitude():
    lats, lons, bearings, distances_m = (
        np.random.default_rng(0).uniform((-50, -180, 0, 1), (50, 180, 360, 5000), (300, 4)).T
    )
    lons[:30] = 180
    to_lons, to_lats, _ = GEOD.fwd(lons, lats, bearings, distances_m)
    offsets = geometry.offset_m(lats, lons, to_lats, to_lons)
    expected = distances_m * np.array([geometry.direction(bearing) for bearing in bearings])
    assert (abs(offsets - expected) < 1e-3 * distances_m).all()
    np.testing.assert_allclose([geometry.bearing_deg(step) for step in expected], bearings, atol=1e-9)


def test_angles_wrap_into_half_a_turn_either_way():
    assert geometry.wrap_deg(np.array([-541.0, -180.0, 0.0, 179.0, 181.0, 720.0])).tolist() == [
        179,
        -180,
        0,
        179,
        -179,
        0,
    ]
    assert (geometry.turn_deg(350, 10), geometry.turn_deg(10, 350)) == (20, -20)
