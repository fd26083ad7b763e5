"""The clearance of an area while its coverage is still arriving, as `measure.clearance_of` would give it.

Search effort adds up pass by pass. So a pass that has ended is added to a map for good and its records are dropped,
and only the pass under way is painted again at each update.
"""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from auvdetect.records import Array, Coverage
from auvdetect.survey.clearance.bands import Bands
from auvdetect.survey.clearance.effort import cumulative_pd
from auvdetect.survey.clearance.fringes import with_fringes_credited
from auvdetect.survey.clearance.grid import CellGrid
from auvdetect.survey.clearance.raster import effort_by_tile
from auvdetect.survey.clearance.regions import is_at_site
from auvdetect.task_area import TaskArea

# The map takes 12 bytes a cell. Past this many, its cells are larger than those of `clearance_of`.
MAX_CELLS = 4e6
# Each sonar that is sending has a pass under way. That of any older stream has ended.
MAX_OPEN_STREAMS = 4


class RunningClearance:
    """`add` is quick. The work is done when `clearance` or `effort_at` is next asked for."""

    def __init__(self, area: TaskArea) -> None:
        self._area = area
        self._grid = CellGrid.over(area.shape, MAX_CELLS)
        self._is_inside = self._grid.mask_of(area.shape)
        self._cells_inside = max(int(self._is_inside.sum()), 1)
        # (cells, 3), row after row. Cells are quicker to gather by one number than by two.
        self._effort = np.zeros((self._grid.rows * self._grid.columns, 3), np.float32)
        self._pd_sum = 0.0
        # By stream, the one heard last at the end: the records that are not yet in the map for good.
        self._open: dict[str, list[Coverage]] = {}
        # What takes the passes under way out of the map again: their cells' earlier effort, and the earlier sum.
        self._covered_over: list[tuple[Array, Array]] = []
        self._pd_sum_of_ended = 0.0
        self._heard: set[int] = set()
        self._is_stale = self._has_pd = self._has_searched = False

    def add(self, record: Coverage) -> bool:
        """Gives whether the record counts. One with no position does not, nor one that has come before."""
        key = hash((record.stream, record.side, record.first_ping, record.near_m, record.searched))
        if not record.outline or key in self._heard:
            return False
        self._heard.add(key)
        records = self._open[record.stream] = self._open.pop(record.stream, [])
        records.append(record)
        self._has_searched |= record.searched
        self._has_pd |= record.searched and record.pd is not None
        self._is_stale = True
        return True

    @property
    def has_pd(self) -> bool:
        """Whether any searched seabed has come with a Pd."""
        return self._has_pd

    @property
    def clearance(self) -> float | None:
        """None while seabed has been searched, but none of it at a known Pd."""
        if self._has_searched and not self._has_pd:
            return None
        self._update()
        return self._pd_sum / self._cells_inside

    def effort_at(self, places: Array) -> Array:
        """(..., 3) float32: the search effort at complex `places` (...). Outside the area it means nothing."""
        self._update()
        rows, columns = self._grid.cells_at(places)
        cells = np.ravel_multi_index((rows, columns), self._is_inside.shape, mode="clip")
        return self._effort.take(cells, axis=0)

    def _update(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        while self._covered_over:
            cells, effort = self._covered_over.pop()
            self._effort[cells] = effort
        self._pd_sum = self._pd_sum_of_ended

        under_way = []
        for age, stream in enumerate(reversed(list(self._open))):
            records = self._open[stream]
            counted = sorted(self._with_pd(records), key=lambda record: record.first_ping)
            bands = Bands.of(counted, self._area.plane)
            if age >= MAX_OPEN_STREAMS:
                self._paint(bands, is_for_good=True)
                del self._open[stream]
            elif counted:
                first_ping = counted[int(np.searchsorted(bands.passes, bands.passes[-1]))].first_ping
                ended = bisect_left(counted, first_ping, key=lambda record: record.first_ping)
                self._paint(bands.take(np.arange(ended)), is_for_good=True)
                under_way.append(bands.take(np.arange(ended, len(counted))))
                self._open[stream] = [record for record in records if record.first_ping >= first_ping]
        self._pd_sum_of_ended = self._pd_sum
        for bands in under_way:
            self._paint(bands, is_for_good=False)

    def _with_pd(self, records: list[Coverage]) -> Iterable[Coverage]:
        at_site = is_at_site(records, self._area.plane)
        for record, is_here in zip(with_fringes_credited(records), at_site, strict=True):
            if is_here and record.searched and record.pd is not None:
                yield record

    def _paint(self, bands: Bands, is_for_good: bool) -> None:
        if not len(bands.passes):
            return
        for (rows, columns), effort in effort_by_tile(bands, self._grid, self._is_inside):
            in_tile = np.flatnonzero(effort[..., 0] != 0)
            tile_rows, tile_columns = np.divmod(in_tile, effort.shape[1])
            cells = (rows.start + tile_rows) * self._grid.columns + columns.start + tile_columns
            before = self._effort.take(cells, axis=0)
            after = self._effort[cells] = before + effort.reshape(-1, 3).take(in_tile, axis=0)
            rise = cumulative_pd(after) - cumulative_pd(before)
            self._pd_sum += float(rise[self._is_inside.take(cells)].sum(dtype=np.float64))
            if not is_for_good:
                self._covered_over.append((cells, before))
