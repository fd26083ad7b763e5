"""How many planted mines were found, beside the Pd that the coverage claims at the same places."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.stats import binomtest

from auvdetect.detect.coverage.profile import RangeProfile, step_at, steps_of
from auvdetect.detect.planting.trial import Outcome
from auvdetect.records import Array, Coverage
from auvdetect.survey.survey import Survey

_ROUND_STEPS_M = (1, 2, 3, 5, 10, 15, 20, 25, 50)
_WIDEST_STEP_M = 100
_MAX_STEPS = 12


@dataclass
class PlantedSurvey:
    """A survey, and what became of the mines planted in copies of its pings. No planted mine is among its records.

    Attributes:
        speeds_mps: A sample of the logged speeds, for planning.
        files_of_assumed_scale: How many files logged neither position nor speed.
        scale_notes: What to say of the images that state no Pd, as their scale is unknown.
        unread_files: How many inputs could not be read.
    """

    survey: Survey
    outcomes: list[Outcome] = field(default_factory=list)
    speeds_mps: list[float] = field(default_factory=list)
    files_of_assumed_scale: int = 0
    scale_notes: list[str] = field(default_factory=list)
    unread_files: int = 0


@dataclass(frozen=True)
class MineCount:
    """Of the mines `planted`, how many were `found`, and the mean Pd `claimed` where they lay."""

    planted: int
    found: int
    claimed: float | None

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], threshold: float) -> Self:
        """A mine counts only if it lay in searched seabed, at a place where nothing is reported without it."""
        counted = [outcome for outcome in outcomes if outcome.counts(threshold)]
        claims = [claim_at(outcome.record, outcome.plant.ground_range_m) for outcome in counted]
        known_claims = [claim for claim in claims if claim is not None]
        found = sum(outcome.found(threshold) for outcome in counted)
        return cls(len(counted), found, float(np.mean(known_claims)) if known_claims else None)

    @property
    def pd(self) -> float | None:
        return self.found / self.planted if self.planted else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval of `pd`."""
        if not self.planted:
            return None
        low, high = binomtest(self.found, self.planted).proportion_ci(method="wilson")
        return float(low), float(high)


@dataclass(frozen=True)
class RangeStep:
    """One step of ground range. `pd` is claimed over its searched seabed, which is `searched_share` of it."""

    near_m: float
    far_m: float
    searched_share: float | None
    pd: float | None
    count: MineCount


def range_edges_m(coverage: Sequence[Coverage]) -> Array:
    """(steps + 1,) ground ranges that make about ten round steps from the track to the farthest range."""
    far_m = max((record.far_m or 0.0 for record in coverage if record.area_m2), default=0.0)
    step_m = next((step_m for step_m in _ROUND_STEPS_M if far_m <= _MAX_STEPS * step_m), _WIDEST_STEP_M)
    # A last step of under a quarter of the others is joined to the one before it.
    return np.append(np.arange(0.0, far_m - step_m / 4, step_m), far_m)


def count_by_range(planted: PlantedSurvey, edges_m: Array, profile: RangeProfile) -> list[RangeStep]:
    """`profile` is what the survey's coverage claims between the same `edges_m`."""
    steps = []
    for index, (near_m, far_m) in enumerate(pairwise(edges_m.tolist())):
        outcomes = [outcome for outcome in planted.outcomes if near_m <= outcome.plant.ground_range_m < far_m]
        count = MineCount.of(outcomes, planted.survey.threshold)
        share, pd = _none_for_nan(profile.searched_share[index]), _none_for_nan(profile.pd[index])
        steps.append(RangeStep(near_m, far_m, share, pd, count))
    return steps


def claim_at(record: Coverage, ground_range_m: float) -> float | None:
    """The Pd that a record claims at this range, if it claims any."""
    claims = steps_of(record)
    return claims[step_at(record, ground_range_m, len(claims))] if claims else None


def _none_for_nan(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
