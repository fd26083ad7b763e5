"""The bridges in this process: what they make of their bytes, what they send, and what a check shows."""

import itertools
import json
import operator
import os
import re
import select
import shutil
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import reduce
from pathlib import Path

import imcpy
import numpy as np
import pytest
from brping import PingMessage
from cyclonedds.domain import DomainParticipant
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from auvdetect import InputError, Swath
from auvdetect.bridges import check, dds, loopback, main
from auvdetect.bridges.feeds import Feeds
from auvdetect.bridges.links import Link
from auvdetect.bridges.settings import BRIDGES, SETTINGS, Settings, names_for
from auvdetect.bridges.state import State
from auvdetect.formats.logs.vehicles.clocks import DeviceClock, PingClock
from auvdetect.formats.logs.vehicles.numbering import Numbering
from auvdetect.formats.logs.vehicles.pings import Ping as DecodedPing
from auvdetect.formats.logs.vehicles.pings import swaths_of
from auvdetect.formats.logs.vehicles.ros2 import Ros2
from auvdetect.formats.logs.vehicles.topics import choose_topics
from auvdetect.formats.nmea import Nmea
from auvdetect.formats.options import ReadOptions
from auvdetect.navigation.merging import Interpolator, Navigation
from auvdetect.onboard import wire
from firmware_sim.replay_daemon import free_ports
from firmware_sim.world import writers
from tests.bridges import messages, vehicles
from tests.bridges.messages import START, Fix, Ping, dive, mutated, steady
from tests.bridges.rig import until

ROOT = Path(__file__).parents[2]


def sources_of(*arguments, state=None):
    return Feeds(main.parse(list(map(str, arguments)))[0], state or State())


def read_until(sources, test):
    found = []
    until(lambda: found.extend(sources.read(0.005)) or test(found))
    return found


def swaths_in(found):
    return [one for one in found if isinstance(one, Swath)]


def count(found):
    return sum(map(len, swaths_in(found)))


@contextmanager
def fed(monkeypatch, *arguments):
    """A bridge whose links open nothing, and a function that has one of them receive these bytes."""
    waiting = {}
    monkeypatch.setattr(Link, "read", lambda link: waiting.pop(link, []))
    with sources_of(*arguments) as sources:
        links = [link for source in sources.all for link in source.links]

        def feed(data, link=0, last=False):
            waiting[links[link]] = [(data, False), *[(b"", True)] * last]
            return sources.read(0)

        yield feed


def ping_checksum(frame):
    return frame[:-2] + (sum(frame[:-2]) % 65_536).to_bytes(2, "little")


def nmea_checksums(text):
    bodies = [line[1:].rpartition(b"*")[0] for line in text.splitlines()]
    return b"".join(b"$%s*%02X\r\n" % (body, reduce(operator.xor, body, 0)) for body in bodies)


def extreme_mavlink(fix, rng):
    link, sent = messages.mavlink.MAVLink(None, 1, 1), messages.mavlink_messages(fix)
    sent[1].time_boot_ms, sent[1].lat, sent[1].hdg = (int(rng.integers(top)) for top in (2**32, 2**31, 2**16))
    sent.append(messages.mavlink.MAVLink_attitude_message(0, 0, 0, rng.choice([np.nan, np.inf, 1e38]), 0, 0, 0))
    return b"".join(message.pack(link) for message in sent)


# The arguments, the kind of item, its encoder, and how to give a mutated message a checksum that holds.
PROTOCOLS = {
    "imc": (["imc", "127.0.0.1"], tuple, messages.imc, lambda data: messages.with_crc(data[:-2])),
    "omniscan": (["omniscan", "127.0.0.1"], Ping, lambda ping: messages.profile(ping, 0), ping_checksum),
    "jsf": (["jsf", "127.0.0.1", "--share-navigation"], Ping, vehicles.jsf, bytes),
    "nmea": (["nmea", "tcp:127.0.0.1:1"], Fix, messages.nmea, nmea_checksums),
    "nmea-own": (["nmea", "tcp:127.0.0.1:1", "--clock", "own"], Fix, messages.nmea, nmea_checksums),
    "mavlink": (["mavlink", "tcp:127.0.0.1:1"], Fix, messages.mavlink_bytes, None),
}


