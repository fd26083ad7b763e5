"""Run by deploy/test-arm in the installed release: print what it can import and how its filter kernels compile."""

import importlib.util
import json
import platform
import re

import numba
from numba.core.dispatcher import Dispatcher

from auvdetect.detect.detector import warm_up
from auvdetect.detect.image import filters

# Arithmetic on a whole vector register. Scalar code also uses these registers to copy and to clear.
NEON = re.compile(r"^\s*[usf]?(?:add|sub|mul|ml[as]|min|max|sqrt|div)\w*\s+v\d+\.(?:16b|8h|4s|2d)", re.MULTILINE)


def neon_instructions() -> dict[str, int]:
    """The count in each kernel of the filters that the detector runs, and in each step that those call."""
    warm_up()
    kernels = {
        name: value
        for name, value in vars(filters).items()
        if isinstance(value, Dispatcher) and value.py_func.__module__ == filters.__name__
    }
    # A kernel from the cache has no assembly, so compile it again with the same options. That compiles its steps.
    for name, kernel in [item for item in kernels.items() if item[1].signatures]:
        kernels[name] = numba.jit(**kernel.targetoptions)(kernel.py_func)
        kernels[name].compile(kernel.signatures[0])
    used = {name: kernel for name, kernel in kernels.items() if kernel.signatures}
    return {name: len(NEON.findall(kernel.inspect_asm(kernel.signatures[0]))) for name, kernel in used.items()}


if __name__ == "__main__":
    facts = {
        "machine": platform.machine(),
        "shore": [name for name in ("scipy", "skimage", "sklearn") if importlib.util.find_spec(name)],
        "neon": neon_instructions(),
    }
    print(json.dumps(facts))
