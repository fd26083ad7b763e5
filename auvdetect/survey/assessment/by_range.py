"""What planting finds, beside what the coverage claims at the same places."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from auvdetect.detect.coverage.margins import MARGIN
from auvdetect.detect.coverage.profile import steps_of
from auvdetect.detect.planting.trial import Outcome
from auvdetect.records import Array, Coverage

_Z = 1.96
# These give a fringe's mean Pd closely enough to leave a clearance within 0.01. The margin is far narrower.
FEWEST_IN_FRINGE = {"nadir": 60, MARGIN: 15}


@dataclass(frozen=True)
class Count:
    """Of the mines `planted`, how many were `found`, and the mean Pd `claimed` where they lay."""

    planted: int
    found: int
    claimed: float | None

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], threshold: float) -> "Count":
        counted = [outcome for outcome in outcomes if outcome.counts(threshold)]
        claims = [claim_at(outcome.record, outcome.plant.ground_range_m) for outcome in counted]
        known = [claim for claim in claims if claim is not None]
        found = sum(outcome.found(threshold) for outcome in counted)
        return cls(len(counted), found, float(np.mean(known)) if known else None)

    @property
    def pd(self) -> float | None:
        return self.found / self.planted if self.planted else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval."""
        if not self.planted:
            return None
        middle, total = self.found + _Z**2 / 2, self.planted + _Z**2
        half = _Z * math.sqrt(self.found * (1 - self.found / self.planted) + _Z**2 / 4)
        return max((middle - half) / total, 0.0), min((middle + half) / total, 1.0)


def claim_at(record: Coverage, ground_range_m: float) -> float | None:
    return steps[step_at(record, ground_range_m, len(steps))] if (steps := steps_of(record)) else None


def step_at(record: Coverage, ground_range_m: float, steps: int) -> int:
    """Which of so many equal steps across a record holds this range."""
    near_m, far_m = record.near_m or 0.0, record.far_m or 0.0
    return min(max(int((ground_range_m - near_m) / max(far_m - near_m, 1e-9) * steps), 0), steps - 1)


def fringe_pd(outcomes: Iterable[Outcome], threshold: float, reason: str, steps: int) -> tuple[float, ...] | None:
    """Planted Pd in equal steps across the bands with this reason, made to rise outward. None for too few mines."""
    counted = [one for one in outcomes if one.record.reason == reason and not one.reported_anyway(threshold)]
    if len(counted) < FEWEST_IN_FRINGE[reason]:
        return None
    places = [step_at(one.record, one.plant.ground_range_m, steps) for one in counted]
    planted = np.bincount(places, minlength=steps)
    found = np.bincount(places, [one.found(threshold) for one in counted], steps)
    pd, tried = np.zeros(steps), planted > 0
    pd[tried] = isotonic_regression(found[tried] / planted[tried], weights=planted[tried]).x
    return tuple(pd.tolist())


def edges_for(coverage: Sequence[Coverage]) -> Array:
    """About ten round steps from the track to the farthest range."""
    far_m = max((record.far_m or 0.0 for record in coverage if record.area_m2), default=0.0)
    step_m = next((step for step in (1, 2, 3, 5, 10, 15, 20, 25, 50) if far_m <= 12 * step), 100)
    return np.append(np.arange(0.0, far_m - step_m / 4, step_m), far_m)
