import re
import shutil
import subprocess
from dataclasses import fields
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from auvdetect.onboard.config import Config, load_config

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = (DEPLOY / "auvdetectd.service").read_text()
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def analyze(tmp_path, unit, *arguments):
    # The program must exist for the unit to verify.
    (tmp_path / "auvdetectd.service").write_text(re.sub(r"/opt/auvdetect/current/bin/\S+", "/bin/sh", unit))
    command = ["systemd-analyze", *arguments, tmp_path / "auvdetectd.service"]
    return subprocess.run(command, capture_output=True, text=True)


@needs_systemd
def test_the_unit_verifies_and_a_misspelt_one_does_not(tmp_path):
    done = analyze(tmp_path, UNIT, "verify", "--recursive-errors=no")
    assert done.returncode == 0, done.stderr
    assert analyze(tmp_path, UNIT.replace("WatchdogSec", "WatchDogSec"), "verify", "--recursive-errors=no").returncode


@needs_systemd
def test_the_unit_is_hardened(tmp_path):
    done = analyze(tmp_path, UNIT, "security", "--offline=true", "--threshold=20")
    assert done.returncode == 0, done.stdout


@needs_systemd
@pytest.mark.parametrize(
    "check", [("verify", "--recursive-errors=no"), ("security", "--offline=true", "--threshold=20")]
)
def test_the_pilots_unit_verifies_and_is_hardened(tmp_path, check):
    done = analyze(tmp_path, (DEPLOY / "auvdetect-pilot.service").read_text(), *check)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_unit_watches_the_daemon_and_lets_it_compile():
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", UNIT))
    assert (settings["Type"], settings["Restart"], settings["StartLimitIntervalSec"]) == ("notify", "always", "0")
    assert int(settings["WatchdogSec"]) > 0
    assert not {"MemoryDenyWriteExecute", "ProcSubset"} & set(settings)


def test_a_reload_fails_on_what_the_daemon_would_refuse():
    start, check, signal = re.findall(r"(?m)^Exec(?:Start|Reload)=(.*)", UNIT)
    assert (check, signal) == (f"{start} --check-config", "/bin/kill -HUP $MAINPID")


def test_the_example_config_holds_the_defaults():
    assert load_config(DEPLOY / "auvdetectd.toml") == Config()


def test_the_example_config_shows_every_key_with_a_value_that_loads(tmp_path):
    text = re.sub(r"(?m)^# (\w+ = )", r"\1", (DEPLOY / "auvdetectd.toml").read_text())
    (tmp_path / "all.toml").write_text(text)
    assert set(re.findall(r"(?m)^(\w+) = ", text)) == {item.name for item in fields(Config)}
    assert load_config(tmp_path / "all.toml").threshold == 0.5


def test_the_vehicle_pins_meet_the_requirements_of_the_package():
    pins = dict(re.findall(r"(?m)^(\w+)==(\S+)", (DEPLOY / "vehicle.txt").read_text()))
    assert set(pins) == {"numpy", "numba", "llvmlite", "pyzmq", "msgpack"}
    for requirement in map(Requirement, metadata.requires("auvdetect")):
        assert requirement.name not in pins or pins[requirement.name] in requirement.specifier
