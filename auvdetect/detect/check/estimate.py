"""A band's Pd: what the model's predictor expects there, corrected by what became of the planted mines.

The correction is a shift of the log odds, with a tilt across the range. Bayes' rule weighs a grid of corrections, on
the prior that the predictor is either about right or wrong by any amount. Between two checks the conditions may have
changed, so a little of the prior returns each time, and one poor check outweighs many good ones before it.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from auvdetect.detect.coverage.profile import MAX_PD
from auvdetect.detect.planting.sonar import DARK_FILL
from auvdetect.model import Model, load_model
from auvdetect.model.pd import Predictor, is_familiar, predict, predictor_of
from auvdetect.records import Array, Coverage

# With fewer mines than this that count, the Pd is unknown.
MIN_MINES = 5
# The stated Pd lies this many standard deviations under the mean that the mines leave likely. Where multipath
# veils them it lies farther, as they are less like real ones.
CAUTION = 0.2
VEILED_CAUTION = 0.6
# Multipath that leaves a lower Pd than this is often worse than the pings can prove, so the Pd falls with its square.
VEILED_LOW_PD = 0.5
# The chance that the predictor is about right, and that the conditions have changed since the last check.
RIGHT_CHANCE = 0.8
CHANGE_CHANCE = 0.05
# The standard deviations of the shift and the tilt if it is right, and of the tilt if it is not, in log odds.
RIGHT_SHIFT_SPREAD = 0.6
RIGHT_TILT_SPREAD = 1.0
WRONG_TILT_SPREAD = 3.0

_SHIFTS = np.arange(-11.0, 4.1, 0.5)
# The change in log odds from the track to the end of the range.
_TILTS = np.arange(-8.0, 4.1, 2.0)
_LEAST_PD = 1e-5


def _normal(values: Array, spread: float) -> Array:
    weights = np.exp(-0.5 * (values / spread) ** 2)
    return weights / weights.sum()


# Each is (shifts, tilts), and sums to 1.
_RIGHT = np.outer(_normal(_SHIFTS, RIGHT_SHIFT_SPREAD), _normal(_TILTS, RIGHT_TILT_SPREAD))
_WRONG = np.outer(np.full(len(_SHIFTS), 1 / len(_SHIFTS)), _normal(_TILTS, WRONG_TILT_SPREAD))


@dataclass(frozen=True)
class Expectation:
    """What a model is expected to find before any check.

    A model with no predictor borrows the shipped one, at `borrowed_threshold`. That only tells easy seabed from hard.
    """

    predictor: Predictor
    borrowed_threshold: float | None = None

    def pd(self, conditions: Array, threshold: float) -> Array:
        """(N,) for (N, CONDITIONS) conditions. It is neither 0 nor 1, so that a correction can move it."""
        if self.borrowed_threshold is not None:
            threshold = self.borrowed_threshold
        return np.minimum(np.maximum(predict(self.predictor, conditions, threshold), _LEAST_PD), MAX_PD)

    @property
    def prior(self) -> Array:
        """(shifts, tilts): the chance of each correction."""
        return _WRONG if self.borrowed_threshold is not None else RIGHT_CHANCE * _RIGHT + (1 - RIGHT_CHANCE) * _WRONG


@lru_cache(maxsize=16)
def expectation_of(model: Model) -> Expectation:
    if predictor := predictor_of(model):
        return Expectation(predictor)
    shipped = load_model()
    predictor = predictor_of(shipped)
    assert predictor is not None
    return Expectation(predictor, shipped.threshold)


class Check(NamedTuple):
    """The N mines of one excerpt that lay in one side's searched seabed. A score of -inf means no detection."""

    conditions: Array  # (N, CONDITIONS)
    ground_ranges_m: Array  # (N,)
    scores: Array  # (N,)
    scores_before: Array  # (N,) at the same places in the untouched pings
    fills: Array  # (N,) the share of the seabed's power that their shadows were given
    are_veiled: Array  # (N,) bool: see `Plant.is_veiled`


class Correction(NamedTuple):
    """What is added to the log odds: `at_track`, and `per_m` for each metre of ground range."""

    at_track: float
    per_m: float


