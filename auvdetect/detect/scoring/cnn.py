"""The forward pass of the convolutional network."""

from typing import Any

import numpy as np

from auvdetect.detect.scoring.dense import BLOCK, aligned, dense, packed_weights, whole_blocks
from auvdetect.jit import Struct, step
from auvdetect.jit.simd import FEW_REGISTERS, add_product, greater, load, store
from auvdetect.model import CNN
from auvdetect.model.recipe import PATCH_COLUMNS, PATCH_ROWS
from auvdetect.records import Array

# Output pixels computed together. Six vectors of sixteen sums fit the registers of AVX2 and of NEON.
PIXELS = 3 if FEW_REGISTERS else 6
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


class PackedCNN(Struct):
    """The CNN, laid out for `convolve`. Images are rows x columns x channels inside a border of zeros."""

    layers: Array  # one record of _LAYER each
    weights: Array  # flat float32: each layer's `packed_weights`, end to end
    images: Array  # flat float32: the input patch, then each layer's output


def pack(network: CNN | None) -> PackedCNN:
    """Lay out a CNN for `convolve`. Without one, there are no layers."""
    layers, weights = [], [np.zeros(0)]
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
    images = np.zeros(at + (rows + 2) * (columns + 2) * channels)
    return PackedCNN(np.array(layers, _LAYER), aligned(np.concatenate(weights)), aligned(images))


@step
def _tile(images: Array, weights: Array, layer: Any, source: int, target: int) -> None:
    """All channels of `PIXELS` neighbouring output pixels, rectified."""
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
        store(images, block, greater(a, 0.0))
        store(images, block + channels, greater(b, 0.0))
        store(images, block + 2 * channels, greater(c, 0.0))
        if PIXELS == 6:
            store(images, block + 3 * channels, greater(d, 0.0))
            store(images, block + 4 * channels, greater(e, 0.0))
            store(images, block + 5 * channels, greater(f, 0.0))


@step
def convolve(cnn: PackedCNN) -> None:
    """Run the network on the patch at the start of `cnn.images`. Every layer but the last is rectified."""
    images = cnn.images
    for i in range(len(cnn.layers)):
        layer = cnn.layers[i]
        if layer.stride == 0:
            out = images[layer.target : layer.target + layer.channels]
            floor = NO_FLOOR if i == len(cnn.layers) - 1 else 0.0
            source, weights = images[layer.source :], cnn.weights[layer.weights :]
            dense(source, layer.source_row, layer.kernel_rows, layer.run, weights, out, floor)
            continue
        for y in range(layer.rows):
            for x in range(0, layer.columns, PIXELS):
                source = layer.source + layer.stride * (y * layer.source_row + x * layer.channels_in)
                _tile(images, cnn.weights, layer, source, layer.target + y * layer.target_row + x * layer.channels)
