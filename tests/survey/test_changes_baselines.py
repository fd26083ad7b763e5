"""Logs, journals and lists as baselines: a threshold changes nothing on the seabed, and no dive is its own."""

import json

import pytest

import auvdetect
from auvdetect.detect.fusion import fuse
from auvdetect.formats.gis.exports import export
from auvdetect.onboard.journal import Journal
from auvdetect.records import Contact
from firmware_sim import simulate
from tests.formats.test_faulty_missions import OPTIONS

FORMS = ["state", "dive.xtf", "contacts.csv"]


def record(folder, **options):
    """A dive as `dive.xtf`, as the journal `state` and as `contacts.csv`. Gives its scores, in rising order."""
    folder.mkdir()
    simulate(folder / "dive.xtf", **OPTIONS | {"mines_per_km2": 4000, "rocks_per_km2": 6000, "world_seed": 1} | options)
    detector = auvdetect.Detector()
    found = [one for swath in auvdetect.read(folder / "dive.xtf") for one in detector.push(swath)] + detector.flush()
    with Journal(folder / "state") as journal:
        journal.append([("detection", one.to_dict()) for one in found])
        journal.append([("coverage", one.to_dict()) for one in detector.take_coverage()])
    export(fuse(found), Contact, "csv", folder / "contacts.csv")
    return sorted(one.score for one in found)


@pytest.fixture(scope="module")
def dives(tmp_path_factory):
    """The folders of two dives over one seabed, and the later one's scores."""
    old, new = (tmp_path_factory.mktemp("dives") / name for name in ("old", "new"))
    record(old, seed=11, date="2024-01-01")
    return old, new, record(new)


def changes_of(cli, *arguments):
    status, output, errors = cli("changes", *arguments, "--format", "jsonl")
    assert status == 0
    return [json.loads(line) for line in output.splitlines()], errors


@pytest.mark.parametrize("baseline", FORMS)
def test_a_journal_at_a_raised_threshold_misses_nothing_that_it_saw(cli, dives, baseline):
    old, new, scores = dives
    rows, _ = changes_of(cli, new / "state", "--baseline", old / baseline, "--threshold", scores[-5] - 1e-3)
    changes = [row["change"] for row in rows]
    assert changes.count("unchanged") >= 3 and not {"new", "missing"} & set(changes)


def test_a_threshold_of_zero_is_not_taken_for_none(cli, dives):
    old, new, _ = dives
    at_zero, just_over, by_default = (
        changes_of(cli, new / "dive.xtf", "--baseline", old / "dive.xtf", *option)[0]
        for option in (["--threshold", 0], ["--threshold", 1e-9], [])
    )
    assert at_zero == just_over != by_default


@pytest.mark.parametrize("baseline", FORMS)
def test_no_form_of_a_survey_is_its_baseline(cli, dives, baseline):
    rows, errors = changes_of(cli, dives[1] / "dive.xtf", "--baseline", dives[1] / baseline)
    assert {row["change"] for row in rows} == {"unknown"}
    assert "holds the survey itself" in errors and "Nothing was compared" in errors
