"""`replay`, `listen` and the integrator's sender, against a daemon process."""

import base64
import itertools
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import auvdetect
from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard import listener
from auvdetect.onboard.journal import read_journal
from auvdetect.onboard.synthetic import synthetic_swaths
from firmware_sim import simulate
from firmware_sim.playback import link as replay_link
from firmware_sim.replay_daemon import running_daemon
from tests.onboard.helpers import assert_accounted, essence, of_type, peer_of, play, sonar


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """It stays in one mission, though the tests send it dives of different days."""
    config = tmp_path_factory.mktemp("daemon") / "auvdetectd.toml"
    config.write_text("mission_gap_s = 1e8")
    with running_daemon(config=config) as daemon:
        yield daemon


@pytest.fixture
def to(daemon):
    return "--swaths", daemon.swaths, "--events", daemon.events


def detect(path, threshold=None):
    detector = auvdetect.Detector(threshold=threshold)
    found = [one for swath in auvdetect.read(path) for one in detector.push(swath)] + detector.flush()
    return found, detector.take_coverage()


def assert_replay_equals_detect(daemon, path, threshold=None):
    found, coverage = detect(path, threshold)
    for swath_pings in (1, 7, 64, 10**6):
        result = play(daemon, path, swath_pings=swath_pings)
        assert essence(result.detections) == essence(found) != []
        assert essence(result.coverage) == essence(coverage)
    return result


@pytest.mark.slow
def test_a_real_log_gives_the_detections_of_detect_at_any_swath_size(data):
    path = data / "logs" / "scotsman-iver2.xtf"
    threshold = float(np.mean(sorted(one.score for one in detect(path, -np.inf)[0] if one.side == "port")[-9:-7]))
    with running_daemon(threshold=threshold) as daemon:
        result = assert_replay_equals_detect(daemon, path, threshold)
    assert sum(one.side == "port" for one in result.detections) == 8
    assert result.swaths == 1


def test_a_simulated_log_gives_the_detections_of_detect_at_any_swath_size(daemon, tmp_path):
    simulate(tmp_path / "dive.xtf", seed=2, minutes=0.6, pattern="line", mines_per_km2=3000, navigation="noisy")
    assert_replay_equals_detect(daemon, tmp_path / "dive.xtf")


def test_p99_is_within_the_budget(daemon):
    result = play(daemon, itertools.islice(synthetic_swaths(32, 2048), 300))
    assert len(result.latencies_ms) == 300 and result.detections
    assert result.budget_ms == pytest.approx(160, rel=1e-3)
    assert result.p99_ms <= result.budget_ms and result.passed


def test_a_budget_that_cannot_be_met_fails_the_check(cli, to):
    mission = "--simulate", "flat", "--minutes", 0.2, "--speed", "max"
    status, out, _ = cli("replay", *mission, *to, "--budget-ms", 0.001, "--json")
    result = json.loads(out)
    assert (status, result["within_budget"], result["over_budget"]) == (1, False, result["swaths"])
    assert 0.001 < result["p50_ms"] <= result["p99_ms"] <= result["worst_ms"]
    status, out, _ = cli("replay", *mission, *to, "--budget-ms", 60_000)
    assert status == 0 and "held" in out


def test_speed_is_a_multiple_of_real_time(daemon):
    began = time.monotonic()
    result = play(daemon, sonar(6), speed=16)
    assert result.covered_s == pytest.approx(9.6, rel=1e-3)
    assert time.monotonic() - began >= 0.5
    assert result.elapsed_s < 8


def test_a_swath_over_the_limits_is_split(daemon):
    result = play(daemon, next(synthetic_swaths(4200, samples=64)))
    assert [receipt.get("pings") for receipt in result.receipts] == [4096, 104, None]


def test_a_bad_file_is_named_and_the_rest_are_played(cli, to, tmp_path):
    port, starboard = (np.vstack([getattr(swath, side) for swath in sonar(8, 256)]) for side in ("port", "starboard"))
    Image.fromarray(np.hstack([port[:, ::-1], starboard])).save(tmp_path / "a {b}.png")
    (tmp_path / "empty.xtf").touch()
    status, out, err = cli("replay", tmp_path, tmp_path / "a {b}.png", "--speed", "max", "--json", *to)
    assert (status, json.loads(out)["pings"], json.loads(out)["dropped"]) == (2, 512, 0)
    warning, error = err.splitlines()
    assert "--range-m" in warning and "empty.xtf" in error


def test_faults_are_injected_from_the_command_line(cli, to):
    faults = "--fault", "lose:5", "--fault", "GARBAGE:5", "--fault", "overload:5"
    _, out, _ = cli("replay", "--simulate", "flat", "--minutes", 0.28, "--speed", "max", "--json", *faults, *to)
    result = json.loads(out)
    assert result["faults"] == {"lose": 2, "garbage": 2, "overload": 2}
    assert (result["done"], result["rejected"]) == (9, 2) and "lost pings" in result["not_searched_m2"]


