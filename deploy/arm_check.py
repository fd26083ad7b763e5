"""The checks of deploy/test-arm. Usage: arm_check.py EMULATED_PYTHON PREFIX"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from auvdetect.records import Detection
from deploy.arm_compile import record
from firmware_sim import replay, simulate
from firmware_sim.replay_daemon import running_daemon

DEPLOY = Path(__file__).resolve().parent
SCORE_TOLERANCE = 1e-4
TOLERANCES = {"score": SCORE_TOLERANCE, "lat": 1e-8, "lon": 1e-8}  # degrees; any other number to a millimetre
MISSIONS: tuple[dict[str, Any], ...] = (
    {"seed": 11, "seabed": "rocky", "minutes": 1.5, "mines_per_km2": 4000},
    {"seed": 12, "seabed": "rippled", "minutes": 1, "mines_per_km2": 4000, "samples": 2048, "navigation": "noisy"},
)
OWN_CACHE = ("env", "-u", "AUVDETECT_CACHE_DIR")  # the release must use the kernels that its installer left
_STARTED = time.monotonic()
LOAD_BRIDGES = """
import fastcrc, pymavlink.dialects.v20.common, serial
from auvdetect.bridges import follow, imc, jsf, main, omniscan, ros2
print(fastcrc.crc16.arc(b"123456789"))
"""


def step(message: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {message}", file=sys.stderr, flush=True)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def install_bundle(python: str, prefix: Path, kernel_calls: Future[bytes]) -> None:
    version = output_of(python, "-c", "import sysconfig; print(sysconfig.get_python_version())")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        archive = output_of(sys.executable, DEPLOY / "bundle", "-o", scratch, "--python-version", version)
        output_of("tar", "xf", archive, "-C", scratch)
        step("Installing the bundle under emulation")
        launchers = "opt/auvdetect/releases/*/bin/python"
        old = set(prefix.glob(launchers))
        install = pool.submit(output_of, python, Path(archive.removesuffix(".tar.gz"), "install"), "--prefix", prefix)
        calls = kernel_calls.result()
        while not (new := set(prefix.glob(launchers)) - old) and not install.done():
            time.sleep(0.2)
        if not install.done() and len(os.sched_getaffinity(0)) > 1:
            # Only a help: whatever it fails to compile, the installer does.
            subprocess.run([*OWN_CACHE, new.pop(), DEPLOY / "arm_compile.py"], input=calls)
        install.result()


def candidates(**daemon_options: Any) -> list[Detection]:
    """Every candidate of the missions, not only those over the threshold, from a daemon process."""
    found = []
    with running_daemon(threshold=-math.inf, **daemon_options) as daemon:
        for mission in MISSIONS:
            endpoints = {"swaths": daemon.swaths, "events": daemon.events}
            found += replay(simulate(**mission), speed="max", timeout_s=300, **endpoints).detections
    return found


def differences(native: Sequence[Detection], emulated: Sequence[Detection]) -> list[str]:
    if len(native) != len(emulated):
        return [f"{len(native)} detections here and {len(emulated)} on aarch64"]
    faults = []
    for ours, theirs in zip(native, emulated, strict=True):
        for name, value in vars(ours).items():
            other = getattr(theirs, name)
            if isinstance(value, float) and isinstance(other, float):
                same = abs(value - other) <= TOLERANCES.get(name, 1e-3)
            else:
                same = value == other or name in ("id", "stream")  # each replay names its stream anew
            if not same:
                faults.append(f"{ours.side} ping {ours.ping}: {name} is {value} here and {other} on aarch64")
    return faults


def check(claim: str, faults: Sequence[str]) -> bool:
    print(f"{'FAIL' if faults else 'ok  '}  {claim}", *(f"      {fault}" for fault in faults[:10]), sep="\n")
    return not faults


def main(python: str, prefix: Path) -> int:
    release = prefix / "opt/auvdetect/current"
    with ThreadPoolExecutor() as pool, tempfile.TemporaryDirectory() as state:
        # Only compiled kernels may carry over from an earlier run, not its config or the model that it names.
        (prefix / "etc/auvdetect/auvdetectd.toml").unlink(missing_ok=True)
        step("Building the bundle")
        install_bundle(python, prefix, pool.submit(record))
        step("Replaying to both daemons, and reading the kernels' assembly")
        kernels = set(release.glob("jit/*/*"))
        native_run = pool.submit(candidates)
        probe_run = pool.submit(output_of, *OWN_CACHE, release / "bin/python", DEPLOY / "arm_probe.py")
        emulated = candidates(
            prefix=OWN_CACHE,
            python=str(release / "bin/python"),
            config=prefix / "etc/auvdetect/auvdetectd.toml",
            state_dir=state,
        )
        native, probe = native_run.result(), json.loads(probe_run.result())
        compiled = [path.name for path in {*release.glob("jit/*/*"), *Path(state).glob("jit/*/*")} - kernels]
        bridges = output_of(*OWN_CACHE, release / "bin/python", "-c", LOAD_BRIDGES).split()
    step("Done")

    worst = max((abs(a.score - b.score) for a, b in zip(native, emulated, strict=False)), default=math.nan)
    neon = probe["neon"] or {"any filter kernel": 0}
    results = [
        check(f"runs on {probe['machine']}", [] if probe["machine"] == "aarch64" else ["not aarch64"]),
        check("no scipy, scikit-image or scikit-learn", [f"{name} can be imported" for name in probe["shore"]]),
        check("the bridges and their libraries load", [] if bridges == ["47933"] else ["a wrong checksum"]),
        check("nothing compiles after the install", compiled if kernels else ["the cache is empty"]),
        check(
            f"{len(native)} detections equal the native ones; scores differ by at most {worst:.1g}",
            differences(native, emulated) if len(native) >= 20 else ["too few to prove anything"],
        ),
        check(
            "NEON arithmetic instructions: " + ", ".join(f"{name} {count}" for name, count in neon.items()),
            [f"none in {name}" for name, count in neon.items() if not count],
        ),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], Path(sys.argv[2])))
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {' '.join(map(str, error.cmd))} exited with status {error.returncode}")
