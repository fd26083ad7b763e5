"""A waterfall as one PNG, with marks on the objects found, missed and falsely reported."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from PIL import Image, ImageDraw, ImageFont, ImageOps

from auvdetect.errors import InputError
from auvdetect.files import PathLike, atomic_writer
from auvdetect.shore.waterfall import Waterfall

# Each kind has a shape as well as a colour, for readers who cannot tell the colours apart.
KINDS = {"found": ("#4cf08c", "found"), "missed": ("#ff5cf0", "missed"), "false": ("#58c8ff", "false alarm")}
_MAX_PIXELS = 8_000_000
# In pixels.
_STRIP_WIDTH, _MIN_SHEET_WIDTH, _FONT_SIZE = 900, 480, 15
_HEADER, _GUTTER, _RADIUS = 40, 12, 20


@dataclass(frozen=True)
class Mark:
    """`kind` is "found", "missed" or "false"."""

    side: str
    ping: int
    sample: int
    kind: str
    label: str = ""


def write_marked_png(path: PathLike, waterfall: Waterfall, marks: Iterable[Mark] = (), title: str = "") -> None:
    """Draw the waterfall in true proportion. A long one is folded into strips, read from left to right."""
    if not waterfall.tiles:
        raise InputError(f"{path}: there are no pings to draw")
    ribbon = _Ribbon(waterfall)
    for mark in marks:
        ribbon.draw_mark(mark)
    sheet = _folded(ribbon.image)
    _draw_header(sheet, title)
    with atomic_writer(path) as stream:
        sheet.save(stream, "PNG", compress_level=3)


class _Ribbon:
    """The whole waterfall as one long coloured picture, with the track down its middle."""

    def __init__(self, waterfall: Waterfall) -> None:
        tiles = waterfall.tiles
        self._waterfall = waterfall
        self._tile_tops_m = [0.0, *accumulate(tile.pings * tile.spacing_m for tile in tiles)]
        width_m, length_m = 2 * max(tile.range_m for tile in tiles), self._tile_tops_m[-1]
        self._pixels_per_m = min(_STRIP_WIDTH / width_m, math.sqrt(_MAX_PIXELS / (width_m * length_m)))

        grey = Image.new("L", (math.ceil(width_m * self._pixels_per_m), math.ceil(length_m * self._pixels_per_m)))
        track_x = grey.width // 2
        for tile, (top_m, bottom_m) in zip(tiles, pairwise(self._tile_tops_m), strict=True):
            top, bottom, near, far = (
                round(metres * self._pixels_per_m) for metres in (top_m, bottom_m, tile.start_m, tile.range_m)
            )
            side_width, height = max(far - near, 1), max(bottom - top, 1)
            image = tile.image().resize((2 * side_width, height), Image.Resampling.HAMMING)
            grey.paste(image.crop((0, 0, side_width, height)), (track_x - far, top))
            grey.paste(image.crop((side_width, 0, 2 * side_width, height)), (track_x + near, top))
        self.image = ImageOps.colorize(grey, "#000000", "#fff6dc", mid="#b9772e")

    def draw_mark(self, mark: Mark) -> None:
        index = self._waterfall.tile_index(mark.ping)
        tile = self._waterfall.tiles[index]
        outward = -1 if mark.side == "port" else 1
        x = self.image.width // 2 + outward * tile.slant_m(mark.sample) * self._pixels_per_m
        y = (self._tile_tops_m[index] + (mark.ping - tile.first_ping + 0.5) * tile.spacing_m) * self._pixels_per_m
        draw = ImageDraw.Draw(self.image)
        _draw_shape(draw, mark.kind, x, y, _RADIUS)

        # The label goes towards the nadir, clear of the shadow.
        label_x = x - outward * (_RADIUS + 8)
        anchor = "lm" if mark.side == "port" else "rm"
        colour, _ = KINDS[mark.kind]
        font = ImageFont.load_default(_FONT_SIZE)
        draw.text((label_x, y), mark.label, colour, font, anchor, stroke_width=2, stroke_fill="black")


def _folded(ribbon: Image.Image) -> Image.Image:
    """The ribbon in strips side by side, about as wide in all as they are high, under room for the header."""
    strips = max(round(math.sqrt(1.3 * ribbon.height / ribbon.width) - 0.3), 1)
    strip_height = math.ceil(ribbon.height / strips)
    sheet_width = max(strips * (ribbon.width + _GUTTER) - _GUTTER, _MIN_SHEET_WIDTH)
    sheet = Image.new("RGB", (sheet_width, strip_height + _HEADER), "#14181d")
    for strip in range(strips):
        part = ribbon.crop((0, strip * strip_height, ribbon.width, (strip + 1) * strip_height))
        sheet.paste(part, (strip * (ribbon.width + _GUTTER), _HEADER))
    return sheet


def _draw_header(sheet: Image.Image, title: str) -> None:
    """The legend, and then the title."""
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
    x = 20.0
    for kind, (_, name) in KINDS.items():
        _draw_shape(draw, kind, x, _HEADER / 2, 8)
        draw.text((x + 16, _HEADER / 2), name, "white", font, "lm")
        x += 48 + draw.textlength(name, font)
    draw.text((x + 8, _HEADER / 2), title, "#b8c2cc", font, "lm")


def _draw_shape(draw: ImageDraw.ImageDraw, kind: str, x: float, y: float, radius: float) -> None:
    colour = KINDS[kind][0]
    if kind == "found":
        draw.circle((x, y), radius, outline=colour, width=2)
    else:
        draw.regular_polygon((x, y, radius * 1.25), 4, 45 if kind == "false" else 0, outline=colour, width=2)
