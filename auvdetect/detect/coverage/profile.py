"""The Pd of many coverage records by ground range, over a whole dive or over its latest stretch."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auvdetect.records import SIDES, Array, Coverage

# Reasons that have nothing to do with range, and so say nothing of what the next pass would see.
OUTAGES = frozenset(("turn", "lost pings", "short stretch", "side missing", "overload", "crash", "detector fault"))
# No pass is claimed to be surer than this: planting cannot show more.
MAX_PD = 0.995
# A range is useful while a mine there is more likely found than missed. It is judged in this many steps.
USEFUL_PD = 0.5
USEFUL_STEPS = 30
# `RecentPd` looks back over this much track, and gives this many steps of range.
RECENT_M = 100.0
RECENT_STEPS = 10
MAX_RECENT_RECORDS = 200


def steps_of(record: Coverage) -> Sequence[float]:
    """A record's Pd in equal steps of range; empty if it is unknown."""
    if record.pd_by_range:
        return record.pd_by_range
    return () if record.pd is None else (record.pd,)


def step_at(record: Coverage, ground_range_m: float, steps: int) -> int:
    """Which of so many equal steps across a record holds this range."""
    near_m, far_m = record.near_m or 0.0, record.far_m or 0.0
    share_across = (ground_range_m - near_m) / max(far_m - near_m, 1e-9)
    return min(max(int(share_across * steps), 0), steps - 1)


@dataclass(frozen=True)
class RangeProfile:
    """Areas by step of ground range. Each array is (steps,) in m², and leaves outages out."""

    swept: Array  # searched or not
    searched: Array
    with_pd: Array  # searched, with a known Pd
    times_pd: Array  # that area weighted by its Pd

    @classmethod
    def of(cls, coverage: Iterable[Coverage], edges_m: Array) -> "RangeProfile":
        """edges_m: (steps + 1,) rising ground ranges."""
        table = np.array([row for record in coverage for row in _step_rows(record)]).reshape(-1, 6)
        near_m, width_m, lengths_m = table[:, 0], table[:, 1], table[:, 2:]
        areas_within_edge = [np.clip(edge_m - near_m, 0, width_m) @ lengths_m for edge_m in edges_m.tolist()]
        swept, searched, with_pd, times_pd = np.diff(areas_within_edge, axis=0).reshape(-1, 4).T
        return cls(swept, searched, with_pd, times_pd)

    def __add__(self, other: "RangeProfile") -> "RangeProfile":
        return RangeProfile(
            self.swept + other.swept,
            self.searched + other.searched,
            self.with_pd + other.with_pd,
            self.times_pd + other.times_pd,
        )

    @property
    def pd(self) -> Array:
        """(steps,) over the seabed that was searched; NaN where there is none with a known Pd."""
        return _ratio(self.times_pd, self.with_pd)

    @property
    def overall(self) -> Array:
        """(steps,) Pd over all that was swept. Seabed that was not searched, or whose Pd is unknown, counts as 0."""
        return np.nan_to_num(_ratio(self.times_pd, self.swept))

    @property
    def mean_pd(self) -> float | None:
        """Over all that was searched; 0 if nothing was, and None if its Pd is unknown."""
        with_pd_m2 = float(self.with_pd.sum())
        if with_pd_m2:
            return float(self.times_pd.sum()) / with_pd_m2
        return None if self.searched.any() else 0.0

    @property
    def searched_share(self) -> Array:
        """(steps,) NaN where nothing was swept."""
        return _ratio(self.searched, self.swept)


def _step_rows(record: Coverage) -> list[tuple[float, ...]]:
    """For each of a record's own steps: its near edge, its width, and the length of track that it adds to each of
    the four areas of a profile. All are in metres."""
    near_m = record.near_m or 0.0
    width_m = (record.far_m or 0.0) - near_m
    if not record.area_m2 or width_m <= 0.0 or record.reason in OUTAGES:
        return []
    has_pd = record.searched and record.pd is not None
    steps = steps_of(record) if has_pd else (0.0,)
    step_m = width_m / len(steps)
    length_m = record.area_m2 / width_m
    searched_m = length_m if record.searched else 0.0
    with_pd_m = length_m if has_pd else 0.0
    return [(near_m + i * step_m, step_m, length_m, searched_m, with_pd_m, length_m * pd) for i, pd in enumerate(steps)]


def _ratio(part_m2: Array, whole_m2: Array) -> Array:
    return np.divide(part_m2, whole_m2, out=np.full(len(part_m2), math.nan), where=whole_m2 > 1e-6)


def useful_range_m(pd: Array, far_m: float) -> float:
    """Where the Pd first falls too low beyond its peak; 0 if it is too low everywhere.

    pd: (steps,) in equal steps from the track out to `far_m`.
    """
    peak = int(pd.argmax())
    if pd[peak] < USEFUL_PD:
        return 0.0
    for step in range(peak, len(pd)):
        if pd[step] < USEFUL_PD:
            return far_m * step / len(pd)
    return far_m


class RecentPd:
    """What the latest stretch of one or more sonars' track achieved, by which a vehicle can space its lanes."""

    def __init__(self) -> None:
        self._records: deque[Coverage] = deque(maxlen=MAX_RECENT_RECORDS)
        self._cached_fields: dict[str, Any] | None = None

    def add(self, record: Coverage) -> None:
        if record.area_m2 and record.far_m and record.reason not in OUTAGES:
            self._records.append(record)
            self._cached_fields = None

    def fields(self) -> dict[str, Any]:
        """`pd` is over searched seabed. `pd_by_range` runs from the track to `pd_far_m`, on the poorer side.

        So does `useful_range_m`. All four are None while the Pd is unknown.
        """
        if self._cached_fields is None:
            self._cached_fields = self._measure()
        return self._cached_fields

    def _measure(self) -> dict[str, Any]:
        records, far_m = self._latest_records()
        edges_m = np.linspace(0, far_m, USEFUL_STEPS + 1)
        profiles = []
        for side in SIDES:
            own = [record for record in records if record.side == side]
            if own:
                profiles.append(RangeProfile.of(own, edges_m))
        pd = sum(profiles[1:], profiles[0]).mean_pd if profiles else None
        if pd is None:
            return {"pd": None, "pd_by_range": None, "pd_far_m": None, "useful_range_m": None}
        poorer_side = np.min([profile.overall for profile in profiles], axis=0)
        return {
            "pd": round(pd, 3),
            "pd_by_range": poorer_side.reshape(RECENT_STEPS, -1).mean(axis=1).round(3).tolist(),
            "pd_far_m": round(far_m, 1),
            "useful_range_m": round(useful_range_m(poorer_side, far_m), 1),
        }

    def _latest_records(self) -> tuple[list[Coverage], float]:
        """Enough records to cover both sides of `RECENT_M` of track, and the farthest range among them."""
        records = []
        area_m2 = 0.0
        far_m = 0.0
        for record in reversed(self._records):
            if area_m2 > 2 * far_m * RECENT_M:
                break
            records.append(record)
            area_m2 += record.area_m2 or 0.0
            far_m = max(far_m, record.far_m or 0.0)
        return records, far_m
