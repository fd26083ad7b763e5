"""Turning decoded pings into blocks of echoes whose values do not depend on where they are cut."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.formats.decibels import Restorer
from auvdetect.formats.logs.layout import Layout
from auvdetect.formats.logs.pings import MAX_WEIGHT, PORT, STARBOARD, Traces
from auvdetect.records import MAX_SAMPLES, SIDES, Array

JITTER = 0.005
_LAYBACK_STEP_M = 0.25
# The extra error that a swath states is at least that of each ping, and at most this many times it.
_ERROR_STEP = 1.25
_BLOCK_SAMPLES = 1 << 21


class Sampling(NamedTuple):
    """How a ping was sampled, and all else that the pings of one swath must share.

    `extra_error_m` is the 95% bound of what the log leaves open about the position, beside the navigation's own error.
    """

    has_port: bool
    has_starboard: bool
    ground: bool
    samples: int
    sample_bytes: int
    start_m: float
    range_m: float
    layback_m: float
    extra_error_m: float
    offset_forward_m: float
    offset_starboard_m: float


class Block(NamedTuple):
    """The echoes of some of the pings that were given, near to far and weighted."""

    sampling: Sampling
    rows: slice
    sides: list[Array | None]


class BlockBuilder:
    """Stacks pings of one sampling into arrays of a bounded size."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._restorers = [Restorer(layout.decibels) for _ in SIDES] if layout.decibels else []
        self._weights = [0, 0]  # each side's last believable one
        self._sampling: Sampling | None = None

    def blocks(self, pings: Traces, placing: Sequence[Array]) -> Iterator[Block]:
        """`placing` has a column for each of `Sampling`'s fields from `layback_m` on."""
        for sampling, start, stop in self._runs(self._own_samplings(pings, placing)):
            most = _BLOCK_SAMPLES // sampling.samples
            for first in range(start, stop, most):
                rows = slice(first, min(stop, first + most))
                yield Block(sampling, rows, self._both_sides(pings.take(rows), sampling))

    @np.errstate(all="ignore")
    def _own_samplings(self, pings: Traces, placing: Sequence[Array]) -> Array:
        """A row of `Sampling`'s fields for each ping taken alone. Sides that differ share the finer, longer grid."""
        starts, ranges, counts, sizes = pings["start_m"].T, pings["range_m"].T, pings["count"].T, pings.sample_bytes.T
        start_m, range_m, samples = np.minimum(*starts), np.maximum(*ranges), np.maximum(*counts)
        if (unequal := abs(ranges[0] - ranges[1]) > JITTER * range_m).any():
            samples = np.where(unequal, np.rint((range_m - start_m) * np.maximum(*counts / (ranges - starts))), samples)
        sample_bytes = np.maximum(*sizes)
        if self._layout.weighted and self._layout.floats:
            sample_bytes[:] = 4
        elif self._layout.weighted and pings["weight"].any():
            weights = abs(pings["weight"].T)
            sample_bytes[np.logical_or(*(weights > 0) & (weights <= MAX_WEIGHT))] = 4
        sides = pings["side"].T
        has = sides[0] == PORT, sides[1] == STARBOARD
        decimation = np.ceil(samples / MAX_SAMPLES)
        samples = samples // decimation
        return np.array([*has, pings["ground"][:, 0], samples, sample_bytes, start_m, range_m, *placing]).T

    def _runs(self, own: Array) -> list[tuple[Sampling, int, int]]:
        """Each sampling with its first ping and its end. Only a ping that differs from the one before can begin one."""
        rows = [0]
        if len(own) > 1:
            rows += ((own[1:] != own[:-1]).any(axis=1).nonzero()[0] + 1).tolist()
        starts: list[int] = []
        samplings = []
        for row, values in zip(rows, own.take(rows, axis=0).tolist(), strict=True):
            sampling = _steadied(values, self._sampling)
            if sampling is not self._sampling or not starts:
                starts.append(row)
                samplings.append(sampling)
                self._sampling = sampling
        return list(zip(samplings, starts, [*starts[1:], len(own)], strict=True))

    @np.errstate(all="ignore")
    def _both_sides(self, pings: Traces, sampling: Sampling) -> list[Array | None]:
        off_m = np.maximum(abs(pings["range_m"] - sampling.range_m), abs(pings["start_m"] - sampling.start_m))
        same_span = off_m <= 2 * JITTER * sampling.range_m
        on_grid = same_span & (pings["count"] == sampling.samples)
        sides: list[Array | None] = [None, None]
        for side, is_present in ((PORT, sampling.has_port), (STARBOARD, sampling.has_starboard)):
            if is_present:
                traces = Traces(pings.table[:, side], pings.buffers)
                sides[side] = self._echoes(traces, side, sampling, same_span[:, side], on_grid[:, side])
        return sides

    def _echoes(self, traces: Traces, side: int, sampling: Sampling, same_span: Array, on_grid: Array) -> Array:
        """The masks are of the traces that span the ranges of `sampling`, and of those that have its samples too."""
        step, scales = -1 if self._layout.far_first[side] else 1, self._scales(traces, side)
        start_m, range_m = traces["start_m"], traces["range_m"]
        dtype = "f4" if sampling.sample_bytes == 4 else f"u{sampling.sample_bytes}"
        echoes = np.empty((len(traces), sampling.samples), dtype)
        spans = () if on_grid.all() else (np.where(on_grid, 0, start_m), np.where(on_grid, 0, range_m))
        for run, stored in traces.samples(*spans):
            first, samples = run.start, stored[:, ::step]
            if not on_grid[first]:
                samples = _resampled(samples, start_m[first], range_m[first], sampling, same_span[first])
            if scales is None:
                echoes[run] = samples
            else:
                np.multiply(samples, scales[run, None], out=echoes[run], dtype=np.float32)
        return self._restorers[side].restored(echoes) if self._restorers else echoes

    def _scales(self, traces: Traces, side: int) -> Array | None:
        """What each trace's weight multiplies it by; None if that is 1 for all."""
        if not (self._layout.weighted and (self._weights[side] or traces["weight"].any())):
            return None
        weights = traces["weight"]
        if abs(weights).max() > MAX_WEIGHT:
            weights = np.append(self._weights[side], weights)
            last_believable = np.maximum.accumulate(np.where(abs(weights) <= MAX_WEIGHT, np.arange(len(weights)), 0))
            weights = weights[last_believable[1:]]
        self._weights[side] = int(weights[-1])
        return np.exp2(-weights).astype(np.float32) if weights.any() else None


