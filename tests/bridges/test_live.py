"""Each bridge as a process, between another party's library and a daemon process."""

import itertools
import json
import os
import re
import tomllib
from contextlib import closing
from pathlib import Path

import imcpy
import pytest
from cyclonedds.qos import Policy

from auvdetect.geometry import distance_m
from auvdetect.onboard.listener import ask
from firmware_sim.replay_daemon import free_ports, running_daemon
from tests.bridges.messages import Ping, dive, steady
from tests.bridges.rig import PATIENCE_S, THRESHOLD, misses_m, rig_of, until
from tests.bridges.vehicles import BlueBoat, Dune, EdgeTech, RosVehicle
from tests.onboard.helpers import assert_accounted, of_type, pings_with, play, sonar

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
DAYS = itertools.count(1)
VEHICLES = {
    "imc-udp": Dune,
    "imc-tcp": lambda: Dune(tcp=True),
    "omniscan": BlueBoat,
    "jsf": EdgeTech,
    "ros2": RosVehicle,
    "ros2-smarc": lambda: RosVehicle(smarc=True),
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """It stays in one mission, though the tests send it dives of different days."""
    config = tmp_path_factory.mktemp("daemon") / "auvdetectd.toml"
    config.write_text("mission_gap_s = 1e8")
    with running_daemon(threshold=THRESHOLD, config=config) as daemon:
        yield daemon


def another_day(swath):
    """So that no test is served by the navigation that an earlier one left in the daemon."""
    return swath.replace(time=swath.time + 86_400 * next(DAYS))


def the_stream(records):
    (stream,) = {one["stream"] for one in of_type(records, "coverage")}
    return stream


@pytest.mark.parametrize("name", VEHICLES)
def test_the_real_log_gives_its_objects_through_each_bridge(name, iver, daemon, tmp_path):
    swath, objects = iver
    with closing(VEHICLES[name]()) as vehicle, rig_of(daemon, vehicle.arguments, tmp_path) as rig:
        vehicle.meet(rig.bridge)
        rig.play(vehicle, dive(another_day(swath), vehicle.late_s))
        records = rig.finish(swath.pings)
    print(name, misses := misses_m(objects, of_type(records, "detection")))
    assert max(misses) <= 1.0
    assert_accounted(records, the_stream(records), swath.pings)
    assert not pings_with(records, "lost pings")


def test_the_real_log_gives_its_objects_while_it_is_being_written(data, iver, daemon, tmp_path):
    swath, objects = iver
    content = (data / "logs" / "scotsman-iver2.xtf").read_bytes()
    with rig_of(daemon, ["follow", tmp_path], tmp_path) as rig, open(tmp_path / "dive.xtf", "wb", 0) as file:
        for at in range(0, len(content), 100_003):
            file.write(content[at : at + 100_003])
            rig.wait_for((at - 200_000) // 4480)
        records = rig.finish(swath.pings)
    print("follow", misses := misses_m(objects, of_type(records, "detection")))
    assert max(misses) <= 0.01


@pytest.mark.parametrize("name", ["imc-udp", "omniscan", "jsf", "ros2"])
def test_every_ping_is_accounted_for_through_each_restart(name, daemon, tmp_path):
    items = dive(another_day(steady(460)))
    starts = {item.number: at for at, item in enumerate(items) if isinstance(item, Ping)} | {460: len(items)}

    def pings(first, stop):
        return items[starts[first] : starts[stop]]

    with closing(VEHICLES[name]()) as vehicle, rig_of(daemon, vehicle.arguments, tmp_path) as rig:
        vehicle.meet(rig.bridge)
        rig.play(vehicle, pings(0, 101))
        rig.wait_for(101)
        until(lambda: saved(tmp_path))
        rig.bridge.kill()
        rig.bridge.start()
        vehicle.meet(rig.bridge)
        rig.play(vehicle, pings(160, 221))
        rig.wait_for(221)
        vehicle.leave()
        vehicle.come_back()
        vehicle.meet(rig.bridge)
        rig.play(vehicle, pings(260, 321))
        rig.wait_for(321)
        daemon.kill()
        for item in pings(321, 345):
            vehicle.send(item)
        daemon.start()
        rig.play(vehicle, pings(345, 460))
        records = rig.finish(460)
    assert_accounted(records, the_stream(records), 460)
    crashed = pings_with(records, "crash")
    assert pings_with(records, "lost pings") - crashed == {*range(101, 160), *range(221, 260)} - crashed
    assert crashed and max(crashed) < 321
    late = [one for one in of_type(records, "coverage") if one["first_ping"] + one["pings"] > 330]
    assert late and all(one["outline"] for one in late)


def saved(folder):
    """Whether the bridge has noted its ping rate, which it does within two seconds."""
    states = [json.loads(path.read_text()) for path in folder.glob("state/bridges/*.json")]
    return any(numbering["period_s"] for state in states for numbering in state["numberings"])


def test_a_followed_folder_is_sent_once_through_each_restart(daemon, tmp_path, cli):
    assert cli("simulate", "-o", tmp_path / "made.xtf", "--minutes", 0.3, "--samples", 256)[0] == 0
    content, folder = (tmp_path / "made.xtf").read_bytes(), tmp_path / "logs"
    folder.mkdir()
    size = 256 + 2 * (64 + 512)
    total = (len(content) - 1024) // size

    def grow(name, pings, more=0):
        with open(folder / name, "ab") as file:
            file.write(content[file.tell() : 1024 + pings * size + more])

    def place():
        states = [json.loads(path.read_text())["logs"] for path in tmp_path.glob("state/bridges/*.json")]
        return max((log[4][2] for state in states for log in state.values() if log[4]), default=0)

    with rig_of(daemon, ["follow", folder], tmp_path) as rig:
        grow("line1.xtf", 70, 500)
        until(lambda: place() == 70)
        rig.bridge.kill()
        grow("line1.xtf", 120, 90)
        rig.bridge.start()
        rig.wait_for(120)
        rig.bridge.stop()
        rig.bridge.start()
        daemon.kill()
        grow("line1.xtf", 200, 700)  # The logger dies in the middle of a ping, and begins a new file.
        grow("line2.xtf", total)
        daemon.start()
        records = rig.finish(total)
    one, two = sorted({record["stream"] for record in of_type(records, "coverage")})
    assert_accounted(records, one, 200)
    assert_accounted(records, two, total)
    assert not pings_with(records, "lost pings")
    assert {receipt["status"] for receipt in rig.receipts} == {"done"}


def test_the_contacts_of_this_mission_go_back_to_dune_as_log_book_entries(daemon, tmp_path):
    earlier = {one.id for one in play(daemon, sonar(16, stream="earlier")).contacts}
    ask(daemon.queries, "start_mission", timeout_s=PATIENCE_S)
    before = {one.id for one in play(daemon, sonar(16, stream="before")).contacts}
    with closing(Dune()) as vehicle, rig_of(daemon, vehicle.arguments, tmp_path) as rig:
        vehicle.meet(rig.bridge)
        rig.play(vehicle, dive(elsewhere(1)))
        contact, texts, kinds = until(lambda: rig.records("contact"))[0], {}, set()

        def came():
            for one in map(imcpy.Packet.deserialize, vehicle.udp.waiting()):
                kinds.add(type(one))
                if isinstance(one, imcpy.LogBookEntry):
                    texts[int(one.text.split()[1])] = one.text
            return texts.get(contact["id"])

        text = until(came)
        rig.bridge.stop()
    assert kinds == {imcpy.Announce, imcpy.LogBookEntry}
    assert earlier and before and before <= texts.keys() and not (earlier - before) & texts.keys()
    assert len(texts) <= len({one["id"] for one in rig.records("contact")}) + len(before)
    lat, lon = map(float, re.search(r"at (\S+), (\S+),", text).groups())
    assert distance_m(lat, lon, contact["lat"], contact["lon"]) < 1 and f"depth {contact['depth_m']:.1f} m" in text


def elsewhere(number):
    swath = steady(320, 1024)
    return another_day(swath.replace(lat=swath.lat + number))


def test_contacts_and_health_go_back_to_ros_in_standard_types(daemon, tmp_path):
    with closing(RosVehicle()) as vehicle, rig_of(daemon, vehicle.arguments, tmp_path) as rig:
        vehicle.meet(rig.bridge)
        health = vehicle.subscribe("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        rig.play(vehicle, dive(elsewhere(2)))
        contact = until(lambda: rig.records("contact"))[0]
        # These come late, and get what was published before.
        fixes = vehicle.subscribe("/auvdetect/contacts", "sensor_msgs/msg/NavSatFix", Policy.Durability.TransientLocal)
        texts = vehicle.subscribe("/auvdetect/contact_records", "std_msgs/msg/String", Policy.Durability.TransientLocal)
        fix = until(lambda: [one for one in fixes.take(999) if one.header.frame_id == f"contact_{contact['id']}"])[0]
        text = until(lambda: [one for one in texts.take(999) if json.loads(one.data)["id"] == contact["id"]])[0]
        status = until(lambda: [one.status[0] for one in health.take(99) if one.status[0].level == 0])[0]
        rig.bridge.stop()
    assert distance_m(fix.latitude, fix.longitude, contact["lat"], contact["lon"]) < 1
    assert json.loads(text.data)["lat"] == pytest.approx(contact["lat"], abs=1e-5)
    assert {"lost_pings", "bridge_pings"} <= {pair.key for pair in status.values}


def test_rival_topics_are_listed_with_the_option_that_chooses(daemon, tmp_path):
    with closing(RosVehicle()) as vehicle:
        vehicle.advertise("/ship/fix", "sensor_msgs/msg/NavSatFix")
        with rig_of(daemon, vehicle.arguments, tmp_path) as rig:
            assert "/gps/fix, /ship/fix; choose with --topic" in until(
                lambda: "--topic" in rig.bridge.log() and rig.bridge.log()
            )


@pytest.mark.parametrize("name", ["follow", "jsf", "imc", "ros2", "omniscan"])
def test_each_recipe_in_the_guide_works_with_replay_standing_in(name, daemon, tmp_path, cli, monkeypatch):
    """The guide's own config and command, but with ports and a domain that are free."""
    section = re.search(rf"(?ms)^```toml\n(bridge = \"{name}\".*?)^```.*?^auvdetect (replay [^\n#]*)", guide())
    text = f"{section[1]}\0{section[2]}".replace("/data/sonar", str(tmp_path / "sonar"))
    for usual, port in zip(("1701", "6006", "51200", "51201", "14560", "10110"), free_ports(6), strict=True):
        text = text.replace(usual, str(port))
    config, command = re.sub(r"(domain = |--at )0\b", rf"\g<1>{1 + os.getpid() % 8}", text).split("\0")
    assert tomllib.loads(section[1]) == tomllib.loads((ROOT / "deploy" / "bridges" / f"{name}.toml").read_text())
    monkeypatch.chdir(tmp_path)
    Path("bridge.toml").write_text(config)
    assert cli("simulate", "-o", "dive.xtf", "--minutes", 0.1, "--samples", 256, "--seed", len(name))[0] == 0
    with rig_of(daemon, ["--config", "bridge.toml"], tmp_path) as rig:
        until(lambda: "udp:" not in config or ": open" in rig.bridge.log())
        status, out, err = cli(*command.split(), "--speed", 4, "--json")
        assert status == 0, err
        records = rig.finish(pings := json.loads(out)["pings"])
    assert_accounted(records, the_stream(records), pings)
    assert any(one["searched"] and one["outline"] for one in of_type(records, "coverage"))


def guide():
    return (ROOT / "docs" / "integrator.md").read_text()
