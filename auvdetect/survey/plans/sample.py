"""The points at which a plan's clearance is worked out.

They are spread evenly over the area but form no grid, so that lines on any heading see a fair share of them.
"""

import math

import numpy as np
import shapely

from auvdetect.errors import InputError
from auvdetect.records import Array
from auvdetect.task_area import TaskArea

# A line across a square area sees about this many points, which is enough to place it.
POINTS_PER_LINE = 1600
MIN_POINTS = 6000
# An area that fills little of its bounding box gets fewer points, sooner than have more than this many tried.
MAX_TRIED = 2_000_000
# The steps of the R2 sequence (Roberts, 2018), from the plastic number.
_STEPS = 1.324717957244746 ** -np.array([1.0, 2.0])


def sample_places(area: TaskArea, far_m: float) -> Array:
    """(N,) complex: points in the area, for a sonar that sees `far_m` to each side."""
    wanted = max(POINTS_PER_LINE * math.sqrt(area.area_m2) / (2 * far_m), MIN_POINTS)
    west, south, east, north = area.shape.bounds
    tried = min(round(wanted * (east - west) * (north - south) / area.area_m2), MAX_TRIED)
    eastward, northward = (0.5 + np.arange(tried) * _STEPS[:, None]) % 1
    east_m, north_m = west + eastward * (east - west), south + northward * (north - south)
    shapely.prepare(area.shape)
    is_inside = shapely.contains_xy(area.shape, east_m, north_m)
    if is_inside.sum() < MIN_POINTS / 10:
        raise InputError(f"{area.name}: the area is too thin or too scattered for one plan; plan its parts one by one")
    return np.asarray(east_m[is_inside] + 1j * north_m[is_inside])
