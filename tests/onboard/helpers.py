"""Sonar, sockets and checks that the daemon's tests share."""

import dataclasses
import itertools
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cache

import msgpack
import numpy as np
import zmq

from auvdetect import load_model
from auvdetect.onboard import wire
from auvdetect.onboard.config import Config
from auvdetect.onboard.journal import read_journal
from auvdetect.onboard.service import Service
from auvdetect.onboard.sockets import client
from auvdetect.onboard.synthetic import synthetic_swaths
from firmware_sim import replay

PATIENCE_S = 60


@cache
def _swaths(count, samples, seed):
    return list(itertools.islice(synthetic_swaths(32, samples, seed), count))


def sonar(count=32, samples=1024, seed=0, **changes):
    """Swaths of 32 pings with an object on each side in every 16: port at ping 157, starboard at 357."""
    return [swath.replace(**changes) for swath in _swaths(count, samples, seed)]


def dive(number, **changes):
    """The same run as `sonar` and its end, some days later, with a name and speckle of its own."""
    swaths = sonar(seed=number, stream=f"dive {number}", **changes)
    return [*(swath.replace(time=swath.time + 86_400 * number) for swath in swaths), wire.End(f"dive {number}")]


def message(pings=2, samples=8, **changes):
    """A swath as another program would write it."""
    echoes = np.arange(pings * samples, dtype="<u2").tobytes()
    fields = {"v": 1, "type": "swath", "stream": "s", "first_ping": 0, "time": [1.0 + ping for ping in range(pings)]}
    fields |= {"samples": samples, "dtype": "u2", "port": echoes, "starboard": echoes, "range_m": 30}
    return fields | changes


def play(daemon, inputs, **options):
    options = {"speed": "max", "swaths": daemon.swaths, "events": daemon.events, "timeout_s": PATIENCE_S} | options
    return replay(inputs, **options)


def essence(detections):
    """Detections without the stream's name and the id that follows from it."""
    dicts = [one if isinstance(one, dict) else one.to_dict() for one in detections]
    left_out = ("id", "stream", "v", "type", "seq", "journal", "mission", "x", "y")
    return [{key: value for key, value in one.items() if key not in left_out} for one in dicts]


def of_type(bodies, kind):
    return [body for body in bodies if body["type"] == kind]


def stretches(bodies):
    """For each stream and side, its coverage as sorted (first ping, next ping, reasons)."""
    found = defaultdict(lambda: defaultdict(set))
    for body in of_type(bodies, "coverage"):
        span = body["first_ping"], body["first_ping"] + body["pings"]
        found[body["stream"], body["side"]][span].add(body["reason"])
    return {key: sorted((*span, reasons) for span, reasons in spans.items()) for key, spans in found.items()}


def assert_accounted(bodies, stream, next_ping, first_ping=0):
    """Each ping of each side lies in exactly one stretch."""
    for side in ("port", "starboard"):
        spans = stretches(bodies)[stream, side]
        assert [first_ping] + [span[1] for span in spans] == [span[0] for span in spans] + [next_ping]


def pings_with(bodies, reason, side="port"):
    records = [body for body in of_type(bodies, "coverage") if body["reason"] == reason and body["side"] == side]
    return {ping for body in records for ping in range(body["first_ping"], body["first_ping"] + body["pings"])}


class Bench:
    """A service, and all that it has published."""

    def __init__(self, folder, **settings):
        self.folder, self.config, self.heard = folder, Config(state_dir=str(folder), **settings), []
        self.service = Service(self.config, load_model())

    def hear(self, events):
        self.heard += (bodies := [msgpack.unpackb(body) for _, body in events])
        return bodies

    def send(self, *messages):
        """Gives the receipts."""
        frames = [one if isinstance(one, bytes) else wire.encode(one) for one in messages]
        receipts = []
        for frame in frames:
            receipts.append(self.hear(self.service.handle(frame, 0.0))[-1])
            while self.service.has_work:
                self.service.work()
        return receipts

    def crash(self):
        self.service.journal.close()
        self.service = Service(self.config, load_model())

    def ask(self, kind, **fields):
        answer, events = self.service.answer([wire.pack(kind, fields)])
        self.hear(events)
        return msgpack.unpackb(answer)

    def since(self, seq=0):
        """What a client of release 0.1.0 is given."""
        records, page = [], {"more": True}
        while page["more"]:
            page = self.ask("since", seq=records[-1]["seq"] if records else seq)
            records += page["records"]
        return records

    def reload(self, **changes):
        self.config = dataclasses.replace(self.config, **changes)
        self.hear(self.service.reload(self.config, load_model()))

    def health(self):
        return msgpack.unpackb(self.service.health(0.0, 0)[1])

    @property
    def detections(self):
        return of_type(self.heard, "detection")

    @property
    def journal(self):
        return list(read_journal(self.folder))


class Peer:
    """A sender and a subscriber with nothing of replay's care."""

    def __init__(self, sender, events):
        self.sender, self.events, self.heard = sender, events, []

    def wait(self, kind, test=lambda body: True, each_event=lambda: None):
        deadline = time.monotonic() + PATIENCE_S
        while self.events.poll(PATIENCE_S * 1000) and time.monotonic() < deadline:
            topic, packed = self.events.recv_multipart()
            self.heard.append(body := msgpack.unpackb(packed))
            assert (body["v"], body["type"]) == (1, topic.decode())
            if body["type"] == kind and test(body):
                return body
            each_event()
        raise AssertionError(f"no such {kind} came")

    def ask(self, frame):
        self.sender.send(frame)
        return self.wait("receipt")


@contextmanager
def peer_of(daemon):
    with (
        zmq.Context() as context,
        client(context, zmq.XPUB, daemon.swaths, sndhwm=0) as sender,
        client(context, zmq.SUB, daemon.events, rcvhwm=0, subscribe=b"") as events,
    ):
        assert sender.poll(PATIENCE_S * 1000)
        sender.recv()
        peer = Peer(sender, events)
        peer.wait("health")
        yield peer
