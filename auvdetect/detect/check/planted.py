"""Reference mines planted close together in an excerpt of the pings, and the scores that they get."""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, cycle
from typing import NamedTuple

import numpy as np

from auvdetect.detect.check.excerpts import Excerpt
from auvdetect.detect.planting.planter import GOLDEN_RATIO, Plant, best_score, lay_plant
from auvdetect.detect.planting.shapes import DULL_SHARE, MINES, Shape, draw
from auvdetect.detect.planting.sonar import SonarEstimate
from auvdetect.detect.planting.stretch import Stretch
from auvdetect.detect.searcher import Searcher
from auvdetect.model import Model
from auvdetect.records import SIDES, Array, Detection, Swath

# No Pd is stated before the first excerpt has been searched, so it gets this many mines a side, in several copies.
FIRST_MINES = 16
MAX_COPIES = 6
# A model with the `rivals` feature scores a mine lower for any other near it, so each gets a copy to itself.
LONE_MINES = 10
# Mines lie this far apart along track, and far apart in range. A swath narrower than `WIDE_M` needs more track.
APART_M = 3.0
WIDE_M = 25.0
END_MARGIN_M = 2.5
# There are this many reference mines of each kind.
REFERENCE_LAPS = 24
# A copy is searched in parts of about this many samples a side, so that each step of the work is short.
SAMPLES_A_STEP = 1 << 18


class Planted(NamedTuple):
    """A mine, its best score, and the best at its place without it. A score of -inf means no detection."""

    plant: Plant
    score: float
    score_before: float


class ExcerptPlanter:
    """Plants in the excerpts of one stream, in turn. The mines depend on nothing but the pings."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._sonars: dict[str, SonarEstimate] = {}  # by side
        self._setting: tuple[int, ...] = ()
        mines = _reference_mines()
        self._shapes = {"port": cycle(mines), "starboard": cycle(mines[len(mines) // 2 :] + mines[: len(mines) // 2])}
        # Steps of the golden ratio spread the mines evenly over range, and neighbours far apart.
        self._range_shares = {side: count(0.3 + index / 2, GOLDEN_RATIO) for index, side in enumerate(SIDES)}

    def trial(
        self, excerpt: Excerpt, detections: Sequence[Detection], threshold: float
    ) -> Generator[None, None, list[Planted]]:
        """Yields after each step of the work. `detections` are those of the untouched pings, down to `threshold`."""
        stretch = excerpt.stretch()
        self._follow_setting(stretch.first)
        amplitudes = {}
        for side in SIDES:
            if getattr(stretch.first, side) is not None:
                yield
                amplitudes[side] = stretch.amplitudes(side)
                yield from stretch.measure(self._sonars[side], amplitudes[side])

        planted = []
        for copy, places_m in enumerate(_layout(stretch, list(amplitudes), self._searcher.model, excerpt.number == 0)):
            samples = {side: stretch.samples(side) for side in places_m}
            plants = []
            for side in places_m:
                for along_m in places_m[side]:
                    yield
                    plants += self._lay(stretch, samples[side], amplitudes[side], copy, side, along_m)
            if plants:
                found = yield from self._search(stretch.first.replace(**samples), threshold)
                planted += [Planted(one, best_score(one, found), best_score(one, detections)) for one in plants]
        return planted

    def _follow_setting(self, swath: Swath) -> None:
        setting = round(swath.start_m), round(swath.range_m), swath.samples
        if setting != self._setting:
            self._setting = setting
            self._sonars = {side: SonarEstimate(swath.start_m, swath.range_m, swath.samples) for side in SIDES}

    def _lay(
        self, stretch: Stretch, out: Array, amplitudes: Array, copy: int, side: str, along_m: float
    ) -> list[Plant]:
        """The next mine of this side, or none if the bottom is unknown there."""
        sonar = self._sonars[side]
        view = stretch.view(sonar, along_m, next(self._range_shares[side]) % 1)
        if view is None:
            return []
        return lay_plant(stretch, out, amplitudes, sonar, next(self._shapes[side]), view, along_m, copy, side)

    def _search(self, swath: Swath, threshold: float) -> Generator[None, None, list[Detection]]:
        searcher, found = self._searcher, []
        searcher.threshold = threshold
        pings = max(SAMPLES_A_STEP // swath.samples, 1)
        for start in range(0, swath.pings, pings):
            yield
            found += searcher.push(swath.part(start, start + pings))
        return found + searcher.flush()


@cache
def _reference_mines() -> list[Shape]:
    """Each kind in turn, and of each kind its `DULL_SHARE` dull and its aspects spread, so that a few stand for all.

    They come round again, which spares working out their shapes anew.
    """
    random, mines = np.random.default_rng(0), []
    for lap in range(REFERENCE_LAPS):
        for index, kind in enumerate(MINES):
            is_dull = (lap + index) % round(1 / DULL_SHARE) == 0
            aspect_deg = (lap * GOLDEN_RATIO + index / 7) % 1 * 360
            mines.append(replace(draw(kind, random, dull_share=is_dull), aspect_deg=aspect_deg))
    return mines


def _layout(stretch: Stretch, sides: Sequence[str], model: Model, is_first: bool) -> list[dict[str, list[float]]]:
    """For each copy, and by side, how far along the stretch its mines lie."""
    apart_m = APART_M * min(max(WIDE_M / stretch.first.range_m, 1.0), 3.0)
    places_m = np.arange(END_MARGIN_M, stretch.length_m - END_MARGIN_M, apart_m).tolist()
    if not places_m:
        return []
    if "rivals" in model.features:
        mines = LONE_MINES if is_first else LONE_MINES // 3
        return [{side: [places_m[mine % len(places_m)]]} for mine in range(mines) for side in sides]
    copies = min(math.ceil(FIRST_MINES / len(places_m)), MAX_COPIES) if is_first else 1
    return [dict.fromkeys(sides, places_m)] * copies
