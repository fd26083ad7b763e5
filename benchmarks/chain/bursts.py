"""Timing the work that comes too seldom for a short measurement to meet it at its true rate.

That is the daemon's check of Pd, and the pilot's long steps: replans, and painting new coverage into its clearance.
As a prefix to the command of either, this runs it with those timed, and appends each time to FILE:

python -m benchmarks.chain.bursts FILE python -m MODULE [ARGUMENT...]
"""

import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# A step of the pilot that only follows the vehicle takes well under a millisecond.
LONG_STEP_S = 0.005
DAEMON, PILOT = "auvdetect.onboard.main", "auvdetect.pilot.main"


def time_bursts(program: str, file: Path) -> None:
    """From now on in this process, for the code of `DAEMON` or of `PILOT`."""
    file.touch()
    if program == DAEMON:
        from auvdetect.detect.detector import Detector

        Detector.work = _timed(Detector.work, file, 0.0)
    else:
        from auvdetect.pilot.flight import Flight

        Flight.step = _timed(Flight.step, file, LONG_STEP_S)
        Flight.state = _timed(Flight.state, file, LONG_STEP_S)


def total_s(file: Path) -> float:
    """The processor time of all bursts so far."""
    return sum(map(float, file.read_text().split()))


def _timed(method: Callable[..., Any], file: Path, least_s: float) -> Callable[..., Any]:
    def timed_method(*arguments: Any) -> Any:
        began = time.thread_time()
        result = method(*arguments)
        if (spent_s := time.thread_time() - began) >= least_s:
            with open(file, "a") as stream:
                stream.write(f"{spent_s:.6f}\n")
        return result

    return timed_method


if __name__ == "__main__":
    _, path, _, _, module, *sys.argv[1:] = sys.argv
    time_bursts(module, Path(path))
    runpy.run_module(module, run_name="__main__")
