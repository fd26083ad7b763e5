"""Forward passes: the convolutional shape filters, and the explicit MLP that gives the score."""

import math
from typing import NamedTuple

import numpy as np

from auvdetect.detect.image.rows import Array, zeros
from auvdetect.jit import step
from auvdetect.jit.simd import add_product, greater, load, store
from auvdetect.model import CNN, Model
from auvdetect.model.v1 import FEATURES, PATCH_COLUMNS, PATCH_ROWS

# Output pixels computed together. Six tiles of sixteen sums fit the registers of AVX2 and of NEON.
PIXELS = 6
LANES = 16
NO_FLOOR = -3e38
# A layer's line in `Shapes.layers`. Offsets and strides count floats.
SOURCE, SOURCE_ROW, STRIDE, CHANNELS_IN, KERNEL_ROWS, RUN, WEIGHTS, TARGET, TARGET_ROW, ROWS, COLUMNS, CHANNELS = range(
    12
)


class Shapes(NamedTuple):
    """The shape filters, laid out for `convolve`. Images are rows x columns x channels inside a border of zeros."""

    layers: Array
    weights: Array
    images: Array


class Perceptron(NamedTuple):
    inputs: Array  # the place of each input among all features
    linear: Array  # each input's scale, offset and weight straight to the output
    layers: Array  # each sigmoid layer's offset in `weights`, inputs and units
    weights: Array
    output: Array  # the last layer's weights, then the intercept
    values: Array


def _aligned(values: Array) -> Array:
    out = zeros(len(values), np.float32)
    out[:] = values
    return out


