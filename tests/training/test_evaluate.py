import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import auvdetect
from auvdetect.formats import InputOptions
from auvdetect.formats.images import load_grey
from auvdetect.training import fingerprint
from auvdetect.training.classifier import LEARNERS, CandidateClassifier
from auvdetect.training.evaluate import evaluate_model, hold_out
from auvdetect.training.recordings import ScannedRecording, Target, by_survey, collect
from auvdetect.training.scan import scanner
from auvdetect.training.scoring import Curve, match
from auvdetect.training.table import table_of
from tests.detect.pictures import plant, seabed
from tests.training.frames import survey

pytestmark = pytest.mark.filterwarnings("ignore:only .* objects")


def outcome(scores, boxes=(), run="r"):
    """One frame whose candidates lie far apart. A box is its kind and the candidates inside it."""
    count = len(scores)
    scan = SimpleNamespace(peaks=np.array([(100 * i, 0, 0, 0) for i in range(count)]))
    targets = tuple(Target(kind, None, np.isin(np.arange(count), inside)) for kind, inside in boxes)
    sample = ScannedRecording(Path(), "s", run, scan, targets, np.ones(count, bool), True, 1.0, np.zeros(16, np.uint8))
    return match(sample, np.array(scores, float))


def test_the_scoring_rule():
    busy = outcome([9, 8, 7, 5, 3, 1], [("milco", [0, 1]), ("nombo", [2]), ("milco", [4]), ("milco", [])])
    assert list(busy.found_at) == [9, 7, 3, -np.inf]
    assert list(busy.scores[busy.false_alarms]) == [8, 5, 1]
    curve = Curve([busy, outcome([4]), outcome([]), outcome([])])
    assert [curve.pd(rate) for rate in (0.2, 0.25, 0.5, 0.75, 100)] == [0.25, 0.5, 0.5, 0.75, 0.75]
    assert curve.pd(0.25, milco=True) == pytest.approx(1 / 3)
    assert Curve([outcome([4])]).pd(1) is None


def test_a_tie_with_a_false_alarm_is_not_a_find():
    assert Curve([outcome([2, 2], [("milco", [0])])]).pd(0.5) == 0


