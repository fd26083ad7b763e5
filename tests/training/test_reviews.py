import json
import re
from dataclasses import replace

import numpy as np
import pytest

import auvdetect
from auvdetect.errors import InputError, InputWarning
from auvdetect.formats.labels.kinds import MILCO, NOMBO
from auvdetect.geometry import distance_m
from auvdetect.review import FALSE_ALARM, MINE_LIKE, OTHER_OBJECT, Review, ReviewedObject, Sighting, fingerprint
from auvdetect.survey.loading.runner import process_file
from auvdetect.training.classifier import CandidateClassifier
from auvdetect.training.evaluate import evaluate_model
from auvdetect.training.fit import CONFIRMED_KEPT, fit, fit_network
from auvdetect.training.recordings import collect
from auvdetect.training.table import table_of
from firmware_sim import simulate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:only .* objects to learn from")]


class Dive:
    def __init__(self, folder):
        self.log, self.model = folder / "dive.xtf", auvdetect.load_model()
        self.mission = simulate(self.log, seed=5, minutes=4, samples=512, seabed="rocky", mines_per_km2=2500)
        self.planted = [item for item in self.mission.truth if item.mine_like]
        found = process_file(self.log, threshold=self.model.threshold - 0.3).detections
        self.detections = len(found)
        found = sorted({(seen.side, seen.ping, seen.sample): seen for seen in found}.values(), key=lambda s: -s.score)
        self.mines = [seen for seen in found if self._apart_m(seen) < 1]
        self.rocks = [seen for seen in found if self._apart_m(seen) > 4]
        assert len(self.mines) > 5 and len(self.rocks) > 5

    def _apart_m(self, seen):
        return min(distance_m(seen.lat, seen.lon, item.lat, item.lon) for item in self.planted)

    def judge(self, verdict, places, missed=False):
        file = {"file": self.log.name, "fingerprint": fingerprint(self.log)}
        sightings = (Sighting(**file, side=seen.side, ping=seen.ping, sample=seen.sample) for seen in places)
        return [ReviewedObject(verdict=verdict, missed=missed, sightings=(seen,)) for seen in sightings]


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    return Dive(tmp_path_factory.mktemp("dive"))


@pytest.fixture
def survey(dive, tmp_path):
    """A folder with the log, a review of these objects if there are any, and these known positions if given."""

    def call(objects=(), positions=None):
        if not (tmp_path / "dive.xtf").exists():
            (tmp_path / "dive.xtf").symlink_to(dive.log)
        if objects:
            Review(tuple(objects)).save(tmp_path / "dive.review.json")
        if positions is not None:
            rows = "".join(f"{item.lat},{item.lon}\n" for item in positions)
            (tmp_path / "dive.positions.csv").write_text("lat,lon\n" + rows)
        return tmp_path

    return call


def sample_of(folder, **options):
    (sample,) = collect(folder, replace(auvdetect.load_model(), gate=None), **options)
    return sample


def at(sample, seen):
    near = sample.scan.near_place(seen.side, seen.ping, seen.sample, 0.5)
    assert near.any()
    return near


def test_a_contact_that_nobody_reviewed_is_not_a_negative(dive, survey):
    sample = sample_of(survey(dive.judge(MINE_LIKE, dive.mines[:2]) + dive.judge(FALSE_ALARM, dive.rocks[:2])))
    table = table_of([sample])
    for seen in dive.mines[:2]:
        assert table.is_object[at(sample, seen)].all()
    for seen in dive.rocks[:2]:
        assert (table.used & ~table.is_object & ~table.anchor)[at(sample, seen)].all()
    unreviewed = ~sample.empty & ~table.is_object & (sample.scan.scores >= dive.model.threshold - 0.5)
    assert unreviewed.sum() > 10
    assert not table.used[unreviewed].any()
    assert table.anchor.sum() > 50
    assert table.weights(table.used)[table.anchor[table.used]].sum() == pytest.approx(0.1)


