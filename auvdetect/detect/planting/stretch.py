"""A stretch of recorded pings, and the writing of an object's echo into a copy of them."""

import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from auvdetect.amplitude import DECIBELS_A_COUNT, linear, negative_decibels_undone
from auvdetect.detect.outlets import RowBlock
from auvdetect.detect.planting.cells import median
from auvdetect.detect.planting.echo import View, reach_m, render
from auvdetect.detect.planting.paths import with_paths
from auvdetect.detect.planting.shapes import Shape
from auvdetect.detect.planting.sonar import SonarEstimate
from auvdetect.detect.setting import SonarSetting
from auvdetect.geometry import ground_range
from auvdetect.jit import loops
from auvdetect.model.recipe import CELL_M, USUAL_ALTITUDE
from auvdetect.records import SIDES, Array, Swath

# An object's echo is set against the mean of the seabed this far around it, and not against the spot that it covers.
LEVEL_ALONG_M = 5.0
LEVEL_ACROSS_M = 0.7
# Speckle is what varies within this many pings and samples either way.
SPECKLE_PINGS, SPECKLE_SAMPLES = 1, 3
# A sample is left as it was recorded if an object changes its power by less than this share.
LEAST_CHANGE = 1e-3


def rows_of(block: RowBlock) -> Array:
    """(4, rows): the ping at the middle of each row, its altitude in metres or NaN, and for port and starboard the
    power that turns the samples into true amplitudes."""
    return np.vstack([block.pings(), block.altitudes_m(), block.compressions()])


def runs_of_one_setting(swaths: Sequence[Swath]) -> list[list[Swath]]:
    """The swaths, split wherever the sonar's setting changes or a side comes or goes."""
    runs: list[list[Swath]] = []
    for swath in swaths:
        if runs and _are_alike(runs[-1][0], swath):
            runs[-1].append(swath)
        else:
            runs.append([swath])
    return runs


def _are_alike(first: Swath, other: Swath) -> bool:
    same_sides = all((getattr(first, side) is None) == (getattr(other, side) is None) for side in SIDES)
    return same_sides and SonarSetting.of(first).matches(SonarSetting.of(other))