class Evidence:
    """The latest checks of one side, oldest first."""

    def __init__(self, expectation: Expectation, checks: Sequence[Check] = ()) -> None:
        self.expectation = expectation
        self.checks = tuple(checks)
        self.mines = sum(len(check.scores) for check in checks)
        self._corrections: dict[float, Correction | None] = {}

    @property
    def is_too_early(self) -> bool:
        """Whether a next check is worth waiting for. One stretch may hold no dark shadow by mere chance."""
        return self.mines < MIN_MINES or (len(self.checks) == 1 and bool(self.checks[0].are_veiled[-1]))

    def correction(self, threshold: float) -> Correction | None:
        """None if too few mines count at this threshold."""
        if threshold not in self._corrections:
            correction = self._fit(_still_valid(self.checks), threshold)
            self._corrections[threshold] = correction or self._fit(self.checks, threshold)
        return self._corrections[threshold]

    def _fit(self, checks: Sequence[Check], threshold: float) -> Correction | None:
        if not checks:
            return None
        conditions, ranges_m, scores, scores_before, _, are_veiled = map(np.concatenate, zip(*checks, strict=True))
        # Where the seabed is reported anyway, a detection says nothing about the mine.
        counts = ~_reach(scores_before, threshold)
        if np.count_nonzero(counts) < MIN_MINES:
            return None
        expected_pd = self.expectation.pd(conditions, threshold)
        expected = np.log(expected_pd / (1 - expected_pd))
        middle_m, far_m = ranges_m.mean(), ranges_m.max()
        across = (ranges_m - middle_m) / far_m
        odds = np.exp(_SHIFTS)[:, None] * np.exp(expected[:, None] + across[:, None] * _TILTS)[:, None, :]
        pd = odds / (1 + odds)  # (mines, shifts, tilts)
        likelihoods = np.where(_reach(scores, threshold)[:, None, None], pd, 1 - pd)
        likelihoods[~counts] = 1

        # The predictor knows nothing of multipath.
        weights = prior = _WRONG if are_veiled[-1] else self.expectation.prior
        starts = np.cumsum([0, *(len(check.scores) for check in checks[:-1])])
        for likelihood in np.multiply.reduceat(likelihoods, starts):
            weights = ((1 - CHANGE_CHANCE) * weights + CHANGE_CHANCE * prior) * (likelihood + 1e-300)
            weights /= weights.sum()

        mean_pd = pd.mean(axis=0)
        likely_pd = (weights * mean_pd).sum()
        caution = VEILED_CAUTION if are_veiled[-1] else CAUTION
        cautious_pd = likely_pd - caution * math.sqrt((weights * (mean_pd - likely_pd) ** 2).sum())
        if are_veiled[-1]:
            cautious_pd *= min(max(cautious_pd, 0.0) / VEILED_LOW_PD, 1.0)
        # With the likely tilt, the shift that gives the mines that Pd on average.
        tilt = weights.sum(axis=0) @ _TILTS
        pd_by_shift = _probability(expected + _SHIFTS[:, None] + tilt * across).mean(axis=1)
        shift = np.interp(cautious_pd, pd_by_shift, _SHIFTS)
        return Correction(float(shift - tilt * middle_m / far_m), float(tilt / far_m))


class PdBasis(NamedTuple):
    """All that the Pd of one searched record rests on. `conditions` are (steps, CONDITIONS)."""

    conditions: Array
    evidence: Evidence

    def rated(self, record: Coverage, threshold: float) -> Coverage:
        """The record with its Pd at this threshold, which must be no lower than that of the search."""
        expectation, correction = self.evidence.expectation, self.evidence.correction(threshold)
        if correction is None or not is_familiar(expectation.predictor, self.conditions):
            return replace(record, pd=None, pd_by_range=None)
        near_m, far_m = record.near_m or 0.0, record.far_m or 0.0
        step_m, pds = (far_m - near_m) / len(self.conditions), []
        for step, expected in enumerate(expectation.pd(self.conditions, threshold).tolist()):
            shift = correction.at_track + correction.per_m * (near_m + (step + 0.5) * step_m)
            log_odds = math.log(expected / (1 - expected)) + shift
            pds.append(round(min(0.5 + 0.5 * math.tanh(log_odds / 2), MAX_PD), 3))
        return replace(record, pd=round(sum(pds) / len(pds), 3), pd_by_range=tuple(pds))


def _still_valid(checks: Sequence[Check]) -> Sequence[Check]:
    """Once the pings prove shadows to be dark, mines that were planted with filled ones say nothing of the present."""
    fills = [statistics.median(check.fills.tolist()) for check in checks]
    if not fills or fills[-1] > DARK_FILL:
        return checks
    return [check for check, fill in zip(checks, fills, strict=True) if fill <= 1.5 * DARK_FILL]


def _reach(scores: Array, threshold: float) -> Array:
    return (scores >= threshold) & np.isfinite(scores)


def _probability(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
