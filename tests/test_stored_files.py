"""What users stored with a release opens whole. Journals and reviews have such tests beside their other ones."""

import csv
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import auvdetect
import firmware_sim
from auvdetect.bridges import main as bridge
from auvdetect.detect.detector import search_all
from auvdetect.model.pd import predict
from auvdetect.onboard import main as daemon
from auvdetect.survey.changes import load_baselines
from auvdetect.survey.loading.journals import load_journal
from tests.bridges.test_sources import follow
from tests.onboard.helpers import Bench

FIXTURES = Path(__file__).with_name("fixtures")
LISTS, SETTINGS = FIXTURES / "lists-v1", FIXTURES / "settings-v1"
# The dive that the lists were exported from.
DIVE = {"world_seed": 7, "seed": 1, "minutes": 0.5, "pattern": "line", "heading_deg": 0, "samples": 512}
CONTACT_FIELDS = "id", "lat", "lon", "position_error_m", "score", "length_m", "width_m", "height_m", "looks", "depth_m"


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def arrays_in(path):
    with np.load(path) as stored:
        return {name: stored[name].tobytes() for name in stored.files}


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "dive.xtf"
    firmware_sim.simulate(path, mines_per_km2=4000, **DIVE)
    return path


@pytest.mark.parametrize(
    ("name", "content_hash", "threshold", "pd"),
    [("calibrated", "ffcfba6ae4988033", 1.569305, 0.799), ("trained", "b50d77006cacae9b", 0.96824, 0.785)],
)
def test_a_calibrated_model_loses_nothing_and_expects_the_pd_that_it_did(
    name, content_hash, threshold, pd, dive, tmp_path
):
    path = FIXTURES / f"model-v2-{name}.npz"
    model = auvdetect.load_model(path)
    assert (model.hash, model.threshold) == (content_hash, pytest.approx(threshold))
    assert model.provenance["calibration"]["after"]["mines"] == 234
    model.save(tmp_path / "again.npz")
    assert arrays_in(tmp_path / "again.npz") == arrays_in(path)

    bases = []
    search_all(auvdetect.Detector(model, on_basis=lambda _, basis: bases.append(basis)), auvdetect.read(dive))
    expected = [predict(one.evidence.expectation.predictor, one.conditions, model.threshold).mean() for one in bases]
    assert np.mean(expected) == pytest.approx(pd, abs=0.02)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "geojson", "kml", "gpx"])
def test_exported_contacts_are_a_whole_baseline(suffix):
    (baseline,) = load_baselines([LISTS / f"contacts.{suffix}"])
    found, stored = sorted(baseline.contacts, key=lambda contact: contact.id), json_lines(LISTS / "contacts.jsonl")
    for contact, row in zip(found, stored, strict=True):
        values = {name: getattr(contact, name) for name in CONTACT_FIELDS}
        assert values == pytest.approx({name: row[name] for name in CONTACT_FIELDS}, abs=1e-7)
        assert list(contact.detections) == row["detections"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "geojson", "kml"])
def test_exported_detections_and_coverage_are_a_whole_baseline(suffix):
    (baseline,) = load_baselines([LISTS / "detections.csv", LISTS / f"coverage.{suffix}"])
    rows = csv.DictReader((LISTS / "detections.csv").read_text().splitlines())
    stored = [(row["side"], int(row["ping"]), float(row["score"]), float(row["lat"])) for row in rows]
    assert [(seen.side, seen.ping, seen.score, seen.lat) for seen in baseline.candidates] == stored
    assert len(baseline.contacts) == 6
    for record, row in zip(baseline.coverage, json_lines(LISTS / "coverage.jsonl"), strict=True):
        for name in ("side", "first_ping", "pings", "near_m", "far_m", "searched", "pd"):
            assert getattr(record, name) == row[name]
        # A map format may turn the ring round, and keeps positions to a millimetre.
        np.testing.assert_allclose(sorted(map(list, record.outline)), sorted(row["outline"]), rtol=0, atol=1e-8)


def test_exported_changes_are_a_baseline_without_their_missing_object():
    rows = [feature["properties"] for feature in json.loads((LISTS / "changes.geojson").read_text())["features"]]
    (baseline,) = load_baselines([LISTS / "changes.geojson"])
    assert {contact.id for contact in baseline.contacts} == {row["id"] for row in rows if row["change"] != "missing"}
    assert len(baseline.contacts) == len(rows) - 1


