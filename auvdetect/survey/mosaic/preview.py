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
from auvdetect.geometry import offset_m, wrap_deg
from auvdetect.records import Array, Coverage, Detection
from auvdetect.survey.mosaic.canvas import Canvas, PixelBox
from auvdetect.survey.mosaic.cutter import SheetCutter
from auvdetect.survey.mosaic.sheets import Sheet

MAX_SIDE = 4096
MAX_SEEN_PIXELS = 4_000_000
# A route's box is mostly empty, but a picture whose pixel is wider than the swath shows nothing.
MAX_CELL_M = 20.0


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
        self._max_bytes = max_bytes
        self._bytes = 0
        self._halvings = 0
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
        """All the sheets. Call it once the file has ended."""
        self._cutter.finish()
        return self._sheets

    def _keep(self, sheet: Sheet) -> None:
        for _ in range(self._halvings):
            sheet = sheet.coarser()
        self._sheets.append(sheet)
        self._bytes += sheet.nbytes
        if self._bytes > self._max_bytes and 2 * sheet.cell_m <= MAX_CELL_M:
            self._halvings += 1
            self._sheets = [held.coarser() for held in self._sheets]
            self._bytes = sum(held.nbytes for held in self._sheets)


def map_picture(previews: Iterable[Preview]) -> MapPicture | None:
    """One picture of all the files. None if nothing has a position, or if they lie too far apart for one picture."""
    sheets = [sheet for preview in previews for sheet in preview.sheets()]
    if not sheets:
        return None
    poses = np.concatenate([sheet.poses for sheet in sheets])
    lat = float(np.nanmin(poses["lat"]) + np.nanmax(poses["lat"])) / 2
    _, lon = sheets[0].start
    cell_m = _cell_m(sheets, offset_m(lat, lon, poses["lat"], poses["lon"]))
    if cell_m > MAX_CELL_M:
        return None

    canvas = Canvas(pyproj.CRS.from_epsg(4326), cell_m, lat, lon)
    try:
        for sheet in sheets:
            canvas.draw(sheet)
    except InputError:  # At a pole, degrees make no map.
        return None
    box = canvas.drawn_box()
    if box is None:
        return None

    width_deg, height_deg = canvas.pixel_size
    west = wrap_deg(box.left * width_deg)
    return MapPicture(
        image=_as_webp(canvas, box),
        mime="image/webp",
        west=west,
        south=-(box.top + box.height) * height_deg,
        east=west + box.width * width_deg,
        north=-box.top * height_deg,
    )


def _cell_m(sheets: list[Sheet], track: Array) -> float:
    """The finest pixel that keeps the picture within its limits. `track` is (N,) complex, east + i north in metres."""
    track_side_m = max(np.nanmax(axis_m) - np.nanmin(axis_m) for axis_m in (track.real, track.imag))
    side_m = track_side_m + 2 * max(sheet.range_m for sheet in sheets)
    seen_m2 = min(sum(sheet.greys.size * sheet.cell_m**2 for sheet in sheets), side_m**2)
    finest_m = min(sheet.cell_m for sheet in sheets)
    return float(max(side_m / MAX_SIDE, math.sqrt(seen_m2 / MAX_SEEN_PIXELS), finest_m))


def _as_webp(canvas: Canvas, box: PixelBox) -> bytes:
    greys = np.zeros((box.height, box.width), np.uint8)
    for piece in canvas.pieces():
        top, left = piece.top - box.top, piece.left - box.left
        rows, columns = piece.greys.shape
        greys[top : top + rows, left : left + columns] = piece.greys
    picture = Image.fromarray(greys)
    picture.putalpha(picture.point(lambda grey: 255 if grey else 0))
    content = io.BytesIO()
    picture.convert("RGBA").save(content, "WEBP", quality=70, method=1)
    return content.getvalue()
