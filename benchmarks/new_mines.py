"""Mines laid beside known contacts, or in their place, on simulated rocky routes that are flown twice with drift.

    python -m benchmarks.new_mines [--routes N] [--first-seed S]

Of six routes, three are one line, flown again 8 m to the side. Two are lanes flown again the other way, and one has
lanes that are crossed at right angles. Exits 1 on a missed target. Seeds under 1000 were used in development.
"""

import argparse
import sys
from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import distance_m
from auvdetect.survey.changes import compare
from benchmarks.flights import GEOD, Flight, Route, as_baseline, as_journal, fly_over_rocks, place_on_route, strong
from firmware_sim import PlantedObject

SONAR = {"samples": 512, "ping_rate_hz": 12, "drift_m": 3.0, "mines_per_km2": 0}
BASELINES = ("logs", "journal", "contacts")
KINDS = ("cylinder", "truncated_cone", "wedge")
BESIDE_M = (0.5, 6.0)
MINES_APART_M = 14.0
# Every so-manieth mine takes the place of its rock.
REPLACING_EVERY = 5
MOST_UNCHANGED, MOST_STAYED_NEW, LEAST_PASSED_OVER = 0.02, 0.03, 0.7


class Laid(NamedTuple):
    """A mine, and the known rock that it lies `apart_m` from. At 0 m the rock is gone."""

    lat: float
    lon: float
    kind: str
    rock: PlantedObject
    apart_m: float


def is_crossed(seed: int) -> bool:
    return seed % 6 == 5


def routes(seed: int) -> tuple[Route, Route]:
    """The lines of the first flight, and those of the second."""
    at = partial(place_on_route, seed)
    if seed % 2 == 0:
        return [[at(0, 0), at(0, 700)]], [[at(8, 700), at(8, 0)]]
    lanes = [[at(35 * lane, -15), at(35 * lane, 120)][:: (-1) ** lane] for lane in range(4)]
    if not is_crossed(seed):
        return lanes, [line[::-1] for line in lanes[::-1]]
    return lanes, [[at(-15, 35 * lane), at(120, 35 * lane)][:: (-1) ** lane] for lane in range(4)]


def mines_to_lay(before: Flight, seed: int) -> list[Laid]:
    random = np.random.default_rng(seed)
    laid: list[Laid] = []
    for rock in known_rocks(before).values():
        if any(distance_m(rock.lat, rock.lon, other.rock.lat, other.rock.lon) < MINES_APART_M for other in laid):
            continue
        apart_m = random.uniform(*BESIDE_M) if (len(laid) + 1) % REPLACING_EVERY else 0.0
        lon, lat, _ = GEOD.fwd(rock.lon, rock.lat, random.uniform(0, 360), apart_m)
        laid.append(Laid(lat, lon, KINDS[len(laid) % len(KINDS)], rock, apart_m))
    return laid


def known_rocks(flight: Flight) -> dict[str | None, PlantedObject]:
    """By id, the objects that the flight reported."""
    rocks = (flight.objects.get(seen.id) for seen in strong(flight.survey))
    return {rock.id: rock for rock in rocks if rock}


def flights_of(seed: int) -> tuple[Flight, Flight, list[Laid]]:
    first, second = routes(seed)
    fly = partial(fly_over_rocks, states_pd=False, world_seed=seed, **SONAR)
    before = fly(seed=2 * seed, route=first)
    laid = mines_to_lay(before, seed)
    added = [(mine.lat, mine.lon, mine.kind) for mine in laid]
    removed = [(mine.lat, mine.lon) for mine in laid if mine.apart_m == 0]
    return before, fly(seed=2 * seed + 1, route=second, add=added, remove=removed, date="2025-07-01"), laid


def measure(before: Flight, after: Flight, laid: list[Laid], baseline: str) -> Counter[str]:
    """What each detected object was called. An object with several contacts counts under the most alarming."""
    # With a journal for a baseline, the survey too is as the pilot has it.
    survey = as_journal(after.survey) if baseline == "journal" else after.survey
    called: dict[str | None, set[str]] = {}
    for change in compare(survey, [as_baseline(before.survey, baseline)]).changes:
        if change.seen_in == "baseline":
            continue
        items = [after.objects[number] for number in change.detections if number in after.objects]
        # A contact that holds an added mine is rightly flagged, whatever neighbour was fused into it.
        for item in [item for item in items if item.change] or items:
            called.setdefault(item.id, set()).add(change.change)

    known, tally = known_rocks(before), Counter[str]()
    mines = {f"added-{number}": mine for number, mine in enumerate(laid, 1)}
    for name, changes in called.items():
        change = next(change for change in ("new", "unknown", "unchanged") if change in changes)
        if name in mines:
            groups = ["beside" if mines[name].apart_m else "in place"]
        else:
            groups = ["stayed", "known"] if name in known else ["stayed"]
        for group in groups:
            tally.update([group, f"{group}: {change}"])
    return tally


def print_tally(title: str, tally: Counter[str]) -> None:
    print(f"\n{title:36}{'detected':>10}{'new':>10}{'unknown':>10}{'unchanged':>10}")
    for group, label in (
        ("beside", "Mines 0.5 to 6 m from a contact"),
        ("in place", "Mines in a contact's place"),
        ("stayed", "Rocks that stayed"),
        ("known", "  that the baseline reported"),
    ):
        cells = [tally[group], *(tally[f"{group}: {change}"] for change in ("new", "unknown", "unchanged"))]
        print(f"{label:36}" + "".join(f"{cell:10}" for cell in cells))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--routes", type=int, default=42)
    parser.add_argument("--first-seed", type=int, default=4000)
    options = parser.parse_args()
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(options.first_seed, options.first_seed + options.routes):
        flights = flights_of(seed)
        for baseline in BASELINES:
            tallies[baseline + ", crossed" * is_crossed(seed)].update(measure(*flights, baseline))
    for name, tally in sorted(tallies.items()):
        print_tally(f"Baseline: {name}", tally)
    met = tallies["logs"]["known: unchanged"] >= LEAST_PASSED_OVER * tallies["logs"]["known"]
    for baseline in BASELINES:
        tally = tallies[baseline] + tallies[f"{baseline}, crossed"]
        met &= tally["beside: unchanged"] <= MOST_UNCHANGED * tally["beside"]
        met &= tally["stayed: new"] <= MOST_STAYED_NEW * tally["stayed"]
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
