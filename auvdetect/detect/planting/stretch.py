"""A stretch of recorded pings, and the laying of an object's echo into a copy of them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter

from auvdetect.amplitude import DECIBELS_A_COUNT, linear
from auvdetect.detect.coverage.blocks import FAR_MARGIN_M
from auvdetect.detect.planting.echo import View, reach_m, render
from auvdetect.detect.planting.shapes import Shape
from auvdetect.detect.planting.sonar import Sonar
from auvdetect.detect.setting import Setting
from auvdetect.geometry import ground_range
from auvdetect.model.recipe import CELL_M, USUAL_ALTITUDE
from auvdetect.records import SIDES, Array, Swath

# An object's echo is set against the mean of the seabed this far along track, and not against the spot that it covers.
LEVEL_REACH_M = 5.0
# Speckle is what varies within this many pings and samples.
SPECKLE_WINDOW = (3, 7)


def runs_of_one_setting(swaths: Sequence[Swath]) -> list[list[Swath]]:
    runs: list[list[Swath]] = []
    for swath in swaths:
        first = runs[-1][0] if runs else None
        same = first and all((getattr(swath, side) is None) == (getattr(first, side) is None) for side in SIDES)
        if first and same and Setting.of(first).matches(Setting.of(swath)):
            runs[-1].append(swath)
        else:
            runs.append([swath])
    return runs


class Stretch:
    """Swaths of one setting, with the ping at the middle of each of the detector's rows and that row's altitude."""

    def __init__(self, swaths: Sequence[Swath], row_pings: Array, altitudes_m: Array) -> None:
        self.swaths, self.first = swaths, swaths[0]
        self.pings = np.concatenate([swath.first_ping + np.arange(swath.pings) for swath in swaths])
        self._rows_m = np.arange(len(row_pings)) * CELL_M
        # A coarse ping is at the middle of several rows.
        distinct, index = np.unique(row_pings, return_inverse=True)
        self.along_m = np.interp(self.pings, distinct, np.bincount(index, self._rows_m) / np.bincount(index))
        self.length_m = float(self._rows_m[-1])
        self.slant = self.first.geometry == "slant"
        self.sample_m = (self.first.range_m - self.first.start_m) / self.first.samples
        known = np.isfinite(altitudes_m) & (altitudes_m > 0)
        self._altitudes_m = np.where(
            known, altitudes_m, math.nan if self.slant else USUAL_ALTITUDE * self.first.range_m
        )

    def samples(self, side: str) -> Array:
        """A new array of all the pings of one side."""
        return np.concatenate([getattr(swath, side) for swath in self.swaths])

    def amplitudes(self, samples: Array) -> Array:
        values = linear(samples, self.first.amplitude).astype(np.float32)
        return np.nan_to_num(abs(values), copy=False, posinf=0.0).clip(max=1e15) if self.first.dtype == "f4" else values

    def measure(self, sonar: Sonar, amplitudes: Array) -> None:
        known = self._altitudes_m[np.isfinite(self._altitudes_m)]
        if len(known):
            starts = (np.quantile(known, (0.05, 0.95)) * self.slant - self.first.start_m) / self.sample_m
            nearest, farthest = np.clip(starts, 0, self.first.samples).astype(int).tolist()
            sonar.measure(amplitudes, self.length_m / len(self.pings), (nearest, farthest))

    def view(self, sonar: Sonar, along_m: float, share: float) -> View | None:
        """The place `share` of the way from 45 degrees to the end of the range; None where the bottom is unknown.

        Shares from -1 to 0 span the nadir band, and those from 1 to 2 the far margin.
        """
        altitude_m = float(np.median(self._altitudes_m[abs(self._rows_m - along_m) < 0.5]))
        below_m = altitude_m if self.slant else 0.0
        near_m = max(altitude_m, ground_range(self.first.start_m, below_m))
        far_m = ground_range(self.first.range_m, below_m)
        if not far_m > near_m:
            return None
        ground_m = float(np.interp(share, (-1, 0, 1, 1, 2), (0, near_m, far_m, far_m - FAR_MARGIN_M, far_m)))
        beam_m = sonar.beam_m(math.hypot(ground_m, altitude_m))
        return View(ground_m, altitude_m, beam_m, self.first.start_m, self.sample_m, self.first.samples, self.slant)

    def lay(self, out: Array, amplitudes: Array, sonar: Sonar, shape: Shape, view: View, along_m: float) -> float:
        """Write an object into the samples `out`, and give the share of noise in the echo around it."""
        reach = reach_m(shape, view.beam_m)
        rows = slice(*np.searchsorted(self.along_m, (along_m - reach, along_m + reach)))
        around = slice(*np.searchsorted(self.along_m, (along_m - LEVEL_REACH_M, along_m + LEVEL_REACH_M)))
        centre, half = int(view.sample_of(view.ground_range_m)), math.ceil(0.7 / self.sample_m)
        beside = amplitudes[around, max(centre - half, 0) : centre + half]
        level = float(np.mean(beside * beside, dtype=np.float64)) if beside.size else 0.0
        noise = sonar.noise_share(self.first.start_m + centre * self.sample_m, level)
        if rows.stop <= rows.start or noise >= 1.0:
            return noise
        echo = render(shape, view, self.along_m[rows] - along_m)
        columns = slice(echo.first_sample, echo.first_sample + echo.power.shape[1])
        before = amplitudes[rows, columns].astype(np.float64) ** 2
        # The object takes on the pings' own speckle, so it is as grainy as they are. A blank stays blank.
        speckle = before / np.maximum(uniform_filter(before, SPECKLE_WINDOW), 1e-6 * level)
        after = (1 - echo.hidden) * before + speckle * level * (echo.hidden * noise + echo.power * (1 - noise))
        changed = (echo.hidden + echo.power > 1e-3) & (before > 0)
        out[rows, columns][changed] = self._stored(np.minimum(np.sqrt(after[changed]), sonar.ceiling), out)
        return noise

    def _stored(self, amplitudes: Array, like: Array) -> Array:
        """Amplitudes on the scale and within the limits of the recorded samples."""
        if self.first.amplitude == "log":
            amplitudes = 20 * np.log10(np.maximum(amplitudes, 1e-15)) / DECIBELS_A_COUNT[self.first.dtype]
        return amplitudes if like.dtype.kind == "f" else np.clip(np.rint(amplitudes), 0, np.iinfo(like.dtype).max)
