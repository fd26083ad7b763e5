"""Which way round a log stores each side, judged from where the water column lies."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from auvdetect.formats.logs.pings import Traces
from auvdetect.records import Array

_BINS, _STEP_BINS = 128, 4
_MIN_STEP = math.log(1.5)
_ORDERS = [(port, starboard) for port, starboard in product((False, True), repeat=2)]


def far_first(runs: Sequence[Sequence[Traces]], usual: tuple[bool, bool]) -> tuple[bool, bool]:
    """Which sides are stored far to near: the usual ones, unless the water column clearly lies at the other end.

    `runs` holds the port and the starboard traces of each excerpt. The first bottom return is a sharp rise out of the
    dark at the same range on both sides. The far end may be as dark as the water, but it fades slowly, or falls into a
    shadow on one side only.
    """
    profiles = np.array([[_profile(run) for run in pair] for pair in runs])
    profiles = profiles[~np.isnan(profiles[:, :, 0]).all(axis=1)]
    if not len(profiles):
        return usual
    rises = _rises(np.array([profiles, profiles[..., ::-1]]))  # by direction, excerpt, side and range
    evidence = [np.fmin(rises[int(port), :, 0], rises[int(starboard), :, 1]).max(axis=1) for port, starboard in _ORDERS]
    typical = dict(zip(_ORDERS, np.median(evidence, axis=1).tolist(), strict=True))
    best = max(_ORDERS, key=lambda order: (typical[order], (order[0] == usual[0]) + (order[1] == usual[1])))
    return best if typical[best] > max(_MIN_STEP, 2 * typical[usual]) else usual


def amplitudes(samples: Array) -> Array:
    """Samples with nothing negative or infinite among them."""
    return (
        samples if samples.dtype.kind == "u" else np.abs(np.where(np.isfinite(samples), samples, 0), dtype=np.float64)
    )


def _profile(run: Traces) -> Array:
    """The log of the mean level against range, in `_BINS` bins; NaN if no trace shows one."""
    total, rows = np.zeros(_BINS), 0
    for traces, samples in run.samples(run["ground"]):
        count = samples.shape[1]
        if count >= _BINS and not run["ground"][traces.start]:
            edges, values = np.arange(_BINS + 1) * count // _BINS, amplitudes(samples)
            if values.dtype.kind == "u":
                values = values.astype(np.float32)
            elif (samples < 0).mean() > 0.9:  # decibels below full scale
                values = values.max(axis=1, keepdims=True) - values
            sums = values @ np.ones(count, values.dtype)
            live = sums > 0
            total += np.add.reduceat(np.where(live, count / sums, 0) @ values, edges[:-1]) / (edges[1:] - edges[:-1])
            rows += int(live.sum())
    return np.log(total / rows + 0.05) if rows else np.full(_BINS, np.nan)


def _rises(profiles: Array) -> Array:
    """For each bin, how much brighter the next few are than both the last few and most of what came before."""
    sums = np.concatenate([np.zeros((*profiles.shape[:-1], 1)), np.cumsum(profiles, axis=-1)], axis=-1)
    means = (sums[..., _STEP_BINS:] - sums[..., :-_STEP_BINS]) / _STEP_BINS
    bins = np.arange(_STEP_BINS, _BINS * 3 // 4)
    rises = means[..., bins] - np.maximum(means[..., bins - _STEP_BINS], sums[..., bins] / bins)
    # Roll and slope move the return a little between the sides.
    return np.maximum.reduce([rises[..., shift : len(bins) - 4 + shift] for shift in range(5)])