def test_a_register_keeps_its_ids_with_their_objects(cli, dive, tmp_path):
    shutil.copy(LISTS / "ids.jsonl", tmp_path)
    stored = {row["id"]: row for row in json_lines(LISTS / "ids.jsonl")}
    # This threshold leaves out contact 1, so that counting afresh would give other ids.
    options = "--threshold", 1.95, "--ids", tmp_path / "ids.jsonl", "-o", tmp_path / "now.jsonl"
    assert cli("detect", dive, "--contacts", *options)[0] == 0
    found = json_lines(tmp_path / "now.jsonl")
    assert found and 1 not in {row["id"] for row in found}
    assert [row["lat"] for row in found] == pytest.approx([stored[row["id"]]["lat"] for row in found], abs=1e-5)
    assert {row["id"] for row in json_lines(tmp_path / "ids.jsonl")} == set(stored)


@pytest.mark.filterwarnings("error::auvdetect.errors.InputWarning")
def test_a_journal_with_marks_opens_whole_ashore_and_is_carried_on_aboard(tmp_path):
    contents = load_journal(shutil.copy(FIXTURES / "journal-v2-marks.auvj", tmp_path / "journal.auvj"))
    marks = contents.marks["synthetic"]
    assert [ping for ping, _ in marks] == [4, 21, 24, 45, 54, 86, 221, 249] and marks[0][1] == 12682203859127291928
    assert [(seen.side, seen.ping) for seen in contents.detections] == [("port", 157)]
    assert [record.pings for record in contents.coverage] == [256] * 4 and not contents.problems
    bench = Bench(tmp_path)
    with bench.service:
        assert bench.health().items() >= {"contacts": 1, "last_seq": 6}.items()


def test_a_planned_route_gives_the_simulator_each_leg():
    legs = [leg["geometry"]["coordinates"] for leg in json.loads((LISTS / "route.geojson").read_text())["features"]]
    mission = firmware_sim.simulate(route=LISTS / "route.geojson", samples=64)
    np.testing.assert_allclose(mission.settings.route, legs, rtol=0, atol=1e-8)


def test_a_follow_bridge_goes_on_from_its_stored_place(tmp_path):
    log = Path(shutil.copy(FIXTURES / "bridge-state-v1" / "dive.xtf", tmp_path))
    state = json.loads((FIXTURES / "bridge-state-v1" / "follow.json").read_text())
    # The path and the inode are those of the computer that wrote it.
    ((stream, _, *rest),) = state["logs"].values()
    state["logs"] = {str(log): [stream, log.stat().st_ino, *rest]}
    (tmp_path / "state.json").write_text(json.dumps(state))
    assert follow(log, tmp_path / "state.json", 25) == [("dive.xtf", ping) for ping in range(47, 72)]


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("imc tcp:127.0.0.1:6006", "imc-3156f024.json"),
        ("omniscan 127.0.0.1:51200 127.0.0.1:51201", "omniscan-a00cb5fb.json"),
        ("ros2 --topic /sonar --domain 3", "ros2-40847d81.json"),
        ("jsf 127.0.0.1:1701 --frequency-khz 900 --source aft", "jsf-95c2454d.json"),
        ("follow /data/logs", "follow-76e15f67.json"),
    ],
)
def test_a_bridge_looks_for_its_place_under_the_name_that_it_had(arguments, name, tmp_path, monkeypatch, capsys):
    """It shows that it has found the file by refusing its version, before it opens any socket."""
    monkeypatch.setattr(bridge, "Feeds", lambda *_: pytest.fail("the bridge started afresh"))
    (tmp_path / "bridges").mkdir()
    (tmp_path / "bridges" / name).write_text('{"version": 999}')
    assert bridge.main([*arguments.split(), "--state-dir", str(tmp_path)]) == 2
    assert "later release" in capsys.readouterr().err


def assert_taken(written, taken, folder):
    """Each key has the value in its file. A path starts at the file's folder, and one item may stand for a list."""
    for key, value in written.items():
        found = list(taken[key]) if isinstance(taken[key], tuple) else taken[key]
        assert found in (value, [value], str(folder / str(value))), key


def test_every_key_of_a_daemons_config_is_taken(tmp_path, capsys):
    path = Path(shutil.copy(SETTINGS / "auvdetectd.toml", tmp_path))
    shutil.copy(FIXTURES / "model-v2.npz", tmp_path)
    assert daemon.run(["--make-keys", str(tmp_path / "auv")]) == 0
    capsys.readouterr()
    assert daemon.run(["--config", str(path), "--check-config"]) == 0
    assert_taken(tomllib.loads(path.read_text()), tomllib.loads(capsys.readouterr().out), tmp_path)


@pytest.mark.parametrize("name", ["follow", "imc", "jsf", "omniscan", "ros2"])
def test_every_key_of_a_bridges_config_is_taken(name):
    path = SETTINGS / f"{name}.toml"
    settings, _ = bridge.parse(["--config", str(path)])
    assert_taken(tomllib.loads(path.read_text()), vars(settings), SETTINGS)
