"""`auvdetect bench`: the daemon's own measurement, and where the detector's time goes."""

import itertools
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from auvdetect.detect.detector import Detector, search
from auvdetect.detect.outlets import Outlets
from auvdetect.model import Model
from auvdetect.onboard import measure
from auvdetect.onboard.config import Config
from auvdetect.onboard.synthetic import synthetic_swaths
from auvdetect.records import Swath


def time_stages(streams: Sequence[Iterable[Swath]], model: Model) -> dict[str, float]:
    """Processor seconds in each stage, over all the streams. Making the swaths is not counted."""
    seconds: dict[str, float] = {}
    last = time.thread_time()

    def lap(stage: str) -> None:
        nonlocal last
        seconds[stage] = seconds.get(stage, 0.0) + time.thread_time() - last
        last = time.thread_time()

    def untimed(swaths: Iterable[Swath]) -> Iterator[Swath]:
        nonlocal last
        for swath in swaths:
            last = time.thread_time()
            yield swath
            lap("other")

    detector = Detector(model, outlets=Outlets(lap=lap))
    for swaths in streams:
        deque(search(detector, untimed(swaths)), maxlen=0)
    other = seconds.pop("other", 0.0)
    return seconds | {"other": other}


def bench(model: Model) -> dict[str, Any]:
    """What `auvdetectd --self-check` gives, with `stage_ms`: the mean time for a swath in each stage."""
    measure.warm_up(model)
    result = measure.self_check(Config(), model)
    stages = time_stages([itertools.islice(synthetic_swaths(), result["swaths"])], model)
    return result | {"stage_ms": {stage: 1000 * spent / result["swaths"] for stage, spent in stages.items()}}


def describe(result: dict[str, Any]) -> str:
    total = sum(result["stage_ms"].values())
    stages = [f"  {stage:<22}{ms:7.3f} ms {ms / total:5.0%}" for stage, ms in result["stage_ms"].items()]
    throughput = f"throughput: {result['megasamples_per_s']:,.0f} million samples a second"
    return "\n".join([measure.describe(result), throughput, "time for a swath, by stage:", *stages])
