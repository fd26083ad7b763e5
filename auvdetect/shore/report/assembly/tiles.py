"""Cuts a raster into tiles for the report's map."""

import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from auvdetect.records import Array
from auvdetect.shore.report.contents import OverlayTile

TILE_PIXELS = 512


def overlay_tiles(
    levels: Array, known: Array, lon_lat: Callable[[Array, Array], tuple[Array, Array]]
) -> Iterator[OverlayTile]:
    """Lossless tiles of `levels`, (rows, columns) uint8, which are clear wherever `known`, of that shape, is false.

    `lon_lat(columns, rows)` places the corners of pixels.
    """
    for top in range(0, levels.shape[0], TILE_PIXELS):
        for left in range(0, levels.shape[1], TILE_PIXELS):
            window = np.s_[top : top + TILE_PIXELS, left : left + TILE_PIXELS]
            if not known[window].any():
                continue
            opacity = known[window] * np.uint8(255)
            image = Image.fromarray(np.dstack([levels[window], opacity]))
            png = io.BytesIO()
            image.save(png, "PNG")
            lons, lats = lon_lat(left + np.array([0, image.width, 0]), top + np.array([0, 0, image.height]))
            yield OverlayTile(tuple(zip(lons.tolist(), lats.tolist(), strict=True)), png.getvalue())
