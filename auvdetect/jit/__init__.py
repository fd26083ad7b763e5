"""The one way a kernel is compiled. No fastmath: x86 and ARM must agree, and NaN must stay NaN."""

from collections.abc import Callable
from typing import Any

import numba

from auvdetect.jit.cache import KernelCache
from auvdetect.jit.compiler import LeanCompiler, Step
from auvdetect.jit.struct import Struct, type_of

__all__ = ["Struct", "entry_point", "inline", "kernel", "loops", "step"]

# Its type stubs know neither the cache nor the options that turn reference counting off.
_njit: Any = numba.njit
_LEAN = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _cached(dispatcher: Any) -> Any:
    # numba offers no public way to replace its cache, which loads damaged and stale code unchecked.
    dispatcher._cache = KernelCache(dispatcher.py_func)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call with all of numba, and cache. For code that allocates arrays; `loops` compiles faster."""
    return _cached(_njit(nogil=True, error_model="numpy")(function))


def loops(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing. It counts no references, which makes a slice of a row free."""
    return _cached(_njit(nogil=True, pipeline_class=LeanCompiler, **_LEAN)(function))


def step(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """A part of a `loops` kernel. Only kernels and other steps call it, and it is cached inside them."""
    options = _LEAN | {"nopython": True, "no_cpython_wrapper": True, "forceinline": forceinline}
    return Step(function, targetoptions=options, pipeline_class=LeanCompiler)


def inline(function: Callable[..., Any]) -> Any:
    """A step that is always merged into its callers, as one that takes or gives SIMD vectors must be."""
    return step(function, forceinline=True)


def entry_point(kernel: Any, *examples: Any) -> Any:
    """The kernel's compiled code for arguments of these types. It checks none, and so is quick to call."""
    kinds = tuple(map(type_of, examples))
    return kernel.overloads[kinds].entry_point if kinds in kernel.overloads else kernel.compile(kinds)