@pytest.mark.slow
def test_the_silence_fault_outlasts_the_daemons_patience(tmp_path):
    (tmp_path / "a.toml").write_text("silence_s = 0.3")
    with running_daemon(config=tmp_path / "a.toml") as daemon:
        result = play(daemon, [swath.replace(time=swath.time / 20) for swath in sonar(3)], faults=["silence:2"])
        assert result.faults == {"silence": 1} and "silent after ping" in daemon.log()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "give logs or images"),
        (["missing.xtf"], "missing.xtf"),
        (["--simulate", "flat", "--speed", "0"], "speed"),
        (["--simulate", "flat", "--fault", "gremlins"], "the faults are lose"),
        (["--simulate", "flat", "--fault", "lose:0.5"], "whole number"),
        (["--simulate", "flat", "--swaths", "5560"], "tcp://HOST:PORT"),
        (["--simulate", "flat", "--minutes", "0.1"], "no daemon answers"),
    ],
)
def test_what_cannot_be_replayed_is_one_line(cli, tmp_path, monkeypatch, args, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(replay_link, "FIND_S", 0.0)
    status, out, err = cli("replay", "--swaths", "ipc://s", "--events", "ipc://e", *args)
    assert (status, out, len(err.splitlines())) == (2, "", 1) and cause in err


@pytest.mark.slow
def test_a_daemon_that_dies_for_good_is_one_line():
    with running_daemon() as daemon, pytest.raises(InputError, match="stopped answering"):
        play(daemon, sonar(), timeout_s=2, on_event=lambda topic, _: topic == "receipt" and daemon.kill())


def test_listen_prints_the_journal_and_then_what_is_live(cli, daemon):
    result = play(daemon, sonar())
    stored = list(read_journal(daemon.journal))
    sockets = "--events", daemon.events, "--queries", daemon.queries
    status, out, _ = cli("listen", *sockets, "--since", 0, "--count", len(stored), "--format", "jsonl")
    lines = [json.loads(line) for line in out.splitlines()]
    assert (status, [line["seq"] for line in lines]) == (0, [body["seq"] for body in stored])
    last = of_type(lines, "detection")[-1]
    assert base64.b64decode(last["chip"]["pixels"]) == result.detections[-1].chip.pixels
    assert last["time"].startswith("2027-01-15T08:00:4") and last["time"].endswith("Z")

    status, out, _ = cli("listen", *sockets, "--no-follow")
    assert (status, len(out.splitlines())) == (0, len(stored) + 1)
    assert f"port ping {result.detections[0].ping} " in out and "NOT SEARCHED (nadir)" in out
    assert "swaths=" in cli("listen", *sockets, "--topic", "health", "--count", 1)[1]


@pytest.mark.slow
def test_a_listener_gets_each_record_once_across_a_restart_and_a_new_journal(tmp_path):
    with running_daemon() as daemon:
        heard = listener.listen(daemon.events, daemon.queries, topics=("detection", "contact", "coverage", "health"))
        assert next(heard)["type"] == "health"
        records = (body for body in heard if body["type"] != "health")
        play(daemon, sonar(16))
        daemon.kill()
        # While it cannot hear them, another daemon adds records to the same journal.
        with running_daemon(state_dir=daemon.state_dir) as other:
            play(other, sonar(16))
        daemon.start()
        stored = list(read_journal(daemon.journal))
        assert list(itertools.islice(records, len(stored))) == stored
        daemon.kill()
        daemon.journal.unlink()
        daemon.start()
        play(daemon, sonar(16))
        with pytest.warns(InputWarning, match="new journal"):
            assert next(records) == next(read_journal(daemon.journal))
        heard.close()


def test_the_sender_in_the_docs_works(daemon):
    page = (Path(__file__).parents[2] / "docs" / "integrator.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(code.splitlines()) <= 30
    assert set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) - sys.stdlib_module_names == {
        "zmq",
        "msgpack",
    }
    with peer_of(daemon) as peer:
        subprocess.run([sys.executable, "-c", code, daemon.swaths], check=True, timeout=120)
        stream = peer.wait("receipt", lambda body: body.get("end"))["stream"]
    assert {body["status"] for body in of_type(peer.heard, "receipt")} == {"done"}
    assert_accounted(peer.heard, stream, 320)
    (found,) = of_type(peer.heard, "detection")
    assert (found["side"], found["ping"]) == ("starboard", pytest.approx(158, abs=8))


@pytest.mark.slow
def test_a_replay_leaves_the_contacts_for_the_modem(tmp_path):
    (tmp_path / "c.toml").write_text("modem_interval_s = 0.1")
    with running_daemon(config=tmp_path / "c.toml") as daemon:
        result = play(daemon, sonar(), speed=30)
    assert result.health["modem_unsent"] == result.health["contacts"] > 0
