"""The forward pass of the explicit MLPs: the one that gives the score, and the gate before the CNN."""

import math
from collections.abc import Sequence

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
    values: Array  # (2, widest layer) float32: scratch space for a layer's inputs and outputs
    gate_level: float
    reads_grey: bool  # whether either network has an input in the `grey` group
    version: int  # of the model's format


def pack(model: Model) -> PackedMLP:
    """Lay out a model's network, and its gate if it has one, for `score`."""
    networks: list[tuple[int, ...]] = []
    inputs: list[tuple[float, ...]] = []
    layers: list[tuple[int, ...]] = []
    output: list[float] = []
    packed = [np.zeros(0)]

    def add_network(
        own_inputs: Sequence[tuple[float, ...]], hidden: Sequence[tuple[Array, Array]], last: Array, intercept: float
    ) -> None:
        networks.append((len(inputs), len(own_inputs), len(layers), len(hidden), len(output), len(last)))
        inputs.extend(own_inputs)
        output.extend([*last, intercept])
        for weights, bias in hidden:
            layers.append((sum(map(len, packed)), *weights.shape))
            packed.append(packed_weights(weights, bias))

    places = [ALL.index(name) for name in model.features]
    scaled = list(zip(places, model.input_scale, model.input_offset, model.direct, strict=True))
    add_network(scaled, model.hidden, model.output, model.intercept)
    if gate := model.gate:
        unscaled = [(ALL.index(name), 1.0, 0.0, 0.0) for name in gate.features]
        add_network(unscaled, [(gate.weights, gate.bias)], gate.output, gate.intercept)
    return PackedMLP(
        networks=np.array(networks, _NETWORK),
        inputs=np.array(inputs, _INPUT),
        layers=np.array(layers, _LAYER),
        weights=aligned(np.concatenate(packed)),
        output=np.array(output, np.float64),
        values=np.zeros((2, whole_blocks(max([len(inputs), *(units for *_, units in layers)]))), np.float32),
        gate_level=gate.level if gate else -math.inf,
        reads_grey=any(ALL[int(place)] in model.recipe.groups["grey"] for place, *_ in inputs),
        version=model.recipe.version,
    )


@step
def score(net: PackedMLP, which: int, features: Array) -> float:
    """The output of the network `which`, FINAL or GATE. `features` is float32, in the order of `ALL`."""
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
        dense(values[: layer.inputs], net.weights[layer.offset :], out, np.float64(-80.0))
        for k in range(layer.units):
            out[k] = np.float32(1) / (np.float32(1) + math.exp(-out[k]))
        values = out
    for k in range(own.outputs):
        total += values[k] * net.output[own.output + k]
    return total
