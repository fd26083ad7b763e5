"""The streaming detector: swaths in; detections, and coverage with its Pd, out. It has no socket, file or clock.

`searcher` finds the objects and accounts for the seabed. This adds the `check`, which gives that seabed its Pd.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from auvdetect.detect.check.estimate import PdBasis, expectation_of
from auvdetect.detect.check.planted import ExcerptPlanter
from auvdetect.detect.check.rater import Job, Measured, Rater
from auvdetect.detect.outlets import Outlets, RowBlock
from auvdetect.detect.searcher import Searcher
from auvdetect.model import Model, load_model
from auvdetect.records import Coverage, Detection, Swath

# If nobody takes coverage or calls `work`, `push` does the work once this many jobs wait. That bounds the memory.
MAX_WAITING_JOBS = 24
# From half as many on, it does a step for so many pings, so that no one swath has to wait for a whole check.
PINGS_A_STEP = 8
_DONE = object()

# Is told a searched record, and what its Pd rests on.
BasisOutlet = Callable[[Coverage, PdBasis], None]


class Detector(Searcher):
    """Finds objects in one pass and in bounded memory. The same pings give the same results however they are cut.

    `threshold` defaults to the model's; `-math.inf` gives every candidate that survives overlap suppression.
    To state a Pd, it plants mines in a copy of some pings and searches that. `push` leaves this work to
    `take_coverage`, or to `work` for a caller that has a deadline. Clear `states_pd` before a stream to do without.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        threshold: float | None = None,
        outlets: Outlets | None = None,
        on_basis: BasisOutlet | None = None,
    ) -> None:
        super().__init__(model, threshold=threshold, outlets=outlets)
        self.states_pd = True
        self._is_scale_assumed = False
        self._on_basis = on_basis
        self._copy_searcher = Searcher(self.model, keeps_coverage=False)
        self._jobs: deque[Job] = deque()
        self._steps: Iterator[None] | None = None  # of the job that is under way
        self._rater: Rater | None = None  # made when a stream begins
        self._rated_at: tuple[float, float] | None = None  # a threshold of the search, and the one to state Pd for

    def push(self, swath: Swath) -> list[Detection]:
        found = []
        if swath.assumed_scale != self._is_scale_assumed:
            # At a guessed scale a mine may have any size, so planted ones would prove nothing.
            found = self.pause()
            self._rater = None
            self._is_scale_assumed = swath.assumed_scale
            self.states_pd = not swath.assumed_scale
        found += super().push(swath)
        if self._rater is not None:
            self._rater.cutter.give_back()
        if len(self._jobs) > MAX_WAITING_JOBS // 2:
            for _ in range(1 + swath.pings // PINGS_A_STEP):
                self.work()
        while len(self._jobs) > MAX_WAITING_JOBS:
            self.work()
        return found

    def flush(self, next_ping: int | None = None) -> list[Detection]:
        found = super().flush(next_ping)
        self._rater = None
        return found

    def take_coverage(self, *, wait: bool = True) -> list[Coverage]:
        """The coverage records finished since the last call. Each comes after every detection that lies in it.

        Without `wait`, only those that `work` has finished already.
        """
        while wait and self.work():
            pass
        return super().take_coverage()

    @property
    def has_work(self) -> bool:
        return self._steps is not None or bool(self._jobs)

    def work(self) -> bool:
        """Do one step of the check, which takes a few milliseconds. Gives whether there is more to do."""
        if self._steps is None and self._jobs:
            self._steps = self._jobs.popleft()()
        if self._steps is not None:
            # Samples may be blank, or as large as a float can be.
            with np.errstate(all="ignore"):
                if next(self._steps, _DONE) is _DONE:
                    self._steps = None
        return self.has_work

    def rate_at(self, threshold: float) -> None:
        """State Pd for this threshold, where weaker detections are gathered too. Changing `threshold` ends that."""
        self._rated_at = self.threshold, threshold

    def _on_pings(self, swath: Swath, start: int, stop: int) -> None:
        self._current_rater().cutter.borrow(swath, start, stop)

    def _on_rows(self, block: RowBlock) -> None:
        self._current_rater().cutter.see(block)

    def _on_detection(self, detection: Detection) -> None:
        self._current_rater().add_detection(detection)

    def _on_coverage(self, records: list[Coverage]) -> None:
        searched_at, rated_at = self._rated_at or (None, None)
        threshold = rated_at if searched_at == self.threshold and rated_at is not None else self.threshold
        measured = [Measured(record, self._meter.conditions_of(record)) for record in records]
        on_record = partial(_rate, self._finished, self._on_basis, threshold)
        self._jobs += self._current_rater().add_records(measured, self.threshold, on_record)

    def _on_break(self) -> None:
        if self._rater is not None:
            self._jobs += self._rater.release(self.threshold)

    def _current_rater(self) -> Rater:
        if self._rater is None:
            self._rater = Rater(expectation_of(self.model), ExcerptPlanter(self._copy_searcher))
        return self._rater


def _rate(
    finished: deque[Coverage], on_basis: BasisOutlet | None, threshold: float, record: Coverage, basis: PdBasis | None
) -> None:
    if basis is not None:
        record = basis.rated(record, threshold)
        if on_basis:
            on_basis(record, basis)
    finished.append(record)


def search(detector: Searcher, swaths: Iterable[Swath]) -> Iterator[Detection | Coverage]:
    """Push every swath and then flush, giving each record as soon as it is finished."""
    for swath in swaths:
        yield from detector.push(swath)
        yield from detector.take_coverage()
    yield from detector.flush()
    yield from detector.take_coverage()


def search_all(detector: Searcher, swaths: Iterable[Swath]) -> tuple[list[Detection], list[Coverage]]:
    """All that `search` gives, by kind."""
    detections = []
    coverage = []
    for record in search(detector, swaths):
        if isinstance(record, Detection):
            detections.append(record)
        else:
            coverage.append(record)
    return detections, coverage


def warm_up() -> None:
    """Compile or load every kernel."""
    detector = Detector(load_model(), threshold=-math.inf)
    random = np.random.default_rng(0)
    # Only seabed with texture and speckle counts as searched, and so is given a Pd.
    echoes = random.uniform(25, 55, (48, 32)).repeat(4, axis=0).repeat(4, axis=1) * random.rayleigh(1.0, (192, 128))
    echoes = echoes.astype(np.int64)
    echoes[:, :24] = 1  # the water column
    echoes[44:52, 60:64] = 250  # a highlight
    echoes[44:52, 64:80] = 2  # and its shadow
    navigation = {"time": np.arange(192) * 0.08, "lat": np.arange(192) * 1e-6, "lon": 0.1, "heading_deg": 0.0}
    detector.push(Swath(port=echoes, starboard=np.roll(echoes, 59, axis=0), range_m=15.0, **navigation))  # type: ignore[arg-type]
    detector.flush(next_ping=200)
    detector.take_coverage()
