"""What the signal checks cost healthy data, and how much of other sonars' bottoms is tracked.

AUVDETECT_DATA=... python -m benchmarks.signal_checks
"""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import click

import auvdetect
import firmware_sim
from auvdetect import Coverage, Detector, Swath
from auvdetect.detect.coverage import totals
from auvdetect.detect.coverage.reasons import REMEDIES
from auvdetect.detect.detector import search_all

SIMULATED = [
    {"seabed": seabed, "range_m": range_m, "seed": 900 + range_m, "minutes": 3, "pattern": "line"}
    for seabed in ("flat", "rippled", "rocky")
    for range_m in (20, 50, 100, 150)
]
OTHER_SONARS = {
    "cidco-port-soft-bottom.png": {"range_m": 75, "side": "port"},
    "cidco-port-rolling.png": {"range_m": 100, "side": "port"},
    "cidco-port-nets.jpg": {"range_m": 50, "side": "port"},
    "sam-two-sided.jpg": {"range_m": 50},
}


def coverage_of(streams: Iterable[Iterable[Swath]]) -> list[Coverage]:
    return [record for swaths in streams for record in search_all(Detector(), swaths)[1]]


@click.command(help=__doc__)
def main() -> None:
    if not (folder := os.environ.get("AUVDETECT_DATA")):
        raise click.UsageError("set AUVDETECT_DATA to the folder that holds gavia/, logs/ and other-sonars/")
    data = Path(folder)
    warnings.simplefilter("ignore", auvdetect.InputWarning)
    healthy = {
        "Iver2 log, real": [auvdetect.read(data / "logs/scotsman-iver2.xtf")],
        "8-bit log, real": [auvdetect.read(data / "logs/000_1236.xtf")],
        "350 Gavia frames, real": (auvdetect.read(path, 1024) for path in sorted(data.glob("gavia/*/*.jpg"))),
        f"{len(SIMULATED)} simulated lines": (firmware_sim.simulate(**own).swaths(256) for own in SIMULATED),
    }
    print("| Healthy data | Refused, as a share of the area searched |\n|---|---|")
    for name, streams in healthy.items():
        areas = totals(coverage_of(streams))
        refused_m2 = sum(m2 for reason, m2 in areas.not_searched_m2.items() if reason in REMEDIES)
        print(f"| {name} | {refused_m2 / areas.searched_m2:.1%} |", flush=True)
    print("\n| Waterfall, real | Pings with a tracked bottom |\n|---|---|")
    for name, options in OTHER_SONARS.items():
        port = [r for r in coverage_of([auvdetect.read(data / "other-sonars" / name, **options)]) if r.side == "port"]
        lost = sum(record.pings for record in port if record.reason == "lost bottom")
        print(f"| {name} | {1 - lost / max(record.first_ping + record.pings for record in port):.1%} |")


if __name__ == "__main__":
    main()
