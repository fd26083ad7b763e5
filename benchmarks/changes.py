"""Change detection and ranking on simulated rocky routes, each flown twice on opposite headings with drift.

    python -m benchmarks.changes [--routes N] [--first-seed S] [--drift-m D] [--baseline logs|contacts|strong]

Half of the routes are one line of 700 m, and half are four lanes of 170 m. Between the flights mines are added and
removed. A detection belongs to the object within 1.2 m of where the vehicle's true track puts it. Seeds under 1000 were
used in development.
"""

import argparse
import math
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyproj import Geod
from scipy.spatial import KDTree

import firmware_sim
from auvdetect.detect.fusion import fuse
from auvdetect.records import Contact, Detection
from auvdetect.survey.changes import compare, load_survey
from auvdetect.survey.ranking import ranked
from auvdetect.survey.survey import Survey
from firmware_sim.world.track import Track

GEOD = Geod(ellps="WGS84")
MATCH_M = 1.2
LEAST_NEW, MOST_STAYED_NEW, FIRST = 0.85, 0.03, 20
Objects = dict[int, firmware_sim.PlantedObject]


class Flight(NamedTuple):
    """A survey, the object of each of its detections that has one, and all the objects that were there."""

    survey: Survey
    objects: Objects
    truth: list[firmware_sim.PlantedObject]


def route(seed: int) -> list[list[tuple[float, float]]]:
    def at(across: float, along: float) -> tuple[float, float]:
        bearing = math.degrees(math.atan2(across, along)) + 47 * seed
        return GEOD.fwd(-9.12, 38.42, bearing, math.hypot(across, along))[:2]

    if seed % 2:
        return [[at(20 * lane, 0), at(20 * lane, 170)][:: (-1) ** lane] for lane in range(4)]
    return [[at(0, 0), at(0, 700)]]


def fly(log: Path, **settings: object) -> Flight:
    mission = firmware_sim.simulate(log, seabed="rocky", navigation="noisy", **settings)
    survey, track = load_survey(log), Track(mission.settings)
    log.unlink()
    found = survey.candidates
    poses = track.poses(np.array([seen.ping for seen in found]) / mission.settings.ping_rate_hz)
    across = np.array([(seen.ground_range_m or 0) * (1 if seen.side == "starboard" else -1) for seen in found])
    places = np.column_stack([poses.x + across * np.cos(poses.yaw), poses.y - across * np.sin(poses.yaw)])
    truth = track.frame.place(*np.array([(item.lat, item.lon) for item in mission.truth]).T)
    apart_m, nearest = KDTree(np.column_stack(truth)).query(places)
    objects = {seen.id: mission.truth[i] for seen, m, i in zip(found, apart_m, nearest, strict=True) if m <= MATCH_M}
    return Flight(survey, objects, mission.truth)


def strong(*surveys: Survey) -> list[Detection]:
    return [seen for survey in surveys for seen in survey.candidates if seen.score >= survey.threshold]


def as_baseline(survey: Survey, form: str) -> Survey:
    """The survey as its `logs` give it, as a journal does (`strong`), or as a list of `contacts` with its coverage."""
    if form == "strong":
        return replace(survey, candidates=strong(survey), weak=False)
    if form == "contacts":
        return replace(survey, candidates=[], threshold=-math.inf, weak=False)
    return survey


def mines_in(contacts: list[Contact], detections: list[Detection], objects: Objects) -> int:
    """How many different mines the first contacts are, each by its best detection."""
    scores = {seen.id: seen.score for seen in detections}
    found = [objects.get(max(contact.detections, key=scores.__getitem__)) for contact in contacts[:FIRST]]
    return len({item.id for item in found if item and item.mine_like})


