"""The forward pass of the explicit MLP, which gives the score."""

import math
from typing import NamedTuple

import numpy as np

from auvdetect.detect.image.rows import Array
from auvdetect.detect.scoring.dense import aligned, dense, packed_weights, whole_blocks
from auvdetect.jit import step
from auvdetect.model import Model
from auvdetect.model.v1 import FEATURES

_LAYER = np.dtype([(name, np.int64) for name in ("offset", "inputs", "units")])
_INPUT = np.dtype([("feature", np.int64), ("scale", np.float64), ("offset", np.float64), ("direct", np.float64)])


class PackedMLP(NamedTuple):
    inputs: Array  # each one's place among all features, its scaling, and its weight straight to the output
    layers: Array  # each sigmoid layer's offset in `weights`, inputs and units
    weights: Array
    output: Array  # the last layer's weights, then the intercept
    values: Array
    version: int  # of the model's format


def pack(model: Model) -> PackedMLP:
    packed = [packed_weights(weights, bias) for weights, bias in model.hidden]
    offsets = np.cumsum([0, *map(len, packed)])
    layers = [(offset, *weights.shape) for offset, (weights, _) in zip(offsets, model.hidden, strict=False)]
    widest = max([len(model.features), *(len(bias) for _, bias in model.hidden)])
    places = map(FEATURES.index, model.features)
    return PackedMLP(
        inputs=np.array(list(zip(places, model.input_scale, model.input_offset, model.direct, strict=True)), _INPUT),
        layers=np.array(layers, _LAYER),
        weights=aligned(np.concatenate([np.zeros(0), *packed])),
        output=np.append(model.output, model.intercept).astype(np.float64),
        values=np.zeros((2, whole_blocks(widest)), np.float32),
        version=model.recipe.version,
    )


@step
def score(net: PackedMLP, features: Array) -> float:
    total, values = net.output[-1], net.values[0]
    for i in range(len(net.inputs)):
        given = net.inputs[i]
        scaled = features[given.feature] * given.scale + given.offset
        total += scaled * given.direct
        values[i] = scaled
    for i in range(len(net.layers)):
        offset, inputs, units = net.layers[i].offset, net.layers[i].inputs, net.layers[i].units
        out = net.values[(i + 1) % 2, :units]
        dense(values, np.int64(0), np.int64(1), inputs, net.weights[offset:], out, np.float64(-80.0))
        for k in range(units):
            out[k] = np.float32(1) / (np.float32(1) + math.exp(-out[k]))
        values = out
    for k in range(len(net.output) - 1):
        total += values[k] * net.output[k]
    return total
