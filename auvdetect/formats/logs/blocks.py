"""Turning decoded pings into swaths whose values do not depend on where they are cut."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auvdetect.formats.logs.layout import MAX_WEIGHT, Layout
from auvdetect.formats.logs.pings import Fix, Ping, Trace
from auvdetect.records import MAX_SAMPLES, PER_PING, SIDES, Swath

JITTER = 0.005
_LAYBACK_STEP_M = 0.25
_BLOCK_PINGS = 256
_BLOCK_SAMPLES = 1 << 20


class Sampling(NamedTuple):
    """How a ping was sampled, and all else that the pings of one swath must share."""

    sides: tuple[bool, bool]
    samples: int
    dtype: str
    start_m: float
    range_m: float
    ground: bool
    layback_m: float


class Block(NamedTuple):
    sampling: Sampling
    port: NDArray[Any] | None
    starboard: NDArray[Any] | None
    fixes: list[Fix]


class BlockBuilder:
    """Stacks pings of one sampling into arrays of a bounded size, near to far and weighted."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._weights = layout, [0, 0]
        self._sampling: Sampling | None = None
        self._shape: object = None
        self._held: list[Ping] = []

    @property
    def pings(self) -> int:
        """How many wait for a block."""
        return len(self._held)

    def add(self, ping: Ping) -> list[Block]:
        blocks, sampling, shape = [], self._sampling, (_shape_of(ping[0]), _shape_of(ping[1]))
        if sampling is None or shape != self._shape:
            sampling = _sampling_of(ping, sampling, self._layout)
        if sampling != self._sampling or self.pings >= min(_BLOCK_PINGS, _BLOCK_SAMPLES // sampling.samples):
            blocks = self.flush()
        self._sampling, self._shape = sampling, shape
        self._held.append(ping)
        return blocks

    def flush(self) -> list[Block]:
        held, self._held = self._held, []
        return [_block(held, self._sampling, self._layout, self._weights)] if held and self._sampling else []


def _shape_of(trace: Trace | None) -> tuple[float, ...] | None:
    """All that a trace adds to its ping's sampling, which most pings leave as it was."""
    if trace is None:
        return None
    samples = trace.samples
    return len(samples), samples.itemsize, trace.start_m, trace.range_m, trace.weight, trace.fix.layback_m


def _sampling_of(ping: Ping, last: Sampling | None, layout: Layout) -> Sampling:
    """The last sampling stays while the ping is within jitter of it. Sides that differ share the finer, longer grid."""
    traces = [trace for trace in ping if trace]
    one, other = traces[0], traces[-1]
    start_m, range_m = min(one.start_m, other.start_m), max(one.range_m, other.range_m)
    samples = max(len(one.samples), len(other.samples))
    if abs(one.range_m - other.range_m) > JITTER * range_m:
        samples = round((range_m - start_m) * max(len(t.samples) / (t.range_m - t.start_m) for t in traces))
    if samples > MAX_SAMPLES:
        samples //= -(-samples // MAX_SAMPLES)
    sample_bytes = max(one.samples.itemsize, other.samples.itemsize)
    if layout.floats or (layout.weighted and any(0 < abs(trace.weight) <= MAX_WEIGHT for trace in traces)):
        sample_bytes = 4
    layback_m = one.fix.layback_m if 0 < one.fix.layback_m <= 10_000 else 0.0
    if last:
        if max(abs(range_m - last.range_m), abs(start_m - last.start_m)) <= JITTER * last.range_m:
            start_m, range_m = last.start_m, last.range_m
            if abs(samples - last.samples) <= max(2, JITTER * last.samples):
                samples = last.samples
        if abs(layback_m - last.layback_m) <= _LAYBACK_STEP_M:
            layback_m = last.layback_m
        sample_bytes = max(sample_bytes, int(last.dtype[1]))
    dtype = "f4" if sample_bytes == 4 else f"u{sample_bytes}"
    return Sampling((ping[0] is not None, ping[1] is not None), samples, dtype, start_m, range_m, one.ground, layback_m)


def _block(pings: Sequence[Ping], sampling: Sampling, layout: Layout, weights: list[int]) -> Block:
    """`weights` carries each side's last believable weight from block to block."""
    sides: list[NDArray[Any] | None] = [None, None]
    for side in (side for side in (0, 1) if sampling.sides[side]):
        traces = [trace for ping in pings if (trace := ping[side])]
        step = -1 if layout.far_first[side] else 1
        slack_m = 2 * JITTER * sampling.range_m
        stored, exponents = [], []
        for trace in traces:
            samples = trace.samples
            same_span = max(abs(trace.range_m - sampling.range_m), abs(trace.start_m - sampling.start_m)) <= slack_m
            if not same_span or len(samples) != sampling.samples:
                samples = _on_grid(samples[::step], trace, sampling, same_span)[::step]
            if layout.weighted and abs(trace.weight) <= MAX_WEIGHT:
                weights[side] = trace.weight
            stored.append(samples)
            exponents.append(-weights[side])
        rows = np.concatenate(stored, dtype=sampling.dtype, casting="unsafe").reshape(len(traces), -1)
        if any(exponents):
            with np.errstate(all="ignore"):
                rows *= np.exp2(exponents).astype(np.float32)[:, None]
        sides[side] = rows[:, ::step]
    return Block(sampling, sides[0], sides[1], [trace.fix for ping in pings if (trace := ping[0] or ping[1])])


def _on_grid(samples: NDArray[Any], trace: Trace, sampling: Sampling, same_span: bool) -> NDArray[Any]:
    """`samples` at the sampling's ranges; zero where the trace does not reach."""
    with np.errstate(all="ignore"):
        if (factor := len(samples) // sampling.samples) > 1:
            whole = samples[: len(samples) // factor * factor]
            samples = whole.reshape(-1, factor).mean(axis=1, dtype=np.float64)
        centres_m = sampling.start_m + (np.arange(sampling.samples) + 0.5) * (
            (sampling.range_m - sampling.start_m) / sampling.samples
        )
        at = (centres_m - trace.start_m) / (trace.range_m - trace.start_m) * len(samples)
        # The nearest sample keeps the speckle as it was; interpolation would smooth it unevenly along the ping.
        values = samples[at.astype(np.int64).clip(0, len(samples) - 1)]
        return values if same_span else np.where((at >= 0) & (at < len(samples)), values, 0)


class SwathCutter:
    """Repacks blocks as swaths of `swath_pings`; fewer only before a change of sampling and at a `flush`."""

    def __init__(self, swath_pings: int) -> None:
        self._swath_pings = self.room = swath_pings
        self._sampling: Sampling | None = None
        self._parts: list[Swath] = []

    def add(self, sampling: Sampling, block: Swath) -> list[Swath]:
        swaths = self.flush() if sampling != self._sampling else []
        self._sampling, start = sampling, 0
        while start < block.pings:
            self._parts.append(part := block.part(start, min(block.pings, start + self.room)))
            start, self.room = start + part.pings, self.room - part.pings
            if not self.room:
                swaths += self.flush()
        return swaths

    def flush(self) -> list[Swath]:
        parts, self._parts, self.room = self._parts, [], self._swath_pings
        return [_joined(parts)] if parts else []


def _joined(parts: Sequence[Swath]) -> Swath:
    if len(parts) == 1:
        return parts[0]
    names = [name for name in (*SIDES, *PER_PING) if getattr(parts[0], name) is not None]
    return parts[0].replace(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})
