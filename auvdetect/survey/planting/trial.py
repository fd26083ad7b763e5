"""One pass over a recording that searches it, and searches copies of it with mines planted in them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.detector import Detector
from auvdetect.detect.outlets import Outlets
from auvdetect.model import Model
from auvdetect.records import Coverage, Detection, Swath
from auvdetect.survey.planting.planter import EVERY_M, Plant, Planter

# A model with the `rivals` feature scores an object lower for any other in the last 50 m, on either side.
RIVALS_EVERY_M = 110.0


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A planted mine's best score, the best at its place without it, and the record of the seabed that it lay on."""

    plant: Plant
    score: float
    score_before: float
    record: Coverage

    def counts(self, threshold: float) -> bool:
        """Where the seabed is reported anyway, a detection says nothing about the mine."""
        return self.record.searched and not _reaches(self.score_before, threshold)

    def found(self, threshold: float) -> bool:
        return _reaches(self.score, threshold)


def _reaches(score: float, threshold: float) -> bool:
    return score >= threshold and score > -math.inf


@dataclass
class Trial:
    """`detections` and `coverage` are those of the untouched pings. No planted object is in either."""

    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


def spacing_m(model: Model) -> float:
    """How far apart along track mines on one side must lie to leave each other's scores alone."""
    return RIVALS_EVERY_M if "rivals" in model.features else EVERY_M


def run_trial(
    swaths: Iterable[Swath],
    model: Model,
    threshold: float,
    *,
    seed: int = 0,
    copies: int = 1,
    every_m: float | None = None,
    outlets: Outlets | None = None,
) -> Trial:
    """Search one stream. The outcomes hold for `threshold` and for any higher one. `outlets` tap the real search."""
    planter, trial = Planter(seed=seed, every_m=every_m or spacing_m(model), copies=copies), Trial()
    real = Detector(model, threshold=threshold, outlets=replace(outlets or Outlets(), rows=planter.see))
    planted = [Detector(model, threshold=threshold) for _ in range(copies)]
    seen: list[list[Detection]] = [[] for _ in range(copies)]

    def advance(found: list[Detection], last: bool) -> None:
        trial.detections += _without_chips(found)
        trial.coverage += real.take_coverage()
        for copy, swath in planter.take(last=last):
            seen[copy] += _without_chips(planted[copy].push(swath))
            planted[copy].take_coverage()

    for swath in swaths:
        planter.hold(swath)
        advance(real.push(swath), False)
    advance(real.flush(), True)
    after = [_Index(found + planted[copy].flush()) for copy, found in enumerate(seen)]
    before, records = _Index(trial.detections), _Records(trial.coverage)
    trial.outcomes = [
        Outcome(plant=plant, score=after[plant.copy].best(plant), score_before=before.best(plant), record=record)
        for plant in planter.plants
        if (record := records.under(plant))
    ]
    return trial


def _without_chips(detections: list[Detection]) -> list[Detection]:
    return [replace(detection, chip=None) for detection in detections]


class _Index:
    def __init__(self, detections: Sequence[Detection]) -> None:
        self._detections = sorted(detections, key=lambda detection: detection.ping)
        self._pings = [detection.ping for detection in self._detections]

    def best(self, plant: Plant) -> float:
        near = self._detections[bisect_left(self._pings, plant.pings[0]) : bisect_right(self._pings, plant.pings[1])]
        return max((seen.score for seen in near if plant.holds(seen.side, seen.ping, seen.sample)), default=-math.inf)


class _Records:
    def __init__(self, coverage: Sequence[Coverage]) -> None:
        self._records = sorted(coverage, key=lambda record: (record.side, record.first_ping))
        self._keys = [(record.side, record.first_ping) for record in self._records]

    def under(self, plant: Plant) -> Coverage | None:
        """The band that holds a plant's centre. The bands of one stretch start at the same ping."""
        stop = bisect_right(self._keys, (plant.side, plant.ping))
        for record in self._records[bisect_left(self._keys, self._keys[stop - 1]) : stop] if stop else ():
            beside = record.side == plant.side and plant.ping < record.first_ping + record.pings
            if beside and (record.near_m or 0.0) <= plant.ground_range_m < (record.far_m or 0.0):
                return record
        return None
