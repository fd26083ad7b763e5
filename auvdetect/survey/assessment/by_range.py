"""Pd in steps of ground range: what the coverage claims, and what planting finds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.model.archive import Array
from auvdetect.records import Coverage
from auvdetect.survey.planting.trial import Outcome

# What befalls a dive, rather than the sonar at some range. These say nothing of what the next pass would see.
MISHAPS = frozenset(
    ("turn", "lost pings", "short stretch", "side missing", "overload", "crash", "detector fault", "too coarse")
)
_Z = 1.96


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


def steps_of(record: Coverage) -> Sequence[float]:
    """A record's Pd in equal steps of range; empty if it is unknown."""
    return record.pd_by_range or (() if record.pd is None else (record.pd,))


def claim_at(record: Coverage, ground_range_m: float) -> float | None:
    if not (steps := steps_of(record)) or record.near_m is None or record.far_m is None:
        return None
    share = (ground_range_m - record.near_m) / max(record.far_m - record.near_m, 1e-9)
    return steps[min(max(int(share * len(steps)), 0), len(steps) - 1)]


def edges_for(coverage: Sequence[Coverage]) -> Array:
    """About ten round steps from the track to the farthest range."""
    far_m = max((record.far_m or 0.0 for record in coverage if record.area_m2), default=0.0)
    step_m = next((step for step in (1, 2, 3, 5, 10, 15, 20, 25, 50) if far_m <= 12 * step), 100)
    return np.append(np.arange(0.0, far_m - step_m / 4, step_m), far_m)


@dataclass(frozen=True)
class Profile:
    """Areas in each step of range: `swept` but for mishaps, `searched`, searched with a `known` Pd, and that by Pd."""

    swept: Array
    searched: Array
    known: Array
    by_pd: Array

    @classmethod
    def of(cls, coverage: Iterable[Coverage], edges: Array) -> "Profile":
        parts = []
        for record in coverage:
            near, far = record.near_m or 0.0, record.far_m or 0.0
            if record.area_m2 and far > near and record.reason not in MISHAPS:
                known = record.searched and record.pd is not None
                steps = steps_of(record) if known else (0.0,)
                length, step = record.area_m2 / (far - near), (far - near) / len(steps)
                parts += [
                    (near + i * step, step, length, length * record.searched, length * known, length * pd)
                    for i, pd in enumerate(steps)
                ]
        table = np.array(parts).reshape(-1, 6)
        within = [np.clip(edge - table[:, 0], 0, table[:, 1]) @ table[:, 2:] for edge in edges]
        return cls(*np.diff(within, axis=0).reshape(-1, 4).T)

    @property
    def pd(self) -> Array:
        """Over the seabed that was searched; NaN where there is none with a known Pd."""
        return _ratio(self.by_pd, self.known)

    @property
    def searched_share(self) -> Array:
        return _ratio(self.searched, self.swept)


def _ratio(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.full(len(part), math.nan), where=whole > 1e-6)