def measure(flights: list[Flight], baseline: str) -> Counter[str]:
    (before, old, old_truth), (after, objects, truth) = flights
    comparison, tally = compare(after, [as_baseline(before, baseline)]), Counter[str]()
    called: dict[str | None, set[str]] = {}
    for change in comparison.changes:
        items = [(old if change.seen_in == "baseline" else objects).get(number) for number in change.detections]
        if change.seen_in != "baseline":
            added = any(item and item.change for item in items)
            faint = change.score < after.threshold
            tally["false contacts"] += not faint and not any(item and item.mine_like for item in items)
            tally["new, under the threshold"] += faint
            tally["false new"] += change.change == "new" and not added
            # A contact that holds an added mine is rightly new, whatever neighbour was fused into it.
            items = [item for item in items if item and (item.change or not added)]
        for item in filter(None, items):
            called.setdefault(item.id, set()).add(change.reason or change.change)
    now = {item.id for item in truth}
    for item in truth:
        said = called.get(item.id, set())
        if item.change and item.looks:
            tally["added"] += 1
            tally["added: " + ("new" if "new" in said else min(said, default="not detected"))] += 1
        elif said and not item.change:
            tally.update({"stayed": 1, "stayed: new": "new" in said, "stayed: missing": "missing" in said})
    for item in (item for item in old_truth if item.id not in now and item.looks):
        tally.update({"removed": 1, "removed: missing": "missing" in called.get(item.id, ())})
    tally["searched m2"] = round(sum(record.area_m2 or 0 for record in after.coverage if record.searched))
    for name, surveys in (("one flight", [after]), ("both flights", [before, after])):
        found = strong(*surveys)
        contacts = ranked(fuse(found), found, [r for survey in surveys for r in survey.coverage], after.threshold)
        for order, key in (("rank", lambda c: c.rank), ("score", lambda c: -c.score)):
            tally[f"{name}, by {order}"] = mines_in(sorted(contacts, key=key), found, old | objects)
    return tally


def flights_of(seed: int, drift_m: float) -> list[Flight]:
    lines, common = route(seed), {"world_seed": seed, "drift_m": drift_m}
    changed = {"added_per_km2": 800, "removed_share": 0.2, "date": "2025-07-01"}
    with tempfile.TemporaryDirectory() as folder:
        return [
            fly(Path(folder, "before.xtf"), seed=2 * seed, route=lines, **common),
            fly(
                Path(folder, "after.xtf"),
                seed=2 * seed + 1,
                route=[line[::-1] for line in lines[::-1]],
                **common,
                **changed,
            ),
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--routes", type=int, default=16)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--drift-m", type=float, default=3.0)
    parser.add_argument("--baseline", choices=("logs", "strong", "contacts"), nargs="+", default=["logs"])
    options = parser.parse_args()
    tallies = {(baseline, kind): Counter[str]() for baseline in options.baseline for kind in ("line", "lanes")}
    for seed in range(options.first_seed, options.first_seed + options.routes):
        flights = flights_of(seed, options.drift_m)
        for baseline in options.baseline:
            tallies[baseline, ("line", "lanes")[seed % 2]].update(measure(flights, baseline))
    totals = [tallies[baseline, "line"] + tallies[baseline, "lanes"] for baseline in options.baseline]
    for baseline, total in zip(options.baseline, totals, strict=True):
        print(f"\n{'Baseline: ' + baseline:32}{'line':>9}{'lanes':>9}{'all':>9}")
        for name in sorted({*total, "stayed: new", "false new"}):
            print(f"{name:32}{tallies[baseline, 'line'][name]:9}{tallies[baseline, 'lanes'][name]:9}{total[name]:9}")
        km2 = total["searched m2"] / 1e6
        print(f"Called new: {total['added: new'] / total['added']:.1%} of added, ", end="")
        print(f"{total['stayed: new'] / total['stayed']:.1%} of stayed")
        print(f"False contacts a km²: {total['false contacts'] / km2:.0f} alone, {total['false new'] / km2:.0f} as new")
    total = totals[0]
    met = (
        total["added: new"] >= LEAST_NEW * total["added"] and total["stayed: new"] <= MOST_STAYED_NEW * total["stayed"]
    )
    ranks = all(total[f"{name}, by rank"] >= total[f"{name}, by score"] for name in ("one flight", "both flights"))
    return 0 if met and ranks else 1


if __name__ == "__main__":
    sys.exit(main())
