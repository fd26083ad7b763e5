"""How each track's navigation drifted, estimated from the correspondences between surveys.

Drift is modelled as a first-order Gauss-Markov process in time, linear between knots, and each baseline may also have a
constant bias. The estimate is a sparse, robust least-squares fit. Its covariance is too large to hold, so it is
represented by random draws from it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from auvdetect.geometry import RADIUS_95
from auvdetect.records import Array
from auvdetect.survey.changes.observations import Observations

KNOT_SPACING_S = 2.0
CORRELATION_TIME_S = 120.0
# The prior on the drift's standard deviation on each axis, and how many correspondences that prior counts for.
PRIOR_SIGMA_M = 2.0
PRIOR_WEIGHT = 3
ROBUST_ITERATIONS = 4
ERROR_DRAWS = 48
# Draws are evaluated for this many pairs of times at once, to bound the memory.
PAIRS_AT_ONCE = 5000


@dataclass(frozen=True)
class Drift:
    """The navigation's error as a function of the common clock, given at K knots.

    knots_s: (K,) rising times.
    offsets: (K,) complex, logged minus registered place, east + i north in metres.
    error_draws_m: (K, ERROR_DRAWS) samples of the error of `offsets` on one axis.
    """

    knots_s: Array
    offsets: Array
    error_draws_m: Array

    def at(self, clock_s: Array) -> Array:
        """(N,) complex: what to subtract from places that were logged at these times, in metres."""
        return _interpolation_matrix(self.knots_s, clock_s) @ self.offsets

    def relative_sigma_m(self, first_s: Array, second_s: Array) -> Array:
        """(N,) the standard deviation, on each axis, of the error that remains between places of these two times."""
        sigma_m = np.zeros(len(first_s))
        for start in range(0, len(first_s), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            at_first, at_second = (_interpolation_matrix(self.knots_s, times[part]) for times in (first_s, second_s))
            draws_m = (at_first - at_second) @ self.error_draws_m
            sigma_m[part] = np.sqrt((draws_m**2).mean(axis=1))
        return sigma_m


def fit_drift(observations: Observations, correspondences: Array) -> Drift:
    """The drift that best explains (P, 2) correspondences: rows of the current survey, and of a baseline.

    With none, the drift is zero and as uncertain as its prior. There must be at least one observation.
    """
    first, second = correspondences.T
    knots_s, knot_survey = _knots(observations)
    offsets = observations.place[second] - observations.place[first]
    bias = _bias_by_survey(offsets, observations.survey[second], int(observations.survey.max()) + 1)
    offsets = offsets - bias[observations.survey[second]]

    # Each correspondence measures the drift at the baseline's time, less that at the current survey's.
    design = _interpolation_matrix(knots_s, observations.clock_s[second])
    design = design - _interpolation_matrix(knots_s, observations.clock_s[first])
    prior = _gauss_markov_prior(knots_s, _drift_sigma_m(observations, offsets))
    sigma_m = np.hypot(observations.sigma_m[first], observations.sigma_m[second])

    # Iteratively reweighted least squares with Cauchy weights, so that a wrong correspondence loses its pull.
    weights = 1 / sigma_m
    for _ in range(ROBUST_ITERATIONS if len(correspondences) else 1):
        whitened = sparse.vstack([sparse.diags_array(weights) @ design, prior], format="csr")
        information = sparse.csc_matrix(whitened.T @ whitened)
        factors = splu(information, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
        right_side = design.T @ (weights**2 * offsets)
        estimate = factors.solve(right_side.real.copy()) + 1j * factors.solve(right_side.imag.copy())
        residuals_m = abs(design @ estimate - offsets)
        weights = 1 / np.sqrt(sigma_m**2 + residuals_m**2 / 4)

    # The fit to white noise has the covariance of the estimate's error, which is the inverse of `information`.
    random = np.random.default_rng(0)
    draws_m = [factors.solve(whitened.T @ random.standard_normal(whitened.shape[0])) for _ in range(ERROR_DRAWS)]
    return Drift(knots_s, estimate + bias[knot_survey], np.column_stack(draws_m))


def _knots(observations: Observations) -> tuple[Array, Array]:
    """(K,) times in even steps over each track, and (K,) the number of each knot's survey."""
    times_s, surveys = [], []
    for (survey, _), rows in observations.tracks.items():
        clock_s = observations.clock_s[rows]
        track_knots_s = np.arange(clock_s[0], clock_s[-1] + 2 * KNOT_SPACING_S, KNOT_SPACING_S)
        times_s.append(track_knots_s)
        surveys.append(np.full(len(track_knots_s), survey))
    return np.concatenate(times_s), np.concatenate(surveys)


def _bias_by_survey(offsets: Array, surveys: Array, survey_count: int) -> Array:
    """(survey_count,) complex: the median of the (P,) offsets to each baseline, or 0 where there are none."""
    bias = np.zeros(survey_count, complex)
    for survey in np.unique(surveys):
        own = offsets[surveys == survey]
        bias[survey] = complex(np.median(own.real), np.median(own.imag))
    return bias


def _drift_sigma_m(observations: Observations, offsets: Array) -> float:
    """How far a track drifts on each axis, from (P,) offsets without their bias. Never less than the surveys state."""
    stated_sigma_m = float(np.median(observations.radius_m)) / RADIUS_95
    # An offset's square sums two axes of two tracks' drift.
    measured_m2 = np.sum(abs(offsets) ** 2) / 4
    prior_m2 = PRIOR_WEIGHT * max(PRIOR_SIGMA_M, stated_sigma_m) ** 2
    return max(math.sqrt((measured_m2 + prior_m2) / (len(offsets) + PRIOR_WEIGHT)), stated_sigma_m)


def _gauss_markov_prior(knots_s: Array, sigma_m: float) -> sparse.dia_array:
    """(K, K) the matrix that turns drift at the knots into independent innovations of unit variance."""
    gaps_s = np.diff(knots_s)
    on_one_track = gaps_s < 1.5 * KNOT_SPACING_S
    correlation = np.exp(-gaps_s / CORRELATION_TIME_S) * on_one_track
    innovation_sigma_m = sigma_m * np.sqrt(np.append(1, 1 - correlation**2))
    scale = 1 / innovation_sigma_m
    return sparse.diags_array([scale, -correlation * scale[1:]], offsets=[0, -1])


def _interpolation_matrix(knots_s: Array, clock_s: Array) -> sparse.csr_array:
    """(N, K) the matrix that interpolates values at the knots linearly to N times."""
    before = (np.searchsorted(knots_s, clock_s, "right") - 1).clip(0, len(knots_s) - 2)
    share = ((clock_s - knots_s[before]) / KNOT_SPACING_S).clip(0, 1)
    values = np.column_stack([1 - share, share]).ravel()
    columns = np.column_stack([before, before + 1]).ravel()
    row_starts = 2 * np.arange(len(clock_s) + 1)
    return sparse.csr_array((values, columns, row_starts), shape=(len(clock_s), len(knots_s)))
