"""Every shore command, really run, on a Python that lacks what Windows lacks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from auvdetect.cli import COMMANDS
from firmware_sim import simulate
from firmware_sim.replay_daemon import running_daemon
from tests.hiding import environment_without
from tests.training.frames import survey

pytestmark = pytest.mark.slow

UNIX_MODULES = ("fcntl", "resource", "termios", "pwd", "grp", "pty", "tty", "syslog")
UNIX_NAMES = (
    *(f"os.{name}" for name in ("fork", "forkpty", "fdatasync", "pread", "pwrite", "O_DIRECTORY", "killpg")),
    *(f"signal.SIG{name}" for name in ("HUP", "KILL", "STOP", "CONT", "QUIT", "PIPE", "ALRM", "USR1", "USR2")),
    *(f"signal.{name}" for name in ("alarm", "setitimer", "pthread_sigmask")),
)
JOURNAL = str(Path(__file__).parents[1] / "fixtures" / "journal-v2")
# For each command, the arguments of one or more runs. A new command needs a line here.
RUNS = {
    "demo": ["--out demo"],
    "detect": ["a.xtf frames -o a.geojson", "{journal} --contacts -o b.kml"],
    "report": ["a.xtf -o a.html", "{journal} -o b.html"],
    "info": ["a.xtf frames/run0.png {journal}"],
    "train": ["frames -o trained.npz"],
    "evaluate": ["frames"],
    "calibrate": ["a.xtf --alarms-per-km2 5000 -o calibrated.npz"],
    "simulate": ["-o b.xtf --minutes 0.1"],
    "replay": ["a.xtf --speed max --budget-ms 60000 --swaths {swaths} --events {events}"],
    "listen": ["--topic health --count 1 --events {events}", "--no-follow --queries {queries}"],
    "bench": [""],
    "assess": ["a.xtf --area area.geojson -o pd.tif"],
    "plan": ["--area area.geojson --margin-m 40 -o next.gpx"],
    "mosaic": ["a.xtf -o a.tif"],
    "changes": ["a.xtf --baseline a.xtf"],
    "rehearse": ["task.toml -o rehearsal --samples 256 --ping-rate-hz 10"],
    "watch": ["--modem heard.hex --port 0"],
}
_RUN_ALL = """
import importlib, json, pkgutil, sys, traceback
import auvdetect, firmware_sim
from auvdetect.cli import run
from auvdetect.onboard import measure
from auvdetect.shore import demo
from auvdetect.shore.live.watch import Watch

demo.MINUTES, measure.CHECK_SWATHS = 0.5, 40  # a short run takes the same paths

start_watching = Watch.__enter__

def start_and_stop(watch):
    started = start_watching(watch)
    watch.stopping.set()
    return started

Watch.__enter__ = start_and_stop

def status(call, argument):
    try:
        return call(argument)
    except Exception:
        return traceback.format_exc()

runs = json.loads(sys.argv[1])
results = {name: [status(run, [name, *args]) for args in runs[name]] for name in runs}
results["imports"] = []
for package in (auvdetect, firmware_sim):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        # The CNN's training and some bridges need libraries that are optional.
        if not module.name.endswith("__main__") and ".cnn.train" not in module.name:
            outcome = status(importlib.import_module, module.name)
            if isinstance(outcome, str) and "No module named" not in outcome.splitlines()[-1]:
                results["imports"].append(outcome)
json.dump(results, open("results.json", "w"))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    mission = simulate(folder / "a.xtf", seed=2, minutes=0.6, pattern="line", mines_per_km2=3000)
    survey(folder / "frames", range(6))
    first = next(iter(mission.swaths()))
    corners = [[first.lon[0] + 4e-4 * x, first.lat[0] + 4e-4 * y] for x, y in ((-1, -1), (1, -1), (1, 1), (-1, -1))]
    (folder / "area.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    (folder / "task.toml").write_text('area = "area.geojson"\nmargin_m = 40\ngoal = 0.3\nsecond_look = false\n')
    (folder / "heard.hex").touch()
    environment = environment_without(folder, UNIX_MODULES, UNIX_NAMES)
    with running_daemon() as daemon:
        places = vars(daemon) | {"journal": JOURNAL}
        runs = {
            name: [[word.format_map(places) for word in line.split()] for line in RUNS.get(name, ())]
            for name in COMMANDS
        }
        command = [sys.executable, "-c", _RUN_ALL, json.dumps(runs)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "results.json").read_text()), done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_needs_nothing_of_unix(results, name):
    statuses, stderr = results[0][name], results[1]
    assert statuses, f"give RUNS a line for {name}"
    # On a busy computer, `bench` may miss its budget.
    assert set(statuses) <= ({0, 1} if name == "bench" else {0}), stderr


def test_no_module_needs_anything_of_unix_to_be_imported(results):
    assert results[0]["imports"] == []
