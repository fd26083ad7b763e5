"""A real daemon process on real sockets."""

import ctypes
import dataclasses
import itertools
import json
import os
import random
import resource
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

import auvdetect
from auvdetect.detect.coverage.reasons import explain
from auvdetect.errors import InputError
from auvdetect.jit import cache as jit_cache
from auvdetect.onboard import control, main, modem, wire
from auvdetect.onboard.journal import read_journal
from auvdetect.onboard.listener import records_since
from auvdetect.onboard.sockets import ClientKeys, client, is_there, make_keys
from auvdetect.onboard.synthetic import synthetic_swaths
from benchmarks.endurance import survive_kills
from firmware_sim.replay_daemon import running_daemon
from tests.onboard.helpers import Peer, assert_accounted, essence, message, of_type, peer_of, pings_with, play, sonar

pytestmark = pytest.mark.slow

STREAM = "synthetic"


@pytest.fixture(scope="module")
def daemon():
    with running_daemon() as daemon:
        yield daemon


def configured(tmp_path, text, **options):
    (tmp_path / "auv.toml").write_text(text)
    return running_daemon(config=tmp_path / "auv.toml", **options)


def mutants(count):
    """Damage to bytes and to values, of messages small and large."""
    rng = random.Random(5)
    odd = [None, True, -1, 0, 1, 2**53, 2**64 - 1, 1e308, -1e308, 1e-300, 0.6, 999, float("nan"), float("inf")]
    odd += ["", "u1", "f4", "log", "ground", "end", "x" * 2000, b"", b"ab", [], [[]], {}, msgpack.ExtType(1, b"")]
    optional = ("source", "start_m", "amplitude", "geometry", "ping_spacing_m", "next_ping", *wire.MOUNTING)
    for number in range(count):
        pings, samples = (8, 1100) if number % 20 == 0 else (4, 64)
        fields = message(pings, samples, first_ping=8 * number, time=[number + ping / 20 for ping in range(pings)])
        fields |= {key: [3.0] * pings for key in ("lat", "lon", "heading_deg", "altitude_m", "speed_mps")}
        if number % 2:
            key = rng.choice([*fields, *optional])
            whole = not isinstance(fields.get(key), list) or rng.random() < 0.3
            fields[key] = rng.choice(odd) if whole else [rng.choice(odd[:14]) for _ in range(pings)]
            yield msgpack.packb(fields)
        else:
            frame = bytearray(msgpack.packb(fields))
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(-300, 140)
                frame[at : at + rng.choice([0, 1, 1, 1, 4]) or None] = rng.randbytes(rng.choice([0, 1, 1, 1]))
            yield bytes(frame)


def test_after_10000_mutated_messages_and_some_too_large_it_finds_the_usual(daemon):
    usual = essence(play(daemon, sonar()).detections)
    too_large = [message(4097, 1), message(1, 32_769), message(300, 16_384)]
    with peer_of(daemon) as peer:
        frames, receipts = mutants(10_000), []
        while batch := list(itertools.islice(frames, 100)):
            for frame in batch:
                peer.sender.send(frame)
            receipts += [peer.wait("receipt") for _ in batch]
        assert [peer.ask(msgpack.packb(fields))["status"] for fields in too_large] == ["rejected"] * 3
        peer.sender.send_multipart([b"topic", msgpack.packb(message())])
        assert peer.wait("receipt")["reason"] == "a message must be one frame"
        rejected = sum(receipt["status"] == "rejected" for receipt in receipts)
        assert 3000 < rejected < 9000
        assert peer.wait("health", lambda body: body["rejected"] >= rejected + 4)["compiled_since_ready"] == 0
        peer.sender.send(bytes(2 * wire.MAX_MESSAGE_BYTES + 1))
        # That drops the connection, and what follows is lost until ZeroMQ has made it again.
        peer.wait(
            "receipt", lambda body: body.get("end"), each_event=lambda: peer.sender.send(wire.encode(wire.End("s")))
        )
    assert usual and essence(play(daemon, sonar()).detections) == usual
    assert "Traceback" not in daemon.log() and "Warning" not in daemon.log()


