"""What one more pass is expected to find, by its distance to either side of the track."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from auvdetect.detect.coverage.profile import Profile
from auvdetect.errors import InputError
from auvdetect.geometry import DRIFT_M, RADIUS_95, ground_range
from auvdetect.records import SIDES, Array, Coverage
from auvdetect.survey.clearance.fringes import credited

STEPS = 60
# For a sonar that has not flown yet: its Pd, the share of its range out to which that holds, and its altitude.
ASSUMED_PD, ASSUMED_REACH, ASSUMED_ALTITUDE = 0.9, 0.95, 0.13


@dataclass(frozen=True)
class Sweep:
    """`pd` is sides x equal steps of ground range out to `far_m`. `error_m` is the navigation's 95% radius."""

    pd: Array
    far_m: float
    altitude_m: float
    error_m: float
    measured: bool

    @classmethod
    def of(cls, coverage: Sequence[Coverage]) -> "Sweep":
        """The mean of these passes, without their turns and mishaps."""
        searched = [record for record in coverage if record.searched and record.area_m2]
        if not searched:
            raise InputError("the input searched no seabed, so it cannot show what a pass finds; plan without it")
        if all(record.pd is None for record in searched):
            raise InputError(f"{searched[0].stream}: its coverage states no Pd to plan on; give the dive's logs")
        far_m = max(record.far_m or 0.0 for record in searched)
        sides, rated = [], credited(coverage)
        for side in SIDES:
            profile = Profile.of((record for record in rated if record.side == side), np.linspace(0, far_m, STEPS + 1))
            # A range that only a few passes reached is not one that the next can count on.
            usual = np.maximum(profile.swept, np.median(profile.swept))
            sides.append(np.nan_to_num(profile.pd) * profile.searched / np.maximum(usual, 1e-9))
        if (sums := np.sum(sides, axis=1)).min() > 0.8 * sums.max():
            sides = [np.mean(sides, axis=0)] * 2
        # The nadir band reaches as far from the track as the sonar is high.
        altitudes_m = [record.far_m for record in coverage if record.reason == "nadir" and record.far_m]
        errors_m = [record.position_error_m for record in searched if record.position_error_m]
        altitude_m = float(np.median(altitudes_m or [ASSUMED_ALTITUDE * far_m]))
        return cls(np.array(sides), far_m, altitude_m, float(np.median(errors_m or [DRIFT_M])), True)

    @classmethod
    def assumed(cls, range_m: float, altitude_m: float | None = None, error_m: float | None = None) -> "Sweep":
        altitude_m = altitude_m or ASSUMED_ALTITUDE * range_m
        if altitude_m > range_m / 2:
            raise InputError(f"--altitude-m must be at most half of --range-m, here {range_m / 2:g}")
        far_m = ground_range(ASSUMED_REACH * range_m, altitude_m)
        pd = ASSUMED_PD * np.clip(np.arange(1, STEPS + 1) - altitude_m / far_m * STEPS, 0, 1)
        return cls(np.array([pd, pd]), far_m, altitude_m, error_m or DRIFT_M, False)

    @property
    def one_way(self) -> bool:
        """Whether the sides differ, so that it matters which way a line is flown."""
        return not np.array_equal(*self.pd)

    def across(self, step_m: float, blur_m: float = 0.0) -> Array:
        """Pd every `step_m` from far to port to far to starboard, blurred by navigation error and by `blur_m`."""
        fine_m, sigma_m = self.far_m / STEPS, math.hypot(self.error_m / RADIUS_95, step_m / math.sqrt(12), blur_m)
        margin = math.ceil(2 * min(sigma_m, self.far_m) / fine_m)
        fine = np.pad(np.concatenate([self.pd[0, ::-1], self.pd[1]]), margin)
        places = (np.arange(len(fine)) + 0.5 - len(fine) / 2) * fine_m
        reach = math.floor(places[-1] / step_m)
        blurred = gaussian_filter1d(fine, sigma_m / fine_m, mode="constant")
        return np.interp(np.arange(-reach, reach + 1) * step_m, places, blurred)

    def best_offset_m(self, error_m: float) -> float:
        """How far to starboard of the track, or if negative to port, to pass a thing whose place is this uncertain."""
        pd = self.across(0.5, max(error_m / RADIUS_95, self.far_m / 10))
        return (len(pd) // 2 - int(pd[::-1].argmax())) * 0.5
