"""The predictor of a model's Pd: a small network fitted to planted mines, as arrays with no training code.

It belongs to a model's weights and not to its threshold, and is no part of its hash. Those of the released models
lie in `models/pd.json`; a model that was calibrated by an earlier release has one in its provenance.
"""

import base64
import json
import math
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from auvdetect.jit import loops
from auvdetect.model import Model, shipped
from auvdetect.records import Array

# A predictor is of use only with the conditions that it was fitted to. A change to them needs a new version.
VERSION = 1
CONDITIONS = (
    "range", "sample", "clutter", "coarse", "spread", "grazing", "ping", "far_margin", "shadow_room", "noise",
    "headroom", "peaks_near", "peaks_all", "length", "ceiling",
)  # fmt: skip
# The first few conditions say whether the predictor has seen the like. They are logarithms.
BOUNDED, BOUND_MARGIN = 3, 0.5
HIDDEN = 24
KNOTS = 21
OUTPUTS = 3
KEY = "pd_predictor"
RELEASED = shipped("default.npz").with_name("pd.json")
_SHAPES = {
    "bounds": (2, len(CONDITIONS)),
    "hidden": (len(CONDITIONS) + 1, HIDDEN),
    "output": (OUTPUTS, HIDDEN + 1),
    "scores": (KNOTS,),
}
# The share of planted scores under each knot, as log odds.
RANKS = np.linspace(-6.0, 6.0, KNOTS)


@dataclass(frozen=True, eq=False)
class Predictor:
    """With the conditions x clipped to `bounds`, h = softsign([x, 1] @ hidden) and (c, a, s) = output @ [h, 1],

    Pd = sigmoid(c) * sigmoid(a - exp(s) * rank(threshold))

    The first factor is the chance that a mine raises a candidate at all, and the second that its score is enough.
    """

    bounds: Array = field(repr=False)  # (2, conditions): the least and the greatest that it was fitted to
    hidden: Array = field(repr=False)  # (conditions + 1, HIDDEN)
    output: Array = field(repr=False)  # (OUTPUTS, HIDDEN + 1)
    scores: Array = field(repr=False)  # (KNOTS,): the planted mines' scores at each of RANKS
    mines: int  # how many were planted

    def rank(self, threshold: float) -> float:
        """Where a threshold lies among the scores of the planted mines, as log odds. Infinite far outside them."""
        if threshold > self.scores[-1]:
            return math.inf
        if threshold == -math.inf:
            return -math.inf
        return float(np.interp(threshold, self.scores, RANKS))

    def to_json(self, model: Model) -> dict[str, Any]:
        numbers = np.concatenate([getattr(self, name).ravel() for name in _SHAPES]).astype("<f4")
        facts = {"version": VERSION, "weights": weights_hash(model), "mines": self.mines}
        return facts | {"numbers": base64.b64encode(numbers.tobytes()).decode()}

    @classmethod
    def from_json(cls, stored: Any, model: Model) -> "Predictor | None":
        """None unless it is whole, of this version, and for these weights."""
        try:
            if (stored["version"], stored["weights"]) != (VERSION, weights_hash(model)):
                return None
            numbers = np.frombuffer(base64.b64decode(stored["numbers"], validate=True), "<f4").astype(np.float32)
            parts = np.split(numbers, np.cumsum([math.prod(shape) for shape in _SHAPES.values()])[:-1])
            arrays = {name: part.reshape(shape) for (name, shape), part in zip(_SHAPES.items(), parts, strict=True)}
            sound = (abs(numbers) < 1e6).all() and (np.diff(arrays["scores"]) >= 0).all()
            return cls(**arrays, mines=int(stored["mines"])) if sound else None
        except (KeyError, TypeError, ValueError, OverflowError):
            return None


def predict(predictor: Predictor, conditions: Array, threshold: float) -> Array:
    """The (N,) Pd for (N, CONDITIONS) conditions, before any check."""
    rows = np.ascontiguousarray(conditions, np.float32).reshape(len(conditions), len(CONDITIONS))
    pds, units = np.empty(len(rows)), np.empty(HIDDEN, np.float32)
    _run_network(predictor.bounds, predictor.hidden, predictor.output, predictor.rank(threshold), rows, units, pds)
    return pds


@loops
def _run_network(
    bounds: Array, hidden: Array, output: Array, rank: float, conditions: Array, units: Array, pds: Array
) -> None:
    for row in range(len(conditions)):
        for unit in range(len(units)):
            units[unit] = hidden[-1, unit]
        for i in range(conditions.shape[1]):
            value = min(max(conditions[row, i], bounds[0, i]), bounds[1, i])
            for unit in range(len(units)):
                units[unit] += value * hidden[i, unit]
        candidate, location, scale = float(output[0, -1]), float(output[1, -1]), float(output[2, -1])
        for unit in range(len(units)):
            activation = units[unit] / (1 + abs(units[unit]))
            candidate += output[0, unit] * activation
            location += output[1, unit] * activation
            scale += output[2, unit] * activation
        odds_of_low_score = math.exp(math.exp(scale) * rank - location)
        pds[row] = 1 / ((1 + math.exp(-candidate)) * (1 + odds_of_low_score))


def is_familiar(predictor: Predictor, conditions: Array) -> bool:
    """Whether all of the (N, CONDITIONS) conditions are like some that the predictor was fitted to."""
    limits = zip(conditions[:, :BOUNDED].T.tolist(), *predictor.bounds[:, :BOUNDED].tolist(), strict=True)
    return all(
        least - BOUND_MARGIN <= value <= greatest + BOUND_MARGIN
        for values, least, greatest in limits
        for value in values
    )


def weights_hash(model: Model) -> str:
    """Names all that decides a score, so a calibrated copy has the same."""
    return replace(model, threshold=0.0).hash


@lru_cache(maxsize=16)
def predictor_of(model: Model) -> Predictor | None:
    """None for a model that was neither released nor stored with a predictor."""
    own = Predictor.from_json(model.provenance.get(KEY), model)
    return own or Predictor.from_json(released().get(weights_hash(model)), model)


@cache
def released() -> dict[str, Any]:
    """The predictors of the released models, by the hash of their weights."""
    return json.loads(RELEASED.read_bytes()) if RELEASED.exists() else {}
