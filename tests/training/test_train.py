import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

import auvdetect
from auvdetect.training.classifier import EXPORTABLE, CandidateClassifier
from auvdetect.training.examples import NONE
from auvdetect.training.fit import fit
from auvdetect.training.recordings import collect
from auvdetect.training.scan import scanner
from auvdetect.training.table import table_of
from benchmarks.ranges import one_pass
from firmware_sim import simulate
from tests.training.frames import survey

pytestmark = pytest.mark.filterwarnings("ignore:only .* object")


@pytest.fixture(scope="module")
def samples(surveys):
    return collect(surveys, scanner(), plant=True)


@pytest.mark.slow
@pytest.mark.parametrize("features", ["full", "paper"])
@pytest.mark.parametrize("learner", EXPORTABLE)
def test_the_reloaded_model_scores_as_the_estimator_does(surveys, samples, tmp_path, features, learner):
    classifier = fit(
        [replace(sample, frames=10.0) for sample in samples], CandidateClassifier(features, learner)
    ).classifier
    # The other learners score these few frames so close to the threshold that a gate could spare nothing.
    if features == "paper" or learner == "explicit-mlp":
        assert (classifier.gate is not None) == (features == "full")
    classifier.to_model(0.0, scanner().cnn).save(tmp_path / "m.npz")
    assert (tmp_path / "m.npz").stat().st_size <= 256 * 1024
    rescanned = collect(surveys / "a", auvdetect.load_model(tmp_path / "m.npz"))
    for before, after in zip(samples, rescanned, strict=False):
        assert np.ptp(after.scan.scores) > 0.1
        np.testing.assert_allclose(after.scan.scores, classifier.decision_function(before.scan.features), atol=1e-4)


