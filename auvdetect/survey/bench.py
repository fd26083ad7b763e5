"""`auvdetect bench`: the daemon's own measurement, and where the detector's time goes."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from auvdetect.detect import detector
from auvdetect.detect.coverage import blocks, hidden
from auvdetect.detect.image import bottom, filters, foreground, gain, grid, peaks
from auvdetect.detect.scoring import candidates
from auvdetect.model import Model
from auvdetect.navigation import track
from auvdetect.onboard import measure
from auvdetect.onboard.config import Config
from auvdetect.onboard.synthetic import synthetic_swaths
from auvdetect.records import Swath

STAGES: tuple[tuple[str, Any, str], ...] = (
    ("navigation", track.Track, "push"),
    ("grid", grid, "resample"),
    ("bottom", bottom, "track"),
    ("gain", gain, "level_out"),
    ("filters", filters, "apply"),
    ("foreground", foreground, "extract"),
    ("peaks", peaks, "find"),
    ("features and network", candidates, "score_due"),
    ("sizes and positions", detector, "sighting"),
    ("coverage", hidden, "mark"),
    ("coverage", blocks.Blocks, "due"),
)


@contextmanager
def _timing(seconds: dict[str, float]) -> Iterator[None]:
    """The stages are wrapped only for this while, so that the detector itself needs no clock."""

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            began = time.thread_time()
            result = function(*args)
            seconds[stage] += time.thread_time() - began
            return result

        return call

    originals = [getattr(owner, name) for _, owner, name in STAGES]
    try:
        for (stage, owner, name), function in zip(STAGES, originals, strict=True):
            setattr(owner, name, timed(stage, function))
        yield
    finally:
        for (_, owner, name), function in zip(STAGES, originals, strict=True):
            setattr(owner, name, function)


def time_stages(streams: Sequence[Iterable[Swath]], model: Model) -> dict[str, float]:
    """Processor seconds in each stage, over all the streams."""
    seconds, own, total = dict.fromkeys((stage for stage, *_ in STAGES), 0.0), detector.Detector(model), 0.0
    with _timing(seconds):
        for swaths in streams:
            for swath in itertools.chain(swaths, [None]):
                began = time.thread_time()
                own.flush() if swath is None else own.push(swath)
                own.take_coverage()
                total += time.thread_time() - began
    return seconds | {"other": total - sum(seconds.values())}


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
