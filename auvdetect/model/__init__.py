"""The model file: recipe, weights, threshold and provenance in one `.npz`. Each format version has a module."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.model import archive, v1, v2
from auvdetect.model.weights import CNN, Model

__all__ = ["CNN", "Model", "load_model", "shipped"]

_LOADERS: dict[float, Callable[[archive.Arrays], Model]] = {1: v1.load, 2: v2.load}


def shipped(name: str) -> Path:
    """A file of `models/`, which lies inside an installed package and beside that of a checkout."""
    package = Path(__file__).parents[1]
    inside, beside = package / "models" / name, package.parent / "models" / name
    return inside if inside.exists() or not beside.exists() else beside


def load_model(path: PathLike | None = None) -> Model:
    """Read a model file, or without a path the shipped model."""
    if path is None:
        return _default()
    arrays = archive.unpack(path)
    if "format_version" not in arrays:
        raise InputError(f"{path}: not an auvdetect model: it has no format_version")
    try:
        version = float(archive.numbers(arrays, "format_version"))
        if version > (newest := max(_LOADERS)):
            raise InputError(
                f"{path}: the model's format version {version:g} is newer than this auvdetect reads "
                f"({newest}); upgrade auvdetect"
            )
        if version not in _LOADERS:
            raise ValueError(f"there is no format version {version:g}")
        return _LOADERS[version](arrays)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the model is damaged: {error}") from None


@cache
def _default() -> Model:
    return load_model(shipped("default.npz"))
