"""The command itself, beside a real daemon, with this test as a vehicle on the wire."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import msgpack
import pytest
import zmq

import firmware_sim
from auvdetect.onboard import modem
from auvdetect.onboard.sockets import client
from auvdetect.pilot import main, wire
from auvdetect.pilot.logbook import read_logbook
from firmware_sim.replay_daemon import running_daemon
from tests.onboard.helpers import PATIENCE_S, play
from tests.survey.lanes import LAT, LON, area_file, box

pytestmark = pytest.mark.slow


class Rig:
    """A vehicle that stands still, and takes every route."""

    def __init__(self, folder, daemon, stack):
        self.daemon, self.area, self._stack = daemon, area_file(folder, box(-60, -30, 60, 90)), stack
        (folder / "task.toml").write_text('area = "area.geojson"\nminutes = 30\nmargin_m = 30')
        beside = daemon.events.removesuffix("events")
        self.arguments = [str(folder / "task.toml"), f"--state-dir={daemon.state_dir}"]
        self.arguments += [f"--{name}={beside}{name}" for name in ("events", "queries", "states", "routes", "reports")]
        context = stack.enter_context(zmq.Context())
        self.reports = stack.enter_context(client(context, zmq.PUB, beside + "reports"))
        self.heard = stack.enter_context(client(context, zmq.SUB, beside + "routes", subscribe=b""))
        self.heard.connect(beside + "states")
        self.handed_over, self.routes, self.dropped = False, {}, None

    def start(self):
        process = subprocess.Popen([sys.executable, "-m", "auvdetect.pilot.main", *self.arguments])
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def report(self):
        fields = {"time": time.time(), "lat": LAT, "lon": LON, "heading_deg": 0.0, "handed_over": self.handed_over}
        route = max(self.routes.keys() - {self.dropped}, default=None)
        self.reports.send(msgpack.packb({"v": 1, "type": "vehicle", "route": route, **fields}))

    def wait(self, kind, test=lambda body: True):
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            self.report()
            if self.heard.poll(100):
                body = msgpack.unpackb(self.heard.recv_multipart()[1])
                if body["type"] == "route":
                    self.routes[body["id"]] = body
                if body["type"] == kind and test(body):
                    return body
        raise AssertionError(f"no such {kind} came")


@pytest.fixture
def rig(tmp_path):
    with running_daemon(state_dir=tmp_path / "state") as daemon, ExitStack() as stack:
        yield Rig(tmp_path, daemon, stack)


def test_it_steers_only_when_handed_over_resumes_after_kill_9_and_agrees_with_assess(rig, cli):
    process = rig.start()
    rig.wait("state", lambda state: state["reason"] == "The vehicle has not handed over")
    play(rig.daemon, firmware_sim.simulate(minutes=0.7, pattern="line", heading_deg=0, samples=384, mines_per_km2=4000))
    assert not rig.routes
    rig.handed_over = True
    first = rig.wait("route")
    before = rig.wait("state", lambda state: state["phase"] == "searching" and state["vehicle"]["route"] == 1)
    assert before["route"]["waypoints"] == first["waypoints"] and before["contacts"] and before["area"]

    process.kill()
    process.wait()
    with zmq.Context() as context, client(context, zmq.SUB, rig.daemon.events, subscribe=b"modem") as driver:
        assert driver.poll(PATIENCE_S * 1000)
        told = modem.read(msgpack.unpackb(driver.recv_multipart()[1])["payload"])
    assert told.state["lat"] == pytest.approx(LAT, abs=3e-5) and told.contacts[0]["status"] == "unknown"
    # Like a helm that was starved, the vehicle has dropped its route.
    rig.dropped = first["id"]
    process = rig.start()
    second = rig.wait("route", lambda route: route["id"] != first["id"])
    after = rig.wait("state", lambda state: state["phase"] == "searching" and state["route"]["id"] == second["id"])
    assert second["id"] == 2 and second["waypoints"][-1] == first["waypoints"][-1]
    assert after["time"] + after["time_left_s"] == pytest.approx(before["time"] + before["time_left_s"])
    assert after["contacts"] == before["contacts"]

    rig.handed_over = False
    assert rig.wait("route", lambda route: route["id"] == 3)["waypoints"] == []
    process.terminate()
    assert process.wait(PATIENCE_S) == 0
    [path] = (rig.daemon.state_dir / "pilot").iterdir()
    _, decisions = read_logbook(path)
    assert [one.kind for one in decisions if one.kind != "taken" and not one.intended] == [
        "start",
        "resume",
        "hand-back",
    ]
    assessed = json.loads(cli("assess", rig.daemon.state_dir, "--area", rig.area, "--json")[1])
    assert decisions[-1].clearance == pytest.approx(assessed["clearance"], abs=0.002)
    assert decisions[-1].clearance > 0.05


def test_check_names_what_is_missing_and_sends_no_route(rig, capsys, monkeypatch):
    monkeypatch.setattr(wire, "CHECK_S", 0.5)
    assert main.run([*rig.arguments, "--check"]) == 1
    [failure] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert "no report came from the vehicle" in failure

    monkeypatch.setattr(wire, "CHECK_S", PATIENCE_S)
    poll = wire.WireVehicle.poll
    monkeypatch.setattr(wire.WireVehicle, "poll", lambda vehicle: rig.report() or rig.heard.poll(1) or poll(vehicle))
    rig.handed_over = True
    assert main.run([*rig.arguments, "--check"]) == 0
    assert not rig.heard.poll(0) and not (rig.daemon.state_dir / "pilot").exists()
