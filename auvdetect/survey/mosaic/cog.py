"""A canvas as a cloud-optimised GeoTIFF.

A route survey sees a thin strip of its bounding box. GDAL would build overviews by reading the whole box, so they are
built here from the tiles that were seen. Its last copy still looks at every empty tile, but far more briefly.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.transform import Affine
from rasterio.windows import Window

from auvdetect.survey.mosaic.canvas import TILE, Canvas, Key
from auvdetect.survey.mosaic.sheets import Greys, halved

CACHE_MIB = 32
# Readers other than GDAL may refuse a file that leaves out its empty tiles, so only a large one does.
SPARSE_PIXELS = 2**28


def write_cog(canvas: Canvas, window: tuple[int, int, int, int], path: Path, tags: dict[str, str]) -> None:
    """Write `path`, with working files beside it."""
    top, left, height, width = window
    across, down = canvas.cell
    transform = Affine(across, 0, left * across, 0, -down, -top * down)
    base = level = path.with_name("levels.tif")
    with rasterio.Env(GDAL_CACHEMAX=CACHE_MIB << 20, CHECK_DISK_FREE_SPACE=False):
        pieces = ((row - top, column - left, greys) for row, column, greys in canvas.tiles())
        place = {"crs": canvas.crs.to_wkt(), "transform": transform}
        blocks = _write_level(level, height, width, place, pieces, tags)
        while max(height, width) > TILE:
            # GDAL takes NAME.ovr for the overview of NAME, and so on down.
            finer, level = level, level.with_name(level.name + ".ovr")
            height, width = -(-height // 2), -(-width // 2)
            blocks = _write_level(level, height, width, place, _halved_blocks(finer, blocks), {})
        options = {"COMPRESS": "DEFLATE", "LEVEL": 1, "BIGTIFF": "IF_SAFER", "BLOCKSIZE": TILE}
        rasterio.shutil.copy(base, path, driver="COG", SPARSE_OK=window[2] * window[3] > SPARSE_PIXELS, **options)


def _write_level(
    path: Path,
    height: int,
    width: int,
    place: dict[str, Any],
    pieces: Iterable[tuple[int, int, Greys]],
    tags: dict[str, str],
) -> set[Key]:
    """Gives the blocks that hold something."""
    blocks: set[Key] = set()
    layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "sparse_ok": True, "bigtiff": "YES"}
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint8", nodata=0, **place, **layout) as level:
        level.update_tags(**tags)
        for row, column, greys in pieces:
            rows, columns = greys.shape
            level.write(greys, 1, window=Window(column, row, columns, rows))
            spans = (range(at // TILE, (at + size - 1) // TILE + 1) for at, size in ((row, rows), (column, columns)))
            blocks.update(product(*spans))  # type: ignore[arg-type]
    return blocks


def _halved_blocks(path: Path, blocks: set[Key]) -> Iterator[tuple[int, int, Greys]]:
    with rasterio.open(path) as level:
        for row, column in sorted(blocks, key=lambda key: (key[0] // 2, key[1] // 2, key)):
            greys = level.read(1, window=level.block_window(1, row, column))
            if greys.any():
                yield row * TILE // 2, column * TILE // 2, halved(greys)
