"""A bridge process, and a daemon that is watched."""

import subprocess
import sys
import time
from contextlib import contextmanager

import zmq

from auvdetect.geometry import distance_m
from auvdetect.onboard import wire
from auvdetect.onboard.listener import records_since
from auvdetect.onboard.sockets import client

PATIENCE_S = 90
# The log's objects are smaller than mines.
THRESHOLD = -2.0
LOOPBACK_DDS = (
    '<CycloneDDS><Domain><General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>'
    "<AllowMulticast>false</AllowMulticast></General><Discovery><ParticipantIndex>auto</ParticipantIndex>"
    '<Peers><Peer address="127.0.0.1"/></Peers></Discovery></Domain></CycloneDDS>'
)


def until(test):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := test()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return result


def misses_m(objects, detections):
    """For each object, the distance to the nearest detection on its side."""
    found = [one if isinstance(one, dict) else one.to_dict() for one in detections]
    placed = [one for one in found if one["side"] == "port" and one["lat"] is not None]
    return [round(min(distance_m(o.lat, o.lon, one["lat"], one["lon"]) for one in placed), 2) for o in objects]


class BridgeProcess:
    def __init__(self, arguments, folder):
        self._command, self._log, self.starts = (
            [sys.executable, "-m", "auvdetect.bridges", *arguments],
            folder / "log",
            0,
        )

    def start(self):
        self.starts += 1
        with open(self._log, "wb") as log:
            self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def log(self):
        text = self._log.read_text()
        assert "Traceback" not in text, text
        return text

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log()
        self.log()


class Rig:
    """`receipts` and `records` are those since it was made."""

    def __init__(self, daemon, bridge, events):
        self.daemon, self.bridge, self._events, self.receipts = daemon, bridge, events, []
        assert events.poll(PATIENCE_S * 1000)
        self._since = self._last_seq = wire.unpack_event(events.recv_multipart()[1])["last_seq"]

    def answered(self):
        """The number after the last ping that has a receipt."""
        while self._events.poll(0):
            topic, body = self._events.recv_multipart()
            self.receipts += [wire.unpack_event(body)] * (topic == b"receipt")
        self.bridge.log()
        return max((one["first_ping"] + one["pings"] for one in self.receipts if "first_ping" in one), default=0)

    def wait_for(self, ping):
        until(lambda: self.answered() >= ping)

    def play(self, vehicle, items):
        """As fast as the daemon answers, since datagrams that are not read in time are lost."""
        first = None
        for item in items:
            vehicle.send(item)
            if (number := getattr(item, "number", None)) is not None:
                first = number if first is None else first
                time.sleep(0.002)
                if number == first and vehicle.timed_by_arrival:
                    self.wait_for(number + 1)
                if number % 8 == 0 and number - first > 40:
                    self.wait_for(number - 16)

    def records(self, kind=None):
        return [
            one
            for one in records_since(self.daemon.queries, self._since, timeout_s=PATIENCE_S)
            if kind in (None, one["type"])
        ]

    def finish(self, next_ping):
        """Stop the bridge once the daemon has every ping."""
        self.wait_for(next_ping)
        self.bridge.stop()
        until(lambda: self.answered() and self.receipts[-1].get("end"))
        return self.records()


@contextmanager
def rig_of(daemon, arguments, folder):
    endpoints = [f"--{name}={getattr(daemon, name)}" for name in ("swaths", "events", "queries")]
    bridge = BridgeProcess([*map(str, arguments), *endpoints], folder)
    with zmq.Context() as context, client(context, zmq.SUB, daemon.events, rcvhwm=0) as events:
        events.subscribe("receipt")
        events.subscribe("health")
        rig = Rig(daemon, bridge, events)
        bridge.start()
        try:
            yield rig
        finally:
            bridge.kill()
            print(bridge.log())
