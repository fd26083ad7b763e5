"""Registration: bringing the surveys onto each other, by alternately fitting the drift and adding correspondences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auvdetect.records import Array
from auvdetect.survey.changes import likeness
from auvdetect.survey.changes.correspondences import initial_correspondences
from auvdetect.survey.changes.drift import Drift, fit_drift
from auvdetect.survey.changes.observations import CURRENT, Observations
from auvdetect.survey.changes.pairs import assign_greedily, pairs_within, separation_m

# Two observations may be one object within this many standard deviations of their offset, up to a limit.
GATE_SIGMAS = 3.0
MAX_GATE_M = 16.0
# What a difference of 1 in score adds to the cost of a pair, which is a negative log likelihood.
SCORE_DIFFERENCE_COST = 3.0
# Among rocks a row has dozens of neighbours, and few in its gate. So only this many rows are paired at once.
ROWS_AT_ONCE = 1000

REFINEMENTS = 2
# A further correspondence is accepted only where the offset is already known this well.
MAX_STRONG_SIGMA_M = 1.2
# On a bare seabed most weak detections are speckle, and a chance pair of them would pin a wrong offset.
MAX_WEAK_SIGMA_M = 0.75
WEAK_GATE_SIGMAS = 2.0
# With this many strong observations each, two surveys of one seabed should have been aligned.
ENOUGH_TO_ALIGN = 4


@dataclass(frozen=True)
class Registration:
    """The observations with their drift removed.

    correspondences: (P, 2) the rows, of the current survey and of a baseline, that `drift` was fitted to.
    place: (N,) complex, each observation's registered place, east + i north in metres.
    """

    observations: Observations
    correspondences: Array
    drift: Drift
    place: Array

    def distance_m(self, row: int, other: int) -> float:
        return float(abs(self.place[row] - self.place[other]))

    @cached_property
    def aligned_baselines(self) -> set[int]:
        """The numbers of the baselines that share correspondences with the current survey."""
        return set(self.observations.survey[self.correspondences[:, 1]].tolist())

    @cached_property
    def failed_baselines(self) -> set[int]:
        """Those that were not aligned, though there were objects enough. So their positions may be far out.

        A bare seabed gives nothing to align on, and no cause to doubt the logged positions.
        """
        observations = self.observations
        is_enough = np.bincount(observations.survey[observations.is_strong], minlength=1) >= ENOUGH_TO_ALIGN
        if not is_enough[CURRENT]:
            return set()
        return set(np.flatnonzero(is_enough).tolist()) - {CURRENT} - self.aligned_baselines

    def is_aligned(self, row: int, other: int) -> bool:
        """Whether the surveys of two rows, of which one is current, were aligned."""
        return not self.aligned_baselines.isdisjoint(self.observations.survey[[row, other]].tolist())

    def gated_pairs(self, is_eligible: Array, radius_m: float = MAX_GATE_M) -> tuple[Array, Array]:
        """The pairs that may be one object, among the rows for which (N,) `is_eligible` holds.

        Returns (P, 2) rows, of the current survey and of a baseline, and the (P,) standard deviation of each pair's
        offset on one axis, in metres.
        """
        current = np.flatnonzero(is_eligible & self.observations.is_current)
        baseline = np.flatnonzero(is_eligible & ~self.observations.is_current)
        parts = np.array_split(current, len(current) // ROWS_AT_ONCE + 1)
        pairs, sigma_m = zip(*(self._gated_between(part, baseline, radius_m) for part in parts), strict=True)
        return np.concatenate(pairs), np.concatenate(sigma_m)

    def _gated_between(self, current: Array, baseline: Array, radius_m: float) -> tuple[Array, Array]:
        observations = self.observations
        in_current, in_baseline = pairs_within(self.place[current], self.place[baseline], radius_m).T
        first, second = current[in_current], baseline[in_baseline]

        drift_sigma_m = self.drift.relative_sigma_m(observations.clock_s[first], observations.clock_s[second])
        sigma_m = np.sqrt(drift_sigma_m**2 + observations.sigma_m[first] ** 2 + observations.sigma_m[second] ** 2)
        pairs = np.column_stack([first, second])
        in_gate = separation_m(self.place, pairs) <= GATE_SIGMAS * sigma_m
        return pairs[in_gate], sigma_m[in_gate]

    def pair_costs(self, pairs: Array, sigma_m: Array) -> Array:
        """(P,) costs of what `gated_pairs` returned. A pair that is close, and alike in score, costs less."""
        score = self.observations.score
        score_difference = np.nan_to_num(abs(score[pairs[:, 0]] - score[pairs[:, 1]]))
        return (separation_m(self.place, pairs) / sigma_m) ** 2 / 2 + SCORE_DIFFERENCE_COST * score_difference


def estimate_registration(observations: Observations) -> Registration:
    """Bring each baseline onto the current survey. There must be at least one observation.

    Where the surveys share too few objects, places stay as logged.
    """
    registration = _fit(observations, _alike(observations, initial_correspondences(observations)))
    if len(registration.correspondences) == 0:
        return registration
    for _ in range(REFINEMENTS):
        registration = _fit(observations, _more_correspondences(registration))
    return registration


def _alike(observations: Observations, pairs: Array) -> Array:
    """The pairs, less those whose strong current observation looks unlike its partner.

    A new mine that is paired with the rock beside it would pull the surveys together there, and so hide itself.
    """
    return pairs[_unlikeness_of_looks(observations, pairs) <= likeness.MAX_SAME]


def _unlikeness_of_looks(observations: Observations, pairs: Array) -> Array:
    """(P,) It is 0 where the current observation is weak, as those are too many and too faint to measure."""
    records, unlikeness = observations.records, np.zeros(len(pairs))
    for index in np.flatnonzero(observations.is_strong[pairs[:, 0]]):
        current, earlier = pairs[index]
        unlikeness[index] = likeness.unlikeness_of_looks(records[current], records[earlier])
    return unlikeness


def _fit(observations: Observations, correspondences: Array) -> Registration:
    drift = fit_drift(observations, correspondences)
    return Registration(observations, correspondences, drift, observations.place - drift.at(observations.clock_s))


def _more_correspondences(registration: Registration) -> Array:
    """(P, 2) the correspondences so far, and the further pairs that they have made certain enough."""
    observations, known = registration.observations, registration.correspondences
    every_row = np.ones(len(observations), bool)
    pairs, sigma_m = registration.gated_pairs(every_row, GATE_SIGMAS * MAX_STRONG_SIGMA_M)

    both_strong = observations.is_strong[pairs].all(axis=1)
    in_weak_gate = separation_m(registration.place, pairs) <= WEAK_GATE_SIGMAS * sigma_m
    accepted = np.where(both_strong, sigma_m <= MAX_STRONG_SIGMA_M, (sigma_m <= MAX_WEAK_SIGMA_M) & in_weak_gate)
    accepted[accepted] = _unlikeness_of_looks(observations, pairs[accepted]) <= likeness.MAX_SAME
    pairs, sigma_m = pairs[accepted], sigma_m[accepted]

    # No new pair costs less than 0, so none can displace a known one.
    costs = np.concatenate([np.full(len(known), -1.0), registration.pair_costs(pairs, sigma_m)])
    return assign_greedily(observations, np.concatenate([known, pairs]), costs)
