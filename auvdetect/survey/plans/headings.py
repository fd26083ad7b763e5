"""The headings on which lines are worth trying. A heading is a unit vector, east + i north."""

import cmath
import math

import numpy as np
import shapely

from auvdetect.polygons import places_of
from auvdetect.survey.clearance.bands import Bands
from auvdetect.task_area import TaskArea

# Two headings are as good as parallel if the sine of the angle between them is under this: about 3 degrees.
PARALLEL_SINE = 0.05
# Two axes agree if their unit vectors of doubled angle are nearer than this: headings within about 10 degrees.
SAME_AXIS = 0.35


def main_headings(area: TaskArea, lane_heading: complex | None) -> list[complex]:
    """Along and across the lanes that were flown, and along and across the area. The first is the usual heading."""
    axes = [_long_axis(area)] if lane_heading is None else [lane_heading, _long_axis(area)]
    return _distinct([axis / abs(axis) * quarter for axis in axes for quarter in (1, 1j)])


def with_slanted(headings: list[complex], area: TaskArea, count: int) -> list[complex]:
    """These headings, and `count` more that fan out evenly from the area's axis. Slanted lines see into corners."""
    axis = _long_axis(area)
    return _distinct([*headings, *(axis / abs(axis) * cmath.rect(1, math.pi * step / count) for step in range(count))])


def _distinct(headings: list[complex]) -> list[complex]:
    kept: list[complex] = []
    for heading in headings:
        if all(abs((heading / other).imag) > PARALLEL_SINE for other in kept):
            kept.append(heading)
    return kept


def _long_axis(area: TaskArea) -> complex:
    """The longer side of the smallest rectangle around the area."""
    two_sides = np.diff(places_of(shapely.oriented_envelope(area.shape)))[:2]
    return complex(max(two_sides, key=abs))


def lane_heading_of(flown: Bands) -> complex | None:
    """Turns and transits point every way, so this is the mean of only those bands near the most common axis."""
    if not len(flown.along):
        return None
    # Doubling the angles makes opposite headings one axis.
    axes, lengths_m = np.exp(2j * np.angle(flown.along)), abs(flown.along)
    trials = np.exp(1j * np.radians(np.arange(0, 360, 10)))
    most_common = max(trials, key=lambda trial: lengths_m[abs(axes - trial) < SAME_AXIS].sum())
    agrees = abs(axes - most_common) < SAME_AXIS
    return cmath.rect(1, cmath.phase((axes * lengths_m)[agrees].sum()) / 2)
