"""Planting as a stream. A detector that runs on the untouched pings says where the track and the bottom are."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from auvdetect.detect.detector import Detector
from auvdetect.detect.outlets import Outlets, RowBlock
from auvdetect.detect.planting.echo import View, reach_m
from auvdetect.detect.planting.shapes import MINES, Shape, draw
from auvdetect.detect.planting.sonar import Sonar
from auvdetect.detect.planting.stretch import Stretch, runs_of_one_setting
from auvdetect.model import Model
from auvdetect.records import SIDES, Array, Swath

STRETCH_ROWS = 512
# Farther than the detector's gain and clutter reach, so that objects on one side do not change each other's scores.
EVERY_M = 10.0
# A vehicle that stands still completes no stretch. Past this many samples a side, its pings go by unplanted.
MAX_HELD_SAMPLES = 1 << 25
# A detection is of an object if it lies this near along track, and from this far before its centre to this far behind.
HIT_ALONG_M, HIT_BEFORE_M, HIT_BEHIND_M = 1.8, 2.0, 2.5
# Nearer the track than this share of the altitude, nothing is found, and so nothing is planted.
NADIR_FROM = 0.25
# With fringes, these shares of the objects lie in the nadir band and in the far margin.
NADIR_SHARE, MARGIN_SHARE = 0.2, 0.05
_GOLDEN = (math.sqrt(5) - 1) / 2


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

    def holds(self, side: str, ping: int, sample: int) -> bool:
        return (
            side == self.side
            and self.pings[0] <= ping <= self.pings[1]
            and self.samples[0] <= sample <= self.samples[1]
        )


class Planter:
    """Makes `copies` of one stream, each with other objects in it, one every `every_m` of track on each side.

    Give each swath to `hold` before it is pushed to a detector whose `rows` outlet is `see`, and call `take` after.
    Objects are drawn from `kinds`, unless `shapes` gives them in turn. With `fringes`, some lie in the nadir band
    and the far margin.
    The swaths given are never written to, and the result does not depend on how they are cut.
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        kinds: Sequence[str] = MINES,
        every_m: float = EVERY_M,
        copies: int = 1,
        shapes: Iterator[Shape] | None = None,
        fringes: bool = False,
    ) -> None:
        self.plants: list[Plant] = []
        random, self._every_m, self.copies = np.random.default_rng(seed), every_m, copies
        self._shapes = shapes or (draw(kinds[int(random.integers(len(kinds)))], random) for _ in count())
        self._fringes = fringes
        self._held: deque[Swath] = deque()
        self._rows = np.zeros((2, 0))  # the ping and the altitude of each row that is in no stretch yet
        self._stretches: deque[Array] = deque()
        self._sonars: dict[str, Sonar] = {}
        self._setting: tuple[int, ...] = ()
        # By copy and side: the track left before the next object, and its place between the nearest and farthest range.
        self._next_m = (random.random((copies, 1)) + np.array([0.0, 0.5])) % 1 * every_m
        self._share = random.random((copies, 2))

    def hold(self, swath: Swath) -> None:
        self._held.append(swath)

    def see(self, block: RowBlock) -> None:
        self._rows = np.hstack([self._rows, [block.pings(), block.altitudes_m()]])
        while self._rows.shape[1] >= STRETCH_ROWS or (block.ends and self._rows.size):
            self._stretches.append(self._rows[:, :STRETCH_ROWS])
            self._rows = self._rows[:, STRETCH_ROWS:]

    def take(self, *, last: bool = False) -> Iterator[tuple[int, Swath]]:
        """The swaths that are ready, each with the number of its copy. Give `last` once the detector is flushed."""
        while self._stretches:
            pings, altitudes_m = self._stretches.popleft()
            yield from self._unplanted(self._release(int(pings[0])))
            # The detector's picture runs on where the range steps or a side drops out, but an object needs one setting.
            for swaths in runs_of_one_setting(self._release(int(pings[-1]) + 1)):
                own = (pings >= swaths[0].first_ping) & (pings < swaths[-1].first_ping + swaths[-1].pings)
                if own.sum() > 1:
                    yield from self._planted(Stretch(swaths, pings[own], altitudes_m[own]))
                else:
                    yield from self._unplanted(swaths)
        if last or sum(swath.pings * swath.samples for swath in self._held) > MAX_HELD_SAMPLES:
            yield from self._unplanted(self._release(2**62))
            self._rows = self._rows[:, :0]

    def _release(self, stop: int) -> list[Swath]:
        """The held pings before number `stop`."""
        swaths = []
        while self._held and (pings := stop - self._held[0].first_ping) > 0:
            swath = self._held.popleft()
            if pings < swath.pings:
                self._held.appendleft(swath.part(pings, swath.pings))
                swath = swath.part(0, pings)
            swaths.append(swath)
        return swaths

    def _unplanted(self, swaths: Sequence[Swath]) -> Iterator[tuple[int, Swath]]:
        return ((copy, swath) for copy in range(self.copies) for swath in swaths)

    def _planted(self, stretch: Stretch) -> Iterator[tuple[int, Swath]]:
        first = stretch.first
        if (setting := (round(first.start_m), round(first.range_m), first.samples)) != self._setting:
            self._setting = setting
            self._sonars = {side: Sonar(first.start_m, first.range_m, first.samples) for side in SIDES}
        amplitudes: dict[str, Array] = {}
        for copy in range(self.copies):
            sides: dict[str, Array] = {}
            for index, side in enumerate(SIDES):
                places_m = np.arange(self._next_m[copy, index], stretch.length_m, self._every_m)
                self._next_m[copy, index] += len(places_m) * self._every_m - stretch.length_m
                if getattr(first, side) is None or not len(places_m):
                    continue
                sides[side] = stretch.samples(side)
                if side not in amplitudes:
                    amplitudes[side] = stretch.amplitudes(sides[side])
                    stretch.measure(self._sonars[side], amplitudes[side])
                for along_m in places_m.tolist():
                    # Steps of the golden ratio spread the objects evenly over range, and neighbours far apart.
                    self._share[copy, index] = share = (self._share[copy, index] + _GOLDEN) % 1
                    if view := stretch.view(self._sonars[side], along_m, self._across(float(share))):
                        self._lay(stretch, sides[side], amplitudes[side], copy, side, view, along_m)
            start = 0
            for swath in stretch.swaths:
                rows = {side: samples[start : start + swath.pings] for side, samples in sides.items()}
                yield copy, swath.replace(**rows) if rows else swath
                start += swath.pings

    def _across(self, share: float) -> float:
        """A share from 0 to 1 as a place for `Stretch.view`."""
        if not self._fringes:
            return share
        return float(np.interp(share, (0, NADIR_SHARE, 1 - MARGIN_SHARE, 1), (NADIR_FROM - 1, 0, 1, 2)))

    def _lay(
        self, stretch: Stretch, out: Array, amplitudes: Array, copy: int, side: str, view: View, along_m: float
    ) -> None:
        shape, sonar = next(self._shapes), self._sonars[side]
        margin_m = reach_m(shape, view.beam_m)
        if stretch.length_m < 2 * margin_m:
            return
        along_m = min(max(along_m, margin_m), stretch.length_m - margin_m)
        noise_share = stretch.lay(out, amplitudes, sonar, shape, view, along_m)
        pings = np.rint(np.interp(along_m + HIT_ALONG_M * np.array([-1, 0, 1]), stretch.along_m, stretch.pings))
        samples = view.sample_of(np.maximum(view.ground_range_m + np.array([-HIT_BEFORE_M, 0, HIT_BEHIND_M]), 0))
        self.plants.append(
            Plant(
                shape=shape,
                copy=copy,
                stream=stretch.first.stream,
                side=side,
                ping=int(pings[1]),
                sample=min(int(samples[1]), view.samples - 1),
                pings=(int(pings[0]), int(pings[2])),
                samples=(int(samples[0]), int(samples[2])),
                ground_range_m=view.ground_range_m,
                altitude_m=view.altitude_m,
                beam_deg=sonar.beam_deg,
                noise_share=noise_share,
            )
        )


def plant(swaths: Iterable[Swath], planter: Planter, model: Model | None = None) -> Iterator[Swath]:
    """One stream with objects in it, from a planter of one copy. They are listed in `planter.plants`."""
    scout = Detector(model, threshold=math.inf, outlets=Outlets(rows=planter.see))
    for swath in swaths:
        planter.hold(swath)
        scout.push(swath)
        yield from (planted for _, planted in planter.take())
    scout.flush()
    yield from (planted for _, planted in planter.take(last=True))
