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
    inputs = weights.size // len(bias)
    table = np.zeros((1 + inputs, whole_blocks(len(bias))), np.float32)
    table[0, : len(bias)] = bias
    table[1:, : len(bias)] = weights.reshape(inputs, -1)
    return table.reshape(len(table), -1, BLOCK).transpose(1, 0, 2).ravel()


@step
def dense(inputs: Array, weights: Array, out: Array, floor: float) -> None:
    """Fill `out` with `max(inputs @ weights + bias, floor)`; `weights` is as `packed_weights` gives it.

    Two blocks of outputs are computed at once, so that neither waits for its own last sum. An odd block is done twice.
    """
    size, last = (1 + len(inputs)) * BLOCK, (len(out) - 1) // BLOCK
    for block in range(0, last + 1, 2):
        other = min(block + 1, last)
        at, apart = block * size, (other - block) * size
        a, b = load(weights, at, BLOCK), load(weights, at + apart, BLOCK)
        for k in range(len(inputs)):
            at += BLOCK
            a = add_product(a, load(weights, at, BLOCK), inputs, k)
            b = add_product(b, load(weights, at + apart, BLOCK), inputs, k)
        store(out, block * BLOCK, greater(a, floor))
        store(out, other * BLOCK, greater(b, floor))
