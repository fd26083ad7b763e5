"""A raster with no set size. Only tiles that a pass has touched exist, and most of those wait on disk."""

import math
from collections import OrderedDict
from collections.abc import Iterator
from itertools import product
from typing import BinaryIO

import numpy as np
import pyproj

from auvdetect.errors import InputError
from auvdetect.records import Array
from auvdetect.survey.mosaic.paint import paint
from auvdetect.survey.mosaic.sheets import Greys, Sheet

TILE = 512
TILES_IN_MEMORY = 64
# The file's index has an entry for every tile of the bounding box, seen or not.
MAX_PIXELS = 5e11
MAX_SIDE = 4_000_000
_WGS84 = pyproj.Geod(ellps="WGS84")

Key = tuple[int, int]


def utm_at(lat: float, lon: float) -> pyproj.CRS:
    """The local UTM zone, or the polar system where UTM ends."""
    zone = int((lon + 180) % 360 // 6) + 1 if -80 <= lat <= 84 else 61
    return pyproj.CRS.from_epsg((32600 if lat >= 0 else 32700) + zone)


class Canvas:
    """Pixel (0, 0) has its top left corner at the origin of `crs`. `cell` is a pixel's width and height in its units.

    `lat` and `lon` are any place in the survey. Without a `store` to put tiles in, all stay in memory.
    """

    def __init__(self, crs: pyproj.CRS, cell_m: float, lat: float, lon: float, store: BinaryIO | None = None) -> None:
        self.crs, self.cell_m, self._store = crs, cell_m, store
        self._transformer = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
        unit = crs.axis_info[0].unit_conversion_factor
        self.cell = (cell_m / unit, cell_m / unit)
        self._middle = self._turn = 0.0
        if crs.is_geographic:
            east, north = _WGS84.fwd(lon, lat, 90, cell_m)[0] - lon, _WGS84.fwd(lon, lat, 0, cell_m)[1] - lat
            self.cell = (math.radians(east % 360) / unit, math.radians(north) / unit)
            self._middle, self._turn = self._transformer.transform(lon, lat)[0], math.tau / unit
        self._tiles: OrderedDict[Key, Greys] = OrderedDict()
        self._slots: dict[Key, int] = {}
        self._reach = np.array([[math.inf] * 2, [-math.inf] * 2])

    def draw(self, sheet: Sheet) -> None:
        while sheet.cell_m * 1.5 <= self.cell_m and sheet.greys.shape[2] > 8:
            sheet = sheet.coarser()
        knots = sheet.knots
        lon, lat, _ = _WGS84.fwd(knots["lon"], knots["lat"], knots["heading_deg"] + 90, np.full(len(knots), 10.0))
        places = self._pixels(knots["lon"], knots["lat"])
        drawn = sheet.quality[0, :, 0] > 0
        if not (used := np.append(drawn, False) | np.append(False, drawn)).any():
            return
        with np.errstate(invalid="ignore"):
            beams = (self._pixels(lon, lat) - places) / 10
            ends = places[used, None] + beams[used, None] * [-sheet.range_m, sheet.range_m]
        if not (np.isfinite(ends).all() and 0.05 < abs(beams[used][0]) * self.cell_m < 100):
            raise InputError(f"it lies outside the mosaic's coordinate system, {self.crs.name}")
        box = np.array([[ends.imag.min(), ends.real.min()], [ends.imag.max(), ends.real.max()]])
        self._grow(box)
        (top, left), (bottom, right) = ((box + 0.5) // TILE).astype(int).tolist()
        rows = knots["row"].copy()
        for key in product(range(top, bottom + 1), range(left, right + 1)):
            tile, known = self._tile(key), key in self._slots
            here = places - complex(key[1], key[0]) * TILE
            if paint(tile, here, beams, rows, sheet.greys, sheet.below_m, sheet.quality, sheet.cell_m) or known:
                self._keep(key, tile)

    def tiles(self) -> Iterator[tuple[int, int, Greys]]:
        """The row and column of each tile's seen part, and its greys."""
        for key in sorted(self._slots):
            greys = self._tile(key)[0]
            rows, columns = np.flatnonzero(greys.any(axis=1)), np.flatnonzero(greys.any(axis=0))
            seen = greys[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            yield key[0] * TILE + int(rows[0]), key[1] * TILE + int(columns[0]), seen

    def window(self) -> tuple[int, int, int, int] | None:
        """Top, left, height and width of what has been drawn."""
        boxes = np.array([(top, left, top + len(seen), left + seen.shape[1]) for top, left, seen in self.tiles()])
        if not len(boxes):
            return None
        (top, left), (bottom, right) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
        return top, left, bottom - top, right - left

    def _pixels(self, lon: Array, lat: Array) -> Array:
        x, y = self._transformer.transform(lon, lat)
        with np.errstate(invalid="ignore"):
            if self._turn:  # A survey may cross the antimeridian.
                x = x - self._turn * np.round((x - self._middle) / self._turn)
            return x / self.cell[0] - 0.5 - 1j * (y / self.cell[1] + 0.5)

    def _grow(self, box: Array) -> None:
        reach = np.array([np.minimum(self._reach[0], box[0]), np.maximum(self._reach[1], box[1])])
        sides = reach[1] - reach[0]
        if sides.prod() > MAX_PIXELS or sides.max() > MAX_SIDE:
            north, east = sides * self.cell_m / 1000
            raise InputError(
                f"it would stretch the mosaic over {east:,.0f} x {north:,.0f} km, which is too many cells of "
                f"{self.cell_m:g} m; raise --cell-m, or make a mosaic of each site"
            )
        self._reach = reach

    def _tile(self, key: Key) -> Greys:
        if (tile := self._tiles.get(key)) is None:
            tile = np.zeros((2, TILE, TILE), np.uint8)
            if key in self._slots and self._store:
                self._store.seek(self._slots[key] * tile.nbytes)
                self._store.readinto(tile.data)  # type: ignore[attr-defined]
        return tile

    def _keep(self, key: Key, tile: Greys) -> None:
        self._slots.setdefault(key, len(self._slots))
        self._tiles[key] = tile
        self._tiles.move_to_end(key)
        if self._store and len(self._tiles) > TILES_IN_MEMORY:
            oldest, tile = self._tiles.popitem(last=False)
            self._store.seek(self._slots[oldest] * tile.nbytes)
            self._store.write(tile.data)