def assert_the_daemon_takes(found):
    interpolator = Interpolator()
    for message in map(wire.decode, map(wire.encode, found)):
        (interpolator.add if isinstance(message, Navigation) else interpolator.fill)(message)


@pytest.mark.slow
@pytest.mark.filterwarnings("error", "ignore::auvdetect.InputWarning")
@pytest.mark.parametrize("name", PROTOCOLS)
def test_mutated_bytes_stop_no_bridge_and_sound_ones_then_pass(name, monkeypatch):
    arguments, kind, encode, mend = PROTOCOLS[name]
    items = [item for item in dive(steady(128, 128)) if isinstance(item, kind)]
    sound = list(map(encode, items))
    for seed in range(12):
        rng, found = np.random.default_rng(seed), []
        with fed(monkeypatch, *arguments) as feed:
            for item, data in zip(items[:60], sound, strict=False):
                if (luck := rng.random()) < 0.4:
                    data = mend(mutated(data, rng, 280, resize=False)) if mend else extreme_mavlink(item, rng)
                found += feed(mutated(data, rng) if luck > 0.8 else data)
            found += feed(b"", last=True)
            after = feed(b"".join(sound))
        assert_the_daemon_takes(found + after)
        assert after, seed
        ends = [(swath.first_ping, swath.first_ping + swath.pings) for swath in swaths_in(found + after)]
        assert all(one[1] <= other[0] for one, other in itertools.pairwise(ends)), seed


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("smarc", [False, True])
def test_mutated_ros_messages_stop_no_bridge(smarc):
    sound = [one for item in dive(steady(32, 128)) for one in messages.ros_messages(item, smarc)]
    options, pings = ReadOptions(datum="50,-4"), 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        decoder = Ros2(options, choose_topics({topic: kind for topic, kind, _ in sound}, ()))
        sent = [(topic, kind, mutated(data, rng, 130) if rng.random() < 0.4 else data) for topic, kind, data in sound]
        items = [item for message in sent for item in decoder.decode(*message, START)] + decoder.flush()
        swaths = list(swaths_of([item for item in items if isinstance(item, DecodedPing)], "s", options))
        assert_the_daemon_takes([item for item in items if isinstance(item, Navigation)] + swaths)
        pings += count(swaths)
    assert pings > 300


@pytest.mark.parametrize("name", ["imc", "omniscan"])
def test_frames_may_be_cut_anywhere_and_a_damaged_one_costs_only_itself(name, monkeypatch):
    arguments, _, encode, _ = PROTOCOLS[name]
    frames = [encode(item) for item in dive(steady()) if isinstance(item, Ping)]
    frames[50] = frames[50][:99] + frames[50][120:]
    data = b"".join(frames)
    with fed(monkeypatch, *arguments) as feed:
        found = swaths_in(one for at in range(0, len(data), 97) for one in feed(data[at : at + 97]))
    assert [one.first_ping + row for one in found for row in range(one.pings)] == [n for n in range(128) if n != 50]


def test_a_jsf_stream_with_no_clock_is_timed_by_its_arrival_and_numbered_by_its_counter(monkeypatch):
    pings = [item._replace(time=0.0) for item in dive(steady()) if isinstance(item, Ping) and item.number != 90]
    with fed(monkeypatch, "jsf", "127.0.0.1") as feed:
        found = [one for ping in pings for one in feed(vehicles.jsf(ping))]
    assert [one.first_ping + row for one in found for row in range(one.pings)] == [ping.number for ping in pings]
    assert found[-1].time[-1] == pytest.approx(time.time(), abs=30)


def test_two_omniscans_that_claim_one_side_are_not_mixed(monkeypatch):
    pings = [item for item in dive(steady()) if isinstance(item, Ping)]
    bare, sided = ["127.0.0.1:1", "127.0.0.1:2"], ["--port-side=127.0.0.1:1", "--starboard-side=127.0.0.1:2"]
    for arguments, sides in ((bare, [True, False]), (sided, [True, True])):
        with fed(monkeypatch, "omniscan", *arguments) as feed:
            found = [one for ping in pings for link in (0, 1) for one in feed(messages.profile(ping, 0), link)]
        assert count(found) == 128 and [found[-1].port is not None, found[-1].starboard is not None] == sides


