"""Change detection and ranking on simulated rocky routes, each flown twice on opposite headings with drift.

    python -m benchmarks.changes [--routes N] [--first-seed S] [--drift-m D] [--baseline logs|journal|contacts]

Half of the routes are one line of 700 m, and half are four lanes of 170 m. Between the flights mines are added and
removed. Seeds under 1000 were used in development.
"""

import argparse
import sys
from collections import Counter
from functools import partial

from auvdetect.detect.fusion import fuse
from auvdetect.records import Contact, Detection
from auvdetect.survey.changes import compare
from auvdetect.survey.ranking import ranked
from benchmarks.flights import Flight, Objects, Route, as_baseline, fly_over_rocks, place_on_route, strong

LEAST_NEW, MOST_STAYED_NEW, FIRST = 0.85, 0.03, 20


def route(seed: int) -> Route:
    at = partial(place_on_route, seed)
    if seed % 2:
        return [[at(20 * lane, 0), at(20 * lane, 170)][:: (-1) ** lane] for lane in range(4)]
    return [[at(0, 0), at(0, 700)]]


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
    lines, fly = route(seed), partial(fly_over_rocks, states_pd=True, world_seed=seed, drift_m=drift_m)
    changed = {"added_per_km2": 800, "removed_share": 0.2, "date": "2025-07-01"}
    backward = [line[::-1] for line in lines[::-1]]
    return [fly(seed=2 * seed, route=lines), fly(seed=2 * seed + 1, route=backward, **changed)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--routes", type=int, default=16)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--drift-m", type=float, default=3.0)
    parser.add_argument("--baseline", choices=("logs", "journal", "contacts"), nargs="+", default=["logs"])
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
