"""Waterfall images: a row is a ping, and port lies to the left of nadir, which is in the middle or at one edge."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats.decibels import Restorer, recognise
from auvdetect.formats.folders import content_of, head_of
from auvdetect.formats.nadir import nadir_of
from auvdetect.formats.options import ReadOptions
from auvdetect.formats.palettes import levels_of
from auvdetect.records import MAX_SAMPLES, SIDES, Swath

MAX_PIXELS = 160_000_000
MIN_WIDTH = 32
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_GEO_KEYS = 34735
_PLAIN = ReadOptions()
_NADIRS = {None: "middle", "port": "right", "starboard": "left"}
# A sonar pings about as soon as the farthest echo is back, so its range and its ping spacing together imply a speed.
_SOUND_SPEED_MPS = 1500.0
_SLOWEST_SURVEY_MPS, _FASTEST_SURVEY_MPS = 0.7, 3.0


@contextmanager
def open_image(path: PathLike) -> Iterator[Image.Image]:
    """The image with its pixels not yet decoded. A fault while it is open becomes an `InputError`."""
    content = content_of(head_of(path))
    if content == "TIFF image" and is_geotiff(path):
        raise InputError(f"{path}: a GeoTIFF is a map and not a waterfall; give the log that it was made from")
    too_large = f"{path}: the image has more than {MAX_PIXELS:,} pixels; cut it along the track"
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise InputError(too_large)
                yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except UnidentifiedImageError:
        if content.endswith("image"):
            raise InputError(f"{path}: the {content} is damaged or of an unsupported kind") from None
        raise InputError(f"{path}: not a PNG, JPEG, TIFF or BMP image{content and f' but a {content}'}") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        raise InputError(f"{path}: the image is damaged: {error}") from None


def is_geotiff(path: PathLike) -> bool:
    """Only the tags are read, so the map may be of any size and pixel type."""
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            head = file.read(16)
            tags = TiffImagePlugin.ImageFileDirectory_v2(head if head[2] == 43 else head[:8])  # 43 marks a BigTIFF.
            file.seek(tags.next)
            tags.load(file)
            return _GEO_KEYS in tags
    except Exception:  # Whatever is wrong with it is named when it is opened as an image.
        return False


def size_of(path: PathLike) -> tuple[int, int]:
    """(width, height) in pixels."""
    with open_image(path) as image:
        return image.size


def load_grey(path: PathLike) -> NDArray[Any]:
    """The image as one level a pixel: uint8, or uint16 for 16 bits, or float32 for a 32-bit TIFF."""
    with open_image(path) as image:
        if not MIN_WIDTH <= image.width <= 2 * MAX_SAMPLES:
            raise InputError(
                f"{path}: the image is {image.width} pixels wide; a waterfall has {MIN_WIDTH} to {2 * MAX_SAMPLES}"
            )
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            warnings.warn(f"{path}: only the first page of the TIFF is read", InputWarning, stacklevel=2)
        if image.mode.startswith("I;16"):
            return np.asarray(image).astype(np.uint16, copy=False)
        if image.mode in ("I", "F"):
            return np.asarray(image, np.float32)
        levels, doubt = levels_of(image)
    if doubt:
        warnings.warn(f"{path}: {doubt}; export the image as grey", InputWarning, stacklevel=2)
    return levels


class WaterfallImage:
    """An image file, decoded when it is opened."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        grey = load_grey(path)
        if options.invert:
            grey = ~grey if grey.dtype.kind == "u" else np.nanmax(grey) - grey
        if options.geometry != "ground" and (doubt := _doubt_of(grey, options)):
            warnings.warn(f"{path}: {doubt}", InputWarning, stacklevel=2)
        self.path, self.offset = path, 0
        self._options, self._width, self._bytes = options, grey.shape[1], os.path.getsize(path)
        self._whole = _swath_of(grey, path, options)
        self._whole.assumed_scale = not _is_scale_believable(self._whole, options)
        if not options.amplitude and self._whole.amplitude == "linear":
            self._whole = _with_decibels_recognised(self._whole)

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        pings = self._whole.pings
        for start in range(0, pings, swath_pings):
            self.offset = self._bytes * min(pings, start + swath_pings) // pings
            yield self._whole.part(start, start + swath_pings)

    def pixel_of(self, side: str, ping: int, sample: int) -> tuple[int, int]:
        return pixel_of(side, ping, sample, self._width, self._options)

    def facts(self) -> dict[str, Any]:
        with open_image(self.path) as image:
            return {"format": image.format, "width": image.width, "height": image.height, "mode": image.mode}


