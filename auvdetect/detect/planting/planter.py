"""Planting as a stream. A detector that runs on the untouched pings says where the track and the bottom are."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.detect.outlets import Outlets, RowBlock
from auvdetect.detect.planting.echo import View, reach_m
from auvdetect.detect.planting.shapes import DULL_SHARE, MINES, Shape, draw
from auvdetect.detect.planting.sonar import SonarEstimate
from auvdetect.detect.planting.stretch import Stretch, rows_of, runs_of_one_setting
from auvdetect.detect.searcher import Searcher
from auvdetect.model import Model
from auvdetect.records import SIDES, Array, Detection, Swath

# Objects are planted in this many rows of the picture at a time: about 60 m of track.
STRETCH_ROWS = 512
# Farther than the detector's gain and clutter reach, so that objects on one side do not change each other's scores.
EVERY_M = 10.0
# A vehicle that stands still completes no stretch. Past this many samples a side, its pings go by unplanted.
MAX_HELD_SAMPLES = 1 << 25
# A detection is of an object if it lies this near along track, and from this far before its centre to this far behind.
HIT_ALONG_M = 1.8
HIT_BEFORE_M = 2.0
HIT_BEHIND_M = 2.5
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, kw_only=True)
class Plant:
    """One planted object in copy number `copy` of the pings. `ping` and `sample` are of the seabed under its centre.

    `pings` and `samples` are the first and last at which a detection counts as this object's.
    """

    shape: Shape
    copy: int
    stream: str
    side: str
    ping: int
    sample: int
    pings: tuple[int, int]
    samples: tuple[int, int]
    ground_range_m: float
    altitude_m: float
    beam_deg: float
    noise_share: float
    is_veiled: bool  # as `SonarEstimate.is_veiled`

    def holds(self, side: str, ping: int, sample: int) -> bool:
        """Whether a detection at this place counts as this object's."""
        return (
            side == self.side
            and self.pings[0] <= ping <= self.pings[1]
            and self.samples[0] <= sample <= self.samples[1]
        )


class Planter:
    """Makes `copies` of one stream, each with other objects in it, one every `every_m` of track on each side.

    Give each swath to `hold` before it is pushed to a detector whose `rows` outlet is `see`, and call `take` after.
    Objects are drawn from `kinds`, with a `dull_share` of the mines dull, unless `shapes` gives them in turn.
    `clear` objects are examples to learn from: they take no account of multipath or of a display curve.
    The swaths given are never written to, and the result does not depend on how they are cut.
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        kinds: Sequence[str] = MINES,
        dull_share: float = DULL_SHARE,
        every_m: float = EVERY_M,
        copies: int = 1,
        shapes: Iterator[Shape] | None = None,
        clear: bool = False,
    ) -> None:
        self.plants: list[Plant] = []
        self.copies = copies
        self._every_m = every_m
        self._clear = clear
        random = np.random.default_rng(seed)
        self._shapes = shapes or _random_shapes(kinds, dull_share, random)
        self._held: deque[Swath] = deque()
        # As `rows_of` gives them: first the rows in no stretch yet, then the waiting stretches.
        self._rows = np.zeros((4, 0))
        self._stretches: deque[Array] = deque()
        self._sonars: dict[str, SonarEstimate] = {}  # by side
        self._setting: tuple[int, ...] = ()
        # (copies, sides): the track left before the next object. The two sides take turns.
        self._next_m = (random.random((copies, 1)) + np.array([0.0, 0.5])) % 1 * every_m
        # (copies, sides): where the last object lay, from 0 at the nearest range to 1 at the farthest.
        self._range_shares = random.random((copies, 2))

    def hold(self, swath: Swath) -> None:
        """Keep a swath until the detector has shown where its pings lie."""
        self._held.append(swath)

    def see(self, block: RowBlock) -> None:
        """Take in the detector's rows, and cut them into stretches."""
        self._rows = np.hstack([self._rows, rows_of(block)])
        while self._rows.shape[1] >= STRETCH_ROWS or (block.ends and self._rows.size):
            self._stretches.append(self._rows[:, :STRETCH_ROWS])
            self._rows = self._rows[:, STRETCH_ROWS:]

    def take(self, *, last: bool = False) -> Iterator[tuple[int, Swath]]:
        """The swaths that are ready, each after the number of its copy. Give `last` once the detector is flushed."""
        while self._stretches:
            rows = self._stretches.popleft()
            if self._clear:
                rows[2:] = 1  # the compressions
            pings = rows[0]
            yield from self._unplanted(self._release(int(pings[0])))
            # The detector's picture runs on where the range steps or a side drops out, but an object needs one setting.
            for swaths in runs_of_one_setting(self._release(int(pings[-1]) + 1)):
                own = (pings >= swaths[0].first_ping) & (pings < swaths[-1].first_ping + swaths[-1].pings)
                if own.sum() > 1:
                    yield from self._planted(Stretch(swaths, rows[:, own]))
                else:
                    yield from self._unplanted(swaths)
        if last or sum(swath.pings * swath.samples for swath in self._held) > MAX_HELD_SAMPLES:
            everything = list(self._held)
            self._held.clear()
            yield from self._unplanted(everything)
            self._rows = self._rows[:, :0]

    def _release(self, stop_ping: int) -> list[Swath]:
        """Give up the held pings before `stop_ping`."""
        swaths = []
        while self._held and self._held[0].first_ping < stop_ping:
            swath = self._held.popleft()
            wanted = stop_ping - swath.first_ping
            if wanted < swath.pings:
                self._held.appendleft(swath.part(wanted, swath.pings))
                swath = swath.part(0, wanted)
            swaths.append(swath)
        return swaths

    def _unplanted(self, swaths: Sequence[Swath]) -> Iterator[tuple[int, Swath]]:
        for copy in range(self.copies):
            for swath in swaths:
                yield copy, swath

    def _planted(self, stretch: Stretch) -> Iterator[tuple[int, Swath]]:
        self._follow_setting(stretch.first)
        amplitudes: dict[str, Array] = {}  # by side, made when the first copy needs them
        for copy in range(self.copies):
            samples: dict[str, Array] = {}  # by side, of those that get objects
            for side in SIDES:
                places_m = self._next_places_m(copy, side, stretch.length_m)
                if getattr(stretch.first, side) is None or not places_m:
                    continue
                samples[side] = stretch.samples(side)
                if side not in amplitudes:
                    amplitudes[side] = stretch.amplitudes(side)
                    for _ in stretch.measure(self._sonars[side], amplitudes[side]):
                        pass
                for along_m in places_m:
                    self._plant_one(stretch, samples[side], amplitudes[side], copy, side, along_m)
            for swath in _with_samples(stretch.swaths, samples):
                yield copy, swath

    def _follow_setting(self, swath: Swath) -> None:
        """Estimate the sonar afresh when its range changes."""
        setting = round(swath.start_m), round(swath.range_m), swath.samples
        if setting != self._setting:
            self._setting = setting
            self._sonars = {
                side: SonarEstimate(swath.start_m, swath.range_m, swath.samples, self._clear) for side in SIDES
            }

    def _next_places_m(self, copy: int, side: str, length_m: float) -> list[float]:
        """Where objects are due along the next stretch, which is `length_m` long."""
        at = copy, SIDES.index(side)
        places_m = np.arange(self._next_m[at], length_m, self._every_m).tolist()
        self._next_m[at] += len(places_m) * self._every_m - length_m
        return places_m

    def _next_across(self, copy: int, side: str) -> float:
        """Where the next object lies across track, as `Stretch.view` takes it."""
        at = copy, SIDES.index(side)
        # Steps of the golden ratio spread the objects evenly over range, and neighbours far apart.
        self._range_shares[at] = (self._range_shares[at] + GOLDEN_RATIO) % 1
        return float(self._range_shares[at])

    def _plant_one(self, stretch: Stretch, out: Array, amplitudes: Array, copy: int, side: str, along_m: float) -> None:
        """Write the next object into `out` and list it, if the bottom is known and the stretch has room."""
        sonar = self._sonars[side]
        view = stretch.view(sonar, along_m, self._next_across(copy, side))
        if view is None:
            return
        self.plants += lay_plant(stretch, out, amplitudes, sonar, next(self._shapes), view, along_m, copy, side)


