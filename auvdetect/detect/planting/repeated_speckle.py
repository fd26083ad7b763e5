"""Proof that each ping holds its very samples again, later. The delay may change from ping to ping.

A copy with the share f of the power gives the correlation f (1 - f) at its delay. Ripples repeat too, but they last
from ping to ping, and speckle does not. So a ping must match itself better than it matches one a little farther on.
"""

import math
from collections.abc import Generator

import numpy as np

from auvdetect.detect.planting.cells import as_shares, median
from auvdetect.detect.planting.paths import Path, standardised
from auvdetect.records import Array

# A copy is sought in pings that hold about this many samples in all, and in no fewer pings than this.
SAMPLES = 24_000
MIN_PINGS = 32
# The ping that each is compared with lies this far along track, beyond the reach of the same speckle.
APART_M = 0.2
# The pulse and image compression correlate nearer samples.
NEAREST_M = 0.6
NEAREST_SAMPLES = 12
# A fixed delay is proved by this correlation, if that is this many times the greatest with the other ping: at any lag,
# and at those nearby.
FIXED_CORRELATION = 0.045
OVER_LASTING = 1.5
OVER_LASTING_NEARBY = 2.5
MAX_PATHS = 4
# A changing delay is proved by this many standard errors.
PROOF_SIGMAS = 4.0
# Clipping and the seabed's texture leave about this share of a copy's correlation.
CORRELATION_KEPT = 0.75
# A copy that drowns the direct echo is sought in bands this wide.
BAND_M = 1.5


def speckle_paths(amplitudes: Array, ping_m: float, sample_m: float) -> Generator[None, None, list[Path]]:
    """Yields after each step of the work.

    amplitudes: (pings, samples) float32 linear, from the first echoes of the seabed on.
    """
    pings, samples = amplitudes.shape
    nearest, apart = max(round(NEAREST_M / sample_m), NEAREST_SAMPLES), max(round(APART_M / ping_m), 1)
    if pings - apart < MIN_PINGS or samples < 4 * nearest:
        return []
    chosen = np.arange(0, pings - apart, max(pings // max(SAMPLES // samples, MIN_PINGS), 1))
    power = as_shares(amplitudes[np.append(chosen, chosen + apart)] ** 2)
    # Steps between samples keep the speckle, and lose the seabed's broad texture.
    grain = standardised(np.diff(np.minimum(power, 6), axis=1))
    lags = np.arange(nearest, samples * 2 // 3)
    size = 64 * math.ceil((samples + lags[-1]) / 64)
    spectra = []
    for half in np.split(grain, 2):
        yield
        spectra.append(np.fft.rfft(half, size))
    correlations = []
    for other in spectra:
        yield
        products = np.fft.irfft(spectra[0] * other.conj())[:, nearest : lags[-1] + 1]
        correlations.append(products / (samples - lags).astype(np.float32))
    with_itself, with_other = correlations

    peaks = _fixed_peaks(with_itself, with_other) or _changing_peak(with_itself, with_other)
    if not peaks:
        return []
    correlation = sum(peaks.values())
    share = 0.5 - math.sqrt(max(0.25 - correlation / CORRELATION_KEPT, 0.0))
    share = max(share, _drowning_share(grain, lags[next(iter(peaks))], round(BAND_M / sample_m)))
    return [Path(share * own / correlation, lags[index] * sample_m) for index, own in peaks.items()]


def _fixed_peaks(with_itself: Array, with_other: Array) -> dict[int, float]:
    """From two (pings, lags) correlations, the height of each peak that proves a copy, by index and highest first."""
    left, lasting = with_itself.mean(axis=0), with_other.mean(axis=0)
    least = max(FIXED_CORRELATION, OVER_LASTING * float(lasting.max()))
    peaks: dict[int, float] = {}
    for _ in range(MAX_PATHS):
        if not left[best := int(left.argmax())] > least:
            break
        around = slice(max(best - NEAREST_SAMPLES // 2, 0), best + NEAREST_SAMPLES // 2 + 1)
        if left[best] > OVER_LASTING_NEARBY * lasting[around].max():
            peaks[best] = float(left[best])
        left[around] = 0
    return peaks


def _changing_peak(with_itself: Array, with_other: Array) -> dict[int, float]:
    """Likewise, the usual index and height of a peak that moves from ping to ping.

    It shows in the sum of the cubes of a ping's correlations. Taking steps puts a trough of half its height on either
    side of it, so it adds three quarters of its own cube.
    """
    own, other = (values[:, : values.shape[1] // 2] for values in (with_itself, with_other))
    excess = np.einsum("ij,ij->i", own * own, own) - np.einsum("ij,ij->i", other * other, other)
    if not excess.mean() > PROOF_SIGMAS * excess.std() / math.sqrt(len(excess)):
        return {}
    return {int(median(own.argmax(axis=1))): math.cbrt(excess.mean() / 0.75)}


def _drowning_share(grain: Array, lag: int, band: int) -> float:
    """The share of a copy that is stronger than the direct echo; 0 for another.

    f (1 - f) is as small for such a copy as for a faint one. But the first echoes have no copy upon them yet, so with
    those the correlation is f itself.
    """
    by_range = (grain[:, lag:] * grain[:, :-lag]).mean(axis=0)
    band = min(max(band, NEAREST_SAMPLES), len(by_range))
    share = float(np.convolve(by_range, np.full(band, 1 / band), "valid").max()) / CORRELATION_KEPT
    return min(share, 0.9) if share > 0.7 else 0.0
