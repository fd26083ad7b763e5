"""Rasters for the report's map. Each tile is placed by three of its corners."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

TILE = 512


@dataclass(frozen=True)
class OverlayTile:
    """A grey picture, clear where there is no data, and the (lon, lat) of its top left, top right and bottom left."""

    corners: tuple[tuple[float, float], ...]
    picture: bytes = field(repr=False)


def overlay_tiles(
    levels: NDArray[np.uint8], known: NDArray[np.bool_], lon_lat: Callable[[Any, Any], Any]
) -> Iterator[OverlayTile]:
    """`lon_lat(columns, rows)` places the corners of pixels. The levels are kept exactly."""
    for top in range(0, levels.shape[0], TILE):
        for left in range(0, levels.shape[1], TILE):
            window = np.s_[top : top + TILE, left : left + TILE]
            if not known[window].any():
                continue
            image = Image.fromarray(np.dstack([levels[window], known[window] * np.uint8(255)]))
            stream = io.BytesIO()
            image.save(stream, "PNG")
            lon, lat = lon_lat(left + np.array([0, image.width, 0]), top + np.array([0, 0, image.height]))
            yield OverlayTile(tuple(zip(map(float, lon), map(float, lat), strict=True)), stream.getvalue())
