"""The Pd of many coverage records by ground range, over a whole dive or over its latest stretch."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auvdetect.records import SIDES, Array, Coverage

# What befalls a dive, rather than the sonar at some range. These say nothing of what the next pass would see.
MISHAPS = frozenset(("turn", "lost pings", "short stretch", "side missing", "overload", "crash", "detector fault"))
# A range is useful while a mine there is more likely found than missed.
USEFUL_PD = 0.5
USEFUL_STEPS = 30
# `RecentPd` looks back over this much track, and gives this many steps of range.
RECENT_M, RECENT_STEPS = 100.0, 10
MAX_RECENT_RECORDS = 200


def steps_of(record: Coverage) -> Sequence[float]:
    """A record's Pd in equal steps of range; empty if it is unknown."""
    return record.pd_by_range or (() if record.pd is None else (record.pd,))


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
        within = [np.clip(edge - table[:, 0], 0, table[:, 1]) @ table[:, 2:] for edge in edges.tolist()]
        return cls(*np.diff(within, axis=0).reshape(-1, 4).T)

    @property
    def pd(self) -> Array:
        """Over the seabed that was searched; NaN where there is none with a known Pd."""
        return _ratio(self.by_pd, self.known)

    @property
    def overall(self) -> Array:
        """With the seabed that could not be searched, or whose Pd is unknown, counted as 0."""
        return np.nan_to_num(_ratio(self.by_pd, self.swept))

    @property
    def mean_pd(self) -> float | None:
        """Over all that was searched; 0 if nothing was, and None if its Pd is unknown."""
        known = float(self.known.sum())
        return float(self.by_pd.sum()) / known if known else None if self.searched.any() else 0.0

    @property
    def searched_share(self) -> Array:
        return _ratio(self.searched, self.swept)


def _ratio(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.full(len(part), math.nan), where=whole > 1e-6)


def useful_range_m(pd: Array, far_m: float) -> float:
    """Where a Pd in equal steps out to `far_m` first falls too low beyond its peak; 0 if it is too low everywhere."""
    best = int(pd.argmax())
    low = np.flatnonzero(pd[best:] < USEFUL_PD)
    return 0.0 if pd[best] < USEFUL_PD else far_m * (best + int(low[0])) / len(pd) if len(low) else far_m


class RecentPd:
    """What the latest stretch of one or more sonars' track achieved, by which a vehicle can space its lanes."""

    def __init__(self) -> None:
        self._records: deque[Coverage] = deque(maxlen=MAX_RECENT_RECORDS)
        self._fields: dict[str, Any] | None = None

    def add(self, record: Coverage) -> None:
        if record.area_m2 and record.far_m and record.reason not in MISHAPS:
            self._records.append(record)
            self._fields = None

    def fields(self) -> dict[str, Any]:
        """`pd` is over searched seabed. `pd_by_range` runs from the track to `pd_far_m`, on the poorer side."""
        if self._fields is None:
            self._fields = self._measure()
        return self._fields

    def _measure(self) -> dict[str, Any]:
        fields: dict[str, Any] = dict.fromkeys(("pd", "pd_by_range", "pd_far_m", "useful_range_m"))
        recent, area_m2, far_m = [], 0.0, 0.0
        for record in reversed(self._records):
            if area_m2 > 2 * far_m * RECENT_M:
                break
            recent.append(record)
            area_m2, far_m = area_m2 + (record.area_m2 or 0.0), max(far_m, record.far_m or 0.0)
        edges = np.linspace(0, far_m, USEFUL_STEPS + 1)
        sides = [Profile.of(own, edges) for side in SIDES if (own := [one for one in recent if one.side == side])]
        if not sides or (pd := Profile(*np.sum([list(vars(side).values()) for side in sides], axis=0)).mean_pd) is None:
            return fields
        poorer = np.min([side.overall for side in sides], axis=0)
        fields |= {"pd": round(pd, 3), "pd_by_range": poorer.reshape(RECENT_STEPS, -1).mean(axis=1).round(3).tolist()}
        return fields | {"pd_far_m": round(far_m, 1), "useful_range_m": round(useful_range_m(poorer, far_m), 1)}
