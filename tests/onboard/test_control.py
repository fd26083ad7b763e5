"""The tools aboard, with none of the shore's libraries."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
import zmq

from auvdetect.errors import InputWarning
from auvdetect.onboard import control, listener, wire
from auvdetect.onboard.sockets import make_keys
from firmware_sim.replay_daemon import running_daemon
from tests.hiding import environment_without
from tests.onboard.helpers import play, sonar

SHORE = (
    "click",
    "defusedxml",
    "jinja2",
    "joblib",
    "matplotlib",
    "PIL",
    "pyproj",
    "rich",
    "scipy",
    "shapely",
    "sklearn",
)


@pytest.fixture
def ctl(capsys):
    def call(*args):
        capsys.readouterr()
        return (control.run([str(arg) for arg in args]), *capsys.readouterr())

    return call


@pytest.mark.slow
def test_a_dive_can_be_followed_and_closed_aboard(tmp_path):
    config, environment = tmp_path / "a.toml", environment_without(tmp_path, SHORE)

    def aboard(*args, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "auvdetect", *args], env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    config.write_text("modem_interval_s = 0.1")
    with running_daemon(config=config) as daemon:
        config.write_text(f'events = "{daemon.events}"\nqueries = "{daemon.queries}"')
        environment |= {"AUVDETECT_CONFIG": str(config), "AUVDETECT_SERVICE_STATE": str(daemon.state_dir)}
        best = max(play(daemon, sonar()).contacts, key=lambda contact: contact.score)
        assert "no sonar | mission 1: 4 contacts, 4 unsent | in " in aboard("status")
        assert aboard("listen", "--no-follow", "--topic", "detection").count("detection") == 4
        line = aboard("listen", "--topic", "modem", "--count", "1")
        assert float(re.search(rf"contact {best.id}: ([\d.]+)", line)[1]) == pytest.approx(best.lat, abs=2e-5)
        assert json.loads(aboard("decode", "--json", line.split()[-1]).splitlines()[0])["id"] == best.id
        assert aboard("ack", str(best.id)) == f"acknowledged: {best.id}\n"
        assert aboard("start-mission", "north").split()[-1] == "north"
        assert aboard("missions").splitlines()[1].split()[2:4] == ["4", "4"]
        (tmp_path / "a.toml").write_text(config.read_text() + "\nmodel = 'gone.npz'")
        os.kill(daemon.pid, signal.SIGHUP)
        assert "TROUBLE: the last reload was refused" in aboard("status", status=1)

        next((daemon.state_dir / "missions").iterdir()).rename(tmp_path / "taken.auvj")
        with pytest.warns(InputWarning, match="records 1 to .* are no longer in the journal"):
            assert not list(listener.records_since(daemon.queries, timeout_s=60))
        daemon.stop()
        assert aboard("info").split()[-1] == "north"
        assert "4 detections, 4 contacts" in aboard("info", tmp_path / "taken.auvj")


@pytest.mark.slow
def test_the_tools_use_the_daemons_own_key_where_a_socket_needs_one(tmp_path, ctl):
    make_keys(tmp_path / "auv")
    keys = f'secret_key_file = "auv.key_secret"\nclient_keys = ["{make_keys(tmp_path / "ship")}"]'
    (config := tmp_path / "a.toml").write_text(f'{keys}\nencrypted = ["queries"]')
    with running_daemon(config=config) as daemon:
        play(daemon, sonar(16))
        to = "--config", config, "--events", daemon.events, "--queries", daemon.queries
        status, out, _ = ctl("listen", *to, "--since", 0, "--count", 2, "--format", "jsonl")
        assert (status, [json.loads(line)["seq"] for line in out.splitlines()]) == (0, [1, 2])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "required"),
        (["decode", "zz"], "not hexadecimal"),
        (["decode", "1100"], "checksum"),
        (["info", "absent.auvj"], "absent.auvj: cannot read"),
        (["start-mission", "12"], "dive-12"),
        (["listen", "--count", "0"], "whole number"),
        (["status", "--events", "5561"], "tcp://HOST:PORT"),
        (["status", "--events", "ipc://nobody"], "nothing from a daemon"),
    ],
)
def test_bad_input_is_one_line(ctl, tmp_path, monkeypatch, args, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listener, "PATIENCE_S", 0.05)
    status, out, err = ctl(*args)
    assert (status, out, err.count("\n")) == (2, "", 1) and cause in err


@pytest.mark.slow
def test_listen_outlives_a_reader_that_stalls_behind_a_full_queue(tmp_path):
    with zmq.Context() as context, context.socket(zmq.XPUB) as mock:
        mock.sndhwm, mock.linger, mock.rcvtimeo = 0, 0, 60_000
        endpoint = f"tcp://127.0.0.1:{mock.bind_to_random_port('tcp://127.0.0.1')}"
        options = ["--events", endpoint, "--queries", endpoint, "--topic", "health", "--count", "30000"]
        with subprocess.Popen([sys.executable, "-m", "auvdetect", "listen", *options], stdout=subprocess.PIPE) as child:
            while mock.recv() != b"\x01health":
                pass
            for number in range(30_000):
                mock.send_multipart([b"health", wire.pack("health", {"journal": "a", "last_seq": 0, "swaths": number})])
            time.sleep(13)
            lines = child.communicate(timeout=60)[0].count(b"\n")
    assert (child.returncode, lines) == (0, 30_001)
