"""The lateral range curve: the Pd of one pass, by distance to either side of its track."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from auvdetect.detect.coverage.profile import RangeProfile
from auvdetect.errors import InputError
from auvdetect.geometry import DRIFT_M, RADIUS_95, ground_range, slant_range
from auvdetect.records import SIDES, Array, Coverage
from auvdetect.survey.clearance.fringes import with_fringes_credited

RANGE_STEPS = 60
# For a sonar that has not flown yet: its Pd, and as shares of its range, how far that Pd holds and how high it flies.
ASSUMED_PD = 0.9
ASSUMED_REACH = 0.95
ASSUMED_ALTITUDE = 0.13
# The two sides are planned as one if the weaker has more than this share of the other's sweep width.
SIDES_ALIKE = 0.8
# Slant ranges within this ratio of each other come from one setting.
SAME_RANGE = 1.1
GOOD_SHARE = 0.8


@dataclass(frozen=True)
class LateralRangeCurve:
    """What one more pass is expected to find.

    Attributes:
        pd: (2, RANGE_STEPS). Port and then starboard, in equal steps of ground range from the track to `far_m`.
        range_m: The sonar's range setting, a slant range, for which the curve holds.
        altitude_m: The height over the seabed at which the curve holds.
        error_m: The 95% radius of the navigation's error.
        measured: Whether the curve comes from a dive, or else is assumed.
    """

    pd: Array
    far_m: float
    altitude_m: float
    error_m: float
    measured: bool
    range_m: float

    @classmethod
    def of(cls, coverage: Sequence[Coverage]) -> "LateralRangeCurve":
        """The mean of these passes, leaving out their turns and outages.

        Where they had several range settings, it is that of the setting at which the most track was searched.
        """
        coverage, range_m = _at_usual_range(coverage)
        searched = [record for record in coverage if record.searched and record.area_m2]
        if not searched:
            raise InputError("the input searched no seabed, so it cannot show what a pass finds; plan without it")
        if all(record.pd is None for record in searched):
            raise InputError(f"{searched[0].stream}: its coverage states no Pd to plan on; give the dive's logs")
        far_m = max(record.far_m or 0.0 for record in searched)
        credited = with_fringes_credited(coverage)
        pd = np.array([_mean_pd_by_range(credited, side, far_m) for side in SIDES])
        sweep_widths = pd.sum(axis=1)
        if sweep_widths.min() > SIDES_ALIKE * sweep_widths.max():
            pd[:] = pd.mean(axis=0)
        # The nadir band reaches as far from the track as the sonar is high.
        altitudes_m = [record.far_m for record in coverage if record.reason == "nadir" and record.far_m]
        errors_m = [record.position_error_m for record in searched if record.position_error_m]
        altitude_m = float(np.median(altitudes_m or [ASSUMED_ALTITUDE * far_m]))
        return cls(pd, far_m, altitude_m, float(np.median(errors_m or [DRIFT_M])), measured=True, range_m=range_m)

    @classmethod
    def assumed(
        cls, range_m: float, altitude_m: float | None = None, error_m: float | None = None
    ) -> "LateralRangeCurve":
        """For a sonar with this slant range: nothing in the nadir band, and `ASSUMED_PD` beyond it."""
        altitude_m = altitude_m or ASSUMED_ALTITUDE * range_m
        if altitude_m > range_m / 2:
            raise InputError(f"--altitude-m must be at most half of --range-m, here {range_m / 2:g}")
        far_m = ground_range(ASSUMED_REACH * range_m, altitude_m)
        share_beyond_nadir = np.clip(np.arange(1, RANGE_STEPS + 1) - altitude_m / far_m * RANGE_STEPS, 0, 1)
        pd = ASSUMED_PD * share_beyond_nadir
        return cls(np.array([pd, pd]), far_m, altitude_m, error_m or DRIFT_M, measured=False, range_m=range_m)

    @property
    def sides_differ(self) -> bool:
        """If they do, it matters which way a line is flown."""
        return not np.array_equal(*self.pd)

    def sample(self, step_m: float, extra_sigma_m: float = 0.0) -> Array:
        """The Pd every `step_m`, from far to port to far to starboard, with the track at the middle sample.

        It is blurred by the navigation's error, by the width of a step, and by `extra_sigma_m`.
        """
        range_step_m = self.far_m / RANGE_STEPS
        sigma_m = math.hypot(self.error_m / RADIUS_95, step_m / math.sqrt(12), extra_sigma_m)
        margin = math.ceil(2 * min(sigma_m, self.far_m) / range_step_m)
        port, starboard = self.pd
        both_sides = np.pad(np.concatenate([port[::-1], starboard]), margin)
        offsets_m = (np.arange(len(both_sides)) + 0.5 - len(both_sides) / 2) * range_step_m
        blurred = gaussian_filter1d(both_sides, sigma_m / range_step_m, mode="constant")
        steps_a_side = math.floor(offsets_m[-1] / step_m)
        return np.interp(np.arange(-steps_a_side, steps_a_side + 1) * step_m, offsets_m, blurred)

    def good_offsets_m(self, error_m: float) -> list[float]:
        """How far to starboard of the track, or if negative to port, to have an object with this 95% radius.

        The best comes first. The others are a few metres apart, and have at least `GOOD_SHARE` of its Pd.
        """
        step_m = 0.5
        # A blur of at least a tenth of the range prefers the middle of a broad peak to a narrow one.
        pd = self.sample(step_m, max(error_m / RADIUS_95, self.far_m / 10))[::-1].round(6)
        # Searching from starboard lets that side win a tie.
        ranked = np.argsort(-pd, kind="stable")
        stride = max(len(pd) // 16, 1)
        is_good = (pd[ranked] >= GOOD_SHARE * pd.max()) & ((ranked - ranked[0]) % stride == 0)
        return list(((len(pd) // 2 - ranked[is_good]) * step_m).tolist())


def _at_usual_range(coverage: Sequence[Coverage]) -> tuple[list[Coverage], float]:
    """The records of the range setting at which the most track was searched, and that setting."""
    stretches = defaultdict(list)
    for record in coverage:
        if record.far_m:
            stretches[record.stream, record.side, record.first_ping].append(record)
    searched = [bands for bands in stretches.values() if any(band.searched for band in bands)]
    if not searched:
        return [], 0.0
    ranges_m = np.array([_slant_range_m(bands) for bands in searched])
    tracks_m = np.array([max(_track_m(band) for band in bands) for bands in searched])
    trials_m = np.unique(ranges_m.round(1))
    is_alike = [(ranges_m < SAME_RANGE * trial_m) & (trial_m < SAME_RANGE * ranges_m) for trial_m in trials_m]
    is_usual = max(is_alike, key=lambda alike: tracks_m[alike].sum())
    # Stretches in which nothing was searched still count against the setting that they were flown at.
    low_m, high_m = ranges_m[is_usual].min(), ranges_m[is_usual].max()
    usual = [bands for bands in stretches.values() if low_m / SAME_RANGE < _slant_range_m(bands) < SAME_RANGE * high_m]
    return [band for bands in usual for band in bands], float(np.median(ranges_m[is_usual]))


def _slant_range_m(bands: Sequence[Coverage]) -> float:
    """From the bands of one side along one stretch of track. The nadir band is as wide as the sonar is high."""
    altitude_m = max((band.far_m or 0.0 for band in bands if band.reason == "nadir"), default=0.0)
    return slant_range(max(band.far_m or 0.0 for band in bands), altitude_m)


def _track_m(band: Coverage) -> float:
    return (band.area_m2 or 0.0) / max((band.far_m or 0.0) - (band.near_m or 0.0), 0.1)


def _mean_pd_by_range(coverage: Sequence[Coverage], side: str, far_m: float) -> Array:
    """(RANGE_STEPS,): the mean Pd of one side."""
    edges_m = np.linspace(0, far_m, RANGE_STEPS + 1)
    profile = RangeProfile.of((record for record in coverage if record.side == side), edges_m)
    # A range that only a few passes reached is not one that the next can count on.
    usually_swept = np.maximum(profile.swept, np.median(profile.swept))
    return np.nan_to_num(profile.pd) * profile.searched / np.maximum(usually_swept, 1e-9)