@pytest.mark.slow
def test_a_seed_makes_training_repeatable(cli, surveys, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        status, out, _ = cli("train", surveys, "-o", tmp_path / name, "--seed", seed)
        assert status == 0
        assert "24 objects in 12 recordings" in out
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert auvdetect.load_model(tmp_path / "a").hash != auvdetect.load_model(tmp_path / "c").hash


@pytest.mark.slow
def test_the_threshold_gives_one_false_alarm_in_four_frames(samples):
    fitted = fit([replace(sample, frames=10.0) for sample in samples], CandidateClassifier())
    assert (fitted.out_of_fold.alarms >= fitted.threshold).sum() == 10 * len(samples) // 4
    assert (fitted.out_of_fold.found_at >= fitted.threshold).all()
    assert fitted.alarms_a_frame == 0.25


@pytest.mark.slow
def test_a_few_clean_frames_do_not_pull_the_threshold_down_to_their_noise(samples):
    fitted = fit(samples, CandidateClassifier())
    assert fitted.alarms_a_frame == round((fitted.out_of_fold.alarms >= fitted.threshold).mean(), 2) < 0.25
    assert fitted.classifier.gate is None


@pytest.mark.slow
def test_planted_examples_hold_mines_and_harmless_things_and_change_the_fit(samples):
    planted = np.concatenate([sample.planted.is_object for sample in samples])
    assert planted.sum() > 20 and (~planted).sum() > 5
    bare = [replace(sample, planted=NONE) for sample in samples]
    scores = [
        fit(own, CandidateClassifier()).classifier.decision_function(samples[0].scan.features)
        for own in (samples, bare)
    ]
    assert np.abs(scores[0] - scores[1]).max() > 0.01


@pytest.mark.slow
def test_a_few_labels_at_short_range_still_find_mines_far_out(surveys):
    with pytest.warns(auvdetect.InputWarning, match="only 8 objects"):
        model = auvdetect.train(surveys / "a")
    mission = simulate(seed=41, pattern="line", minutes=1.5, range_m=100, mines_per_km2=2000)
    outcome = one_pass(mission, mission.swaths(256), model)
    assert len(outcome.mines) > 25
    assert outcome.pd(model.threshold) >= 0.85
    assert np.sum(outcome.alarms >= model.threshold) <= 5


@pytest.mark.slow
def test_folds_keep_surveys_whole_or_else_runs(samples):
    table = table_of(samples)
    assert sorted(set(zip(table.survey, table.fold, strict=True))) == [(0, 0), (1, 1), (2, 2)]
    folds = np.split(table_of(samples[:8]).fold, np.cumsum([len(sample.empty) for sample in samples[:7]]))
    assert [set(own) for own in folds] == [{i % 5} for i in range(8)]


def test_one_frame_with_one_object_is_enough_to_train_with_a_warning(tmp_path):
    with pytest.warns(auvdetect.InputWarning, match="only 1 object to"):
        model = auvdetect.train([survey(tmp_path / "s", [0], objects=1)])
    assert math.isfinite(model.threshold)


def test_bad_training_input_gets_one_line(cli, surveys, tmp_path):
    empty, out = survey(tmp_path / "empty", [0, 1], objects=0), tmp_path / "m.npz"
    astray = shutil.copytree(empty, tmp_path / "astray")
    (astray / "run0.txt").write_text("0 0.5 0.5 0.01 0.01")
    for args, cause in (
        ((empty, "-o", out), "the labels hold no object"),
        ((astray, "-o", out), "no candidate lies on a labelled object"),
        ((tmp_path / "none", "-o", out), "no such file"),
        ((surveys, "-o", tmp_path / "none" / "m.npz"), "does not exist"),
        ((surveys, "-o", out, "--learner", "dbmk-elm"), "does not fit in a model file"),
        ((surveys, "-o", out, "--learner", "svm"), "must be one of"),
    ):
        status, printed, error = cli("train", *args)
        assert (status, printed) == (2, "")
        assert cause in error.splitlines()[-1]
    assert not out.exists()


@pytest.mark.parametrize("rate", ["0", "-1", "nan", "inf"])
def test_calibration_refuses_a_rate_that_is_none(cli, surveys, tmp_path, rate):
    assert cli("calibrate", surveys, "--alarms-per-km2", rate, "-o", tmp_path / "m")[0] == 2


@pytest.mark.slow
def test_the_shipped_model_is_what_its_command_gives(data):
    model, shipped = auvdetect.train(data / "gavia", incomplete=["2015"]), auvdetect.load_model()
    assert model.threshold == pytest.approx(shipped.threshold, abs=1e-3)
    # Another processor rounds differently. Any more than that means that the model should be trained again.
    frames = collect(data / "gavia" / "2021", shipped), collect(data / "gavia" / "2021", model)
    before, after = (np.concatenate([sample.scan.scores for sample in own]) for own in frames)
    np.testing.assert_allclose(after[before > 0], before[before > 0], atol=2e-3)


@pytest.mark.parametrize("command", [("train",), ("calibrate", "--alarms-per-km2", 9), ("detect", "--format", "csv")])
def test_no_command_writes_over_a_recording(cli, surveys, tmp_path, command):
    for name in ("dive.XTF", "frame.png", "site.review.json", "run0.txt" if command[0] != "detect" else "m.npz"):
        (tmp_path / name).write_text("precious")
        assert cli(*command, "-o", tmp_path / name, surveys)[0] == 2
        assert (tmp_path / name).read_text() == "precious"


def test_bad_recordings_are_named_and_the_rest_are_used(cli, surveys, tmp_path):
    folder = shutil.copytree(surveys / "a", tmp_path / "a")
    for name in ("run0.png", "run1.png"):
        (folder / name).write_bytes(b"")
    status, out, error = cli("train", folder, "-o", tmp_path / "m.npz")
    assert (status, error.count("the file is empty")) == (2, 2)
    assert "4 objects in 2 recordings" in out
    assert "an unknown share" in out
    status, out, _ = cli("evaluate", folder, "--model", tmp_path / "m.npz", "--json")
    assert (status, json.loads(out)["pooled"]["objects"]) == (2, 4)