def test_evaluate_counts_unreviewed_contacts_apart(dive, survey):
    folder = survey(dive.judge(MINE_LIKE, dive.mines[:2]) + dive.judge(FALSE_ALARM, dive.rocks[:3]))
    model = dive.model.with_threshold(dive.model.threshold - 0.3)
    figures = evaluate_model(folder, model).to_dict()["pooled"]
    counts = figures["at_threshold"]
    assert (figures["objects"], counts["pd"], counts["false_alarms"]) == (2, 1.0, 3)
    assert counts["not_reviewed"] == dive.detections - 5


def test_a_mark_by_hand_is_an_object_even_where_no_candidate_is(dive, survey):
    beside, water = replace(dive.mines[0], ping=dive.mines[0].ping + 14), replace(dive.mines[0], sample=2)
    sample = sample_of(survey(dive.judge(MINE_LIKE, [beside, water], missed=True)))
    assert [target.near.any() for target in sample.targets] == [True, False]
    assert sample.targets[0].near[at(sample, dive.mines[0])].any()


@pytest.mark.parametrize(("choice", "kinds"), [("labelled", []), ("reject", []), ("find", [NOMBO])])
def test_other_objects_are_negatives_unless_asked_for(dive, survey, choice, kinds):
    sample = sample_of(survey(dive.judge(OTHER_OBJECT, dive.rocks[:1])), other_objects=choice)
    assert [target.kind for target in sample.targets] == kinds
    assert sample.empty[at(sample, dive.rocks[0])].all() == (not kinds)


def test_a_known_position_is_one_target_for_each_pass(dive, survey):
    twice = next(item for item in dive.planted if item.looks == 2)
    sample = sample_of(survey(positions=[twice]))
    looks = [look for look in dive.mission.looks if look.planted is twice]
    assert sample.labelled and sample.empty.all() and not table_of([sample]).anchor.any()
    assert len(sample.targets) >= 2
    assert (sample.inside.sum(axis=1) <= 1).all()
    for look in looks:
        near = sample.scan.near_place(look.side, look.ping, look.sample, 1.5)
        assert sum((target.near & near).any() for target in sample.targets) == 1


def test_a_verdict_overrules_a_known_position(dive, survey):
    wrong, other, right = dive.rocks[0], dive.rocks[1], dive.mines[0]
    verdicts = dive.judge(FALSE_ALARM, [wrong]) + dive.judge(OTHER_OBJECT, [other]) + dive.judge(MINE_LIKE, [right])
    sample = sample_of(survey(verdicts, positions=[wrong, other, right]))
    kinds = [[t.kind for t in sample.targets if t.near[at(sample, seen)].any()] for seen in (wrong, other, right)]
    assert kinds == [[], [NOMBO], [MILCO]]


def test_of_two_verdicts_on_one_candidate_the_graver_counts(dive, survey):
    mine, beside = dive.mines[0], replace(dive.mines[0], ping=dive.mines[0].ping + 2)
    sample = sample_of(survey(dive.judge(MINE_LIKE, [mine]) + dive.judge(FALSE_ALARM, [beside])))
    assert table_of([sample]).is_object[at(sample, mine)].all()


def test_confirmed_contacts_set_the_threshold_and_train_says_so(cli, dive, survey):
    # Verdicts that no model can follow well, so that keeping them takes more than the usual alarms.
    confirmed = dive.mines + dive.rocks[::2]
    folder = survey(dive.judge(MINE_LIKE, confirmed) + dive.judge(FALSE_ALARM, dive.rocks[1::2]))
    (folder / "dive.truth.csv").write_bytes(dive.log.with_suffix(".truth.csv").read_bytes())
    status, out, errors = cli("train", folder, "-o", folder / "m.npz")
    assert status == 0 and re.search(r"warning: .*dive\.truth\.csv: not used", errors)
    assert f"0 labels and {len(dive.mines) + len(dive.rocks)} verdicts" in out
    facts = auvdetect.load_model(folder / "m.npz").provenance
    assert facts["out_of_fold_pd"] >= CONFIRMED_KEPT - 0.03
    assert facts["false_alarms_a_frame"] > 0.5 and f"at {facts['false_alarms_a_frame']} false alarms" in out


