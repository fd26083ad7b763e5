"""Child processes that lack some of what this computer has."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
_WITHOUT = """
import sys
for name in {modules!r}:
    sys.modules[name] = None
for name in {names!r}:
    module, _, attribute = name.partition(".")
    if hasattr(__import__(module), attribute):
        delattr(sys.modules[module], attribute)
"""


def environment_without(folder, modules, names=()):
    """For a Python, and those that it starts, with no such modules or attributes."""
    (folder / "sitecustomize.py").write_text(_WITHOUT.format(modules=modules, names=names))
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
