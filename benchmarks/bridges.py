"""What each bridge adds in latency, and takes of a core. `python -m benchmarks.bridges [--seconds S] [BRIDGE...]`

Plays simulated pings of 2 x 2,048 samples at 20 a second, with navigation at 10 a second, on loopback. A latency runs
from just before the stand-in encodes a ping until its swath reaches a receiver in the daemon's place, which gives
receipts and health. Needs Linux. Exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import zmq

from auvdetect.onboard import wire
from auvdetect.onboard.budget import percentiles
from auvdetect.records import Swath
from firmware_sim import simulate
from firmware_sim.playback.systems import open_system
from firmware_sim.playback.systems.play import single_pings
from firmware_sim.replay_daemon import free_ports

BRIDGES = ("follow", "jsf", "imc", "ros2", "omniscan")
PERIOD_S = 0.05
# The bridge starts, and a log's reader judges its first few dozen pings.
WARM_UP_PINGS = 100
TARGET_MS, TARGET_CORE = 20.0, 0.05


def _cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _rss_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure(name: str, pings: list[Swath], folder: str) -> dict[str, Any]:
    one, two, three = free_ports(3)
    places = {
        "follow": [folder],
        "jsf": [f"127.0.0.1:{one}"],
        "imc": [f"udp:127.0.0.1:{one}"],
        "ros2": ["42"],
        "omniscan": [f"127.0.0.1:{one}", f"127.0.0.1:{two}"],
    }[name]
    arguments = {
        "imc": [*places, f"--discovery-port={two}"],
        "ros2": ["--domain", *places],
        "omniscan": [*places, f"--mavlink=udp:{three}"],
    }.get(name, places)
    endpoints = [f"--{socket}=ipc://{folder}/{socket}" for socket in ("swaths", "events", "queries")]
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        swaths, events = (stack.enter_context(context.socket(kind)) for kind in (zmq.SUB, zmq.PUB))
        swaths.subscribe(b"")
        swaths.bind(f"ipc://{folder}/swaths")
        events.bind(f"ipc://{folder}/events")
        sonar = navigator = stack.enter_context(closing(open_system(name, places)))
        if name == "omniscan":
            navigator = stack.enter_context(closing(open_system("mavlink", [f"udp:{three}"])))
        command = [sys.executable, "-m", "auvdetect.bridges", name, *arguments, *endpoints, f"--state-dir={folder}"]
        bridge = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(bridge.kill)
        sonar.wait_for_bridge()
        sent: dict[bytes, float] = {}
        latencies_ms, began = [], time.monotonic()
        for number, ping in enumerate(pings):
            if number == WARM_UP_PINGS:
                cpu_s, timed_from = _cpu_s(bridge.pid), time.monotonic()
            if number % 20 == 0:
                events.send_multipart([b"health", wire.pack("health", {"run": "benchmark", "sources": 1})])
            if number % 2 == 0:
                navigator.navigation(ping)
            if number >= WARM_UP_PINGS:
                sent[_mark(ping, 0)] = time.monotonic()
            sonar.ping(ping)
            until = began + (number + 1) * PERIOD_S + (number == len(pings) - 1)
            while swaths.poll(max(round((until - time.monotonic()) * 1000), 0)):
                frame, now = swaths.recv(), time.monotonic()
                if isinstance(swath := wire.decode(frame), Swath):
                    known = {"stream": swath.stream, "source": swath.source, "first_ping": swath.first_ping}
                    events.send_multipart([b"receipt", wire.pack("receipt", known | {"status": "done"})])
                    marks = [_mark(swath, row) for row in range(swath.pings)]
                    latencies_ms += [(now - sent.pop(mark)) * 1000 for mark in marks if mark in sent]
        core = (_cpu_s(bridge.pid) - cpu_s) / (time.monotonic() - timed_from - 1)
        row = {"bridge": name, "pings": len(latencies_ms), "missing": len(sent), **percentiles(latencies_ms)}
        passed = not sent and row["p99_ms"] <= TARGET_MS and core < TARGET_CORE
        return row | {"core": core, "rss_mib": _rss_mib(bridge.pid), "passed": passed}


def _mark(swath: Swath, row: int) -> bytes:
    """Tells a ping by the shape of its echoes, which outlasts renumbering, retiming and rescaling."""
    assert swath.starboard is not None
    return swath.starboard[row, 500:].reshape(-1, 86).argmax(axis=1).tobytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bridges", nargs="*", metavar="BRIDGE", help=f"default: {' '.join(BRIDGES)}")
    parser.add_argument("--seconds", type=float, default=20.0, help="timed for each bridge; default: 20")
    args = parser.parse_args()
    if not set(args.bridges) <= set(BRIDGES) or not args.seconds >= 1:
        parser.error(f"give at least 1 second, and bridges among {', '.join(BRIDGES)}")
    os.environ.pop("CYCLONEDDS_URI", None)  # Without it, DDS stays on loopback.
    minutes = (args.seconds + WARM_UP_PINGS * PERIOD_S) / 60
    pings = list(single_pings(simulate(seed=1, minutes=minutes, samples=2048, ping_rate_hz=20).swaths(64)))
    print(
        "| Bridge | Pings | Missing | p50 ms | p99 ms | Worst ms | Share of a core | Resident MiB |\n"
        + "|---" * 8
        + "|"
    )
    passed = True
    for name in args.bridges or BRIDGES:
        with tempfile.TemporaryDirectory() as folder:
            row = measure(name, pings, folder)
        passed &= row["passed"]
        layout = "| {bridge} | {pings} | {missing} | {p50_ms:.1f} | {p99_ms:.1f} | {worst_ms:.1f} | {core:.1%} |"
        layout += " {rss_mib:.0f} |"
        print(layout.format(**row), flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
