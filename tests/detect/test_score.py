"""What the shipped model promises of its score, on simulated and hand-made pictures."""

import math
from dataclasses import replace

import numpy as np
import pytest

from auvdetect import Detector, load_model
from auvdetect.training.scan import scan
from benchmarks.ranges import one_pass
from firmware_sim import simulate
from tests.detect.pictures import RANGE_M, SPACING_M, cut, plant, run, seabed, swath_of
from tests.golden import MODELS


def bar(side, ping, slant_m, turn, length_m=1.8, width_m=0.5):
    """The samples of a rectangle that is turned from the track by `turn` radians."""
    along_m = (np.arange(len(side))[:, None] - ping) * SPACING_M
    across_m = np.arange(side.shape[1]) * RANGE_M / side.shape[1] - slant_m
    offset = (along_m + 1j * across_m) * np.exp(-1j * turn)
    return (np.abs(offset.real) < length_m / 2) & (np.abs(offset.imag) < width_m / 2)


def found_at(detections, places):
    """How many of these (ping, slant range) places on the port side have a detection."""
    seen = [(item.ping, item.sample * RANGE_M / 512) for item in detections if item.side == "port"]
    return sum(any(abs(ping - at) < 20 and abs(slant_m - far) < 1.5 for at, far in seen) for ping, slant_m in places)


@pytest.mark.parametrize(("range_m", "least"), [(30, 0.9), (100, 0.85), (150, 0.65)])
def test_one_threshold_serves_every_range(range_m, least):
    mission = simulate(seed=40, pattern="line", minutes=90 / range_m, range_m=range_m, mines_per_km2=4000)
    outcome = one_pass(mission, mission.swaths(256), load_model())
    assert len(outcome.mines) > 30
    assert outcome.pd(0.534) >= least
    assert np.sum(outcome.alarms >= 0.534) <= 3


def test_other_objects_do_not_lower_an_objects_score():
    alone = plant(seabed(), 300, 15)
    among = alone.copy()
    for ping in (60, 140, 200, 400, 480):
        plant(plant(among, ping, 10), ping, 22)
    found = [run([swath_of(port, seabed(seed=1))], -math.inf)[0] for port in (alone, among)]
    scores = [max(item.score for item in own if item.side == "port" and abs(item.ping - 300) < 15) for own in found]
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_a_long_object_along_track_gives_one_detection_and_two_objects_give_two():
    long = swath_of(plant(seabed(), 300, 15, length_m=2.3), seabed(seed=1))
    assert len(run([long], detector=Detector(load_model(MODELS[1]), threshold=0))[0]) > 1
    assert len(run([long], threshold=0)[0]) == 1
    pair = plant(plant(seabed(), 288, 15, length_m=0.7), 312, 15, length_m=0.7)
    assert len(run([swath_of(pair, seabed(seed=1))], threshold=0)[0]) == 2


def test_the_gate_spares_most_candidates_and_changes_no_detection():
    model, swaths = load_model(), list(simulate(seed=42, pattern="line", minutes=1, seabed="rocky").swaths(256))
    gated, full = (scan(swaths, own).scores for own in (model, replace(model, gate=None)))
    spared = gated != full
    assert spared.mean() > 0.3
    assert gated[spared].max() < model.gate.level < model.threshold - 0.5
    assert np.mean(spared[full >= model.threshold]) <= 0.02


def test_the_look_does_not_depend_on_how_pings_are_cut():
    (swath,) = simulate(seed=43, pattern="line", minutes=0.5, range_m=120, samples=512, mines_per_km2=5000).swaths(999)
    whole, singly = (scan(swaths, load_model()).features for swaths in ([swath], cut(swath, 1)))
    np.testing.assert_array_equal(whole, singly)
    look = dict(zip(load_model().recipe.features, whole.T, strict=True))
    assert np.exp(look["along"]) * 0.12 == pytest.approx(1.5 / 6, rel=0.15)
    assert np.exp(look["across"]) * 0.12 == pytest.approx(120 / 512)
    assert 100 < np.exp(look["distance"].max()) * 30 <= 120


def test_dull_mines_are_found_among_ripples_from_high_above():
    dull = {"dull_share": 1, "long_share": 1, "range_m": 50, "altitude_m": 12, "samples": 500}
    ripples = {"seabed": "rippled", "ripple_length_m": 1, "ripple_steepness": 0.07}
    mission = simulate(seed=45, pattern="line", minutes=1.5, mines_per_km2=6000, **dull, **ripples)
    model = load_model()
    outcome = one_pass(mission, mission.swaths(256), model, model.threshold)
    assert len(outcome.mines) > 30
    assert outcome.pd(model.threshold) >= 0.8
    assert len(outcome.alarms) <= 3


def test_mines_are_found_among_steep_ripples():
    ripples = {"seabed": "rippled", "ripple_length_m": 1, "ripple_steepness": 0.15, "ripple_crests_deg": 15}
    mission = simulate(seed=47, pattern="line", heading_deg=0, minutes=2, mines_per_km2=6000, **ripples)
    outcome = one_pass(mission, mission.swaths(256), load_model())
    assert len(outcome.mines) > 30
    assert np.isfinite(outcome.mines).mean() >= 0.95
    assert outcome.pd(load_model().threshold) >= 0.85


def test_a_bright_object_with_no_shadow_is_measured_by_its_highlight():
    port, places = seabed(), [(100, 10), (240, 15), (380, 20), (500, 25)]
    for turn, (ping, slant_m) in zip((0.2, 0.6, 1.0, 2.4), places, strict=True):
        port[bar(port, ping, slant_m, turn, width_m=0.5)] *= 3.5
    candidates, _ = run([swath_of(port, seabed(seed=1))], threshold=-0.8)
    found = [min(candidates, key=lambda item: abs(item.ping - ping)) for ping, _ in places]
    assert [item.ping for item in found] == pytest.approx([ping for ping, _ in places], abs=3)
    assert [item.length_m for item in found] == pytest.approx([1.8] * 4, abs=0.35)
    assert {item.height_m for item in found} == {None}


def test_a_long_straight_shadow_is_found_though_it_is_partly_filled():
    port, places = seabed(altitude_m=8), [(100, 16), (240, 19), (380, 22), (500, 25)]
    for turn, (ping, slant_m) in zip((0.2, 0.6, 2.7, 2.4), places, strict=True):
        port[bar(port, ping, slant_m, turn, length_m=2.6, width_m=0.9)] *= 0.55
    assert found_at(run([swath_of(port, seabed(altitude_m=8, seed=1))])[0], places) == 4


def test_mines_look_more_made_than_rocks_do_and_older_models_do_not_say():
    def made(model, **objects):
        mission = simulate(seed=46, pattern="line", minutes=1, **objects)
        return [found.made for found in run(mission.swaths(256), detector=Detector(model))[0]]

    mines, rocks = (
        made(load_model(), mines_per_km2=5000),
        made(load_model(), seabed="rocky", rocks_per_km2=40_000, mines_per_km2=0),
    )
    assert min(len(mines), len(rocks)) >= 8
    assert np.mean(np.greater.outer(mines, rocks)) > 0.85
    assert set(made(load_model(MODELS[2]), mines_per_km2=5000)) == {None}
