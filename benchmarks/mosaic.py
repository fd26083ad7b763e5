"""Time and memory of `auvdetect mosaic` beside `auvdetect detect`, on a simulated log and on one ten times as long.

    python -m benchmarks.mosaic [--minutes M] [--pattern line] [--only-short]

Each command runs whole in a fresh process, after a run that compiles the kernels. Times are CPU seconds. The logs take
60 MB for each minute asked for.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MAX_OVER_DETECT, MAX_MIB, MAX_TIME_RATIO, MAX_MEMORY_RATIO = 3.0, 1024, 12.0, 1.1


def run(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak resident MiB. This process stays small, as a child's peak starts from its parent's."""
    command = [sys.executable, "-m", "auvdetect", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=120)
    parser.add_argument("--pattern", default="lawnmower")
    parser.add_argument("--only-short", action="store_true", help="leave out the log that is ten times as long")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        log, mosaic = Path(folder, "a.xtf"), Path(folder, "a.tif")
        run("simulate", "-o", log, "--minutes", 0.2)
        run("mosaic", log, "-o", mosaic)
        print("minutes  detect s  mosaic s  ratio  mosaic MiB  file MB")
        for minutes in (options.minutes, 10 * options.minutes)[: 1 if options.only_short else 2]:
            run("simulate", "-o", log, "--minutes", minutes, "--pattern", options.pattern, "--heading-deg", 40)
            detect_s, (mosaic_s, mib) = run("detect", log)[0], run("mosaic", log, "-o", mosaic)
            rows.append((mosaic_s / detect_s, mosaic_s, mib))
            size = mosaic.stat().st_size / 1e6
            print(f"{minutes:7g}  {detect_s:8.1f}  {mosaic_s:8.1f}  {rows[-1][0]:5.2f}  {mib:10.0f}  {size:7.1f}")
    (over_detect, short_s, short_mib), (_, long_s, long_mib) = rows[0], rows[-1]
    if len(rows) > 1:
        print(f"Ten times the log: {long_s / short_s:.1f} times the time, {long_mib / short_mib:.2f} times the memory")
    met = over_detect <= MAX_OVER_DETECT and long_mib < MAX_MIB
    return 0 if met and long_s <= MAX_TIME_RATIO * short_s and long_mib <= MAX_MEMORY_RATIO * short_mib else 1


if __name__ == "__main__":
    sys.exit(main())
