"""Proof that the seabed's texture is heard again, later, as it is by way of the surface.

Such a copy has speckle of its own, so it shows only in the correlation of cells at two ranges, over many pings. Delays
that shrink, stay or grow with range are all tried.
"""

import math

import numpy as np

from auvdetect.detect.planting.cells import Shares, block_means, median, samples_a_cell
from auvdetect.detect.planting.paths import Path, standardised
from auvdetect.jit import loops
from auvdetect.records import Array

# The texture is taken in cells of this size along and across track, and needs this many of each.
CELL_M = (0.5, 0.25)
MIN_CELLS = 32
# A long range gets wider cells, which bounds the work.
MAX_CELLS = 160
# Each of a `Path`'s exponents is tried, with delays at this share of the range that are half a cell apart.
EXPONENTS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])
AT_SHARE = 0.6
# A shadow and its copy never overlap at a longer delay, so then the darkest patches show the fill.
LONGEST_DELAY_M = 16.0
# Seabed resembles itself at a fixed delay of up to this many cells, as faint ripples do. So a delay as short as that
# must change by the second, in cells for each factor of e in range.
LIKENESS_CELLS, LEAST_CHANGE_CELLS = 12, 2.0
# A delay must be this many cells, over this share of the seabed.
NEAREST_CELLS = 3
LEAST_SPAN = 0.25
# Cells that are this far opposite to their near neighbours are ripples, whose next crest could pass for a copy. Then a
# delay must be this many cells.
RIPPLE_CORRELATION = -0.05
NEAREST_CELLS_ON_RIPPLES = 8
# A part of the spectrum with over this many times the median power is damped, as ripples and broad patches are.
LEVELLED_POWER = 1.5
# Texture is clipped at this many standard deviations, so that two objects in line prove nothing.
MOST_SIGMAS = 2.0
# A peak is proved by this many standard errors, and must be this many times as high as the deepest trough.
PROOF_SIGMAS = 5.0
OVER_TROUGHS = 1.3
# Levelling puts troughs within this many cells of no delay, and of a true peak.
TROUGH_CELLS = (10, 6)
MAX_PATHS = 3
# Sums over earlier stretches fade by this factor with each new one, as the depth may have changed.
FORGETTING = 0.85
# The share of the power in a copy, in the second row, for each correlation of the texture that lasts. Less than the
# first is left to the shadows' evidence.
CORRELATION_AND_SHARE = ((0.08, 0.12, 0.19, 0.25), (0.12, 0.2, 0.33, 0.5))


