"""The assessment of some dives, as numbers, as JSON and as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from auvdetect import words
from auvdetect.detect.coverage import totals
from auvdetect.detect.coverage.margins import MARGIN, margins_of
from auvdetect.detect.coverage.profile import USEFUL_PD, USEFUL_STEPS, Profile, steps_of, useful_range_m
from auvdetect.records import Coverage
from auvdetect.survey.assessment.by_range import Count, edges_for, fringe_pd
from auvdetect.survey.assessment.dives import Dives
from auvdetect.survey.clearance import Clearance, clearance_of
from auvdetect.survey.clearance.fringes import RAMP
from auvdetect.task_area import TaskArea

# Fewer planted mines than this say too little to overrule a claim.
FEWEST = 12
SCOPE = "Pd holds for the reference mines lying proud of the seabed, and not for buried or smaller ones."


@dataclass(frozen=True)
class Step:
    """One step of ground range. `pd` is claimed over its searched seabed, which is `searched_share` of it."""

    near_m: float
    far_m: float
    searched_share: float | None
    pd: float | None
    count: Count


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """`trusted` is the coverage with each claim lowered where planting refutes it, and filled in where it has none.

    Its nadir bands and far margins carry their planted Pd. The clearance rests on that.
    """

    threshold: float | None
    searched_m2: float
    pd: float | None
    count: Count
    steps: list[Step]
    useful_range_m: float | None
    notes: list[str]
    trusted: list[Coverage] = field(repr=False)
    clearance: Clearance | None

    def to_dict(self) -> dict[str, Any]:
        """What JSON can hold. Unknown is None."""
        finite = self.threshold is not None and math.isfinite(self.threshold)
        values = {
            "threshold": self.threshold if finite else None,
            "searched_m2": round(self.searched_m2, 1),
            "pd": _rounded(self.pd),
            **_planted(self.count),
            "useful_range_m": _rounded(self.useful_range_m, 1),
            "by_range": [
                {"near_m": round(step.near_m, 1), "far_m": round(step.far_m, 1), "pd": _rounded(step.pd)}
                | {"searched_share": _rounded(step.searched_share), **_planted(step.count)}
                for step in self.steps
            ],
        }
        if clear := self.clearance:
            values |= {"area_m2": round(clear.area.area_m2, 1), "clearance": _rounded(clear.clearance)}
            values |= {"never_seen": _rounded(clear.never_seen), "gaps": len(clear.gaps)}
            values["gaps_m2"] = round(sum(gap.area_m2 for gap in clear.gaps), 1)
        return values | {"notes": self.notes}

    def to_text(self) -> str:
        lines = [f"{'Range, m':>11}  Searched  Claimed Pd  Planted Pd  95% interval  Mines"]
        for step in self.steps:
            interval = "{:.2f}-{:.2f}".format(*step.count.interval) if step.count.interval else "-"
            share = "-" if step.searched_share is None else f"{step.searched_share:.0%}"
            lines.append(
                f"{f'{step.near_m:.0f}-{step.far_m:.0f}':>11}{share:>10}{_shown(step.pd):>12}"
                f"{_shown(step.count.pd):>12}{interval:>14}{step.count.planted or '-':>7}"
            )
        at = "" if self.threshold is None else f" at threshold {self.threshold:.3g}"
        lines += ["", f"Claimed Pd: {_shown(self.pd, 'unknown')} over {words.area(self.searched_m2)} searched{at}"]
        if self.count.interval:
            low, high = self.count.interval
            mines = f"{self.count.found} of {words.count(self.count.planted, 'mine')}"
            lines.append(f"Planted Pd: {self.count.pd:.2f} ({low:.2f} to {high:.2f}), {mines}")
        if self.useful_range_m is not None:
            reach = f"out to {self.useful_range_m:.0f} m" if self.useful_range_m else "nowhere"
            lines.append(f"Useful range: Pd is {USEFUL_PD} or more {reach}")
        if clear := self.clearance:
            gaps = f"{len(clear.gaps):,}, of {words.area(sum(gap.area_m2 for gap in clear.gaps))}"
            shown = "unknown" if clear.clearance is None else f"{math.floor(clear.clearance * 1000 + 1e-6) / 1000:.3f}"
            lines.append(f"Clearance: {shown} over {words.area(clear.area.area_m2)}")
            lines += [f"Never seen: {clear.never_seen:.1%} of it", f"Gaps: {gaps if clear.gaps else 'none'}"]
        return "\n".join([*lines, *self.notes])


def assess(dives: Dives, area: TaskArea | None = None) -> Assessment:
    threshold, edges = dives.threshold or 0.0, edges_for(dives.coverage)
    profile, count = Profile.of(dives.coverage, edges), Count.of(dives.outcomes, threshold)
    steps = [
        Step(
            near_m,
            far_m,
            _known(share),
            _known(pd),
            Count.of((one for one in dives.outcomes if near_m <= one.plant.ground_range_m < far_m), threshold),
        )
        for (near_m, far_m), share, pd in zip(pairwise(edges.tolist()), profile.searched_share, profile.pd, strict=True)
    ]
    checked, notes = _checked(dives, steps, count)
    trusted = _with_fringes(checked, dives)
    clearance = clearance_of(trusted, area) if area else None
    return Assessment(
        threshold=dives.threshold,
        searched_m2=totals(dives.coverage).searched_m2,
        pd=profile.mean_pd,
        count=count,
        steps=steps,
        useful_range_m=_useful_range_m(trusted, float(edges[-1])),
        notes=[*notes, *_caveats(dives, clearance), SCOPE],
        trusted=trusted,
        clearance=clearance,
    )


def _refuted(count: Count) -> float | None:
    """The factor that brings a claim down to the planted Pd, if the claim lies above all that planting allows."""
    if count.planted < FEWEST or not count.claimed or count.claimed <= (count.interval or (0, 1))[1]:
        return None
    return (count.pd or 0.0) / count.claimed


def _checked(dives: Dives, steps: Sequence[Step], count: Count) -> tuple[list[Coverage], list[str]]:
    if count.planted < FEWEST:
        return dives.coverage, []
    # Of ten steps, one may well fall outside its interval by chance. That errs to the safe side, and by little.
    overall = _refuted(count)
    factors = np.array([next(f for f in (_refuted(step.count), overall, 1.0) if f is not None) for step in steps])
    planted = np.array([(step.count if step.count.planted >= FEWEST else count).pd for step in steps])
    edges, logs, notes = np.array([step.far_m for step in steps[:-1]]), {tally.path for tally in dives.tallies}, []

    def checked(record: Coverage) -> Coverage:
        claims = steps_of(record)
        if not record.searched or record.stream not in logs or (claims and (factors == 1).all()):
            return record
        size, near_m, far_m = len(claims) or len(steps), record.near_m or 0.0, record.far_m or 0.0
        where = np.searchsorted(edges, near_m + (np.arange(size) + 0.5) / size * (far_m - near_m))
        values = factors[where] * claims if claims else planted[where]
        return replace(record, pd=float(values.mean()), pd_by_range=tuple(values.tolist()))

    if (factors < 1).any():
        ranges = ", ".join(f"{s.near_m:.0f}-{s.far_m:.0f}" for s, f in zip(steps, factors, strict=True) if f < 1)
        where = "overall" if overall is not None else f"at {ranges} m"
        notes.append(f"Planting finds fewer mines than claimed {where}, so the planted Pd is used there.")
    if any(record.searched and record.pd is None and record.stream in logs for record in dives.coverage):
        notes.append("The model claims no Pd here, so the planted Pd is used; `auvdetect calibrate` teaches it to.")
    return [checked(record) for record in dives.coverage], notes


def _with_fringes(coverage: list[Coverage], dives: Dives) -> list[Coverage]:
    logs, threshold = {tally.path for tally in dives.tallies}, dives.threshold or 0.0
    if nadir := fringe_pd(dives.outcomes, threshold, "nadir", len(RAMP)):
        coverage = [
            replace(record, pd_by_range=nadir) if record.reason == "nadir" and record.stream in logs else record
            for record in coverage
        ]
    if margin := fringe_pd(dives.outcomes, threshold, MARGIN, 1):
        planted_in = (record for record in coverage if record.stream in logs)
        coverage = coverage + [replace(record, pd_by_range=margin) for record in margins_of(planted_in)]
    return coverage


def _useful_range_m(coverage: Sequence[Coverage], far_m: float) -> float | None:
    profile = Profile.of(coverage, np.linspace(0, far_m, USEFUL_STEPS + 1))
    return None if profile.mean_pd is None else useful_range_m(profile.overall, far_m)


def _caveats(dives: Dives, clearance: Clearance | None) -> list[str]:
    notes = []
    if dives.journals:
        notes.append("A journal holds no pings, so its claims are not checked by planting.")
    unrated_m2 = totals([record for record in dives.coverage if record.pd is None]).searched_m2
    if unrated_m2 and any(record.searched and record.pd is not None for record in dives.coverage):
        notes.append(f"The claimed Pd does not hold for {words.area(unrated_m2)} of that seabed, which state none.")
    if assumed := sum(tally.assumed_scale for tally in dives.tallies):
        notes.append(f"The scale of {words.count(assumed, 'file')} with no position or speed is assumed.")
    if clearance and clearance.unknown_pd_m2:
        notes.append(f"{words.area(clearance.unknown_pd_m2)} were searched at an unknown Pd, and count for nothing.")
    if clearance and clearance.unplaced_m2:
        notes.append(f"{words.area(clearance.unplaced_m2)} were searched with no position, and count for nothing.")
    if dives.failures:
        notes.append(f"Not read, and not in these figures: {words.count(dives.failures, 'file')}.")
    return notes


def _planted(count: Count) -> dict[str, Any]:
    interval = count.interval and [round(limit, 4) for limit in count.interval]
    return {"planted_pd": _rounded(count.pd), "interval": interval, "planted": count.planted, "found": count.found}


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _rounded(value: float | None, digits: int = 4) -> float | None:
    return None if value is None else round(value, digits)


def _shown(value: float | None, unknown: str = "-") -> str:
    return unknown if value is None else f"{value:.2f}"
