"""The chance that at least one of several passes reports a mine.

Passes are not independent: a small or dull mine is hard for all of them, and one that lies end-on is hard for all that
look from the same side. Their misses are joined by a nested Gumbel copula. With H = -ln(1 - Pd) for each pass, looks
along one axis add up as a p-norm of the H, and the two axes at right angles as another, weaker one. An exponent of 1
would be independence, and one of infinity would count the best pass alone.
"""

import numpy as np

from auvdetect.detect.coverage.rating import MAX_PD
from auvdetect.records import Array

# Measured by planting the same mines twice (`python -m benchmarks.clearance.dependence`), and rounded up.
SAME_ASPECT = 2.2
CROSS_ASPECT = 1.5


def look(pd: Array | float, aspect: complex) -> Array:
    """What one pass adds to the looks at a place, in a new last axis of 3. `aspect` is the direction of its beam.

    Looks add as the tensor of weight x direction x direction, so a look from the opposite side is of the same aspect.
    """
    weight = (-np.log1p(-np.clip(pd, 0, MAX_PD))) ** SAME_ASPECT
    axis = np.exp(2j * np.angle(aspect))
    return np.asarray(weight)[..., None] * np.array([1, axis.real, axis.imag], np.float32)


def chance(looks: Array) -> Array:
    """The chance of at least one report, from a sum of `look`s."""
    total, uneven = looks[..., 0], np.hypot(looks[..., 1], looks[..., 2])
    # The tensor's eigenvalues are the weights of the looks along the main axis and across it.
    main, other = (np.maximum(total + sign * uneven, 0) / 2 for sign in (1, -1))
    power = CROSS_ASPECT / SAME_ASPECT
    return -np.expm1(-((main**power + other**power) ** (1 / CROSS_ASPECT)))
