"""The processor time of the pilot's replans on 1 km², and its peak memory on 10 km². Exits 1 on a missed target.

The coverage is the stand-in's, for a range of 30 m. Run it on an idle computer.

python -m benchmarks.pilot.cost
"""

import math
import resource
import time
from collections.abc import Iterator
from itertools import pairwise

import click
import numpy as np
import shapely
from shapely import affinity

from auvdetect.pilot.decisions import Pilot
from benchmarks.pilot.stand_in import STRIP_M, Event, Seabed, StandIn, task_over

REPLAN_TARGET_S, MEMORY_TARGET_MIB = 1.0, 400
LANE_SPACING_M = 35.0
# The area is turned, as one that lies along the map's grid is the cheapest.
TURN = np.exp(1j * math.radians(30))


def square(km2: float) -> tuple[Pilot, StandIn, float]:
    """With an island, and a seabed that is poorer to the east. The last is the length of a side."""
    side_m = 1000 * math.sqrt(km2)
    shape = shapely.box(0, 0, side_m, side_m).difference(shapely.Point(0.7 * side_m, 0.8 * side_m).buffer(60))
    task = task_over(affinity.rotate(shape, np.angle(TURN, deg=True), origin=(0, 0)), margin_m=40.0)
    seabed = Seabed(pd_at=lambda place, side, heading: 0.97 if place.real < side_m / 3 else 0.88)
    return Pilot(task), StandIn(task, seabed), side_m


def lanes(vehicle: StandIn, side_m: float, first: int, stop: int) -> Iterator[list[Event]]:
    """The events of each of these lanes of a lawnmower pattern, which the vehicle does not fly."""
    for lane in range(first, stop):
        ends = np.linspace(0, side_m, math.ceil(side_m / STRIP_M) + 1)[:: (-1) ** lane]
        strips = pairwise(((ends + 1j * (lane + 0.5) * LANE_SPACING_M) * TURN).tolist())
        pings = range(10**8 + 10**5 * lane, 2 * 10**8, 400)
        yield [event for ends, ping in zip(strips, pings, strict=False) for event in vehicle.strip_events(*ends, ping)]


def replans_s(pilot: Pilot, vehicle: StandIn, count: int) -> list[float]:
    """Fly on for this many routes. For each: the two dearest steps, which choose the leg and make it a route."""
    replans = []
    steps = [0.0]
    while len(replans) < count and pilot.outcome is None:
        for event in vehicle.step():
            pilot.hear(event, vehicle.now)
        began = time.process_time()
        decisions = pilot.step(vehicle.now, vehicle.report())
        steps.append(time.process_time() - began)
        if any(decision.order for decision in vehicle.obey(decisions)):
            replans.append(sum(sorted(steps)[-2:]))
            steps = [0.0]
    return replans


def replans_through_dive(km2: float, shares: tuple[float, ...], count: int) -> list[float]:
    """Replans once each of these shares of the area has been flown."""
    pilot, vehicle, side_m = square(km2)
    replans, flown = [], 0
    for share in shares:
        for events in lanes(vehicle, side_m, flown, flown := round(share * side_m / LANE_SPACING_M)):
            for event in events:
                pilot.hear(event, vehicle.now)
            # In a dive it is brought up to date after each lane.
            assert pilot.clearance is not None
        replans += replans_s(pilot, vehicle, count)
    return replans


@click.command(help=__doc__)
def main() -> None:
    replans = replans_through_dive(1.0, (0.0, 0.5, 0.95), count=3)
    click.echo(
        f"1 km²: a replan takes {np.median(replans):.2f} s, and {max(replans):.2f} s at worst, of {len(replans)}"
    )
    large_replans = replans_through_dive(10.0, (0.0, 0.97), count=1)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    click.echo(f"10 km²: peak memory {peak_mib:.0f} MiB, and a replan takes {max(large_replans):.1f} s at worst")
    raise SystemExit(int(max(replans) >= REPLAN_TARGET_S or peak_mib >= MEMORY_TARGET_MIB))


if __name__ == "__main__":
    main()
