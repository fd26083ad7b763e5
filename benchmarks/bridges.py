"""What each bridge adds in latency. `python -m benchmarks.bridges [--seconds S] [BRIDGE...]`

Plays simulated pings of 2 x 2,048 samples at 20 a second, with navigation at 10 a second, on loopback. A latency runs
from just before the stand-in encodes a ping until its swath reaches a receiver in the daemon's place, which gives
receipts and health. Exits with 1 if the target is missed. `benchmarks.chain` gives a bridge's share of a core.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import Any

import zmq

from auvdetect.onboard import wire
from auvdetect.onboard.budget import percentiles
from auvdetect.records import Swath
from benchmarks.chain.sonars import BRIDGES, PERIOD_S, PING_RATE_HZ, PINGS_A_FIX, SAMPLES, WARM_UP_S, bridged_sonar
from firmware_sim import simulate
from firmware_sim.playback.systems.play import single_pings

TARGET_MS = 20.0


def measure(name: str, pings: list[Swath], folder: str) -> dict[str, Any]:
    endpoints = [f"--{socket}=ipc://{folder}/{socket}" for socket in ("swaths", "events", "queries")]
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        swaths, events = (stack.enter_context(context.socket(kind)) for kind in (zmq.SUB, zmq.PUB))
        swaths.subscribe(b"")
        swaths.bind(f"ipc://{folder}/swaths")
        events.bind(f"ipc://{folder}/events")
        bridged = stack.enter_context(bridged_sonar(name, folder, endpoints))
        sent: dict[bytes, float] = {}
        latencies_ms, began = [], time.monotonic()
        for number, ping in enumerate(pings):
            if number % PING_RATE_HZ == 0:
                events.send_multipart([b"health", wire.pack("health", {"run": "benchmark", "sources": 1})])
            if number % PINGS_A_FIX == 0:
                bridged.navigator.navigation(ping)
            if number >= WARM_UP_S * PING_RATE_HZ:
                sent[_mark(ping, 0)] = time.monotonic()
            bridged.sonar.ping(ping)
            until = began + (number + 1) * PERIOD_S + (number == len(pings) - 1)
            while swaths.poll(max(round((until - time.monotonic()) * 1000), 0)):
                frame, now = swaths.recv(), time.monotonic()
                if isinstance(swath := wire.decode(frame), Swath):
                    known = {"stream": swath.stream, "source": swath.source, "first_ping": swath.first_ping}
                    events.send_multipart([b"receipt", wire.pack("receipt", known | {"status": "done"})])
                    marks = [_mark(swath, row) for row in range(swath.pings)]
                    latencies_ms += [(now - sent.pop(mark)) * 1000 for mark in marks if mark in sent]
    row = {"bridge": name, "pings": len(latencies_ms), "missing": len(sent), **percentiles(latencies_ms)}
    return row | {"passed": not sent and row["p99_ms"] <= TARGET_MS}


def _mark(swath: Swath, row: int) -> bytes:
    """Tells a ping by the shape of its echoes, which outlasts renumbering, retiming and rescaling."""
    assert swath.starboard is not None
    return swath.starboard[row, 500:].reshape(-1, 86).argmax(axis=1).tobytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bridges", nargs="*", metavar="BRIDGE", help=f"default: {' '.join(BRIDGES)}")
    parser.add_argument("--seconds", type=float, default=12.0, help="timed for each bridge; default: 12")
    args = parser.parse_args()
    if not set(args.bridges) <= set(BRIDGES) or not args.seconds >= 1:
        parser.error(f"give at least 1 second, and bridges among {', '.join(BRIDGES)}")
    mission = simulate(seed=1, minutes=(args.seconds + WARM_UP_S) / 60, samples=SAMPLES, ping_rate_hz=PING_RATE_HZ)
    pings = list(single_pings(mission.swaths(64)))
    print("| Bridge | Pings | Missing | p50 ms | p99 ms | Worst ms |\n" + "|---" * 6 + "|")
    passed = True
    for name in args.bridges or BRIDGES:
        with tempfile.TemporaryDirectory() as folder:
            row = measure(name, pings, folder)
        passed &= row["passed"]
        layout = "| {bridge} | {pings} | {missing} | {p50_ms:.1f} | {p99_ms:.1f} | {worst_ms:.1f} |"
        print(layout.format(**row), flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