def test_nothing_compiles_after_ready_whatever_the_samples(daemon):
    for dtype, amplitude, geometry in (("u1", "display", "ground"), ("u2", "log", "slant"), ("f4", "linear", "slant")):
        kind = {"dtype": dtype, "amplitude": amplitude, "geometry": geometry, "lat": None}
        swaths = [one.replace(port=one.port // 64, starboard=one.starboard // 64, **kind) for one in sonar(16)]
        play(daemon, [swaths[0].part(0, 1), *swaths], faults=["range:5", "side:5", "lose:7"])
    with peer_of(daemon) as peer:
        assert peer.heard[-1]["compiled_since_ready"] == 0


@pytest.mark.parametrize("query", [b"", b"\xc1", {"type": "since"}, {"type": "since", "seq": -1}, {"seq": 0}, [0]])
def test_a_bad_query_gets_an_error_and_the_next_gets_its_answer(daemon, query):
    with zmq.Context() as context, client(context, zmq.REQ, daemon.queries, rcvtimeo=60_000) as sock:
        sock.send(query if isinstance(query, bytes) else msgpack.packb(query))
        assert msgpack.unpackb(sock.recv())["error"]
        sock.send(msgpack.packb({"type": "since", "seq": 2**60}))
        assert msgpack.unpackb(sock.recv()).items() >= {"v": 1, "records": [], "more": False}.items()


def test_a_second_daemon_on_the_same_state_is_refused(daemon):
    with (
        pytest.raises(InputError, match="another daemon is using this state folder"),
        running_daemon(state_dir=daemon.state_dir),
    ):
        pass
    assert daemon.running


def test_kills_lose_nothing_that_was_published():
    result = survive_kills(synthetic_swaths(samples=512), kills=3, longest_s=0.2)
    assert result["passed"] and result["pings_lost_to_crashes"], result


def test_it_tells_systemd_and_flushes_on_sigterm(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        address = f"auvdetect-test-{os.getpid()}"
        manager.bind(f"\0{address}")
        manager.settimeout(60)
        with running_daemon(env={"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "900000"}) as daemon:
            assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            with peer_of(daemon) as peer:
                for swath in sonar(13):
                    peer.ask(wire.encode(swath))
                assert daemon.stop() == 0
                peer.wait("health", lambda body: body["swaths"] == 13 and not body["sources"])
            assert len(of_type(peer.heard, "detection")) == 2
            assert_accounted(peer.heard, STREAM, 416)
            assert list(read_journal(daemon.journal)) == [body for body in peer.heard if "seq" in body]


def test_sighup_takes_a_good_model_and_keeps_the_old_one_for_a_bad(tmp_path):
    auvdetect.load_model().save(tmp_path / "m.npz")
    swaths = sonar()
    with configured(tmp_path, 'model = "m.npz"') as daemon, peer_of(daemon) as peer:
        old = peer.heard[-1]["model"]
        (tmp_path / "m.npz").write_bytes((tmp_path / "m.npz").read_bytes()[:500])
        os.kill(daemon.pid, signal.SIGHUP)
        for swath in swaths[:16]:
            peer.ask(wire.encode(swath))
        assert f"keeping model {old}" in daemon.log()
        new = dataclasses.replace(auvdetect.load_model(), intercept=auvdetect.load_model().intercept + 0.01)
        new.save(tmp_path / "m.npz")
        os.kill(daemon.pid, signal.SIGHUP)
        peer.wait("health", lambda body: body["model"] == new.hash != old)
        for step in (*swaths[16:], wire.End(STREAM)):
            peer.ask(wire.encode(step))
    assert [body["model"] for body in of_type(peer.heard, "detection")] == [old, old, new.hash, new.hash]
    assert_accounted(peer.heard, STREAM, 1024)


def test_a_full_disk_shows_in_health_and_detections_still_come():
    with running_daemon() as daemon, peer_of(daemon) as peer:
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (daemon.journal.stat().st_size + 10, unlimited))
        result = play(daemon, sonar())
        assert [body["seq"] for topic, body in result.events if topic == "detection"] == [None] * 4
        assert peer.wait("health", lambda body: body["disk_full"])["journal_error"]
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        peer.wait("health", lambda body: not body["disk_full"])
        assert essence(of_type(records_since(daemon.queries, timeout_s=60), "detection")) == essence(result.detections)


def test_stopping_with_records_unstored_says_how_many_and_fails():
    with running_daemon() as daemon:
        # The log is a file too, and far shorter.
        play(daemon, sonar(16))
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (daemon.journal.stat().st_size, resource.RLIM_INFINITY))
        unstored = [body for _, body in play(daemon, sonar(16)).events if body.get("seq", 0) is None]
        assert daemon.stop() == 1
        assert f"stopped with {len(unstored)} records not stored: File too large" in daemon.log()


def test_a_storm_of_signals_still_ends_with_0():
    with running_daemon() as daemon:
        for number in itertools.cycle((signal.SIGTERM, signal.SIGINT, signal.SIGHUP)):
            if not daemon.running:
                break
            os.kill(daemon.pid, number)
            time.sleep(0.0005)
        assert (daemon.stop(), daemon.log().splitlines()[-1]) == (0, "stopped")


def test_the_largest_swath_keeps_the_watchdog_fed_and_does_not_hold_up_a_stop():
    echoes = np.random.default_rng(0).integers(60, 120, (wire.MAX_PINGS, 512), np.uint8)
    settings = {"range_m": 1000, "ping_spacing_m": 5, "geometry": "ground", "altitude_m": 50}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        address = f"auvdetect-test-long-{os.getpid()}"
        manager.bind(f"\0{address}")
        manager.settimeout(60)
        watched = {"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "3000000"}
        with running_daemon(env=watched) as daemon, peer_of(daemon) as peer:
            peer.sender.send(wire.encode(auvdetect.Swath(stream="wide", port=echoes, starboard=echoes, **settings)))
            peer.wait("health", lambda body: body["sources"])
            while select.select([manager], [], [], 0)[0]:
                manager.recv(99)
            assert manager.recv(99) == b"WATCHDOG=1"
            assert daemon.stop() == 0
            assert peer.wait("receipt")["reason"] == "overload"
            assert_accounted(list(read_journal(daemon.journal)), "wide", wire.MAX_PINGS)


def test_a_side_that_goes_blind_shows_in_health_and_the_log_within_seconds_and_so_does_its_recovery():
    swaths, noise = sonar(32), np.random.default_rng(0).integers(100, 200, (8, 32, 1024), np.uint16)
    swaths[8:16] = [swath.replace(starboard=hiss) for swath, hiss in zip(swaths[8:16], noise, strict=True)]
    with running_daemon() as daemon, peer_of(daemon) as peer:

        def blind_after(count):
            for swath in swaths[peer.wait("health")["swaths"] : count]:
                peer.ask(wire.encode(swath))
            return peer.wait("health", lambda body: body["swaths"] == count)["blind_sides"]

        assert blind_after(8) == {} and "blind" not in daemon.log()
        # Each swath is 1.6 s of sonar.
        ((side, reason),) = blind_after(8 + 5).items()
        assert side == "starboard" and daemon.log().count(f"starboard is blind ({reason}): {explain(reason)}") == 1
        assert control.run(["status", "--events", daemon.events]) == 1
        assert blind_after(16 + 8) == {} and "starboard is no longer blind" in daemon.log()


def go_deaf(descriptor):
    """Drop every packet that reaches one socket, as when its cable is cut: nothing is acknowledged or refused."""
    return_nothing, attach_filter = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0)), 26
    with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as link:
        link.setsockopt(socket.SOL_SOCKET, attach_filter, struct.pack("HL", 1, ctypes.addressof(return_nothing)))


def test_contacts_sent_into_a_dead_link_go_again(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        endpoints = [f"ipc://{tmp_path}/s", f"tcp://127.0.0.1:{spare.getsockname()[1]}", f"ipc://{tmp_path}/q"]
    with (
        configured(tmp_path, "modem_interval_s = 0.1\nlink_timeout_s = 3", endpoints=endpoints) as daemon,
        zmq.Context() as context,
        context.socket(zmq.SUB) as doomed,
        doomed.get_monitor_socket(zmq.EVENT_CONNECTED) as monitor,
    ):
        doomed.linger, doomed.reconnect_ivl = 0, -1
        doomed.subscribe("modem")
        doomed.connect(daemon.events)
        descriptor = recv_monitor_message(monitor)["value"]
        doomed.disable_monitor()
        play(daemon, sonar(16))
        assert doomed.poll(60_000)
        go_deaf(descriptor)
        lost = {contact.id for contact in play(daemon, sonar(16, lon=7.0)).contacts}
        with client(context, zmq.SUB, daemon.events, subscribe=b"health") as sock:
            Peer(None, sock).wait("health", lambda body: "will be sent again" in daemon.log())
            sock.subscribe("modem")
            while lost:
                lost -= {one["id"] for one in modem.decode(Peer(None, sock).wait("modem")["payload"])}


def test_overload_silence_and_the_modem(tmp_path):
    text = "queue_mib = 1\nsilence_s = 0.1\nmodem_interval_s = 0.1"
    with configured(tmp_path, text) as daemon, peer_of(daemon) as peer:
        swaths = [swath.replace(time=swath.time / 20) for swath in sonar(96)]
        os.kill(daemon.pid, signal.SIGSTOP)
        for swath in swaths:
            peer.sender.send(wire.encode(swath.replace(range_m=120, ping_spacing_m=0.3)))
        os.kill(daemon.pid, signal.SIGCONT)
        receipts = [peer.wait("receipt") for _ in swaths]
        peer.wait("health", lambda body: body["swaths"] + body["dropped"] == 96 and not body["sources"])
        dropped = [receipt["first_ping"] for receipt in receipts if receipt["reason"] == "overload"]
        assert dropped and receipts[-1]["status"] == "done"
        assert pings_with(peer.heard, "overload") == {first + row for first in dropped for row in range(32)}
        assert_accounted(peer.heard, STREAM, 96 * 32)
        assert max(body["queue_bytes"] for body in of_type(peer.heard, "health")) <= 2**20

        contacts = {contact.id: contact for contact in play(daemon, sonar(lon=7.0)).contacts}
        # So far the peer is only a viewer of every topic.
        assert peer.wait("health", lambda body: body["swaths"] + body["dropped"] == 128)["modem_unsent"] >= len(
            contacts
        )
        assert not of_type(peer.heard, "modem")
        peer.events.subscribe("modem")
        peer.wait("health", lambda body: not body["modem_unsent"])
    sent = [
        one for body in of_type(peer.heard, "modem") for one in modem.decode(body["payload"]) if one["id"] in contacts
    ]
    assert {one["id"] for one in sent} == set(contacts) != set()
    assert all(one["lat"] == pytest.approx(contacts[one["id"]].lat, abs=5e-6) for one in sent)


def test_a_connecting_daemon_calls_again_after_an_oversized_frame(tmp_path):
    with (
        configured(tmp_path, "connect_swaths = true") as daemon,
        zmq.Context() as context,
        context.socket(zmq.XPUB) as sonar_,
    ):
        sonar_.linger, sonar_.rcvtimeo = 0, 60_000
        sonar_.bind(daemon.swaths)
        assert sonar_.recv() == b"\x01"
        sonar_.send(bytes(2 * wire.MAX_MESSAGE_BYTES + 1))
        assert [sonar_.recv(), sonar_.recv()] == [b"\x00", b"\x01"]


def test_with_curve_only_listed_clients_get_in(tmp_path):
    public = {name: make_keys(tmp_path / name) for name in ("auv", "ship", "stranger")}
    ship, stranger = (
        ClientKeys(tmp_path / "auv.key", tmp_path / f"{name}.key_secret") for name in ("ship", "stranger")
    )
    with configured(
        tmp_path, f'secret_key_file = "auv.key_secret"\nclient_keys = ["{public["ship"]}"]', keys=ship
    ) as daemon:
        assert len(play(daemon, sonar(), keys=ship).detections) == 4
        assert len(of_type(records_since(daemon.queries, keys=ship, timeout_s=60), "detection")) == 4
        with zmq.Context() as context:
            assert not is_there(context, zmq.PUB, daemon.swaths, stranger)
            assert not is_there(context, zmq.SUB, daemon.events)
        with pytest.raises(InputError, match="no daemon answered"):
            next(records_since(daemon.queries, keys=stranger, timeout_s=0.5))
        assert daemon.stop() == 0


def test_a_damaged_cache_heals_at_start_and_lives_in_the_state_folder_if_nothing_else_can_be_written(daemon, tmp_path):
    """The warm cache is copied, and only its two smallest kernels are damaged: a cold compile is slow."""
    probe = (
        "from auvdetect import load_model; from auvdetect.jit import cache as jit_cache\n"
        "from auvdetect.onboard.measure import warm_up; import sys\n"
        "sys.addaudithook(lambda event, args: event == 'open' and str(args[0]).endswith('.nbc') and print(args[0]))\n"
        "warm_up(load_model())"
    )
    used = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.splitlines()
    copies = []
    for path in sorted((Path(line) for line in set(used)), key=os.path.getsize):
        (tmp_path / "jit" / path.parent.name).mkdir(parents=True, exist_ok=True)
        copies.append(Path(shutil.copy(path, tmp_path / "jit" / path.parent.name)))
    copies[0].write_bytes(copies[0].read_bytes()[:200])
    copies[1].write_bytes(bytes(copies[1].stat().st_size))
    usual = essence(play(daemon, sonar()).detections)
    with running_daemon(state_dir=tmp_path, env={"AUVDETECT_CACHE_DIR": f"{os.devnull}/cache"}) as healed:
        assert "compiled 2 kernels; 2 files of the cache were damaged" in healed.log()
        assert essence(play(healed, sonar()).detections) == usual
        healed.stop()
        healed.start()
        assert healed.log().count("compiled") == 1


def test_the_self_check_passes_and_fails_by_the_budget(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("auvdetect.onboard.measure.CHECK_SWATHS", 100)
    monkeypatch.setattr(jit_cache, "spare_folders", [])
    assert main.run(["--self-check", "--json", "--state-dir", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result.items() >= {"swaths": 100, "passed": True}.items()
    assert result["detections"] == 12 and result["budget_ms"] == pytest.approx(160, rel=1e-3)
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.toml").write_text("budget_percent = 0\nbudget_min_ms = 0.001")
    assert main.run(["--self-check", "--config", str(tmp_path / "a.toml"), "--state-dir", str(tmp_path)]) == 1
    assert "FAILED: over budget" in capsys.readouterr().out
