"""A journal read ashore, and exported by `detect`."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from auvdetect.errors import InputWarning
from auvdetect.onboard import wire
from auvdetect.survey.loading.journals import load_journal
from auvdetect.survey.loading.loader import SurveyLoader
from tests.onboard.helpers import Bench, dive, of_type, sonar

V1 = Path(__file__).parents[2] / "fixtures" / "journal-v1.auvj"


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """A clean dive; the same ground again at another threshold, with faults; and other ground."""
    bench = Bench(tmp_path_factory.mktemp("state"), threshold=0.25)
    with bench.service:
        bench.send(*dive(1))
        bench.reload(mission="rough", threshold=0.125)
        steps = dive(2)
        steps[20:32] = [swath.replace(time=swath.time - 3600) for swath in steps[20:32]]
        bench.send(*steps[:8], steps[7], b"junk", b"junk", *steps[9:])
        bench.ask("start_mission")
        bench.send(*dive(3, lon=7.0))
    return bench


def test_a_mission_tells_its_threshold_and_all_that_went_wrong(season):
    clean, rough = load_journal(season.folder, 1), load_journal(season.folder, "rough")
    assert (clean.threshold, clean.problems) == (0.25, [])
    assert rough.threshold == 0.125 < min(seen.score for seen in rough.detections)
    assert (rough.faults, rough.lost_pings) == ({"clock_jumps": 1, "rejected": 2, "repeated": 1}, {"lost pings": 32})
    assert len(rough.problems) == 4 and "32 pings lost" in rough.problems[0]
    assert [contact.id for contact in rough.survey().contacts] == [5, 6, 7, 8]
    assert "between 0.125 and 0.25" in load_journal(season.folder).problems[-1]


def test_an_object_of_two_missions_is_one_contact_under_its_first_id(season):
    found = [(one.id, one.looks, one.replaces) for one in SurveyLoader(season.folder).load().contacts]
    assert found == [(n, 2, (n + 4,)) for n in range(1, 5)] + [(n, 1, ()) for n in range(9, 13)]


def test_a_threshold_leaves_out_weaker_detections_and_cannot_bring_any_back(season):
    last = SurveyLoader(season.folder, mission="last").load()
    best = max(last.contacts, key=lambda contact: contact.score)
    raised = SurveyLoader(season.folder, threshold=best.score, mission="last").load()
    strongest = [one.id for one in last.contacts if one.score == best.score]
    assert [one.id for one in raised.contacts] == strongest and len(strongest) < len(last.contacts)
    assert raised.candidates == last.detections
    with pytest.warns(InputWarning, match="kept nothing weaker"):
        SurveyLoader(season.folder, threshold=0.0).load()


def test_version_1_does_not_make_up_a_threshold():
    old = load_journal(V1)
    assert (old.threshold, len(old.survey().contacts)) == (None, 3) and "version 1" in old.problems[0]


def test_a_recording_that_was_sent_twice_counts_once(tmp_path):
    bench = Bench(tmp_path)
    with bench.service:
        bench.send(*sonar(), *sonar(stream="again"), wire.End("again"))
    found = load_journal(tmp_path)
    assert (len(found.detections), found.problems) == (4, ["A recording was sent twice, and is counted once"])


@pytest.mark.parametrize(
    ("kind", "flags"), [("detection", []), ("contact", ["--contacts"]), ("coverage", ["--coverage"])]
)
def test_detect_exports_what_the_vehicle_published(cli, season, tmp_path, kind, flags):
    published = [body for body in of_type(season.heard, kind) if body["mission"] == 2]
    for suffix in ("geojson", "csv", "kml"):
        status, _, err = cli("detect", season.folder, "--mission", "rough", *flags, "-o", tmp_path / f"out.{suffix}")
        assert status == 0 and "threshold was 0.125" in err and "clock jumped" in err
    assert len(json.loads((tmp_path / "out.geojson").read_text())["features"]) == len(published)
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as stream:
        key = "first_ping" if kind == "coverage" else "id"
        assert [int(row[key]) for row in csv.DictReader(stream)] == [body[key] for body in published]


def test_detect_takes_the_files_of_missions_and_their_folder(cli, season):
    ended = season.folder / "missions"
    outputs = [cli("detect", *paths, "--format", "jsonl")[:2] for paths in ([ended], sorted(ended.iterdir()))]
    assert outputs[0] == outputs[1] and len(outputs[0][1].splitlines()) == 8


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([V1, "--all"], "holds no pings"),
        ([V1, "--layback-m", 3], "holds no pings"),
        ([V1, "--mission", 2], "no mission 2"),
        (["a.xtf", "--mission", 1], "goes with a journal"),
        (["b.auvj"], "b.auvj: not a journal"),
    ],
)
def test_what_a_journal_cannot_give_is_refused(cli, tmp_path, monkeypatch, args, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("a.xtf", "b.auvj"):
        Path(name).write_bytes(b"junk")
    status, out, err = cli("detect", *args)
    assert (status, out) == (2, "") and cause in err


def test_a_folder_of_logs_is_still_searched_though_a_journal_lies_in_it(cli, tmp_path):
    shutil.copy(V1, tmp_path / "journal.auvj")
    (tmp_path / "a.xtf").write_bytes(b"junk")
    assert "a.xtf" in cli("detect", tmp_path)[2]


def test_info_lists_the_missions_one_a_line(cli, season):
    rows = [line.split() for line in cli("info", season.folder)[1].splitlines()[-3:]]
    assert [(row[0], row[2], row[-1]) for row in rows] == [("1", "4", "-"), ("2", "4", "rough"), ("3", "4", "-")]
