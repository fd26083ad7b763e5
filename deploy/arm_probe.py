"""Run by deploy/test-arm in the installed release: print what it can import and how its busiest kernels compile."""

import importlib.util
import json
import platform
import re
from typing import Any

from auvdetect.detect.detector import warm_up
from auvdetect.detect.image import blind, bottom, curve, filters, foreground, gain, grid, peaks
from auvdetect.detect.scoring import candidates

# Every kernel that takes over 5% of the time in `benchmarks.speed` is here. The CNN is part of the last.
KERNELS = {
    "grid": grid.resample,
    "bottom": bottom.track,
    "curve": curve.estimate,
    "gain": gain.level_out,
    "filters": filters.apply,
    "foreground": foreground.extract,
    "signal checks": blind.check,
    "peaks": peaks.find,
    "features and network": candidates.score_due,
}
# A tile of the CNN is six vectors of sixteen sums, which is 24 multiply-adds of four floats each.
MULTIPLY_ADD, CNN_TILE = re.compile(r"^\s*fmla\s+v\d+\.4s", re.MULTILINE), 24
# Arithmetic on a whole vector register. Scalar code also uses these registers to copy and to clear.
NEON = re.compile(r"^\s*[usf]?(?:add|sub|mul|ml[as]|min|max|sqrt|div)\w*\s+v\d+\.(?:16b|8h|4s|2d)", re.MULTILINE)


def assembly_of(kernel: Any) -> str:
    """A kernel from the cache has no assembly, but it has the optimised module from which that is made."""
    library = next(iter(kernel.overloads.values())).library
    return str(library.codegen._tm.emit_assembly(library._get_module_for_linking().clone()))


def neon_instructions() -> dict[str, int]:
    """The count in each kernel, and that of the CNN's multiply-adds if they fill a tile."""
    warm_up()
    assemblies = {name: assembly_of(kernel) for name, kernel in KERNELS.items()}
    products = len(MULTIPLY_ADD.findall(assemblies["features and network"]))
    counts = {name: len(NEON.findall(assembly)) for name, assembly in assemblies.items()}
    return counts | {"CNN": products if products >= CNN_TILE else 0}


if __name__ == "__main__":
    facts = {
        "machine": platform.machine(),
        "shore": [name for name in ("scipy", "skimage", "sklearn") if importlib.util.find_spec(name)],
        "neon": neon_instructions(),
    }
    print(json.dumps(facts))