def _is_scale_believable(image: Swath, options: ReadOptions) -> bool:
    """Whether the user gave the range and the ping spacing, or gave one that agrees with the default for the other."""
    missing = options.missing_scale_flags()
    if len(missing) != 1:
        return not missing
    assert image.ping_spacing_m is not None
    speed_mps = image.ping_spacing_m * _SOUND_SPEED_MPS / (2 * image.range_m)
    if options.ping_spacing_m is None:
        # Square pixels also imply a high speed in an image that was merely scaled down.
        return speed_mps >= _SLOWEST_SURVEY_MPS
    return _SLOWEST_SURVEY_MPS <= speed_mps <= _FASTEST_SURVEY_MPS


def _with_decibels_recognised(image: Swath) -> Swath:
    sides = {name: rows for name in SIDES if (rows := getattr(image, name)) is not None}
    if (decibels := recognise(list(sides.values()))) is None:
        return image
    warnings.warn(f"{image.stream}: {decibels}", InputWarning, stacklevel=3)
    return image.replace(amplitude="log", **{name: Restorer(decibels).restored(rows) for name, rows in sides.items()})


def _doubt_of(grey: NDArray[Any], options: ReadOptions) -> str | None:
    """What the water column says against the way the image is read."""
    if not options.invert and _water_is_white(grey, options.side):
        return "the water column is white; if shadows are white too, give --invert"
    nadir = nadir_of(grey)
    if nadir is None or nadir == _NADIRS[options.side]:
        return None
    if nadir == "middle":
        return "the image looks two-sided, with its water column in the middle; leave out --side"
    side = "port" if nadir == "right" else "starboard"
    return f"the image looks one-sided, with its water column at the {nadir} edge; give --side {side}"


def _water_is_white(grey: NDArray[Any], side: str | None) -> bool:
    if grey.dtype != np.uint8:
        return False
    rows, width = grey[:: max(1, len(grey) // 32)], grey.shape[1]
    start = {None: 46, "port": 92, "starboard": 0}[side]
    water = np.median(rows[:, width * start // 100 : width * (start + 8) // 100])
    return bool(water > max(215, np.median(rows) + 15))


def swaths_of_image(
    grey: NDArray[Any], stream: str, range_m: float = 30.0, swath_pings: int = 32, options: ReadOptions | None = None
) -> Iterator[Swath]:
    """An image in memory as swaths. The middle column of an odd width belongs to neither side.

    `options`, where given, take the place of `range_m`.
    """
    whole = _swath_of(grey, stream, options or ReadOptions(range_m=range_m))
    return (whole.part(start, start + swath_pings) for start in range(0, whole.pings, swath_pings))


def _swath_of(grey: NDArray[Any], stream: str, options: ReadOptions) -> Swath:
    left, right = _widths(grey.shape[1], options)
    if max(left, right) > MAX_SAMPLES:
        raise InputError(f"{stream}: the image is {grey.shape[1]} pixels wide; one side has at most {MAX_SAMPLES}")
    spacing_m = options.ping_spacing_m or options.range_m / max(left, right)
    if not 0.001 <= spacing_m <= 5.0:
        raise InputError(f"{stream}: square pixels would be {spacing_m:g} m long; give --range-m or --ping-spacing-m")
    halves = [grey[:, :left][:, ::-1] if left else None, grey[:, -right:] if right else None]
    return Swath(
        stream=stream,
        port=halves[options.swap_sides],
        starboard=halves[not options.swap_sides],
        range_m=options.range_m,
        ping_spacing_m=spacing_m,
        amplitude=options.amplitude or ("display" if grey.dtype == np.uint8 else "linear"),
        geometry=options.geometry or "slant",
    )


def _widths(width: int, options: ReadOptions) -> tuple[int, int]:
    """How many columns lie to the left of nadir, and to the right."""
    return {None: (width // 2, width // 2), "port": (width, 0), "starboard": (0, width)}[options.side]


def pixel_of(side: str, ping: int, sample: int, width: int, options: ReadOptions = _PLAIN) -> tuple[int, int]:
    """The (x, y) in an image `width` pixels wide of a sample counted from nadir."""
    left, right = _widths(width, options)
    return (left - 1 - sample if (side == "port") != options.swap_sides else width - right + sample), ping


def place_of(x: float, y: float, width: int, options: ReadOptions = _PLAIN) -> tuple[str, int, int]:
    """The side, ping and sample at a point in pixels: the reverse of `pixel_of`."""
    left, right = _widths(width, options)
    across = x - (width + left - right) / 2
    on_right = bool(right) and (across >= 0 or not left)
    sample = int(x) - (width - right) if on_right else left - 1 - int(x)
    return SIDES[on_right != options.swap_sides], int(y), max(0, sample)
