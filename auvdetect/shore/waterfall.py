"""Swaths to a gain-levelled waterfall picture, in bounded memory.

The picture is a run of tiles in slant range, port on the left and the first ping at the top. A tile states the pings
and the range that it covers, so a mark keeps its place whatever resolution the tile is stored at.
"""

import bisect
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import uniform_filter, uniform_filter1d

from auvdetect.amplitude import linear
from auvdetect.geometry import offset_m
from auvdetect.records import SIDES, Swath

MAX_BYTES = 24_000_000
TILE_PINGS = 512
SIDE_COLUMNS = 640
DEFAULT_SPACING_M = 0.1
_SEABED_GREY = 115.0
# The gain glides from one tile's to the next's over this many pings.
_GLIDE_PINGS = 96
# A picture that outgrows its memory shrinks by this factor on each axis, down to this scale.
_SHRINK = 0.75
_MIN_SCALE = 0.05
# The spacing of pings is measured over this many of them, and believed only within these bounds.
_SPACING_LAG_PINGS = 64
_MIN_SPACING_M, _MAX_SPACING_M = 0.005, 2.0


@dataclass(frozen=True, kw_only=True)
class Tile:
    """Consecutive pings at one range setting, as a grey JPEG whose middle is the first sample of both sides."""

    first_ping: int
    pings: int
    samples: int
    start_m: float
    range_m: float
    spacing_m: float
    jpeg: bytes = field(repr=False)

    def image(self) -> Image.Image:
        return Image.open(io.BytesIO(self.jpeg))

    @property
    def side_columns(self) -> int:
        """The pixels that the `samples` of one side are stored in."""
        return self.image().width // 2

    def slant_m(self, sample: float) -> float:
        return self.start_m + (sample + 0.5) / self.samples * (self.range_m - self.start_m)

    def scaled(self, factor: float) -> "Tile":
        return replace(self, jpeg=_encode(self.image(), factor))

    def split_at(self, pings: Iterable[int]) -> list["Tile"]:
        """The same picture as tiles that start at those of these pings that lie within it."""
        rows = sorted({ping - self.first_ping for ping in pings if 0 < ping - self.first_ping < self.pings})
        if not rows:
            return [self]
        image, parts = self.image(), []
        pixels_a_ping = image.height / self.pings
        for start, stop in pairwise([0, *rows, self.pings]):
            top = min(round(start * pixels_a_ping), image.height - 1)
            part = image.crop((0, top, image.width, max(round(stop * pixels_a_ping), top + 1)))
            parts.append(replace(self, first_ping=self.first_ping + start, pings=stop - start, jpeg=_encode(part, 1)))
        return parts


@dataclass(frozen=True)
class Waterfall:
    tiles: tuple[Tile, ...]

    @property
    def nbytes(self) -> int:
        return sum(len(tile.jpeg) for tile in self.tiles)

    def tile_index(self, ping: int) -> int:
        """The tile that holds `ping`, or the last one before it."""
        return max(bisect.bisect_right(self.tiles, ping, key=lambda tile: tile.first_ping) - 1, 0)

    def spacing_m_at(self, ping: int) -> float:
        return self.tiles[self.tile_index(ping)].spacing_m

    def split_at(self, pings: Sequence[int]) -> "Waterfall":
        """The same picture, with a tile starting at each of these pings."""
        return Waterfall(tuple(part for tile in self.tiles for part in tile.split_at(pings)))

    def scaled(self, factor: float) -> "Waterfall":
        """The same picture at a lower resolution."""
        return Waterfall(tuple(tile.scaled(factor) for tile in self.tiles))


def make_waterfall(swaths: Iterable[Swath], max_bytes: int = MAX_BYTES) -> Waterfall:
    """The picture of one stream. Past about `max_bytes` of tiles, the whole of it drops in resolution."""
    builder = WaterfallBuilder(max_bytes)
    for swath in swaths:
        builder.push(swath)
    return builder.finish()


