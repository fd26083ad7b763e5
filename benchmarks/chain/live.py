"""A rehearsed dive, flown on in real time with the daemon and the pilot as the processes that they are aboard."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zmq

from auvdetect.onboard import listener, wire
from auvdetect.onboard.sockets import client
from auvdetect.pilot import messages
from auvdetect.shore.rehearsal.dive import Dive
from benchmarks.chain import bursts
from benchmarks.chain.sonars import PERIOD_S, WARM_UP_S, BridgedSonar, bridged_sonar
from benchmarks.chain.usage import Load, Usage, load_between, usage_of
from firmware_sim.playback.systems.play import single_pings
from firmware_sim.replay_daemon import free_ports, running_daemon
from firmware_sim.world.steered import SWATH_S

PINGS_A_REPORT = 8
START_PATIENCE_S = 60.0


class LiveDive:
    """Takes over from `dive`, whose journal and logbook must be closed.

    `folder` holds those in `state`, and the task as `task.toml`. The processes end with `stack`.
    """

    def __init__(self, dive: Dive, folder: Path, stack: ExitStack) -> None:
        self._dive, self._state = dive, dict[str, Any]()
        self._bursts = {"daemon": folder / "daemon-bursts", "pilot": folder / "pilot-bursts"}
        prefixes = {name: [sys.executable, "-m", bursts.__name__, str(path)] for name, path in self._bursts.items()}
        names = ("swaths", "events", "queries", "states", "routes", "reports")
        self._endpoints = {name: f"tcp://127.0.0.1:{port}" for name, port in zip(names, free_ports(6), strict=True)}

        # Some bridges put their pings on this computer's clock, which must not begin another mission.
        (folder / "daemon.toml").write_text("mission_gap_s = 1e8")
        daemon = running_daemon(
            state_dir=folder / "state",
            config=folder / "daemon.toml",
            endpoints=[self._endpoints[name] for name in names[:3]],
            prefix=prefixes["daemon"],
        )
        self._pids = {"daemon": stack.enter_context(daemon).pid}
        command = [*prefixes["pilot"], sys.executable, "-m", bursts.PILOT, str(folder / "task.toml")]
        command += [f"--state-dir={folder / 'state'}", *self._options(names[1:])]
        pilot = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(pilot.terminate)
        self._pids["pilot"] = pilot.pid

        context = stack.enter_context(zmq.Context())
        self._reports = stack.enter_context(client(context, zmq.PUB, self._endpoints["reports"]))
        self._from_pilot = stack.enter_context(client(context, zmq.SUB, self._endpoints["routes"], subscribe=b""))
        self._from_pilot.connect(self._endpoints["states"])
        deadline = time.monotonic() + START_PATIENCE_S
        while not self._is_steered() and time.monotonic() < deadline:
            self._fly(SWATH_S)

    def measure(self, bridge: str, seconds: float) -> dict[str, Load]:
        """Of the bridge, and of the daemon and the pilot without their bursts. Raises if the chain was not at work."""
        # Under one name, all are searched by one detector, as a vehicle's only sonar is.
        options = ["--source=sonar", *self._options(("swaths", "events", "queries"))]
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            sonar = self._fly_during(lambda: stack.enter_context(bridged_sonar(bridge, folder, options)))
            self._fly(WARM_UP_S, sonar)

            lost_before = listener.next_health(self._endpoints["events"])["lost_pings"]
            before = self._usage(sonar)
            self._fly(seconds, sonar)
            after = self._usage(sonar)
            health = listener.next_health(self._endpoints["events"])
            self._fly_during(stack.close)
        if not self._is_steered():
            raise RuntimeError(f"the pilot is not steering: {self._state.get('reason')}")
        if health["sources"] != 1 or health["blind_sides"] or health["rejected"] or health["lost_pings"] > lost_before:
            raise RuntimeError(f"the daemon has not searched all pings of {bridge}: {health}")
        return {name: load_between(before[name], after[name]) for name in before}

    def _options(self, sockets: Sequence[str]) -> list[str]:
        return [f"--{name}={self._endpoints[name]}" for name in sockets]

    def _is_steered(self) -> bool:
        return self._state.get("phase") == "searching"

    def _usage(self, sonar: BridgedSonar) -> dict[str, Usage]:
        found = {"bridge": usage_of(sonar.pid)}
        for name, pid in self._pids.items():
            usage = usage_of(pid)
            found[name] = usage._replace(processor_s=usage.processor_s - bursts.total_s(self._bursts[name]))
        return found

    def _fly_during(self, work: Callable[[], Any]) -> Any:
        """What `work` gives. The pilot would end the dive if the vehicle's reports paused for it."""
        with ThreadPoolExecutor(1) as worker:
            outcome = worker.submit(work)
            while not outcome.done():
                self._fly(SWATH_S)
            return outcome.result()

    def _fly(self, seconds: float, sonar: BridgedSonar | None = None) -> None:
        due = time.monotonic()
        for _ in range(max(round(seconds / SWATH_S), 1)):
            if (swath := self._dive.vehicle.step()) is None:
                raise RuntimeError(f"the vehicle has stopped: {self._state.get('reason')}")
            for number, ping in enumerate(single_pings([swath])):
                if sonar:
                    sonar.play(ping)
                if number % PINGS_A_REPORT == 0:
                    self._exchange_with_pilot()
                due += PERIOD_S
                time.sleep(max(due - time.monotonic(), 0))

    def _exchange_with_pilot(self) -> None:
        self._reports.send(messages.encode_report(self._dive.report()))
        while self._from_pilot.poll(0):
            topic, body = self._from_pilot.recv_multipart()
            if topic == b"state":
                self._state = wire.unpack_event(body)
            elif (order := messages.decode_order(body)).id != self._dive.report().route:
                self._dive.obey(order)
