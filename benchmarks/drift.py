"""Whether contacts lie within their radius when overlapping lanes are flown with undeclared drift.

    python -m benchmarks.drift [--dives N] [--first-seed S]

Each simulated dive is rendered once, and searched under each navigation. A drift is the standard deviation on each
axis, and 1 m is about what the product assumes. A contact's object is that of its best detection. Exits 1 on a missed
target. Seeds under 1000 were used in development.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

import firmware_sim
from auvdetect.detect.detector import search_all
from auvdetect.detect.searcher import Searcher
from auvdetect.geometry import distance_m
from auvdetect.survey.lane_drift import allowing_for_drift
from auvdetect.survey.loading.runner import SWATH_PINGS
from auvdetect.survey.survey import Survey
from benchmarks.flights import Flight, objects_of, place_on_route, renavigated

# None is exact navigation.
DRIFTS_M = (None, 1.0, 2.0, 4.0, 8.0)
SONAR = {"samples": 400, "ping_rate_hz": 12}
SEABEDS = {
    "few mines": {"seabed": "flat", "mines_per_km2": 500},
    "many mines": {"seabed": "flat", "mines_per_km2": 3000},
    "rocks": {"seabed": "rocky", "mines_per_km2": 500},
}
# The number of lanes, their length and their spacing. The range is 30 m.
PATTERNS = ((3, 100, 20), (4, 150, 30), (6, 150, 20), (5, 200, 40))
LEAST_INSIDE, MOST_EXACT_WIDENED = 0.9, 0.03


def seabed_of(seed: int) -> str:
    return list(SEABEDS)[seed % len(SEABEDS)]


def flights_of(seed: int) -> Iterator[Flight]:
    """One for each of `DRIFTS_M`. The surveys do not yet allow for drift."""
    lanes, length_m, spacing_m = PATTERNS[seed % len(PATTERNS)]
    ends_m = [(0, length_m)[:: (-1) ** lane] for lane in range(lanes)]
    route = [[place_on_route(seed, lane * spacing_m, along_m) for along_m in ends_m[lane]] for lane in range(lanes)]
    mission = firmware_sim.simulate(seed=seed, route=route, **SONAR, **SEABEDS[seabed_of(seed)])
    swaths, searcher = list(mission.swaths(SWATH_PINGS)), Searcher()
    for drift_m in DRIFTS_M:
        detections, coverage = search_all(searcher, renavigated(swaths, mission, drift_m) if drift_m else swaths)
        survey = Survey.from_records(detections, coverage, searcher.threshold)
        yield Flight(survey, objects_of(detections, mission), mission.truth)


def measure(flight: Flight) -> Counter[str]:
    survey = allowing_for_drift(flight.survey)
    tally = Counter({"dives": 1, "widened": int(survey.drift_radius_m is not None)})
    scores = {seen.id: seen.score for seen in survey.detections}
    for contact in survey.contacts:
        item = flight.objects.get(max(contact.detections, key=scores.__getitem__))
        if item is not None:
            error_m = distance_m(contact.lat, contact.lon, item.lat, item.lon)
            tally.update(contacts=1, inside=int(error_m <= contact.position_error_m), radii_m=contact.position_error_m)
    return tally


def print_table(title: str, tallies: list[Counter[str]]) -> None:
    print(f"\n{title:16}{'contacts':>10}{'inside':>10}{'mean radius':>14}{'dives widened':>16}")
    for drift_m, tally in zip(DRIFTS_M, tallies, strict=True):
        name, contacts = f"{drift_m:g} m of drift" if drift_m else "exact", max(tally["contacts"], 1)
        shares = f"{tally['inside'] / contacts:10.1%}{tally['radii_m'] / contacts:12.1f} m"
        print(f"{name:16}{tally['contacts']:10}{shares}{tally['widened']:10} of {tally['dives']}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dives", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=3000)
    options = parser.parse_args()
    tallies: dict[str, list[Counter[str]]] = defaultdict(lambda: [Counter() for _ in DRIFTS_M])
    for seed in range(options.first_seed, options.first_seed + options.dives):
        for index, flight in enumerate(flights_of(seed)):
            tally = measure(flight)
            tallies["all"][index].update(tally)
            tallies[seabed_of(seed)][index].update(tally)
    for title, table in tallies.items():
        print_table(title.capitalize(), table)
    exact, *drifting = tallies["all"]
    is_inside = all(tally["inside"] >= LEAST_INSIDE * tally["contacts"] for tally in drifting)
    return 0 if is_inside and exact["widened"] <= MOST_EXACT_WIDENED * exact["dives"] else 1


if __name__ == "__main__":
    sys.exit(main())
