"""The pilot with the real MOOS-IvP helm, and the behaviour file that is shipped."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import shapely

from auvdetect.geometry import Plane
from auvdetect.pilot.task import read_task
from auvdetect.polygons import project, unproject
from tests.pilot import helm

pytestmark = pytest.mark.slow
IN_NAMESPACE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture
def dive(tmp_path):
    programs = os.environ.get("AUVDETECT_MOOS_BIN")
    if not programs:
        pytest.skip("needs the MOOS-IvP helm: set AUVDETECT_MOOS_BIN to the folder of MOOSDB and pHelmIvP")
    for name in ("MOOSDB", *helm.APPS):
        assert Path(programs, name).is_file(), f"AUVDETECT_MOOS_BIN={programs} holds no {name}"
    area = unproject(shapely.box(-10, 0, 50, 50), Plane(helm.LAT, helm.LON))
    (tmp_path / "area.geojson").write_text(shapely.to_geojson(area))
    (tmp_path / "task.toml").write_text('area = "area.geojson"\nmargin_m = 35\ngoal = 0.9\nminutes = 20\n')

    def run(*options):
        command = [*IN_NAMESPACE, sys.executable, "-m", helm.__name__, os.path.abspath(programs), tmp_path, *options]
        root = str(Path(__file__).parents[2])
        done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": root}, check=True)
        return json.loads(done.stdout)

    return run


def test_a_small_area_is_cleared_through_the_helm(dive, tmp_path, cli):
    result = dive()
    assert (result["check"], result["posted_by_check"]) == (0, [])
    assert result["state"]["outcome"] == "goal"
    assert result["moos"]["AUVDETECT_STEER"] == "false"
    assert set(result["posted"]) <= {"AUVDETECT_UPDATE", "AUVDETECT_BEAT", "AUVDETECT_STEER"}
    task = read_task(tmp_path / "task.toml")
    assert task.water.shape.covers(project(shapely.LineString(result["track"]), task.area.plane))
    assert cli("assess", tmp_path / "state", "--area", tmp_path / "area.geojson", "--goal", 0.9)[0] == 0


def test_the_helm_takes_the_vehicle_back_when_the_pilot_dies(dive):
    result = dive("kill")
    assert result["speed_when_killed_mps"] > 1.2
    assert result["starved_after_s"] < 10
    assert result["moos"]["AUVDETECT_STEERING"] == "false"
    assert result["moos"]["NAV_SPEED"] < 0.1
