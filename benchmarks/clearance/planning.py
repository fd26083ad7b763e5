"""What planning costs, in processor time and memory. Exits 1 if a target is missed.

The whole `plan` command is timed too, and with --against beside that of another checkout of this project.

python -m benchmarks.clearance.planning [--against FOLDER]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import shapely

from auvdetect.geometry import Plane
from auvdetect.survey.clearance.effort import cumulative_pd
from auvdetect.survey.plans import LateralRangeCurve, SafeWater, make_plan
from auvdetect.survey.plans.choice import SearchSoFar, choose_legs, effort_of_legs
from auvdetect.survey.plans.sample import sample_places
from auvdetect.survey.plans.ways import WayFinder
from auvdetect.task_area import TaskArea
from benchmarks.clearance.cost import run, write_area

REPLAN_TARGET_S, MEMORY_TARGET_MIB = 1.0, 400
# A square of 10 km has ten times the lanes of one of 1 km. Its plan may cost this many times as much.
GROWTH_TARGET = 20
COMMAND_TARGET = 0.2
GOAL = 0.95
CURVE = LateralRangeCurve.assumed(30.0)


def square(side_m: float) -> TaskArea:
    return TaskArea("square", Plane(38.42, -9.12), shapely.box(0, 0, side_m, side_m))


def processor_s(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def replan_s(area: TaskArea) -> float:
    """The time to choose the rest of a dive and to join its next leg, once a third of it has been flown."""
    ways = WayFinder(SafeWater.of(area))
    legs = choose_legs(area, ways, CURVE, SearchSoFar(), goal=GOAL).legs
    flown, standing = legs[: len(legs) // 3], legs[len(legs) // 3 :]
    effort = effort_of_legs(flown, sample_places(area, CURVE.far_m), CURVE)
    so_far = SearchSoFar(float(cumulative_pd(effort).mean()), lambda _: effort, flown[-1].heading)

    def replan() -> None:
        choice = choose_legs(area, ways, CURVE, so_far, goal=GOAL, standing=standing, start=flown[-1].exit)
        ways.through(choice.legs[:1], flown[-1].exit)

    return processor_s(replan)


def command_s(side_m: float, checkout: Path | None = None) -> float:
    """From the interpreter's start until the route is written."""
    with tempfile.TemporaryDirectory() as folder:
        area = write_area(Path(folder, "area.geojson"), [side_m * corner for corner in (0j, 1 + 0j, 1 + 1j, 1j)])
        return run("plan", "--area", area, "--range-m", 30, "-o", Path(folder, "next.geojson"), checkout=checkout)[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="another checkout")
    other = parser.parse_args().against
    if other and not (other / "auvdetect").is_dir():
        parser.error(f"{other} is no checkout of this project")
    small_replan_s, large_replan_s = replan_s(square(1000)), replan_s(square(3162))
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    small_s, large_s = (processor_s(lambda side_m=side_m: make_plan(square(side_m), CURVE)) for side_m in (1e3, 1e4))
    print(f"Replan of 1 km²: {small_replan_s:.2f} s (target {REPLAN_TARGET_S:g})")
    print(f"Replan of 10 km²: {large_replan_s:.2f} s, {peak_mib:.0f} MiB (target {MEMORY_TARGET_MIB})")
    print(f"Plan of 100 km²: {large_s:.1f} s, {large_s / small_s:.0f} times that of 1 km² (target {GROWTH_TARGET})")
    missed = small_replan_s > REPLAN_TARGET_S or peak_mib > MEMORY_TARGET_MIB or large_s > GROWTH_TARGET * small_s
    print(f"The plan command on 100 km²: {(own_s := command_s(1e4)):.1f} s")
    if other:
        other_s = command_s(1e4, other)
        print(f"That of {other}: {other_s:.1f} s; ours takes {own_s / other_s:.2f} of it (target {COMMAND_TARGET})")
        missed |= own_s > COMMAND_TARGET * other_s
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
