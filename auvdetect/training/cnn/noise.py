"""Random fields and lines for one square picture."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from auvdetect.records import Array

SIZE = 512
RANGE_M = 30.0
PIXEL_M = RANGE_M / SIZE
Y, X = (np.mgrid[:SIZE, :SIZE] * PIXEL_M).astype(np.float32)


@cache
def _stock(along: float, across: float) -> Array:
    white = np.random.default_rng([int(along * 100), int(across * 100)]).standard_normal((3 * SIZE, 3 * SIZE))
    field = np.fft.irfft2(ndimage.fourier_gaussian(np.fft.rfft2(white), (along, across), n=3 * SIZE))
    return (field / field.std()).astype(np.float32)


def field(random: Generator, sigma: float, across: float | None = None) -> Array:
    """Normal noise of unit variance, smoothed over `sigma` pixels. It is cut from a larger stock, for speed."""
    y, x = random.integers(0, 2 * SIZE, 2)
    return _stock(float(sigma), float(across or sigma))[y : y + SIZE, x : x + SIZE] * np.float32(random.choice((-1, 1)))


def wobble(random: Generator, sigma: float) -> Array:
    """The same along track only, as a column."""
    line = ndimage.gaussian_filter1d(random.standard_normal(4 * SIZE), sigma, mode="wrap")
    return (line / line.std())[:SIZE, None].astype(np.float32)


def spread(random: Generator, low: float, high: float) -> float:
    """A value that is uniform in its logarithm."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def bell(offset: Array) -> Array:
    return np.exp(-0.5 * np.minimum(offset * offset, 40))
