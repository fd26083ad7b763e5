"""A bridge's process, with stand-ins for the sonar and the navigation that it reads. All stays on loopback."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from auvdetect.records import Swath
from firmware_sim.playback.systems import open_system
from firmware_sim.playback.systems.base import System
from firmware_sim.replay_daemon import free_ports

BRIDGES = ("follow", "jsf", "imc", "ros2", "omniscan")
SAMPLES, PING_RATE_HZ = 2048, 20
PERIOD_S = 1 / PING_RATE_HZ
PINGS_A_FIX = 2
# The bridge starts, and a log's reader judges its first few dozen pings.
WARM_UP_S = 5.0


class BridgedSonar(NamedTuple):
    pid: int
    sonar: System
    navigator: System

    def play(self, ping: Swath) -> None:
        if ping.first_ping % PINGS_A_FIX == 0:
            self.navigator.navigation(ping)
        self.sonar.ping(ping)


@contextmanager
def bridged_sonar(name: str, folder: str, options: Sequence[str]) -> Iterator[BridgedSonar]:
    """`folder` takes the logs and the bridge's state. `options` must name the daemon's sockets."""
    os.environ.pop("CYCLONEDDS_URI", None)  # Without it, DDS stays on loopback.
    one, two, three = free_ports(3)
    places = {
        "follow": [folder],
        "jsf": [f"127.0.0.1:{one}"],
        "imc": [f"udp:127.0.0.1:{one}"],
        "ros2": ["42"],
        "omniscan": [f"127.0.0.1:{one}", f"127.0.0.1:{two}"],
    }[name]
    arguments = {
        "imc": [*places, f"--discovery-port={two}"],
        "ros2": ["--domain", *places],
        "omniscan": [*places, f"--mavlink=udp:{three}"],
    }.get(name, places)
    with ExitStack() as stack:
        sonar = navigator = stack.enter_context(closing(open_system(name, places)))
        if name == "omniscan":
            navigator = stack.enter_context(closing(open_system("mavlink", [f"udp:{three}"])))
        command = [sys.executable, "-m", "auvdetect.bridges", name, *arguments, *options, f"--state-dir={folder}"]
        bridge = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(bridge.terminate)
        sonar.wait_for_bridge()
        yield BridgedSonar(bridge.pid, sonar, navigator)
