"""The load of a bridge, the daemon and the pilot on a simulated dive, at 20 pings a second of 2 x 2,048 samples.

The first part of the dive is rehearsed at full speed, with the daemon's check of Pd and the pilot's long steps timed.
That gives their rate over a dive, its dense first checks and its first plan included. The real processes then take up
the journal and the logbook, and fly on in real time through each bridge in turn. What they spend there on checks and
long steps is taken out, and the dive's rate is put in its place. Starting a process is left out.

Needs Linux and an idle computer, and takes 4 minutes. Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from auvdetect.detect.detector import warm_up
from auvdetect.geometry import Plane
from auvdetect.pilot.task import read_task
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.scenario import scenario_for
from benchmarks.chain import bursts
from benchmarks.chain.live import LiveDive
from benchmarks.chain.relay import relay_load
from benchmarks.chain.sonars import BRIDGES, PERIOD_S, PING_RATE_HZ, SAMPLES
from benchmarks.chain.usage import Load

BRIDGE_TARGET_CORE, BRIDGE_TARGET_RELAYS = 0.015, 2
CHAIN_TARGET_CORE, CHAIN_TARGET_MIB = 0.04, 700
SIDE_M = 500.0
RELAY_S = 10.0


def rehearse(folder: Path, minutes: float) -> tuple[Dive, dict[str, float]]:
    """The dive so far, and the share of a core that the bursts of the daemon and of the pilot take over it."""
    corners = Plane(38.42, -9.12).lon_lats([SIDE_M * corner for corner in (0j, 1 + 0j, 1 + 1j, 1j, 0j)])
    (folder / "area.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    (folder / "task.toml").write_text('area = "area.geojson"\nmargin_m = 40\nminutes = 240')
    scenario = scenario_for(read_task(folder / "task.toml"), samples=SAMPLES, ping_rate_hz=PING_RATE_HZ, seabed="mixed")

    warm_up()
    files = {"daemon": folder / "rehearsed-checks", "pilot": folder / "rehearsed-steps"}
    bursts.time_bursts(bursts.DAEMON, files["daemon"])
    bursts.time_bursts(bursts.PILOT, files["pilot"])
    with Dive(scenario, folder / "state") as dive:
        while dive.vehicle.seconds < 60 * minutes:
            dive.step()
            dive.state()
        dive.service.finish()
    return dive, {name: bursts.total_s(file) / dive.vehicle.seconds for name, file in files.items()}


def cell(load: Load) -> str:
    return f"{load.core:.2%}, {load.wake_ups_per_s:.0f}/s, {load.peak_mib:.0f} MiB"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.chain", description=__doc__)
    parser.add_argument("bridges", nargs="*", metavar="BRIDGE", help=f"default: {' '.join(BRIDGES)}")
    parser.add_argument("--seconds", type=float, default=24.0, help="timed with each bridge; default: 24")
    parser.add_argument("--minutes", type=float, default=30.0, help="rehearsed before that; default: 30")
    args = parser.parse_args()
    if not (set(args.bridges) <= set(BRIDGES) and 2 <= args.seconds <= 300 and 1 <= args.minutes <= 45):
        parser.error(f"give 2 to 300 seconds, 1 to 45 minutes, and bridges among {', '.join(BRIDGES)}")

    print("Each load is the share of one core, the wake-ups a second, and the peak resident memory.")
    relay = relay_load(2 * SAMPLES * 2, PERIOD_S, min(args.seconds, RELAY_S))
    print(f"A bare ZeroMQ relay: {cell(relay)}")
    passed = True
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        dive, burst_cores = rehearse(Path(folder), args.minutes)
        print(
            f"Over {args.minutes:g} minutes, the check of Pd takes {burst_cores['daemon']:.2%} "
            f"and the pilot's long steps {burst_cores['pilot']:.2%}. Both are included below.\n"
        )
        print("| Through | Bridge | Daemon | Pilot | Whole chain |\n" + "|---" * 5 + "|", flush=True)
        live = LiveDive(dive, Path(folder), stack)
        for bridge in args.bridges or BRIDGES:
            loads = live.measure(bridge, args.seconds)
            for name, core in burst_cores.items():
                loads[name] = loads[name]._replace(core=loads[name].core + core)
            chain = Load(*map(sum, zip(*loads.values(), strict=True)))
            print(f"| {bridge} | {' | '.join(map(cell, [*loads.values(), chain]))} |", flush=True)
            passed &= loads["bridge"].core <= max(BRIDGE_TARGET_CORE, BRIDGE_TARGET_RELAYS * relay.core)
            passed &= chain.core <= CHAIN_TARGET_CORE and chain.peak_mib <= CHAIN_TARGET_MIB
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
