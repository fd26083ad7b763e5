"""Does the daemon survive a dive? `python -m benchmarks.endurance [--kills 50] [--hours 10]`

Kills a daemon at random moments of one replay and audits its journal; then plays a long mission flat out and follows
the daemon's memory and latency. All sonar is simulated. Exits with 1 if a check fails.
"""

import argparse
import itertools
import json
import os
import random
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from auvdetect.onboard.journal import read_journal
from auvdetect.records import SIDES, Swath
from firmware_sim import replay, simulate
from firmware_sim.playback.daemon import running_daemon

MEMORY_MIB = 250
GROWTH_MIB = 10


def audit(journal: list[dict[str, Any]], published: list[dict[str, Any]], pings: int) -> dict[str, Any]:
    """Compare the journal of one stream with what a subscriber heard. Every count but the first four should be 0."""
    stored = {body["seq"]: body for body in journal}
    ids = Counter(body["id"] for body in journal if body["type"] == "detection")
    spans: dict[str, set[tuple[int, int]]] = defaultdict(set)
    covered = dict.fromkeys(SIDES, 0)
    late = crashed = 0
    for body in journal:
        if body["type"] == "coverage":
            spans[body["side"]].add((body["first_ping"], body["pings"]))
            crashed += body["pings"] if body["reason"] == "crash" else 0
            if body["searched"]:
                covered[body["side"]] = body["first_ping"] + body["pings"]
        elif body["type"] == "detection":
            late += body["ping"] < covered[body["side"]]
    unaccounted = twice = 0
    for side in SIDES:
        reached = 0
        for first, count in [*sorted(spans[side]), (pings, 0)]:
            unaccounted, twice = unaccounted + max(first - reached, 0), twice + max(reached - first, 0)
            reached = max(reached, first + count)
    return {
        "pings": pings,
        "detections": len(ids),
        "records_published": len(published),
        "pings_lost_to_crashes": crashed // len(SIDES),
        "published_but_not_stored": sum(stored.get(body["seq"]) != body for body in published),
        "detections_stored_twice": sum(count > 1 for count in ids.values()),
        "seqs_out_of_order": sum(body["seq"] != seq for seq, body in enumerate(journal, 1)),
        "detections_stored_after_their_coverage": late,
        "pings_unaccounted": unaccounted,
        "pings_accounted_twice": twice,
    }


def _cpu_s(pid: int) -> float:
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def survive_kills(swaths: Iterable[Swath], kills: int, seed: int = 0, longest_s: float = 0.6) -> dict[str, Any]:
    """Replay `swaths` flat out for as long as it takes to kill and restart the daemon `kills` times."""
    rng, enough, working = random.Random(seed), threading.Event(), threading.Event()
    ready_s, ready_cpu_s = [], []
    with running_daemon() as daemon, ThreadPoolExecutor(1) as pool:
        playing = pool.submit(
            replay,
            itertools.takewhile(lambda _: not enough.is_set(), swaths),
            speed="max",
            swaths=daemon.swaths,
            events=daemon.events,
            timeout_s=120,
            on_event=lambda topic, _: working.set() if topic == "receipt" else None,
        )
        try:
            while len(ready_s) < kills and not playing.done():
                if working.wait(1):
                    time.sleep(rng.uniform(0, longest_s))
                    daemon.kill()
                    daemon.start()
                    working.clear()
                    ready_s.append(daemon.ready_s)
                    ready_cpu_s.append(_cpu_s(daemon.pid))
        finally:
            enough.set()
        result = playing.result()
        daemon.stop()
        published = [body for _, body in result.events if body.get("seq") is not None]
        figures = audit(list(read_journal(daemon.journal)), published, result.pings)
    passed = len(ready_s) == kills and figures["detections"] > 0 and not any(list(figures.values())[4:])
    restarts = {"median_restart_s": median(ready_s), "median_restart_cpu_s": median(ready_cpu_s)}
    return {"kills": len(ready_s), **figures, **restarts, "passed": passed}


def long_mission(hours: float, seed: int = 0) -> dict[str, Any]:
    """Play `hours` of 2 x 2,048 samples at 20 pings a second, flat out. Growth counts from the first tenth."""
    mission = simulate(seed=seed, minutes=hours * 60, seabed="rippled", navigation="noisy", samples=2048)
    memory: list[tuple[int, float]] = []

    def follow(topic: str, body: dict[str, Any]) -> None:
        if topic == "health":
            memory.append((body["swaths"], body["rss_mib"]))

    with running_daemon() as daemon:
        result = replay(mission, speed="max", swaths=daemon.swaths, events=daemon.events, on_event=follow)
        with open(f"/proc/{daemon.pid}/status") as status:
            now = {line.split(":")[0]: int(line.split()[1]) / 1024 for line in status if line.startswith("Vm")}
        daemon.stop()
        daemon.start()
        journal_mib = daemon.journal.stat().st_size / 2**20
    # The last reading before the end of the first tenth, so that the growth is never understated.
    early = [rss for swaths, rss in memory if swaths <= result.swaths / 10][-1]
    growth = max([now["VmRSS"], *(rss for _, rss in memory)]) - early
    summary = result.summary()
    kept = ("swaths", "done", "detections", "contacts", "p50_ms", "p99_ms", "worst_ms", "budget_ms", "over_budget")
    return {
        "hours": hours,
        **{key: summary[key] for key in (*kept, "elapsed_s")},
        "worst_compute_ms": max(receipt["compute_ms"] for receipt in result.receipts),
        "peak_mib": now["VmHWM"],
        "growth_mib": growth,
        "journal_mib": journal_mib,
        "restart_s": daemon.ready_s,
        "compiled_since_ready": result.health["compiled_since_ready"],
        "passed": result.passed
        and not (result.over_budget or result.health["compiled_since_ready"])
        and now["VmHWM"] < MEMORY_MIB
        and growth < GROWTH_MIB,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="0 leaves this part out")
    parser.add_argument("--hours", type=float, default=10.0, help="0 leaves this part out")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    results = {}
    if args.kills:
        results["kills"] = survive_kills(simulate(seed=args.seed, minutes=600).swaths(), args.kills, args.seed)
    if args.hours:
        results["mission"] = long_mission(args.hours, args.seed)
    print(json.dumps(results, indent=2))
    return 0 if all(result["passed"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
