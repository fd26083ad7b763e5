"""Time and memory of `auvdetect detect` on a simulated log and on one ten times as long, and the readers' speed.

    python -m benchmarks.scaling_logs [--minutes M]

Each log runs in a fresh process. Times are CPU seconds, with start-up measured apart, and the least of three runs.
"""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import auvdetect

REPEATS = 3
MAX_TIME_RATIO, MAX_MEMORY_RATIO = 12.0, 1.05


def least_seconds(work: Callable[[], object], times: int = 10) -> float:
    """Short work is done several `times` in a run, so that it meets as much noise as long work does."""

    def once() -> float:
        started = time.process_time()
        for _ in range(times):
            work()
        return (time.process_time() - started) / times

    return min(once() for _ in range(REPEATS))


def peak_mib() -> float:
    """This program's own peak. `getrusage` would report the parent's if that were greater."""
    match = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) / 1024


def measure(log: Path, times: int) -> tuple[float, float, float]:
    """(seconds to detect, seconds to read alone, peak resident MiB)."""
    from auvdetect.detect.detector import warm_up
    from auvdetect.reports.export import export
    from auvdetect.survey.process import Batch
    from auvdetect.survey.runner import SWATH_PINGS

    warm_up()
    kind = auvdetect.Coverage  # The longest output.
    detect_s = least_seconds(lambda: export(Batch([str(log)]).records(kind), kind, "geojson", os.devnull), times)
    read_s = least_seconds(lambda: sum(map(len, auvdetect.read(log, SWATH_PINGS))), times)
    return detect_s, read_s, peak_mib()


def main() -> int:
    import pyxtf

    from auvdetect.detect.detector import warm_up
    from firmware_sim import simulate

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=6.0, help="length of the shorter log")
    minutes = parser.parse_args().minutes
    warm_up()  # Compiling would count as the first log's memory.
    passed = True
    print("format  minutes    MiB  detect s  read s  peak MiB")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("xtf", "jsf"):
            log, figures = Path(folder, f"log.{suffix}"), []
            for length, times in ((10 * minutes, 1), (minutes, 10)):
                simulate(log, minutes=length)
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    figures.append(pool.submit(measure, log, times).result())
                detect_s, read_s, mib = figures[-1]
                print(f"{suffix:<6}{length:9g}{log.stat().st_size >> 20:7}{detect_s:10.2f}{read_s:8.2f}{mib:10.1f}")
            time_ratio, _, memory_ratio = (long / short for long, short in zip(*figures, strict=True))
            print(
                f"{suffix}: ten times as long takes {time_ratio:.1f} times the time and {memory_ratio:.2f} the memory"
            )
            passed &= time_ratio <= MAX_TIME_RATIO and memory_ratio <= MAX_MEMORY_RATIO
        pyxtf_s = least_seconds(lambda: pyxtf.xtf_read(f"{folder}/log.xtf"))
        ours_s = least_seconds(lambda: list(auvdetect.read(f"{folder}/log.xtf", 256)))
        print(f"Reading the shorter XTF log takes {ours_s / pyxtf_s:.1f} times as long as pyxtf takes")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
