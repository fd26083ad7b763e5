"""The first return where it is faint, gradual, or behind noise."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import auvdetect
from tests.detect.pictures import RANGE_M, seabed, swath_of
from tests.detect.recorder import Recorder

SLANT_M = (np.arange(512) + 0.5) * RANGE_M / 512
ALTITUDE_M = 5 + np.sin(np.arange(600) / 100)


def tracked_share(swath, within_m):
    run = Recorder([swath])
    assert not any(record.reason == "lost bottom" for record in run.coverage)
    return np.mean(np.abs(run.pictures["altitude"] * 0.12 - ALTITUDE_M[run.pictures["ping"]]) <= within_m)


def sides(level, looks):
    return [level * np.random.default_rng(seed).gamma(looks, 1 / looks, level.shape) for seed in (0, 1)]


@pytest.mark.parametrize("hint", [None, ALTITUDE_M])
@pytest.mark.parametrize(("near_m", "far_m", "level"), [(0.6, 2.2, 60), (0.0, 2.5, 200), (1.0, 2.8, 40)])
def test_noise_near_the_transducer_does_not_capture_the_bottom(hint, near_m, far_m, level):
    band = level * ((near_m < SLANT_M) & (far_m > SLANT_M))
    noisy = [
        seabed(altitude_m=ALTITUDE_M, seed=seed) + noise
        for seed, noise in enumerate(sides(band + np.zeros((600, 1)), 4))
    ]
    assert tracked_share(swath_of(*noisy, altitude_m=hint), 0.25) > 0.98


def test_a_faint_first_return_is_tracked():
    assert tracked_share(swath_of(*sides(np.where(ALTITUDE_M[:, None] > SLANT_M, 60.0, 84.0), 100)), 0.35) > 0.98


def test_a_gradual_first_return_is_tracked():
    level = 40 + 120 * np.clip((SLANT_M - ALTITUDE_M[:, None]) / 3, 0, 1)
    assert tracked_share(swath_of(*sides(level, 100)), 0.4) > 0.95


@pytest.mark.parametrize("blank", [0, 255])
def test_the_bottom_is_tracked_beside_a_blank_side(blank):
    port = sides(np.where(ALTITUDE_M[:, None] > SLANT_M, 40.0, 80.0), 50)[0]
    assert tracked_share(swath_of(port, 0 * port + blank), 0.25) > 0.98


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::auvdetect.InputWarning")
@pytest.mark.parametrize(
    ("name", "range_m", "side", "least"),
    [
        ("cidco-port-soft-bottom.png", 75, "port", 0.9),
        ("cidco-port-rolling.png", 100, "port", 0.9),
        ("cidco-port-nets.jpg", 50, "port", 0.9),
        ("sam-two-sided.jpg", 50, None, 0.75),
    ],
)
def test_the_bottom_is_tracked_on_other_sonars(data, name, range_m, side, least):
    path = data / "other-sonars" / name
    run = Recorder(auvdetect.read(path, 1024, range_m=range_m, side=side))
    grey = np.array(Image.open(path), float)
    port = grey[:, : grey.shape[1] if side else grey.shape[1] // 2][:, ::-1]
    # The visible first return: the first lasting rise above the water, looked for past the echoes near the transducer.
    skip = port.shape[1] // 8
    echoes = ndimage.median_filter(ndimage.uniform_filter1d(port, 9, axis=0), (1, 15))[:, skip:]
    water = np.median(port[:, skip // 2 : skip].mean(axis=1))
    limit = water + 0.15 * (np.median(echoes.max(axis=1)) - water)
    first_m = (skip + (echoes > limit).argmax(axis=1)) * range_m / port.shape[1]
    near = np.abs(run.pictures["altitude"] * 0.12 - first_m[run.pictures["ping"]]) <= 1.2
    lost = sum(record.pings for record in run.coverage if record.side == "port" and record.reason == "lost bottom")
    assert near.mean() - lost / len(port) >= least
