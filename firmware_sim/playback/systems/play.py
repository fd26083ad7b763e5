"""Playing any input as one of the systems would send it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import numpy as np

from auvdetect.amplitude import linear
from auvdetect.errors import InputError
from auvdetect.records import PER_PING, SIDES, Swath
from firmware_sim.playback.replay import rate_of, read_inputs
from firmware_sim.playback.result import ReplayResult
from firmware_sim.playback.systems.base import System
from firmware_sim.playback.systems.cerulean import Omniscans
from firmware_sim.playback.systems.dune import Dune
from firmware_sim.playback.systems.loggers import EdgeTech, Logger
from firmware_sim.playback.systems.navigators import Autopilot, Talker
from firmware_sim.playback.systems.ros import RosVehicle

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions

NAVIGATION_EVERY_S = 0.19
_ASSUMED_PERIOD_S = 0.05
# Datagrams have no flow control, so even the fastest playback leaves this long between pings.
_LEAST_PERIOD_S = 0.004
_LONGEST_WAIT_S = 5.0
_DEFAULT_PLACES = {
    "jsf": ["127.0.0.1:1701"],
    "imc": ["tcp:127.0.0.1:6006"],
    "ros2": ["0"],
    "omniscan": ["127.0.0.1:51200", "127.0.0.1:51201"],
}


def open_system(name: str, places: Sequence[str], navigates: bool = True) -> System:
    places = list(places) or _DEFAULT_PLACES.get(name, [])
    if name == "omniscan" and len(places) <= 2:
        return Omniscans(places)
    if len(places) != 1:
        times = "once, or twice" if name == "omniscan" else "once"
        raise InputError(f"--as {name} needs --at {times}")
    if name == "ros2":
        return RosVehicle(places[0], navigates)
    kinds: dict[str, Callable[[str], System]] = {"follow": Logger, "jsf": EdgeTech, "imc": Dune}
    return (kinds | {"mavlink": Autopilot, "nmea": Talker})[name](places[0])


def stand_in(
    name: str,
    places: Sequence[str],
    inputs: Any,
    speed: float | str = 1.0,
    options: "InputOptions | None" = None,
    on_pings: Callable[[int], None] = lambda _: None,
    *,
    mavlink: str | None = None,
    nmea: str | None = None,
) -> tuple[int, list[str]]:
    """Gives how many pings were played, and the inputs that could not be read.

    With `mavlink` or `nmea`, the navigation goes there and the sonar has none.
    """
    rate, result = rate_of(speed), ReplayResult(suffix="@")
    apart = {kind: place for kind, place in (("mavlink", mavlink), ("nmea", nmea)) if place}
    played, last_time, fixed_time = 0, math.nan, math.nan
    with ExitStack() as stack:
        sonar = stack.enter_context(closing(open_system(name, places, not apart)))
        others = [stack.enter_context(closing(open_system(kind, [place]))) for kind, place in apart.items()]
        for ping in single_pings(read_inputs(inputs, 64, options, result)):
            if not played:
                for system in (sonar, *others):
                    system.wait_for_bridge()
                due = time.monotonic()
            elif elapsed_s := abs(ping.time[0] - last_time):
                due += max(min(elapsed_s, _LONGEST_WAIT_S) / rate, _LEAST_PERIOD_S)
                time.sleep(max(due - time.monotonic(), 0.0))
            sonar.ping(ping.replace(**dict.fromkeys(PER_PING[1:])) if apart else ping)
            if math.isfinite(ping.lat[0] + ping.lon[0]) and not abs(ping.time[0] - fixed_time) < NAVIGATION_EVERY_S:
                fixed_time = ping.time[0]
                for system in others or [sonar]:
                    system.navigation(ping)
            played, last_time = played + 1, ping.time[0]
            on_pings(1)
    if not played:
        raise InputError("; ".join(result.errors) or "there is nothing to replay")
    return played, result.errors


def single_pings(swaths: Iterable[Swath]) -> Iterator[Swath]:
    """Each ping as the stand-ins take it. A side that is missing is silent, and a missing time is made up."""
    stream, gain, last_time = None, 1.0, time.time()
    for swath in swaths:
        sides = [linear(echoes, swath.amplitude) for side in SIDES if (echoes := getattr(swath, side)) is not None]
        if swath.stream != stream:
            stream, mean = swath.stream, np.abs(np.nan_to_num(sides[0])).mean(dtype=float)
            gain = 4000 / mean if sides[0].dtype.kind == "f" and mean else 1.0
        near = round(swath.start_m / (swath.range_m - swath.start_m) * swath.samples)
        counts = [np.pad(np.nan_to_num(side * float(gain)).clip(0, 65_535), ((0, 0), (near, 0))) for side in sides]
        if len(counts) == 1:
            counts.insert(swath.starboard is None, np.zeros_like(counts[0]))
        times = []
        for own in swath.time.tolist():
            times.append(last_time := own if 0 < own < 2**31 else last_time + _ASSUMED_PERIOD_S)
        port, starboard = (side.round().astype("<u2") for side in counts)
        whole = swath.replace(port=port, starboard=starboard, time=times, start_m=0.0, amplitude="linear")
        yield from (whole.part(row, row + 1) for row in range(whole.pings))
