"""One reading of a recording that searches it, and searches copies of it with mines planted in them."""

import math
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.coverage.index import PingIndex
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.planting.planter import EVERY_M, Plant, Planter, best_score
from auvdetect.detect.searcher import Searcher
from auvdetect.model import Model
from auvdetect.records import Coverage, Detection, Swath

# A model with the `rivals` feature scores an object lower for any other in the last 50 m, on either side.
RIVALS_EVERY_M = 110.0
# 400 mines give a Pd to within 0.05.
# A short input is searched in several copies, and a long one planted thinly.
WANTED_PLANTS = 420
MOST_PLANTS = 840
MAX_COPIES = 16
USUAL_PING_M = 0.1


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A planted mine's best score, the best at its place without it, and the record of the seabed that it lay on."""

    plant: Plant
    score: float
    score_before: float
    record: Coverage

    def counts(self, threshold: float) -> bool:
        """Whether it is a fair test of the Pd of searched seabed."""
        return self.record.searched and not self.reported_anyway(threshold)

    def reported_anyway(self, threshold: float) -> bool:
        """Whether its place is reported without it, so that a detection says nothing about the mine."""
        return _reaches(self.score_before, threshold)

    def found(self, threshold: float) -> bool:
        return _reaches(self.score, threshold)


def _reaches(score: float, threshold: float) -> bool:
    """A score of -inf means no detection, which reaches no threshold."""
    return score >= threshold and score > -math.inf


@dataclass
class TrialResult:
    """`detections` and `coverage` are those of the untouched pings. No planted object is in either."""

    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


def spacing_m(model: Model) -> float:
    """How far apart along track mines on one side must lie to leave each other's scores alone."""
    return RIVALS_EVERY_M if "rivals" in model.features else EVERY_M


def planter_for(model: Model, input_bytes: int, seed: int, first: Swath) -> Planter:
    """A planter that puts several hundred mines in this much input, however long or short that is.

    The track's length is guessed from the size of a ping, as the choice must be made before the track is known.
    """
    sides = [side for side in (first.port, first.starboard) if side is not None]
    ping_bytes = sum(side[0].nbytes for side in sides)
    track_m = input_bytes / ping_bytes * (first.ping_spacing_m or USUAL_PING_M)
    every_m = max(spacing_m(model), len(sides) * track_m / MOST_PLANTS)
    copies = round(WANTED_PLANTS * every_m / max(len(sides) * track_m, 1.0))
    return Planter(seed=seed, every_m=every_m, copies=min(max(copies, 1), MAX_COPIES))


class Trial:
    """Give each swath of one stream to `hold` and then to `detector`, flush that, and `finish` with its records.

    The outcomes hold for `threshold` and for any higher one. `outlets` tap the search of the untouched pings,
    whose coverage states a Pd if `kind` is `Detector`.
    """

    def __init__(
        self,
        model: Model,
        threshold: float,
        planter: Callable[[Swath], Planter],
        outlets: Outlets | None = None,
        kind: type[Searcher] = Searcher,
    ) -> None:
        self._make_planter = planter
        self._planter = Planter()  # a stand-in until the first swath
        # A strong reference would be a cycle, and keep every detector's memory until the next full collection.
        trial = weakref.proxy(self)
        outlets = replace(outlets or Outlets(), rows=lambda block: trial._planter.see(block))
        self.detector = kind(model, threshold=threshold, outlets=outlets)
        self._copy_detectors: list[Searcher] = []
        self._copy_detections: list[list[Detection]] = []

    def hold(self, swath: Swath) -> None:
        if not self._copy_detectors:
            self._start(swath)
        self._search_copies(last=False)
        self._planter.hold(swath)

    def finish(self, records: Iterable[Detection | Coverage]) -> TrialResult:
        """`records` are those that `detector` gave."""
        result = TrialResult()
        for record in records:
            if isinstance(record, Coverage):
                result.coverage.append(record)
            else:
                result.detections.append(_without_chip(record))
        self._search_copies(last=True)

        scores_before = _Scores(result.detections)
        scores_by_copy = [
            _Scores(detections + detector.flush())
            for detections, detector in zip(self._copy_detections, self._copy_detectors, strict=True)
        ]
        coverage = PingIndex(result.coverage)
        for plant in self._planter.plants:
            band = _band_under(plant, coverage)
            if band is not None:
                score = scores_by_copy[plant.copy].best_at(plant)
                score_before = scores_before.best_at(plant)
                result.outcomes.append(Outcome(plant=plant, score=score, score_before=score_before, record=band))
        return result

    def _start(self, first: Swath) -> None:
        self._planter = self._make_planter(first)
        for _ in range(self._planter.copies):
            self._copy_detectors.append(
                Searcher(self.detector.model, threshold=self.detector.threshold, keeps_coverage=False)
            )
            self._copy_detections.append([])

    def _search_copies(self, last: bool) -> None:
        for copy, swath in self._planter.take(last=last):
            detector = self._copy_detectors[copy]
            self._copy_detections[copy] += map(_without_chip, detector.push(swath))


def run_trial(
    swaths: Iterable[Swath], model: Model, threshold: float, planter: Planter, outlets: Outlets | None = None
) -> TrialResult:
    """The trial of one stream that is not in a file."""
    trial = Trial(model, threshold, lambda _: planter, outlets)
    detections = []
    for swath in swaths:
        trial.hold(swath)
        detections += trial.detector.push(swath)
    detections += trial.detector.flush()
    return trial.finish([*detections, *trial.detector.take_coverage()])


def _without_chip(detection: Detection) -> Detection:
    return replace(detection, chip=None)


def _band_under(plant: Plant, coverage: PingIndex) -> Coverage | None:
    """The record that holds a plant's centre. On the edge between two bands, it is in the outer one."""
    for record in coverage.containing(plant.stream, plant.side, plant.ping, plant.ground_range_m):
        if plant.ground_range_m != record.far_m:
            return record
    return None


class _Scores:
    """The detections of one search, by ping."""

    def __init__(self, detections: Sequence[Detection]) -> None:
        self._detections = sorted(detections, key=lambda detection: detection.ping)
        self._pings = [detection.ping for detection in self._detections]

    def best_at(self, plant: Plant) -> float:
        """The best score of the detections that count as this plant's; -inf if there is none."""
        first_ping, last_ping = plant.pings
        near = self._detections[bisect_left(self._pings, first_ping) : bisect_right(self._pings, last_ping)]
        return best_score(plant, near)
