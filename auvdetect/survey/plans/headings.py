"""The headings on which lines are worth trying. A heading is a unit vector, east + i north."""

import cmath

import numpy as np
import shapely

from auvdetect.polygons import places_of
from auvdetect.survey.clearance.bands import Bands
from auvdetect.task_area import TaskArea

# Two headings are as good as parallel if the sine of the angle between them is under this: about 3 degrees.
PARALLEL_SINE = 0.05
# Two axes agree if their unit vectors of doubled angle are nearer than this: headings within about 10 degrees.
SAME_AXIS = 0.35


def candidate_headings(area: TaskArea, flown: Bands) -> list[complex]:
    """Along and across the lanes that were flown, and along and across the area. The first is the usual heading."""
    axes = [_long_axis(area)]
    if len(flown.along):
        axes.insert(0, _lane_axis(flown))
    headings: list[complex] = []
    for axis in axes:
        along = axis / abs(axis)
        for heading in (along, along * 1j):
            if all(abs((heading / other).imag) > PARALLEL_SINE for other in headings):
                headings.append(complex(heading))
    return headings


def _long_axis(area: TaskArea) -> complex:
    """The longer side of the smallest rectangle around the area."""
    two_sides = np.diff(places_of(shapely.oriented_envelope(area.shape)))[:2]
    return complex(max(two_sides, key=abs))


def _lane_axis(flown: Bands) -> complex:
    """Turns and transits point every way, so this is the mean of only those bands near the most common axis."""
    # Doubling the angles makes opposite headings one axis.
    axes, lengths_m = np.exp(2j * np.angle(flown.along)), abs(flown.along)
    trials = np.exp(1j * np.radians(np.arange(0, 360, 10)))
    most_common = max(trials, key=lambda trial: lengths_m[abs(axes - trial) < SAME_AXIS].sum())
    agrees = abs(axes - most_common) < SAME_AXIS
    return cmath.sqrt((axes * lengths_m)[agrees].sum()) or 1
