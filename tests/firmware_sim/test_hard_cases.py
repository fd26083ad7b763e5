"""The simulator's hard cases, measured in the samples that it gives."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from auvdetect.errors import InputError
from firmware_sim import simulate

LINE = {"seed": 1, "minutes": 1, "pattern": "line", "heading_deg": 30, "mines_per_km2": 10_000, "samples": 512}
BIN_M = 30 / 512


def powers(mission):
    swaths = list(mission.swaths(256))
    return {side: np.vstack([getattr(swath, side) for swath in swaths]) ** 2.0 for side in ("port", "starboard")}


def highlights_and_shadows(**options):
    """For each mine beyond 15 m, the power of its face and of its shadow against the sand at that range."""
    mission = simulate(**LINE | options)
    power, rows = powers(mission), []
    for look in mission.looks:
        if 15 < look.ground_range_m < 26:
            side = power[look.side]
            profile = side[look.ping - 2 : look.ping + 3].mean(axis=0) / side.mean(axis=0)
            face = ndimage.uniform_filter1d(profile, 3)[look.sample - 12 : look.sample + 3].max()
            rows.append((face, profile[look.sample + 10 : look.sample + 22].mean()))
    assert len(rows) >= 8
    return np.array(rows).T


def test_a_dull_mine_loses_its_highlight_and_keeps_its_shadow():
    (bright, usual_shadows), (dull, shadows) = (highlights_and_shadows(dull_share=share) for share in (0, 1))
    assert np.median(bright) > 5 and np.median(dull) < 2 and dull.min() < 1.2
    assert np.median(shadows) == pytest.approx(np.median(usual_shadows), abs=0.01) and np.median(shadows) < 0.1


@pytest.mark.parametrize("world", [{}, {"world_seed": 3}])
def test_the_shares_move_no_object_and_the_truth_names_the_dull(world, tmp_path):
    options = LINE | world | {"minutes": 3, "samples": 64, "ping_rate_hz": 1, "rocks_per_km2": 2000}
    usual = simulate(**options).truth
    hard = simulate(tmp_path / "a.xtf", **options, dull_share=0.5, long_share=1).truth
    for before, after in zip(usual, hard, strict=True):
        assert replace(after, dull=False, length_m=before.length_m) == before
        assert 2.4 <= after.length_m <= 3 if after.kind == "cylinder" else after.length_m == before.length_m
    assert np.mean([item.dull for item in hard if item.mine_like]) == pytest.approx(0.5, abs=0.2)
    assert not any(item.dull for item in hard if not item.mine_like)
    rows = csv.DictReader((tmp_path / "a.truth.csv").read_text().splitlines())
    assert [row["dull"] for row in rows] == [f"{item.dull:d}" for item in hard]


@pytest.mark.parametrize("world", [{}, {"world_seed": 3}])
def test_ripples_have_the_length_and_bearing_asked_for_and_steep_ones_cast_more_shadow(world):
    def picture(steepness):
        ripples = {"ripple_length_m": 1.2, "ripple_crests_deg": 60, "ripple_steepness": steepness}
        options = LINE | world | {"minutes": 0.3, "mines_per_km2": 0, "seabed": "rippled", "depth_m": 100}
        power = powers(simulate(**options, **ripples))["starboard"][:, 280:]
        return power / power.mean(axis=0)

    gentle, steep = picture(0.03), picture(0.15)
    assert np.mean(steep < 0.15) > 1.5 * np.mean(gentle < 0.15)
    spectrum = abs(np.fft.fft2(np.sqrt(steep) - np.sqrt(steep).mean())) ** 2
    spectrum = ndimage.gaussian_filter(spectrum, 2, mode="wrap")
    row, column = np.unravel_index(spectrum.argmax(), spectrum.shape)
    ahead, abeam = np.fft.fftfreq(len(steep), 0.075)[row], np.fft.fftfreq(steep.shape[1], BIN_M)[column]
    assert 1 / math.hypot(ahead, abeam) == pytest.approx(1.2, rel=0.15)
    assert (LINE["heading_deg"] + math.degrees(math.atan2(abeam, ahead)) + 90) % 180 == pytest.approx(60, abs=10)


@pytest.mark.parametrize("path", ["second_path_db", "diffuse_path_db"])
def test_multipath_at_half_the_echo_fills_shadows_to_a_third(path):
    _, shadows = highlights_and_shadows(**{path: -3})
    assert np.median(shadows) == pytest.approx(1 / 3, abs=0.1)


def test_the_second_path_shows_a_mine_again_where_the_surface_mirrors_it():
    direct, both = (simulate(**LINE, depth_m=6, second_path_db=level) for level in (None, 0))
    before, after = powers(direct), powers(both)
    errors_m = []
    for look in direct.looks:
        if look.planted.kind == "truncated_cone" and 10 < look.ground_range_m < 24:
            added = (after[look.side] - before[look.side])[look.ping - 3 : look.ping + 4].mean(axis=0)
            added /= before[look.side].mean(axis=0)
            face_m = look.ground_range_m - 0.4
            heard_m = (math.hypot(face_m, 4) + math.hypot(face_m, 4 + 2 * 6)) / 2
            errors_m.append((200 + added[200:].argmax()) * BIN_M - heard_m)
    assert len(errors_m) >= 3 and np.median(np.abs(errors_m)) < 0.3
    # Nothing comes sooner than the water is deep.
    np.testing.assert_array_equal(after["port"][:, : int(9 / BIN_M)], before["port"][:, : int(9 / BIN_M)])


def test_a_display_curve_changes_only_the_levels():
    def port(**curve):
        return next(simulate(**LINE, **curve).swaths()).port.astype(float)

    amplitudes = port()
    np.testing.assert_allclose(65_535 * (port(gamma=0.25) / 65_535) ** 4, amplitudes, rtol=1e-3)
    np.testing.assert_allclose(10 ** (port(decibels=True) * 96.33 / 65_535 / 20), amplitudes.clip(1), rtol=1e-3)


def test_a_second_path_does_not_depend_on_swath_size():
    mission = simulate(**LINE | {"minutes": 0.3}, second_path_db=-3, altitude_m=12)
    first, second = (np.vstack([swath.port for swath in mission.swaths(pings)]) for pings in (7, 256))
    np.testing.assert_array_equal(first, second)


def test_settings_that_would_do_nothing_are_refused():
    with pytest.raises(InputError, match="ripple_length_m needs a seabed that is rippled or mixed"):
        simulate(ripple_length_m=1)
    with pytest.raises(InputError, match="gamma or decibels"):
        simulate(gamma=0.5, decibels=True)
