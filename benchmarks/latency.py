"""Latency from send to receipt over ZeroMQ. `python -m benchmarks.latency [--ipc] [--speed X] [--json]`

Plays a simulated mission of 2 x 2,048 uint16 samples at 20 pings a second to a daemon process, as 32 pings a message
and as one. Three other things take turns with it, so that all meet the same load on the machine: the daemon's own
work on the same messages, with no socket and no wait for the disk; a bare echo of messages of the same size; and that
echo with a synced write wherever the daemon has a detection to store. A swath may also wait for one step of the check
of Pd, and at full speed many do, so the longest step must leave room in the least budget. Exits with 1 if a target is
missed.
"""

import argparse
import itertools
import json
import socket
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from auvdetect import Swath, load_model
from auvdetect.detect.detector import warm_up
from auvdetect.onboard import portable, wire
from auvdetect.onboard.budget import BUDGET_MIN_MS, percentiles
from auvdetect.onboard.config import Config
from auvdetect.onboard.daemon import TICK_S
from auvdetect.onboard.service import Service
from benchmarks.echo import round_trips_ms
from firmware_sim import replay, simulate
from firmware_sim.replay_daemon import DaemonProcess, running_daemon

PING_MS = 50.0
# Pings a message, messages, and the target for p99 as a share of the time that a message covers.
CASES = ((32, 1500, 0.0025), (1, 10_000, 0.02))
TURNS = 5
PARTS = {"total": "Send to receipt", "own": "The daemon's own work", "echo": "Bare echo", "synced": "Echo with syncs"}


def _free_endpoints() -> list[str]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in servers]


def own_work(swaths: list[Swath]) -> tuple[list[float], list[bool], list[float]]:
    """For each swath, the processor time from its message to its receipt and whether it had records to store.

    Last comes the time of each step of the check.
    """
    times_ms, stored, steps_ms, settle_at = [], [], [], 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(portable, "sync", lambda file: None),
        Service(Config(state_dir=folder), load_model()) as service,
    ):
        for frame in map(wire.encode, swaths):
            began = time.thread_time()
            events = service.handle(frame, time.monotonic())
            times_ms.append(1000 * (time.thread_time() - began))
            stored.append(len(events) > 1)
            while service.has_work:
                began = time.thread_time()
                service.work()
                steps_ms.append(1000 * (time.thread_time() - began))
            if time.monotonic() >= settle_at:
                settle_at = time.monotonic() + TICK_S
                service.settle()
    return times_ms, stored, steps_ms


def measure(daemon: DaemonProcess, swath_pings: int, count: int, target: float, speed: str) -> dict[str, Any]:
    mission = simulate(seed=1, minutes=swath_pings * count * PING_MS / 60_000, seabed="rippled", samples=2048)
    played, size = mission.swaths(swath_pings), swath_pings * 2 * 2048 * 2
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(TURNS):
        # Made beforehand: on a vehicle the sonar does not compete for the processor's cache.
        swaths = list(itertools.islice(played, count // TURNS))
        own_ms, stored, steps_ms = own_work(swaths)
        times["steps"] += steps_ms
        times["own"] += own_ms
        times["total"] += replay(swaths, speed=speed, swaths=daemon.swaths, events=daemon.events).latencies_ms
        times["echo"] += round_trips_ms(size, [False] * len(swaths), statistics.median(own_ms))
        times["synced"] += round_trips_ms(size, stored, statistics.median(own_ms))
    row: dict[str, Any] = {part: percentiles(times[part]) for part in PARTS}
    target_ms = target * swath_pings * PING_MS
    row |= {"swath_pings": swath_pings, "target_ms": target_ms, "longest_step_ms": max(times["steps"], default=0.0)}
    has_room = row["longest_step_ms"] + row["own"]["p99_ms"] <= BUDGET_MIN_MS
    return row | {"passed": has_room and row["total"]["p99_ms"] <= target_ms}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ipc", action="store_true", help="use unix sockets; default: TCP on loopback")
    parser.add_argument("--speed", default="max", help="multiple of real time; default: max")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    warm_up()
    with running_daemon(endpoints=None if args.ipc else _free_endpoints()) as daemon:
        rows = [measure(daemon, *case, args.speed) for case in CASES]
    if args.json:
        print(json.dumps(rows))
    else:
        print(f"| p50 / p99, ms | Aim for p99 | {' | '.join(PARTS.values())} |\n{'|---' * (2 + len(PARTS))}|")
        for row in rows:
            cells = " | ".join("{p50_ms:.2f} / {p99_ms:.2f}".format(**row[part]) for part in PARTS)
            print(f"| {row['swath_pings']} a message | {row['target_ms']:g} | {cells} |")
        longest_ms = max(row["longest_step_ms"] for row in rows)
        print(f"\nThe check's longest step took {longest_ms:.1f} ms; the least budget is {BUDGET_MIN_MS:g} ms.")
    return 0 if all(row["passed"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
