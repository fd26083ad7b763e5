"""No test runs most of the benchmarks, so at least a renamed function must not go unnoticed."""

import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import MagicMock

import pytest

ROOT = Path(__file__).parents[2]
BENCH_EXTRA = ("cv2", "onnx", "onnxruntime")
SCRIPTS = [*(ROOT / "benchmarks").rglob("[!_]*.py"), *(ROOT / "deploy").glob("*.py")]


@pytest.mark.parametrize("name", sorted(".".join(path.relative_to(ROOT).with_suffix("").parts) for path in SCRIPTS))
def test_a_script_imports(name, monkeypatch):
    for library in BENCH_EXTRA:  # the tests do not install them
        monkeypatch.setitem(sys.modules, library, MagicMock())
    import_module(name)
