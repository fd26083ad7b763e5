"""Raising the threshold hides contacts, and changes nothing on the seabed."""

import json

import pytest

import auvdetect
from auvdetect.onboard.journal import Journal
from firmware_sim import simulate
from tests.formats.test_faulty_missions import OPTIONS


@pytest.mark.parametrize("baseline", ["state", "dive.xtf", "contacts.csv"])
def test_a_journal_at_a_raised_threshold_misses_nothing_that_it_saw(cli, tmp_path, baseline):
    simulate(tmp_path / "dive.xtf", mines_per_km2=2000, **OPTIONS)
    detector = auvdetect.Detector()
    found = [one for swath in auvdetect.read(tmp_path / "dive.xtf") for one in detector.push(swath)] + detector.flush()
    with Journal(tmp_path / "state") as journal:
        journal.append([("detection", one.to_dict()) for one in found])
        journal.append([("coverage", one.to_dict()) for one in detector.take_coverage()])
    cli("detect", tmp_path / "dive.xtf", "--contacts", "-o", tmp_path / "contacts.csv")
    options = "--threshold", sorted(one.score for one in found)[-3] - 1e-3, "--format", "jsonl"
    status, out, _ = cli("changes", tmp_path / "state", "--baseline", tmp_path / baseline, *options)
    changes = [json.loads(line)["change"] for line in out.splitlines()]
    assert status == 0 and changes.count("unchanged") >= 3 and not {"new", "missing"} & set(changes)
