"""A fully connected layer, and the layout of weights that it and the convolutions read."""

import numpy as np

from auvdetect.detect.image.rows import zeros
from auvdetect.jit import step
from auvdetect.jit.simd import add_product, greater, load, store
from auvdetect.records import Array

# Outputs are computed this many at a time, as one SIMD vector.
BLOCK = 16


def aligned(values: Array) -> Array:
    """A float32 copy that starts on a cache line."""
    out = zeros(len(values), np.float32)
    out[:] = values
    return out


def whole_blocks(count: int) -> int:
    """`count`, rounded up to a multiple of `BLOCK`."""
    return -(-count // BLOCK) * BLOCK


def packed_weights(weights: Array, bias: Array) -> Array:
    """For each block of `BLOCK` outputs: the bias, then the weights of each input."""
    table = np.vstack([bias, weights.reshape(-1, len(bias))])
    table = np.pad(table, ((0, 0), (0, whole_blocks(len(bias)) - len(bias))))
    return table.reshape(len(table), -1, BLOCK).transpose(1, 0, 2).ravel()


@step
def dense(source: Array, row_step: int, rows: int, run: int, weights: Array, out: Array, floor: float) -> None:
    """Fill `out` with `max(inputs @ weights + bias, floor)`; `weights` is as `packed_weights` gives it.

    The inputs are `rows` runs of `run` floats in `source`, which start `row_step` apart. Two blocks of outputs are
    computed at once, so that neither waits for its own last sum. An odd block is done twice.
    """
    size, last = (1 + rows * run) * BLOCK, (len(out) - 1) // BLOCK
    for block in range(0, last + 1, 2):
        other = min(block + 1, last)
        at, apart = block * size, (other - block) * size
        a, b = load(weights, at, BLOCK), load(weights, at + apart, BLOCK)
        for row in range(rows):
            for k in range(row * row_step, row * row_step + run):
                at += BLOCK
                a = add_product(a, load(weights, at, BLOCK), source, k)
                b = add_product(b, load(weights, at + apart, BLOCK), source, k)
        store(out, block * BLOCK, greater(a, floor))
        store(out, other * BLOCK, greater(b, floor))