@pytest.mark.parametrize("start", [False, True])
def test_an_omniscan_is_sent_nothing_unless_the_settings_say_so(start):
    with closing(vehicles.Server()) as server:
        with sources_of("omniscan", server.address, *["--start-pinging", "--range-m", 25] * start) as sources:
            read_until(sources, lambda _: sources.sonar.links[0].opened)
        server.accept()
        sent = server.received()
    commands = [PingMessage(msg_data=sent[at : at + 46]) for at in range(0, len(sent), 46)]
    assert all(command.verify_checksum() for command in commands)
    assert [(one.name, one.length_mm, one.msec_per_ping, one.num_results, one.enable) for one in commands] == [
        ("os_ping_params", 25_000, 50, 1200, enable) for enable in (1, 0) if start
    ]


@pytest.mark.parametrize("start", [False, True])
def test_an_edgetech_is_sent_nothing_unless_the_settings_say_so(start):
    with closing(vehicles.Server()) as data, closing(vehicles.Server()) as commands:
        options = ["--command-port", commands.port, *["--start-pinging", "--range-m", 50] * start]
        with sources_of("jsf", data.address, *options) as sources:
            read_until(sources, lambda _: all(link.opened for link in sources.sonar.links))
        data.accept()
        assert data.received() == b"" and bool(select.select([commands.listener], [], [], 0)[0]) == start
        if start:
            commands.accept()
            sent, found = commands.received(), []
            while sent:
                kind, command, subsystem, channel, size = struct.unpack_from("<4xH3B3xI", sent)
                found.append((kind, command, subsystem, channel, int.from_bytes(sent[16 : 16 + size], "little")))
                sent = sent[16 + size :]
            assert found == [
                (125, 0, 21, 0, 0), (128, 0, 21, 0, 50_000), (128, 1, 21, 0, 0), (83, 0, 21, 0, 1), (83, 0, 21, 1, 1),
                (120, 0, 21, 0, 1), (120, 0, 21, 0, 0),
            ]  # fmt: skip


@pytest.mark.parametrize(
    ("answer", "trouble"),
    [((128, 2, 50_000), None), ((128, 2, 35_000), "35 m, not 50 m"), ((125, 3, 0), "refuses"), ((22, 2, 0), "not say")],
)
def test_an_edgetechs_range_is_read_back(answer, trouble, monkeypatch):
    monkeypatch.setattr("auvdetect.bridges.edgetech._ANSWER_S", 0.0)
    with closing(vehicles.Server()) as data, closing(vehicles.Server()) as commands:
        options = ["--command-port", commands.port, "--start-pinging", "--range-m", 50]
        with sources_of("jsf", data.address, *options) as sources:
            read_until(sources, lambda _: sources.troubles())
            commands.accept()
            reply = struct.pack("<HBBHBB4xII", 0x1601, 13, 0, *answer[:2], 21, 4, answer[2])
            for part, received in ((reply[:9], 9), (reply[9:], 20)):
                commands.send(part)
                read_until(sources, lambda _, received=received: sources.sonar.links[1].received == received)
            assert trouble in sources.troubles()[0] if trouble else sources.troubles() == []


@pytest.mark.parametrize("tcp", [False, True])
def test_dune_hears_an_announce_before_a_contact_and_never_a_target(tcp):
    with closing(vehicles.Dune(tcp)) as dune:
        with sources_of(*dune.arguments) as sources:
            read_until(sources, lambda _: sources.sonar.links[0].opened)
            for server in dune.servers:
                server.accept()
            dune.send(dive(steady())[0])
            read_until(sources, bool)
            assert sources.sonar.publish_contact({"id": 7, "lat": 41.5, "lon": -8.25, "position_error_m": 3.14})
        data = dune.link.received() if tcp else b"".join(dune.udp.waiting())
        discovered = [type(imcpy.Packet.deserialize(one)) for one in dune.discovery.waiting()]
    announce = imcpy.Packet.deserialize(data)
    entry = imcpy.Packet.deserialize(data[len(imcpy.Packet.serialize(announce)) :])
    assert (announce.sys_name, announce.sys_type) == ("auvdetect-40de", imcpy.SystemType.MOBILESENSOR)
    assert (entry.src, entry.text) == (announce.src, "contact 7 at 41.500000, -8.250000, within 3.1 m")
    assert discovered == ([] if tcp else [imcpy.Announce])


