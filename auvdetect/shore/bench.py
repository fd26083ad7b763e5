"""`auvdetect bench`: the daemon's own measurement, and where the detector's time goes."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from auvdetect.detect.detector import search
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.searcher import Searcher
from auvdetect.model import Model
from auvdetect.onboard import measure
from auvdetect.onboard.config import Config
from auvdetect.onboard.synthetic import synthetic_swaths
from auvdetect.records import Swath
from auvdetect.text_table import text_table


def time_stages(streams: Sequence[Iterable[Swath]], model: Model) -> dict[str, float]:
    """Processor seconds in each stage, over all the streams. Making the swaths is not counted."""
    seconds: dict[str, float] = {}
    lap_start = time.thread_time()

    def lap(stage: str) -> None:
        nonlocal lap_start
        seconds[stage] = seconds.get(stage, 0.0) + time.thread_time() - lap_start
        lap_start = time.thread_time()

    def untimed(swaths: Iterable[Swath]) -> Iterator[Swath]:
        nonlocal lap_start
        for swath in swaths:
            lap_start = time.thread_time()
            yield swath
            lap("other")

    detector = Searcher(model, outlets=Outlets(lap=lap))
    for swaths in streams:
        for _ in search(detector, untimed(swaths)):
            pass
    # The remainder is listed last.
    other = seconds.pop("other", 0.0)
    return seconds | {"other": other}


def bench(model: Model) -> dict[str, Any]:
    """What `auvdetectd --self-check` gives, with `stage_ms`: the mean time for a swath in each stage."""
    measure.warm_up(model)
    result = measure.self_check(Config(), model)
    stages = time_stages([itertools.islice(synthetic_swaths(), result["swaths"])], model)
    return result | {"stage_ms": {stage: 1000 * spent / result["swaths"] for stage, spent in stages.items()}}


def describe(result: dict[str, Any]) -> str:
    """What `bench` gave, for the terminal."""
    total_ms = sum(result["stage_ms"].values())
    rows = [(stage, f"{ms:.3f} ms", f"{ms / total_ms:.0%}") for stage, ms in result["stage_ms"].items()]
    stages = text_table(("time for a swath, by stage", "time", "share"), rows, left_aligned=1)
    throughput = f"throughput: {result['megasamples_per_s']:,.0f} million samples a second"
    return "\n".join([measure.describe(result), throughput, stages])
