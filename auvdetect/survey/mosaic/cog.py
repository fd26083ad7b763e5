"""A canvas as a cloud-optimised GeoTIFF.

A route survey sees a thin strip of its bounding box. GDAL would build overviews by reading the whole box, so they are
built here from the tiles that were seen. Its last copy still looks at every empty tile, but far more briefly.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.transform import Affine
from rasterio.windows import Window

from auvdetect.survey.mosaic.canvas import TILE_SIDE, Canvas, Piece, PixelBox, TileKey
from auvdetect.survey.mosaic.sheets import halved

GDAL_CACHE_BYTES = 32 * 2**20
# Readers other than GDAL may refuse a file that leaves out its empty tiles, so only a larger one than this does.
SPARSE_PIXELS = 2**28

_NOT_STORED = "a part of the picture could not be stored; the disk may be full"
_WORKING_LAYOUT = {"tiled": True, "blockxsize": TILE_SIDE, "blockysize": TILE_SIDE, "sparse_ok": True, "bigtiff": "YES"}
_COG_LAYOUT = {"COMPRESS": "DEFLATE", "LEVEL": 1, "BIGTIFF": "IF_SAFER", "BLOCKSIZE": TILE_SIDE}


class _Level(NamedTuple):
    """What was written to one level of the pyramid: to which tiles, and the sum of the greys."""

    filled_tiles: set[TileKey]
    grey_sum: int


def write_cog(canvas: Canvas, box: PixelBox, path: Path, tags: dict[str, str]) -> None:
    """Write the pixels of `box` to `path`. Working files are left beside it. A failed write is an OSError."""
    pixel_width, pixel_height = canvas.pixel_size
    transform = Affine(pixel_width, 0, box.left * pixel_width, 0, -pixel_height, -box.top * pixel_height)
    georeference = {"crs": canvas.crs.to_wkt(), "transform": transform}
    full_size = path.with_name("levels.tif")

    with _failures_as_os_errors(), rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES, CHECK_DISK_FREE_SPACE=False):
        pieces = (Piece(top - box.top, left - box.left, greys) for top, left, greys in canvas.pieces())
        written = [_write_level(full_size, box.height, box.width, georeference, pieces, tags)]

        # GDAL takes NAME.ovr for the overview of NAME, NAME.ovr.ovr for the next, and so on.
        level, height, width = full_size, box.height, box.width
        while max(height, width) > TILE_SIDE:
            halves = _halved_tiles(level, written[-1].filled_tiles)
            level = level.with_name(level.name + ".ovr")
            height, width = math.ceil(height / 2), math.ceil(width / 2)
            written.append(_write_level(level, height, width, georeference, halves, {}))

        is_sparse = box.height * box.width > SPARSE_PIXELS
        rasterio.shutil.copy(full_size, path, driver="COG", SPARSE_OK=is_sparse, **_COG_LAYOUT)
        _check_whole(path, written)


@contextmanager
def _failures_as_os_errors() -> Iterator[None]:
    """GDAL's own messages name its working files and not the cause."""
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(_NOT_STORED) from error


def _check_whole(path: Path, written: list[_Level]) -> None:
    """GDAL writes its last tiles as it closes a file, and raises nothing if that fails. So they are read back."""
    for number, (filled_tiles, grey_sum) in enumerate(written):
        with rasterio.open(path, overview_level=number - 1 if number else None) as level:
            tiles = (level.read(1, window=level.block_window(1, *key)) for key in sorted(filled_tiles))
            if sum(int(greys.sum()) for greys in tiles) != grey_sum:
                raise OSError(_NOT_STORED)


def _write_level(
    path: Path, height: int, width: int, georeference: dict[str, Any], pieces: Iterable[Piece], tags: dict[str, str]
) -> _Level:
    """Write one level of the pyramid as a sparse GeoTIFF."""
    filled_tiles: set[TileKey] = set()
    grey_sum = 0
    options = {"dtype": "uint8", "nodata": 0, **georeference, **_WORKING_LAYOUT}
    with rasterio.open(path, "w", driver="GTiff", width=width, height=height, count=1, **options) as level:
        level.update_tags(**tags)
        for top, left, greys in pieces:
            rows, columns = greys.shape
            level.write(greys, 1, window=Window(left, top, columns, rows))
            filled_tiles.update(product(_tiles_spanned(top, rows), _tiles_spanned(left, columns)))
            grey_sum += int(greys.sum())
    return _Level(filled_tiles, grey_sum)


def _tiles_spanned(first_pixel: int, pixels: int) -> range:
    return range(first_pixel // TILE_SIDE, (first_pixel + pixels - 1) // TILE_SIDE + 1)


def _halved_tiles(path: Path, keys: set[TileKey]) -> Iterator[Piece]:
    """These tiles of a level at half their size. The four that make one tile of the next level come together."""
    with rasterio.open(path) as level:
        for row, column in sorted(keys, key=lambda key: (key[0] // 2, key[1] // 2, key)):
            greys = level.read(1, window=level.block_window(1, row, column))
            if greys.any():
                yield Piece(row * TILE_SIDE // 2, column * TILE_SIDE // 2, halved(greys))
