"""Seabed on which an object could not have been seen is never shown as searched."""

import numpy as np
import pytest

from tests.detect.pictures import plant, reasons_at, run, seabed, swath_of, three_objects
from tests.detect.recorder import Recorder


def test_plain_seabed_is_searched_from_45_degrees_to_the_far_edge():
    _, coverage = run([three_objects()])
    assert {record.reason for record in coverage} == {None, "nadir"}
    searched = [record for record in coverage if record.searched]
    assert all((r.near_m, r.far_m) == pytest.approx((4, 29.1), abs=0.15) for r in searched)
    assert sum(record.area_m2 for record in searched) == pytest.approx(2 * 25.1 * 48, rel=0.01)


@pytest.mark.parametrize("fill", [0, 8, np.nan, np.inf])
def test_dark_or_unknown_pings_are_lost_and_raise_no_alarm(fill):
    port, starboard = seabed(), seabed(seed=1)
    port[200:215] = starboard[200:215] = fill
    found, coverage = run([three_objects().replace(port=port, starboard=starboard)])
    assert not found
    assert all(reasons_at(coverage, "port", ping) == {"lost pings"} for ping in range(200, 215))
    assert reasons_at(coverage, "port", 190, 15) == reasons_at(coverage, "port", 225, 15) == {None}


def test_scattered_unknown_samples_are_mended_but_a_hole_is_not():
    swath = three_objects()
    port = swath.port.astype(np.float32)
    port[np.random.default_rng(0).random(port.shape) < 0.02] = np.nan
    port[500:520, 300:330] = np.nan
    found, coverage = run([swath.replace(port=port, starboard=swath.starboard.astype(np.float32))])
    assert len(found) == 3
    assert reasons_at(coverage, "port", 510) == {"lost pings"}
    assert reasons_at(coverage, "starboard", 510, 18) == reasons_at(coverage, "port", 300, 18) == {None}


@pytest.mark.parametrize("looks", [1, 10])
def test_a_sonar_out_of_the_water_searches_nothing(looks):
    noise = np.random.default_rng(0).gamma(looks, 20 / looks, (2, 900, 512)) * (1 + 9 * np.exp(-np.arange(512) / 20))
    _, coverage = run([swath_of(*noise, altitude_m=4.0)])
    assert {record.reason for record in coverage} == {"lost bottom"}


def test_with_no_water_column_objects_are_still_found():
    found, coverage = run([swath_of(plant(seabed(altitude_m=0), 300, 15), seabed(altitude_m=0, seed=1))])
    assert [(item.side, item.ground_range_m, item.height_m) for item in found] == [("port", None, None)]
    assert not any(record.searched for record in coverage)


@pytest.mark.parametrize("hint", [None, 0.0, 2.0, 6.0, 25.0])
def test_the_bottom_is_found_whatever_the_logged_altitude(hint):
    altitude = np.linspace(9, 3, 600)
    port, starboard = seabed(altitude_m=altitude), seabed(altitude_m=altitude, seed=1)
    port[:, :12] = starboard[:, :12] = port[:, 30:34] = starboard[:, 30:34] = 250
    pictures = Recorder([swath_of(port, starboard, altitude_m=hint)]).pictures
    assert np.abs(pictures["altitude"] * 0.12 - altitude[pictures["ping"]]).max() < 0.2


def test_a_missing_side_and_a_short_stretch_are_not_searched():
    found, coverage = run([three_objects().replace(starboard=None)])
    assert len(found) == 2
    assert reasons_at(coverage, "starboard", 300) == {"side missing"}
    assert {record.reason for record in run([three_objects().part(0, 20)])[1]} == {"short stretch"}
    assert {record.reason for record in run([three_objects().part(0, 1).replace(ping_spacing_m=0.01)])[1]} == {
        "short stretch"
    }


@pytest.mark.parametrize("far", [330, 512])
def test_a_long_shadow_is_not_searched_although_the_gain_adapts_to_it(far):
    port = seabed(1200)
    port[300:700, 250:far] *= 0.08
    _, coverage = run([swath_of(port, seabed(1200, seed=1))])
    assert all(
        reasons_at(coverage, "port", ping, 16.5) <= {"large shadow", "dense clutter"} for ping in range(305, 695)
    )
    assert reasons_at(coverage, "port", 500, 8) == reasons_at(coverage, "port", 900, 16.5) == {None}
    assert reasons_at(coverage, "starboard", 500, 16.5) == {None}


def test_a_boulder_field_is_not_searched():
    port, random = seabed(900), np.random.default_rng(0)
    for ping, slant_m in zip(random.integers(300, 600, 330), random.uniform(12, 24, 330), strict=True):
        plant(port, ping, slant_m, length_m=0.6, shadow_m=0.7)
    _, coverage = run([swath_of(port, seabed(900, seed=1))])
    assert all(None not in reasons_at(coverage, "port", ping, 18) for ping in range(330, 570))
    assert reasons_at(coverage, "port", 100, 18) == {None}


def test_pings_or_samples_too_far_apart_search_nothing():
    swath = three_objects()
    for coarse in (swath.replace(ping_spacing_m=0.7), swath.replace(range_m=300.0)):
        assert {record.reason for record in run([coarse])[1]} == {"too coarse"}
    assert any(record.searched for record in run([swath.replace(ping_spacing_m=0.3)])[1])


def test_range_beyond_the_sonars_reach_is_not_searched():
    slant = (np.arange(2048) + 0.5) * 120 / 2048
    loss = np.minimum(3 / slant, 1) * np.exp(-slant / 15)
    sides = [seabed(400, 2048, 3.0, seed, 120) * loss + 0.01 for seed in (0, 1)]
    _, coverage = run([three_objects().part(0, 400).replace(port=sides[0], starboard=sides[1], range_m=120)])
    assert reasons_at(coverage, "port", 200, 15) == {None}
    assert reasons_at(coverage, "port", 200, 100) == {"large shadow"}