def test_a_serial_line_that_is_missing_or_goes_is_a_trouble_and_no_error(tmp_path):
    ours, theirs = os.openpty()
    with sources_of("nmea", f"serial:{tmp_path}/line") as feeds:
        link = feeds.all[0].links[0]
        assert link.read() == [] and "no such file" in link.trouble
    with sources_of("nmea", f"serial:{os.ttyname(theirs)}") as feeds:
        link = feeds.all[0].links[0]
        assert link.read() == [] and link.fileno() is not None
        os.close(ours), os.close(theirs)
        assert link.read() == [(b"", True)] and link.fileno() is None and link.trouble


def test_nmea_comes_over_a_serial_line():
    ours, theirs = os.openpty()
    fix = Fix(START, -33.5, 151.25, 271.5, 12.5, 1.5)
    with sources_of("nmea", f"serial:{os.ttyname(theirs)}:9600", "--declination-deg", 2) as sources:
        sources.read(0)
        os.write(ours, messages.nmea(fix))
        found = read_until(sources, lambda found: len(found) == 3)
    os.close(ours), os.close(theirs)
    values = {name: value for message in found for name, value in message.quantities().items()}
    expected = {"position": (-33.5, 151.25), "heading_deg": (273.5,), "altitude_m": (12.5,), "speed_mps": (1.5,)}
    assert values == {name: pytest.approx(value, abs=0.01) for name, value in expected.items()}


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("GNGGA,123519,4807.038,N,01131.000,W,1,08,0.9,545.4,M,46.9,M,,", {"position": (48.1173, -11.516667)}),
        ("GPGGA,123519,4807.038,N,01131.000,W,0,00,,,M,,M,,", None),
        ("GPRMC,123519,V,4807.038,N,01131.000,E,1.0,84.4,230394,,", None),
        ("GPGLL,4916.45,S,12311.12,E,225444,A", {"position": (-49.274167, 123.185333)}),
        ("GPGLL,4976.45,S,12311.12,E,225444,A", None),
        ("HCHDG,98.3,1.0,E,12.6,W", {"heading_deg": (86.7,)}),
        ("INTHS,77.5,V", None),
        ("GPVTG,54.7,T,34.4,M,3.6,N,6.7,K", {"speed_mps": (1.852,)}),
        ("SDDPT,6.5,0.4", {"altitude_m": (6.5,)}),
    ],
)
def test_nmea_sentences(sentence, expected):
    line, nmea = nmea_checksums(f"${sentence}*".encode()), Nmea()
    found = [message.quantities() for message in nmea.feed(line)]
    assert found == ([{name: pytest.approx(value) for name, value in expected.items()}] if expected else [])
    assert nmea.feed(line.replace(b",", b",1", 1) + line[:-6] + b"\r\n") == []


@pytest.mark.parametrize("compass", ["HCHDG,105.0,,,,", "HCHDG,100.0,,,5.0,E", "HEHDG,105.0,,,,"])
@pytest.mark.parametrize("gyro_first", [False, True])
def test_nmea_talkers_are_not_mixed_and_a_gyro_comes_before_a_compass(compass, gyro_first):
    fixes = (
        "INGGA,120000,5000.0000,N,00400.0000,W,6,00,1,0,M,,M,,",
        "GPGGA,120000,5000.0020,N,00400.0000,W,1,08,1,0,M,,M,,",
    )
    nmea, navigation = Nmea(), Interpolator()
    for step in range(80):
        sentences = [fixes[step % 2], compass if (step + gyro_first) % 2 == 0 or step > 40 else "HEHDT,90.0,T"]
        for message in nmea.feed(nmea_checksums("\n".join(f"${one}*" for one in sentences).encode())):
            navigation.add(message._replace(time=100 + step / 4))
    swath = navigation.fill(steady().replace(time=101 + np.arange(128) / 8, lat=None, lon=None, heading_deg=None))
    assert set(swath.lat) == {50} and set(swath.heading_deg[:64]) == {90}
    # When the gyro fails, only a compass that states its variation stands in.
    assert swath.heading_deg[-1] == pytest.approx(105 if compass.endswith("E") else np.nan, nan_ok=True)


def test_a_magnetic_heading_with_no_declination_is_a_trouble(monkeypatch):
    monkeypatch.setattr(Link, "read", lambda _: [(nmea_checksums(b"$HCHDG,105.0,,,,*"), False)])
    for options, troubles in (([], 1), (["--declination-deg", -15], 0)):
        with sources_of("nmea", "tcp:127.0.0.1:1", *options) as sources:
            assert sources.read(0)[0].heading_deg == 90 + 15 * troubles and len(sources.troubles()) == troubles


