"""The name of a kernel's compiled code: a hash of all that the compiler reads, and of nothing else.

That is the toolchain, the kernel's bytecode, and every constant and function that it names, followed to any depth. A
comment, a docstring, a line number or a function that no kernel calls changes no key.
"""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

_TOOLS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
_OPTIONS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE")
_SIMD = "auvdetect.jit.simd"


def _hash_of(module: str) -> str:
    """Of a module's code, without its comments."""
    tree = ast.parse(Path(__file__).with_name(f"{module}.py").read_bytes())
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


# Read at import: by a kernel's first call, the files may no longer be the code that is running.
_SIMD_HASH = _hash_of("simd")
_COMPILER_HASHES = (_hash_of("compiler"), _hash_of("struct"))


def kernel_key(function: Callable[..., Any]) -> str:
    """Sixteen hexadecimal digits that change whenever the function's compiled code might."""
    options = [str(getattr(numba.config, name, None)) for name in _OPTIONS]
    digest = hashlib.sha256(repr((_TOOLS, _COMPILER_HASHES, options)).encode())
    for part in _parts(function, (), set()):
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:16]


def describe_signature(signature: Any) -> list[Any]:
    """numba's own text for a named tuple leaves out its fields, though compiled code depends on their order."""
    return [
        (kind.instance_class.__module__, kind.fields, describe_signature(kind.types))
        if isinstance(kind, numba.types.NamedTuple | numba.types.NamedUniTuple)
        else str(kind)
        for kind in getattr(signature, "args", signature)
    ]


def _parts(value: Any, attributes: tuple[str, ...], seen: set[int]) -> Iterator[Any]:
    """`attributes` are the names that the code at hand might look up in a module."""
    if isinstance(value, Dispatcher):
        yield sorted(value.targetoptions.items())
        value = value.py_func
    if getattr(value, "__module__", None) == _SIMD or type(value).__name__ == "_Intrinsic":
        # The vector operators reach a kernel through numba's registries and by no name, so their whole module counts.
        yield from (value.__name__, _SIMD_HASH)
    elif isinstance(value, FunctionType):
        yield from _function_parts(value, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in ("numpy", "numba", *sys.stdlib_module_names):
            for name in attributes:
                if name in vars(value):
                    yield from _parts(vars(value)[name], tuple(a for a in attributes if a != name), seen)
    elif isinstance(value, np.ndarray):
        yield from (value.dtype, value.shape, value.tobytes())
    elif isinstance(value, tuple):
        yield getattr(value, "_fields", len(value))
        for item in value:
            yield from _parts(item, attributes, seen)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif callable(value):
        yield getattr(value, "__module__", ""), getattr(value, "__name__", ""), getattr(value, "_fields", ())
    else:
        yield value


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[Any]:
    yield function.__qualname__
    if id(function) in seen:
        return
    seen.add(id(function))
    yield from _parts(function.__defaults__, (), seen)
    for code in _codes(function.__code__):
        yield from _code_parts(code, function.__doc__)
        for name in code.co_names:
            if name in function.__globals__:
                yield from _parts(function.__globals__[name], code.co_names, seen)
    for cell in function.__closure__ or ():
        yield from _parts(cell.cell_contents, (), seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _code_parts(code: CodeType, docstring: str | None) -> Iterator[Any]:
    yield from (code.co_code, code.co_names, code.co_argcount)
    constants = tuple(None if c is docstring or isinstance(c, CodeType) else c for c in code.co_consts)
    yield from _parts(constants, (), set())
