"""Choices that hold for a whole log, made from a sample of its pings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError
from auvdetect.formats.options import InputOptions
from auvdetect.formats.pings import PORT, STARBOARD, Decoder, Trace

MAX_WEIGHT = 40
_BINS, _STEP_BINS = 128, 4
_MIN_STEP = math.log(1.5)

Stretch = Sequence[Trace]


@dataclass(frozen=True)
class Layout:
    """`bands` gives each side's band, and `frequencies_hz` every band's frequency, 0 where it is not logged."""

    bands: tuple[int | None, int | None]
    frequencies_hz: dict[int, float]
    far_first: tuple[bool, bool]
    weighted: bool
    floats: bool
    has_heading: bool


def choose_layout(path: str, stretches: Sequence[Stretch], decoder: Decoder, options: InputOptions) -> Layout:
    """`stretches` are runs of consecutive traces from several places in the file."""
    traces = [trace for stretch in stretches for trace in stretch]
    frequencies = {band: _frequency_of(traces, band) for band in sorted({trace.band for trace in traces})}
    band = _choose_band(path, traces, frequencies, options.frequency_khz)
    chosen = [[trace for trace in stretch if trace.band == band] for stretch in stretches]
    runs = [[[trace for trace in stretch if trace.side == side] for side in (PORT, STARBOARD)] for stretch in chosen]
    weighted = not decoder.weights_may_be_junk or _weights_are_real([run for pair in runs for run in pair])
    far_first = _far_first(runs, decoder.far_first)
    if options.port_order:
        far_first = (options.port_order == "far-first", far_first[STARBOARD])
    return Layout(
        bands=(band, band),
        frequencies_hz=frequencies,
        far_first=far_first,
        weighted=weighted,
        floats=weighted and any(0 < abs(trace.weight) <= MAX_WEIGHT for stretch in chosen for trace in stretch),
        # A heading of exactly 0 throughout is a field that nobody filled in.
        has_heading=any(trace.fix.heading_deg != 0 for stretch in chosen for trace in stretch),
    )


def _frequency_of(traces: Sequence[Trace], band: int) -> float:
    return float(np.median([trace.frequency_hz for trace in traces if trace.band == band]))


def _choose_band(path: str, traces: Sequence[Trace], frequencies: dict[int, float], khz: float | None) -> int:
    if khz is None:
        # Loggers keep writing zeros for a frequency that is switched off. Unnamed, the shorter range is the higher.
        def rank(band: int) -> tuple[bool, float, float, int]:
            own = [trace for trace in traces if trace.band == band]
            range_m = round(float(np.median([trace.range_m for trace in own])))
            return any(trace.samples.any() for trace in own), frequencies[band], -range_m, band

        return max(frequencies, key=rank)
    if not any(frequencies.values()):
        raise InputError(f"{path}: the log does not state its frequencies, so --frequency-khz cannot choose one")
    band = min(frequencies, key=lambda band: abs(frequencies[band] - 1000 * khz))
    if abs(frequencies[band] / 1000 - khz) > 0.35 * khz:
        held = " and ".join(f"{hz / 1000:g}" for hz in frequencies.values())
        raise InputError(f"{path}: no channel is near --frequency-khz {khz:g}; the log holds {held} kHz")
    return band


def _weights_are_real(runs: Sequence[Stretch]) -> bool:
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
    return np.abs(np.nan_to_num(trace.samples, posinf=0, neginf=0).astype(np.float64))


def _far_first(runs: Sequence[Sequence[Stretch]], usual: tuple[bool, bool]) -> tuple[bool, bool]:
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


def _profile(run: Stretch) -> NDArray[np.float64] | None:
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
