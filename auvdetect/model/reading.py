"""From a model file's arrays to a `Model`. Each function raises `ValueError` where the arrays do not fit together.

The kernels check no bounds, so every shape is proved here.
"""

import numpy as np

from auvdetect.model.archive import Arrays, json_object, numbers
from auvdetect.model.recipe import CNN_CLASSES, CNN_CODES, PATCH_COLUMNS, PATCH_ROWS
from auvdetect.model.weights import CNN, Gate, Model, Recipe
from auvdetect.records import Array

MAX_CNN_LAYERS = 16
# The convolution kernel computes 16 channels of up to 6 neighbouring pixels at once.
CNN_CHANNELS, CNN_PIXELS = range(16, 257, 16), 6


def read_model(recipe: Recipe, arrays: Arrays) -> Model:
    """The model in a file whose format version has this recipe."""
    stored = json_object(arrays, "recipe")
    if stored.get("geometry") != recipe.geometry:
        raise ValueError("its grid or windows are not those of its format version")
    names = _feature_names(stored.get("features"), recipe.features, "it names unknown features")
    scale, offset, direct = numbers(arrays, "inputs", 3, len(names))

    hidden: list[tuple[Array, Array]] = []
    inputs = len(names)
    while (key := f"hidden_{len(hidden)}") in arrays:
        weights, bias = _read_layer(arrays, key, inputs)
        hidden.append((weights, bias))
        inputs = len(bias)
    # A weight for each unit of the last hidden layer, then the intercept.
    output = numbers(arrays, "output", inputs + 1 if hidden else 1)

    uses_cnn = any(name in recipe.cnn_features for name in names)
    has_gate = recipe.allows_gate and "gate" in stored
    return Model(
        recipe=recipe,
        features=names,
        input_scale=scale,
        input_offset=offset,
        hidden=tuple(hidden),
        output=output[:-1],
        direct=direct,
        intercept=float(output[-1]),
        threshold=float(numbers(arrays, "threshold")),
        cnn=read_cnn(arrays) if uses_cnn else None,
        gate=_read_gate(recipe, arrays, stored["gate"]) if has_gate else None,
        provenance=json_object(arrays, "provenance"),
        frames=numbers(arrays, "frames", None, 16).astype(np.uint8),
    )


def read_cnn(arrays: Arrays) -> CNN:
    """The CNN in the arrays whose names begin with `shape_`."""
    strides = numbers(arrays, "shape_strides", None).tolist()
    if arrays["shape_strides"].dtype.kind == "f" or len(strides) > MAX_CNN_LAYERS or strides[-2:] != [0, 0]:
        raise ValueError("the CNN must end in two dense layers")
    # The last two layers give the code, and the log odds of the seabed and of each class.
    allowed_channels = [*[CNN_CHANNELS] * (len(strides) - 2), [CNN_CODES], [1 + len(CNN_CLASSES)]]
    rows, columns, channels = PATCH_ROWS, PATCH_COLUMNS, 2
    for i, stride in enumerate(strides):
        kernel = numbers(arrays, f"shape_kernel_{i}", None, None, channels, None)
        window, channels = kernel.shape[:2], kernel.shape[3]
        numbers(arrays, f"shape_affine_{i}", 2, channels)
        if stride in (1, 2):
            fits = window in ((3, 3), (2 + stride, 2 + stride)) and columns % (CNN_PIXELS * stride) == 0
            rows, columns = rows // stride, columns // stride
        else:
            fits = stride == 0 and window == (rows, columns)
            rows = columns = 1
        if not fits or channels not in allowed_channels[i]:
            raise ValueError(f"layer {i} of the CNN does not fit")
    return CNN({name: array for name, array in arrays.items() if name.startswith("shape_")})


def _read_gate(recipe: Recipe, arrays: Arrays, stored_names: object) -> Gate:
    allowed = tuple(name for name in recipe.features if name not in recipe.cnn_features)
    names = _feature_names(stored_names, allowed, "its gate names features that it cannot have")
    weights, bias = _read_layer(arrays, "gate_hidden", len(names))
    output = numbers(arrays, "gate_output", len(bias) + 1)
    return Gate(
        features=names,
        weights=weights,
        bias=bias,
        output=output[:-1],
        intercept=float(output[-1]),
        level=float(numbers(arrays, "gate_level")),
    )


def _read_layer(arrays: Arrays, key: str, inputs: int) -> tuple[Array, Array]:
    """A sigmoid layer's (inputs, units) weights and (units,) bias, which is stored as one more row."""
    layer = numbers(arrays, key, inputs + 1, None).astype(np.float32)
    if not layer.size:
        raise ValueError("a layer has no units")
    return layer[:-1], layer[-1]


def _feature_names(stored: object, allowed: tuple[str, ...], fault: str) -> tuple[str, ...]:
    if not isinstance(stored, list) or not stored or any(name not in allowed for name in stored):
        raise ValueError(fault)
    return tuple(stored)
