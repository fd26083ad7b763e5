"""Measuring the detector against the budget, with the vehicle's packages only."""

import gc
import itertools
import os
import platform
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from auvdetect.model import Model
from auvdetect.onboard import wire
from auvdetect.onboard.budget import Pace, budget_ms, percentiles
from auvdetect.onboard.config import Config
from auvdetect.onboard.health import resident_mib
from auvdetect.onboard.service import Service
from auvdetect.onboard.synthetic import synthetic_swaths
from auvdetect.onboard.warming import warm_up
from auvdetect.records import Swath

__all__ = ["describe", "measure", "self_check", "warm_up"]

CHECK_SWATHS = 400


def measure(swaths: Iterable[Swath], model: Model, config: Config | None = None) -> dict[str, Any]:
    """Time each swath of one stream as the daemon handles it: decoding, detection, fusion and the synced journal.

    The journal is a scratch one, inside the configured state folder if that can be written: its disk is what counts.
    Call `warm_up` first.
    """
    config = config or Config()
    folder = config.state_folder()
    latencies_ms, shares, budgets_ms, pace = [], [], [], Pace()
    pings = samples = detections = 0
    covered_s = 0.0
    with (
        tempfile.TemporaryDirectory(prefix="self-check-", dir=folder if os.access(folder, os.W_OK) else None) as state,
        Service(replace(config, state_dir=state, journal_limit_mib=None), model) as service,
    ):
        for swath in swaths:
            frame = wire.encode(swath)
            began = time.monotonic()
            events = service.handle(frame, began)
            latencies_ms.append((time.monotonic() - began) * 1000)
            duration_s = pace.duration_s(swath)
            budgets_ms.append(budget_ms(duration_s, config.budget_percent, config.budget_min_ms))
            shares.append(latencies_ms[-1] / max(budgets_ms[-1], 1e-9))
            covered_s += duration_s
            pings += swath.pings
            samples += sum(side.size for side in (swath.port, swath.starboard) if side is not None)
            detections += sum(topic == "detection" for topic, _ in events)
        detections += sum(topic == "detection" for topic, _ in service.finish())
        error = service.journal.error
    busy_s = sum(latencies_ms) / 1000
    return {
        "swaths": len(latencies_ms),
        "pings": pings,
        "detections": detections,
        **percentiles(latencies_ms),
        "budget_ms": percentiles(budgets_ms)["p50_ms"],
        "over_budget": sum(share > 1 for share in shares),
        "within_budget": (percentiles(shares)["p99_ms"] or 0.0) <= 1,
        "times_real_time": covered_s / busy_s if busy_s else None,
        "megasamples_per_s": samples / busy_s / 1e6 if busy_s else None,
        "rss_mib": resident_mib(),
        "journal_error": error and error.strerror,
        "model": model.hash,
        "machine": platform.machine(),
    }


def self_check(config: Config, model: Model) -> dict[str, Any]:
    """Measure synthetic swaths of 32 pings x 2 sides x 2,048 uint16 samples, at 20 pings a second."""
    gc.collect()
    gc.freeze()  # As the daemon does.
    try:
        result = measure(itertools.islice(synthetic_swaths(), CHECK_SWATHS), model, config)
    finally:
        gc.unfreeze()
    return result | {"passed": result["within_budget"] and not result["journal_error"]}


def describe(result: dict[str, Any]) -> str:
    """The result of `self_check`, for a person."""
    lines = [
        "{swaths} synthetic swaths of 32 pings x 2 x 2,048 uint16 on {machine}, model {model}: {detections} detections",
        "latency: p50 {p50_ms:.2f} ms, p99 {p99_ms:.2f} ms, worst {worst_ms:.2f} ms; budget {budget_ms:.4g} ms",
        "speed: {times_real_time:,.0f} times real time" + ("; memory {rss_mib:.0f} MiB" if result["rss_mib"] else ""),
    ]
    if result["passed"]:
        lines.append("passed")
    elif result["within_budget"]:
        lines.append("FAILED: {journal_error}")
    else:
        lines.append("FAILED: over budget")
    return "\n".join(lines).format(**result)
