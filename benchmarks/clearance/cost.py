"""What the Pd on coverage records and `auvdetect assess` cost, as ratios in one run. Exits 1 if a target is missed.

python -m benchmarks.clearance.cost
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import firmware_sim
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.searcher import Searcher
from auvdetect.geometry import Plane
from auvdetect.onboard.journal import Journal
from auvdetect.records import Coverage, Swath

TIME_TARGET, MEMORY_TARGET_MIB, RATING_TARGET = 4.0, 1024, 0.67
ORIGIN = Plane(38.42, -9.12)


def run(*arguments: Any, checkout: Path | None = None) -> tuple[float, float]:
    """The processor seconds and the peak memory in MiB of one command, of this code or of another `checkout`."""
    command = [sys.executable, "-m", "auvdetect", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise click.ClickException(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_area(path: Path, corners: list[complex]) -> Path:
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ORIGIN.lon_lats([*corners, corners[0]])]}))
    return path


def lanes(side_m: float, ahead: complex) -> Iterator[Coverage]:
    """A square flown at 30 m range in lanes 40 m apart. No two records line up, as none do at sea."""
    random, ping = np.random.default_rng(0), 0
    for number, across_m in enumerate(np.arange(20, side_m, 40)):
        along_m = np.linspace(0, side_m, round(side_m / 38))[:: (-1) ** number]
        track = (along_m + 1j * (across_m + random.normal(0, 0.5, len(along_m)))) * ahead
        for start, end in zip(track.tolist(), track[1:].tolist(), strict=False):
            ping += 500
            for side, sign in (("port", 1), ("starboard", -1)):
                out, nadir_m = sign * 1j * ahead * (-1) ** number, random.uniform(3.7, 4.3)
                steps = random.uniform(0.7, 0.99, 12).round(3).tolist()
                for near_m, far_m, pd in ((0.0, nadir_m, [0.0]), (nadir_m, 29.0, steps)):
                    ring = [start + near_m * out, end + near_m * out, end + far_m * out, start + far_m * out][::sign]
                    values = {"stream": "sonar", "side": side, "first_ping": ping, "pings": 500, "searched": near_m > 0}
                    values |= {"near_m": near_m, "far_m": far_m, "area_m2": (far_m - near_m) * abs(end - start)}
                    values |= {"outline": ORIGIN.lon_lats(ring), "reason": None if near_m else "nadir"}
                    yield Coverage.from_dict(values | {"pd": float(np.mean(pd)), "pd_by_range": pd})


def rating_share(swaths: list[Swath]) -> float:
    """What the check adds to the time of the search alone; the least of several rounds."""

    def seconds(searcher: Searcher) -> float:
        start = time.process_time()
        search_all(searcher, swaths)
        return time.process_time() - start

    checked, plain = np.min([(seconds(Detector()), seconds(Searcher())) for _ in range(3)], axis=0)
    return float(checked / plain - 1)


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(1), multiple=True, default=(5.0, 60.0), help="Of each simulated log.")
@click.option("--km2", type=click.FloatRange(0.1, 100), default=10.0, help="Of the large area.")
def main(minutes: tuple[float, ...], km2: float) -> None:
    passed, streams = True, {"simulated rocky line": list(firmware_sim.simulate(minutes=30, seabed="rocky").swaths(32))}
    for name, swaths in streams.items():
        passed &= (share := rating_share(swaths)) <= RATING_TARGET
        click.echo(f"Pd on coverage, {name}: {share:.1%} of the detector's time (target {RATING_TARGET:.0%})")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for length in minutes:
            settings = firmware_sim.simulate(folder / "dive.xtf", minutes=length, heading_deg=0).settings
            lap_m = settings.line_length_m + math.pi * settings.line_spacing_m / 2
            east_m, north = (
                length * 60 * settings.speed_mps / lap_m * settings.line_spacing_m,
                settings.line_length_m * 1j,
            )
            area = write_area(folder / "area.geojson", [0j, east_m + 0j, east_m + north, north])
            commands = ("detect", folder / "dive.xtf"), ("assess", folder / "dive.xtf", "--area", area)
            detect, assess = np.min([[run(*command)[0] for command in commands] for _ in range(2)], axis=0)
            passed &= assess <= TIME_TARGET * detect
            click.echo(
                f"{length:g}-minute log: detect {detect:.2f} s, assess {assess:.2f} s, {assess / detect:.1f} times"
            )
        # At 45 degrees to north, the square needs the largest grid.
        side_m, ahead = 1000 * math.sqrt(km2), (1 + 1j) / math.sqrt(2)
        area = write_area(folder / "area.geojson", [corner * side_m * ahead for corner in (0, 1, 1 + 1j, 1j)])
        with Journal(folder / "state") as journal:
            journal.append([("coverage", record.to_dict()) for record in lanes(side_m, ahead)])
        seconds, memory_mib = run("assess", folder / "state", "--area", area, "-o", folder / "map.tif")
        click.echo(f"{km2:g} km² from a journal, with its map: {memory_mib:.0f} MiB, {seconds:.0f} s")
    raise SystemExit(int(not passed or memory_mib > MEMORY_TARGET_MIB))


if __name__ == "__main__":
    main()
