"""Fly wide lanes, assess, plan to 0.95, fly the plan and assess again, on simulated areas. Exits 1 on a missed target.

python -m benchmarks.clearance.closed_loop
"""

import json
import math
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

import firmware_sim
from auvdetect.detect.detector import Detector, search_all
from auvdetect.formats.gis.routes import formatter_for
from auvdetect.model import Model, load_model
from auvdetect.polygons import unproject
from auvdetect.records import Swath
from auvdetect.survey.assessment import PlantedSurvey, assess
from auvdetect.survey.plans import LateralRangeCurve, make_plan
from auvdetect.survey.survey import Survey
from auvdetect.task_area import TaskArea, area_of

REPORTING_SEED, DEVELOPMENT_SEED = 960_000, 400
GOAL, TARGET = 0.95, 0.05
SPEED_MPS = 1.5
# With about 500 mines in an area, the share found is uncertain by 0.02 at most.
MINES = 600
# A detection finds the nearest mine within this distance. Mines lie 8 m apart or more.
MATCH_M = 4.5
# Pings are lost in bursts of this many seconds, for about this share of a dive.
BURST_S, LOST_SHARE = (1, 15), 0.04


def lossy(mission: Any, stream: str) -> Iterator[Swath]:
    random, left = np.random.default_rng([mission.settings.seed, 2]), 0
    for block in mission.swaths(1024, stream):
        second = round(mission.settings.ping_rate_hz)
        for start in range(0, block.pings, second):
            left = left or (random.integers(*BURST_S) if random.random() < LOST_SHARE / np.mean(BURST_S) else 0)
            if left:
                left -= 1
            else:
                yield block.part(start, start + second)


def dive(mission: Any, stream: str, model: Model) -> PlantedSurvey:
    """What `load_planted` would give of its log, but for the planted mines."""
    detections, coverage = search_all(Detector(model), lossy(mission, stream))
    survey = Survey(threshold=model.threshold, detections=detections, coverage=coverage)
    return PlantedSurvey(survey)


def share_found(mines: list[Any], area: TaskArea, dives: PlantedSurvey) -> tuple[int, float]:
    def places(items: list[Any]) -> np.ndarray:
        return np.column_stack(area.plane.to_m([item.lon for item in items], [item.lat for item in items]))

    apart, nearest = KDTree(places(mines)).query(
        places([seen for seen in dives.survey.detections if seen.lat is not None])
    )
    inside = np.flatnonzero(shapely.contains_xy(area.shape, *places(mines).T))
    return len(inside), float(np.isin(inside, nearest[apart <= MATCH_M]).mean())


def one_area(seed: int, model: Model) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    range_m, seabed = (30, 40, 50, 75)[seed % 4], ("flat", "rippled", "rocky")[seed % 3]
    spacing_m, heading_deg, length_m = range_m * random.uniform(2.0, 2.4), random.uniform(0, 360), 480.0
    lanes = round(440 / spacing_m)
    track_m = lanes * length_m + (lanes - 1) * math.pi * spacing_m / 2
    shared = {"world_seed": seed, "seabed": seabed, "range_m": range_m, "samples": 512, "navigation": "noisy"}
    shared |= {"mines_per_km2": 1.4e6 * MINES / (lanes * spacing_m * length_m), "ping_rate_hz": min(750 // range_m, 12)}
    pattern = {"heading_deg": heading_deg, "line_spacing_m": spacing_m, "line_length_m": length_m}
    first = firmware_sim.simulate(seed=seed, minutes=track_m / SPEED_MPS / 60, **shared, **pattern)

    across, along = np.array([0, lanes, lanes, 0]) * spacing_m - spacing_m / 2, np.array([0, 0, length_m, length_m])
    start = np.full(4, first.settings.lon), np.full(4, first.settings.lat)
    ring = Geod(ellps="WGS84").fwd(*start, heading_deg + np.degrees(np.arctan2(across, along)), np.hypot(across, along))
    area = area_of([[np.column_stack(ring[:2])]], "area")
    mines = [item for item in first.world.objects(unproject(area.shape.buffer(20), area.plane)) if item.mine_like]

    dives = dive(first, "first", model)
    before, (count, found_before) = assess(dives, area), share_found(mines, area, dives)
    curve = LateralRangeCurve.of(dives.survey.coverage)
    plan = make_plan(area, curve, dives.survey.coverage, goal=GOAL)
    route = json.loads(formatter_for("next.geojson")(plan.route))
    second = dive(firmware_sim.simulate(seed=seed + 500, route=route, **shared), "second", model)
    dives.survey.detections += second.survey.detections
    dives.survey.coverage += second.survey.coverage
    return {
        "Area": f"{seabed}, {range_m} m, lanes {spacing_m:.0f} m apart",
        "Mines": count,
        "Clearance": before.clearance.clearance,
        "Found": found_before,
        "Expected": plan.after,
        "Clearance after": assess(dives, area).clearance.clearance,
        "Found after": share_found(mines, area, dives)[1],
        "Plan, m": round(plan.length_m),
        "New survey, m": round(make_plan(area, curve, goal=GOAL).length_m),
        "First dive, m": round(track_m),
    }


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the development seeds.")
@click.option("--areas", type=click.IntRange(1), default=10)
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False))
def main(development: bool, areas: int, path: str | None) -> None:
    first, rows = DEVELOPMENT_SEED if development else REPORTING_SEED, []
    for seed in range(first, first + areas):
        rows.append(row := one_area(seed, load_model(path)))
        if len(rows) == 1:
            click.echo(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        click.echo(f"| {' | '.join(f'{v:.3f}' if isinstance(v, float) else str(v) for v in row.values())} |")
    errors = [row[f"Clearance{when}"] - row[f"Found{when}"] for row in rows for when in ("", " after")]
    shorter = [sum(row["Plan, m"] < row[other] for row in rows) for other in ("New survey, m", "First dive, m")]
    click.echo(f"Clearance less the share found: {min(errors):+.3f} to {max(errors):+.3f} (target: within {TARGET})")
    click.echo(f"Plans shorter than a new survey to {GOAL}: {shorter[0]} of {areas}; than the first dive: {shorter[1]}")
    raise SystemExit(int(max(map(abs, errors)) > TARGET or shorter[0] < areas))


if __name__ == "__main__":
    main()
