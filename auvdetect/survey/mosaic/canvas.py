"""A raster with no set size. Only tiles that a pass has touched exist, and most of those wait on disk."""

import math
from collections import OrderedDict
from collections.abc import Iterator
from itertools import product
from typing import BinaryIO, NamedTuple

import numpy as np
import pyproj

from auvdetect.errors import InputError
from auvdetect.geometry import wrap_deg
from auvdetect.records import Array
from auvdetect.survey.mosaic.paint import GREY, paint
from auvdetect.survey.mosaic.sheets import Greys, Sheet

TILE_SIDE = 512
TILES_IN_MEMORY = 64
# The file's index has an entry for every tile of the bounding box, seen or not, so the box is limited.
MAX_PIXELS = 5e11
MAX_SIDE = 4_000_000  # pixels
# The direction and scale of a beam on the map are measured over this length.
BEAM_PROBE_M = 10.0
# Where a coordinate system scales lengths by more or less than this, it is being used far outside its area.
MIN_SCALE, MAX_SCALE = 0.05, 100.0
_WGS84 = pyproj.Geod(ellps="WGS84")

# Row and column, counted in tiles.
TileKey = tuple[int, int]


class PixelBox(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int


class Piece(NamedTuple):
    """(rows, columns) greys, and the row and column of their top left pixel."""

    top: int
    left: int
    greys: Greys


def utm_at(lat: float, lon: float) -> pyproj.CRS:
    """The local UTM zone, or the polar system where UTM ends."""
    hemisphere_code = 32600 if lat >= 0 else 32700
    if not -80 <= lat <= 84:
        return pyproj.CRS.from_epsg(hemisphere_code + 61)
    zone = int((wrap_deg(lon) + 180) // 6) + 1
    return pyproj.CRS.from_epsg(hemisphere_code + zone)


class Canvas:
    """Pixel (0, 0) has its top left corner at the origin of `crs`, so rows and columns may be negative.

    `lat` and `lon` are any place in the survey. `pixel_size` is a pixel's width and height in the units of `crs`.
    Without a file to `store` tiles in, all stay in memory.
    """

    def __init__(self, crs: pyproj.CRS, cell_m: float, lat: float, lon: float, store: BinaryIO | None = None) -> None:
        self.crs = crs
        self.cell_m = cell_m
        self._store = store
        self._transformer = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
        self._centre_x, _ = self._transformer.transform(lon, lat)
        # Metres in a unit of a projected system, and radians in a unit of a geographic one.
        self._unit = crs.axis_info[0].unit_conversion_factor
        if crs.is_geographic:
            east_lon, _, _ = _WGS84.fwd(lon, lat, 90, cell_m)
            _, north_lat, _ = _WGS84.fwd(lon, lat, 0, cell_m)
            width, height = math.radians((east_lon - lon) % 360), math.radians(north_lat - lat)
        else:
            width = height = cell_m
        self.pixel_size = (width / self._unit, height / self._unit)

        # The most recently drawn tile is the last. Every tile that was ever drawn on has a slot in the store.
        self._in_memory: OrderedDict[TileKey, Greys] = OrderedDict()
        self._slots: dict[TileKey, int] = {}
        # Row and column of the corners of the box around all the sheets so far.
        self._top_left = np.full(2, math.inf)
        self._bottom_right = np.full(2, -math.inf)

    def draw(self, sheet: Sheet) -> None:
        """Raises `InputError` if the sheet lies outside the coordinate system, or too far from the others."""
        # Halve the sheet until its cells are about as large as the pixels, or too few columns would be left.
        while sheet.cell_m * 1.5 <= self.cell_m and sheet.greys.shape[2] > 8:
            sheet = sheet.coarser()
        if not sheet.is_drawn.any():
            return
        places = self._to_pixels(sheet.poses["lon"], sheet.poses["lat"])
        beams = self._beams(sheet.poses, places)
        top_left, bottom_right = self._bounds(sheet, places, beams)
        self._extend_to(top_left, bottom_right)

        top, left = ((top_left + 0.5) // TILE_SIDE).astype(int).tolist()
        bottom, right = ((bottom_right + 0.5) // TILE_SIDE).astype(int).tolist()
        rows = sheet.poses["row"].copy()
        for key in product(range(top, bottom + 1), range(left, right + 1)):
            tile = self._load(key)
            on_tile = places - complex(key[1], key[0]) * TILE_SIDE
            pixels_set = paint(tile, on_tile, beams, rows, sheet.greys, sheet.altitude_m, sheet.quality, sheet.cell_m)
            if pixels_set or key in self._slots:
                self._keep(key, tile)

    def pieces(self) -> Iterator[Piece]:
        """Each tile, cropped to what has been drawn on it."""
        for tile_row, tile_column in sorted(self._slots):
            greys = self._load((tile_row, tile_column))[GREY]
            rows, columns = np.flatnonzero(greys.any(axis=1)), np.flatnonzero(greys.any(axis=0))
            cropped = greys[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            yield Piece(tile_row * TILE_SIDE + int(rows[0]), tile_column * TILE_SIDE + int(columns[0]), cropped)

    def drawn_box(self) -> PixelBox | None:
        """The box around all that has been drawn; None if nothing has."""
        edges = [(top, left, top + greys.shape[0], left + greys.shape[1]) for top, left, greys in self.pieces()]
        if not edges:
            return None
        tops, lefts, bottoms, rights = zip(*edges, strict=True)
        return PixelBox(min(tops), min(lefts), max(bottoms) - min(tops), max(rights) - min(lefts))

    def drawn_m2(self) -> float:
        """The area on the ground of all that has been drawn. On a map such as Mercator's, a metre is not a metre."""
        return sum(np.count_nonzero(piece.greys) * self._pixel_m2(piece) for piece in self.pieces())

    def _pixel_m2(self, piece: Piece) -> float:
        """The mean area on the ground of a pixel in the piece's box."""
        (rows, columns), (width, height) = piece.greys.shape, self.pixel_size
        x = (piece.left + columns * np.array([0, 1, 1, 0])) * width
        y = -(piece.top + rows * np.array([0, 0, 1, 1])) * height
        area_m2, _ = _WGS84.polygon_area_perimeter(*self._transformer.transform(x, y, direction="INVERSE"))
        return abs(area_m2) / piece.greys.size

    def _to_pixels(self, lon: Array, lat: Array) -> Array:
        """(N,) complex, column + i row with pixel centres at whole numbers. Not finite outside the system."""
        x, y = self._transformer.transform(lon, lat)
        width, height = self.pixel_size
        with np.errstate(invalid="ignore"):
            if self.crs.is_geographic:  # Longitude runs on across the antimeridian.
                full_circle = math.tau / self._unit
                x = x - full_circle * np.round((x - self._centre_x) / full_circle)
            return x / width - 0.5 - 1j * (y / height + 0.5)

    def _beams(self, poses: Array, places: Array) -> Array:
        """(P,) complex: the step in pixels that is one metre to starboard of each pose."""
        probe_m = np.full(len(poses), BEAM_PROBE_M)
        lon, lat, _ = _WGS84.fwd(poses["lon"], poses["lat"], poses["heading_deg"] + 90, probe_m)
        with np.errstate(invalid="ignore"):
            return (self._to_pixels(lon, lat) - places) / BEAM_PROBE_M

    def _bounds(self, sheet: Sheet, places: Array, beams: Array) -> tuple[Array, Array]:
        """The (row, column) of the top left and the bottom right of the sheet's footprint."""
        is_end_of_drawn_span = np.append(sheet.is_drawn, False) | np.append(False, sheet.is_drawn)
        places, beams = places[is_end_of_drawn_span], beams[is_end_of_drawn_span]
        with np.errstate(invalid="ignore"):
            beam_ends = places[:, None] + beams[:, None] * [-sheet.range_m, sheet.range_m]
        scale = abs(beams[0]) * self.cell_m
        if not (np.isfinite(beam_ends).all() and MIN_SCALE < scale < MAX_SCALE):
            raise InputError(f"it lies outside the mosaic's coordinate system, {self.crs.name}")
        rows, columns = beam_ends.imag, beam_ends.real
        return np.array([rows.min(), columns.min()]), np.array([rows.max(), columns.max()])

    def _extend_to(self, top_left: Array, bottom_right: Array) -> None:
        top_left = np.minimum(self._top_left, top_left)
        bottom_right = np.maximum(self._bottom_right, bottom_right)
        sides = bottom_right - top_left
        if sides.prod() > MAX_PIXELS or sides.max() > MAX_SIDE:
            north_km, east_km = sides * self.cell_m / 1000
            raise InputError(
                f"it would stretch the mosaic over {east_km:,.0f} x {north_km:,.0f} km, which is too many cells of "
                f"{self.cell_m:g} m; raise --cell-m, or make a mosaic of each site"
            )
        self._top_left, self._bottom_right = top_left, bottom_right

    def _load(self, key: TileKey) -> Greys:
        """The (2, TILE_SIDE, TILE_SIDE) tile from memory or the store, or else a blank one."""
        if key in self._in_memory:
            return self._in_memory[key]
        tile = np.zeros((2, TILE_SIDE, TILE_SIDE), np.uint8)
        if self._store and key in self._slots:
            self._store.seek(self._slots[key] * tile.nbytes)
            self._store.readinto(tile.data)  # type: ignore[attr-defined]
        return tile

    def _keep(self, key: TileKey, tile: Greys) -> None:
        """Hold the tile in memory, and move the one that was drawn on longest ago to the store."""
        self._slots.setdefault(key, len(self._slots))
        self._in_memory[key] = tile
        self._in_memory.move_to_end(key)
        if self._store and len(self._in_memory) > TILES_IN_MEMORY:
            oldest_key, oldest = self._in_memory.popitem(last=False)
            self._store.seek(self._slots[oldest_key] * oldest.nbytes)
            self._store.write(oldest.data)
