"""Choices that hold for a whole log, made from a sample of its pings."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError
from auvdetect.formats.logs.pings import PORT, STARBOARD, Decoder, Trace
from auvdetect.formats.options import ReadOptions

MAX_WEIGHT = 40
_BINS, _STEP_BINS = 128, 4
_MIN_STEP = math.log(1.5)

Excerpt = Sequence[Trace]


@dataclass(frozen=True)
class Layout:
    """How a log is read. Pairs are (port, starboard), and a frequency is 0 where it is not logged."""

    bands: tuple[int | None, int | None]
    frequency_hz: float
    frequencies_hz: tuple[float, ...]
    far_first: tuple[bool, bool]
    keyed: bool
    weighted: bool
    floats: bool
    has_heading: bool
    projected: bool


class _Band(NamedTuple):
    """Ordered by preference. Loggers write zeros for a frequency that is off; unstated, the shorter range is higher."""

    live: bool
    frequency_hz: float
    shortness_m: int
    number: int


def choose_layout(path: str, excerpts: Sequence[Excerpt], decoder: Decoder, options: ReadOptions) -> Layout:
    """`excerpts` are runs of consecutive traces from several places in the file."""
    held = [_bands_of([t for excerpt in excerpts for t in excerpt if t.side == side]) for side in (PORT, STARBOARD)]
    frequencies_hz = tuple(sorted({band.frequency_hz for bands in held for band in bands}))
    if options.frequency_khz is not None:
        held = _near(path, held, frequencies_hz, options.frequency_khz)
    port, starboard = (max(bands).number if bands else None for bands in held)
    runs = [
        [[t for t in excerpt if (t.side, t.band) == chosen] for chosen in ((PORT, port), (STARBOARD, starboard))]
        for excerpt in excerpts
    ]
    traces = [trace for pair in runs for run in pair for trace in run]
    weighted = not decoder.weights_may_be_junk or _weights_are_real([run for pair in runs for run in pair])
    far_first = _far_first(runs, decoder.far_first)
    if options.port_order:
        far_first = (options.port_order == "far-first", far_first[STARBOARD])
    keys = [{trace.key for trace in traces if trace.side == side} for side in (PORT, STARBOARD)]
    positions = [(abs(t.fix.x), abs(t.fix.y)) for t in traces if abs(t.fix.x) + abs(t.fix.y) > 0]
    return Layout(
        bands=(port, starboard),
        frequency_hz=max(max(bands).frequency_hz for bands in held if bands),
        frequencies_hz=frequencies_hz,
        far_first=far_first,
        # A logger that numbers each side's packet anew leaves only their order to pair them by.
        keyed=bool(keys[PORT] & keys[STARBOARD]),
        weighted=weighted,
        floats=weighted and any(0 < abs(trace.weight) <= MAX_WEIGHT for trace in traces),
        # A heading of exactly 0 throughout is a field that nobody filled in.
        has_heading=any(trace.fix.heading_deg != 0 for trace in traces),
        # Some headers say degrees over positions in metres.
        projected=sum(x > 360 or y > 90 for x, y in positions) > len(positions) / 2,
    )


def _bands_of(traces: Sequence[Trace]) -> list[_Band]:
    """The bands of one side, but for any so rare that it must be damage."""
    counts = Counter(trace.band for trace in traces)
    bands = []
    for number in (number for number, count in counts.items() if count >= max(counts.values()) / 8):
        own = [trace for trace in traces if trace.band == number]
        frequency_hz, range_m = median_low(t.frequency_hz for t in own), median_low(t.range_m for t in own)
        bands.append(_Band(any(trace.samples.any() for trace in own), frequency_hz, -round(range_m), number))
    return bands


def _near(path: str, held: list[list[_Band]], frequencies_hz: Sequence[float], khz: float) -> list[list[_Band]]:
    """A sonar's nominal frequency may be well away from the one it logs, and its sides may differ a little."""
    if not any(frequencies_hz):
        raise InputError(f"{path}: the log does not state its frequencies, so --frequency-khz cannot choose one")
    nearest_hz = min(frequencies_hz, key=lambda hz: abs(hz / 1000 - khz))
    if abs(nearest_hz / 1000 - khz) > 0.35 * khz:
        names = " and ".join(f"{hz / 1000:g}" for hz in frequencies_hz)
        raise InputError(f"{path}: no channel is near --frequency-khz {khz:g}; the log holds {names} kHz")
    return [[band for band in bands if abs(band.frequency_hz - nearest_hz) <= 0.15 * nearest_hz] for bands in held]


