"""The model file: recipe, weights, threshold and provenance in one `.npz`.

Each format version has a module that declares its `Recipe`. To add one: write that module, list it in `RECIPES`,
compute any new features in `detect.scoring.features`, and add a model and its golden features to the tests' fixtures.
"""

from functools import cache
from pathlib import Path

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.model import archive, v1, v2, v3, v4
from auvdetect.model.reading import read_model
from auvdetect.model.weights import CNN, Model

__all__ = ["CNN", "LATEST", "RECIPES", "Model", "load_model", "shipped"]

# The recipe of every format that can be read, by its version. Training writes the latest.
RECIPES = {recipe.version: recipe for recipe in (v1.RECIPE, v2.RECIPE, v3.RECIPE, v4.RECIPE)}
LATEST = RECIPES[max(RECIPES)]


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
        if version > LATEST.version:
            raise InputError(
                f"{path}: the model's format version {version:g} is newer than this auvdetect reads "
                f"({LATEST.version}); upgrade auvdetect"
            )
        if version not in RECIPES:
            raise ValueError(f"there is no format version {version:g}")
        return read_model(RECIPES[int(version)], arrays)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the model is damaged: {error}") from None


@cache
def _default() -> Model:
    return load_model(shipped("default.npz"))
