"""`auvdetect rehearse`, end to end."""

import csv
import json
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import shapely
import zmq
from PIL import Image

import auvdetect
from auvdetect.errors import InputError, InputWarning
from auvdetect.geometry import Plane
from auvdetect.onboard import listener, wire
from auvdetect.pilot.task import read_task
from auvdetect.polygons import project, unproject
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.folder import MARK, rehearse
from auvdetect.shore.rehearsal.scenario import scenario_for
from benchmarks.pilot.tasks import scenario_of
from firmware_sim.replay_daemon import free_ports

PLANE = Plane(38.42, -9.12)
AREA = shapely.box(0, 0, 70, 60)
CHEAP = ("--samples", 512, "--ping-rate-hz", 10, "--mines-per-km2", 2000)


@pytest.fixture
def task(tmp_path):
    (tmp_path / "area.geojson").write_text(shapely.to_geojson(unproject(AREA, PLANE)))
    (tmp_path / "task.toml").write_text('area = "area.geojson"\nmargin_m = 30\ngoal = 0.9\n')
    return tmp_path / "task.toml"


@pytest.mark.slow
def test_a_rehearsal_clears_its_area_and_leaves_files_that_agree(cli, task, tmp_path):
    status, out, err = cli("rehearse", task, "-o", folder := tmp_path / "out", "--json", "--range-m", 35, *CHEAP)
    assert status == 0, err
    result = json.loads(out)
    assert result["ended"] == "goal" and result["clearance"] >= 0.9

    assessed = json.loads(cli("assess", folder / "state", "--area", tmp_path / "area.geojson", "--json")[1])
    assert assessed["clearance"] == pytest.approx(result["clearance"], abs=0.001)
    swath = next(auvdetect.read(folder / "dive.xtf", swath_pings=100_000))
    assert swath.range_m == 35
    assert result["track_m"] == pytest.approx(swath.pings * 0.15, rel=0.02)
    assert result["minutes"] == pytest.approx(result["track_m"] / 90, rel=0.05)
    assert AREA.buffer(30).covers(project(shapely.LineString(np.column_stack([swath.lon, swath.lat])), PLANE))

    with open(folder / "dive.truth.csv") as stream:
        truth = list(csv.DictReader(stream))
    assert len(truth) == result["mines"] >= result["mines_found"] >= 0.8 * len(truth) > 0
    assert "Simulated dive" in (folder / "report.html").read_text()
    assert Image.open(folder / "track.png").width > 400


@pytest.mark.slow
def test_a_paced_rehearsal_can_be_followed_and_flies_the_same_dive(cli, task, tmp_path):
    task.write_text(task.read_text() + "minutes = 2.5\n")
    events, queries, states = (f"tcp://127.0.0.1:{port}" for port in free_ports(3))
    heard = {"states": []}

    def follow():
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.subscribe(b"state")
            socket.connect(states)
            while socket.poll(60_000):
                heard["states"].append(wire.unpack_event(socket.recv_multipart()[-1]))
                if heard["states"][-1]["outcome"]:
                    break
                heard.setdefault("health", listener.next_health(events))
        heard["records"] = list(listener.records_since(queries, 0))
        try:
            listener.ask(queries, "start_mission")
        except InputError as error:
            heard["refusal"] = str(error)

    command = ("rehearse", task, "-o", tmp_path / "out", "--json", *CHEAP)
    alone = json.loads(cli(*command)[1])
    log = (tmp_path / "out/dive.xtf").read_bytes()
    (follower := threading.Thread(target=follow)).start()
    began = time.monotonic()
    paced = json.loads(cli(*command, "--speed", 40, "--events", events, "--queries", queries, "--states", states)[1])
    follower.join()

    assert time.monotonic() - began >= paced["minutes"] * 60 / 40
    assert paced == alone and (tmp_path / "out/dive.xtf").read_bytes() == log
    assert paced["ended"] == heard["states"][-1]["outcome"] == "time" and paced["minutes"] <= 2.5
    assert heard["health"]["type"] == "health" and "does not take start_mission" in heard["refusal"]
    assert any(record["type"] == "coverage" for record in heard["records"])


@pytest.mark.parametrize("name", ["dive.xtf", "state/journal.auvj", "report.html"])
def test_the_files_of_a_real_dive_are_never_replaced(cli, task, tmp_path, name):
    (real := tmp_path / "out" / name).parent.mkdir(parents=True)
    real.write_text("real")
    status, _, err = cli("rehearse", task, "-o", tmp_path / "out")
    assert status == 2 and "will not be replaced" in err and real.read_text() == "real"


def test_an_earlier_rehearsal_is_not_replaced_while_it_is_the_baseline(task, tmp_path):
    (state := tmp_path / "out/state").mkdir(parents=True)
    (state / MARK).touch()
    scenario = scenario_for(read_task(task))
    with_baseline = replace(scenario.task, settings=replace(scenario.task.settings, baseline=str(state)))
    with pytest.raises(InputError, match="would change the task's baseline"):
        rehearse(replace(scenario, task=with_baseline), tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lat", 38.42], "both lat and lon"),
        (["--current-mps", 1], "at most half"),
        (["--range-m", 5], "range_m"),
        (["--speed", 0], "multiple of real time"),
        (["--events", "tcp://vehicle.invalid:1"], "not a loopback address"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(cli, task, tmp_path, monkeypatch, options, message):
    monkeypatch.delattr("auvdetect.shore.rehearsal.broadcast.Server")  # so that no socket can be opened
    status, _, err = cli("rehearse", task, "-o", tmp_path / "out", *options)
    assert status == 2 and message in err and not (tmp_path / "out").exists()


def test_the_vehicle_is_as_the_task_says_unless_an_option_differs(task):
    task.write_text(task.read_text() + "range_m = 50\nturn_radius_m = 5\n")
    assumed, told = scenario_for(read_task(task)), scenario_for(read_task(task), range_m=20, turn_radius_m=9)
    assert (assumed.settings.range_m, assumed.handling.turn_radius_m, assumed.settings.navigation) == (50, 5, "noisy")
    assert (told.settings.range_m, told.handling.turn_radius_m, told.task.settings.range_m) == (20, 9, 50)


def test_a_larger_drift_gets_more_room_unless_the_task_has_its_own(task):
    with pytest.warns(InputWarning, match="nav_error_m = 7.4"):
        assert scenario_for(read_task(task), drift_m=3).task.water.nav_error_m == 7.4
    task.write_text(task.read_text() + "nav_error_m = 4\n")
    with pytest.warns(InputWarning, match="may leave safe water"):
        assert scenario_for(read_task(task), drift_m=3).task.water.nav_error_m == 4


def test_a_start_outside_safe_water_is_refused_within_a_simulated_minute_or_so(task, tmp_path):
    with Dive(scenario_for(read_task(task), lat=38.43, lon=-9.12), tmp_path / "state") as dive:

        def keep_time():
            assert dive.vehicle.seconds < 90

        with pytest.raises(InputError, match=r"will not start.*inside the operating area"):
            dive.fly(keep_time)


@pytest.mark.slow
def test_faint_ripples_do_not_pass_for_multipath_on_a_long_dive(tmp_path):
    _, scenario = scenario_of(730_006)
    with Dive(scenario, tmp_path) as dive:
        dive.fly()
    assert np.mean([record.pd for record in dive.coverage if record.searched]) > 0.75
