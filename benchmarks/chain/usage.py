"""What a running process has used so far. Needs Linux."""

import ctypes
import re
import time
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    """Of all threads. A wake-up is a thread going on after it has waited. `peak_mib` is the most that was resident."""

    wall_s: float
    processor_s: float
    wake_ups: int
    peak_mib: float


class Load(NamedTuple):
    """`core` is a share of one core."""

    core: float
    wake_ups_per_s: float
    peak_mib: float


def usage_of(pid: int) -> Usage:
    # The times in /proc come in steps of 10 ms, which is as much as a relay takes in several seconds.
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(f"process {pid} has ended")
    wake_ups = sum(_status(thread, "voluntary_ctxt_switches") for thread in Path(f"/proc/{pid}/task").iterdir())
    peak_mib = _status(Path(f"/proc/{pid}"), "VmHWM") / 1024
    return Usage(time.monotonic(), time.clock_gettime(clock.value), wake_ups, peak_mib)


def load_between(before: Usage, after: Usage) -> Load:
    wall_s = after.wall_s - before.wall_s
    processor_s = after.processor_s - before.processor_s
    return Load(processor_s / wall_s, (after.wake_ups - before.wake_ups) / wall_s, after.peak_mib)


def _status(folder: Path, name: str) -> int:
    match = re.search(rf"^{name}:\s*(\d+)", (folder / "status").read_text(), re.MULTILINE)
    assert match
    return int(match[1])
