"""What the pings of one side show about the sonar: its noise, the width of its beam, and where it clips.

These decide how an object would look. A shadow is no darker than the noise, and where the echo is all noise an object
leaves no mark.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from auvdetect.detect.planting.echo import FWHM_SIGMAS
from auvdetect.records import Array

# Sound that arrives by other paths fills every shadow to this share of the seabed's power (-17 dB).
LEAST_FILL = 0.02
BANDS = 8
# The correlation of neighbouring patches that shows an echo to be all seabed.
SEABED_CORRELATION = 0.05
# No band vouches for the farthest one, so with fewer patches than this it is judged together with its neighbour.
ENOUGH_PATCHES = 2500
# Sums over earlier stretches of track fade by this factor with each new one.
MEMORY = 0.9

# Where this share of the samples has the very greatest value, the sonar clips there.
CLIPPED_SHARE = 2e-4

FINE_CELL_M = 0.1
LAGS = np.arange(1, 7)
# Texture is ripples if, this many cells across track, it keeps this share of its correlation.
SHIFTS, RIPPLED = (3, 4, 5), 0.4
# The finer two thirds of the spectrum across track are cut into this many parts. Fainter ripples leave some free.
SPECTRUM_PARTS = 9
# The beam is measured over the far half of the swath. Where that shows too little texture, a usual width stands in.
BEAMS_DEG = np.geomspace(0.1, 2.5, 29)
USUAL_BEAM_DEG, BEAM_SPREAD = 0.5, 0.6
NARROWEST_M = 0.08


def _binned(values: Array, rows: int, columns: int) -> Array:
    """The means of blocks of this size; a remainder at the far end is left out."""
    count, width = len(values) // rows, values.shape[1] // columns
    cut = values[: count * rows, : width * columns]
    summed = cut.reshape(count, rows, -1).sum(axis=1) if rows > 1 else cut
    return summed.reshape(count, width, columns) @ np.full(columns, 1 / (rows * columns), np.float32)


def _texture(cells: Array) -> Array:
    """Each cell's departure from its column's mean, clipped so that a rock does not outweigh the seabed."""
    texture = np.clip(cells / np.maximum(cells.mean(axis=0), 1e-20) - 1, -0.8, 0.8)
    return texture - texture.mean(axis=0)


class _Likeness:
    """By band of range, how alike patches of seabed are at some `offsets` along and across track. Noise is not.

    `signs` are those of the correlations that count. `sigmas` standard errors are taken off, for chance.
    """

    def __init__(self, patch_m: float, offsets: Sequence[tuple[int, int]], signs: Sequence[int], sigmas: float) -> None:
        self._patch_m, self._offsets, self._signs, self._sigmas = patch_m, offsets, signs, sigmas
        self._sums = np.zeros((len(offsets) + 2, BANDS))  # products at each offset, squares, and their count
        self.darkest = np.ones(BANDS)  # the power of the darkest patches over the mean

    def measure(self, amplitudes: Array, ping_m: float, sample_m: float, first: int) -> None:
        rows, columns = max(round(self._patch_m / ping_m), 1), max(round(self._patch_m / sample_m), 1)
        if len(amplitudes) < 4 * rows or amplitudes.shape[1] - first < 4 * columns:
            return
        patches = _binned(amplitudes[:, first:], rows, columns)
        bands = (first + (np.arange(patches.shape[1]) + 0.5) * columns) * BANDS // amplitudes.shape[1]
        self._sums *= MEMORY
        for band in np.unique(bands).astype(int):
            part = patches[:, bands == band]
            self.darkest[band] = np.median(part.min(axis=0) / np.maximum(part.mean(axis=0), 1e-20)) ** 2
            # A change of gain or a roll lifts a whole ping, noise and all.
            texture = _texture(part)
            texture -= texture.mean(axis=1, keepdims=True)
            products = [np.vdot(texture[lag:], np.roll(texture[:-lag], shift, axis=1)) for lag, shift in self._offsets]
            self._sums[:, band] += np.array([*products, np.vdot(texture, texture), texture.size - len(texture)])

    def correlations(self) -> Array:
        sums = self._sums.copy()
        if sums[-1, -1] < ENOUGH_PATCHES:
            sums[:, -1] += sums[:, -2]
        squares, count = sums[-2:]
        strongest = np.multiply.outer(self._signs, sums[:-2]).max(axis=(0, 1))
        return strongest / np.maximum(squares, 1e-20) - self._sigmas / np.sqrt(np.maximum(count, 1))


class Sonar:
    """Running estimates for one side at one range setting."""

    def __init__(self, start_m: float, range_m: float, samples: int) -> None:
        self._start_m, self._range_m, self._sample_m = start_m, range_m, (range_m - start_m) / samples
        self._broad = _Likeness(0.5, [(1, 0), (2, 0)], (1, -1), 2.0)
        # Broad patches average short ripples away. Small ones are alike in smoothed noise too, but never opposite.
        self._small = _Likeness(0.15, [(2, shift) for shift in range(-3, 4)], (-1,), 3.5)
        self._fine = np.zeros((len(LAGS) + 1, SPECTRUM_PARTS))  # squares, then products at each lag
        self._fine_cells = 0.0
        self._water_power = 0.0
        self._seabed_share = np.ones(BANDS)
        self.beam_deg = USUAL_BEAM_DEG
        self.ceiling = math.inf

    def measure(self, amplitudes: Array, ping_m: float, first_return: tuple[int, int]) -> None:
        """Take in a stretch of pings, given the nearest and the farthest sample at which the seabed starts."""
        nearest, farthest = first_return
        water = amplitudes[:, nearest * 3 // 10 : nearest * 8 // 10]
        # The darker part, since the transmit pulse, fish and the surface echo are no noise.
        self._water_power = float(np.quantile((water * water).mean(axis=0), 0.3)) if water.size else 0.0
        seabed = amplitudes[::4, farthest:]
        greatest = float(seabed.max(initial=0))
        self.ceiling = greatest if np.count_nonzero(seabed == greatest) > CLIPPED_SHARE * seabed.size + 2 else math.inf
        self._measure_noise(amplitudes, ping_m, farthest)
        self._measure_beam(amplitudes[:, max(amplitudes.shape[1] // 2, farthest) :], ping_m)

    def noise_share(self, range_m: float, power: float) -> float:
        """The share of the mean echo `power` at this range that would remain in a shadow."""
        if not power > 0:
            return 1.0
        band = (range_m - self._start_m) / (self._range_m - self._start_m) * BANDS - 0.5
        seabed, darkest = (
            np.interp(band, np.arange(BANDS), v).item() for v in (self._seabed_share, self._broad.darkest)
        )
        # The water column may hold echoes of its own. The darkest seabed in sight shows that noise is no stronger.
        return min(max(min(self._water_power / power, darkest) + LEAST_FILL, 1 - seabed), 1.0)

    def beam_m(self, range_m: float) -> float:
        return math.hypot(NARROWEST_M, range_m * math.radians(self.beam_deg))

    def _measure_noise(self, amplitudes: Array, ping_m: float, first: int) -> None:
        for likeness in (self._broad, self._small):
            likeness.measure(amplitudes, ping_m, self._sample_m, first)
        correlation = np.maximum(self._broad.correlations(), self._small.correlations())
        # Noise takes over from the far end, so texture at one range vouches for those before it.
        shown = np.maximum.accumulate(correlation[::-1])[::-1]
        self._seabed_share = np.clip(shown / SEABED_CORRELATION, 0, 1)

    def _measure_beam(self, far: Array, ping_m: float) -> None:
        """The finest texture across track is as fine along it, so its length along track is the beam's doing."""
        columns = max(round(FINE_CELL_M / self._sample_m), 1)
        if len(far) < 4 * len(LAGS) or far.shape[1] < 4 * SPECTRUM_PARTS * columns:
            return
        cells = _texture(_binned(far, 1, columns))
        # The crests of ripples are long whatever the beam. Unlike other fine texture, they repeat across track.
        fine = np.diff(cells, n=2, axis=1)
        repeats = max(abs(np.vdot(fine[1:, shift:], fine[:-1, :-shift])) for shift in SHIFTS)
        if repeats > RIPPLED * np.vdot(fine[1:], fine[:-1]):
            return
        spectra = scipy.fft.rfft(cells, axis=1)
        starts = np.linspace(spectra.shape[1] / 3, spectra.shape[1], SPECTRUM_PARTS, endpoint=False).astype(int)
        products = [(spectra[lag:] * spectra[: len(spectra) - lag].conj()).real.sum(axis=0) for lag in (0, *LAGS)]
        self._fine = MEMORY * self._fine + np.add.reduceat(products, starts, axis=1)
        self._fine_cells = count = MEMORY * self._fine_cells + cells.size / 2
        correlations = np.sort(abs(self._fine[1:]) / np.maximum(self._fine[0], 1e-20), axis=1)[:, 1]  # the second least
        sigmas_m = np.hypot(NARROWEST_M, 0.75 * self._range_m * np.radians(BEAMS_DEG)) / FWHM_SIGMAS
        curves = np.exp(-((LAGS * ping_m / (2 * sigmas_m[:, None])) ** 2))
        # The squared error that each width's curve explains, over the sampling variance of a correlation.
        explained = np.maximum(curves @ correlations, 0) ** 2 / np.maximum((curves**2).sum(axis=1), 1e-20) * count / 2
        self.beam_deg = float(BEAMS_DEG[np.argmax(explained - (np.log(BEAMS_DEG / USUAL_BEAM_DEG) / BEAM_SPREAD) ** 2)])
