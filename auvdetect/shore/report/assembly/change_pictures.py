"""The place of each change as both surveys saw it, whether or not anything lay there.

Which places are wanted is known only after both surveys have been searched. So the levelled imagery goes to temporary
files during that one search, at 70 bytes for each square metre of seabed, and the pictures are cut from there.
"""

import hashlib
import math
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from auvdetect.detect.outlets import Outlets, RowBlock
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Array, Chip
from auvdetect.shore.report.contents import ChangePictures
from auvdetect.survey.changes import Comparison, View
from auvdetect.survey.mosaic.sheets import greys_of

# Pairs of pictures. They go by rank, so what has changed is the last to lose them.
MAX_PICTURED = 3000
# The layout of a detection's chip. Its object lies in the middle row, this many columns from the near edge.
CHIP_ROWS, CHIP_COLUMNS, NEAR_COLUMNS = 41, 64, 24


class ImageryBlock(NamedTuple):
    """Consecutive rows of the detector's grid.

    Attributes:
        greys: (rows, sides, columns) uint8, near to far; 0 where no seabed was heard.
        pings: (rows,) the ping at the middle of each row.
        altitudes_m: (rows,) 0 if the columns are in ground range already, or the bottom is unknown.
        starts, ends: Whether the block holds the first, and the last, row of an unbroken segment.
    """

    greys: Array
    pings: Array
    altitudes_m: Array
    starts: bool
    ends: bool


@dataclass(frozen=True)
class ImagerySpool:
    """The imagery of searched logs, one file for each. Worker processes write to the same private `folder`."""

    folder: Path

    def writer_for(self, stream: str) -> Callable[[RowBlock], None]:
        """A `rows` outlet for the search of one log."""
        path = self._path_of(stream)
        self.folder.mkdir(exist_ok=True)
        path.write_bytes(b"")

        def write(rows: RowBlock) -> None:
            altitudes_m = np.nan_to_num(rows.altitudes_m()) if rows.slant else np.zeros(len(rows))
            block = ImageryBlock(greys_of(rows).transpose(1, 0, 2), rows.pings(), altitudes_m, rows.starts, rows.ends)
            with path.open("ab") as file:
                pickle.dump(block, file)

        return write

    def outlets_for(self, stream: str) -> Outlets:
        return Outlets(rows=self.writer_for(stream))

    def blocks_of(self, stream: str) -> Iterator[ImageryBlock]:
        """There are none for a stream that is no searched log."""
        path = self._path_of(stream)
        if path.exists():
            with path.open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

    def _path_of(self, stream: str) -> Path:
        return self.folder / hashlib.sha256(stream.encode(errors="backslashreplace")).hexdigest()


def before_and_after(
    comparison: Comparison, baseline_spool: ImagerySpool, survey_spool: ImagerySpool
) -> ChangePictures:
    """A log shows any place that it passed. A journal has pictures only of its detections, and a list has none."""
    views = {change.id: comparison.views[change.id] for change in comparison.changes[:MAX_PICTURED]}

    chips: dict[View | None, Chip] = {}
    for number, survey in enumerate(comparison.surveys):
        for seen in survey.candidates:
            if seen.chip:
                chips[View(number, seen.stream, seen.side, seen.ping, seen.ground_range_m or 0.0)] = seen.chip

    views_by_stream: dict[tuple[int, str], set[View]] = defaultdict(set)
    for pair in views.values():
        for view in filter(None, pair):
            views_by_stream[view.survey, view.stream].add(view)
    for (number, stream), wanted in views_by_stream.items():
        spool = survey_spool if number == 0 else baseline_spool
        chips.update(_cut_chips(spool.blocks_of(stream), wanted))
    return {change_id: (chips.get(before), chips.get(after)) for change_id, (before, after) in views.items()}


def _cut_chips(blocks: Iterable[ImageryBlock], views: Iterable[View]) -> Iterator[tuple[View, Chip]]:
    """Holds only the latest rows, and cuts out each view once the rows after it have come."""
    waiting = sorted(views, key=lambda view: view.ping, reverse=True)
    held: ImageryBlock | None = None
    for block in blocks:
        held = block if held is None or block.starts else _after_the_last_rows(held, block)
        ready_rows = len(held.pings) if held.ends else len(held.pings) - CHIP_ROWS // 2
        pings_a_row = np.diff(held.pings).max(initial=1)
        while waiting:
            row = int(np.searchsorted(held.pings, waiting[-1].ping))
            if row >= ready_rows:
                break
            view = waiting.pop()
            # A place in a gap between segments was not seen.
            if held.pings[row] - view.ping <= pings_a_row:
                yield view, _chip_at(held, row, view)
        if not waiting:
            return


def _after_the_last_rows(earlier: ImageryBlock, block: ImageryBlock) -> ImageryBlock:
    return block._replace(
        greys=np.concatenate([earlier.greys[-CHIP_ROWS:], block.greys]),
        pings=np.concatenate([earlier.pings[-CHIP_ROWS:], block.pings]),
        altitudes_m=np.concatenate([earlier.altitudes_m[-CHIP_ROWS:], block.altitudes_m]),
    )


def _chip_at(block: ImageryBlock, row: int, view: View) -> Chip:
    greys = block.greys[:, SIDES.index(view.side)]
    slant_m = math.hypot(view.ground_range_m, block.altitudes_m[row])
    column = min(int(slant_m / CELL_M), greys.shape[1])
    # Padded so, the chip of the cell (row, column) has its top left corner at (row, column).
    padded = np.pad(greys, ((CHIP_ROWS // 2, CHIP_ROWS // 2), (NEAR_COLUMNS, CHIP_COLUMNS)))
    pixels = padded[row : row + CHIP_ROWS, column : column + CHIP_COLUMNS]
    return Chip(width=CHIP_COLUMNS, height=CHIP_ROWS, cell_m=CELL_M, pixels=pixels.tobytes())
