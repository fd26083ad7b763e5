"""Does the daemon survive a season? `python -m benchmarks.endurance [--kills 500] [--hours 100] [--missions 10]`

Kills a daemon at random moments of one replay, some within a change of mission, and audits its journal. Then plays a
season flat out to one daemon, follows its memory, and times a start in the first mission and in the last. The sonar is
small and made up: 2 x 256 samples to 30 m, 20 pings a second, the same 512 pings with two objects over and over.
Exits with 1 if a check fails.
"""

import argparse
import itertools
import json
import math
import os
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import zmq

from auvdetect.onboard import wire
from auvdetect.onboard.journal import find_missions, read_journal
from auvdetect.onboard.listener import ask, next_health, records_since
from auvdetect.onboard.sockets import client
from auvdetect.onboard.synthetic import PING_RATE_HZ, TILE_PINGS, synthetic_swaths
from auvdetect.records import SIDES, Swath
from firmware_sim import replay
from firmware_sim.replay_daemon import DaemonProcess, running_daemon

SAMPLES = 256
MEMORY_MIB = 250
GROWTH_MIB = 10
# A start in the last mission may take this many times as long as one in the first, for the noise in a timing.
START_RATIO = 1.1
KILLS_A_CHANGE = 5


def audit(
    journal: list[dict[str, Any]], published: list[dict[str, Any]], pings: int, first_seq: int = 1
) -> dict[str, Any]:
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
        "seqs_out_of_order": sum(body["seq"] != seq for seq, body in enumerate(journal, first_seq)),
        "detections_stored_after_their_coverage": late,
        "pings_unaccounted": unaccounted,
        "pings_accounted_twice": twice,
    }


def _cpu_s(pid: int) -> float:
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def _kill_in_a_change(daemon: DaemonProcess, delay_s: float) -> None:
    with zmq.Context() as context, client(context, zmq.REQ, daemon.queries, rcvtimeo=120_000) as sock:
        sock.send(wire.pack("since", {"seq": 2**63}))
        sock.recv()
        sock.send(wire.pack("start_mission", {}))
        time.sleep(delay_s)
        daemon.kill()


def survive_kills(swaths: Iterable[Swath], kills: int, seed: int = 0, longest_s: float = 0.1) -> dict[str, Any]:
    """Replay `swaths` flat out for as long as it takes to kill and restart the daemon `kills` times.

    Every fifth kill follows a query for a new mission, by no more than twice the time that such a change takes.
    """
    rng, enough, working = random.Random(seed), threading.Event(), threading.Event()
    ready_s: list[float] = []
    asked = 0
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
                    if len(ready_s) % KILLS_A_CHANGE:
                        daemon.kill()
                    else:
                        began, asked = time.monotonic(), asked + 2
                        ask(daemon.queries, "start_mission", timeout_s=120)
                        change_s = time.monotonic() - began
                        time.sleep(rng.uniform(0, longest_s))
                        _kill_in_a_change(daemon, rng.uniform(0, 2 * change_s))
                    daemon.start()
                    working.clear()
                    ready_s.append(daemon.ready_s)
        finally:
            enough.set()
        result = playing.result()
        daemon.stop()
        published = [body for _, body in result.events if body.get("seq") is not None]
        journal = list(read_journal(daemon.state_dir))
        numbers = [mission.number for mission in find_missions(daemon.state_dir)]
    homes = {(body["id"], body["mission"]) for body in journal if body["type"] == "contact"}
    figures = audit(journal, published, result.pings) | {
        "contact_ids_in_two_missions": len(homes) - len(dict(homes)),
        "missions_out_of_order": sum(number != place for place, number in enumerate(numbers, 1)),
    }
    passed = len(ready_s) == kills and figures["detections"] > 0 and not any(list(figures.values())[4:])
    changes = {"missions": len(numbers), "changes_cut_short": asked + 1 - len(numbers)}
    return {"kills": len(ready_s), **changes, **figures, "median_restart_s": median(ready_s), "passed": passed}


