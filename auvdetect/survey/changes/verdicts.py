"""What the other side of the comparison says of each observation: the same object, absent, or why it cannot tell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.records import Array
from auvdetect.survey.changes.observations import CURRENT, View
from auvdetect.survey.changes.pairs import assign_greedily, separation_m
from auvdetect.survey.changes.registration import Registration
from auvdetect.survey.changes.searched import RegisteredCoverage
from auvdetect.survey.survey import Survey

SAME = "same"
ABSENT = "absent"
# The reasons for not knowing, as a `Change` states them.
WEAK_CANDIDATE = "weak candidate"
POSITION_IN_DOUBT = "position in doubt"
NOT_SEARCHED = "not searched"
NO_COVERAGE = "no coverage"

# A partner may score this far under the threshold, which is as far as the report's slider goes. Lower is mere texture.
WEAK_MARGIN = 1.0
# With a baseline to rule out the rocks, a detection this far under the threshold is worth reporting if it is new.
FAINT_MARGIN = 0.5
# A weak partner is the same object only if its score and place are this close, as a mine may lie beside a pebble.
WEAK_SAME_SCORE = 0.8
WEAK_SAME_M = 0.8
# Partners that are farther apart than this after registration may as well be neighbours.
MAX_SAME_M = 4.0
# One pass may see a long object as two detections this far apart.
SPLIT_OBJECT_M = 1.5


@dataclass(frozen=True)
class Verdict:
    """What the other side says of one observation.

    kind: SAME, ABSENT, or a reason for not knowing.
    same_rows: the other side's observations of this object, likeliest first.
    other_view: where the other side shows the object, or else had its best view of the place.
    """

    kind: str
    same_rows: tuple[int, ...]
    other_view: View | None


def judge_observations(surveys: Sequence[Survey], registration: Registration, plane: Plane) -> dict[int, Verdict]:
    """The verdict on every strong observation, by row.

    The current survey's faint observations are judged too, if all the surveys kept their weak detections.
    """
    observations = registration.observations
    min_current_margin = -FAINT_MARGIN if all(survey.weak for survey in surveys) else 0.0
    current_rows = np.flatnonzero(observations.is_current & (observations.score_margin >= min_current_margin))
    baseline_rows = np.flatnonzero(~observations.is_current & observations.is_strong)
    baseline_numbers = list(range(1, len(surveys)))
    partners = _find_partners(surveys, registration)

    verdicts = {}
    for rows, other_numbers in ((current_rows, baseline_numbers), (baseline_rows, [CURRENT])):
        other_side = {number: surveys[number] for number in other_numbers}
        unpartnered = _verdicts_from_coverage(rows, other_side, registration, plane)
        for row, verdict in zip(rows.tolist(), unpartnered, strict=True):
            if row in partners:
                verdicts[row] = _verdict_from_partners(row, partners[row], verdict.other_view, registration)
            else:
                verdicts[row] = verdict
    return verdicts


def _verdicts_from_coverage(
    rows: Array, other_side: dict[int, Survey], registration: Registration, plane: Plane
) -> list[Verdict]:
    """The verdict on each row if it has no partner: it is absent if any survey of `other_side` searched there well."""
    if not any(survey.coverage for survey in other_side.values()):
        return [Verdict(NO_COVERAGE, (), None)] * len(rows)

    searched_by_any = np.zeros(len(rows), bool)
    views: list[View | None] = [None] * len(rows)
    for number, survey in other_side.items():
        searched_well, new_views = RegisteredCoverage(survey.coverage, number, registration, plane).look_up(rows)
        searched_by_any |= searched_well
        views = [new_view or view for new_view, view in zip(new_views, views, strict=True)]
    return [
        Verdict(ABSENT if searched else NOT_SEARCHED, (), view)
        for searched, view in zip(searched_by_any, views, strict=True)
    ]


def _verdict_from_partners(
    row: int, partners: list[int], view_of_place: View | None, registration: Registration
) -> Verdict:
    """The verdict on a row that has `partners`. `view_of_place` is shown where none of them has a view."""

    def first_view(rows: list[int]) -> View | None:
        for other in rows:
            view = registration.observations.view(other)
            if view is not None:
                return view
        return view_of_place

    near = [partner for partner in partners if _is_near(row, partner, registration)]
    if not near:
        return Verdict(POSITION_IN_DOUBT, (), view_of_place)
    same = [partner for partner in near if _is_same_object(row, partner, registration)]
    if not same:
        return Verdict(WEAK_CANDIDATE, (), first_view(near))
    return Verdict(SAME, tuple(same), first_view(same))


def _is_near(row: int, partner: int, registration: Registration) -> bool:
    sigma_m = registration.observations.sigma_m
    return bool(registration.distance_m(row, partner) <= max(MAX_SAME_M, 2 * sigma_m[row], 2 * sigma_m[partner]))


def _is_same_object(row: int, partner: int, registration: Registration) -> bool:
    """Whether a near partner is the same object. A strong one is; a weak one must be close in score and place."""
    observations = registration.observations
    if observations.score_margin[partner] >= 0:
        return True
    if observations.score[partner] < observations.score[row] - WEAK_SAME_SCORE:
        return False
    return registration.distance_m(row, partner) <= WEAK_SAME_M


def _find_partners(surveys: Sequence[Survey], registration: Registration) -> dict[int, list[int]]:
    """By row, the other side's rows that may be the same object, likeliest first. Rows with none are left out.

    An observation that a neighbour explains better is no partner.
    """
    observations = registration.observations
    thresholds = np.array([_lowest_threshold(survey) for survey in surveys])
    margin = np.nan_to_num(observations.score - thresholds[observations.survey], posinf=0.0)
    pairs, sigma_m = registration.gated_pairs(margin >= -WEAK_MARGIN - FAINT_MARGIN)

    # A faint object's partner may be weaker by as much again, or it would be new for having slipped a little.
    weaker, stronger = margin[pairs].min(axis=1), margin[pairs].max(axis=1)
    strong_enough = weaker >= np.minimum(stronger, 0) - WEAK_MARGIN
    pairs, sigma_m = pairs[strong_enough], sigma_m[strong_enough]

    partners: dict[int, list[int]] = defaultdict(list)
    for first, second in assign_greedily(observations, pairs, registration.pair_costs(pairs, sigma_m)).tolist():
        partners[first].append(second)
        partners[second].append(first)

    # The other half of an object that was seen as two is not new for that, so it may share a strong partner.
    assigned, is_strong = set(partners), observations.is_strong
    for first, second in pairs[separation_m(registration.place, pairs) <= SPLIT_OBJECT_M].tolist():
        if first not in assigned and is_strong[second]:
            partners[first].append(second)
        if second not in assigned and is_strong[first]:
            partners[second].append(first)
    return dict(partners)


def _lowest_threshold(survey: Survey) -> float:
    """A threshold that the user has raised must not hide what the model itself would call weak."""
    if survey.model_threshold is None:
        return survey.threshold
    return min(survey.threshold, survey.model_threshold)
