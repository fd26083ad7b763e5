"""The forward pass of the convolutional network.

Every layer but the first reads rectified values, of which about two in three are zero, and passes over those.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from auvdetect.detect.image.rows import zeros
from auvdetect.detect.scoring.dense import BLOCK, aligned, packed_weights, whole_blocks
from auvdetect.jit import Struct, inline, step
from auvdetect.jit.simd import FEW_REGISTERS, add_product, greater, load, lowest_bit, nonzero_bits, store
from auvdetect.model import CNN
from auvdetect.model.recipe import PATCH_COLUMNS, PATCH_ROWS
from auvdetect.records import Array

# Six vectors of sixteen sums fit the registers of AVX2 and of NEON. In the first layer they hold one block of channels
# for six pixels, and in the others three blocks for two pixels.
PIXELS = 3 if FEW_REGISTERS else 6
SPARSE_BLOCKS = 3
SPARSE_PIXELS = PIXELS // SPARSE_BLOCKS
# The weights of this many inputs fit the processor's fastest cache, and a bit for each input fits one integer.
SLICE = 3 * BLOCK
NO_FLOOR = -3e38
# `source`, `weights` and `target` are offsets, and a `_row` is a row's length, all in floats. `run` is the length of
# one row of the kernel over all input channels. Rows, columns and channels are the output's.
_LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            "source", "source_row", "stride", "channels_in", "kernel_rows", "run", "weights",
            "target", "target_row", "rows", "columns", "channels",
        )
    ]
)  # fmt: skip
Layer = Any  # one record of _LAYER, inside a kernel


class PackedCNN(Struct):
    """The CNN, laid out for `convolve`. Images are rows x columns x channels inside a border of zeros."""

    layers: Array  # one record of _LAYER each
    weights: Array  # flat float32: each layer's `packed_weights`, end to end
    images: Array  # flat float32: the input patch, then each layer's output
    nonzero: Array  # flat uint16: a bit for each float of `images`, which is clear only if that is zero
    sums: Array  # flat float32: scratch space for the outputs of a layer, with no border, as they are added up


def pack(network: CNN | None) -> PackedCNN:
    """Lay out a CNN for `convolve`. Without one, there are no layers."""
    layers, weights, floats = _laid_out(network)
    nonzero = np.zeros((floats + SLICE) // BLOCK, np.uint16)
    nonzero[: whole_blocks((PATCH_ROWS + 2) * (PATCH_COLUMNS + 2) * 2) // BLOCK] = 2**BLOCK - 1  # the patch
    most_outputs = (layers["rows"] * layers["columns"] * layers["channels"]).max(initial=0)
    # `_add_slice` may load two blocks beyond the last pixel.
    sums = zeros(int(most_outputs) + 2 * BLOCK, np.float32)
    return PackedCNN(layers, weights, zeros(floats, np.float32), nonzero, sums)


@lru_cache(maxsize=4)
def _laid_out(network: CNN | None) -> tuple[Array, Array, int]:
    """The layers and the weights, which detectors share as they only read them; and the length of the images."""
    layers, weights = [], [np.zeros(0, np.float32)]
    rows, columns, channels, at = PATCH_ROWS, PATCH_COLUMNS, 2, 0
    for kernel, bias, stride in network.layers() if network else ():
        source, source_row = at, (columns + 2) * channels
        at += whole_blocks((rows + 2) * source_row)
        if stride:
            rows, columns = rows // stride, columns // stride
        else:
            # A dense layer covers the whole image, less its border.
            source, rows, columns = source + source_row + channels, 1, 1
        inputs, channels = channels, whole_blocks(len(bias))
        target_row = (columns + 2) * channels
        reading = source, source_row, stride, inputs, len(kernel), kernel.shape[1] * inputs, sum(map(len, weights))
        layers.append((*reading, at + target_row + channels, target_row, rows, columns, channels))
        weights.append(packed_weights(kernel, bias))
    floats = at + (rows + 2) * (columns + 2) * channels
    return np.array(layers, _LAYER), aligned(np.concatenate(weights)), floats


@inline
def _source(layer: Layer, y: int, x: int) -> int:
    """Where the window of an output pixel starts in `images`."""
    return layer.source + layer.stride * (y * layer.source_row + x * layer.channels_in)


@inline
def _target(layer: Layer, y: int, x: int) -> int:
    return layer.target + y * layer.target_row + x * layer.channels


@inline
def _block_weights(layer: Layer, channel: int) -> int:
    """Where the bias starts of the block of output channels from `channel`. Its weights follow."""
    return layer.weights + channel * (1 + layer.kernel_rows * layer.run)


@inline
def _put(cnn: PackedCNN, at: int, sums: Any, floor: float) -> None:
    """Store a block of outputs, raised to `floor`, and note which of them are not zero."""
    values = greater(sums, floor)
    store(cnn.images, at, values)
    cnn.nonzero[np.uint64(at // BLOCK)] = nonzero_bits(values)


@step
def _first_layer_tile(cnn: PackedCNN, layer: Layer, source: int, target: int) -> None:
    """All channels of `PIXELS` neighbouring output pixels, from every input."""
    images, weights = cnn.images, cnn.weights
    hop, at, channels = layer.stride * layer.channels_in, layer.weights, layer.channels
    for block in range(target, target + channels, BLOCK):
        a = b = c = d = e = f = load(weights, at, BLOCK)
        for row in range(layer.kernel_rows):
            begin = source + row * layer.source_row
            for k in range(begin, begin + layer.run):
                at += BLOCK
                w = load(weights, at, BLOCK)
                a, b = add_product(a, w, images, k), add_product(b, w, images, k + hop)
                c = add_product(c, w, images, k + 2 * hop)
                if PIXELS == 6:
                    d = add_product(d, w, images, k + 3 * hop)
                    e, f = add_product(e, w, images, k + 4 * hop), add_product(f, w, images, k + 5 * hop)
        at += BLOCK
        _put(cnn, block, a, 0.0)
        _put(cnn, block + channels, b, 0.0)
        _put(cnn, block + 2 * channels, c, 0.0)
        if PIXELS == 6:
            _put(cnn, block + 3 * channels, d, 0.0)
            _put(cnn, block + 4 * channels, e, 0.0)
            _put(cnn, block + 5 * channels, f, 0.0)


@inline
def _slice_bits(nonzero: Array, start: int) -> np.int64:
    """The bits of the `SLICE` floats from `start`."""
    words = nonzero[start // BLOCK :]
    return np.int64(words[0]) | np.int64(words[1]) << BLOCK | np.int64(words[2]) << 2 * BLOCK


@step
def _add_slice(cnn: PackedCNN, layer: Layer, channel: int, row: int, start: int) -> None:
    """Add the nonzero inputs in one `SLICE` of a row of the window, to `SPARSE_BLOCKS` blocks of each output pixel.

    Where there is no second pixel or block, the first is done twice.
    """
    images, sums, weights = cnn.images, cnn.sums, cnn.weights[(1 + row * layer.run + start) * BLOCK :]
    in_slice = (1 << min(SLICE, layer.run - start)) - 1
    hop = layer.stride * layer.channels_in if SPARSE_PIXELS == 2 else 0
    second, third = BLOCK if channel + BLOCK < layer.channels else 0, 2 * BLOCK
    has_third = channel + third < layer.channels
    first_weights = weights[_block_weights(layer, channel) :]
    second_weights = weights[_block_weights(layer, channel + second) :]
    third_weights = weights[_block_weights(layer, channel + third) :]
    for y in range(layer.rows):
        for x in range(0, layer.columns, SPARSE_PIXELS):
            source = _source(layer, y, x) + row * layer.source_row + start
            left = (y * layer.columns + x) * layer.channels + channel
            right = left + layer.channels if hop else left
            a, b, c = load(sums, left, BLOCK), load(sums, left + second, BLOCK), load(sums, left + third, BLOCK)
            d, e = load(sums, right, BLOCK), load(sums, right + second, BLOCK)
            f = load(sums, right + third, BLOCK)
            inputs = (_slice_bits(cnn.nonzero, source) | _slice_bits(cnn.nonzero, source + hop)) & in_slice
            while inputs:
                k = lowest_bit(inputs)
                inputs &= inputs - 1
                w = load(first_weights, k * BLOCK, BLOCK)
                a, d = add_product(a, w, images, source + k), add_product(d, w, images, source + hop + k)
                w = load(second_weights, k * BLOCK, BLOCK)
                b, e = add_product(b, w, images, source + k), add_product(e, w, images, source + hop + k)
                if has_third:
                    w = load(third_weights, k * BLOCK, BLOCK)
                    c, f = add_product(c, w, images, source + k), add_product(f, w, images, source + hop + k)
            store(sums, left, a)
            store(sums, left + second, b)
            if hop:
                store(sums, right, d)
                store(sums, right + second, e)
            if has_third:
                store(sums, left + third, c)
                if hop:
                    store(sums, right + third, f)


@step
def _later_layer(cnn: PackedCNN, layer: Layer, floor: float) -> None:
    """All channels of all output pixels, from the inputs that are not zero."""
    for channel in range(0, layer.channels, BLOCK):
        bias = load(cnn.weights, _block_weights(layer, channel), BLOCK)
        for pixel in range(layer.rows * layer.columns):
            store(cnn.sums, pixel * layer.channels + channel, bias)
    for channel in range(0, layer.channels, SPARSE_BLOCKS * BLOCK):
        for row in range(layer.kernel_rows):
            for start in range(0, layer.run, SLICE):
                _add_slice(cnn, layer, channel, row, start)
    length = layer.columns * layer.channels
    for y in range(layer.rows):
        target = _target(layer, y, 0)
        for at in range(0, length, BLOCK):
            _put(cnn, target + at, load(cnn.sums, y * length + at, BLOCK), floor)


@step
def convolve(cnn: PackedCNN) -> None:
    """Run the network on the patch at the start of `cnn.images`. Every layer but the last is rectified."""
    for i in range(len(cnn.layers)):
        layer = cnn.layers[i]
        if i > 0 or layer.stride == 0:
            _later_layer(cnn, layer, NO_FLOOR if i == len(cnn.layers) - 1 else 0.0)
            continue
        for y in range(layer.rows):
            for x in range(0, layer.columns, PIXELS):
                _first_layer_tile(cnn, layer, _source(layer, y, x), _target(layer, y, x))
