"""The one way a kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

from auvdetect.jit.cache import KernelCache

# Its type stubs know neither the cache nor the options that turn reference counting off.
_njit: Any = numba.njit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and cache. No fastmath: x86 and ARM must agree, and NaN must stay NaN."""
    dispatcher = _njit(nogil=True, error_model="numpy")(function)
    # numba offers no public way to replace its cache, which loads damaged and stale code unchecked.
    dispatcher._cache = KernelCache(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is merged into the kernels that call it."""
    return _njit(inline="always", error_model="numpy")(function)


def loops(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing. It counts no references, which makes a slice of a row free."""
    dispatcher = _njit(nogil=True, error_model="numpy", _nrt=False)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def step(function: Callable[..., Any]) -> Any:
    """A part of a `loops` kernel. Only other kernels call it, and it is cached inside them."""
    return _njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
