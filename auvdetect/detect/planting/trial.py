"""One pass over a recording that searches it, and searches copies of it with mines planted in them."""

import math
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.coverage.margins import margins_of
from auvdetect.detect.detector import Detector, search
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.planting.planter import EVERY_M, Plant, Planter
from auvdetect.model import Model
from auvdetect.records import Coverage, Detection, Swath

# A model with the `rivals` feature scores an object lower for any other in the last 50 m, on either side.
RIVALS_EVERY_M = 110.0
# 400 mines give a Pd to within 0.05, and the fringes take some more.
# A short input is searched in several copies, and a long one planted thinly.
WANTED_PLANTS, MOST_PLANTS, MAX_COPIES = 540, 1080, 16
USUAL_PING_M = 0.1


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A planted mine's best score, the best at its place without it, and the record of the seabed that it lay on."""

    plant: Plant
    score: float
    score_before: float
    record: Coverage

    def counts(self, threshold: float) -> bool:
        return self.record.searched and not self.reported_anyway(threshold)

    def reported_anyway(self, threshold: float) -> bool:
        """Whether its place is reported without it, so that a detection says nothing about the mine."""
        return _reaches(self.score_before, threshold)

    def found(self, threshold: float) -> bool:
        return _reaches(self.score, threshold)


def _reaches(score: float, threshold: float) -> bool:
    return score >= threshold and score > -math.inf


@dataclass
class Result:
    """`detections` and `coverage` are those of the untouched pings. No planted object is in either."""

    detections: list[Detection] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


def spacing_m(model: Model) -> float:
    """How far apart along track mines on one side must lie to leave each other's scores alone."""
    return RIVALS_EVERY_M if "rivals" in model.features else EVERY_M


def planter_for(model: Model, input_bytes: int, seed: int, first: Swath) -> Planter:
    """One that plants several hundred mines in this much input, however long or short that is.

    The track's length is guessed from the size of a ping, as the choice must be made before the track is known.
    """
    sides = [side for side in (first.port, first.starboard) if side is not None]
    track_m = input_bytes / sum(side[0].nbytes for side in sides) * (first.ping_spacing_m or USUAL_PING_M)
    every_m = max(spacing_m(model), len(sides) * track_m / MOST_PLANTS)
    copies = round(WANTED_PLANTS * every_m / max(len(sides) * track_m, 1.0))
    return Planter(seed=seed, every_m=every_m, copies=min(max(copies, 1), MAX_COPIES), fringes=True)


class Trial:
    """Give each swath of one stream to `hold` and then to `detector`, flush that, and `finish` with its records.

    The outcomes hold for `threshold` and for any higher one. `outlets` tap the search of the untouched pings.
    """

    def __init__(
        self, model: Model, threshold: float, planter: Callable[[Swath], Planter], outlets: Outlets | None = None
    ) -> None:
        self._make_planter, self._planter = planter, Planter()
        # A strong reference would be a cycle, and keep every detector's memory until the next full collection.
        trial = weakref.proxy(self)
        outlets = replace(outlets or Outlets(), rows=lambda block: trial._planter.see(block))
        self.detector = Detector(model, threshold=threshold, outlets=outlets)
        self._planted: list[Detector] = []
        self._seen: list[list[Detection]] = []

    def hold(self, swath: Swath) -> None:
        if not self._planted:
            self._planter, real = self._make_planter(swath), self.detector
            self._planted = [Detector(real.model, threshold=real.threshold) for _ in range(self._planter.copies)]
            self._seen = [[] for _ in self._planted]
        self._search_copies(last=False)
        self._planter.hold(swath)

    def finish(self, records: Iterable[Detection | Coverage]) -> Result:
        result = Result()
        for record in records:
            if isinstance(record, Coverage):
                result.coverage.append(record)
            else:
                result.detections += _without_chips([record])
        self._search_copies(last=True)
        after = [_Index(seen + detector.flush()) for seen, detector in zip(self._seen, self._planted, strict=True)]
        before, bands = _Index(result.detections), _Records(result.coverage + margins_of(result.coverage))
        result.outcomes = [
            Outcome(plant=plant, score=after[plant.copy].best(plant), score_before=before.best(plant), record=band)
            for plant in self._planter.plants
            if (band := bands.under(plant))
        ]
        return result

    def _search_copies(self, last: bool) -> None:
        for copy, swath in self._planter.take(last=last):
            self._seen[copy] += _without_chips(self._planted[copy].push(swath))
            self._planted[copy].take_coverage()


def run_trial(
    swaths: Iterable[Swath], model: Model, threshold: float, planter: Planter, outlets: Outlets | None = None
) -> Result:
    """The trial of one stream that is not in a file."""
    trial = Trial(model, threshold, lambda _: planter, outlets)

    def held() -> Iterator[Swath]:
        for swath in swaths:
            trial.hold(swath)
            yield swath

    return trial.finish(search(trial.detector, held()))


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
