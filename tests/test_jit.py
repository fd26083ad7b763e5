import json
import os
import subprocess
import sys

import pytest

KERNEL = """
from auvdetect.jit import kernel
from toy.helper import scaled

@kernel
def triple(x):
    return scaled(x)
"""
HELPER = """
from auvdetect.jit import inline
from .constants import FACTOR

@inline
def scaled(x):
    return FACTOR * x
"""
RUN = """
import json, sys
from pathlib import Path
from auvdetect.jit import cache as jit_cache
from toy.main import triple
jit_cache.spare_folders += map(Path, sys.argv[2:])
print(json.dumps({"values": [triple(x) for x in json.loads(sys.argv[1])], **jit_cache.counts}))
"""


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, text in {"__init__": "", "main": KERNEL, "helper": HELPER, "constants": "FACTOR = 3"}.items():
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    return tmp_path


def start(toy, values=(2,), cache="cache", spare=()):
    environment = os.environ | {"AUVDETECT_CACHE_DIR": str(toy / cache)}
    command = [sys.executable, "-B", "-c", RUN, json.dumps(values), *spare]
    return subprocess.Popen(command, cwd=toy, env=environment, stdout=subprocess.PIPE)


def finish(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)


def run(toy, *args, **options):
    return finish(start(toy, *args, **options))


@pytest.mark.slow
def test_truncated_and_zeroed_files_heal(toy):
    values = [2, 2.5, True]
    assert run(toy, values) == {"values": [6, 7.5, 3], "compiled": 3}
    truncated, zeroed, _ = toy.glob("cache/*/*.nbc")
    truncated.write_bytes(truncated.read_bytes()[:100])
    content = zeroed.read_bytes()
    zeroed.write_bytes(content[:1024] + bytes(512) + content[1536:])
    assert run(toy, values) == {"values": [6, 7.5, 3], "damaged": 2, "compiled": 2, "loaded": 1}
    assert run(toy, values) == {"values": [6, 7.5, 3], "loaded": 3}


@pytest.mark.slow
def test_a_change_two_imports_away_is_compiled_and_old_versions_go(toy):
    for age in range(6):
        (toy / "cache" / f"toy.main.triple-{age:016x}").mkdir(parents=True)
        os.utime(toy / "cache" / f"toy.main.triple-{age:016x}", (age, age))
    (toy / "cache" / "toy.main.triple-notes").mkdir()
    assert run(toy)["values"] == [6]
    (toy / "toy" / "constants.py").write_text("FACTOR = 4")
    assert run(toy) == {"values": [8], "compiled": 1}
    left = {path.name for path in (toy / "cache").iterdir()}
    assert len(left) == 5
    assert {"toy.main.triple-notes", f"toy.main.triple-{4:016x}", f"toy.main.triple-{5:016x}"} < left


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_falls_back_to_the_spare_or_to_memory(toy):
    (toy / "file").touch()
    assert run(toy, cache="file/cache") == {"values": [6], "compiled": 1, "unsaved": 1}
    assert run(toy, cache="file/cache", spare=["spare"]) == {"values": [6], "compiled": 1}
    assert len(list(toy.glob("spare/*/*.nbc"))) == 1
    assert not list(toy.glob("toy/__pycache__"))


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_a_sound_cache(toy):
    for process in [start(toy, values) for values in ([2, 2.5], [2.5, 2])]:
        assert sorted(finish(process)["values"]) == [6, 7.5]
    assert run(toy, [2, 2.5]) == {"values": [6, 7.5], "loaded": 2}


@pytest.mark.slow
def test_comments_and_code_that_no_kernel_uses_compile_nothing(toy):
    assert run(toy) == {"values": [6], "compiled": 1}
    (toy / "toy" / "constants.py").write_text("# A remark.\nFACTOR = 3\nUNUSED = 5")
    (toy / "toy" / "main.py").write_text("import csv\n\n" + KERNEL + "\ndef ashore(): pass")
    assert run(toy) == {"values": [6], "loaded": 1}


@pytest.mark.slow
def test_a_constant_reached_through_its_module_is_part_of_the_key(toy):
    (toy / "toy" / "helper.py").write_text(
        HELPER.replace(".constants import FACTOR", ". import constants").replace("FACTOR", "constants.FACTOR")
    )
    assert run(toy)["values"] == [6]
    (toy / "toy" / "constants.py").write_text("FACTOR = 3.5")
    assert run(toy) == {"values": [7], "compiled": 1}
