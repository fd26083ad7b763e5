"""The same echoes give the same objects and the same search through any display curve, with nothing declared."""

import numpy as np
import pytest

from auvdetect import Detector, load_model
from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Outlets
from benchmarks.ranges import one_pass
from firmware_sim import simulate
from tests.detect.pictures import cut, everything


def gamma(power):
    return lambda echoes: (255 * np.minimum(echoes / np.percentile(echoes, 99.9), 1) ** power).astype(np.uint8)


CURVES = {
    "gamma 0.25": gamma(0.25),
    "gamma 0.5": gamma(0.5),
    "gamma 1.5": gamma(1.5),
    "96 dB in 16 bits": lambda echoes: (20 * np.log10(echoes + 1.0) * 65_535 / 96).astype(np.uint16),
    "decibels below full scale": lambda echoes: (20 * np.log10((echoes + 1.0) / 65_536)).astype(np.float32),
}


@pytest.fixture(scope="module")
def mission():
    return simulate(seed=44, pattern="line", minutes=1, seabed="rippled", mines_per_km2=6000)


@pytest.fixture(scope="module")
def swath(mission):
    return next(mission.swaths(mission.pings))


def curved(swath, name):
    return swath.replace(port=CURVES[name](swath.port), starboard=CURVES[name](swath.starboard))


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_loses_neither_mines_nor_seabed(mission, swath, name):
    model = load_model()
    plain, through = (one_pass(mission, [own], model, model.threshold) for own in (swath, curved(swath, name)))
    assert len(plain.mines) > 20
    assert through.pd(model.threshold) >= max(plain.pd(model.threshold) - 0.05, 0.9)
    assert len(through.alarms) <= len(plain.alarms) + 1
    assert through.km2 == pytest.approx(plain.km2, rel=0.05)


@pytest.mark.parametrize(("name", "power"), [(None, 1), ("gamma 1.5", 1), ("gamma 0.25", 4)])
def test_the_speckle_shows_how_far_the_echoes_were_compressed(swath, name, power):
    found = []
    detector = Detector(outlets=Outlets(rows=lambda block: found.append(block.compressions())))
    search_all(detector, [curved(swath, name) if name else swath])
    assert np.median(np.hstack(found)) == pytest.approx(power, rel=0.3)


@pytest.mark.parametrize("name", ["gamma 0.25", "decibels below full scale"])
def test_the_curve_does_not_depend_on_how_pings_are_cut(swath, name):
    short = curved(swath, name).part(0, 500)
    assert everything(cut(short, 7)) == everything([short])


def test_a_large_shadow_is_not_claimed_through_a_curve(swath):
    port = swath.port.copy()
    port[500:580, 400:800] //= 10
    _, coverage = search_all(Detector(), [curved(swath.replace(port=port), "gamma 0.25")])
    assert any(record.reason == "large shadow" and record.side == "port" for record in coverage)