@pytest.mark.parametrize("stalled", [0, 1])
@pytest.mark.parametrize("stall", [range(0, 4), range(0, 70), range(30, 190)], ids=str)
def test_an_omniscan_that_stalls_and_then_delivers_loses_no_ping(stalled, stall, monkeypatch):
    truth, found, held = steady(400, 128), [], b""
    with fed(monkeypatch, "omniscan", "127.0.0.1:1", "127.0.0.1:2") as feed:
        for ping in (item for item in dive(truth) if isinstance(item, Ping)):
            monkeypatch.setattr(time, "time", lambda ping=ping: ping.time + 0.002)
            found += feed(messages.profile(ping, 1 - stalled), 1 - stalled)
            held += messages.profile(ping, stalled)
            if ping.number not in stall:
                monkeypatch.setattr(time, "time", lambda ping=ping: ping.time + 0.045 * (ping.number < 9) + 0.003)
                found, held = found + feed(held, stalled), b""
    assert [one.first_ping + row for one in found for row in range(one.pings)] == list(range(400))
    for side in ("port", "starboard"):
        assert np.allclose(np.concatenate([getattr(one, side) for one in found]), getattr(truth, side), 2e-4, 1)


def test_mavlink_follows_the_chosen_vehicle(monkeypatch):
    fix = Fix(START, 50, -4, 90, 5, 1)
    with fed(monkeypatch, "mavlink", "tcp:127.0.0.1:1", "--system", 2) as feed:
        found = feed(messages.mavlink_bytes(fix._replace(lat=10), 1) + messages.mavlink_bytes(fix, 2))
    assert [one.lat for one in found if one.lat] == [50]


def test_a_device_clock_is_placed_by_its_least_delay():
    rng, clock, errors = np.random.default_rng(0), DeviceClock(), []
    for step in range(3000):
        true, boot = START + step / 5, (step % 2000) / 5 * 1.0001  # It drifts, and restarts.
        errors.append(clock.place([Navigation(boot, heading_deg=1)], true + rng.exponential(0.1))[0].time - true)
    assert np.abs(errors[50:2000] + errors[2050:]).max() < 0.02


def test_a_sonars_clock_keeps_its_intervals_and_settles_on_true_time():
    rng, clock = np.random.default_rng(0), PingClock(0.05)
    delays = [0.2, *rng.exponential(0.01, 399)]
    times = np.array([clock.times_of([step / 20], START + step / 20 + delays[step])[0] for step in range(400)])
    assert np.diff(times) == pytest.approx(0.05, abs=0.006)
    assert times[200:] == pytest.approx(START + np.arange(200, 400) / 20, abs=0.005, rel=0)


