"""Run by deploy/test-arm in the installed release: print what it can import and how its busiest kernels compile."""

import importlib.util
import json
import platform
import re
from typing import Any

from auvdetect.detect.detector import warm_up
from auvdetect.detect.image import blind, bottom, curve, filters, foreground, gain, grid, hidden, peaks
from auvdetect.detect.planting import cells, echo
from auvdetect.detect.scoring import candidates

# Every kernel that runs over whole rows is here. The bars and the CNN are parts of `score_due`. The others, such as
# navigation and the tracing of an echo, take one value at a time.
KERNELS = {
    "grid": grid.resample,
    "bottom": bottom.track,
    "curve": curve.estimate,
    "gain": gain.level_out,
    "filters": filters.apply,
    "foreground": foreground.extract,
    "hidden seabed": hidden.mark,
    "signal checks": blind.check,
    "peaks": peaks.find,
    "features and network": candidates.score_due,
    "planting's cells": cells._average_blocks,
    "planting's blur": echo._blur,
}
# A tile of the CNN is six vectors of sixteen sums, which is 24 multiply-adds of four floats each. The first layer has
# one kind of tile, and the others another.
MULTIPLY_ADD, CNN_TILE = re.compile(r"^\s*fmla\s+v\d+\.4s", re.MULTILINE), 24
# Only the bars add up bytes, which are widened as they are added: at least this many instructions for their points.
WIDENING_ADD, BAR = re.compile(r"^\s*sadd[lw]2?\s+v\d+\.8h", re.MULTILINE), 16
# Arithmetic on a whole vector register. Scalar code also uses these registers to copy and to clear.
NEON = re.compile(r"^\s*[usf]?(?:add|sub|mul|ml[as]|min|max|sqrt|div)\w*\s+v\d+\.(?:16b|8h|4s|2d)", re.MULTILINE)


def assembly_of(kernel: Any) -> str:
    """A kernel from the cache has no assembly, but it has the optimised module from which that is made."""
    library = next(iter(kernel.overloads.values())).library
    return str(library.codegen._tm.emit_assembly(library._get_module_for_linking().clone()))


def neon_instructions() -> dict[str, int]:
    """The count in each kernel, and those of the bars and of the CNN if they are enough for their loops."""
    warm_up()
    assemblies = {name: assembly_of(kernel) for name, kernel in KERNELS.items()}
    products = len(MULTIPLY_ADD.findall(assemblies["features and network"]))
    additions = len(WIDENING_ADD.findall(assemblies["features and network"]))
    counts = {name: len(NEON.findall(assembly)) for name, assembly in assemblies.items()}
    return counts | {"bars": additions if additions >= BAR else 0, "CNN": products if products >= 2 * CNN_TILE else 0}


if __name__ == "__main__":
    facts = {
        "machine": platform.machine(),
        "shore": [name for name in ("scipy", "skimage", "sklearn") if importlib.util.find_spec(name)],
        "neon": neon_instructions(),
    }
    print(json.dumps(facts))
