"""A small mosaic for the report's map, gathered during the report's own pass over the logs."""

import io
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyproj
from PIL import Image

from auvdetect.detect.outlets import RowBlock
from auvdetect.errors import InputError
from auvdetect.geometry import EQUATOR_M
from auvdetect.records import Coverage, Detection
from auvdetect.survey.mosaic.canvas import Canvas
from auvdetect.survey.mosaic.sheets import Sheet, SheetCutter

MAX_SIDE = 4096
MAX_SEEN_PIXELS = 4_000_000
# A route's box is mostly empty, but a picture whose pixel is wider than the swath shows nothing.
COARSEST_M = 20.0


@dataclass(frozen=True)
class MapPicture:
    """North up, linear in longitude and latitude, and transparent where nothing was seen. `east` may exceed 180."""

    image: bytes
    mime: str
    west: float
    south: float
    east: float
    north: float


class Preview:
    """The sheets of one file, made coarser whenever they outgrow `max_bytes`. Give `add_rows` to the `rows` outlet."""

    def __init__(self, max_bytes: int = 30_000_000) -> None:
        self._max_bytes, self._bytes, self._halvings = max_bytes, 0, 0
        self._sheets: list[Sheet] = []
        self._cutter = SheetCutter(self._keep)

    def add_rows(self, block: RowBlock) -> None:
        self._cutter.add_rows(block)

    def add_detection(self, detection: Detection, weak: bool = False) -> None:
        """Optional: it keeps seams off the object."""
        self._cutter.add_detection(detection, weak)

    def add_coverage(self, record: Coverage) -> None:
        """Optional: it blanks seabed that shows only noise."""
        self._cutter.add_coverage(record)

    def sheets(self) -> list[Sheet]:
        self._cutter.finish()
        return self._sheets

    def _keep(self, sheet: Sheet) -> None:
        for _ in range(self._halvings):
            sheet = sheet.coarser()
        self._sheets.append(sheet)
        self._bytes += sheet.nbytes
        if self._bytes > self._max_bytes and 2 * sheet.cell_m <= COARSEST_M:
            self._sheets, self._halvings = [held.coarser() for held in self._sheets], self._halvings + 1
            self._bytes = sum(held.nbytes for held in self._sheets)


def map_picture(previews: Iterable[Preview]) -> MapPicture | None:
    """None if nothing has a position, or if the files lie too far apart for one picture."""
    sheets = [sheet for preview in previews for sheet in preview.sheets()]
    if not sheets:
        return None
    lat, lon = (np.concatenate([sheet.knots[name] for sheet in sheets]) for name in ("lat", "lon"))
    middle = float(np.nanmin(lat) + np.nanmax(lat)) / 2, sheets[0].place[1]
    east = ((lon - middle[1] + 180) % 360 - 180) * math.cos(math.radians(middle[0]))
    span_m = EQUATOR_M * math.radians(max(np.nanmax(values) - np.nanmin(values) for values in (east, lat)))
    span_m += 2 * max(sheet.range_m for sheet in sheets)
    seen_m2 = min(sum(sheet.greys.size * sheet.cell_m**2 for sheet in sheets), span_m**2)
    cell_m = max(span_m / MAX_SIDE, math.sqrt(seen_m2 / MAX_SEEN_PIXELS), min(sheet.cell_m for sheet in sheets))
    if cell_m > COARSEST_M:
        return None
    canvas = Canvas(pyproj.CRS.from_epsg(4326), cell_m, *middle)
    try:
        for sheet in sheets:
            canvas.draw(sheet)
    except InputError:  # At a pole, degrees make no map.
        return None
    if (window := canvas.window()) is None:
        return None
    top, left, height, width = window
    greys = np.zeros((height, width), np.uint8)
    for row, column, seen in canvas.tiles():
        greys[row - top :, column - left :][: len(seen), : seen.shape[1]] = seen
    picture, content = Image.fromarray(greys), io.BytesIO()
    picture.putalpha(picture.point([0] + [255] * 255))
    picture.convert("RGBA").save(content, "WEBP", quality=70, method=1)
    across, down = canvas.cell
    west = (left * across + 180) % 360 - 180
    return MapPicture(
        content.getvalue(), "image/webp", west, -(top + height) * down, west + width * across, -top * down
    )
