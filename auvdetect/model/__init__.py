"""The model file: recipe, weights, threshold and provenance in one `.npz`."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError
from auvdetect.files import PathLike, write_atomic
from auvdetect.model import archive
from auvdetect.model import v1 as recipe
from auvdetect.model.archive import Arrays

FORMAT_VERSION = 1
MAX_FILE_BYTES = 128 << 10
Array = NDArray[Any]


def shipped(name: str) -> Path:
    """A file of `models/`, which lies inside an installed package and beside that of a checkout."""
    package = Path(__file__).parents[1]
    inside, beside = package / "models" / name, package.parent / "models" / name
    return inside if inside.exists() or not beside.exists() else beside


def _numbers(arrays: Arrays, name: str, *shape: int | None) -> Array:
    if name not in arrays:
        raise ValueError(f"it has no {name}")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if array.dtype.kind == "U" or not fits or not (np.abs(array.astype(np.float64)) < 1e12).all():
        raise ValueError(f"{name} has a wrong shape or value")
    return array


def _json(arrays: Arrays, name: str) -> dict[str, Any]:
    value = json.loads(_numbers(arrays, name, None).tobytes())
    if not isinstance(value, dict):
        raise ValueError(f"{name} is no JSON object")
    return value


def _json_array(value: dict[str, Any]) -> Array:
    return np.frombuffer(json.dumps(value, sort_keys=True, separators=(",", ":")).encode(), np.uint8)


@dataclass(frozen=True, eq=False)
class CNN:
    """A small convolutional network, taught on simulated seabeds, whose outputs are features.

    Kernels are int8, rows x columns x inputs x outputs, with a scale for each output. Stride 0 is a dense layer.
    """

    arrays: Arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "CNN":
        """Take the `shape_` arrays. The kernel checks no bounds, so this must prove that the layers fit."""
        strides = _numbers(arrays, "shape_strides", None).tolist()
        if arrays["shape_strides"].dtype.kind == "f" or not 2 <= len(strides) <= 16 or strides[-2:] != [0, 0]:
            raise ValueError("the shape filters must end in two dense layers")
        rows, columns, channels = recipe.PATCH_ROWS, recipe.PATCH_COLUMNS, 2
        for i, stride in enumerate(strides):
            kernel = _numbers(arrays, f"shape_kernel_{i}", None, None, channels, None)
            channels = kernel.shape[3]
            _numbers(arrays, f"shape_affine_{i}", 2, channels)
            if stride in (1, 2):
                fits = kernel.shape[:2] in ((3, 3), (2 + stride, 2 + stride)) and columns % (6 * stride) == 0
                rows, columns = rows // stride, columns // stride
            else:
                fits, rows, columns = stride == 0 and kernel.shape[:2] == (rows, columns), 1, 1
            wanted = {len(strides) - 2: (recipe.SHAPE_CODES,), len(strides) - 1: (1 + len(recipe.SHAPE_CLASSES),)}
            if not fits or channels not in wanted.get(i, range(16, 257, 16)):
                raise ValueError(f"layer {i} of the shape filters does not fit")
        return cls({name: array for name, array in arrays.items() if name.startswith("shape_")})

    def layers(self) -> Iterator[tuple[Array, Array, int]]:
        """Each layer's kernel, bias and stride."""
        for i, stride in enumerate(self.arrays["shape_strides"].tolist()):
            scale, bias = self.arrays[f"shape_affine_{i}"]
            yield self.arrays[f"shape_kernel_{i}"] * scale, bias, stride


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A trained detector. With `z = features * input_scale + input_offset` and `h` the last sigmoid layer's values,

    score = h . output + z . direct + intercept
    """

    features: tuple[str, ...]
    input_scale: Array = field(repr=False)
    input_offset: Array = field(repr=False)
    hidden: tuple[tuple[Array, Array], ...] = field(repr=False)
    output: Array = field(repr=False)
    direct: Array = field(repr=False)
    intercept: float
    threshold: float
    shapes: CNN | None = field(default=None, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    frames: Array = field(default_factory=lambda: np.zeros((0, 16), np.uint8), repr=False)

    def _content(self) -> Arrays:
        arrays = {
            "format_version": np.array(FORMAT_VERSION, np.int64),
            "recipe": _json_array({"geometry": recipe.GEOMETRY, "features": self.features}),
            "inputs": np.array([self.input_scale, self.input_offset, self.direct], np.float32),
            "output": np.append(self.output, self.intercept).astype(np.float32),
            "threshold": np.array(self.threshold, np.float64),
        }
        for i, (weights, bias) in enumerate(self.hidden):
            arrays[f"hidden_{i}"] = np.vstack([weights, bias]).astype(np.float32)
        return arrays | (self.shapes.arrays if self.shapes else {})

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
        return archive.pack(self._content() | {"provenance": _json_array(self.provenance), "frames": self.frames})

    def save(self, path: PathLike) -> None:
        """Write the model, atomically."""
        content = self.to_bytes()
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{path}: the model takes {len(content)} bytes; the limit is {MAX_FILE_BYTES}")
        write_atomic(path, content)

    def describe(self) -> dict[str, Any]:
        """A summary that JSON can hold."""
        return {
            "format_version": FORMAT_VERSION,
            "hash": self.hash,
            "threshold": self.threshold,
            "cell_m": recipe.CELL_M,
            "features": len(self.features),
            "hidden_layers": [len(bias) for _, bias in self.hidden],
            "shape_filters": self.shapes is not None,
            "provenance": self.provenance,
        }


def foreground_model() -> Model:
    """The untrained baseline: its score is the foreground score, as log(1 + score)."""
    one, none = np.ones(1), np.zeros(0)
    return Model(
        features=recipe.FEATURE_SETS["foreground"],
        input_scale=one,
        input_offset=0 * one,
        hidden=(),
        output=none,
        direct=one,
        intercept=0.0,
        threshold=0.0,
    )


def _from_arrays(arrays: Arrays) -> Model:
    stored = _json(arrays, "recipe")
    names = stored.get("features")
    if stored.get("geometry") != recipe.GEOMETRY:
        raise ValueError("its grid or windows are not those of its format version")
    if not isinstance(names, list) or not names or any(name not in recipe.FEATURES for name in names):
        raise ValueError("it names unknown features")
    scale, offset, direct = _numbers(arrays, "inputs", 3, len(names))
    hidden: list[tuple[Array, Array]] = []
    while f"hidden_{len(hidden)}" in arrays:
        inputs = len(hidden[-1][1]) if hidden else len(names)
        layer = _numbers(arrays, f"hidden_{len(hidden)}", inputs + 1, None).astype(np.float32)
        if not layer.size:
            raise ValueError("a layer has no units")
        hidden.append((layer[:-1], layer[-1]))
    output = _numbers(arrays, "output", len(hidden[-1][1]) + 1 if hidden else 1)
    shaped = any(name in recipe.GROUPS["shape"] + recipe.GROUPS["code"] for name in names)
    return Model(
        features=tuple(names),
        input_scale=scale,
        input_offset=offset,
        hidden=tuple(hidden),
        output=output[:-1],
        direct=direct,
        intercept=float(output[-1]),
        threshold=float(_numbers(arrays, "threshold")),
        shapes=CNN.from_arrays(arrays) if shaped else None,
        provenance=_json(arrays, "provenance"),
        frames=_numbers(arrays, "frames", None, 16).astype(np.uint8),
    )


def load_model(path: PathLike | None = None) -> Model:
    """Read a model file, or without a path the shipped model."""
    if path is None:
        return _default()
    arrays = archive.unpack(path)
    if "format_version" not in arrays:
        raise InputError(f"{path}: not an auvdetect model: it has no format_version")
    try:
        version = float(_numbers(arrays, "format_version"))
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: the model's format version {version:g} is newer than this auvdetect reads "
                f"({FORMAT_VERSION}); upgrade auvdetect"
            )
        if not math.isclose(version, FORMAT_VERSION):
            raise ValueError(f"there is no format version {version:g}")
        return _from_arrays(arrays)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the model is damaged: {error}") from None


@cache
def _default() -> Model:
    return load_model(shipped("default.npz"))
