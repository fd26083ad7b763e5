"""The checks of deploy/test-systemd. They run as root inside its virtual machine, and nowhere else."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CONFIG = Path("/etc/auvdetect/auvdetectd.toml")
WATCHDOG_S = 30
SONAR = """
import itertools, zmq
from auvdetect.onboard import wire
from auvdetect.onboard.synthetic import synthetic_swaths
sock = zmq.Context().socket(zmq.XPUB)
sock.connect(wire.SWATHS)
sock.recv()
for message in (*itertools.islice(synthetic_swaths(samples=1024), 32), wire.End("synthetic")):
    sock.send(wire.encode(message))
sock.close(linger=60_000)
sock.context.term()
"""


def run(*command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True)
    if check and done.returncode:
        raise AssertionError(f"{command[:3]} exited with {done.returncode}: {done.stderr}")
    return done


def unit(name: str) -> str:
    return run("systemctl", "show", "--value", "-p", name, "auvdetectd").stdout.strip()


def health() -> dict[str, Any]:
    return json.loads(run("auvdetectctl", "status", "--json", check=False).stdout or "{}")


def soon(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(3)
    return True


def check(claim: str, holds: object) -> None:
    if not holds:
        raise AssertionError(claim)
    print(f"ok    {claim}")


def main() -> None:
    print(run("systemctl", "--version").stdout.splitlines()[0])
    run(sys.executable, "/bundle/install")
    check("ready: the installer leaves it active, and it answers", unit("ActiveState") == "active" and health())
    status = Path(f"/proc/{unit('MainPID')}/status").read_text()
    check("it runs sandboxed, and not as root", "Seccomp:\t2" in status and "Uid:\t0\t" not in status)
    run("/opt/auvdetect/current/bin/python", "-c", SONAR)
    check("it finds objects", soon(lambda: (now := health()).get("contacts") and now["swaths"] == 32 > now["sources"]))
    before = health()

    time.sleep(WATCHDOG_S + 5)
    check("watchdog: a sound daemon is left alone", unit("NRestarts") == "0" and health()["run"] == before["run"])
    os.kill(int(unit("MainPID")), signal.SIGSTOP)
    replaced = soon(lambda: unit("NRestarts") == "1" and unit("ActiveState") == "active")
    check("watchdog: a hung one is replaced", replaced and "Watchdog timeout" in run("journalctl", "-b").stdout)

    run("systemctl", "restart", "auvdetectd")
    after = health()
    same = all(after[key] == before[key] for key in ("journal", "last_seq", "contacts"))
    check("restart: a new run has the same journal and contacts", same and after["run"] != before["run"])

    usual = CONFIG.read_text()
    CONFIG.write_text(usual + 'threshold = 0.875\nmission = "second"\n')
    check("--check-config reads the service's settings", "0.875" in run("auvdetectd", "--check-config").stdout)
    run("systemctl", "reload", "auvdetectd")
    wanted = {"run": after["run"], "threshold": 0.875, "mission": 2}
    check("reload: the same run takes a threshold and a mission", soon(lambda: health().items() >= wanted.items()))
    Path("/opt/auvdetect/current/model.npz").write_bytes(b"damaged")
    refused = run("systemctl", "reload", "auvdetectd", check=False).returncode
    check("reload: a damaged model fails it, and the daemon goes on", refused and health().items() >= wanted.items())
    run(sys.executable, "/bundle/install")
    check("an upgrade replaces the damaged model", unit("ActiveState") == "active" and health()["run"] != after["run"])

    run("systemctl", "stop", "auvdetectd")
    check("stop: it exits with 0", (unit("Result"), unit("ExecMainStatus")) == ("success", "0"))
    found = json.loads(run("auvdetectctl", "info", "--json").stdout)
    check("the journal holds both missions", [one["contacts"] for one in found["missions"]] == [before["contacts"], 0])


if __name__ == "__main__":
    if __file__ != "/systemd_check.py":
        sys.exit("run deploy/test-systemd")
    try:
        main()
        print("All checks passed")
    except Exception as error:
        print(f"FAIL  {error!r}", run("journalctl", "-b", "-n", "60", check=False).stdout, sep="\n")
    time.sleep(1)  # The serial line must empty before the power goes.
