"""From the colours of a waterfall picture back to its levels."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Palettes whose brightness rises and falls again, so that grey conversion would darken the strongest echoes.
_FOLDED = ("jet", "turbo", "rainbow", "gist_rainbow", "nipy_spectral", "hsv", "Spectral_r", "coolwarm", "RdYlBu_r")
_RISING = ("viridis", "inferno", "magma", "plasma", "cividis", "hot", "afmhot", "bone", "winter", "summer")
_SAMPLE_PIXELS = 4096
_TOLERANCE = 16.0


def levels_of(image: Image.Image) -> tuple[NDArray[np.uint8], str]:
    """The image's levels, and any doubt that they rise with the echo's strength.

    A known palette that folds is inverted. Anything else becomes Pillow's luma, which is right wherever each
    brightness has one colour.
    """
    luma = np.asarray(image.convert("L"))
    if image.mode in ("1", "L", "LA"):
        return luma, ""
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    step = max(1, round((luma.size / _SAMPLE_PIXELS) ** 0.5))
    size = (max(1, rgb.width // step), max(1, rgb.height // step))
    sample = rgb.resize(size, Image.Resampling.NEAREST)
    colours = np.asarray(sample, np.float32).reshape(-1, 3)
    red, green, blue = colours.T
    # Grey, copper, bronze and gold, the usual palettes, are settled without loading any.
    if np.mean((red + _TOLERANCE >= green) & (green + _TOLERANCE >= blue)) > 0.98:
        return luma, ""
    errors = {name: _nearest(colours, _palette(name))[1] for name in _RISING + _FOLDED}
    name = min(errors, key=lambda name: errors[name].mean())
    # JPEG keeps colour at half the resolution, which moves speckle well off its palette.
    exact, near = np.quantile(errors[name], 0.9) < _TOLERANCE, np.median(errors[name]) < 2 * _TOLERANCE
    scatter = _scatter(colours, np.asarray(sample.convert("L")).ravel())
    if name in _FOLDED and exact:
        return _inverted(rgb, name), ""
    if name in _FOLDED and near and scatter > 5 * _TOLERANCE:
        return _inverted(rgb, name), f"the palette is taken as {name}, but the colours match it only roughly"
    if (name in _RISING and near) or scatter < 2 * _TOLERANCE:
        return luma, ""
    return luma, "the palette is unknown and brightness may not follow the echoes"


@cache
def _palette(name: str) -> NDArray[np.float32]:
    from matplotlib import colormaps

    return colormaps[name](np.arange(256), bytes=True)[:, :3].astype(np.float32)


def _nearest(
    colours: NDArray[np.float32], palette: NDArray[np.float32]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    from scipy.spatial import KDTree

    distances, indices = KDTree(palette).query(colours)
    return indices, distances


@cache
def _levels_by_colour(name: str) -> NDArray[np.uint8]:
    """The nearest level for every colour, at six bits a channel."""
    cube = np.indices((64, 64, 64), np.float32).reshape(3, -1).T * 4 + 1.5
    return _nearest(cube, _palette(name))[0].astype(np.uint8).reshape(64, 64, 64)


def _inverted(rgb: Image.Image, name: str) -> NDArray[np.uint8]:
    red, green, blue = (np.asarray(channel) >> 2 for channel in rgb.split())
    return _levels_by_colour(name)[red, green, blue]


def _scatter(colours: NDArray[np.float32], luma: NDArray[np.uint8]) -> float:
    """How far all but a few of the colours lie from the usual one of their brightness."""
    bins = luma // 8
    usual = np.zeros((32, 3))
    for level in np.unique(bins):
        usual[level] = np.median(colours[bins == level], axis=0)
    return float(np.quantile(np.linalg.norm(colours - usual[bins], axis=1), 0.998))
