"""What the pings of one side show about the sonar: its noise, the width of its beam, and where it clips.

These decide how an object would look. A shadow is no darker than the noise, and where the echo is all noise an object
leaves no mark. Seabed is told from noise by its texture: neighbouring patches of it are correlated.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from auvdetect.detect.planting.cells import Shares, block_means, level_pings, median, shares_of
from auvdetect.detect.planting.echo import FWHM_SIGMAS
from auvdetect.detect.planting.paths import Path
from auvdetect.detect.planting.repeated_speckle import speckle_paths
from auvdetect.detect.planting.repeated_texture import RepeatedTexture
from auvdetect.detect.planting.shadows import ShadowEvidence, evidence_in, shadow_fill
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
# A shadow that keeps no more than this share of the seabed's power is dark.
DARK_FILL = 0.1
# Proved paths account for shadows that seem filled by up to this much more than their share.
PATHS_EXPLAIN = 0.2
# Noise is judged in this many equal bands of range.
BANDS = 8
_BAND_NUMBERS = np.arange(float(BANDS))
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
# A beam does not change, so it is measured again only when fewer cells than this are remembered.
ENOUGH_FINE_CELLS = 60_000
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
        self._darkest = np.ones(BANDS)
        self._shadows: deque[ShadowEvidence] = deque(maxlen=PROOF_STRETCHES)
        self._shadow_fill = shadow_fill(self._shadows, range_m)
        self._repeated_texture = RepeatedTexture(start_m, self._sample_m, samples)
        self._proved_paths: deque[list[Path]] = deque(maxlen=PROOF_STRETCHES)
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
        yield
        self._measure_seabed_share(amplitudes, ping_m, farthest)
        yield
        if self._fine_cells < ENOUGH_FINE_CELLS:
            self._measure_beam(amplitudes, ping_m, max(amplitudes.shape[1] // 2, farthest))
        self._fine_products *= FORGETTING
        self._fine_cells *= FORGETTING
        if not self._clear:
            yield
            shares = shares_of(amplitudes, ping_m, self._sample_m)
            yield
            self._measure_shadows(shares, amplitudes.shape[1], farthest)
            yield
            by_texture = self._repeated_texture.measure(shares, farthest)
            yield
            by_speckle = yield from speckle_paths(amplitudes[:, nearest:], ping_m, self._sample_m)
            self._proved_paths.append(by_speckle or by_texture)

    @property
    def paths(self) -> list[Path]:
        """The other paths that the latest proof shows."""
        return next(filter(None, reversed(self._proved_paths)), [])

    @property
    def is_veiled(self) -> bool:
        """Whether the pings show multipath, or fail to prove that there is little."""
        return not self._clear and (self._shadow_fill > DARK_FILL or bool(self.paths))

    def noise_share(self, range_m: float, power: float) -> float:
        """The share of the mean echo `power` at this range that would remain in a shadow, besides `paths`."""
        if not power > 0:
            return 1.0
        band = min(max((range_m - self._start_m) / (self._range_m - self._start_m) * BANDS - 0.5, 0), BANDS - 1)
        seabed_share, darkest_here = _between(self._seabed_share, band), _between(self._darkest, band)
        # The water column may hold echoes of its own. The darkest seabed in sight shows that noise is no stronger.
        by_water_column = min(self._water_power / power, darkest_here) + MULTIPATH_SHARE
        fill = 0.0 if self._clear else self._shadow_fill
        if by_paths := sum(path.share for path in self.paths):
            fill = (fill - PATHS_EXPLAIN - by_paths) / (1 - by_paths)
        return min(max(by_water_column, 1 - seabed_share, fill), 1.0)

    def beam_m(self, range_m: float) -> float:
        """The beam's width along track at half power."""
        return math.hypot(NARROWEST_BEAM_M, range_m * math.radians(self.beam_deg))

    def _measure_seabed_share(self, amplitudes: Array, ping_m: float, first_sample: int) -> None:
        self._broad.measure(amplitudes, ping_m, self._sample_m, first_sample)
        self._darkest = self._broad.darkest()
        correlation = self._broad.correlations()
        if correlation[-1] < SEABED_CORRELATION:
            self._small.measure(amplitudes, ping_m, self._sample_m, first_sample)
            correlation = np.maximum(correlation, self._small.correlations())
        # Too few patches of too coarse a sonar cannot tell sand from noise. There the shadows' evidence decides,
        # except for clear examples, which ignore that evidence.
        if not self._clear:
            correlation[self._broad.is_undecided()] = SEABED_CORRELATION
        # Noise takes over from the far end, so texture at one range vouches for those before it.
        best_from_here_out = np.maximum.accumulate(correlation[::-1])[::-1]
        self._seabed_share = np.clip(best_from_here_out / SEABED_CORRELATION, 0, 1)

    def _measure_shadows(self, shares: Shares, samples: int, first_sample: int) -> None:
        bands_in_sight = np.count_nonzero(self._seabed_share > 0.5) or BANDS
        stop = samples * bands_in_sight // BANDS
        start = max(int(SHADOWS_FROM * stop), first_sample * 13 // 10)
        seabed = shares.values[:, start // shares.cell_samples : stop // shares.cell_samples].copy()
        if evidence := evidence_in(shares._replace(values=level_pings(seabed))):
            self._shadows.append(evidence)
            self._shadow_fill = shadow_fill(self._shadows, self._range_m)

    def _measure_beam(self, amplitudes: Array, ping_m: float, first_sample: int) -> None:
        """The finest texture across track is as fine along it, so its length along track is the beam's doing."""
        columns = max(round(FINE_CELL_M / self._sample_m), 1)
        pings, samples = amplitudes.shape
        cells = (samples - first_sample) // columns
        if pings < 4 * len(PING_LAGS) or cells < 4 * SPECTRUM_PARTS:
            return
        # A transform is slow if its length has a large prime factor.
        cells -= cells % 8
        texture = _texture(block_means(amplitudes, 1, columns, first_column=samples - cells * columns))
        if _is_rippled(texture):
            return
        # Real and imaginary parts take turns in each row.
        spectra = np.fft.rfft(texture)[:, cells // 6 :].view(np.float32)
        part_starts = np.arange(SPECTRUM_PARTS) * (spectra.shape[1] // 2) // SPECTRUM_PARTS * 2
        products = [_column_products(spectra[lag:], spectra[: pings - lag]) for lag in (0, *PING_LAGS)]
        self._fine_products += np.add.reduceat(products, part_starts, axis=1)
        self._fine_cells += texture.size / 2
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
        self._patches = np.zeros((1, 0)), np.zeros(0)  # the latest, and the band of each column of them

    def measure(self, amplitudes: Array, ping_m: float, sample_m: float, first_sample: int) -> None:
        rows = max(round(self._patch_m / ping_m), 1)
        columns = max(round(self._patch_m / sample_m), 1)
        pings, samples = amplitudes.shape
        if pings < 4 * rows or samples - first_sample < 4 * columns:
            return
        patches = block_means(amplitudes, rows, columns, first_column=first_sample)
        width = patches.shape[1]
        band_of_column = (first_sample + (np.arange(width) + 0.5) * columns) * BANDS // samples
        in_band = (band_of_column[:, None] == _BAND_NUMBERS).astype(np.float32)  # (columns, BANDS)
        widths = in_band.sum(axis=0)
        self._patches = patches, band_of_column
        # A change of gain or a roll lifts a whole ping, noise and all.
        texture = _texture(patches)
        texture -= (texture @ in_band / np.maximum(widths, 1)) @ in_band.T

        by_column = np.zeros((len(self._offsets) + 1, width), np.float32)
        for products, (lag, shift) in zip(by_column, [*self._offsets, (0, 0)], strict=True):
            start, stop = max(shift, 0), width + min(shift, 0)
            neighbours = texture[: len(texture) - lag, start - shift : stop - shift]
            products[start:stop] = _column_products(texture[lag:, start:stop], neighbours)
        self._sums *= FORGETTING
        self._sums[:-1] += by_column @ in_band
        self._sums[-1] += len(texture) * np.maximum(widths - 1, 0)

    def darkest(self) -> Array:
        """(BANDS,) the power of the latest stretch's darkest patches over the mean."""
        patches, band_of_column = self._patches
        least = patches.min(axis=0) * len(patches) / np.maximum(patches.sum(axis=0), 1e-20)
        bands = (least[band_of_column == band] for band in range(BANDS))
        return np.array([median(own) ** 2 if len(own) else 1.0 for own in bands])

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


def _between(by_band: Array, band: float) -> float:
    """Interpolated, for a band's number with its fraction."""
    low = min(int(band), BANDS - 2)
    return by_band.item(low) + (band - low) * (by_band.item(low + 1) - by_band.item(low))


def _noise_power(water_column: Array) -> float:
    """The power of the darker part, since the transmit pulse, fish and the surface echo are not noise."""
    if not water_column.size:
        return 0.0
    by_range = np.sort(_column_products(water_column, water_column))
    return float(by_range[len(by_range) * 3 // 10]) / len(water_column)


def _clipping_level(seabed: Array) -> float:
    greatest = float(seabed.max(initial=0))
    is_clipped = np.count_nonzero(seabed == greatest) > CLIPPED_SHARE * seabed.size + 2
    return greatest if is_clipped else math.inf


def _is_rippled(texture: Array) -> bool:
    """The crests of ripples are long whatever the beam. Unlike other fine texture, they repeat across track."""
    # Laid end to end, the rows make products that are far quicker, and differ only at their ends.
    fine, width = np.diff(texture.ravel(), n=2), texture.shape[1]
    repeated = max(abs(fine[width + shift :] @ fine[: -width - shift]) for shift in RIPPLE_SHIFTS)
    return bool(repeated > RIPPLE_SHARE * (fine[width:] @ fine[:-width]))


def _texture(cells: Array) -> Array:
    """Each cell's departure from its column's mean, clipped so that a rock does not outweigh the seabed."""
    texture = cells * (len(cells) / np.maximum(cells.sum(axis=0), 1e-20))
    texture.clip(0.2, 1.8, out=texture)
    texture -= texture.sum(axis=0) / len(texture)
    return texture


def _column_products(first: Array, second: Array) -> Array:
    """(columns,) the sums of the products of two (rows, columns) arrays."""
    return np.einsum("ij,ij->j", first, second)
