"""Shorten deploy/test-arm: while the installer compiles the kernels from the first, compile them from the last.

`record` runs natively, and this script runs in the release being installed, with the record on its standard input.
Whichever process comes to a kernel second finds it in the cache.
"""

import gc
import pickle
import sys
from importlib import import_module
from typing import Any
from unittest import mock

from numba.core.dispatcher import Dispatcher

from auvdetect.detect.detector import warm_up


def record() -> bytes:
    """The module, name and signature of each kernel that the detector calls, in the order of first use."""
    calls, depth, compile_kernel = [], 0, Dispatcher.compile

    def recording(kernel: Dispatcher, signature: Any) -> Any:
        nonlocal depth
        if depth == 0:  # not one kernel calling another
            calls.append((kernel.py_func.__module__, kernel.py_func.__name__, signature))
        depth += 1
        try:
            return compile_kernel(kernel, signature)
        finally:
            depth -= 1

    with mock.patch.object(Dispatcher, "compile", recording):
        warm_up()
    return pickle.dumps(calls)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # collecting is a tenth of the compiler's time
    for module, name, signature in reversed(pickle.load(sys.stdin.buffer)):
        getattr(import_module(module), name).compile(signature)