@pytest.mark.parametrize(
    ("times", "extra"),
    [
        (np.arange(500) / 20 + np.random.default_rng(0).uniform(0, 0.03, 500), 0),
        (np.arange(500) // 4 / 5 + np.arange(500) % 4 * 1e-4, 5),
        (np.r_[np.arange(100) / 20, 5 + np.arange(400) / 10], 5),
        (np.r_[np.arange(100) / 20, 4000 + np.arange(200) / 20, np.arange(200) / 20], 0),
    ],
    ids=["jitter", "bursts", "slower", "clock set"],
)
def test_uneven_times_are_not_taken_for_lost_pings(times, extra):
    numbering = Numbering()
    assert 499 <= [numbering.next(time) for time in times][-1] <= 499 + extra


def xtf(swath):
    settings = vehicles.writer_settings()
    return writers.xtf_header(settings) + b"".join(writers.xtf_pings(swath, settings))


class Confirming:
    backlog_bytes = 0

    def is_settled(self, ticket):
        return True


def follow(path, state_file, pings, *options):
    """Runs a bridge until it has given so many pings, and long enough to give any more."""
    with State(state_file) as state, sources_of("follow", path, *options, state=state) as sources:
        found, deadline = read_until(sources, lambda found: count(found) >= pings), time.monotonic() + 0.9
        found += read_until(sources, lambda _: time.monotonic() > deadline)
        sources.sonar.sent(Confirming(), 0)
    return [(one.stream.partition("@")[0], one.first_ping + row) for one in swaths_in(found) for row in range(len(one))]


@pytest.mark.slow
def test_a_log_is_known_when_renamed_and_new_when_replaced(tmp_path):
    first, second = (xtf(steady().part(0, 64).replace(time=steady().time[:64] + day)) for day in (0, 9e4))
    (logs := tmp_path / "logs").mkdir()
    (logs / "a.xtf").write_bytes(first)
    (logs / "notes.xtf").write_text("not a log\n" * 999)
    assert follow(logs, tmp_path / "s.json", 64) == [("a.xtf", ping) for ping in range(64)]
    (logs / "a.xtf").rename(logs / "B.XTF")
    (logs / "a.xtf").write_bytes(second)
    assert follow(logs, tmp_path / "s.json", 64) == [("a.xtf", ping) for ping in range(64)]
    assert len(follow(logs, tmp_path / "other.json", 64, "--skip-existing")) == 64


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::auvdetect.InputWarning")
def test_a_followed_jsf_log_resumes_between_the_sides_of_a_ping(tmp_path):
    data = b"".join(vehicles.jsf(item) for item in dive(steady()) if isinstance(item, Ping))
    (log := tmp_path / "Data.jsf").write_bytes(data[: len(data) // 128 * 101 // 2])
    sent = follow(log, tmp_path / "s.json", 50)
    log.write_bytes(data)
    assert sent + follow(log, tmp_path / "s.json", 78) == [("Data.jsf", ping) for ping in range(128)]


@pytest.fixture
def hurried(monkeypatch):
    for name in ("_QUIET_S", "LAYOUT_WAIT_S", "_SCAN_EVERY_S"):
        monkeypatch.setattr(f"auvdetect.bridges.follow.{name}", 0.0)


@pytest.mark.parametrize("whole_folder", [False, True])
@pytest.mark.parametrize("how", ["renamed", "copied", "twice", "deleted"])
def test_a_log_that_rotated_while_follow_was_down_is_read_or_recorded_as_lost(how, whole_folder, hurried, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    log, truth = logs / "now.xtf", steady(320, 128)

    def run():
        with (
            State(tmp_path / "s.json") as state,
            sources_of("follow", logs if whole_folder else log, state=state) as feeds,
        ):
            found = [message for _ in range(12) for message in feeds.read(0)]
            feeds.sonar.sent(Confirming(), 0)
            return found, feeds.troubles()

    log.write_bytes(xtf(truth.part(0, 64)))
    (stream,) = {one.stream for one in run()[0]}
    log.write_bytes(xtf(truth.part(0, 160 if how == "twice" else 256)))
    if how == "copied":
        shutil.copy(log, logs / "now.xtf.1")
    else:
        log.unlink() if how == "deleted" else log.rename(logs / "now.xtf.2")
    if how == "twice":
        (logs / "now.xtf.1").write_bytes(xtf(truth.part(160, 256)))
    log.write_bytes(xtf(truth.part(256, 320)))
    os.utime(log, (time.time() + 1,) * 2)
    found, troubles = run()
    times = np.concatenate([one.time for one in swaths_in(found)])
    assert times == pytest.approx(truth.time[256 if how == "deleted" else 64 :], abs=0.011, rel=0)
    assert found[0].stream == stream and bool(troubles) == (how == "deleted")
    assert found[0] == wire.End(stream, 256) if how == "deleted" else found[0].first_ping == 64
    assert run() == ([], [])


def test_a_state_of_version_1_is_taken_up_and_a_later_one_refused(tmp_path, monkeypatch):
    saved = json.loads((ROOT / "tests/bridges/state-v1.json").read_text())
    (path := tmp_path / "s.json").write_text(json.dumps(saved | {"time": time.time()}))
    monkeypatch.setattr(Link, "read", lambda _: [(messages.imc(dive(steady())[-2]), False)])
    with State(path) as state, sources_of("imc", "127.0.0.1", state=state) as sources:
        (swath,) = swaths_in(sources.read(0))
        with pytest.raises(InputError, match="running already"):
            State(path)
    assert (swath.stream, swath.first_ping) == (saved["stream"], 1127)
    path.write_text('{"version": 2}')
    with pytest.raises(InputError, match="later release"):
        State(path)


def checked(swath, navigation=lambda fix: fix):
    watch = check.Watch()
    for item in dive(swath, late_s=0.3):
        if isinstance(item, Fix):
            watch.add(Navigation(*navigation(item)))
        else:
            sides = {"port": item.port[None], "starboard": item.starboard[None]}
            watch.add(Swath(first_ping=item.number, time=item.time, range_m=item.range_m, **sides))
    return check.assess(watch, swath.time[-1] - swath.time[0])


def test_a_check_of_the_real_log_shows_its_figures_and_no_problem(iver):
    report = checked(iver[0].part(220, 460))
    assert report["problems"] == [] and report["sides"] == ["port", "starboard"]
    assert (report["ping_rate_hz"], report["navigation_age_s"]) == pytest.approx((9, 0.4), rel=0.15)
    assert report["tracked_bottom_m"]["port"] == pytest.approx(report["altitude_m"], rel=0.25)
    assert "No problem found." in check.as_text(report | {"sources": {}})


@pytest.mark.parametrize(
    ("echoes", "navigation", "problem"),
    [
        (lambda swath: {"port": swath.port[:, ::-1]}, {}, "--port-order"),
        (lambda swath: {"starboard": swath.port}, {}, "the same samples"),
        (lambda swath: {"range_m": 2 * swath.range_m}, {}, "altitude does not match"),
        (lambda swath: {"altitude_m": swath.altitude_m / 0.3048}, {}, "altitude does not match"),
        (lambda swath: {"heading_deg": 90 - swath.heading_deg}, {}, "off the course"),
        (lambda swath: {}, {"time": 5.0}, "--clock"),
        (lambda swath: {}, {"lat": None}, "no position"),
    ],
)
def test_a_check_shows_each_wiring_mistake(iver, echoes, navigation, problem):
    swath = iver[0].part(220, 460)
    problems = checked(swath.replace(**echoes(swath)), lambda fix: fix._replace(**navigation))["problems"]
    assert any(problem in text for text in problems), problems


def test_a_check_needs_no_daemon_and_fails_when_nothing_comes(tmp_path, capsys):
    (tmp_path / "a.xtf").write_bytes(xtf(steady()))
    assert main.main(["follow", str(tmp_path), "--check", "--check-s", "1.5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["range_m"] == 30
    assert main.main(["--check", "imc", f"udp:{free_ports(1)[0]}", "--check-s", "0.1"]) == 1
    assert "PROBLEM: no ping came" in capsys.readouterr().out
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        ("", None, "name a bridge"),
        ("jsf", None, "needs one address"),
        ("jsf 127.0.0.1:99999", None, "must be HOST[:PORT]"),
        ("imc 6002", None, "udp:[HOST:]PORT"),
        ("nmea serial:/nowhere:1234", None, "not a baud rate"),
        ("omniscan 127.0.0.1 --start-pinging", None, "needs range_m"),
        ("ros2 --datum 91,0", None, "--datum 91,0"),
        ("follow x --topic y", None, "--topic is not an option of the follow bridge"),
        ("follow x y", None, "unrecognized argument: y"),
        ("follow x --swaths 5560", None, "--swaths must be tcp://"),
        ("", 'bridge = "imc"\nadress = "x"', "line 2: unknown key 'adress'; did you mean address?"),
        ("", 'bridge = "imc"\npath = "x"', "path is not a setting of the imc bridge"),
        ("", 'bridge = "dune"', "line 1: bridge must be one of"),
        ("", 'address = "x"', "set bridge to one of"),
    ],
)
def test_bad_settings_get_one_line(arguments, config, message, tmp_path, capsys):
    if config:
        (tmp_path / "b.toml").write_text(config)
    assert main.main([*arguments.split(), *["--config", str(tmp_path / "b.toml")] * bool(config)]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_options_override_the_config_file_and_the_examples_load(tmp_path):
    (tmp_path / "b.toml").write_text('bridge = "ros2"\ntopic = "/a"\ndomain = 3')
    settings = main.parse(["--config", str(tmp_path / "b.toml"), "--domain", "4", "--datum", "-33,151"])[0]
    assert settings == Settings(bridge="ros2", topic=("/a",), domain=4, datum="-33,151")
    for path in (examples := sorted((ROOT / "deploy/bridges").iterdir())):
        (tmp_path / "all.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", path.read_text()))
        assert main.parse(["--config", str(tmp_path / "all.toml")])[0].bridge == path.stem
    assert len(examples) == 6


@pytest.mark.parametrize("bridge", BRIDGES)
def test_a_bridges_help_has_its_own_options_and_no_others(bridge, capsys):
    with pytest.raises(SystemExit, match="0"):
        main.parse([bridge, "--help"])
    listed = {flag.replace("-", "_") for flag in re.findall(r"(?m)^  --([\w-]+)", capsys.readouterr().out)}
    assert listed & set(SETTINGS) == set(names_for(bridge)) - {"bridge", "path", "address"}


def test_by_default_dds_stays_on_this_computer(monkeypatch):
    monkeypatch.delenv("CYCLONEDDS_URI")
    config = dds.configuration(None, None)
    assert "<AllowMulticast>false" in config and set(re.findall(r'address="(.*?)"', config)) == {"127.0.0.1"}


def test_dds_on_loopback_listens_on_loopback_alone():
    earlier = loopback.open_sockets()
    with closing(dds.Node(101, dds.configuration(None, None))):
        hosts = []
        for descriptor in loopback.open_sockets() - earlier:
            with socket.socket(fileno=os.dup(descriptor)) as one:
                hosts += [one.getsockname()[0]] if one.family == socket.AF_INET else []
    assert len(hosts) >= 2 and set(hosts) == {"127.0.0.1"}


def test_a_subscriber_that_dds_cannot_match_is_named():
    with closing(dds.Node(102, dds.configuration(None, None))) as node:
        node.advertise("/news", dds.STRING)
        participant = DomainParticipant(102)
        topic = Topic(participant, "rt/news", dds.message_type(dds.STRING))
        readers = [DataReader(participant, topic, Qos(Policy.Durability.TransientLocal))]
        assert until(node.unmatched_subscribers) == {"/news"}
        readers.append(DataReader(participant, topic))
        until(lambda: not node.unmatched_subscribers())


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_template_unit_verifies_and_is_hardened(tmp_path):
    unit = (ROOT / "deploy/auvdetect-bridge@.service").read_text()
    (path := tmp_path / "bridge@imc.service").write_text(re.sub(r"/opt/\S+", "/bin/sh", unit))
    for arguments in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=25"]):
        done = subprocess.run(["systemd-analyze", *arguments, path], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


ONLY_THESE = """
import sys
class Refuse:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "auvdetect", "numpy", "zmq", "msgpack", *LIBRARIES}:
            raise ModuleNotFoundError(name, name=name)
LIBRARIES = sys.argv.pop(1).split()
sys.meta_path.insert(0, Refuse())
from auvdetect.bridges.main import main
sys.exit(main())
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "libraries", "status"),
    [
        ("follow . --nmea udp:PORT", "", 1),
        ("jsf 127.0.0.1:PORT", "", 1),
        ("imc udp:PORT", "fastcrc", 1),
        ("omniscan 127.0.0.1:PORT --mavlink udp:PORT", "pymavlink fastcrc", 1),
        ("ros2 --domain 9", "cyclonedds", 1),
        ("ros2 --domain 9", "", 2),
    ],
)
def test_each_bridge_needs_only_the_daemons_libraries_and_its_own(arguments, libraries, status, tmp_path):
    words = arguments.replace("PORT", str(free_ports(1)[0])).split()
    command = [sys.executable, "-c", ONLY_THESE, libraries, *words, "--check", "--check-s", "0.1"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    assert "no ping came" in done.stdout if status == 1 else "auvdetect[ros2]" in done.stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::auvdetect.InputWarning")
def test_mutated_logs_do_not_keep_follow_from_the_next(tmp_path, hurried):
    pings = steady(128, 128)
    logs = {"xtf": xtf(pings), "jsf": b"".join(vehicles.jsf(item) for item in dive(pings) if isinstance(item, Ping))}
    for seed in range(20):
        rng, suffix = np.random.default_rng(seed), list(logs)[seed % 2]
        (tmp_path / f"{seed}.{suffix}").write_bytes(mutated(mutated(logs[suffix], rng, 1400), rng))
    (tmp_path / "sound.xtf").write_bytes(logs["xtf"])
    with sources_of("follow", tmp_path) as sources:
        found = read_until(
            sources, lambda found: count(one for one in swaths_in(found) if "sound" in one.stream) == 128
        )
    assert_the_daemon_takes(swaths_in(found))
    assert count(found) > 1000
