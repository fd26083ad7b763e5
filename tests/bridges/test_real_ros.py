"""The ROS 2 bridge against real rclpy on Fast DDS, in a network of their own that has only loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["jazzy", "kilted"])
def test_navigation_arrives_and_contacts_leave_and_a_lost_publisher_is_named(release, tmp_path):
    if not (folder := os.environ.get("AUVDETECT_ROS")):
        pytest.skip("set AUVDETECT_ROS to a folder that tests/bridges/real_ros/make-environments has filled")
    if subprocess.run(["env", *ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs ip, and unshare with the right to make a network namespace")
    command = [*ISOLATED, sys.executable, HERE / "real_ros/meeting.py", Path(folder).resolve() / release / "bin/python"]
    environment = os.environ | {"PYTHONPATH": str(HERE.parents[1]), "CYCLONEDDS_URI": ""}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment, timeout=120)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    expected = {"position": [58.25, 11.45], "heading_deg": [40], "speed_mps": [1.5], "altitude_m": [4], "depth_m": [7]}
    assert report["navigation"] == {name: pytest.approx(value) for name, value in expected.items()}, done.stderr
    assert report["heard"] == {
        "/auvdetect/contacts": ["contact_1", 58.26, 11.46],
        "/auvdetect/contact_records": {"id": 1, "lat": 58.26, "lon": 11.46, "position_error_m": 3.0},
        "/diagnostics": "the daemon is silent",
    }
    assert report["troubles"] == []
    assert any(text.startswith("no publisher of /fix is matched") for text in report["afterwards"])
