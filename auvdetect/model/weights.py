"""A trained model as arrays, with the recipe that says what they mean."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.files import PathLike, write_atomic
from auvdetect.model import archive
from auvdetect.model.archive import Arrays, json_array
from auvdetect.records import Array


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What one format version fixes. `geometry` is stored in each file and is part of its hash."""

    version: int
    geometry: dict[str, float]
    groups: Mapping[str, tuple[str, ...]]  # the names of the features, by kind
    allows_gate: bool
    max_file_bytes: int

    @cached_property
    def features(self) -> tuple[str, ...]:
        """Every feature that the detector computes for a model of this version, in order."""
        return tuple(name for group in self.groups.values() for name in group)

    @property
    def cnn_features(self) -> tuple[str, ...]:
        return self.groups["shape"] + self.groups["code"]


@dataclass(frozen=True, eq=False)
class CNN:
    """A small convolutional network, trained on simulated seabeds, whose outputs are features.

    Kernels are int8, rows x columns x inputs x outputs, with a scale for each output. Stride 0 is a dense layer.
    """

    arrays: Arrays

    def layers(self) -> Iterator[tuple[Array, Array, int]]:
        """Each layer's kernel, bias and stride."""
        for i, stride in enumerate(self.arrays["shape_strides"].tolist()):
            scale, bias = self.arrays[f"shape_affine_{i}"]
            yield self.arrays[f"shape_kernel_{i}"] * scale, bias, stride


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate:
    """A small explicit MLP over features that need no CNN: `sigmoid(features @ weights + bias) @ output + intercept`.

    A candidate for which that is under `level` is spared the CNN, and keeps it as its score.
    """

    features: tuple[str, ...]
    weights: Array  # (features, units)
    bias: Array  # (units,)
    output: Array  # (units,)
    intercept: float
    level: float

    def arrays(self) -> Arrays:
        return {
            "gate_hidden": np.vstack([self.weights, self.bias]).astype(np.float32),
            "gate_output": np.append(self.output, self.intercept).astype(np.float32),
            "gate_level": np.array(self.level, np.float64),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A trained detector. With `z = features * input_scale + input_offset` and `h` the last sigmoid layer's values,

    score = h . output + z . direct + intercept
    """

    recipe: Recipe = field(repr=False)
    features: tuple[str, ...]
    input_scale: Array = field(repr=False)  # (features,)
    input_offset: Array = field(repr=False)  # (features,)
    hidden: tuple[tuple[Array, Array], ...] = field(repr=False)  # each layer's (inputs, units) weights, and its bias
    output: Array = field(repr=False)  # (units of the last layer,)
    direct: Array = field(repr=False)  # (features,)
    intercept: float
    threshold: float
    cnn: CNN | None = field(default=None, repr=False)
    gate: Gate | None = field(default=None, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    # (recordings, 16) uint8: fingerprints of what it was trained on.
    frames: Array = field(default_factory=lambda: np.zeros((0, 16), np.uint8), repr=False)

    def _content(self) -> Arrays:
        gated = {"gate": self.gate.features} if self.gate else {}
        arrays = {
            "format_version": np.array(self.recipe.version, np.int64),
            "recipe": json_array({"geometry": self.recipe.geometry, "features": self.features} | gated),
            "inputs": np.array([self.input_scale, self.input_offset, self.direct], np.float32),
            "output": np.append(self.output, self.intercept).astype(np.float32),
            "threshold": np.array(self.threshold, np.float64),
        }
        for i, (weights, bias) in enumerate(self.hidden):
            arrays[f"hidden_{i}"] = np.vstack([weights, bias]).astype(np.float32)
        return arrays | (self.cnn.arrays if self.cnn else {}) | (self.gate.arrays() if self.gate else {})

    @cached_property
    def hash(self) -> str:
        """Names all that decides a detection, and nothing else."""
        digest = hashlib.sha256()
        for name, array in sorted(self._content().items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
        return digest.hexdigest()[:16]

    def with_threshold(self, threshold: float, **provenance: Any) -> "Model":
        return replace(self, threshold=float(threshold), provenance=self.provenance | provenance)

    def to_bytes(self) -> bytes:
        return archive.pack(self._content() | {"provenance": json_array(self.provenance), "frames": self.frames})

    def save(self, path: PathLike) -> None:
        """Write the model, atomically."""
        content = self.to_bytes()
        if len(content) > self.recipe.max_file_bytes:
            limit = self.recipe.max_file_bytes
            raise InputError(f"{path}: the model takes {len(content)} bytes; the limit is {limit}")
        write_atomic(path, content)

    def describe(self) -> dict[str, Any]:
        """A summary that JSON can hold."""
        provenance = dict(self.provenance)
        if isinstance(predictor := provenance.get("pd_predictor"), dict):
            provenance["pd_predictor"] = {name: value for name, value in predictor.items() if name != "numbers"}
        return {
            "format_version": self.recipe.version,
            "hash": self.hash,
            "threshold": self.threshold,
            "cell_m": self.recipe.geometry["cell_m"],
            "features": len(self.features),
            "hidden_layers": [len(bias) for _, bias in self.hidden],
            "shape_filters": self.cnn is not None,
            "gate": self.gate is not None,
            "provenance": provenance,
        }


def foreground_model(recipe: Recipe) -> Model:
    """The untrained baseline: its score is the foreground score, as log(1 + score)."""
    return Model(
        recipe=recipe,
        features=("foreground",),
        input_scale=np.ones(1),
        input_offset=np.zeros(1),
        hidden=(),
        output=np.zeros(0),
        direct=np.ones(1),
        intercept=0.0,
        threshold=0.0,
    )
