"""How dark the pings show that a shadow can be.

Sound that arrives by other paths fills every shadow, and a display curve lifts it. The water column shows neither, so
the evidence is the seabed: its darkest patches, and its contrast. Speckle has both too, but it does not last from ping
to ping. So whatever is seen in the even pings is measured in the odd ones, and the other way round.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auvdetect.detect.planting.cells import Shares, block_means, median
from auvdetect.records import Array

# Patches, along and across track in metres. The small ones fit the shadows of ripples, and the large those of objects.
SMALL_PATCH_M = (0.1, 0.12)
LARGE_PATCH_M = (0.6, 0.6)
# The darkest patches are averaged over this much seabed, and over at least this many samples.
AVERAGED_M2 = 0.3
AVERAGED_SAMPLES = 12
# The fill for each share of the darkest patches. The beam and the pulse blur the seabed into a lone shadow, so that is
# darker still in truth. Among the many of rough seabed, the least is rather too low by chance.
DARKEST_SHARES = (0.0, 0.15, 0.25, 0.35, 0.45, 1.0)
FILLS_IF_SMOOTH = (0.0, 0.05, 0.17, 0.33, 0.45, 1.0)
FILLS_IF_ROUGH = (0.0, 0.06, 0.3, 0.38, 0.45, 1.0)
# A large patch with this many times the seabed's power is the highlight of something that must cast a shadow.
HIGHLIGHT_SHARE = 2.1
# The lasting contrast of large patches on smooth sand, as simulated. Seabed with the last must cast shadows.
SAND_CONTRAST = 0.097
ROUGH_CONTRAST = 0.125
RELIEF_CONTRAST = 0.16
# Beyond this range the beam blurs sand's contrast, so that it falls with the fourth root of the range.
SHARP_RANGE_M = 30.0
# Contrast counts as too low only by more than its standard error, and by twice that if the error of its square is this.
# Otherwise a coarse sonar's first stretch would often seem veiled by chance.
LARGE_ERROR = 0.0025
# The fill for each share of sand's variance that is missing is in the second row. Sand itself varies a little.
DEFICIT_AND_FILL = ((0.2, 0.4, 1.0), (0.0, 0.4, 1.0))


class ShadowEvidence(NamedTuple):
    """Of one side of one stretch. The darkest patches' power is a share of the seabed's at their range."""

    darkest_small: float
    darkest_large: float
    brightest: float  # of the large patches that have room for a shadow behind them
    lasting_variance: float  # of the large patches' shares
    variance_error: float  # its standard error


def evidence_in(seabed: Shares) -> ShadowEvidence | None:
    """None if there is too little seabed."""
    power, ping_m, cell_m, cell_samples = seabed
    pings, cells = power.shape
    if min(pings * ping_m, cells * cell_m) < 4 * LARGE_PATCH_M[0] or min(pings, cells * cell_samples) < 16:
        return None

    def patches(size_m: tuple[float, float]) -> tuple[Array, int]:
        """(2, rows, columns) of the even and the odd pings, and how many of them are to be averaged."""
        rows, columns = max(round(size_m[0] / ping_m / 2), 1), max(round(size_m[1] / cell_m), 1)
        averaged = max(AVERAGED_M2 / (2 * ping_m * cell_m), AVERAGED_SAMPLES / cell_samples)
        means = np.array([block_means(power, rows, columns, parity=parity) for parity in (0, 1)])
        return means, max(round(averaged / (rows * columns)), 1)

    large, count = patches(LARGE_PATCH_M)
    brightest = -_darkest(-large[:, :, : large.shape[2] * 5 // 6], 1)
    even, odd = large
    products = _fine_texture(even) * _fine_texture(odd)
    error = float(products.std()) / math.sqrt(products.size)
    return ShadowEvidence(
        _darkest(*patches(SMALL_PATCH_M)), _darkest(large, count), brightest, float(products.mean()), error
    )


def shadow_fill(stretches: Sequence[ShadowEvidence], range_m: float) -> float:
    """The share of the seabed's power that a mine's shadow would keep, by the evidence of some stretches.

    Where there are shadows, it follows from the darkest. Where nothing stands out to cast one, seabed with less
    contrast than smooth sand is taken to be veiled by that much other sound.
    """
    if not stretches:
        return 1.0
    darkest_small, darkest_large, *_ = np.min(stretches, axis=0).tolist()
    brightest = max(stretch.brightest for stretch in stretches)
    *_, variance, error = np.mean(stretches, axis=0).tolist()
    fills = FILLS_IF_ROUGH if variance > ROUGH_CONTRAST**2 else FILLS_IF_SMOOTH
    fill = float(np.interp(min(darkest_small, darkest_large), DARKEST_SHARES, fills))
    if brightest < HIGHLIGHT_SHARE and variance <= RELIEF_CONTRAST**2:
        error /= math.sqrt(len(stretches))
        most_variance = variance + error * (1 + error / LARGE_ERROR)
        sand_variance = SAND_CONTRAST**2 * math.sqrt(min(SHARP_RANGE_M / range_m, 1.0))
        fill = min(fill, float(np.interp(1 - most_variance / sand_variance, *DEFICIT_AND_FILL)))
    return fill


def _darkest(patches: Array, count: int) -> float:
    """Of (2, rows, columns) patches of the even and the odd pings: the mean of those darkest in the other pings."""
    even, odd = patches.reshape(2, -1)
    count = min(count, len(even) - 1)
    in_even, in_odd = (own.argpartition(count)[:count] for own in (even, odd))
    return float(odd[in_even].sum() + even[in_odd].sum()) / (2 * count)


def _fine_texture(patches: Array) -> Array:
    """How each patch differs from the next across track, clipped so that an object does not outweigh the seabed."""
    steps = np.diff(patches, axis=1) / math.sqrt(2)
    limit = 4 * median(abs(steps))
    return np.clip(steps, -limit, limit)
