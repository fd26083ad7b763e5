"""The peak memory of `auvdetect changes`, on a simulated rocky survey and on one ten times as long.

    python -m benchmarks.changes_memory [--minutes M]

Each survey is flown twice with drift, and compared in a fresh process. Exits 1 on a missed target.
"""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.scaling_logs import peak_mib

# What a comparison holds grows with the seabed and its rocks, and not with the samples. So these can be few.
SURVEY = {"world_seed": 1, "seabed": "rocky", "navigation": "noisy", "drift_m": 3, "heading_deg": 0}
SONAR = {"samples": 400, "ping_rate_hz": 12}
MAX_RATIO = 1.5


def simulate_twice(folder: Path, minutes: float) -> None:
    from firmware_sim import simulate

    simulate(folder / "before.xtf", seed=1, minutes=minutes, **SURVEY, **SONAR)
    simulate(folder / "after.xtf", seed=2, minutes=minutes, date="2025-07-01", added_per_km2=200, **SURVEY, **SONAR)


def peak_of_comparison_mib(folder: Path) -> float:
    from auvdetect.cli.changes import command

    arguments = [folder / "after.xtf", "--baseline", folder / "before.xtf", "-o", folder / "changes.csv"]
    command.main(list(map(str, arguments)), standalone_mode=False)
    return peak_mib()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10.0, help="length of the shorter survey")
    short_minutes = parser.parse_args().minutes
    peaks_mib = []
    # The first run only fills the cache, since compiling would count as memory.
    for minutes in (2.0, short_minutes, 10 * short_minutes):
        with tempfile.TemporaryDirectory() as folder:
            simulate_twice(Path(folder), minutes)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peaks_mib.append(pool.submit(peak_of_comparison_mib, Path(folder)).result())
    _, short_mib, long_mib = peaks_mib
    print(f"Peak memory: {short_mib:.0f} MiB for {short_minutes:g} minutes, {long_mib:.0f} MiB for ten times as long")
    print(f"Ratio: {long_mib / short_mib:.2f}")
    return 0 if long_mib <= MAX_RATIO * short_mib else 1


if __name__ == "__main__":
    sys.exit(main())
