"""Pings averaged over cells of seabed, on which their statistics are taken."""

from typing import NamedTuple

import numpy as np

from auvdetect.jit import loops
from auvdetect.records import Array

# The width of the finest cell, in which the shadow of a ripple still shows.
CELL_M = 0.12
# No cell counts for more than this in its ping's mean.
MOST_SHARE = 4.0


class Shares(NamedTuple):
    """Echo power as a share of the mean at its range, and then of its ping's. A blank has the share 1."""

    values: Array  # (pings, cells) float32
    ping_m: float
    cell_m: float
    cell_samples: int


def shares_of(amplitudes: Array, ping_m: float, sample_m: float) -> Shares:
    """From (pings, samples) float32 linear amplitudes."""
    columns = samples_a_cell(sample_m)
    return Shares(as_shares(block_means(amplitudes, 1, columns, squared=True)), ping_m, columns * sample_m, columns)


def samples_a_cell(sample_m: float) -> int:
    return max(round(CELL_M / sample_m), 1)


def as_shares(power: Array) -> Array:
    """Turn (pings, cells) power into the values of `Shares`, in place."""
    return level_pings(_divided(power, power.sum(axis=0) / len(power)))


def level_pings(shares: Array) -> Array:
    """Divide each row of (pings, cells) shares by its mean, in place."""
    # A highlight would raise its ping's mean, and so make the shadow behind it seem darker than it is.
    means = np.minimum(shares, MOST_SHARE) @ np.full(shares.shape[1], 1 / max(shares.shape[1], 1), np.float32)
    return _divided(shares, means[:, None])


def _divided(power: Array, means: Array) -> Array:
    power *= 1 / np.maximum(means, 1e-30)
    if (is_blank := means < 1e-30).any():
        np.copyto(power, 1, where=is_blank)
    return power


def block_means(
    values: Array, rows: int, columns: int, *, first_column: int = 0, parity: int | None = None, squared: bool = False
) -> Array:
    """The means of blocks of a contiguous 2-D float32 array, or of its squares. Remainders are left out.

    With a `parity` of 0 or 1, only the even or the odd rows count. Both give the same shape.
    """
    row_step = 1 if parity is None else 2
    out = np.empty((len(values) // (rows * row_step), max(values.shape[1] - first_column, 0) // columns), np.float32)
    sums = np.empty(out.shape[1] * columns, np.float32)
    _average_blocks(values, parity or 0, row_step, rows, first_column, columns, squared, sums, out)
    return out


@loops
def _average_blocks(
    values: Array,
    first_row: int,
    row_step: int,
    rows: int,
    first_column: int,
    columns: int,
    squared: bool,
    sums: Array,
    out: Array,
) -> None:
    scale = np.float32(1 / (rows * columns))
    for block in range(len(out)):
        for i in range(len(sums)):
            sums[i] = 0
        for row in range(block * rows, (block + 1) * rows):
            line = values[first_row + row * row_step, first_column:]
            for i in range(len(sums)):
                sums[i] += line[i] * line[i] if squared else line[i]
        means = out[block]
        for i in range(len(means)):
            means[i] = 0
        for offset in range(columns):
            for i in range(len(means)):
                # An unsigned index spares the test for a negative one.
                means[i] += scale * sums[np.uint64(i * columns + offset)]


def median(values: Array) -> float:
    """The middle value, or the upper of the two. On a small array `np.median` takes several times as long."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])
