"""Proof that the pings hold the seabed twice, and how much of the echo is then the later copy.

A second path with the share f of the power fills a shadow to f. The darkest patches understate that, as the copy
brings shadows of its own, in which only 1 - f is left. So the copy is sought itself, by the correlation along range.
Ripples repeat too, but they are as often opposite as alike, so a peak counts only if no trough comes near it.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from auvdetect.detect.planting.smoothing import block_means, uniform_filter
from auvdetect.records import Array

# The pulse and image compression correlate nearer samples.
NEAREST_ECHO_M = 0.6
NEAREST_ECHO_SAMPLES = 12
# A peak must be this many times as high as the deepest trough.
OVER_TROUGHS = 1.8
# A fixed delay is proved by this correlation of single samples. Its strength is judged in bands this wide.
ECHO_CORRELATION = 0.05
BAND_M = 1.5
# The fill for each correlation in the strongest band is in the second row. Texture weakens a high correlation.
# Real seabed alone reaches 0.2, so less than the first proves nothing.
ECHO_AND_FILL = ((0.28, 0.4, 0.65), (0.28, 0.55, 0.8))
# A path by way of the surface is sought in cells of this size along and across track, and needs this many of each.
CELL_M = (0.5, 0.25)
MIN_CELLS = 32
# A long range gets wider cells, which bounds the work.
MAX_CELLS = 200
# Real seabed resembles itself within this many cells.
NEAREST_REPEAT_CELLS = 8
# Texture is clipped at this many standard deviations, so that two objects in line prove nothing.
MOST_SIGMAS = 2.0
# A part of its spectrum with over this many times the median power is taken for ripples.
RIPPLE_POWER = 3.0
# It is proved by this many standard errors.
PROOF_SIGMAS = 6.0
# Sums over earlier stretches fade by this factor with each new one, as the depth may have changed.
FORGETTING = 0.85
# Its copy of the texture has the correlation f (1 - f). The fill for each correlation is in the second row.
CORRELATION_AND_FILL = ((0.05, 0.12, 0.2, 0.35), (0.1, 0.3, 0.38, 0.42))


def fixed_delay_fill(amplitudes: Array, sample_m: float) -> float:
    """The fill from a copy of the very samples at one delay, where it is strongest; 0 if no strong one is proved.

    amplitudes: (pings, samples) linear, of whole pings.

    The correlation is mostly f (1 - f), which is as small for a copy that drowns the direct echo as for a faint one.
    But the first echoes have no copy upon them yet, so with those it is f itself.
    """
    samples = amplitudes.shape[1]
    nearest = max(round(NEAREST_ECHO_M / sample_m), NEAREST_ECHO_SAMPLES)
    if len(amplitudes) < MIN_CELLS or samples < 4 * nearest:
        return 0.0
    # Steps between samples keep the speckle, and lose the seabed's broad texture.
    grain = _standardised(np.diff(np.minimum(_shares(amplitudes[:: max(len(amplitudes) // 128, 1)] ** 2), 6), axis=1))
    spectra = np.fft.rfft(grain, 2 * samples)
    lags = np.arange(nearest, samples * 7 // 8)
    correlations = np.fft.irfft((abs(spectra) ** 2).mean(axis=0))[lags] / (samples - 1 - lags)
    best = int(correlations.argmax())
    # Taking steps puts a trough on either side of a true peak.
    elsewhere = abs(lags - lags[best]) > NEAREST_ECHO_SAMPLES // 2
    if not correlations[best] > max(ECHO_CORRELATION, -OVER_TROUGHS * correlations[elsewhere].min()):
        return 0.0
    by_range = (grain[:, lags[best] :] * grain[:, : -lags[best]]).mean(axis=0)
    band = min(max(round(BAND_M / sample_m), NEAREST_ECHO_SAMPLES), len(by_range))
    return float(np.interp(sliding_window_view(by_range, band).mean(axis=1).max(), *ECHO_AND_FILL, left=0.0))


class SurfacePath:
    """Running evidence of a copy that has come by way of the surface, for one side at one range setting.

    It has speckle of its own, so only the seabed's texture repeats. What is heard at the range R lies at R - k / R,
    where k is the vehicle's depth times the water's. Every k is tried.
    """

    def __init__(self, start_m: float, sample_m: float, samples: int) -> None:
        self._columns = max(round(CELL_M[1] / sample_m), math.ceil(samples / MAX_CELLS))
        self._cell_m = self._columns * sample_m
        self._ranges_m = start_m + (np.arange(samples // self._columns) + 0.5) * self._cell_m
        self._products = np.zeros((len(self._ranges_m),) * 2)
        self._lasting = 0.0  # summed over rows: the share of the texture's variance that is not speckle
        self._squared_weights = 0.0

    def measure(self, amplitudes: Array, ping_m: float, first_sample: int) -> float:
        """Take in (pings, samples) linear amplitudes, with seabed from `first_sample`. Gives the fill, or 0."""
        rows = max(round(CELL_M[0] / ping_m / 2), 1)
        first = first_sample // self._columns + 2
        if min(len(amplitudes) // (2 * rows), len(self._ranges_m) - first) < MIN_CELLS:
            return 0.0
        power = _shares(amplitudes[: len(amplitudes) // 2 * 2] ** 2)
        even, odd = (_texture(block_means(power[parity::2], rows, self._columns)) for parity in (0, 1))
        both, differences = np.zeros((2, *even.shape))
        both[:, first:], differences[:, first:] = _without_ripples(even[:, first:], odd[:, first:])
        lasting = 1 - float(np.median(abs(differences[:, first:])) / max(np.median(abs(both[:, first:])), 1e-9)) ** 2
        both = _standardised(_standardised(both).clip(-MOST_SIGMAS, MOST_SIGMAS))
        self._products = FORGETTING * self._products + both.T @ both
        self._lasting = FORGETTING * self._lasting + lasting * len(both)
        self._squared_weights = FORGETTING**2 * self._squared_weights + len(both)
        return self._fill(first)

    def _fill(self, first: int) -> float:
        ranges_m = self._ranges_m
        far_m = ranges_m[-1]
        nearest_m = NEAREST_REPEAT_CELLS * self._cell_m
        # From one k to the next, the delay at half range grows by half a cell.
        ks = np.arange(nearest_m * far_m / 2, far_m**2 * 0.6, self._cell_m * far_m / 4)
        delays_m = ks[:, None] / ranges_m  # (ks, cells)
        sources = np.arange(len(ranges_m)) - np.rint(delays_m / self._cell_m).astype(int)
        used = (sources >= first) & (delays_m >= nearest_m)
        cells = np.maximum(used.sum(axis=1), 1)
        sums = (self._products[np.arange(len(ranges_m)), sources.clip(0)] * used).sum(axis=1)
        sigmas = sums / np.sqrt(cells * self._squared_weights)
        best = int(sigmas.argmax())
        elsewhere = abs(np.arange(len(ks)) - best) > 2 * NEAREST_REPEAT_CELLS
        if not sigmas[best] > max(PROOF_SIGMAS, -OVER_TROUGHS * sigmas[elsewhere].min(initial=0)):
            return 0.0
        return float(np.interp(sums[best] / cells[best] / max(self._lasting, 1e-9), *CORRELATION_AND_FILL))


def _shares(power: Array) -> Array:
    """(pings, samples) power as a share of the mean at its range, and then of its ping's. A blank has the share 1."""
    for axis in (0, 1):
        means = power.mean(axis=axis, keepdims=True)
        power = np.divide(power, means, out=np.ones_like(power), where=means > 0)
    return power


def _standardised(values: Array) -> Array:
    """With a mean of 0 and a deviation of 1 in each column. A constant column is all 0."""
    spread = values.std(axis=0)
    return np.divide(values - values.mean(axis=0), spread, out=np.zeros_like(values), where=spread > 1e-6)


def _texture(cells: Array) -> Array:
    """How each of (rows, columns) cells differs from those around it across track, with a mean of 0 in each column."""
    cells = np.minimum(cells, 3)
    around = sliding_window_view(np.pad(cells, ((0, 0), (4, 4)), mode="reflect"), 9, axis=1).mean(axis=2)
    texture = cells - around
    return texture - texture.mean(axis=0)


def _without_ripples(even: Array, odd: Array) -> tuple[Array, Array]:
    """The sum and the difference of two (rows, columns) textures, with the peaks of the sum's spectrum levelled."""
    spectra = np.fft.rfft2([even + odd, even - odd])
    power = uniform_filter(abs(spectra[0]) ** 2, (3, 3))
    level = RIPPLE_POWER * np.median(power)
    both, differences = np.fft.irfft2(spectra * level / np.maximum(power, max(level, 1e-20)), even.shape)
    return both, differences
