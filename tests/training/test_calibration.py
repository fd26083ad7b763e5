import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.special import expit

import auvdetect
import firmware_sim
from auvdetect.detect.coverage import in_searched, totals
from auvdetect.detect.planting import trial
from auvdetect.model.pd import CONDITIONS, HIDDEN, OUTPUTS, predict
from auvdetect.survey.loading.runner import process_file
from auvdetect.training.pd.fit import FITTED_RANKS, _Loss, fit
from auvdetect.training.pd.samples import PlantedMines


@pytest.fixture(autouse=True)
def few_plants(monkeypatch):
    monkeypatch.setattr(trial, "WANTED_PLANTS", 200)


@pytest.fixture(scope="module")
def route(tmp_path_factory):
    """A log over a field of mines, and their looks."""
    path = tmp_path_factory.mktemp("route") / "route.xtf"
    settings = {"pattern": "line", "minutes": 6, "samples": 400, "range_m": 50, "ping_rate_hz": 10, "seed": 8}
    return path, firmware_sim.simulate(path, mines_per_km2=2000, **settings).looks


def share_found(route, model):
    found = process_file(route[0], model).detections
    near = [
        [abs(seen.ping - look.ping) < 14 and abs(seen.sample - look.sample) < 20 for seen in found] for look in route[1]
    ]
    return np.mean(np.any(near, axis=1))


@pytest.mark.slow
def test_calibrating_for_a_pd_finds_at_least_that_share_of_real_mines(cli, route, tmp_path):
    auvdetect.load_model().with_threshold(99.0).save(tmp_path / "strict.npz")
    status, out, _ = cli(
        "calibrate", route[0], "--pd", 0.6, "--model", tmp_path / "strict.npz", "-o", tmp_path / "m.npz"
    )
    assert status == 0 and "alarms from" in out
    reached, planted = re.search(r" to ([\d.]+) on (\d+) planted", out).groups()
    assert 0.6 <= float(reached) <= round(0.6 + 1 / int(planted), 2)
    # The simulator's mines are all bright, and so a little easier than the reference mines.
    assert 0.6 < share_found(route, auvdetect.load_model(tmp_path / "m.npz")) < 0.9


@pytest.mark.slow
def test_a_pd_that_is_reached_already_leaves_the_threshold_alone(cli, route, tmp_path):
    assert cli("calibrate", route[0], "--pd", 0.6, "-o", tmp_path / "m.npz")[0] == 0
    assert auvdetect.load_model(tmp_path / "m.npz").threshold == auvdetect.load_model().threshold


@pytest.mark.slow
def test_a_rate_that_would_hide_the_mines_needs_a_flag(cli, route, tmp_path):
    arguments = "calibrate", route[0], "--alarms-per-km2", 150, "-o", tmp_path / "m.npz"
    status, _, error = cli(*arguments)
    assert status == 1 and "--allow-pd-loss" in error and "Pd goes from" in error and not (tmp_path / "m.npz").exists()
    status, _, error = cli(*arguments, "--allow-pd-loss")
    assert status == 0 and "threshold is rough" in error
    result = process_file(route[0], auvdetect.load_model(tmp_path / "m.npz"))
    assert len(in_searched(result.detections, result.coverage)) == int(150e-6 * totals(result.coverage).searched_m2) > 3


@pytest.mark.slow
def test_a_calibrated_model_of_ones_own_states_the_pd_that_was_asked_for(cli, route, tmp_path):
    own = replace(auvdetect.load_model(), intercept=auvdetect.load_model().intercept + 5, threshold=99.0)
    own.save(tmp_path / "own.npz")
    assert cli("calibrate", route[0], "--pd", 0.7, "--model", tmp_path / "own.npz", "-o", tmp_path / "m.npz")[0] == 0
    model = auvdetect.load_model(tmp_path / "m.npz")
    assert model.with_threshold(99.0).hash == own.hash
    claims = [record.pd for record in process_file(route[0], model).coverage if record.searched]
    assert 0.55 < np.mean(claims) < 0.76  # It errs low, on fewer mines than calibration plants.


@pytest.mark.slow
@pytest.mark.parametrize("goal", [(), ("--pd", 1), ("--pd", "nan"), ("--pd", 0.9, "--alarms-per-km2", 9)])
def test_a_goal_that_is_none_is_refused(cli, route, tmp_path, goal):
    assert cli("calibrate", route[0], *goal, "-o", tmp_path / "m.npz")[0] == 2


def test_the_fit_recovers_a_known_pd():
    random = np.random.default_rng(0)
    conditions = random.uniform(-1, 1, (3000, len(CONDITIONS))).astype(np.float32)
    conditions[:, 2:] = 0
    scores = np.where(random.random(3000) < 0.9, 2 * conditions[:, 0] + random.logistic(size=3000), -np.inf)
    predictor = fit(PlantedMines(conditions, scores, np.full(3000, -np.inf)), 0.0)
    for threshold in (-2.0, 0.5):
        expected = 0.9 * expit(2 * conditions[:, 0] - threshold)
        assert abs(predict(predictor, conditions, threshold) - expected).mean() < 0.06


def test_the_fits_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    found = random.normal(size=(50, 1)) > FITTED_RANKS / 3
    layers = random.normal(0, 0.3, (4, HIDDEN)), random.normal(0, 0.1, (OUTPUTS, HIDDEN + 1))
    loss = _Loss(random.normal(size=(50, 4)), FITTED_RANKS, found, np.ones(found.shape), *layers)
    step = np.zeros(sum(layer.size for layer in layers))
    error = check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], step, epsilon=1e-4)
    assert error < 0.01 * np.linalg.norm(loss(step)[1])