def _weights_are_real(runs: Sequence[Excerpt]) -> bool:
    """True weights undo jumps in level from one ping to the next, and junk adds them."""
    weights = [trace.weight for run in runs for trace in run]
    if sum(abs(weight) > MAX_WEIGHT for weight in weights) > len(weights) / 4:
        return False
    raw_jumps = weighted_jumps = 0.0
    for run in runs:
        kept = [trace for trace in run if abs(trace.weight) <= MAX_WEIGHT]
        if len({trace.weight for trace in kept}) > 1:
            levels = np.log2([_amplitudes(trace).mean() + 1e-30 for trace in kept])
            raw_jumps += np.abs(np.diff(levels)).sum()
            weighted_jumps += np.abs(np.diff(levels - [trace.weight for trace in kept])).sum()
    return weighted_jumps <= raw_jumps


def _amplitudes(trace: Trace) -> NDArray[np.float64]:
    return np.abs(np.where(np.isfinite(trace.samples), trace.samples, 0), dtype=np.float64)


def _far_first(runs: Sequence[Sequence[Excerpt]], usual: tuple[bool, bool]) -> tuple[bool, bool]:
    """Which sides are stored far to near: the usual ones, unless the water column clearly lies at the other end.

    The first bottom return is a sharp rise out of the dark at the same range on both sides. The far end may be as dark
    as the water, but it fades slowly, or falls into a shadow on one side only.
    """
    orders = [(port, starboard) for port, starboard in product((False, True), repeat=2)]
    evidence: dict[tuple[bool, bool], list[float]] = {order: [] for order in orders}
    for pair in runs:
        profiles = {side: profile for side, run in enumerate(pair) if (profile := _profile(run)) is not None}
        for order in orders if profiles else ():
            rises = [_rises(profile[::-1] if order[side] else profile) for side, profile in profiles.items()]
            evidence[order].append(float(np.min(rises, axis=0).max()))
    if not evidence[usual]:
        return usual
    typical = {order: float(np.median(values)) for order, values in evidence.items()}
    best = max(orders, key=lambda order: (typical[order], sum(np.equal(order, usual))))
    return best if typical[best] > max(_MIN_STEP, 2 * typical[usual]) else usual


def _profile(run: Excerpt) -> NDArray[np.float64] | None:
    """The log of the mean level against range, in `_BINS` bins."""
    rows = []
    for trace in run:
        if not trace.ground and len(trace.samples) >= _BINS and (values := _amplitudes(trace)).any():
            edges = np.arange(_BINS + 1) * len(values) // _BINS
            rows.append(np.add.reduceat(values, edges[:-1]) / np.diff(edges) / values.mean())
    return np.log(np.mean(rows, axis=0) + 0.05) if rows else None


def _rises(profile: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each bin, how much brighter the next few are than both the last few and most of what came before."""
    means = np.convolve(profile, np.full(_STEP_BINS, 1 / _STEP_BINS), "valid")
    bins = np.arange(_STEP_BINS, _BINS * 3 // 4)
    before = np.cumsum(profile)[bins - 1] / bins
    rises = means[bins] - np.maximum(means[bins - _STEP_BINS], before)
    # Roll and slope move the return a little between the sides.
    return np.lib.stride_tricks.sliding_window_view(rises, 5).max(axis=1)
