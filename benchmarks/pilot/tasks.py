"""Seeded tasks and worlds for the closed-loop benchmark: islands, concave shores, mixed seabed and faulty sonars."""

import math
from typing import Any

import numpy as np
import shapely
from shapely import affinity

from auvdetect.pilot.task import Task, TaskSettings
from auvdetect.shore.rehearsal.scenario import Scenario, scenario_for
from auvdetect.survey.plans.water import SafeWater
from auvdetect.task_area import TaskArea
from benchmarks.pilot.stand_in import PLANE

SHAPES = ("island", "bay", "headland", "lagoon", "pier")
SEABEDS = ("flat", "mixed", "rippled", "rocky", "mixed", "flat", "mixed")
RANGES_M = (30.0, 40.0, 25.0)
GUESS_FACTORS = (1.0, 0.6, 1.5, 0.75)
# Beyond the area the water is open for this far, except where there is land. A lagoon has no water but its own.
OPEN_WATER_M = 45.0
# Mines lie at least 8 m apart, so an area holds about 120. The share found is then uncertain by 0.02.
MINES_PER_KM2 = 10_000
SONAR = {"samples": 384, "ping_rate_hz": 10}


def scenario_of(seed: int) -> tuple[str, Scenario]:
    """A few words that describe the task, and the task. Its traits cycle with the seed, and the rest is drawn."""
    random = np.random.default_rng(seed)
    kind, seabed, range_m = SHAPES[seed % 5], SEABEDS[seed % 7], RANGES_M[seed % 3]
    shape, water_shape = _area_and_water(kind, random, scale=math.sqrt(range_m / 30))
    settings = TaskSettings(range_m=range_m * GUESS_FACTORS[seed % 4], second_look=False)
    area = TaskArea(kind, PLANE, shape)
    water = SafeWater.of(area, operating_area=TaskArea("the water", PLANE, water_shape))
    world: dict[str, Any] = {"seabed": seabed, "range_m": range_m, "current_mps": random.uniform(0, 0.25), **SONAR}
    words = [kind, seabed, f"{range_m:g} m guessed as {settings.range_m:g}"]
    if seed % 4 == 1:
        world["weak_side"] = str(random.choice(["port", "starboard"]))
        words.append("weak side")
    if seed % 2 == 0:
        world["lost_share"] = 0.05
        words.append("lost pings")
    return ", ".join(words), scenario_for(Task(settings, area, water), seed=seed, mines_per_km2=MINES_PER_KM2, **world)


def _area_and_water(kind: str, random: np.random.Generator, scale: float) -> tuple[Any, Any]:
    length_m, width_m = scale * random.uniform(170, 210), scale * random.uniform(110, 140)
    outline = shapely.box(-length_m / 2, -width_m / 2, length_m / 2, width_m / 2)
    east_m = random.uniform(-0.2, 0.2) * length_m
    match kind:
        case "island":
            land = _blob(random, east_m, random.uniform(-0.15, 0.15) * width_m, random.uniform(15, 28))
        case "bay":
            shore = shapely.box(-length_m, -width_m * 2, length_m, -width_m / 6)
            land = shore.difference(_blob(random, east_m, -width_m / 8, 0.4 * width_m))
        case "headland":
            land = _blob(random, length_m / 2, width_m / 2, 0.55 * width_m)
        case "pier":
            land = shapely.box(east_m - 4, random.uniform(-0.1, 0.1) * width_m, east_m + 4, 2 * width_m)
        case _:
            outline = affinity.scale(_blob(random, 0, 0, 0.62 * width_m), length_m / width_m, 1)
            land = _blob(random, east_m, 0, random.uniform(8, 14))
    water = outline if kind == "lagoon" else outline.buffer(OPEN_WATER_M, join_style="mitre")
    angle_deg = random.uniform(0, 360)
    area, water = (affinity.rotate(shape.difference(land), angle_deg, origin=(0, 0)) for shape in (outline, water))
    return area, water


def _blob(random: np.random.Generator, east_m: float, north_m: float, radius_m: float) -> Any:
    corners = radius_m * random.uniform(0.8, 1.15, 11) * np.exp(2j * np.pi * np.arange(11) / 11)
    return shapely.Polygon(np.column_stack([east_m + corners.real, north_m + corners.imag]))
