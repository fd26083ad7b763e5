"""The public `Sender`, against a daemon process and against receivers that stall or never answer."""

import re
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from auvdetect.onboard import sender as sender_module
from auvdetect.onboard.listener import records_since
from auvdetect.onboard.sender import Sender
from firmware_sim.replay_daemon import running_daemon
from tests.onboard.helpers import PATIENCE_S, assert_accounted, of_type, pings_with, sonar


@pytest.fixture(scope="module")
def daemon():
    with running_daemon() as daemon:
        yield daemon


def records_of(daemon, stream):
    return [body for body in records_since(daemon.queries, timeout_s=PATIENCE_S) if body.get("stream") == stream]


def test_late_navigation_from_another_sender_places_the_pings_as_their_own_would(daemon):
    with Sender(daemon.swaths, daemon.events) as pings, Sender(daemon.swaths, daemon.events) as fixes:
        for swath in sonar(16, stream="own"):
            pings.send(swath)
        pings.end("own")
        assert pings.drain(PATIENCE_S)
        fixes.navigation(0.0)
        assert fixes.drain(PATIENCE_S)
        for swath in sonar(16, stream="bare"):
            pings.send(swath.replace(time=swath.time + 1000, lat=None, lon=None, heading_deg=None))
            for row in (0, 10, 20, 31):
                values = {name: getattr(swath, name)[row] for name in ("lat", "lon", "heading_deg")}
                fixes.navigation(swath.time[row] + 1000, **values)
            assert fixes.drain(PATIENCE_S) and pings.drain(PATIENCE_S)
        pings.end("bare")
        assert pings.drain(PATIENCE_S)
    own, bare = (of_type(records_of(daemon, name), "detection") for name in ("own", "bare"))
    assert len(own) == 2
    assert np.allclose([(one["lat"], one["lon"]) for one in bare], [(one["lat"], one["lon"]) for one in own], 0, 1e-6)


@pytest.mark.slow
def test_past_its_backlog_the_oldest_pings_are_lost_and_recorded_so(daemon):
    daemon.stop()
    with Sender(daemon.swaths, daemon.events, backlog_mib=1) as sender:
        for swath in sonar(32, stream="away"):
            ticket = sender.send(swath)
            assert sender.backlog_bytes <= 2**20 and not sender.is_settled(ticket)
        sender.end("away", 1030)
        daemon.start()
        assert sender.drain(PATIENCE_S) and sender.backlog_bytes == 0
    records = records_of(daemon, "away")
    assert_accounted(records, "away", 1030)
    assert pings_with(records, "lost pings") == {*range(32, 32 + sender.lost_pings), *range(1024, 1030)}
    assert sender.lost_pings > 700


def test_the_example_in_the_guide_works(daemon):
    page = (Path(__file__).parents[2] / "docs" / "integrator.md").read_text()
    (code,) = [block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "Sender" in block]
    code = code.replace("Sender()", f"Sender({daemon.swaths!r}, {daemon.events!r})").replace(
        "dive-{start:.3f}", "guide"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
    records = records_of(daemon, "guide")
    assert_accounted(records, "guide", 100)
    assert all(body["outline"] for body in of_type(records, "coverage"))


def test_a_receiver_that_gives_no_receipts_gets_everything_once_even_after_a_stall(tmp_path, monkeypatch):
    monkeypatch.setattr(sender_module, "HEALTH_PATIENCE_S", 0.0)
    ping = sonar(1)[0].part(0, 1)
    with zmq.Context() as context, context.socket(zmq.SUB) as receiver:
        receiver.rcvhwm = 1
        receiver.subscribe(b"")
        receiver.bind(f"ipc://{tmp_path}/s")
        with Sender(f"ipc://{tmp_path}/s", f"ipc://{tmp_path}/e") as sender:
            while not sender.connected:
                assert not receiver.poll(10)
                sender.poll()
            for number in range(1000):
                sender.send(ping.replace(first_ping=number))
            assert sender.backlog_bytes > 0
            got = []
            while len(got) < 1000:
                sender.poll()
                got += [msgpack.unpackb(receiver.recv())["first_ping"]] if receiver.poll(10) else []
    assert got == list(range(1000))


def test_nothing_counts_as_delivered_to_a_daemon_that_is_still_starting(tmp_path, monkeypatch):
    monkeypatch.setattr(sender_module, "HEALTH_PATIENCE_S", 0.0)
    with zmq.Context() as context, context.socket(zmq.SUB) as swaths, context.socket(zmq.XPUB) as events:
        swaths.subscribe(b"")
        events.bind(f"ipc://{tmp_path}/e")
        swaths.bind(f"ipc://{tmp_path}/s")
        sender = Sender(f"ipc://{tmp_path}/s", f"ipc://{tmp_path}/e")
        sender.send(sonar(1)[0])
        assert not swaths.poll(100) and not sender.drain(0.6) and not swaths.poll(0)
        sender.close(0)
    assert sender.lost_pings == 32