def test_intervals_resample_runs_and_not_frames():
    def width(runs):
        frames = [outcome([1], [("milco", [0] if i < 20 else [])], run=i * runs // 40) for i in range(40)]
        low, high = Curve(frames).interval(1)
        assert low < 0.5 < high
        return high - low

    assert width(40) == pytest.approx(2 * 1.96 * (0.25 / 40) ** 0.5, abs=0.06)
    assert width(4) > 2 * width(40)


def test_evaluate_agrees_with_scoring_what_detect_prints(cli, surveys, tmp_path):
    folder = shutil.copytree(surveys / "a", tmp_path / "a")
    with open(folder / "run0.txt", "a") as labels:
        labels.write("\n0 0.5 0.5 0.01 0.01")
    status, out, error = cli("evaluate", folder, "--json", "--figures", tmp_path / "figures")
    figures = json.loads(out)["pooled"]
    assert (status, "training set" in error) == (0, False)
    assert (figures["objects"], figures["milco"], figures["pd_per_km2"]) == (9, 5, None)
    assert figures["pd"]["0.25"] == figures["candidate_recall"] == pytest.approx(8 / 9)
    assert (figures["auc"], figures["tpr"]) == (1, 1)
    printed = cli("detect", folder, "--format", "jsonl")[1].splitlines()
    assert figures["at_threshold"]["false_alarms"] == len(printed) - 8
    for name in ("curve", "misses", "false_alarms"):
        assert np.ptp(load_grey(tmp_path / "figures" / f"{name}.png")) > 100
    assert "Pd by false alarms per km²" in cli("evaluate", folder, "--ping-spacing-m", 0.08)[1]


@pytest.mark.slow
def test_a_training_frame_is_recognised_even_resized(cli, surveys, tmp_path):
    auvdetect.train(surveys).save(tmp_path / "m.npz")
    folder = survey(tmp_path / "test", [50, 51])
    assert "training set" not in cli("evaluate", folder, "--model", tmp_path / "m.npz")[2]
    Image.open(surveys / "b" / "run5.png").resize((416, 222)).save(folder / "copy.jpg")
    shutil.copy(surveys / "b" / "run5.txt", folder / "copy.txt")
    assert (
        "1 of 3 recordings were in the model's training set"
        in cli("evaluate", folder, "--model", tmp_path / "m.npz")[2]
    )


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_can_be_left_out(cli, surveys, learner):
    status, out, _ = cli("evaluate", surveys, "--leave-one-out", "--learner", learner, "--json")
    figures = json.loads(out)
    assert (status, list(figures["surveys"])) == (0, ["a", "b", "c"])
    assert figures["pooled"]["pd"]["1"] > 0.9


@pytest.mark.slow
def test_the_left_out_labels_choose_nothing(cli, surveys, tmp_path):
    def sparse_alarms(root):
        return json.loads(cli("evaluate", root, "--leave-one-out", "--json")[1])["surveys"]["c"]["at_threshold"]

    blanked = shutil.copytree(surveys, tmp_path / "all")
    for labels in (blanked / "c").glob("*.txt"):
        labels.write_text("")
    assert sparse_alarms(blanked)["false_alarms"] == sparse_alarms(surveys)["false_alarms"] + 8


@pytest.mark.slow
def test_an_incomplete_survey_gives_objects_but_no_negatives_alarms_or_frames(cli, surveys, tmp_path):
    root = shutil.copytree(surveys, tmp_path / "all")
    for labels in (root / "c").glob("*.txt"):
        labels.write_text(labels.read_text().splitlines()[0])
    plain, figures = (json.loads(cli("evaluate", root, "--json", *more)[1]) for more in ((), ("--incomplete", "c")))
    assert [own["pooled"]["frames"] for own in (plain, figures)] == [12, 8]
    assert plain["pooled"]["objects"] == figures["pooled"]["objects"] == 20
    assert plain["surveys"]["c"]["at_threshold"]["false_alarms"] >= 4
    alarms = [plain["surveys"][name]["at_threshold"]["false_alarms"] for name in "ab"]
    assert figures["pooled"]["at_threshold"]["false_alarms"] == sum(alarms)
    own = figures["surveys"]["c"]
    assert (own["at_threshold"]["pd"], own["at_threshold"]["false_alarms"], own["pd"]["0.1"]) == (1, None, None)
    assert "no false alarms: c" in cli("evaluate", root, "--incomplete", root / "c", "--figures", tmp_path / "f")[1]

    table = table_of(collect(root / "c", scanner(), incomplete="c"))
    assert table.used.sum() == (table.used & table.is_object).sum() == 4
    assert cli("train", root, "--incomplete", "c", "-o", tmp_path / "m.npz")[0] == 0
    assert auvdetect.load_model(tmp_path / "m.npz").provenance["incomplete"] == ["c"]
    status, _, error = cli("train", root, "--incomplete", "d", "-o", tmp_path / "m.npz")
    assert status == 2 and "d: no survey of this name" in error and "a, b, c" in error


def test_a_rate_by_area_leaves_out_alarms_in_seabed_that_was_not_searched(tmp_path):
    (folder := tmp_path / "s").mkdir()
    sides = [plant(seabed(400, 375, 8.0, seed), 200, slant_m) for seed, slant_m in enumerate((9.5, 20))]
    Image.fromarray(np.minimum(np.hstack([sides[0][:, ::-1], sides[1]]), 255).astype(np.uint8)).save(folder / "a.png")
    (folder / "a.txt").write_text("")
    figures = evaluate_model(folder, auvdetect.load_model(), inputs=InputOptions(ping_spacing_m=0.08)).to_dict()[
        "pooled"
    ]
    assert figures["at_threshold"]["false_alarms"] == 2
    assert figures["at_threshold"]["false_alarms_per_km2"] * figures["searched_km2"] == pytest.approx(1)


def test_an_ignored_box_is_neither_an_object_nor_a_false_alarm(surveys):
    def ignoring(grey, recording):
        return grey, replace(recording, boxes=tuple(replace(box, ignored=True) for box in recording.boxes))

    model, path = auvdetect.load_model(), surveys / "a" / "run0.png"
    plain, ignored = (
        match(own, own.scan.scores) for alter in (None, ignoring) for own in collect(path, model, alter=alter)
    )
    assert ignored.recording.targets == ()
    assert sorted(ignored.scores[ignored.unjudged])[-2:] == sorted(plain.found_at)
    assert list(ignored.false_alarms) == list(plain.false_alarms)


def test_a_box_on_an_image_of_one_side_is_found(cli, tmp_path):
    (folder := tmp_path / "s").mkdir()
    port = plant(seabed(400, 375), 200, 21)[:, ::-1]
    Image.fromarray(np.minimum(port, 255).astype(np.uint8)).save(folder / "a.png")
    (folder / "a.txt").write_text("0 0.28 0.5 0.11 0.06")
    figures = json.loads(cli("evaluate", folder, "--side", "port", "--json")[1])["pooled"]
    assert (figures["at_threshold"]["pd"], figures["by_range"][-1]["near_m"]) == (1, 20)


def test_usage_that_makes_no_sense_is_refused(cli, surveys):
    assert "at least two" in cli("evaluate", surveys / "a", "--leave-one-out")[2]
    assert cli("evaluate", surveys, "--leave-one-out", "--model", "m.npz")[0] == 2


@pytest.mark.slow
def test_real_frames_are_told_apart_and_known_at_any_size(data):
    greys = [load_grey(path) for path in sorted((data / "gavia").glob("*/*.jpg"))]
    marks = np.array([fingerprint.of_image(grey) for grey in greys])
    assert not any(fingerprint.is_among(mark, np.delete(marks, i, axis=0)) for i, mark in enumerate(marks))
    for i in range(0, len(greys), 3):
        copy = np.array(Image.fromarray(greys[i]).resize((300, 300), Image.Resampling.BICUBIC))
        assert fingerprint.is_among(fingerprint.of_image(copy), marks[i : i + 1])


@pytest.fixture(scope="module")
def unseen_surveys(data):
    """The peer split, and leave one out."""
    samples = collect(sorted((data / "gavia").glob("20*")), scanner(), incomplete="2015", plant=True)

    def held_out(names):
        split = [[sample for sample in samples if (sample.survey in names) == test] for test in (False, True)]
        return hold_out(*split, CandidateClassifier())[0]

    peer = Curve(held_out(["2010", "2018"]))
    pooled = Curve([item for name in by_survey(samples) for item in held_out([name])])
    return peer, pooled


@pytest.mark.slow
@pytest.mark.xfail(strict=True, reason="later formats fall short of format 1 on this split; see the model card")
def test_the_peer_split_is_as_good_as_with_version_1(unseen_surveys):
    peer, _ = unseen_surveys
    assert peer.pd(1) >= 0.78
    assert peer.pd(4) >= 0.88


@pytest.mark.slow
@pytest.mark.xfail(strict=True, reason="the model takes more dark patches for dull objects; see the model card")
def test_real_surveys_do_as_well_as_with_version_2(unseen_surveys):
    peer, pooled = unseen_surveys
    assert peer.pd(1) >= 0.73
    assert pooled.pd(1) >= 0.90
    assert pooled.pd(0.25) >= 0.80
    assert pooled.pd(0.1) >= 0.73


@pytest.mark.slow
def test_real_surveys_that_were_not_trained_on_give_the_figures_of_the_model_card(unseen_surveys):
    peer, pooled = unseen_surveys
    assert pooled.frames == 248
    assert [pooled.pd(rate) for rate in (0.1, 0.25, 1, 4)] == pytest.approx([0.71, 0.79, 0.90, 0.93], abs=0.02)
    assert [peer.pd(rate) for rate in (1, 4)] == pytest.approx([0.67, 0.82], abs=0.03)
