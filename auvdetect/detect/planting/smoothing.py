"""Filters in numpy alone, as the daemon does not load scipy. The first two each match a namesake in `scipy.ndimage`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from auvdetect.records import Array


def gaussian_filter1d(values: Array, sigma: float) -> Array:
    """Blur along the last axis, out to four times `sigma`, which is in elements. The ends are extended."""
    radius = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    padding = [(0, 0)] * (values.ndim - 1) + [(radius, radius)]
    windows = sliding_window_view(np.pad(values, padding, mode="edge"), len(weights), axis=-1)
    return windows @ (weights / weights.sum())


def uniform_filter(image: Array, size: tuple[int, int]) -> Array:
    """The mean of a box of odd `size` around each element of a 2-D array. The edges are mirrored."""
    padding = [(length // 2, length // 2) for length in size]
    return sliding_window_view(np.pad(image, padding, mode="symmetric"), size).mean(axis=(2, 3))


def block_means(values: Array, rows: int, columns: int) -> Array:
    """The means of blocks of this size. A remainder at the end of either axis is left out."""
    height = len(values) // rows
    width = values.shape[1] // columns
    summed = values[: height * rows, : width * columns]
    if rows > 1:
        summed = summed.reshape(height, rows, -1).sum(axis=1)
    return summed.reshape(height, width, columns) @ np.full(columns, 1 / (rows * columns), np.float32)
