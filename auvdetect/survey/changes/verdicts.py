"""What the other survey says of each sighting that belongs to a contact."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.geometry import Plane
from auvdetect.records import Array, Detection
from auvdetect.survey.changes.drift import Alignment
from auvdetect.survey.changes.searched import Search, Spot
from auvdetect.survey.changes.sightings import Sightings
from auvdetect.survey.changes.surveys import Survey
from auvdetect.survey.changes.ties import one_to_one

# Candidates count down to this far under the threshold, as far as the report's slider goes. Below lies mere texture.
WEAK_MARGIN = 1.0
# With a baseline to rule out the rocks, a candidate this far under the threshold is worth reporting if it is new.
FAINT_MARGIN = 0.5
# A weak candidate is the same object only if its score and place are this close: a mine may lie beside a pebble.
ALIKE_SCORE, ALIKE_M = 0.8, 0.8
# Farther apart than this after alignment, two contacts may as well be neighbours.
SURE_M = 4.0

SAME, ABSENT = "same", "absent"
WEAK, DOUBTFUL, NOT_SEARCHED, NO_COVERAGE = "weak candidate", "position in doubt", "not searched", "no coverage"


@dataclass(frozen=True)
class Verdict:
    """`kind` is SAME, ABSENT, or the reason for not knowing. `partners` are the other survey's rows of this object,
    likeliest first, and `spot` is where that survey had its best look at the place."""

    kind: str
    partners: tuple[int, ...]
    spot: tuple[int, Spot] | None


def spot_of(sightings: Sightings, row: int) -> tuple[int, Spot] | None:
    seen = sightings.records[row]
    if not isinstance(seen, Detection) or seen.ground_range_m is None:
        return None
    return int(sightings.rows["survey"][row]), Spot(seen.stream, seen.side, seen.ping, seen.ground_range_m)


def judge(surveys: Sequence[Survey], sightings: Sightings, alignment: Alignment, local: Plane) -> dict[int, Verdict]:
    """By row, for the rows at or over their survey's threshold, and the survey's faint ones if all can be judged."""
    rows = sightings.rows
    partners = _partners(surveys, rows, alignment)
    verdicts, least = {}, -FAINT_MARGIN if all(survey.weak for survey in surveys) else 0.0
    for ours in (True, False):
        asked = np.flatnonzero(((rows["survey"] == 0) == ours) & (rows["margin"] >= least * ours))
        well, spots = np.zeros(len(asked), bool), list[tuple[int, Spot] | None]([None] * len(asked))
        others = [number for number in range(len(surveys)) if (number == 0) != ours]
        for number in others:
            search = Search(surveys[number].coverage, number, sightings, alignment, local)
            here, looks = search.at(alignment.places[asked], rows["clock_s"][asked], rows["radius_m"][asked])
            well |= here
            spots = [(number, look) if look else spot for look, spot in zip(looks, spots, strict=True)]
        unsearched = NOT_SEARCHED if any(surveys[number].coverage for number in others) else NO_COVERAGE
        for row, searched, spot in zip(asked.tolist(), well, spots, strict=True):
            near = [other for other in partners.get(row, ()) if _is_near(rows, alignment, row, other)]
            same = [other for other in near if _is_alike(rows, alignment, row, other)]
            kind = (
                SAME if same else WEAK if near else DOUBTFUL if row in partners else ABSENT if searched else unsearched
            )
            shown = next(filter(None, (spot_of(sightings, other) for other in same or near)), spot)
            verdicts[row] = Verdict(kind, tuple(same), shown)
    return verdicts


def _partners(surveys: Sequence[Survey], rows: Array, alignment: Alignment) -> dict[int, list[int]]:
    """A candidate that is better explained by a neighbour is no partner."""
    # A threshold that the user has raised must not hide what the model would call weak.
    floors = [min(survey.threshold, survey.model.threshold if survey.model else survey.threshold) for survey in surveys]
    over = np.nan_to_num(rows["score"] - np.array(floors)[rows["survey"]], posinf=0.0)
    counted = over >= -WEAK_MARGIN - FAINT_MARGIN
    ours, theirs = (np.flatnonzero(counted & side) for side in (rows["survey"] == 0, rows["survey"] > 0))
    pairs, sigma_m = alignment.matches(rows, ours, theirs)
    # A faint candidate must not be new for having slipped a little further in the baseline.
    weaker, stronger = np.sort(over[pairs], axis=1).T
    alike = weaker >= np.minimum(stronger, 0) - WEAK_MARGIN
    pairs, sigma_m = pairs[alike], sigma_m[alike]
    partners: dict[int, list[int]] = {}
    for a, b in one_to_one(rows, pairs, alignment.costs(rows, pairs, sigma_m)).tolist():
        partners.setdefault(a, []).append(b)
        partners.setdefault(b, []).append(a)
    # One pass may see a long object as two, and its other half is not new for that.
    apart_m = abs(np.subtract(*alignment.places[pairs.T]))
    alone = ~np.isin(np.arange(len(rows)), list(partners))
    for a, b in pairs[apart_m <= 1.5].tolist():
        for row, other in ((a, b), (b, a)):
            if alone[row] and rows["margin"][other] >= 0:
                partners.setdefault(row, []).append(other)
    return partners


def _is_near(rows: Array, alignment: Alignment, a: int, b: int) -> bool:
    return bool(abs(alignment.places[a] - alignment.places[b]) <= max(SURE_M, 2 * rows["own_m"][[a, b]].max()))


def _is_alike(rows: Array, alignment: Alignment, row: int, other: int) -> bool:
    close = abs(alignment.places[row] - alignment.places[other]) <= ALIKE_M
    return bool(rows["margin"][other] >= 0 or (close and not rows["score"][other] < rows["score"][row] - ALIKE_SCORE))
