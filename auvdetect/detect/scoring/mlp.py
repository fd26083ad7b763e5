"""The forward pass of the explicit MLPs: the one that gives the score, and the gate before the CNN."""

import math

import numpy as np

from auvdetect.detect.scoring.dense import aligned, dense, packed_weights, whole_blocks
from auvdetect.detect.scoring.features import ALL
from auvdetect.jit import Struct, step
from auvdetect.model import Model
from auvdetect.records import Array

FINAL, GATE = range(2)

_LAYER = np.dtype([(name, np.int64) for name in ("offset", "inputs", "units")])
_INPUT = np.dtype([("feature", np.int64), ("scale", np.float64), ("offset", np.float64), ("direct", np.float64)])
_NETWORK = np.dtype([(name, np.int64) for name in ("input", "inputs", "layer", "layers", "output", "outputs")])


class PackedMLP(Struct):
    """The networks lie end to end in each array."""

    networks: Array  # FINAL, then any GATE: where its inputs, layers and output start, and how many it has
    inputs: Array  # each one's place among all features, its scaling, and its weight straight to the output
    layers: Array  # each sigmoid layer's offset in `weights`, inputs and units
    weights: Array
    output: Array  # the last layer's weights, then the intercept
    values: Array
    gate_level: float
    version: int  # of the model's format


def pack(model: Model) -> PackedMLP:
    given = zip(map(ALL.index, model.features), model.input_scale, model.input_offset, model.direct, strict=True)
    parts = [(list(given), model.hidden, [*model.output, model.intercept])]
    if gate := model.gate:
        plain = [(ALL.index(name), 1.0, 0.0, 0.0) for name in gate.features]
        parts.append((plain, ((gate.weights, gate.bias),), [*gate.output, gate.intercept]))
    networks = []
    inputs: list[tuple[float, ...]] = []
    layers: list[tuple[int, ...]] = []
    output: list[float] = []
    packed = [np.zeros(0)]
    for own_inputs, hidden, own_output in parts:
        networks.append((len(inputs), len(own_inputs), len(layers), len(hidden), len(output), len(own_output) - 1))
        inputs += own_inputs
        output += own_output
        for weights, bias in hidden:
            layers.append((sum(map(len, packed)), *weights.shape))
            packed.append(packed_weights(weights, bias))
    return PackedMLP(
        networks=np.array(networks, _NETWORK),
        inputs=np.array(inputs, _INPUT),
        layers=np.array(layers, _LAYER),
        weights=aligned(np.concatenate(packed)),
        output=np.array(output, np.float64),
        values=np.zeros((2, whole_blocks(max([len(inputs), *(units for *_, units in layers)]))), np.float32),
        gate_level=gate.level if gate else -math.inf,
        version=model.recipe.version,
    )


@step
def score(net: PackedMLP, which: int, features: Array) -> float:
    own, values = net.networks[which], net.values[0]
    total = net.output[own.output + own.outputs]
    for i in range(own.inputs):
        given = net.inputs[own.input + i]
        scaled = features[given.feature] * given.scale + given.offset
        total += scaled * given.direct
        values[i] = scaled
    for i in range(own.layers):
        layer = net.layers[own.layer + i]
        out = net.values[(i + 1) % 2, : layer.units]
        dense(values, np.int64(0), np.int64(1), layer.inputs, net.weights[layer.offset :], out, np.float64(-80.0))
        for k in range(layer.units):
            out[k] = np.float32(1) / (np.float32(1) + math.exp(-out[k]))
        values = out
    for k in range(own.outputs):
        total += values[k] * net.output[own.output + k]
    return total