class Stretch:
    """Swaths of one setting, placed along track by the rows that the detector made of them. See `rows_of`."""

    def __init__(self, swaths: Sequence[Swath], rows: Array) -> None:
        row_pings, altitudes_m, compressions = rows[0], rows[1], rows[2:]
        self.swaths = swaths
        self.first = swaths[0]
        self.slant = self.first.geometry == "slant"
        self.sample_m = (self.first.range_m - self.first.start_m) / self.first.samples
        self.pings = np.concatenate([swath.first_ping + np.arange(swath.pings) for swath in swaths])
        self._compressions = {side: max(median(own), 1.0) for side, own in zip(SIDES, compressions, strict=True)}
        self._in_decibels: set[str] = set()  # the sides that hold decibels, though the swath does not say so
        self._scales: dict[str, float] = {}  # by side: what `amplitudes` has divided by

        self._rows_m = np.arange(len(row_pings)) * CELL_M
        self.length_m = float(self._rows_m[-1])
        # A coarse ping is at the middle of several rows, and is placed at their mean.
        distinct_pings, ping_of_row = np.unique(row_pings, return_inverse=True)
        distinct_m = np.bincount(ping_of_row, self._rows_m) / np.bincount(ping_of_row)
        self.along_m = np.interp(self.pings, distinct_pings, distinct_m)

        # Samples in ground range show no bottom to track, so there a usual altitude stands in.
        stand_in_m = math.nan if self.slant else USUAL_ALTITUDE * self.first.range_m
        self._altitudes_m = np.where(np.isfinite(altitudes_m) & (altitudes_m > 0), altitudes_m, stand_in_m)

    def samples(self, side: str) -> Array:
        """A new (pings, samples) array of one side, as recorded."""
        return np.concatenate([getattr(swath, side) for swath in self.swaths])

    def amplitudes(self, side: str) -> Array:
        """One side's (pings, samples) as finite, linear float32 amplitudes, with any display curve undone."""
        values = linear(self.samples(side), self.first.amplitude).astype(np.float32, copy=False)
        if self.first.dtype == "f4":
            if np.count_nonzero(values < 0) > 0.8 * values.size:
                self._in_decibels.add(side)
                values = negative_decibels_undone(values)
            values = np.nan_to_num(abs(values), copy=False, posinf=0.0).clip(max=1e15)
        if (compression := self._compressions[side]) > 1:
            self._scales[side] = float(values.max()) or 1.0
            values /= np.float32(self._scales[side])
            values **= np.float32(compression)
        return values

    def measure(self, sonar: SonarEstimate, amplitudes: Array) -> Iterator[None]:
        """Update the estimate of the sonar from one side, in steps, unless the bottom is unknown throughout."""
        known_m = np.sort(self._altitudes_m[np.isfinite(self._altitudes_m)])
        if not len(known_m):
            return
        outliers = len(known_m) // 20
        first_return_m = known_m[[outliers, -1 - outliers]] if self.slant else np.zeros(2)
        first_return = (first_return_m - self.first.start_m) / self.sample_m
        nearest, farthest = first_return.clip(0, self.first.samples).astype(int).tolist()
        yield from sonar.measure(amplitudes, self.length_m / len(self.pings), (nearest, farthest))

    def view(self, sonar: SonarEstimate, along_m: float, across: float) -> View | None:
        """How the sonar sees a place; None where the bottom is unknown.

        `across` runs from -1 to 0 over the nadir band, and from 0 to 1 between there and the end of the range.
        """
        around_m = self._altitudes_m[abs(self._rows_m - along_m) < 0.5].tolist()
        if not around_m or math.isnan(sum(around_m)):
            return None
        altitude_m = statistics.median(around_m)
        below_m = altitude_m if self.slant else 0.0
        near_m = max(altitude_m, ground_range(self.first.start_m, below_m))
        far_m = ground_range(self.first.range_m, below_m)
        if far_m <= near_m:
            return None
        ground_m = near_m + across * (far_m - near_m if across > 0 else near_m)
        beam_m = sonar.beam_m(math.hypot(ground_m, altitude_m))
        return View(ground_m, altitude_m, beam_m, self.first.start_m, self.sample_m, self.first.samples, self.slant)

    def lay(
        self, side: str, out: Array, amplitudes: Array, sonar: SonarEstimate, shape: Shape, view: View, along_m: float
    ) -> float:
        """Write an object into one side's samples, and give the share of noise in the echo around it.

        out: (pings, samples) from `samples`, changed in place.
        amplitudes: (pings, samples) of the same side with nothing planted.
        """
        centre = int(view.sample_of(view.ground_range_m))
        seabed_power = self._mean_power(amplitudes, along_m, centre)
        noise_share = sonar.noise_share(self.first.start_m + centre * self.sample_m, seabed_power)
        rows = self._pings_within(reach_m(shape, view.beam_m), along_m)
        if rows.stop <= rows.start or noise_share >= 1.0:
            return noise_share

        echo = with_paths(render(shape, view, self.along_m[rows] - along_m), view, sonar.paths)
        planted = np.empty_like(echo.power)
        levels = seabed_power, noise_share, sonar.ceiling
        _blend(amplitudes, rows.start, echo.first_sample, echo.power, echo.hidden, *map(float, levels), planted)
        place = out[rows, echo.first_sample : echo.first_sample + planted.shape[1]]
        np.copyto(place, self._as_recorded(side, planted, out.dtype), "unsafe", where=planted > 0)
        return noise_share

    def _pings_within(self, distance_m: float, along_m: float) -> slice:
        start, stop = self.along_m.searchsorted((along_m - distance_m, along_m + distance_m)).tolist()
        return slice(start, stop)

    def _mean_power(self, amplitudes: Array, along_m: float, sample: int) -> float:
        half = math.ceil(LEVEL_ACROSS_M / self.sample_m)
        around = amplitudes[self._pings_within(LEVEL_ALONG_M, along_m), max(sample - half, 0) : sample + half]
        return float(np.vdot(around, around)) / around.size if around.size else 0.0

    def _as_recorded(self, side: str, amplitudes: Array, dtype: np.dtype) -> Array:
        """Amplitudes on the scale and within the limits of the recorded samples."""
        if (compression := self._compressions[side]) > 1:
            amplitudes = self._scales[side] * amplitudes ** (1 / compression)
        if self.first.amplitude == "log" or side in self._in_decibels:
            amplitudes = 20 * np.log10(np.maximum(amplitudes, 1e-15)) / DECIBELS_A_COUNT[self.first.dtype]
        if dtype.kind == "f":
            return amplitudes
        return np.minimum(np.maximum(np.rint(amplitudes), 0), 256**dtype.itemsize - 1)


@loops
def _blend(
    amplitudes: Array,
    first_ping: int,
    first_sample: int,
    power: Array,
    hidden: Array,
    seabed_power: float,
    noise_share: float,
    ceiling: float,
    out: Array,
) -> None:
    """Fill `out` with the amplitudes under an `Echo` that starts at this ping and sample; 0 where nothing changes.

    The object takes on the pings' own speckle, so it is as grainy as they are. A blank stays blank.
    """
    pings = len(amplitudes)
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = 0
            if hidden[row, column] + power[row, column] <= LEAST_CHANGE:
                continue
            ping, sample = first_ping + row, first_sample + column
            total, count = 0.0, 0
            for near_ping in range(max(ping - SPECKLE_PINGS, 0), min(ping + SPECKLE_PINGS + 1, pings)):
                near = amplitudes[near_ping, max(sample - SPECKLE_SAMPLES, 0) : sample + SPECKLE_SAMPLES + 1]
                for i in range(len(near)):
                    total += near[i] * near[i]
                count += len(near)
            before = amplitudes[ping, sample] ** 2
            speckle = before / max(total / count, 1e-6 * seabed_power)
            shaded = min(hidden[row, column], 1.0)
            noise_and_echo = shaded * noise_share + power[row, column] * (1 - noise_share)
            out[row, column] = min(math.sqrt((1 - shaded) * before + speckle * seabed_power * noise_and_echo), ceiling)
