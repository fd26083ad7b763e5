import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import firmware_sim
from auvdetect import load_model
from auvdetect.detect.coverage.profile import MAX_PD, RecentPd
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.outlets import Outlets
from auvdetect.model.pd import KEY, predict, predictor_of
from tests.survey.lanes import lane

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model-v1.npz"


def line(**settings):
    mission = firmware_sim.simulate(**{"pattern": "line", "minutes": 1, "mines_per_km2": 0, "seed": 6} | settings)
    return next(mission.swaths(mission.pings))


@pytest.fixture(scope="module")
def sand():
    return line(samples=512)


def coverage_of(swath, model=None, **options):
    return search_all(Detector(model, **options), [swath])[1]


def mean_pd(swath, model=None, **options):
    searched = [record for record in coverage_of(swath, model, **options) if record.searched]
    return np.average([record.pd for record in searched], weights=[record.area_m2 for record in searched])


def test_every_record_has_a_pd_which_is_the_mean_of_its_steps_and_0_where_not_searched(sand):
    records = search_all(Detector(), [sand.part(0, 600), sand.part(700, 1200)])[1]
    assert {"nadir", "lost pings", None} <= {record.reason for record in records}
    for record in records:
        assert record.pd == pytest.approx(np.mean(record.pd_by_range), abs=1e-3)
        assert 0.5 < record.pd <= MAX_PD if record.searched else record.pd == 0


@pytest.mark.parametrize("swath_pings", [1, 37])
def test_pd_does_not_depend_on_swath_size_or_on_an_earlier_stream(sand, swath_pings):
    swaths = [sand.part(start, start + swath_pings) for start in range(0, sand.pings, swath_pings)]
    earlier = line(range_m=75, minutes=0.3, seed=7)
    records = search_all(Detector(), [earlier, *swaths])[1]
    assert [record for record in records if record.stream == sand.stream] == coverage_of(sand)


def test_the_kernel_gives_what_the_fitted_predictor_does(sand):
    heard, model = {}, load_model()
    outlets = Outlets(
        conditions=lambda side, ping, near_m, conditions: heard.update({(side, ping, near_m): conditions})
    )
    threshold = float(predictor_of(model).scores[11])
    searched = [record for record in coverage_of(sand, threshold=threshold, outlets=outlets) if record.searched]
    assert len(searched) == len(heard) > 2
    for record in searched:
        expected = predict(predictor_of(model), heard[record.side, record.first_ping, record.near_m], threshold)
        assert record.pd_by_range == pytest.approx(np.minimum(expected, MAX_PD), abs=1e-3)


@pytest.mark.parametrize("path", [None, VERSION_1])
def test_pd_falls_as_the_threshold_rises_however_that_is_set(sand, path):
    model = load_model(path)
    high = float(predictor_of(model).scores[13])
    claims = [mean_pd(sand, model, threshold=value) for value in (-math.inf, model.threshold, high, 99.0)]
    assert claims[0] >= claims[1] > 0.85 > claims[2] > claims[3] == 0
    assert mean_pd(sand, model.with_threshold(high)) == claims[2]
    detector = Detector(model)
    detector.threshold = high
    assert search_all(detector, [sand])[1] == coverage_of(sand, model, threshold=high)


def test_pd_falls_with_coarse_samples_at_long_range_and_with_noise(sand):
    threshold = float(predictor_of(load_model()).scores[9])
    hiss = np.random.default_rng(0).rayleigh(2500, (2, *sand.port.shape))
    noisy = sand.replace(port=np.hypot(sand.port, hiss[0]), starboard=np.hypot(sand.starboard, hiss[1]))
    good = mean_pd(sand, threshold=threshold)
    assert mean_pd(line(range_m=150, samples=400), threshold=threshold) < good - 0.2
    assert mean_pd(noisy, threshold=threshold) < good - 0.03


def test_a_model_on_which_nothing_was_planted_claims_no_pd(sand):
    shipped = load_model()
    # Not even when it carries the predictor of the model that it was made from.
    other = replace(shipped, intercept=shipped.intercept - 1, provenance={KEY: predictor_of(shipped).to_json(shipped)})
    assert {(record.searched, record.pd) for record in coverage_of(sand, other)} == {(True, None), (False, 0.0)}


def test_a_stored_predictor_of_version_1_gives_the_pd_that_it_gave_then(sand):
    fixture = json.loads(VERSION_1.with_name("pd-predictor-v1.json").read_text())
    model = load_model(VERSION_1.with_name("model-v2.npz"))
    own = replace(model, intercept=model.intercept + 0.25, provenance={KEY: fixture["stored"]})
    first = next(record for record in coverage_of(sand, own, threshold=fixture["threshold"]) if record.searched)
    assert first.pd_by_range == pytest.approx(fixture["pd_by_range"], abs=0.005)


@pytest.mark.parametrize("damage", [{"numbers": "AAAA"}, {"numbers": 5}, {"version": 2}, {"mines": None}])
def test_a_damaged_or_newer_predictor_is_left_unused(damage):
    own = replace(load_model(), intercept=7.0)
    stored = predictor_of(load_model()).to_json(own)
    assert predictor_of(replace(own, provenance={KEY: stored}))
    assert predictor_of(replace(own, provenance={KEY: stored | damage})) is None


def test_no_pd_is_claimed_far_beyond_the_ranges_that_were_planted_in(sand):
    wide = sand.replace(port=np.repeat(sand.port, 8, 1), starboard=np.repeat(sand.starboard, 8, 1), range_m=600.0)
    far = [record.pd for record in coverage_of(wide.replace(altitude_m=None)) if record.searched and record.far_m > 400]
    assert far and set(far) == {None}


def test_recent_pd_follows_the_latest_stretch_on_the_poorer_side():
    recent = RecentPd()
    assert set(recent.fields().values()) == {None}
    port, starboard = (lane(0, 200j, pd, near_m=6.0, sides=(sign,)) for pd, sign in (((0.9, 0.3), 1), ((0.9,), -1)))
    for record in lane(0, 400j, (0.1,)) + sorted(port + starboard, key=lambda record: record.first_ping):
        recent.add(record)
    assert recent.fields() == {
        "pd": pytest.approx(0.75, abs=0.03),
        "pd_by_range": [0, 0] + [0.9] * 4 + [0.3] * 4,
        "pd_far_m": 30,
        "useful_range_m": 18,
    }


def test_seabed_before_the_first_sample_is_not_called_nadir(sand):
    late = sand.replace(port=sand.port[:, 128:], starboard=sand.starboard[:, 128:], start_m=7.5, geometry="ground")
    reasons = {record.reason for record in coverage_of(late)}
    assert "before first sample" in reasons and "nadir" not in reasons
