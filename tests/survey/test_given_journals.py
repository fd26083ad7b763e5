"""A journal beside its copy or its logs counts once."""

import shutil

import pytest

import auvdetect
from auvdetect.detect.planting import trial
from auvdetect.onboard.journal import Journal
from auvdetect.survey.assessment import read_dives
from firmware_sim import simulate
from tests.formats.test_faulty_missions import OPTIONS


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One dive, as `dive.xtf`, as the journal `state`, as its `copy`, and as a folder of `both`."""
    folder = tmp_path_factory.mktemp("site")
    simulate(folder / "dive.xtf", mines_per_km2=2000, **OPTIONS)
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
    return folder


@pytest.mark.parametrize("names", ["state copy", "state state/journal.auvj", "state dive.xtf", "both"])
def test_a_dive_is_assessed_once_and_from_its_pings_where_they_are_given(site, names, monkeypatch):
    monkeypatch.setattr(trial, "WANTED_PLANTS", 20)
    once, again = (read_dives([site / name for name in given.split()]) for given in ("state", names))
    assert (len(again.detections), len(again.coverage)) == (len(once.detections), len(once.coverage))
    assert ("live" in {record.stream for record in again.coverage}) == (
        names in ("state copy", "state state/journal.auvj")
    )
