"""The one way a kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and cache. No fastmath: x86 and ARM must agree, and NaN must stay NaN."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is merged into the kernels that call it."""
    return numba.njit(inline="always", error_model="numpy")(function)
