"""What the pings of one side show about the sonar: its noise, the width of its beam, and where it clips.

These decide how an object would look. A shadow is no darker than the noise, and where the echo is all noise an object
leaves no mark. Seabed is told from noise by its texture: neighbouring patches of it are correlated.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from auvdetect.detect.planting.echo import FWHM_SIGMAS
from auvdetect.detect.planting.second_path import SurfacePath, fixed_delay_fill
from auvdetect.detect.planting.shadows import ShadowEvidence, evidence_in, shadow_fill
from auvdetect.detect.planting.smoothing import block_means
from auvdetect.records import Array

# Sums over earlier stretches of track fade by this factor with each new one.
FORGETTING = 0.9
# Where this share of the samples has the very greatest value, the sonar clips there.
CLIPPED_SHARE = 2e-4

# Sound that arrives by other paths fills every shadow to at least this share of the seabed's power (-17 dB).
MULTIPATH_SHARE = 0.02
# Shadows are sought beyond this share of the seabed in sight, as other paths may not reach nearer. One serves as proof
# for this many stretches.
SHADOWS_FROM = 0.5
PROOF_STRETCHES = 3
# Noise is judged in this many equal bands of range.
BANDS = 8
# The correlation of neighbouring patches that shows an echo to be all seabed.
SEABED_CORRELATION = 0.05
# The covariance of neighbouring patches of smooth sand, which must be this many standard errors to be sure to show.
SAND_COVARIANCE = 0.003
DECISIVE_SIGMAS = 4.0
# No band vouches for the farthest one, so with fewer patches than this it is judged together with its neighbour.
ENOUGH_PATCHES = 2500

# The beam is measured on cells this wide, from their correlation with those this many pings later.
FINE_CELL_M = 0.1
PING_LAGS = np.arange(1, 7)
# Texture is ripples if, this many cells across track, it keeps this share of its correlation.
RIPPLE_SHIFTS = (3, 4, 5)
RIPPLE_SHARE = 0.4
# The finer two thirds of the spectrum across track are cut into this many parts. Fainter ripples leave some free.
SPECTRUM_PARTS = 9
# The widths that are tried, and a log-normal prior on them, which decides where there is too little texture.
BEAMS_DEG = np.geomspace(0.1, 2.5, 29)
USUAL_BEAM_DEG = 0.5
BEAM_LOG_SPREAD = 0.6
NARROWEST_BEAM_M = 0.08


class SonarEstimate:
    """Running estimates for one side at one range setting. `ceiling` is the amplitude at which it clips, or inf.

    If it is taken to be `clear`, shadows need no proof of their depth.
    """

    def __init__(self, start_m: float, range_m: float, samples: int, clear: bool = False) -> None:
        self.beam_deg = USUAL_BEAM_DEG
        self.ceiling = math.inf
        self._clear = clear
        self._start_m = start_m
        self._range_m = range_m
        self._sample_m = (range_m - start_m) / samples
        self._water_power = 0.0
        self._seabed_share = np.ones(BANDS)
        self._shadows: deque[ShadowEvidence] = deque(maxlen=PROOF_STRETCHES)
        self._shadow_fill = shadow_fill(self._shadows, range_m)
        self._surface_path = SurfacePath(start_m, self._sample_m, samples)
        self._second_path_fills = deque([0.0], maxlen=PROOF_STRETCHES)
        self._broad = _PatchCorrelation(patch_m=0.5, offsets=[(1, 0), (2, 0)], signs=(1, -1), sigmas=2.0)
        # Broad patches average short ripples away. Small ones are alike in smoothed noise too, but never opposite.
        diagonals = [(2, shift) for shift in range(-3, 4)]
        self._small = _PatchCorrelation(patch_m=0.15, offsets=diagonals, signs=(-1,), sigmas=3.5)
        # By lag in pings, from 0, and by part of the spectrum.
        self._fine_products = np.zeros((len(PING_LAGS) + 1, SPECTRUM_PARTS))
        self._fine_cells = 0.0

    def measure(self, amplitudes: Array, ping_m: float, first_return: tuple[int, int]) -> Iterator[None]:
        """Take in a stretch of track, and yield after each step of the work.

        amplitudes: (pings, samples) linear, of pings `ping_m` apart.
        first_return: the nearest and the farthest sample at which the seabed starts.
        """
        nearest, farthest = first_return
        self._water_power = _noise_power(amplitudes[:, nearest * 3 // 10 : nearest * 8 // 10])
        self.ceiling = _clipping_level(amplitudes[::4, farthest:])
        self._measure_seabed_share(amplitudes, ping_m, farthest)
        yield
        self._measure_shadows(amplitudes, ping_m, farthest)
        yield
        if not self._clear:
            by_surface = self._surface_path.measure(amplitudes, ping_m, farthest)
            self._second_path_fills.append(max(by_surface, fixed_delay_fill(amplitudes, self._sample_m)))
            yield
        self._measure_beam(amplitudes[:, max(amplitudes.shape[1] // 2, farthest) :], ping_m)

    def noise_share(self, range_m: float, power: float) -> float:
        """The share of the mean echo `power` at this range that would remain in a shadow."""
        if not power > 0:
            return 1.0
        band = (range_m - self._start_m) / (self._range_m - self._start_m) * BANDS - 0.5
        seabed_share = float(np.interp(band, np.arange(BANDS), self._seabed_share))
        darkest_here = float(np.interp(band, np.arange(BANDS), self._broad.darkest))
        # The water column may hold echoes of its own. The darkest seabed in sight shows that noise is no stronger.
        by_water_column = min(self._water_power / power, darkest_here) + MULTIPATH_SHARE
        fill = 0.0 if self._clear else max(self._shadow_fill, *self._second_path_fills)
        return min(max(by_water_column, 1 - seabed_share, fill), 1.0)

    def beam_m(self, range_m: float) -> float:
        """The beam's width along track at half power."""
        return math.hypot(NARROWEST_BEAM_M, range_m * math.radians(self.beam_deg))

    def _measure_seabed_share(self, amplitudes: Array, ping_m: float, first_sample: int) -> None:
        self._broad.measure(amplitudes, ping_m, self._sample_m, first_sample)
        self._small.measure(amplitudes, ping_m, self._sample_m, first_sample)
        correlation = np.maximum(self._broad.correlations(), self._small.correlations())
        # Too few patches of too coarse a sonar cannot tell sand from noise. There the shadows' evidence decides,
        # except for clear examples, which ignore that evidence.
        if not self._clear:
            correlation[self._broad.is_undecided()] = SEABED_CORRELATION
        # Noise takes over from the far end, so texture at one range vouches for those before it.
        best_from_here_out = np.maximum.accumulate(correlation[::-1])[::-1]
        self._seabed_share = np.clip(best_from_here_out / SEABED_CORRELATION, 0, 1)

    def _measure_shadows(self, amplitudes: Array, ping_m: float, first_sample: int) -> None:
        bands_in_sight = np.count_nonzero(self._seabed_share > 0.5) or BANDS
        stop = amplitudes.shape[1] * bands_in_sight // BANDS
        start = max(int(SHADOWS_FROM * stop), first_sample * 13 // 10)
        if evidence := evidence_in(amplitudes[:, start:stop], ping_m, self._sample_m):
            self._shadows.append(evidence)
            self._shadow_fill = shadow_fill(self._shadows, self._range_m)

    def _measure_beam(self, far_half: Array, ping_m: float) -> None:
        """The finest texture across track is as fine along it, so its length along track is the beam's doing."""
        columns = max(round(FINE_CELL_M / self._sample_m), 1)
        if len(far_half) < 4 * len(PING_LAGS) or far_half.shape[1] < 4 * SPECTRUM_PARTS * columns:
            return
        texture = _texture(block_means(far_half, 1, columns))
        if _is_rippled(texture):
            return
        spectra = np.fft.rfft(texture, axis=1)
        pings, frequencies = spectra.shape
        part_starts = np.linspace(frequencies / 3, frequencies, SPECTRUM_PARTS, endpoint=False).astype(int)
        products = [(spectra[lag:] * spectra[: pings - lag].conj()).real.sum(axis=0) for lag in (0, *PING_LAGS)]
        self._fine_products = FORGETTING * self._fine_products + np.add.reduceat(products, part_starts, axis=1)
        self._fine_cells = FORGETTING * self._fine_cells + texture.size / 2
        self.beam_deg = self._likeliest_beam_deg(ping_m)

    def _likeliest_beam_deg(self, ping_m: float) -> float:
        by_part = abs(self._fine_products[1:]) / np.maximum(self._fine_products[0], 1e-20)
        # Ripples raise the correlation in some parts of the spectrum, so take the second lowest at each lag.
        correlations = np.sort(by_part, axis=1)[:, 1]
        # What each width would give at each lag, in the middle of the swath's far half.
        sigmas_m = np.hypot(NARROWEST_BEAM_M, 0.75 * self._range_m * np.radians(BEAMS_DEG)) / FWHM_SIGMAS
        curves = np.exp(-((PING_LAGS * ping_m / (2 * sigmas_m[:, None])) ** 2))
        # The squared error that each width's curve explains, over the sampling variance of a correlation.
        explained = np.maximum(curves @ correlations, 0) ** 2 / np.maximum((curves**2).sum(axis=1), 1e-20)
        prior_cost = (np.log(BEAMS_DEG / USUAL_BEAM_DEG) / BEAM_LOG_SPREAD) ** 2
        return float(BEAMS_DEG[np.argmax(explained * self._fine_cells / 2 - prior_cost)])


class _PatchCorrelation:
    """By band of range, the correlation of square patches with their neighbours.

    offsets: where the neighbours lie, in patches along and across track.
    signs: those of the correlations that count.
    sigmas: how many standard errors are taken off, for chance.
    """

    def __init__(self, patch_m: float, offsets: Sequence[tuple[int, int]], signs: Sequence[int], sigmas: float) -> None:
        self._patch_m = patch_m
        self._offsets = offsets
        self._signs = signs
        self._sigmas = sigmas
        # Rows: the products at each offset, then the squares, then the count of patches.
        self._sums = np.zeros((len(offsets) + 2, BANDS))
        self.darkest = np.ones(BANDS)  # the power of the darkest patches over the mean

    def measure(self, amplitudes: Array, ping_m: float, sample_m: float, first_sample: int) -> None:
        rows = max(round(self._patch_m / ping_m), 1)
        columns = max(round(self._patch_m / sample_m), 1)
        pings, samples = amplitudes.shape
        if pings < 4 * rows or samples - first_sample < 4 * columns:
            return
        patches = block_means(amplitudes[:, first_sample:], rows, columns)
        band_of_column = (first_sample + (np.arange(patches.shape[1]) + 0.5) * columns) * BANDS // samples
        self._sums *= FORGETTING
        for band in np.unique(band_of_column).astype(int):
            part = patches[:, band_of_column == band]
            self.darkest[band] = np.median(part.min(axis=0) / np.maximum(part.mean(axis=0), 1e-20)) ** 2
            # A change of gain or a roll lifts a whole ping, noise and all.
            texture = _texture(part)
            texture -= texture.mean(axis=1, keepdims=True)
            products = [np.vdot(texture[lag:], np.roll(texture[:-lag], shift, axis=1)) for lag, shift in self._offsets]
            self._sums[:, band] += np.array([*products, np.vdot(texture, texture), texture.size - len(texture)])

    def is_undecided(self) -> Array:
        """(BANDS,) bool: whether a band holds patches, but so few and so grainy that sand would not show."""
        squares, counts = self._sums[-2:]
        return (squares > 0) & (SAND_COVARIANCE * counts**1.5 < DECISIVE_SIGMAS * squares)

    def correlations(self) -> Array:
        """(BANDS,) the strongest correlation at any offset, less what chance could give."""
        sums = self._sums.copy()
        products, squares, counts = sums[:-2], sums[-2], sums[-1]
        if counts[-1] < ENOUGH_PATCHES:
            sums[:, -1] += sums[:, -2]
        strongest = np.multiply.outer(self._signs, products).max(axis=(0, 1))
        return strongest / np.maximum(squares, 1e-20) - self._sigmas / np.sqrt(np.maximum(counts, 1))


def _noise_power(water_column: Array) -> float:
    """The power of the darker part, since the transmit pulse, fish and the surface echo are not noise."""
    if not water_column.size:
        return 0.0
    return float(np.quantile((water_column * water_column).mean(axis=0), 0.3))


def _clipping_level(seabed: Array) -> float:
    greatest = float(seabed.max(initial=0))
    is_clipped = np.count_nonzero(seabed == greatest) > CLIPPED_SHARE * seabed.size + 2
    return greatest if is_clipped else math.inf


def _is_rippled(texture: Array) -> bool:
    """The crests of ripples are long whatever the beam. Unlike other fine texture, they repeat across track."""
    fine = np.diff(texture, n=2, axis=1)
    repeated = max(abs(np.vdot(fine[1:, shift:], fine[:-1, :-shift])) for shift in RIPPLE_SHIFTS)
    return bool(repeated > RIPPLE_SHARE * np.vdot(fine[1:], fine[:-1]))


def _texture(cells: Array) -> Array:
    """Each cell's departure from its column's mean, clipped so that a rock does not outweigh the seabed."""
    texture = np.clip(cells / np.maximum(cells.mean(axis=0), 1e-20) - 1, -0.8, 0.8)
    return texture - texture.mean(axis=0)
