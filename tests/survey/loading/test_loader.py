"""Logs and journals load together, and a dive counts once in whatever forms it is given."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import auvdetect
from auvdetect.detect.planting import trial
from auvdetect.errors import InputError
from auvdetect.onboard.journal import Journal
from auvdetect.survey.loading import runner
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.planting import load_planted
from firmware_sim import simulate
from firmware_sim.world.settings import START
from tests.formats.test_faulty_missions import OPTIONS
from tests.shore.test_report import data_of

# Dives with other seeds see the same objects, through other speckle.
WORLD = OPTIONS | {"world_seed": 3, "mines_per_km2": 3000}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One dive, as `dive.xtf`, as the journal `state`, as its `copy`, and as a folder of `both`; and a `later.xtf`."""
    folder = tmp_path_factory.mktemp("site")
    simulate(folder / "dive.xtf", **WORLD)
    detector = auvdetect.Detector()
    found = [
        one for swath in auvdetect.read(folder / "dive.xtf") for one in detector.push(swath.replace(stream="live"))
    ]
    records = [("detection", one.to_dict()) for one in found + detector.flush()]
    with Journal(folder / "state") as journal:
        journal.append(records + [("coverage", one.to_dict()) for one in detector.take_coverage()])
    for name in ("copy", "both"):
        shutil.copytree(folder / "state", folder / name)
    shutil.copy(folder / "dive.xtf", folder / "both")
    simulate(folder / "later.xtf", date=START + timedelta(days=2), **WORLD | {"seed": 4})
    return folder


@pytest.mark.parametrize("names", ["state copy", "state state/journal.auvj", "state dive.xtf", "both"])
def test_a_dive_is_assessed_once_and_from_its_pings_where_they_are_given(site, names, monkeypatch):
    monkeypatch.setattr(trial, "WANTED_PLANTS", 20)
    once, again = (
        load_planted(SurveyLoader([site / name for name in given.split()])).survey for given in ("state", names)
    )
    assert (len(again.detections), len(again.coverage)) == (len(once.detections), len(once.coverage))
    assert ("live" in {record.stream for record in again.coverage}) == (
        names in ("state copy", "state state/journal.auvj")
    )


def test_a_journal_and_a_later_log_give_one_contact_for_each_object(site, cli, tmp_path):
    def contacts(*names):
        status, out, err = cli("detect", *(site / name for name in names), "--contacts", "--format", "jsonl")
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    mixed, logs = contacts("state", "later.xtf"), contacts("later.xtf", "dive.xtf")
    assert [(row["looks"], row["rank"]) for row in mixed] == [(row["looks"], row["rank"]) for row in logs]
    assert max(row["looks"] for row in mixed) >= 2

    assert cli("report", site / "state", site / "later.xtf", "-o", tmp_path / "r.html")[0] == 0
    data = data_of(tmp_path / "r.html")
    assert [recording["name"] for recording in data["recordings"]] == ["later.xtf", "live"]
    listed = {row["id"]: row["looks"] for row in data["contacts"] if row["score"] >= data["threshold"]}
    assert listed == {row["id"]: row["looks"] for row in mixed}


def test_a_bad_journal_is_named_and_the_rest_loaded(site, tmp_path):
    (tmp_path / "bad.auvj").write_bytes(b"junk")
    errors = []
    loader = SurveyLoader([tmp_path / "bad.auvj", site / "state"], on_error=errors.append)
    assert loader.load().contacts and loader.failures == len(errors) == 1 and "bad.auvj" in errors[0]


def test_with_no_good_input_each_fault_is_told_once_and_no_survey_is_given():
    errors = []
    with pytest.raises(InputError, match=r"b\.xtf"):
        SurveyLoader(["a.xtf", "b.xtf"], on_error=errors.append).load()
    assert errors == ["a.xtf: no such file"]


def test_a_report_with_a_baseline_searches_each_log_once(site, cli, tmp_path, monkeypatch):
    opened, open_input = Counter(), runner.open_input

    def counting(path, inputs):
        opened[Path(path).name] += 1
        return open_input(path, inputs)

    monkeypatch.setattr(runner, "open_input", counting)
    assert cli("report", site / "later.xtf", "--baseline", site / "dive.xtf", "-o", tmp_path / "r.html")[0] == 0
    assert opened == {"dive.xtf": 1, "later.xtf": 1}
    assert data_of(tmp_path / "r.html")["contacts"][0]["before"]


def test_an_image_beside_the_logs_takes_no_id_of_a_comparison(site, cli, tmp_path):
    (folder := tmp_path / "mission").mkdir()
    shutil.copy(site / "later.xtf", folder)
    (swath,) = auvdetect.read(site / "later.xtf", 10**6)
    Image.fromarray(np.hstack([swath.port[:, ::-1], swath.starboard])).save(folder / "a.png")
    baseline = "--baseline", site / "dive.xtf"
    assert cli("report", folder, *baseline, "-o", tmp_path / "r.html")[0] == 0
    contacts = data_of(tmp_path / "r.html")["contacts"]
    changes = [json.loads(line) for line in cli("changes", folder, *baseline, "--format", "jsonl")[1].splitlines()]
    compared = [row for row in contacts if "change" in row]
    assert [row["id"] for row in compared] == [row["id"] for row in changes if row["seen_in"] != "baseline"]
    assert {seen["recording"] for row in compared for seen in row["sightings"]} == {1}
    assert any(row["lat"] is None for row in contacts)


def test_a_survey_can_be_held_without_loading_a_reader():
    program = "import sys, auvdetect.survey.survey; print([name for name in sys.modules if '.formats' in name])"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
