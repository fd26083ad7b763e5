"""A learner from `auvdetect.learn`, set up for sonar candidates, and its export as a model.

With few objects, most of them from one survey, a free network learns the survey. So four cues whose sense is known
beforehand are standardised and summed with equal weights. That sum goes straight to the output, and the sigmoid layer
learns a correction under a ridge.
"""

from typing import Any, Self

import numpy as np

from auvdetect import learn
from auvdetect.errors import InputError
from auvdetect.model import CNN, Model
from auvdetect.model.archive import Array
from auvdetect.model.v1 import FEATURE_SETS, FEATURES, GROUPS, RECIPE

EXPORTABLE = ("explicit-mlp", "stacked-mlp", "elm")
LEARNERS = (*EXPORTABLE, "kernel-elm", "dbmk-elm")
CUES = {"foreground": 1.0, "mine": 1.0, "made": 1.0, "rivals": -1.0}
# Ridges to choose from by cross-validation, strongest first. The rows' weights add up to TOTAL_WEIGHT.
RIDGES = (200.0, 30.0, 4.0, 0.5)
TOTAL_WEIGHT = 300.0
KERNEL_ROWS = 900


def check_recipe(features: str, learner: str) -> None:
    if features not in FEATURE_SETS:
        raise InputError(f"features must be one of {', '.join(FEATURE_SETS)}")
    if learner not in LEARNERS:
        raise InputError(f"the learner must be one of {', '.join(LEARNERS)}")


def ridges_of(features: str, learner: str) -> tuple[float, ...]:
    return RIDGES if features == "full" and learner in EXPORTABLE else (1.0,)


def _standard(values: Array, weights: Array) -> tuple[Array, Array]:
    mean = np.average(values, axis=0, weights=weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))


class CandidateClassifier:
    """Takes rows of all of `recipe.FEATURES`, and uses the named set."""

    def __init__(
        self, features: str = "full", learner: str = "explicit-mlp", ridge: float = 1.0, seed: int = 0
    ) -> None:
        check_recipe(features, learner)
        self.features, self.learner, self.ridge, self.seed = features, learner, ridge, seed
        self.names = FEATURE_SETS[features]
        self._columns = [FEATURES.index(name) for name in self.names]

    def _estimator(self) -> Any:
        if self.learner == "kernel-elm":
            return learn.KernelELMClassifier(
                C=10.0, gamma=0.25 / len(self.names), max_rows=KERNEL_ROWS, random_state=self.seed
            )
        if self.learner == "dbmk-elm":
            groups = [[1 + self.names.index(name) for name in group if name in self.names] for group in GROUPS.values()]
            groups = [group for group in [[0] if self.features == "full" else [], *groups] if group]
            return learn.DBMKELMClassifier(groups=groups, max_rows=KERNEL_ROWS, random_state=self.seed)
        settings: dict[str, Any] = {"alpha": self.ridge, "scale_inputs": False, "random_state": self.seed}
        units, stacked = 200, (20, 200)
        if self.features == "full":
            settings |= {"init_scale": 0.15, "class_weight": None, "fit_intercept": True}
            settings |= {"passthrough": [0], "passthrough_alpha": 0.1}
            units, stacked = 64, (32, 64)
        if self.learner == "elm":
            return learn.ELMClassifier(units, **settings)
        sizes = stacked if self.learner == "stacked-mlp" else (units,)
        return learn.ExplicitMLPClassifier(sizes, n_cycles=3, tol=1e-7, **settings)

    def _inputs(self, X: Array) -> Array:
        scaled = X[:, self._columns] * self._scale + self._offset
        return np.column_stack([scaled @ self._cues, scaled])

    def fit(self, X: Array, y: Array, weights: Array) -> Self:
        values = X[:, self._columns].astype(np.float64)
        self._cues = np.array([CUES.get(name, 0.0) for name in self.names]) / len(CUES)
        self._stretch, self._shift, self.estimator = 1.0, 0.0, None
        if self.features == "foreground":
            self._scale, self._offset, self._cues = np.ones(1), np.zeros(1), np.ones(1)
            return self
        if self.features == "paper":
            centre, spread = (values.max(axis=0) + values.min(axis=0)) / 2, np.ptp(values, axis=0) / 2 + 1e-3
            weights = np.ones(len(y))
        else:
            centre, spread = _standard(values, weights / np.where(y, weights[y].sum(), weights[~y].sum()))
            spread, weights = spread + 0.02, weights * (TOTAL_WEIGHT / weights.sum())
        self._scale, self._offset = 1 / spread, -centre / spread
        inputs = self._inputs(X)
        if self.learner in EXPORTABLE:
            self.estimator = self._estimator().fit(inputs, y, sample_weight=weights)
        else:
            # A kernel machine sees few rows, so they should be those that decide the ranking.
            random = np.random.default_rng(self.seed)
            order = np.argsort(-(inputs[:, 0] + random.normal(0, 0.3, len(y))))
            chosen = np.concatenate([order[y[order]][: KERNEL_ROWS // 2], order[~y[order]]])[:KERNEL_ROWS]
            self.estimator = self._estimator().fit(inputs[chosen], y[chosen])
        if self.features == "full":
            # Models of different surveys must share a scale, or no threshold would carry from one to the next.
            close = y | (inputs[:, 0] >= np.quantile(inputs[~y, 0], 0.97))
            cues, fitted = inputs[close, 0], self.estimator.decision_function(inputs[close])
            self._stretch = max(cues.std(), 0.1) / max(fitted.std(), 0.1)
            self._shift = cues.mean() - self._stretch * fitted.mean()
        return self

    def decision_function(self, X: Array) -> Array:
        inputs = self._inputs(X)
        if self.estimator is None or not len(X):
            return inputs[:, 0]
        return self._stretch * self.estimator.decision_function(inputs) + self._shift

    def to_model(self, threshold: float, cnn: CNN | None, **extras: Any) -> Model:
        """The same function as a model, with the sum of cues folded into the weights."""
        hidden, output, direct, intercept = [], np.zeros(0), self._cues, 0.0
        if fitted := self.estimator:
            hidden = list(zip(fitted.coefs_, fitted.intercepts_, strict=True))
            hidden[0] = hidden[0][0][1:] + np.outer(self._cues, hidden[0][0][0]), hidden[0][1]
            output = self._stretch * fitted.output_coef_
            direct = self._stretch * (fitted.passthrough_coef_[1:] + fitted.passthrough_coef_[0] * self._cues)
            intercept = self._stretch * float(fitted.output_intercept_) + self._shift
        return Model(
            recipe=RECIPE,
            features=self.names,
            input_scale=self._scale.astype(np.float32),
            input_offset=self._offset.astype(np.float32),
            hidden=tuple((weights.astype(np.float32), bias.astype(np.float32)) for weights, bias in hidden),
            output=output.astype(np.float32),
            direct=direct.astype(np.float32),
            intercept=float(np.float32(intercept)),
            threshold=threshold,
            cnn=cnn if self.features == "full" else None,
            **extras,
        )
