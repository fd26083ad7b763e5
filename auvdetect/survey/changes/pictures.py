"""The place of each change as both surveys saw it, whether or not anything lay there."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from auvdetect.detect.detector import Detector
from auvdetect.detect.outlets import Outlets, RowBlock
from auvdetect.errors import InputError
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Chip
from auvdetect.survey.changes.comparison import Comparison
from auvdetect.survey.changes.observations import View
from auvdetect.survey.changes.surveys import Survey
from auvdetect.survey.mosaic.sheets import greys_of
from auvdetect.survey.runner import FileTally, search_file

# The layout of a detection's chip.
ROWS, COLUMNS, NEAR_COLUMNS = 41, 64, 24


def before_and_after(
    comparison: Comparison, ids: Iterable[int] | None = None
) -> dict[int, tuple[Chip | None, Chip | None]]:
    """By the id of a change. Logs are read once more. A journal has pictures only of detections; a list has none."""
    looks = comparison.views if ids is None else {number: comparison.views[number] for number in ids}
    wanted: dict[int, set[View]] = defaultdict(set)
    for spot in (look for pair in looks.values() for look in pair if look):
        wanted[spot.survey].add(spot)
    chips = {
        spot: chip
        for survey, spots in wanted.items()
        for spot, chip in _chips(survey, comparison.surveys[survey], spots).items()
    }
    return {
        number: (before and chips.get(before), after and chips.get(after)) for number, (before, after) in looks.items()
    }


def _chips(number: int, survey: Survey, spots: set[View]) -> dict[View, Chip]:
    chips = {
        View(number, d.stream, d.side, d.ping, d.ground_range_m or 0.0): d.chip for d in survey.candidates if d.chip
    }
    for path in survey.logs:
        if here := [spot for spot in spots if spot.stream == path]:
            cutter = _Cutter(here)
            detector = Detector(survey.model, threshold=math.inf, outlets=Outlets(rows=cutter.add_rows))
            try:
                for _ in search_file(FileTally(path), detector, survey.inputs):
                    if not cutter.waiting:
                        break
            except InputError:
                pass  # It was named when the survey was loaded.
            chips |= cutter.chips
    return chips


class _Cutter:
    """Keeps the latest rows, and cuts out each spot once the rows after it have come."""

    def __init__(self, spots: list[View]) -> None:
        self.waiting = sorted(spots, key=lambda spot: -spot.ping)
        self.chips: dict[View, Chip] = {}

    def add_rows(self, block: RowBlock) -> None:
        below_m = np.nan_to_num(block.altitudes_m()) if block.slant else np.zeros(len(block))
        new = greys_of(block).transpose(1, 0, 2), block.pings(), below_m
        held = (
            new
            if block.starts
            else [np.concatenate([old[-ROWS:], rows]) for old, rows in zip(self._held, new, strict=True)]
        )
        self._held: tuple[np.ndarray, ...] = tuple(held)
        greys, pings, below_m = held
        ready = len(pings) if block.ends else len(pings) - ROWS // 2
        while self.waiting and (row := int(np.searchsorted(pings, self.waiting[-1].ping))) < ready:
            spot = self.waiting.pop()
            # A spot in a gap between segments was not seen.
            if pings[row] - spot.ping <= max(np.diff(pings).max(initial=1), 1):
                column = int(math.hypot(spot.ground_range_m, below_m[row]) / CELL_M)
                padded = np.pad(greys[:, SIDES.index(spot.side)], ((ROWS // 2,) * 2, (NEAR_COLUMNS, COLUMNS)))
                pixels = padded[row : row + ROWS, min(column, block.columns) :][:, :COLUMNS]
                self.chips[spot] = Chip(width=COLUMNS, height=ROWS, cell_m=CELL_M, pixels=pixels.tobytes())
