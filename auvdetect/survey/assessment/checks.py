"""The coverage that a clearance may rest on: each claim of Pd is checked against the mines that were planted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from auvdetect.detect.coverage.margins import MARGIN, margins_of
from auvdetect.detect.coverage.profile import steps_of
from auvdetect.records import Array, Coverage
from auvdetect.survey.assessment.counts import MineCount, PlantedSurvey, RangeStep, step_at
from auvdetect.survey.clearance.fringes import NADIR_RAMP

# Fewer planted mines than this say too little to overrule a claim.
MIN_MINES = 12
# These give the mean Pd of the nadir band, and of the far margin, closely enough to leave a clearance within 0.01.
# The margin is far narrower, so it matters less.
MIN_MINES_IN_FRINGE = {"nadir": 60, MARGIN: 15}


def check_claims(
    planted: PlantedSurvey, steps: Sequence[RangeStep], overall: MineCount
) -> tuple[list[Coverage], list[str]]:
    """The coverage with each claim lowered where planting refutes it, and filled in where there is none.

    The notes say which of those was done. No claim is ever raised.
    """
    coverage = planted.survey.coverage
    if overall.planted < MIN_MINES:
        return coverage, []

    # Of ten steps, one may well fall outside its interval by chance. That errs to the safe side, and by little.
    overall_factor = _lowering_factor(overall)
    step_factors = [_lowering_factor(step.count) for step in steps]
    factors = np.array([factor if factor < 1 else overall_factor for factor in step_factors])
    planted_pd = np.array([step.count.pd if step.count.planted >= MIN_MINES else overall.pd for step in steps])

    checked, has_filled_in = [], False
    for record in coverage:
        if record.searched and record.stream in planted.planted_streams:
            has_filled_in |= record.pd is None
            record = _checked_record(record, steps, factors, planted_pd)
        checked.append(record)

    notes = []
    lowered = [step for step, factor in zip(steps, factors, strict=True) if factor < 1]
    if lowered:
        ranges = ", ".join(f"{step.near_m:.0f}-{step.far_m:.0f}" for step in lowered)
        where = "overall" if overall_factor < 1 else f"at {ranges} m"
        notes.append(f"Planting finds fewer mines than claimed {where}, so the planted Pd is used there.")
    if has_filled_in:
        notes.append("The model claims no Pd here, so the planted Pd is used; `auvdetect calibrate` teaches it to.")
    return checked, notes


def with_planted_fringes(coverage: list[Coverage], planted: PlantedSurvey) -> list[Coverage]:
    """Give the nadir bands and the far margins, which claim nothing, the Pd that planting measured in them."""
    streams = planted.planted_streams
    nadir_pd = _fringe_pd(planted, "nadir", steps=len(NADIR_RAMP))
    if nadir_pd is not None:
        coverage = [
            replace(record, pd_by_range=nadir_pd) if record.reason == "nadir" and record.stream in streams else record
            for record in coverage
        ]
    margin_pd = _fringe_pd(planted, MARGIN, steps=1)
    if margin_pd is not None:
        margins = margins_of(record for record in coverage if record.stream in streams)
        coverage = coverage + [replace(margin, pd_by_range=margin_pd) for margin in margins]
    return coverage


def _lowering_factor(count: MineCount) -> float:
    """What brings the claim down to the planted Pd, if the claim lies above its whole interval; otherwise 1."""
    if count.planted < MIN_MINES or not count.claimed:
        return 1.0
    assert count.pd is not None and count.interval is not None
    return count.pd / count.claimed if count.claimed > count.interval[1] else 1.0


def _checked_record(record: Coverage, steps: Sequence[RangeStep], factors: Array, planted_pd: Array) -> Coverage:
    """The record with its claims times `factors`, or with `planted_pd` if it claims nothing. Both are (steps,).

    The record divides its range in its own way, so each of its parts takes the step that holds its middle.
    """
    claims = steps_of(record)
    if claims and (factors == 1).all():
        return record
    own_steps = len(claims) or len(steps)
    near_m, far_m = record.near_m or 0.0, record.far_m or 0.0
    middles_m = near_m + (np.arange(own_steps) + 0.5) / own_steps * (far_m - near_m)
    step_indices = np.searchsorted([step.far_m for step in steps[:-1]], middles_m)
    pd = factors[step_indices] * claims if claims else planted_pd[step_indices]
    return replace(record, pd=float(pd.mean()), pd_by_range=tuple(pd.tolist()))


def _fringe_pd(planted: PlantedSurvey, reason: str, steps: int) -> tuple[float, ...] | None:
    """Planted Pd in equal steps across the bands with this reason, made to rise outward. None for too few mines."""
    threshold = planted.survey.threshold
    outcomes = [
        outcome
        for outcome in planted.outcomes
        if outcome.record.reason == reason and not outcome.reported_anyway(threshold)
    ]
    if len(outcomes) < MIN_MINES_IN_FRINGE[reason]:
        return None
    step_indices = [step_at(outcome.record, outcome.plant.ground_range_m, steps) for outcome in outcomes]
    mines = np.bincount(step_indices, minlength=steps)
    found = np.bincount(step_indices, weights=[outcome.found(threshold) for outcome in outcomes], minlength=steps)
    has_mines = mines > 0
    pd = np.zeros(steps)
    pd[has_mines] = isotonic_regression(found[has_mines] / mines[has_mines], weights=mines[has_mines]).x
    return tuple(pd.tolist())
