"""Where straight lines on one heading can be flown: within the standoff, and with room to turn at both ends."""

from typing import Any

import numpy as np
import shapely
from shapely.affinity import affine_transform, translate

from auvdetect.records import Array
from auvdetect.survey.clearance.grid import CellGrid
from auvdetect.survey.plans.water import SafeWater


class Spans:
    """The longest flyable stretches of the rows of a `grid`, which is turned so that its east is the `heading`.

    A line may cross water that is too narrow to turn in, but may not end there. `room` is the part of the water's
    turning room that the vehicle can reach. Distances are in metres from the grid's west edge.

    Attributes:
        rows, starts_m, stops_m: (spans,) each, in order of row and then of distance.
    """

    def __init__(self, grid: CellGrid, heading: complex, water: SafeWater, room: Any) -> None:
        # Distances count on from one row to the next, so that one sorted array holds the runs of all rows.
        self._row_length_m = (grid.columns + 1) * grid.cell_m
        turn = [heading.real, heading.imag, -heading.imag, heading.real, 0, 0]
        centres = shapely.make_valid(affine_transform(room, turn), method="structure", keep_collapsed=False)
        can_circle = shapely.union_all([translate(centres, 0, side * water.arc_radius_m) for side in (1, -1)])
        self._turn_starts_m, self._turn_stops_m = self._runs_m(grid, can_circle)

        open_starts_m, _ = self._runs_m(grid, affine_transform(water.inner, turn))
        open_run = np.searchsorted(open_starts_m, self._turn_starts_m, "right")
        is_first, is_last = np.diff(open_run, prepend=-1) != 0, np.diff(open_run, append=-1) != 0
        self.rows = (self._turn_starts_m[is_first] // self._row_length_m).astype(int)
        self.starts_m = self._turn_starts_m[is_first] % self._row_length_m
        self.stops_m = self._turn_stops_m[is_last] % self._row_length_m

    def of_row(self, row: int) -> range:
        return range(*np.searchsorted(self.rows, [row, row + 1]))

    def fit(self, span: int, start_m: float, stop_m: float) -> tuple[float, float]:
        """These ends cut to a span, and then moved outward to the nearest places with room to turn."""
        before_m = self.rows[span] * self._row_length_m
        start_m, stop_m = (min(max(end_m, self.starts_m[span]), self.stops_m[span]) for end_m in (start_m, stop_m))
        behind = np.searchsorted(self._turn_starts_m, before_m + start_m + 1e-3) - 1
        ahead = np.searchsorted(self._turn_stops_m, before_m + stop_m - 1e-3)
        start_m = min(start_m, self._turn_stops_m[behind] - before_m)
        stop_m = max(stop_m, self._turn_starts_m[ahead] - before_m)
        return float(start_m), float(stop_m)

    def _runs_m(self, grid: CellGrid, shape: Any) -> tuple[Array, Array]:
        """The centres of the first and the last cell of each run."""
        rows, starts, stops = grid.runs_of(shape)
        before_m = rows * self._row_length_m
        return before_m + (starts + 0.5) * grid.cell_m, before_m + (stops - 0.5) * grid.cell_m
