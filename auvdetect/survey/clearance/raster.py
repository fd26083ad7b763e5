"""The search effort of many passes on a grid, worked out one tile at a time to bound the memory."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter

from auvdetect.geometry import RADIUS_95
from auvdetect.records import Array
from auvdetect.survey.clearance.bands import Bands, polygons_of
from auvdetect.survey.clearance.effort import effort_of
from auvdetect.survey.clearance.grid import CellGrid

TILE_CELLS = 512
# The blur reaches this many standard deviations.
BLUR_SIGMAS = 3
# A larger standard deviation would cost much and change little: the swath is by then smeared thin.
MAX_SIGMA_CELLS = 100.0


def effort_by_tile(bands: Bands, grid: CellGrid, wanted: Array) -> Iterator[tuple[tuple[slice, slice], Array]]:
    """For each tile that holds a wanted cell: its rows and columns, and the effort of all passes, (rows, columns, 3).

    `wanted` is (grid.rows, grid.columns) bool.
    """
    tree = shapely.STRtree(polygons_of(bands.corners))
    largest_sigma_m = min(bands.error_m.max(initial=0) / RADIUS_95, MAX_SIGMA_CELLS * grid.cell_m)
    for top in range(0, grid.rows, TILE_CELLS):
        for left in range(0, grid.columns, TILE_CELLS):
            rows = slice(top, min(top + TILE_CELLS, grid.rows))
            columns = slice(left, min(left + TILE_CELLS, grid.columns))
            if not wanted[rows, columns].any():
                continue
            tile = grid.window(rows, columns)
            nearby = np.sort(tree.query(tile.box(BLUR_SIGMAS * largest_sigma_m)))
            effort = np.zeros((tile.rows, tile.columns, 3), np.float32)
            for number in np.unique(bands.passes[nearby]):
                _add_pass(effort, tile, bands.take(nearby[bands.passes[nearby] == number]))
            yield (rows, columns), effort


def _add_pass(effort: Array, tile: CellGrid, bands: Bands) -> None:
    """Add the bands of one pass to a tile's effort.

    The pass may lie anywhere within its navigation's error, so its Pd is blurred by that error first.
    """
    areas_m2 = abs(bands.out * bands.along) + 1e-9
    error_m = math.sqrt(np.average(bands.error_m**2, weights=areas_m2))
    sigma_cells = min(error_m / RADIUS_95 / tile.cell_m, MAX_SIGMA_CELLS)

    # Only the cells about the pass are painted, with a margin from which the blur reaches into the tile.
    margin = math.ceil(BLUR_SIGMAS * sigma_cells) + 1
    corner_rows, corner_columns = tile.cells_at(bands.corners)
    rows, rows_in_tile = _extent(corner_rows, margin, tile.rows)
    columns, columns_in_tile = _extent(corner_columns, margin, tile.columns)
    if rows_in_tile.stop <= rows_in_tile.start or columns_in_tile.stop <= columns_in_tile.start:
        return
    pd = gaussian_filter(_paint(bands, tile.window(rows, columns)), sigma_cells, mode="constant", truncate=BLUR_SIGMAS)
    pd = pd[_relative(rows_in_tile, rows), _relative(columns_in_tile, columns)]

    # Doubling the angles lets port and starboard agree on the mean direction of the beam.
    beam = np.sqrt(np.sum(areas_m2 * np.exp(2j * np.angle(bands.out))))
    is_seen = pd > 0
    effort[rows_in_tile, columns_in_tile][is_seen] += effort_of(pd[is_seen], beam)


def _paint(bands: Bands, grid: CellGrid) -> Array:
    """(rows, columns) float32: the Pd of one pass. Where its bands overlap, the seabed counts once."""
    index = grid.index_of(bands.corners)
    cells = np.nonzero(index >= 0)
    pd = np.zeros(index.shape, np.float32)
    pd[cells] = bands.pd_at(index[cells], grid.centres(*cells))
    return pd


def _extent(cells: Array, margin: int, tile_size: int) -> tuple[slice, slice]:
    """Along one axis: the span of these cells with a margin, cut to the tile with its margin, and cut to the tile."""
    start, stop = max(cells.min() - margin, -margin), min(cells.max() + margin, tile_size + margin)
    return slice(start, stop), slice(max(start, 0), min(stop, tile_size))


def _relative(part: slice, whole: slice) -> slice:
    return slice(part.start - whole.start, part.stop - whole.start)
