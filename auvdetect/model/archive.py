"""Reading and writing `.npz` files without pickle, and without trusting the sizes that they declare."""

import io
import json
import math
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auvdetect.errors import InputError
from auvdetect.files import PathLike, read_at_most
from auvdetect.records import Array

MAX_BYTES = 4 << 20
MAX_ARRAYS = 128
Arrays = dict[str, Array]


def pack(arrays: Arrays) -> bytes:
    """A compressed `.npz` whose bytes depend on the arrays alone."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, array in arrays.items():
            member = io.BytesIO()
            np.lib.format.write_array(member, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), zipfile.ZIP_DEFLATED, 9)
    return packed.getvalue()


def _array(content: bytes) -> NDArray[Any]:
    """One `.npy` member. Its header is checked first, as numpy would allocate whatever that declares."""
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.kind not in "fiuU":
        raise ValueError("an array holds neither numbers nor text")
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array is not of the size it declares")
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)


def unpack(path: PathLike) -> Arrays:
    """Every array of a model file."""
    content = read_at_most(path, MAX_BYTES + 1, "cannot read the model")
    if not content:
        raise InputError(f"{path}: the file is empty")
    if not content.startswith(b"PK"):
        raise InputError(f"{path}: not a model: it is no .npz file")
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if len(members) > MAX_ARRAYS or sum(member.file_size for member in members) > MAX_BYTES:
                raise ValueError(f"it holds over {MAX_ARRAYS} arrays or {MAX_BYTES >> 20} MiB")
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise ValueError("it uses an unknown compression")
            return {m.filename.removesuffix(".npy"): _array(archive.open(m).read(m.file_size)) for m in members}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, OverflowError) as error:
        raise InputError(f"{path}: the model is damaged: {error}") from None


def numbers(arrays: Arrays, name: str, *shape: int | None) -> Array:
    """The named array, if it holds finite numbers in this shape. None stands for any length."""
    if name not in arrays:
        raise ValueError(f"it has no {name}")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if array.dtype.kind == "U" or not fits or not (np.abs(array.astype(np.float64)) < 1e12).all():
        raise ValueError(f"{name} has a wrong shape or value")
    return array


def json_object(arrays: Arrays, name: str) -> dict[str, Any]:
    value = json.loads(numbers(arrays, name, None).tobytes())
    if not isinstance(value, dict):
        raise ValueError(f"{name} is no JSON object")
    return value


def json_array(value: dict[str, Any]) -> Array:
    return np.frombuffer(json.dumps(value, sort_keys=True, separators=(",", ":")).encode(), np.uint8)
