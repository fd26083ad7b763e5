"""How dark the pings show that a shadow can be.

Sound that arrives by other paths fills every shadow, and a display curve lifts it. The water column shows neither, so
the evidence is the seabed: its darkest patches, and its contrast. Speckle has both too, but it does not last from ping
to ping. So whatever is seen in the even pings is measured in the odd ones, and the other way round.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.detect.planting.smoothing import block_means
from auvdetect.records import Array

# Patches, along and across track in metres. The small ones fit the shadows of ripples, and the large those of objects.
SMALL_PATCH_M = (0.1, 0.12)
LARGE_PATCH_M = (0.6, 0.6)
# The darkest patches are averaged over this much seabed, and over at least this many samples.
AVERAGED_M2 = 0.3
AVERAGED_SAMPLES = 12
# The beam and the pulse blur the seabed into a shadow. One darker than this share is darker still in truth.
BLURRED_SHARE = 0.35
# A large patch with under this share of the seabed's power is a shadow.
SHADOW_SHARE = 0.45
# The lasting contrast of large patches on smooth sand, as simulated. Seabed with the second must cast shadows.
SAND_CONTRAST = 0.097
RELIEF_CONTRAST = 0.16
# Beyond this range the beam blurs sand's contrast, so that it falls with the fourth root of the range.
SHARP_RANGE_M = 30.0
# Contrast counts as too low only by more than its standard error, and by twice that if the error of its square is this.
# Otherwise a coarse sonar's first stretch would often seem veiled by chance.
LARGE_ERROR = 0.0025
# A second path with the share f of the power repeats the echo, with the correlation f (1 - f) at its delay. It also
# repeats a mine, which confuses the detector further. So the fill for each correlation, in the second row, is above f.
REPEAT_AND_FILL = ((0.07, 0.1, 0.16, 0.21, 0.24), (0.0, 0.15, 0.25, 0.45, 0.7))
# Texture and image compression correlate nearer samples.
NEAREST_REPEAT_M = 1.5
NEAREST_REPEAT_SAMPLES = 18


class ShadowEvidence(NamedTuple):
    """Of one side of one stretch. The darkest patches' power is a share of the seabed's at their range."""

    darkest_small: float
    darkest_large: float
    lasting_variance: float  # of the large patches' shares
    variance_error: float  # its standard error
    repeat: float  # the correlation of the echo with itself at one delay


def evidence_in(amplitudes: Array, ping_m: float, sample_m: float) -> ShadowEvidence | None:
    """amplitudes: (pings, samples) linear, of seabed alone. None if that is too little."""
    power = amplitudes[: len(amplitudes) // 2 * 2] ** 2
    if min(len(power) * ping_m, power.shape[1] * sample_m) < 4 * LARGE_PATCH_M[0] or min(power.shape) < 16:
        return None
    # A blank range, and a ping that is blank or weak as a whole, hold no shadow.
    for axis in (0, 1):
        means = power.mean(axis=axis, keepdims=True)
        power = np.divide(power, means, out=np.ones_like(power), where=means > 0)

    darkest = []
    for along_m, across_m in (SMALL_PATCH_M, LARGE_PATCH_M):
        rows, columns = max(round(along_m / ping_m / 2), 1), max(round(across_m / sample_m), 1)
        even, odd = (block_means(power[first::2], rows, columns) for first in (0, 1))
        samples = max(AVERAGED_M2 / (2 * ping_m * sample_m), AVERAGED_SAMPLES)
        darkest.append(_darkest(even.ravel(), odd.ravel(), max(round(samples / (rows * columns)), 1)))
    products = _fine_texture(even) * _fine_texture(odd)
    error = float(products.std()) / math.sqrt(products.size)
    return ShadowEvidence(darkest[0], darkest[1], float(products.mean()), error, _repeat(power, sample_m))


def shadow_fill(stretches: Sequence[ShadowEvidence], range_m: float) -> float:
    """The share of the seabed's power that a mine's shadow would keep, by the evidence of some stretches.

    Where there are shadows, it follows from the darkest. Where nothing casts one, seabed with less contrast than smooth
    sand is taken to be veiled by that much other sound.
    """
    if not stretches:
        return 1.0
    darkest_small, darkest_large, *_ = np.min(stretches, axis=0).tolist()
    _, _, variance, error, repeat = np.mean(stretches, axis=0).tolist()
    darkest = min(darkest_small, darkest_large, 1.0)
    fill = darkest * min(darkest / BLURRED_SHARE, 1.0)
    if darkest_large >= SHADOW_SHARE and variance <= RELIEF_CONTRAST**2:
        error /= math.sqrt(len(stretches))
        most_variance = variance + error * (1 + error / LARGE_ERROR)
        sand_variance = SAND_CONTRAST**2 * math.sqrt(min(SHARP_RANGE_M / range_m, 1.0))
        fill = min(fill, max(1 - most_variance / sand_variance, 0.0))
    return max(fill, float(np.interp(repeat, *REPEAT_AND_FILL)))


def _repeat(power: Array, sample_m: float) -> float:
    """The sharpest peak of the correlation along range, of (pings, samples) power with a mean of 1."""
    samples = power.shape[1]
    lags = np.arange(max(round(NEAREST_REPEAT_M / sample_m), NEAREST_REPEAT_SAMPLES), samples * 2 // 3)
    if len(lags) < 1:
        return 0.0
    spectra = np.fft.rfft(np.minimum(power[::2], 6) - 1, 2 * samples)
    covariance = np.fft.irfft((abs(spectra) ** 2).sum(axis=0))[:samples] / (samples - np.arange(samples))
    peaks = covariance[lags] - np.maximum(covariance[lags - 3], covariance[lags + 3])
    return float(peaks.max() / covariance[0]) if covariance[0] > 0 else 0.0


def _darkest(even: Array, odd: Array, count: int) -> float:
    """The mean of the `count` patches that are darkest in the other pings. Each array is (patches,)."""
    count = min(count, len(even) - 1)
    in_even, in_odd = (np.argpartition(patches, count)[:count] for patches in (even, odd))
    return float(odd[in_even].mean() + even[in_odd].mean()) / 2


def _fine_texture(patches: Array) -> Array:
    """How each patch differs from the next across track, clipped so that an object does not outweigh the seabed."""
    steps = np.diff(patches, axis=1) / math.sqrt(2)
    limit = 4 * np.median(abs(steps))
    return np.clip(steps, -limit, limit)
