"""An assessment as JSON and as text."""

import math
from typing import Any

from auvdetect import words
from auvdetect.detect.coverage.profile import USEFUL_PD
from auvdetect.survey.assessment.counts import MineCount, RangeStep
from auvdetect.survey.assessment.figures import Assessment
from auvdetect.survey.clearance import Clearance
from auvdetect.text_table import text_table

_HEADINGS = ("Range, m", "Searched", "Claimed Pd", "Planted Pd", "95% interval", "Mines")


def as_dict(assessment: Assessment) -> dict[str, Any]:
    """What JSON can hold. Unknown is None."""
    values = {
        "threshold": assessment.threshold,
        "searched_m2": round(assessment.searched_m2, 1),
        "pd": _rounded(assessment.pd),
        **_count_values(assessment.count),
        "useful_range_m": _rounded(assessment.useful_range_m, 1),
        "by_range": [_step_values(step) for step in assessment.steps],
    }
    if clearance := assessment.clearance:
        values["area_m2"] = round(clearance.area.area_m2, 1)
        values["clearance"] = _rounded(clearance.clearance)
        values["never_seen"] = _rounded(clearance.never_seen)
        values["gaps"] = len(clearance.gaps)
        values["gaps_m2"] = round(sum(gap.area_m2 for gap in clearance.gaps), 1)
    values["notes"] = assessment.notes
    return values


def as_text(assessment: Assessment) -> str:
    lines = [text_table(_HEADINGS, map(_step_row, assessment.steps)), ""]
    claim = f"Claimed Pd: {_pd_text(assessment.pd, 'unknown')} over {words.area(assessment.searched_m2)} searched"
    if assessment.threshold is not None:
        claim += f" at threshold {assessment.threshold:.3g}"
    lines.append(claim)

    count = assessment.count
    if interval := count.interval:
        mines = f"{count.found} of {words.count(count.planted, 'mine')}"
        lines.append(f"Planted Pd: {count.pd:.2f} ({interval[0]:.2f} to {interval[1]:.2f}), {mines}")
    if assessment.useful_range_m is not None:
        reach = f"out to {assessment.useful_range_m:.0f} m" if assessment.useful_range_m else "nowhere"
        lines.append(f"Useful range: Pd is {USEFUL_PD} or more {reach}")
    if assessment.clearance:
        lines += _clearance_lines(assessment.clearance)
    return "\n".join([*lines, *assessment.notes])


def _step_values(step: RangeStep) -> dict[str, Any]:
    return {
        "near_m": round(step.near_m, 1),
        "far_m": round(step.far_m, 1),
        "pd": _rounded(step.pd),
        "searched_share": _rounded(step.searched_share),
        **_count_values(step.count),
    }


def _count_values(count: MineCount) -> dict[str, Any]:
    interval = count.interval
    return {
        "planted_pd": _rounded(count.pd),
        "interval": None if interval is None else [_rounded(limit) for limit in interval],
        "planted": count.planted,
        "found": count.found,
    }


def _step_row(step: RangeStep) -> list[str]:
    interval = step.count.interval
    return [
        f"{step.near_m:.0f}-{step.far_m:.0f}",
        "-" if step.searched_share is None else f"{step.searched_share:.0%}",
        _pd_text(step.pd),
        _pd_text(step.count.pd),
        "-" if interval is None else f"{interval[0]:.2f}-{interval[1]:.2f}",
        str(step.count.planted or "-"),
    ]


def _clearance_lines(clearance: Clearance) -> list[str]:
    shown = "unknown"
    if clearance.clearance is not None:
        # Rounded down, so that it cannot flatter the search.
        shown = f"{math.floor(clearance.clearance * 1000 + 1e-6) / 1000:.3f}"
    gaps = "none"
    if clearance.gaps:
        gaps = f"{len(clearance.gaps):,}, of {words.area(sum(gap.area_m2 for gap in clearance.gaps))}"
    return [
        f"Clearance: {shown} over {words.area(clearance.area.area_m2)}",
        f"Never seen: {words.per_cent_up(clearance.never_seen)} of it",
        f"Gaps: {gaps}",
    ]


def _rounded(value: float | None, digits: int = 4) -> float | None:
    return None if value is None else round(value, digits)


def _pd_text(pd: float | None, unknown: str = "-") -> str:
    return unknown if pd is None else f"{pd:.2f}"
