"""How `auvdetect detect` scales with a log's length, and its speed beside pyxtf's.

    python -m benchmarks.scaling_logs [--minutes M] [--only scaling|speed]

Scaling: a simulated log and one ten times as long, each in a fresh process. Speed: the time to read and search a log,
without and with the check of Pd, over the time that pyxtf takes merely to load it; for JSF, to load the same
mission's XTF. The real logs under AUVDETECT_DATA are measured too. They are short, so they mostly show the cost of
opening a file and of the check's dense start.
Times are CPU seconds without start-up, and the least of several runs.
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
MAX_PYXTF_RATIO, SPEED_ROUNDS = 1.0, 7


def least_seconds(work: Callable[[], object], times: int = 10, repeats: int = REPEATS) -> float:
    """Short work is done several `times` in a run, so that it meets as much noise as long work does."""

    def once() -> float:
        started = time.process_time()
        for _ in range(times):
            work()
        return (time.process_time() - started) / times

    return min(once() for _ in range(repeats))


def peak_mib() -> float:
    """This program's own peak. `getrusage` would report the parent's if that were greater."""
    match = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) / 1024


def measure(log: Path, times: int) -> tuple[float, float, float]:
    """(seconds to detect, seconds to read alone, peak resident MiB)."""
    from auvdetect.detect.detector import warm_up
    from auvdetect.formats.gis.exports import export
    from auvdetect.survey.loading.loader import SurveyLoader
    from auvdetect.survey.loading.runner import SWATH_PINGS

    warm_up()
    kind = auvdetect.Coverage  # The longest output.
    detect_s = least_seconds(lambda: export(SurveyLoader(log).stream(kind), kind, "geojson", os.devnull), times)
    read_s = least_seconds(lambda: sum(map(len, auvdetect.read(log, SWATH_PINGS))), times)
    return detect_s, read_s, peak_mib()


def scaling(folder: Path, minutes: float) -> bool:
    from firmware_sim import simulate

    passed = True
    print("format  minutes    MiB  detect s  read s  peak MiB")
    for suffix in ("xtf", "jsf"):
        log, figures = folder / f"log.{suffix}", []
        for length, times in ((10 * minutes, 1), (minutes, 10)):
            simulate(log, minutes=length)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures.append(pool.submit(measure, log, times).result())
            detect_s, read_s, mib = figures[-1]
            print(f"{suffix:<6}{length:9g}{log.stat().st_size >> 20:7}{detect_s:10.2f}{read_s:8.2f}{mib:10.1f}")
        time_ratio, _, memory_ratio = (long / short for long, short in zip(*figures, strict=True))
        print(f"{suffix}: ten times as long takes {time_ratio:.1f} times the time and {memory_ratio:.2f} the memory")
        passed &= time_ratio <= MAX_TIME_RATIO and memory_ratio <= MAX_MEMORY_RATIO
    return passed


def beside_pyxtf(log: Path, xtf: Path) -> list[float]:
    """Seconds for pyxtf to load `xtf`; to read `log`; to read and search it; and to do that and check its Pd.

    They take turns, to share any noise.
    """
    import pyxtf

    from auvdetect.detect.detector import Detector, search
    from auvdetect.detect.searcher import Searcher
    from auvdetect.survey.loading.runner import SWATH_PINGS

    model = auvdetect.load_model()
    works: list[Callable[[], object]] = [
        lambda: pyxtf.xtf_read(str(xtf)),
        lambda: sum(map(len, auvdetect.read(log, SWATH_PINGS))),
        lambda: list(search(Searcher(model), auvdetect.read(log, SWATH_PINGS))),
        lambda: list(search(Detector(model), auvdetect.read(log, SWATH_PINGS))),
    ]
    rounds = [[least_seconds(work, 1, repeats=1) for work in works] for _ in range(SPEED_ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def speed(folder: Path, minutes: float) -> bool:
    from firmware_sim import simulate

    simulated = [folder / "simulated.xtf", folder / "simulated.jsf"]
    for log in simulated:
        simulate(log, minutes=minutes)
    data = os.environ.get("AUVDETECT_DATA")
    real = [Path(data, "logs", name) for name in ("scotsman-iver2.xtf", "000_1236.xtf")] if data else []
    passed = True
    print(f"{'':<30}Times pyxtf's load")
    print(f"{'log':<20}{'pyxtf ms':>8}{'read':>8}{'and search':>12}{'and check Pd':>14}")
    for log in simulated + real:
        pyxtf_s, read_s, both_s, checked_s = beside_pyxtf(log, log.with_suffix(".xtf"))
        ratios = f"{read_s / pyxtf_s:8.2f}{both_s / pyxtf_s:12.2f}{checked_s / pyxtf_s:14.2f}"
        print(f"{log.name:<20}{1000 * pyxtf_s:8.1f}{ratios}")
        passed &= log in real or both_s <= MAX_PYXTF_RATIO * pyxtf_s
    return passed


def main() -> int:
    from auvdetect.detect.detector import warm_up

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=6.0, help="length of the shorter log")
    parser.add_argument("--only", choices=("scaling", "speed"))
    arguments = parser.parse_args()
    warm_up()  # Compiling would count as the first log's memory.
    with tempfile.TemporaryDirectory() as folder:
        parts = [part for part in (scaling, speed) if arguments.only in (None, part.__name__)]
        results = [part(Path(folder), arguments.minutes) for part in parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
