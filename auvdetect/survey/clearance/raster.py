"""The looks of many passes on a grid of square cells, worked out one tile at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
import rasterio.features
import shapely
from rasterio.transform import Affine
from scipy.ndimage import gaussian_filter

from auvdetect.geometry import RADIUS_95
from auvdetect.records import Array
from auvdetect.survey.clearance.bands import Bands, polygons_of
from auvdetect.survey.clearance.looks import look

TILE = 512
# Cells are between these sizes, unless the grid would then have more than MAX_CELLS.
FINEST_M, USUAL_M = 0.5, 1.0
FINE_CELLS, MAX_CELLS = 1e6, 2e7
# Blurring by more cells than this would cost much and change little: the swath is by then smeared thin.
MAX_BLUR_CELLS = 100.0


@dataclass(frozen=True)
class Grid:
    """North-up cells on a local map, from the corner (`west`, `north`)."""

    west: float
    north: float
    cell_m: float
    rows: int
    columns: int

    @classmethod
    def over(cls, shape: Any) -> "Grid":
        west, south, east, north = shape.bounds
        box_m2 = (east - west) * (north - south)
        cell_m = max(min(max(math.sqrt(box_m2 / FINE_CELLS), FINEST_M), USUAL_M), math.sqrt(box_m2 / MAX_CELLS))
        return cls(west, north, cell_m, math.ceil((north - south) / cell_m), math.ceil((east - west) / cell_m))

    @property
    def transform(self) -> Affine:
        return Affine(self.cell_m, 0, self.west, 0, -self.cell_m, self.north)

    def window(self, rows: slice, columns: slice) -> "Grid":
        west, north = self.west + columns.start * self.cell_m, self.north - rows.start * self.cell_m
        return Grid(west, north, self.cell_m, rows.stop - rows.start, columns.stop - columns.start)

    def box(self, margin_m: float = 0.0) -> Any:
        east, south = self.west + self.columns * self.cell_m, self.north - self.rows * self.cell_m
        return shapely.box(self.west - margin_m, south - margin_m, east + margin_m, self.north + margin_m)

    def places(self, rows: Array, columns: Array) -> Array:
        """The centres of these cells, as x + iy."""
        return self.west + (columns + 0.5) * self.cell_m + 1j * (self.north - (rows + 0.5) * self.cell_m)

    def cells(self, places: Array) -> tuple[Array, Array]:
        """The row and column of each place, which may lie outside."""
        rows, columns = (self.north - places.imag) / self.cell_m, (places.real - self.west) / self.cell_m
        return np.floor(rows).astype(int), np.floor(columns).astype(int)

    def inside(self, shape: Any) -> Array:
        return rasterio.features.geometry_mask([shape], (self.rows, self.columns), self.transform, invert=True)


def looks_by_tile(bands: Bands, grid: Grid, wanted: Array) -> Iterator[tuple[tuple[slice, slice], Array]]:
    """Each tile that holds a `wanted` cell, with the sum of every pass's `look` at its cells."""
    tree = shapely.STRtree(polygons_of(bands.corners))
    reach_m = min(3 * bands.error_m.max(initial=0) / RADIUS_95, 3 * MAX_BLUR_CELLS * grid.cell_m)
    with rasterio.Env():
        for top in range(0, grid.rows, TILE):
            for left in range(0, grid.columns, TILE):
                where = slice(top, min(top + TILE, grid.rows)), slice(left, min(left + TILE, grid.columns))
                if not wanted[where].any():
                    continue
                tile = grid.window(*where)
                near = np.sort(tree.query(tile.box(reach_m)))
                looks = np.zeros((tile.rows, tile.columns, 3), np.float32)
                for number in np.unique(bands.passes[near]):
                    _add_pass(looks, tile, bands, near[bands.passes[near] == number])
                yield where, looks


def _add_pass(looks: Array, tile: Grid, bands: Bands, members: Array) -> None:
    """A pass may lie anywhere within its navigation's error, so its Pd at a place is the mean over that error."""
    areas = abs(bands.out[members] * bands.along[members]) + 1e-9
    sigma = min(
        math.sqrt(np.average(bands.error_m[members] ** 2, weights=areas)) / RADIUS_95 / tile.cell_m, MAX_BLUR_CELLS
    )
    margin = math.ceil(3 * sigma) + 1
    spans = [
        slice(max(cells.min() - margin, -margin), min(cells.max() + margin, size + margin))
        for cells, size in zip(tile.cells(bands.corners[members]), looks.shape, strict=False)
    ]
    kept = [slice(max(span.start, 0), min(span.stop, size)) for span, size in zip(spans, looks.shape, strict=False)]
    if any(span.stop <= span.start for span in kept):
        return
    window = tile.window(*spans)
    rings = np.stack([bands.corners[members].real, bands.corners[members].imag], axis=-1).tolist()
    shapes = [({"type": "Polygon", "coordinates": [[*ring, ring[0]]]}, i + 1) for i, ring in enumerate(rings)]
    index = rasterio.features.rasterize(shapes, (window.rows, window.columns), transform=window.transform, dtype="i4")
    cells, pd = np.nonzero(index), np.zeros(index.shape, np.float32)
    pd[cells] = bands.take(members).pd_at(index[cells] - 1, window.places(*cells))
    own = tuple(slice(part.start - span.start, part.stop - span.start) for part, span in zip(kept, spans, strict=True))
    pd = gaussian_filter(pd, sigma, mode="constant", truncate=3.0)[own]
    axis = np.sum(areas * np.exp(2j * np.angle(bands.out[members])))
    seen = pd > 0
    looks[kept[0], kept[1]][seen] += look(pd[seen], np.sqrt(axis))