def _steadied(own: list[float], last: Sampling | None) -> Sampling:
    """A ping's sampling, from its row of `_own_samplings`: `last` itself while the ping is within jitter of it."""
    has_port, has_starboard, ground, samples, sample_bytes, start_m, range_m, layback_m, ping_error_m, *offsets_m = own
    # A margin on a new value, so that an error which creeps upward does not end a swath at every ping.
    extra_error_m = ping_error_m * _ERROR_STEP**0.5
    if last:
        jitter_m = JITTER * last.range_m
        if abs(range_m - last.range_m) <= jitter_m and abs(start_m - last.start_m) <= jitter_m:
            start_m, range_m = last.start_m, last.range_m
            if abs(samples - last.samples) <= max(2, JITTER * last.samples):
                samples = last.samples
        if abs(layback_m - last.layback_m) <= _LAYBACK_STEP_M:
            layback_m = last.layback_m
        sample_bytes = max(sample_bytes, last.sample_bytes)
        if ping_error_m <= last.extra_error_m <= _ERROR_STEP * ping_error_m:
            extra_error_m = last.extra_error_m
    flags = bool(has_port), bool(has_starboard), bool(ground)
    sampling = Sampling(*flags, int(samples), int(sample_bytes), start_m, range_m, layback_m, extra_error_m, *offsets_m)
    return last if last and sampling == last else sampling


def _resampled(samples: Array, start_m: float, range_m: float, sampling: Sampling, same_span: bool) -> Array:
    """Traces from `start_m` to `range_m` at the ranges of `sampling`; zero where they do not reach."""
    if (factor := samples.shape[1] // sampling.samples) > 1:
        whole = samples[:, : samples.shape[1] // factor * factor]
        samples = whole.reshape(len(samples), -1, factor).mean(axis=2, dtype=np.float64)
    count, sample_m = samples.shape[1], (sampling.range_m - sampling.start_m) / sampling.samples
    centres_m = sampling.start_m + (np.arange(sampling.samples) + 0.5) * sample_m
    at = (centres_m - start_m) / (range_m - start_m) * count
    # The nearest sample keeps the speckle as it was; interpolation would smooth it unevenly along the ping.
    values = samples[:, at.astype(np.int64).clip(0, count - 1)]
    return values if same_span else np.where((at >= 0) & (at < count), values, 0)