class RepeatedTexture:
    """Running evidence, for one side at one range setting."""

    def __init__(self, start_m: float, sample_m: float, samples: int) -> None:
        fine_samples = samples_a_cell(sample_m)
        self._columns = max(round(CELL_M[1] / (fine_samples * sample_m)), math.ceil(samples / fine_samples / MAX_CELLS))
        self._cell_samples = self._columns * fine_samples
        self._cell_m = self._cell_samples * sample_m
        cells = samples // self._cell_samples
        self._at_m = start_m + AT_SHARE * samples * sample_m
        ranges_m = start_m + (np.arange(cells) + 0.5) * self._cell_m
        self._laws = (ranges_m / self._at_m) ** EXPONENTS[:, None]  # (exponents, cells): the delay over that at `at_m`
        longest = min(AT_SHARE * cells, max(LONGEST_DELAY_M / self._cell_m, MIN_CELLS))
        self._delays = np.arange(0.7 * NEAREST_CELLS, longest, 0.5)  # in cells
        self._products = np.zeros((cells, cells), np.float32)
        self._rows = 0.0
        self._rippled_rows = 0.0
        self._squared_weights = 0.0

    def measure(self, shares: Shares, first_sample: int) -> list[Path]:
        """Take in pings with seabed from `first_sample`, and give the paths that are proved so far."""
        rows = 2 * max(round(CELL_M[0] / shares.ping_m / 2), 1)
        first = first_sample // self._cell_samples + 2
        if min(len(shares.values) // rows, len(self._products) - first) < MIN_CELLS:
            return []
        first_column = first * self._columns
        cells = _levels(block_means(shares.values, rows, self._columns, first_column=first_column))
        self._rippled_rows = FORGETTING * self._rippled_rows + len(cells) * _is_rippled(cells)
        texture = _texture(cells)
        self._products *= FORGETTING
        self._products[first:, first:] += texture.T @ texture
        self._rows = FORGETTING * self._rows + len(texture)
        self._squared_weights = FORGETTING**2 * self._squared_weights + len(texture)

        peaks = self._peaks(first)
        if not peaks:
            return []
        even, odd = (
            block_means(shares.values, rows // 2, self._columns, first_column=first_column, parity=parity)
            for parity in (0, 1)
        )
        # The share of the texture's variance that is not speckle.
        between_halves = max(float(np.mean(_texture(_levels(even)) * _texture(_levels(odd)))), 0.05)
        lasting = 2 * between_halves / (1 + between_halves)
        correlation = sum(peaks.values())
        share = float(np.interp(correlation / lasting, *CORRELATION_AND_SHARE, left=0.0))
        return [
            Path(share * own / correlation, self._delays[delay] * self._cell_m, EXPONENTS[law], self._at_m)
            for (law, delay), own in peaks.items()
            if share
        ]

    def _peaks(self, first: int) -> dict[tuple[int, int], float]:
        """The correlation of each proved path, by the indices of its exponent and its delay."""
        products = self._products.copy()
        peaks: dict[tuple[int, int], float] = {}
        nearest = NEAREST_CELLS_ON_RIPPLES if self._rippled_rows > 0.2 * self._rows else NEAREST_CELLS
        for _ in range(MAX_PATHS):
            sums, counts = np.zeros((2, len(EXPONENTS), len(self._delays)))
            _sum_along_paths(products, first, nearest, self._laws, self._delays, sums, counts)
            is_tried = counts >= LEAST_SPAN * (len(products) - first)
            sigmas = sums / np.sqrt(np.maximum(counts, 1) * self._squared_weights)
            sigmas = np.where(is_tried, sigmas - median(sigmas[is_tried]), 0)
            # Real seabed scatters more widely than independent cells would.
            sigmas /= max(1.48 * median(abs(sigmas[is_tried])), 1.0)
            law, delay = divmod(int(sigmas.argmax()), len(self._delays))
            is_apart = (self._delays > TROUGH_CELLS[0]) & (abs(self._delays - self._delays[delay]) > TROUGH_CELLS[1])
            if not sigmas[law, delay] > max(PROOF_SIGMAS, -OVER_TROUGHS * sigmas[:, is_apart].min(initial=0)):
                break
            if self._delays[delay] > LIKENESS_CELLS or abs(EXPONENTS[law]) * self._delays[delay] >= LEAST_CHANGE_CELLS:
                peaks[law, delay] = max(sums[law, delay] / counts[law, delay] / self._rows, 1e-3)
            cells = np.arange(len(products))
            products[abs(cells[:, None] - cells - self._delays[delay] * self._laws[law][:, None]) < 2] = 0
        return peaks


@loops
def _sum_along_paths(
    products: Array, first: int, nearest: int, laws: Array, delays: Array, sums: Array, counts: Array
) -> None:
    """For each law and delay, sum the products of each cell of seabed with its source, and count them."""
    for law in range(len(laws)):
        for cell in range(first, len(products)):
            for index in range(len(delays)):
                delay = int(delays[index] * laws[law, cell] + 0.5)
                if cell - delay < first:
                    break
                if delay >= nearest:
                    sums[law, index] += products[cell, cell - delay]
                    counts[law, index] += 1


def _levels(shares: Array) -> Array:
    """(rows, columns) shares of power on a scale on which neither highlights nor shadows stand far out."""
    return standardised(np.log(shares + 0.3))


def _is_rippled(levels: Array) -> bool:
    flat = levels.ravel()
    return bool(min(flat[shift:] @ flat[:-shift] for shift in (1, 2, 3)) < RIPPLE_CORRELATION * flat.size)


def _texture(cells: Array) -> Array:
    """Of (rows, columns) `_levels`: the texture with the peaks of its spectrum damped, and standardised."""
    rows, columns = cells.shape
    # A transform is slow if its length has a large prime factor.
    size = -(-rows // 8) * 8, -(-columns // 16) * 16
    spectrum = np.fft.rfft2(cells, size)
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float64)
    power = _running_sums(_running_sums(power, 3, "wrap").T, 7, "clip").T
    level = max(LEVELLED_POWER * median(power), 1e-20)
    spectrum *= level / np.maximum(power, level)
    texture = np.fft.irfft2(spectrum, size)[:rows, :columns]
    return standardised(standardised(texture).clip(-MOST_SIGMAS, MOST_SIGMAS))


def _running_sums(values: Array, rows: int, ends: str) -> Array:
    """The sums of an odd number of `rows` around each. `ends` is a mode of `np.take`."""
    indices = np.arange(-(rows // 2) - 1, len(values) + rows // 2)
    totals = values.take(indices, axis=0, mode=ends).cumsum(axis=0)  # type: ignore[call-overload]
    return totals[rows:] - totals[:-rows]