def lay_plant(
    stretch: Stretch,
    out: Array,
    amplitudes: Array,
    sonar: SonarEstimate,
    shape: Shape,
    view: View,
    along_m: float,
    copy: int,
    side: str,
) -> list[Plant]:
    """Write an object into `out`, as `Stretch.lay` does. Gives its `Plant`, or none if the stretch has no room."""
    margin_m = reach_m(shape, view.beam_m)
    if stretch.length_m < 2 * margin_m:
        return []
    along_m = min(max(along_m, margin_m), stretch.length_m - margin_m)
    noise_share = stretch.lay(side, out, amplitudes, sonar, shape, view, along_m)

    hit_along_m = along_m - HIT_ALONG_M, along_m, along_m + HIT_ALONG_M
    first_ping, ping, last_ping = map(round, np.interp(hit_along_m, stretch.along_m, stretch.pings).tolist())
    first_sample, sample, last_sample = (
        view.sample_of(max(view.ground_range_m + offset_m, 0)) for offset_m in (-HIT_BEFORE_M, 0, HIT_BEHIND_M)
    )
    plant = Plant(
        shape=shape,
        copy=copy,
        stream=stretch.first.stream,
        side=side,
        ping=ping,
        sample=min(int(sample), view.samples - 1),
        pings=(first_ping, last_ping),
        samples=(int(first_sample), int(last_sample)),
        ground_range_m=view.ground_range_m,
        altitude_m=view.altitude_m,
        beam_deg=sonar.beam_deg,
        noise_share=noise_share,
        is_veiled=sonar.is_veiled,
    )
    return [plant]


def best_score(plant: Plant, detections: Iterable[Detection]) -> float:
    """The best score of the detections that count as this plant's; -inf if there is none."""
    return max((seen.score for seen in detections if plant.holds(seen.side, seen.ping, seen.sample)), default=-math.inf)


def _random_shapes(kinds: Sequence[str], dull_share: float, random: np.random.Generator) -> Iterator[Shape]:
    while True:
        yield draw(kinds[int(random.integers(len(kinds)))], random, dull_share)


def _with_samples(swaths: Sequence[Swath], samples: dict[str, Array]) -> Iterator[Swath]:
    """The swaths with new samples on some sides. Each array of `samples` holds the pings of all the swaths."""
    start = 0
    for swath in swaths:
        own = {side: values[start : start + swath.pings] for side, values in samples.items()}
        yield swath.replace(**own) if own else swath
        start += swath.pings


def plant(swaths: Iterable[Swath], planter: Planter, model: Model | None = None) -> Iterator[Swath]:
    """One stream with objects in it, from a planter of one copy. They are listed in `planter.plants`."""
    detector = Searcher(model, threshold=math.inf, outlets=Outlets(rows=planter.see))
    for swath in swaths:
        planter.hold(swath)
        detector.push(swath)
        yield from (planted for _, planted in planter.take())
    detector.flush()
    yield from (planted for _, planted in planter.take(last=True))
