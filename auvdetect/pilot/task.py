"""The task: what the operator asks of the pilot, from a flat TOML file."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import shapely

from auvdetect import settings
from auvdetect.config_file import read_settings
from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.formats.gis.areas import read_area, read_keep_out
from auvdetect.geometry import DRIFT_M
from auvdetect.polygons import coordinates_of, places_of, polygons_in
from auvdetect.route import Course
from auvdetect.settings import Number, settings_of
from auvdetect.survey.plans import USUAL_SPEED_MPS, LateralRangeCurve
from auvdetect.survey.plans.choice import check_size
from auvdetect.survey.plans.water import SafeWater
from auvdetect.survey.survey import Survey
from auvdetect.task_area import TaskArea

# The pilot judges the room to turn from where the vehicle believes itself to be. So a rehearsal starts inside that room
# by this much, and by this many times the navigation's error.
START_DEPTH_M, START_DEPTH_ERRORS = 1.0, 3.5


@dataclass(frozen=True, kw_only=True)
class TaskSettings:
    """Every key of the task file."""

    area: str | None = settings.AREA.field()
    operating_area: str | None = settings.OPERATING_AREA.field()
    margin_m: float = settings.MARGIN_M.field()
    keep_out: str | None = settings.KEEP_OUT.field()
    turn_radius_m: float = settings.TURN_RADIUS_M.field()
    nav_error_m: float = settings.NAV_ERROR_M.field(default=DRIFT_M, unset="")
    goal: float = settings.GOAL.field()
    minutes: float | None = Number(
        "The time allowed from the hand-over, the way back included.",
        "minutes",
        1,
        10_000,
        unset="required on a vehicle",
    ).field()
    speed_mps: float = Number("The speed to ask of the vehicle.", "m/s", 0.3, 5, default=USUAL_SPEED_MPS).field()
    range_m: float = settings.FIRST_RANGE_M.field()
    baseline: str | None = settings.BASELINE.field()
    second_look: bool = settings.SECOND_LOOK.field()


@dataclass(frozen=True)
class Task:
    """The settings, and what their files hold."""

    settings: TaskSettings
    area: TaskArea
    water: SafeWater
    baselines: Sequence[Survey] = ()


def starting_course(task: Task, *, drifts: bool = True) -> Course:
    """A place by a shore or an edge of the area, with room to turn and heading inward: where a rehearsal hands over.

    Unless the vehicle `drifts`, that leaves no room for an error of its navigation.
    """
    depth_m = START_DEPTH_M + (START_DEPTH_ERRORS * task.water.nav_error_m if drifts else 0.0)
    room = max(polygons_in(task.water.turning_room), key=lambda part: part.intersection(task.area.shape).area)
    corners = places_of(_deep_part(room, depth_m))
    near_area = corners[
        shapely.dwithin(task.area.shape, shapely.points(coordinates_of(corners)), task.settings.range_m)
    ]
    middle = complex(places_of(room.intersection(task.area.shape).point_on_surface() or room.point_on_surface())[0])
    place = complex(min(near_area, key=lambda corner: corner.real + corner.imag, default=middle))
    heading = cmath.rect(1, cmath.phase(middle - place))
    # Beside the centre of a circle that fits, the vehicle is on that circle.
    return Course(place + 1j * heading * task.water.arc_radius_m, heading)


def _deep_part(room: Any, depth_m: float) -> Any:
    """The part of `room` that lies this far inside it, or in a narrow one nearly as far as any does."""
    deepest_m = shapely.maximum_inscribed_circle(room).length
    return room.buffer(-min(depth_m, 0.9 * deepest_m)) or room


def read_task(path: PathLike) -> Task:
    """Raises `InputError` for any fault of the task file or of a file that it names."""
    chosen = TaskSettings(**read_settings(path, settings_of(TaskSettings)))
    if chosen.area is None:
        raise InputError(f'{path}: area is missing; name the polygon to clear, such as area = "bay.geojson"')
    try:
        area = read_area(chosen.area)
        water = SafeWater.of(
            area,
            operating_area=read_area(chosen.operating_area) if chosen.operating_area else None,
            margin_m=chosen.margin_m,
            keep_out=read_keep_out(chosen.keep_out) if chosen.keep_out else None,
            turn_radius_m=chosen.turn_radius_m,
            nav_error_m=chosen.nav_error_m,
        )
        check_size(area, LateralRangeCurve.assumed(chosen.range_m))
        if water.turning_room.is_empty:
            raise InputError(
                f"there is no room anywhere to turn on a radius of {chosen.turn_radius_m:g} m; "
                "give a margin_m or a wider operating_area"
            )
        return Task(chosen, area, water, _read_baselines(chosen.baseline))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_baselines(path: str | None) -> list[Survey]:
    if path is None:
        return []
    # The readers of logs are large, and most tasks need none.
    from auvdetect.survey.changes import load_baselines

    return load_baselines(path)
