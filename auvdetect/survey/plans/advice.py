"""Why a goal is out of reach, and what would help."""

import math
from typing import Any

import shapely

from auvdetect.polygons import polygons_in
from auvdetect.records import Array
from auvdetect.survey.plans.lanes import RUN_IN_M
from auvdetect.survey.plans.water import SafeWater
from auvdetect.task_area import TaskArea


def advice_for(
    area: TaskArea, water: SafeWater, room: Any, places: Array, pd: Array, is_in_reach: Array, goal: float
) -> list[str]:
    """Sentences for a plan that falls short.

    `room` is the turning room that the vehicle can reach. `pd` and `is_in_reach` are for each of the (N,) `places`:
    the cumulative Pd after the plan, and whether the sonar can see the place from there.
    """
    edge_m = water.standoff_m + water.circle_m
    more_water = (
        f"Where the water is safe, give a margin of {math.ceil(edge_m + RUN_IN_M + 1)} m or a wider operating area. "
        "A smaller turn radius or better navigation helps too."
    )
    if room.is_empty:
        return [
            f"The vehicle has no room to turn. With a turn radius of {water.turn_radius_m:g} m and a navigation error "
            f"of {water.nav_error_m:.1f} m, it needs water {math.ceil(2 * edge_m + 1)} m across.",
            more_water,
        ]

    advice = []
    out_of_reach = 1 - is_in_reach.mean()
    cut_off = len(polygons_in(water.turning_room)) - len(polygons_in(room))
    if out_of_reach > (1 - goal) / 4:
        lost = f"{out_of_reach:.0%} of the area ({out_of_reach * area.area_m2:,.0f} m²)"
        if cut_off:
            advice.append(
                f"The parts of the water cannot be joined safely, so {lost} is left out. Give an operating area that "
                "joins them, or plan each part as an area of its own."
            )
        else:
            advice += [f"The sonar cannot see {lost} from any water in which the vehicle can turn.", more_water]
    in_open_water = pd[shapely.contains_xy(room, places.real, places.imag)]
    if len(in_open_water) > len(places) / 4 and in_open_water.mean() < goal - (1 - goal) / 4:
        advice.append("More passes of this sonar add too little. Try a shorter range or a lower threshold.")
    if not advice:
        advice += [f"Too much of the area lies within {edge_m:.0f} m of the water's edge, where lines end.", more_water]
    return advice
