"""A waterfall as one PNG, with marks on the objects found, missed and falsely reported."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from PIL import Image, ImageDraw, ImageFont, ImageOps

from auvdetect.errors import InputError
from auvdetect.files import PathLike, atomic_writer
from auvdetect.shore.waterfall import Waterfall

# Each kind has a shape as well as a colour, for readers who cannot tell the colours apart.
KINDS = {"found": ("#4cf08c", "found"), "missed": ("#ff5cf0", "missed"), "false": ("#58c8ff", "false alarm")}
_MAX_PIXELS = 8_000_000
_STRIP_WIDTH = 900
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
    tiles = waterfall.tiles
    if not tiles:
        raise InputError(f"{path}: there are no pings to draw")
    reach_m = max(tile.range_m for tile in tiles)
    tops_m = [0.0, *accumulate(tile.pings * tile.spacing_m for tile in tiles)]
    scale = min(_STRIP_WIDTH / (2 * reach_m), math.sqrt(_MAX_PIXELS / (2 * reach_m * tops_m[-1])))
    width, length = math.ceil(2 * reach_m * scale), math.ceil(tops_m[-1] * scale)

    ribbon = Image.new("L", (width, length))
    for tile, top_m, end_m in zip(tiles, tops_m, tops_m[1:], strict=False):
        top, near, far = round(top_m * scale), round(tile.start_m * scale), round(tile.range_m * scale)
        half, height = max(far - near, 1), max(round(end_m * scale) - top, 1)
        image = tile.image().resize((2 * half, height), Image.Resampling.HAMMING)
        ribbon.paste(image.crop((0, 0, half, height)), (width // 2 - far, top))
        ribbon.paste(image.crop((half, 0, 2 * half, height)), (width // 2 + near, top))
    ribbon = ImageOps.colorize(ribbon, "#000000", "#fff6dc", mid="#b9772e")

    font, draw = ImageFont.load_default(15), ImageDraw.Draw(ribbon)
    for mark in marks:
        index = waterfall.tile_index(mark.ping)
        tile = tiles[index]
        x = width // 2 + tile.slant_m(mark.sample) * scale * (-1 if mark.side == "port" else 1)
        y = (tops_m[index] + (mark.ping - tile.first_ping + 0.5) * tile.spacing_m) * scale
        _draw_shape(draw, mark.kind, x, y, _RADIUS)
        # The label goes towards the nadir, clear of the shadow.
        dx, anchor = (_RADIUS + 8, "lm") if mark.side == "port" else (-_RADIUS - 8, "rm")
        draw.text((x + dx, y), mark.label, KINDS[mark.kind][0], font, anchor, stroke_width=2, stroke_fill="black")

    strips = max(round(math.sqrt(1.3 * length / width) - 0.3), 1)
    height = math.ceil(length / strips)
    sheet = Image.new("RGB", (max(strips * (width + _GUTTER) - _GUTTER, 480), height + _HEADER), "#14181d")
    for strip in range(strips):
        part = ribbon.crop((0, strip * height, width, (strip + 1) * height))
        sheet.paste(part, (strip * (width + _GUTTER), _HEADER))
    draw, x = ImageDraw.Draw(sheet), 20
    for kind, (_, name) in KINDS.items():
        _draw_shape(draw, kind, x, _HEADER / 2, 8)
        draw.text((x + 16, _HEADER / 2), name, "white", font, "lm")
        x += 48 + draw.textlength(name, font)
    draw.text((x + 8, _HEADER / 2), title, "#b8c2cc", font, "lm")
    with atomic_writer(path) as stream:
        sheet.save(stream, "PNG", compress_level=3)


def _draw_shape(draw: ImageDraw.ImageDraw, kind: str, x: float, y: float, radius: float) -> None:
    colour = KINDS[kind][0]
    if kind == "found":
        draw.circle((x, y), radius, outline=colour, width=2)
    else:
        draw.regular_polygon((x, y, radius * 1.25), 4, 45 if kind == "false" else 0, outline=colour, width=2)