def _whole(count: int) -> int:
    return -(-count // LANES) * LANES


def _packed(weights: Array, bias: Array) -> Array:
    """For each block of `LANES` outputs: the bias, then the weights of each input."""
    table = np.vstack([bias, weights.reshape(-1, len(bias))])
    table = np.pad(table, ((0, 0), (0, _whole(len(bias)) - len(bias))))
    return table.reshape(len(table), -1, LANES).transpose(1, 0, 2).ravel()


def prepare_shapes(filters: CNN | None) -> Shapes:
    layers, weights = [], [np.zeros(0)]
    rows, columns, channels, at = PATCH_ROWS, PATCH_COLUMNS, 2, 0
    for kernel, bias, stride in filters.layers() if filters else ():
        source, source_row = at, (columns + 2) * channels
        at += _whole((rows + 2) * source_row)
        if stride:
            rows, columns = rows // stride, columns // stride
        else:
            # A dense layer covers the whole image, less its border.
            source, rows, columns = source + source_row + channels, 1, 1
        inputs, channels = channels, _whole(len(bias))
        target_row = (columns + 2) * channels
        reading = source, source_row, stride, inputs, len(kernel), kernel.shape[1] * inputs, sum(map(len, weights))
        layers.append((*reading, at + target_row + channels, target_row, rows, columns, channels))
        weights.append(_packed(kernel, bias))
    images = np.zeros(at + (rows + 2) * (columns + 2) * channels)
    return Shapes(np.array(layers, np.int64).reshape(-1, 12), _aligned(np.concatenate(weights)), _aligned(images))


def prepare_perceptron(model: Model) -> Perceptron:
    packed = [_packed(weights, bias) for weights, bias in model.hidden]
    offsets = np.cumsum([0, *map(len, packed)])
    layers = [(offset, *weights.shape) for offset, (weights, _) in zip(offsets, model.hidden, strict=False)]
    widest = max([len(model.features), *(len(bias) for _, bias in model.hidden)])
    return Perceptron(
        inputs=np.array([FEATURES.index(name) for name in model.features], np.int64),
        linear=np.array([model.input_scale, model.input_offset, model.direct], np.float64),
        layers=np.array(layers, np.int64).reshape(-1, 3),
        weights=_aligned(np.concatenate([np.zeros(0), *packed])),
        output=np.append(model.output, model.intercept).astype(np.float64),
        values=np.zeros((2, _whole(widest)), np.float32),
    )


@step
def _dense(source: Array, row_step: int, rows: int, run: int, weights: Array, out: Array, floor: float) -> None:
    """Two blocks of outputs at once, so that neither waits for its own last sum. An odd block is done twice."""
    size, last = (1 + rows * run) * LANES, (len(out) - 1) // LANES
    for block in range(0, last + 1, 2):
        other = min(block + 1, last)
        at, apart = block * size, (other - block) * size
        a, b = load(weights, at, LANES), load(weights, at + apart, LANES)
        for row in range(rows):
            for k in range(row * row_step, row * row_step + run):
                at += LANES
                a = add_product(a, load(weights, at, LANES), source, k)
                b = add_product(b, load(weights, at + apart, LANES), source, k)
        store(out, block * LANES, greater(a, floor))
        store(out, other * LANES, greater(b, floor))


@step
def _tile(images: Array, weights: Array, layer: Array, source: int, target: int) -> None:
    """All channels of `PIXELS` neighbouring output pixels, rectified."""
    hop, at, channels = layer[STRIDE] * layer[CHANNELS_IN], layer[WEIGHTS], layer[CHANNELS]
    for block in range(target, target + channels, LANES):
        a = b = c = d = e = f = load(weights, at, LANES)
        for row in range(layer[KERNEL_ROWS]):
            begin = source + row * layer[SOURCE_ROW]
            for k in range(begin, begin + layer[RUN]):
                at += LANES
                w = load(weights, at, LANES)
                a, b = add_product(a, w, images, k), add_product(b, w, images, k + hop)
                c, d = add_product(c, w, images, k + 2 * hop), add_product(d, w, images, k + 3 * hop)
                e, f = add_product(e, w, images, k + 4 * hop), add_product(f, w, images, k + 5 * hop)
        at += LANES
        store(images, block, greater(a, 0.0))
        store(images, block + channels, greater(b, 0.0))
        store(images, block + 2 * channels, greater(c, 0.0))
        store(images, block + 3 * channels, greater(d, 0.0))
        store(images, block + 4 * channels, greater(e, 0.0))
        store(images, block + 5 * channels, greater(f, 0.0))


@step
def convolve(shapes: Shapes) -> None:
    """Run the filters on the patch at the start of `shapes.images`. Every layer but the last is rectified."""
    images = shapes.images
    for i in range(len(shapes.layers)):
        layer = shapes.layers[i]
        if layer[STRIDE] == 0:
            out = images[layer[TARGET] : layer[TARGET] + layer[CHANNELS]]
            floor = NO_FLOOR if i == len(shapes.layers) - 1 else 0.0
            source, weights = images[layer[SOURCE] :], shapes.weights[layer[WEIGHTS] :]
            _dense(source, layer[SOURCE_ROW], layer[KERNEL_ROWS], layer[RUN], weights, out, floor)
            continue
        for y in range(layer[ROWS]):
            for x in range(0, layer[COLUMNS], PIXELS):
                source = layer[SOURCE] + layer[STRIDE] * (y * layer[SOURCE_ROW] + x * layer[CHANNELS_IN])
                _tile(
                    images, shapes.weights, layer, source, layer[TARGET] + y * layer[TARGET_ROW] + x * layer[CHANNELS]
                )


@step
def score(net: Perceptron, features: Array) -> float:
    total, values = net.output[-1], net.values[0]
    for i in range(len(net.inputs)):
        scaled = features[net.inputs[i]] * net.linear[0, i] + net.linear[1, i]
        total += scaled * net.linear[2, i]
        values[i] = scaled
    for i in range(len(net.layers)):
        offset, inputs, units = net.layers[i, 0], net.layers[i, 1], net.layers[i, 2]
        out = net.values[(i + 1) % 2, :units]
        _dense(values, np.int64(0), np.int64(1), inputs, net.weights[offset:], out, np.float64(-80.0))
        for k in range(units):
            out[k] = np.float32(1) / (np.float32(1) + math.exp(-out[k]))
        values = out
    for k in range(len(net.output) - 1):
        total += values[k] * net.output[k]
    return total
