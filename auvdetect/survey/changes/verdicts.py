"""What the other side of the comparison says of each observation: the same object, absent, or why it cannot tell."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.records import Array
from auvdetect.survey.changes import likeness
from auvdetect.survey.changes.observations import CURRENT, View
from auvdetect.survey.changes.pairs import assign_greedily, separation_m
from auvdetect.survey.changes.registration import Registration
from auvdetect.survey.changes.searched import RegisteredCoverage
from auvdetect.survey.survey import Survey

SAME = "same"
ABSENT = "absent"
# The reasons for not knowing, as a `Change` states them.
WEAK_CANDIDATE = "weak candidate"
LOOKS_DIFFERENT = "looks different"
POSITION_IN_DOUBT = "position in doubt"
NEAR_THRESHOLD = "near threshold"
NOT_ALIGNED = "not aligned"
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
# A rock's score varies by this much between passes. Nearer the threshold, it may have been just under it last time.
SCORE_SPREAD = 0.45
# Few mines look this much like a rock, so such an object must clear the threshold by twice as much.
SURELY_ROCK = 0.2


class Partner(NamedTuple):
    """A row of the other side that may be the same object, and the `likeness.unlikeness` of the pair."""

    row: int
    unlikeness: float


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
    # A list of contacts states no threshold, and a dive under way has only its lowest score for one.
    threshold = min(filter(math.isfinite, map(_lowest_threshold, surveys)), default=-math.inf)

    verdicts = {}
    for rows, other_numbers in ((current_rows, baseline_numbers), (baseline_rows, [CURRENT])):
        other_side = {number: surveys[number] for number in other_numbers}
        unpartnered = _verdicts_from_coverage(rows, other_side, threshold, registration, plane)
        for row, verdict in zip(rows.tolist(), unpartnered, strict=True):
            if row in partners:
                verdict = _verdict_from_partners(row, partners[row], verdict, registration)
            verdicts[row] = verdict
    return verdicts


def _verdicts_from_coverage(
    rows: Array, other_side: dict[int, Survey], threshold: float, registration: Registration, plane: Plane
) -> list[Verdict]:
    """The verdict on each row if it has no partner: it is absent if any survey of `other_side` searched there well."""
    if not any(survey.coverage for survey in other_side.values()):
        return [Verdict(NO_COVERAGE, (), None)] * len(rows)

    verdicts = [Verdict(NOT_SEARCHED, (), None)] * len(rows)
    for number, survey in other_side.items():
        searched_well, views = RegisteredCoverage(survey.coverage, number, registration, plane).look_up(rows)
        for index, row in enumerate(rows.tolist()):
            kind = verdicts[index].kind
            if searched_well[index] and kind != ABSENT:
                if registration.failed_baselines & {number, int(registration.observations.survey[row])}:
                    kind = NOT_ALIGNED
                elif not survey.weak and _may_have_scored_under(threshold, row, registration):
                    kind = NEAR_THRESHOLD
                else:
                    kind = ABSENT
            verdicts[index] = Verdict(kind, (), views[index] or verdicts[index].other_view)
    return verdicts


def _may_have_scored_under(threshold: float, row: int, registration: Registration) -> bool:
    record = registration.observations.records[row]
    if record.made is not None and record.made <= SURELY_ROCK:
        return record.score < threshold + 2 * SCORE_SPREAD
    return record.score < threshold + SCORE_SPREAD and (record.made or 0.0) < likeness.SURELY_MADE


def _verdict_from_partners(
    row: int, partners: list[Partner], if_unpartnered: Verdict, registration: Registration
) -> Verdict:
    """The verdict on a row that has `partners`. The view of its place is shown where none of them has a view."""
    observations = registration.observations

    def first_view(some: list[Partner]) -> View | None:
        views = (observations.view(partner.row) for partner in some)
        return next(filter(None, views), if_unpartnered.other_view)

    # What is utterly unlike all its partners is new. They are not missing for that, as it may only hide them.
    is_another_object = all(partner.unlikeness > likeness.MIN_OTHER for partner in partners)
    if observations.survey[row] == CURRENT and is_another_object and if_unpartnered.kind == ABSENT:
        return if_unpartnered

    aligned = [partner for partner in partners if registration.is_aligned(row, partner.row)]
    if not aligned:
        return replace(if_unpartnered, kind=NOT_ALIGNED)
    near = [partner for partner in aligned if _is_near(row, partner.row, registration)]
    if not near:
        return replace(if_unpartnered, kind=POSITION_IN_DOUBT)
    same = [partner for partner in near if _is_same_object(row, partner, registration)]
    if same:
        return Verdict(SAME, tuple(partner.row for partner in same), first_view(same))
    has_strong_partner = any(observations.score_margin[partner.row] >= 0 for partner in near)
    return Verdict(LOOKS_DIFFERENT if has_strong_partner else WEAK_CANDIDATE, (), first_view(near))


def _is_near(row: int, partner: int, registration: Registration) -> bool:
    sigma_m = registration.observations.sigma_m
    return bool(registration.distance_m(row, partner) <= max(MAX_SAME_M, 2 * sigma_m[row], 2 * sigma_m[partner]))


def _is_same_object(row: int, partner: Partner, registration: Registration) -> bool:
    """Whether a near partner is the same object. It must be alike, and a weak one close in score and place as well."""
    observations = registration.observations
    # The partners are of the other side, and the current survey's rows come first.
    current, earlier = (observations.records[index] for index in sorted((row, partner.row)))
    if partner.unlikeness > likeness.max_unlikeness_of_same(current, earlier):
        return False
    if observations.score_margin[partner.row] >= 0:
        return True
    if observations.score[partner.row] < observations.score[row] - WEAK_SAME_SCORE:
        return False
    return registration.distance_m(row, partner.row) <= WEAK_SAME_M


def _find_partners(surveys: Sequence[Survey], registration: Registration) -> dict[int, list[Partner]]:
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

    sigma_of_pair = dict(zip(map(tuple, pairs.tolist()), sigma_m.tolist(), strict=True))

    def unlikeness(current: int, earlier: int) -> float:
        records, apart_m = observations.records, registration.distance_m(current, earlier)
        return likeness.unlikeness(records[current], records[earlier], apart_m, sigma_of_pair[current, earlier])

    partners: dict[int, list[Partner]] = defaultdict(list)
    for first, second in assign_greedily(observations, pairs, registration.pair_costs(pairs, sigma_m)).tolist():
        unlike = unlikeness(first, second)
        partners[first].append(Partner(second, unlike))
        partners[second].append(Partner(first, unlike))

    # The other half of an object that was seen as two is not new for that, so it may share a strong partner.
    assigned, is_strong = set(partners), observations.is_strong
    for first, second in pairs[separation_m(registration.place, pairs) <= SPLIT_OBJECT_M].tolist():
        if first not in assigned and is_strong[second]:
            partners[first].append(Partner(second, unlikeness(first, second)))
        if second not in assigned and is_strong[first]:
            partners[second].append(Partner(first, unlikeness(first, second)))
    return dict(partners)


def _lowest_threshold(survey: Survey) -> float:
    """A threshold that the user has raised must not hide what the model itself would call weak."""
    if survey.model_threshold is None:
        return survey.threshold
    return min(survey.threshold, survey.model_threshold)