def season(hours: float, missions: int, folder: Path) -> dict[str, Any]:
    """Play `hours` in all to one daemon. Its state folder is copied to `folder` as the first and last missions end."""
    swaths = math.ceil(hours / missions * 3600 * PING_RATE_HZ / TILE_PINGS)
    figures: Counter[str] = Counter()
    memory_mib, next_seq, over_budget = [], 1, 0
    with running_daemon() as daemon:
        for number in range(1, missions + 1):
            if number > 1:
                ask(daemon.queries, "start_mission", name=f"dive {number}", timeout_s=120)
            sonar = itertools.islice(synthetic_swaths(TILE_PINGS, SAMPLES, seed=number), swaths)
            result = replay(sonar, speed="max", swaths=daemon.swaths, events=daemon.events, timeout_s=120)
            journal = list(read_journal(daemon.state_dir, number))
            published = [body for _, body in result.events if "seq" in body]
            figures.update(audit(journal, published, swaths * TILE_PINGS, next_seq))
            next_seq, over_budget = next_seq + len(journal), over_budget + result.over_budget
            memory_mib.append(round((health := next_health(daemon.events))["rss_mib"], 1))
            for name in (name for name, at in (("first", 1), ("last", missions)) if at == number):
                shutil.rmtree(folder / name, ignore_errors=True)
                shutil.copytree(daemon.state_dir, folder / name)
            print(f"mission {number} of {missions}: {memory_mib[-1]} MiB", file=sys.stderr)
        served = sum(body["seq"] == seq for seq, body in enumerate(records_since(daemon.queries, timeout_s=120), 1))
        figures["stored_but_not_served"] = next_seq - 1 - served
        with open(f"/proc/{daemon.pid}/status") as status:
            peak_mib = next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))
    growth_mib = max(memory_mib) - memory_mib[0]
    return {
        "hours": figures["pings"] / PING_RATE_HZ / 3600,
        "missions": missions,
        **figures,
        "over_budget": over_budget,
        "mib_at_the_end_of_each_mission": memory_mib,
        "growth_mib": growth_mib,
        "peak_mib": peak_mib,
        "journal_mib": health["journal_mib"],
        "compiled_since_ready": health["compiled_since_ready"],
        "passed": figures["detections"] > 0
        and not any([*list(figures.values())[3:], over_budget, health["compiled_since_ready"]])
        and peak_mib < MEMORY_MIB
        and growth_mib < GROWTH_MIB,
    }


def time_starts(folder: Path, repeats: int = 5) -> dict[str, Any]:
    """Start a daemon by turns on the two state folders that `season` left. The least of each counts."""
    times: dict[str, list[float]] = defaultdict(list)
    for name in ("first", "last") * repeats:
        if not (folder / name).is_dir():
            sys.exit(f"error: {folder / name} is missing; play a season with --keep {folder} first")
        with running_daemon(state_dir=folder / name) as daemon:
            times[f"{name}_s"].append(daemon.ready_s)
            times[f"{name}_cpu_s"].append(_cpu_s(daemon.pid))
    least = {name: min(values) for name, values in times.items()}
    ratio = least["last_s"] / least["first_s"]
    return {**least, "ratio": ratio, "passed": ratio <= START_RATIO}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500, help="0 leaves this part out")
    parser.add_argument("--hours", type=float, default=100.0, help="0 leaves this part out")
    parser.add_argument("--missions", type=int, default=10)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the season here; with --hours 0, time it again")
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills")
    args = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        if args.kills:
            results["kills"] = survive_kills(synthetic_swaths(samples=SAMPLES), args.kills, args.seed)
        if args.hours:
            results["season"] = season(args.hours, args.missions, args.keep or Path(scratch))
        if args.hours or args.keep:
            results["start"] = time_starts(args.keep or Path(scratch))
    print(json.dumps(results, indent=2))
    return 0 if all(result["passed"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
