import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from firmware_sim import simulate

ROOT = Path(__file__).parents[2]
# The pilot's start, with every library hidden that the arguments after the task do not name.
START_OF_THE_PILOT = """
import sys
from importlib.metadata import packages_distributions
for module, distributions in packages_distributions().items():
    if not {name.lower() for name in distributions} & {"auvdetect", *sys.argv[2:]} and module not in sys.modules:
        sys.modules[module] = None
import pymoos2
from auvdetect.pilot import check, loop, main, task
print(*(finding for _, finding in check.check_task(task.read_task(sys.argv[1]))))
"""


def pins(name):
    return {line.split(";")[0].strip() for line in (ROOT / name).read_text().splitlines() if "==" in line}


def test_the_vehicle_gets_the_versions_that_are_tested():
    assert len(pins("deploy/vehicle.txt")) == 5
    assert pins("deploy/vehicle.txt") | pins("deploy/pilot.txt") <= pins("requirements.lock")


@pytest.mark.slow
def test_the_pilot_needs_no_library_that_its_bundle_lacks(tmp_path):
    simulate(tmp_path / "old.xtf", minutes=0.5, samples=512)
    shutil.copy(ROOT / "examples/bay.geojson", tmp_path / "area.geojson")
    (task := tmp_path / "task.toml").write_text((ROOT / "deploy/pilot/task.toml").read_text() + 'baseline = "old.xtf"')
    bundled = [pin.split("==")[0] for name in ("vehicle", "bridges", "pilot") for pin in pins(f"deploy/{name}.txt")]
    done = subprocess.run([sys.executable, "-c", START_OF_THE_PILOT, task, *bundled], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "the baseline has" in done.stdout
