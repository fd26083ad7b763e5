"""The cumulative Pd of several passes: the chance that at least one of them reports a mine.

Passes are not independent: a small or dull mine is hard for all of them, and one that lies end-on is hard for all that
look from the same side. Their misses are joined by a nested Gumbel copula. With H = -ln(1 - Pd) for each pass, passes
that look along one axis add up as a p-norm of their H, and the two axes at right angles as another, weaker one. An
exponent of 1 would be independence, and one of infinity would count the best pass alone.

The search effort of a pass is its term in that norm, kept in a form that simply adds from pass to pass.
"""

import numpy as np

from auvdetect.detect.coverage.profile import MAX_PD
from auvdetect.records import Array

# The norms' exponents. Measured by planting the same mines twice (`python -m benchmarks.clearance.dependence`), and
# rounded up.
SAME_ASPECT = 2.2
CROSS_ASPECT = 1.5


def effort_of(pd: Array | float, beam: complex) -> Array:
    """The search effort of one pass, (..., 3) for a `pd` of shape (...). `beam` is its direction, east + i north.

    The three numbers are w, w cos 2a and w sin 2a, for the weight w = H ** SAME_ASPECT and the beam's angle a. The
    angle is doubled so that a pass which looks from the opposite side has the same aspect.
    """
    weight = (-np.log1p(-np.clip(pd, 0, MAX_PD))) ** SAME_ASPECT
    axis = np.exp(2j * np.angle(beam))
    return np.asarray(weight)[..., None] * np.array([1, axis.real, axis.imag], np.float32)


def cumulative_pd(effort: Array) -> Array:
    """The chance of at least one report, (...), from the summed effort of all passes, (..., 3)."""
    # The effort is a symmetric 2 x 2 tensor, whose eigenvalues are the weights along its main axis and across it.
    total, imbalance = effort[..., 0], np.hypot(effort[..., 1], effort[..., 2])
    main_weight = np.maximum(total + imbalance, 0) / 2
    cross_weight = np.maximum(total - imbalance, 0) / 2
    return pd_of_weights(main_weight, cross_weight)


def pd_of_weights(weight: Array, cross_weight: Array) -> Array:
    """The cumulative Pd from the summed weights of the passes along one axis, and of those at right angles to it."""
    power = CROSS_ASPECT / SAME_ASPECT
    return -np.expm1(-((weight**power + cross_weight**power) ** (1 / CROSS_ASPECT)))
