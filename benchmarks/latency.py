"""Latency from send to receipt over ZeroMQ. `python -m benchmarks.latency [--ipc] [--speed X] [--json]`

Plays a simulated mission of 2 x 2,048 uint16 samples at 20 pings a second to a daemon process, as 32 pings a message
and as one. Transport is what is left of a latency after the daemon's own `compute_ms`. A bare echo of messages of
the same size follows each case. Exits with 1 if a target is missed.
"""

import argparse
import itertools
import json
import socket
import statistics
import sys
from contextlib import ExitStack
from typing import Any

from auvdetect.onboard.budget import percentiles
from benchmarks.echo import round_trips_ms
from firmware_sim import replay, simulate
from firmware_sim.playback.daemon import DaemonProcess, running_daemon

PING_MS = 50.0
# Pings a message, messages, and the target for p99 as a share of the time that a message covers.
CASES = ((32, 1000, 0.0025), (1, 8000, 0.02))


def _free_endpoints() -> list[str]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in servers]


def measure(daemon: DaemonProcess, swath_pings: int, count: int, target: float, speed: str) -> dict[str, Any]:
    mission = simulate(seed=1, minutes=swath_pings * count * PING_MS / 60_000, seabed="rippled", samples=2048)
    # Made beforehand: on a vehicle the sonar does not compete for the processor's cache.
    swaths = list(itertools.islice(mission.swaths(swath_pings), count))
    result = replay(swaths, speed=speed, swaths=daemon.swaths, events=daemon.events)
    compute_ms = [receipt["compute_ms"] for receipt in result.receipts if not receipt.get("end")]
    covered_ms = swath_pings * PING_MS
    assert result.p99_ms is not None
    return {
        "swath_pings": swath_pings,
        "swaths": result.swaths,
        "detections": len(result.detections),
        **percentiles(result.latencies_ms),
        "compute": percentiles(compute_ms),
        "transport": percentiles(total - own for total, own in zip(result.latencies_ms, compute_ms, strict=True)),
        "echo": percentiles(round_trips_ms(swath_pings * 2 * 2048 * 2, count, statistics.median(compute_ms))),
        "p99_percent_of_covered": 100 * result.p99_ms / covered_ms,
        "target_ms": target * covered_ms,
        "passed": result.p99_ms <= target * covered_ms,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ipc", action="store_true", help="use unix sockets; default: TCP on loopback")
    parser.add_argument("--speed", default="max", help="multiple of real time; default: max")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with running_daemon(endpoints=None if args.ipc else _free_endpoints()) as daemon:
        rows = [measure(daemon, *case, args.speed) for case in CASES]
    if args.json:
        print(json.dumps(rows))
    else:
        print(
            "| Pings a message | Messages | p50 ms | p99 ms | Worst ms | p99 of time covered | Target ms | "
            "In the daemon, p50 / p99 | In transport, p50 / p99 | Bare echo, p50 / p99 |"
        )
        print("|---" * 10 + "|")
        for row in rows:
            print(
                "| {swath_pings} | {swaths:,} | {p50_ms:.2f} | {p99_ms:.2f} | {worst_ms:.2f} | "
                "{p99_percent_of_covered:.2f}% | {target_ms:g} | {compute[p50_ms]:.2f} / {compute[p99_ms]:.2f} | "
                "{transport[p50_ms]:.2f} / {transport[p99_ms]:.2f} | "
                "{echo[p50_ms]:.2f} / {echo[p99_ms]:.2f} |".format(**row)
            )
    return 0 if all(row["passed"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