class WaterfallBuilder:
    """`make_waterfall` for a caller who owns the loop. It holds one tile of pings and the encoded tiles."""

    def __init__(self, max_bytes: int = MAX_BYTES, side_columns: int = SIDE_COLUMNS) -> None:
        self._side_columns = side_columns
        self._max_bytes = max_bytes
        self._tiles: list[Tile] = []
        self._bytes = 0
        self._scale = 1.0
        self._first_of_setting: Swath | None = None
        self._rows: list[NDArray[np.float32]] = []
        self._navigation: list[NDArray[np.float64]] = []
        self._first_ping = self._next_ping = 0
        self._profile: NDArray[np.float32] | None = None
        self._spacing_m = DEFAULT_SPACING_M

    def push(self, swath: Swath) -> None:
        """Pings that were seen already are ignored. A gap, or a new setting, starts a new tile."""
        start = max(self._next_ping - swath.first_ping, 0)
        if start >= swath.pings:
            return
        if self._first_of_setting is None or not _same_setting(self._first_of_setting, swath):
            self._end_tile()
            self._first_of_setting, self._profile = swath, None
        elif swath.first_ping > self._next_ping:
            self._end_tile()
        while start < swath.pings:
            if not self._rows:
                self._first_ping = swath.first_ping + start
            stop = min(swath.pings, self._first_ping + TILE_PINGS - swath.first_ping)
            self._rows.append(_binned(swath, start, stop, min(swath.samples, self._side_columns)))
            self._navigation.append(np.stack([swath.time, swath.lat, swath.lon, swath.speed_mps])[:, start:stop])
            self._next_ping, start = swath.first_ping + stop, stop
            if self._next_ping - self._first_ping == TILE_PINGS:
                self._end_tile()

    def finish(self) -> Waterfall:
        self._end_tile()
        return Waterfall(tuple(self._tiles))

    def _end_tile(self) -> None:
        setting = self._first_of_setting
        if setting is None or not self._rows:
            return
        rows = np.concatenate(self._rows)
        self._spacing_m = setting.ping_spacing_m or _spacing_m(np.hstack(self._navigation)) or self._spacing_m
        self._rows, self._navigation = [], []
        grey = self._levelled(rows)
        image = Image.fromarray(np.hstack([grey[:, 0, ::-1], grey[:, 1]]))
        # Rows much finer than the columns cost bytes and show nothing more.
        column_m = (setting.range_m - setting.start_m) / rows.shape[2]
        height = math.ceil(len(rows) * min(1.0, self._spacing_m / column_m))
        tile = Tile(
            first_ping=self._first_ping,
            pings=len(rows),
            samples=setting.samples,
            start_m=setting.start_m,
            range_m=setting.range_m,
            spacing_m=self._spacing_m,
            jpeg=_encode(image.resize((image.width, height), Image.Resampling.BOX), self._scale),
        )
        self._tiles.append(tile)
        self._bytes += len(tile.jpeg)
        if self._bytes > self._max_bytes and self._scale > _MIN_SCALE:
            self._scale *= _SHRINK
            self._tiles = [tile.scaled(_SHRINK) for tile in self._tiles]
            self._bytes = sum(len(tile.jpeg) for tile in self._tiles)

    def _levelled(self, rows: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Divide by the usual echo at each range, which glides from the last tile's so that no seam shows.

        `rows` is (pings, sides, columns) of linear echo, and the result the same shape in greys.
        """
        profile = np.quantile(rows[:: max(len(rows) // 128, 1)], 0.6, axis=0).astype(np.float32)
        profile = uniform_filter1d(profile, max(rows.shape[2] // 32, 1), axis=1, mode="nearest")
        # The water column is weaker than the seabed beyond it, and should stay dark.
        profile = np.maximum(profile, 0.6 * np.maximum.accumulate(profile[:, ::-1], axis=1)[:, ::-1])
        profile = np.maximum(profile, 0.002 * profile.max(axis=1, keepdims=True))

        last = profile if self._profile is None else np.where(self._profile > 0, self._profile, profile)
        glide = np.minimum(np.arange(1, len(rows) + 1, dtype=np.float32) / _GLIDE_PINGS, 1)[:, None, None]
        gain = last * (1 - glide) + profile * glide
        self._profile = gain[-1]
        # Where most pings are blank there is no usual echo, but the few others must still show.
        gain = np.where(gain > 0, gain, np.maximum(rows.mean(axis=2, keepdims=True), np.float32(1e-30)))

        ratio = np.minimum(rows, 16 * gain) / gain
        ratio /= _local_level(ratio)
        grey = _SEABED_GREY * ratio**0.75
        return np.minimum(grey, 255).astype(np.uint8)


def _local_level(ratio: NDArray[np.float32]) -> NDArray[np.float32]:
    """The broad swell in brightness that a change of altitude leaves. Water and shadow do not count towards it.

    `ratio` is (pings, sides, columns) of echo over the usual echo, and the result has the same shape.
    """
    lit = (ratio > 0.15).astype(np.float32)
    window = (96, 1, max(ratio.shape[2] // 4, 1))
    level = (uniform_filter(np.minimum(ratio, 5) * lit, window) + 0.02) / (uniform_filter(lit, window) + 0.02)
    return np.clip(level, 0.4, 4) ** 0.8


def _same_setting(a: Swath, b: Swath) -> bool:
    same_range = abs(a.range_m - b.range_m) + abs(a.start_m - b.start_m) <= 0.002 * a.range_m
    return same_range and (a.samples, a.amplitude, a.dtype) == (b.samples, b.amplitude, b.dtype)


def _binned(swath: Swath, start: int, stop: int, columns: int) -> NDArray[np.float32]:
    """(pings, sides, columns) of mean linear echo. A missing side is zero."""
    rows = np.zeros((stop - start, 2, columns), np.float32)
    for index, side in enumerate(SIDES):
        echoes: NDArray[Any] | None = getattr(swath, side)
        if echoes is not None:
            values = linear(echoes[start:stop], swath.amplitude).astype(np.float32)
            if swath.dtype == "f4":
                values = np.clip(np.nan_to_num(values, posinf=0.0), 0, 1e30)
            rows[:, index] = np.asarray(Image.fromarray(values).resize((columns, len(rows)), Image.Resampling.BOX))
    return rows


def _spacing_m(navigation: NDArray[np.float64]) -> float | None:
    """Metres a ping, good enough to keep shapes in proportion: from the fixes, else from speed and time.

    `navigation` is (4, pings): time in seconds, latitude, longitude, and speed in m/s.
    """
    time, lat, lon, speed_mps = np.where(np.isfinite(navigation), navigation, np.nan)
    lag = max(min(len(time) // 2, _SPACING_LAG_PINGS), 1)
    # Loggers write 0, 0 for no fix.
    lat = np.where((lat == 0) & (lon == 0), np.nan, lat)
    by_fixes_m = np.abs(offset_m(lat[:-lag], lon[:-lag], lat[lag:], lon[lag:]))
    by_speed_m = (time[lag:] - time[:-lag]) * speed_mps[lag:]
    for distances_m in (by_fixes_m, by_speed_m):
        known_m = distances_m[np.isfinite(distances_m)]
        if len(known_m) >= 8:
            spacing_m = float(np.median(known_m)) / lag
            if _MIN_SPACING_M <= spacing_m <= _MAX_SPACING_M:
                return spacing_m
    return None


def _encode(image: Image.Image, scale: float) -> bytes:
    if scale != 1:
        size = 2 * math.ceil(image.width * scale / 2), math.ceil(image.height * scale)
        image = image.resize(size, Image.Resampling.HAMMING)
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=60, optimize=True)
    return stream.getvalue()
