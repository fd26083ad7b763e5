"""A grid of square cells on a plane, and the way from polygons to cells and back.

A cell belongs to a polygon if its centre does. Places are complex: east + i north, in metres.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from auvdetect.polygons import places_of
from auvdetect.records import Array

# A small area gets the finest cells, and they grow to the usual size as it passes `FINE_CELLS` of them.
FINEST_CELL_M, USUAL_CELL_M = 0.5, 1.0
FINE_CELLS = 1e6
# Past this many, cells grow again, which bounds the memory.
MAX_CELLS = 2e7


@dataclass(frozen=True)
class CellGrid:
    """Rows count southward and columns eastward, from the corner at (`west_m`, `north_m`)."""

    west_m: float
    north_m: float
    cell_m: float
    rows: int
    columns: int

    @classmethod
    def over(cls, shape: Any, max_cells: float = MAX_CELLS) -> "CellGrid":
        """The grid that covers a shape's bounding box."""
        west, south, east, north = shape.bounds
        box_m2 = (east - west) * (north - south)
        cell_m = min(max(math.sqrt(box_m2 / FINE_CELLS), FINEST_CELL_M), USUAL_CELL_M)
        cell_m = max(cell_m, math.sqrt(box_m2 / max_cells))
        return cls(west, north, cell_m, math.ceil((north - south) / cell_m), math.ceil((east - west) / cell_m))

    def window(self, rows: slice, columns: slice) -> "CellGrid":
        """Some of the cells as a grid of their own. The slices may reach outside, and below zero."""
        west_m, north_m = self.west_m + columns.start * self.cell_m, self.north_m - rows.start * self.cell_m
        return CellGrid(west_m, north_m, self.cell_m, rows.stop - rows.start, columns.stop - columns.start)

    def box(self, margin_m: float = 0.0) -> Any:
        """The grid's outline as a shapely polygon."""
        east_m, south_m = self.west_m + self.columns * self.cell_m, self.north_m - self.rows * self.cell_m
        return shapely.box(self.west_m - margin_m, south_m - margin_m, east_m + margin_m, self.north_m + margin_m)

    def centres(self, rows: Array, columns: Array) -> Array:
        """The place of the centre of each of these cells."""
        return self.west_m + (columns + 0.5) * self.cell_m + 1j * (self.north_m - (rows + 0.5) * self.cell_m)

    def cells_at(self, places: Array) -> tuple[Array, Array]:
        """The row and the column of each place, which may lie outside the grid."""
        rows, columns = self._fractional_cells(places)
        return np.floor(rows).astype(int), np.floor(columns).astype(int)

    def mask_of(self, shape: Any) -> Array:
        """(rows, columns) bool: the cells of a valid polygon or multipolygon."""
        mask = np.zeros((self.rows, self.columns), bool)
        rows, columns = self._outline_crossings(shape)
        # Going east along a row, each crossing of an edge leads into the shape or out of it.
        on_grid = columns < self.columns
        np.logical_xor.at(mask, (rows[on_grid], columns[on_grid]), True)
        return np.logical_xor.accumulate(mask, axis=1)

    def runs_of(self, shape: Any) -> tuple[Array, Array, Array]:
        """The same cells as `mask_of`, as runs along the rows, in order: each one's row, first column and stop."""
        rows, columns = self._outline_crossings(shape)
        order = np.lexsort((columns, rows))
        rows, starts, stops = rows[order[0::2]], columns[order[0::2]], columns[order[1::2]]
        has_cells = starts < stops
        return rows[has_cells], starts[has_cells], stops[has_cells]

    def index_of(self, corners: Array) -> Array:
        """(rows, columns) int32: which polygon holds each cell, or -1. `corners` is (polygons, corners) complex.

        Where polygons overlap, the last one has the cell.
        """
        edges, rows, columns = self._crossings(corners.ravel(), np.roll(corners, -1, axis=1).ravel())
        polygons = edges // corners.shape[1]
        # Sorted so, the crossings come in pairs: where a row enters a polygon, and where it leaves.
        order = np.lexsort((columns, rows, polygons))
        entries, exits = order[0::2], order[1::2]
        lengths = columns[exits] - columns[entries]
        cells = _ranges(rows[entries] * self.columns + columns[entries], lengths)
        index = np.full(self.rows * self.columns, -1, np.int32)
        np.maximum.at(index, cells, np.repeat(polygons[entries].astype(np.int32), lengths))
        return index.reshape(self.rows, self.columns)

    def polygonize(self, mask: Array) -> Array:
        """One shapely polygon for each group of true cells that are joined by their sides. It follows their edges."""
        along_rows = _borders_along_rows(mask)
        along_columns = _borders_along_rows(mask.T)[..., ::-1]
        borders = shapely.linestrings(np.concatenate([along_rows, along_columns]))
        # The borders enclose the groups, and the holes in them as well. Their x is the row, and their y the column.
        faces = shapely.get_parts(shapely.polygonize(borders))
        rows, columns = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
        # A fixed first vertex and direction make any later simplifying repeatable.
        groups = shapely.reverse(shapely.normalize(faces[mask[rows, columns]]))

        def to_metres(row: Array, column: Array) -> tuple[Array, Array]:
            return self.west_m + column * self.cell_m, self.north_m - row * self.cell_m

        return np.asarray(shapely.transform(groups, to_metres, interleaved=False))

    def _fractional_cells(self, places: Array) -> tuple[Array, Array]:
        return (self.north_m - places.imag) / self.cell_m, (places.real - self.west_m) / self.cell_m

    def _outline_crossings(self, shape: Any) -> tuple[Array, Array]:
        """The rows and the columns of `_crossings`, for every edge of a polygon or multipolygon."""
        rings = [places_of(ring) for ring in shapely.get_rings(shapely.get_parts(shape))] or [np.empty(0, complex)]
        starts, ends = np.concatenate([ring[:-1] for ring in rings]), np.concatenate([ring[1:] for ring in rings])
        return self._crossings(starts, ends)[1:]

    def _crossings(self, starts: Array, ends: Array) -> tuple[Array, Array, Array]:
        """Every crossing of an edge, from `starts[i]` to `ends[i]`, with the centre line of a row.

        Gives three (crossings,) arrays: the edge's index, the row, and the first column whose centre lies east of it.
        """
        start_row, start_column = self._fractional_cells(starts)
        end_row, end_column = self._fractional_cells(ends)
        first_row = np.clip(np.ceil(np.minimum(start_row, end_row) - 0.5), 0, self.rows).astype(int)
        stop_row = np.clip(np.ceil(np.maximum(start_row, end_row) - 0.5), 0, self.rows).astype(int)
        edges = np.repeat(np.arange(len(starts)), stop_row - first_row)
        rows = _ranges(first_row, stop_row - first_row)
        share = (rows + 0.5 - start_row[edges]) / (end_row - start_row)[edges]
        columns = np.floor(start_column[edges] + share * (end_column - start_column)[edges] + 0.5)
        return edges, rows, np.clip(columns, 0, self.columns).astype(int)


def _ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each pair, joined end to end."""
    offsets = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - offsets, lengths)


def _borders_along_rows(mask: Array) -> Array:
    """(borders, 2 ends, 2) as row and column: each straight border between true cells and false ones above or below."""
    steps = np.diff(np.pad(mask, 1).view(np.int8), axis=0)
    before, after = steps[:, :-1], steps[:, 1:]
    starts = np.argwhere((after != before) & (after != 0))
    ends = np.argwhere((after != before) & (before != 0))
    return np.stack([starts, ends], axis=1)
