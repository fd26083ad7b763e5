"""The simulated vehicle and world in which a task is rehearsed."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.geometry import RADIUS_95
from auvdetect.pilot.task import Task, TaskSettings, starting_course
from auvdetect.settings import settings_of
from auvdetect.shore.rehearsal.options import OPTIONS
from firmware_sim.world.settings import MAX_MINUTES, Handling, Settings


@dataclass(frozen=True)
class Scenario:
    task: Task
    settings: Settings
    handling: Handling


def scenario_for(task: Task, **options: Any) -> Scenario:
    """`options` are those of `OPTIONS`. Where one is left out or None, the vehicle is as the task describes it."""
    if unknown := sorted(options.keys() - OPTIONS.keys()):
        raise InputError(f"unknown setting {unknown[0]!r}; the settings are {', '.join(OPTIONS)}")
    given: dict[str, Any] = {"navigation": "noisy", "turn_radius_m": task.settings.turn_radius_m}
    given |= {name: OPTIONS[name].check(value, name) for name, value in options.items() if value is not None}
    if ("lat" in given) != ("lon" in given):
        raise InputError("give both lat and lon of the start, or neither")
    if given["navigation"] == "noisy":
        task = _allowing_for(task, given.get("drift_m", Settings.drift_m))
    handling = Handling(**{name: given.pop(name) for name in settings_of(Handling) if name in given})

    start = starting_course(task)
    lon, lat = task.area.plane.to_lon_lat(start.place.real, start.place.imag)
    suited: dict[str, Any] = {
        "lat": float(lat),
        "lon": float(lon),
        "heading_deg": math.degrees(math.atan2(start.heading.real, start.heading.imag)) % 360,
        "speed_mps": task.settings.speed_mps,
        "range_m": task.settings.range_m,
        "world_seed": given.get("seed", Settings.seed),
        "minutes": MAX_MINUTES,
    }
    settings = Settings.choose(**suited | given)
    handling.check_suits(settings)
    return Scenario(task, settings, handling)


def _allowing_for(task: Task, drift_m: float) -> Task:
    """The task, with room for this drift unless it has a navigation error of its own."""
    needed_m = math.ceil(10 * RADIUS_95 * drift_m) / 10
    if needed_m <= task.settings.nav_error_m:
        return task
    advice = f"a drift of {drift_m:g} m needs nav_error_m = {needed_m:g} in the task"
    if task.settings.nav_error_m != TaskSettings.nav_error_m:
        warnings.warn(f"{advice}; with less, the track may leave safe water", InputWarning, stacklevel=3)
        return task
    warnings.warn(f"{advice}; this rehearsal takes it so", InputWarning, stacklevel=3)
    settings = replace(task.settings, nav_error_m=needed_m)
    return replace(task, settings=settings, water=replace(task.water, nav_error_m=needed_m))