def test_a_long_review_teaches_the_look_of_its_site_and_a_short_one_does_not(dive, survey, monkeypatch):
    monkeypatch.setattr("auvdetect.training.fit.SITE_VERDICTS", 13)

    def features(rocks):
        folder = survey(dive.judge(MINE_LIKE, dive.mines[:6]) + dive.judge(FALSE_ALARM, rocks))
        return fit_network([sample_of(folder)], CandidateClassifier()).names

    assert "code_0" in features(dive.rocks[:7])
    assert "code_0" not in features(dive.rocks[:6])


def test_a_review_with_no_false_alarm_cannot_train_alone(dive, survey):
    with pytest.raises(InputError, match="nothing is known to be a false alarm"):
        auvdetect.train(survey(dive.judge(MINE_LIKE, dive.mines)))


def test_a_short_review_does_not_outweigh_labelled_data(dive, survey, tmp_path):
    reviewed = sample_of(survey(dive.judge(FALSE_ALARM, dive.rocks[:1])))
    (tmp_path / "dive.review.json").unlink()
    labelled = sample_of(survey(positions=dive.planted))
    table = table_of([labelled, reviewed])
    weights, complete = table.weights(table.used), table.labelled[table.used]
    assert weights[complete].sum() == pytest.approx(1)
    assert 0 < weights[~complete].sum() < 0.05
    assert np.isfinite(fit([labelled, reviewed], CandidateClassifier(learner="elm")).threshold)


def test_a_review_of_other_files_is_refused(dive, survey):
    (item,) = dive.judge(MINE_LIKE, dive.mines[:1])
    folder = survey([replace(item, sightings=(replace(item.sightings[0], fingerprint="0"),))])
    with pytest.warns(InputWarning, match="another file"), pytest.raises(InputError, match="no verdict belongs"):
        sample_of(folder)


def test_two_looks_at_a_mine_around_a_turn_are_no_false_alarm(cli, tmp_path):
    assert cli("simulate", "-o", tmp_path / "m.xtf", "--minutes", 5, "--mines-per-km2", 1500)[0] == 0
    figures = json.loads(cli("evaluate", tmp_path, "--json")[1])["pooled"]
    assert figures["objects"] > 20
    # One mine is also seen twice within 4 m of track, which counts as a second detection in one box.
    assert figures["at_threshold"]["false_alarms"] == 1


def test_known_positions_are_matched_within_the_navigation_error(cli, dive, survey):
    def figures(positions, *options):
        return json.loads(cli("evaluate", survey(positions=positions), "--json", *options)[1])["pooled"]

    exact, drifted = figures(dive.planted), [replace(item, lat=item.lat + 4.5 / 111_000) for item in dive.planted]
    strict, allowed = figures(drifted), figures(drifted, "--nav-error-m", 3)
    assert strict["at_threshold"]["pd"] < 0.4
    # Near a swath's edges, a drifted position lies in passes that never saw the object.
    assert allowed["at_threshold"]["pd"] == pytest.approx(exact["at_threshold"]["pd"], abs=0.12)
    assert allowed["objects"] == pytest.approx(strict["objects"], rel=0.25)


def test_pd_by_range_puts_each_pass_at_its_ground_range(dive, survey):
    figures = evaluate_model(survey(positions=dive.planted), dive.model).to_dict()["pooled"]
    bands = figures["by_range"]
    assert [(band["near_m"], band["far_m"]) for band in bands] == [(near, near + 5) for near in range(0, 30, 5)]
    found = sum(band["objects"] * (band["pd"] or 0) for band in bands)
    assert found == pytest.approx(figures["objects"] * figures["at_threshold"]["pd"])
    sample = sample_of(survey(positions=dive.planted))
    places = [(target.place[1], sample.scan.ground_range_m(*target.place[1:])) for target in sample.targets]
    errors_m = [
        min(abs(range_m - look.ground_range_m) for ping, range_m in places if abs(ping - look.ping) < 60)
        for look in dive.mission.looks
        if look.planted.mine_like
    ]
    assert np.median(errors_m) < 0.5 and max(errors_m) < 3
