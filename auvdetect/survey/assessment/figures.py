"""The assessment of a survey: its Pd as claimed and as planted, its useful range, and an area's clearance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect import words
from auvdetect.detect.coverage import totals
from auvdetect.detect.coverage.profile import USEFUL_STEPS, RangeProfile, useful_range_m
from auvdetect.records import Coverage
from auvdetect.survey.assessment.counts import MineCount, PlantedSurvey, RangeStep, count_by_range, range_edges_m
from auvdetect.survey.clearance import Clearance, clearance_of
from auvdetect.task_area import TaskArea

SCOPE = "Pd holds for the reference mines lying proud of the seabed, and not for buried or smaller ones."


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """What `assess` gives. Unknown is None.

    Attributes:
        pd: The mean Pd that the coverage claims over the searched seabed.
        count: The planted mines, over all ranges.
        steps: The claim and the count in each step of ground range.
    """

    threshold: float | None
    searched_m2: float
    pd: float | None
    count: MineCount
    steps: list[RangeStep]
    useful_range_m: float | None
    notes: list[str]
    clearance: Clearance | None


def assess(planted: PlantedSurvey, area: TaskArea | None = None) -> Assessment:
    """Put the survey's claims beside its planted mines, and give the clearance of `area` if there is one."""
    survey = planted.survey
    edges_m = range_edges_m(survey.coverage)
    profile = RangeProfile.of(survey.coverage, edges_m)
    steps = count_by_range(planted, edges_m, profile)
    overall = MineCount.of(planted.outcomes, survey.threshold)

    clearance = clearance_of(survey.coverage, area) if area else None
    return Assessment(
        threshold=survey.threshold if math.isfinite(survey.threshold) else None,
        searched_m2=totals(survey.coverage).searched_m2,
        pd=profile.mean_pd,
        count=overall,
        steps=steps,
        useful_range_m=_useful_range_m(survey.coverage, float(edges_m[-1])),
        notes=[*_caveats(planted, clearance), SCOPE],
        clearance=clearance,
    )


def _useful_range_m(coverage: Sequence[Coverage], far_m: float) -> float | None:
    profile = RangeProfile.of(coverage, np.linspace(0, far_m, USEFUL_STEPS + 1))
    return None if profile.mean_pd is None else useful_range_m(profile.overall, far_m)


def _caveats(planted: PlantedSurvey, clearance: Clearance | None) -> list[str]:
    coverage = planted.survey.coverage
    notes = [f"{note}." for note in planted.scale_notes]
    unrated_m2 = totals([record for record in coverage if record.pd is None]).searched_m2
    if unrated_m2 and any(record.searched and record.pd is not None for record in coverage):
        notes.append(f"The claimed Pd does not hold for {words.area(unrated_m2)} of that seabed, which state none.")
    if planted.files_of_assumed_scale:
        files = words.count(planted.files_of_assumed_scale, "file")
        notes.append(f"The scale of {files} with no position or speed is assumed.")
    if clearance and clearance.unknown_pd_m2:
        notes.append(f"{words.area(clearance.unknown_pd_m2)} were searched at an unknown Pd, and count for nothing.")
    if clearance and clearance.unplaced_m2:
        notes.append(f"{words.area(clearance.unplaced_m2)} were searched with no position, and count for nothing.")
    if planted.unread_files:
        notes.append(f"Not read, and not in these figures: {words.count(planted.unread_files, 'file')}.")
    return notes
