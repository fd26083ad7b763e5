"""How each track's navigation drifted, estimated from the objects that two surveys share.

Drift is taken for a Gauss-Markov process in time, and each baseline may also lie off by a constant. The estimate is a
sparse least-squares fit. Its uncertainty comes from fitting simulated errors with the same factorisation.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from auvdetect.geometry import RADIUS_95
from auvdetect.records import Array
from auvdetect.survey.changes.ties import first_ties, neighbours, one_to_one

KNOT_S = 2.0
CORRELATION_S = 120.0
# Until ties show otherwise, each track is taken to drift by this much on each axis.
USUAL_DRIFT_M = 2.0
USUAL_WEIGHT = 3
DRAWS = 48
# Two sightings may be one object within this many standard deviations of their offset, up to a limit.
GATE = 3.0
MAX_GATE_M = 16.0
# Further ties are taken only where the offset is already known this well.
SETTLED_M = 1.2


@dataclass(frozen=True)
class Drift:
    """At each knot of the clock: what to take off a place, and draws of the error of that on one axis."""

    knots_s: Array
    shifts: Array
    errors: Array

    def shift(self, clock_s: Array) -> Array:
        return _weights(self.knots_s, clock_s) @ self.shifts

    def doubt_m(self, first_s: Array, second_s: Array) -> Array:
        """The standard deviation, on each axis, of the offset that remains between two moments."""
        between = _weights(self.knots_s, first_s) - _weights(self.knots_s, second_s)
        parts = [between[start : start + 50_000] @ self.errors for start in range(0, len(first_s) + 1, 50_000)]
        return np.concatenate([np.sqrt((part**2).mean(axis=1)) for part in parts])


@dataclass(frozen=True)
class Alignment:
    """`places` are the rows' corrected places, and `ties` the pairs of rows that the drift was fitted to."""

    drift: Drift
    places: Array
    ties: Array

    def matches(self, rows: Array, ours: Array, theirs: Array, reach_m: float = MAX_GATE_M) -> tuple[Array, Array]:
        """The pairs of these rows that may be one object, with the standard deviation of each pair's offset."""
        i, j = neighbours(self.places[ours], self.places[theirs], reach_m).T
        a, b = ours[i], theirs[j]
        doubt_m = self.drift.doubt_m(rows["clock_s"][a], rows["clock_s"][b])
        sigma_m = np.sqrt(doubt_m**2 + rows["own_m"][a] ** 2 + rows["own_m"][b] ** 2)
        within = abs(self.places[a] - self.places[b]) <= GATE * sigma_m
        return np.column_stack([a, b])[within], sigma_m[within]

    def costs(self, rows: Array, pairs: Array, sigma_m: Array) -> Array:
        """Near and alike in score is likelier."""
        a, b = pairs.T
        unlike = np.nan_to_num(abs(rows["score"][a] - rows["score"][b]))
        return (abs(self.places[a] - self.places[b]) / sigma_m) ** 2 / 2 + 3 * unlike


def align(rows: Array) -> Alignment:
    """Of at least one row. Survey 0 is tied to each of the others."""
    alignment = _fit(rows, first_ties(rows))
    ours, theirs = np.flatnonzero(rows["survey"] == 0), np.flatnonzero(rows["survey"] > 0)
    for _ in range(2 if len(alignment.ties) else 0):
        pairs, sigma_m = alignment.matches(rows, ours, theirs, GATE * SETTLED_M)
        # On a bare seabed most weak candidates are speckle, and a chance pair of them would pin a wrong offset.
        apart_m = abs(np.subtract(*alignment.places[pairs.T]))
        strong = (rows["margin"][pairs] >= 0).all(axis=1)
        settled = np.where(strong, sigma_m <= SETTLED_M, (sigma_m <= SETTLED_M / 1.6) & (apart_m <= 2 * sigma_m))
        pairs = np.concatenate([alignment.ties, pairs[settled]])
        costs = np.append(
            np.full(len(alignment.ties), -1.0), alignment.costs(rows, pairs[len(alignment.ties) :], sigma_m[settled])
        )
        alignment = _fit(rows, one_to_one(rows, pairs, costs))
    return alignment


def _fit(rows: Array, ties: Array) -> Alignment:
    knots_s, owners = _knots(rows)
    a, b = rows[ties[:, 0]], rows[ties[:, 1]]
    offsets, surveys = b["place"] - a["place"], int(rows["survey"].max()) + 1
    bias = np.zeros(surveys, complex)
    for survey in np.unique(b["survey"]):
        own = offsets[b["survey"] == survey]
        bias[survey] = complex(np.median(own.real), np.median(own.imag))
    stated_m = float(np.median(rows["radius_m"])) / RADIUS_95
    # An offset has two axes and two tracks' drift in it.
    squares = np.sum(abs(offsets - bias[b["survey"]]) ** 2) / 4 + USUAL_WEIGHT * max(USUAL_DRIFT_M, stated_m) ** 2
    drift_m = max(math.sqrt(squares / (len(ties) + USUAL_WEIGHT)), stated_m)

    offsets = offsets - bias[b["survey"]]
    kept = np.exp(-np.diff(knots_s) / CORRELATION_S) * (np.diff(knots_s) < 1.5 * KNOT_S)
    fresh = 1 / (drift_m * np.sqrt(np.append(1, 1 - kept**2)))
    prior = sparse.diags_array([fresh, -kept * fresh[1:]], offsets=[0, -1])
    observed = _weights(knots_s, b["clock_s"]) - _weights(knots_s, a["clock_s"])
    sigma_m = np.hypot(a["own_m"], b["own_m"])
    weights = 1 / sigma_m
    for _ in range(4 if len(ties) else 1):
        system = sparse.vstack([sparse.diags_array(weights) @ observed, prior], format="csr")
        solver = splu(sparse.csc_matrix(system.T @ system), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        wanted = observed.T @ (weights**2 * offsets)
        solution = solver.solve(wanted.real.copy()) + 1j * solver.solve(wanted.imag.copy())
        # Cauchy weights, so that a wrong tie loses its pull.
        weights = 1 / np.sqrt(sigma_m**2 + abs(observed @ solution - offsets) ** 2 / 4)
    random = np.random.default_rng(0)
    errors = np.column_stack([solver.solve(system.T @ random.standard_normal(system.shape[0])) for _ in range(DRAWS)])
    drift = Drift(knots_s, solution + bias[owners], errors)
    return Alignment(drift, rows["place"] - drift.shift(rows["clock_s"]), ties)


def _knots(rows: Array) -> tuple[Array, Array]:
    """Even steps over each track, and the survey of each."""
    starts = np.flatnonzero(np.diff(rows["track"], prepend=-1))
    ends_s = rows["clock_s"][np.append(starts[1:], len(rows)) - 1]
    knots = [
        np.arange(start, end + 2 * KNOT_S, KNOT_S) for start, end in zip(rows["clock_s"][starts], ends_s, strict=True)
    ]
    return np.concatenate(knots), np.repeat(rows["survey"][starts], [len(part) for part in knots])


def _weights(knots_s: Array, clock_s: Array) -> sparse.csr_array:
    """Linear interpolation between knots, as a matrix."""
    low = (np.searchsorted(knots_s, clock_s, "right") - 1).clip(0, len(knots_s) - 2)
    share = ((clock_s - knots_s[low]) / KNOT_S).clip(0, 1)
    values, columns = np.column_stack([1 - share, share]).ravel(), np.column_stack([low, low + 1]).ravel()
    return sparse.csr_array((values, columns, 2 * np.arange(len(low) + 1)), (len(low), len(knots_s)))
