"""A learner from `auvdetect.learn`, set up for sonar candidates, and its export as a model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from auvdetect import learn
from auvdetect.errors import InputError
from auvdetect.model import CNN, LATEST, Model
from auvdetect.model.feature_sets import FEATURE_SETS
from auvdetect.model.weights import Gate
from auvdetect.records import Array
from auvdetect.training.examples import FEATURES, FOREGROUND, Examples
from auvdetect.training.gate import gate_scores

EXPORTABLE = ("explicit-mlp", "stacked-mlp", "elm")
LEARNERS = (*EXPORTABLE, "kernel-elm", "dbmk-elm")
# Of the full set of features. A weight of 1 in the examples counts as ROWS rows against the ridge.
UNITS, RIDGE, ROWS, INIT_SCALE, CYCLES = 64, 3.0, 300.0, 0.15, 8
# One site's model has nearly twice as many inputs, and few objects to fit them to.
SITE_RIDGE = 10.0
# Added to the output, so that models of every format have their usual threshold near 0.534. It changes no ranking.
SHIFT = -0.141
KERNEL_ROWS = 900


def check_recipe(features: str, learner: str) -> None:
    if features not in FEATURE_SETS:
        raise InputError(f"features must be one of {', '.join(FEATURE_SETS)}")
    if learner not in LEARNERS:
        raise InputError(f"the learner must be one of {', '.join(LEARNERS)}")


@dataclass(eq=False)
class CandidateClassifier:
    """Takes rows of all of `FEATURES`, and uses the named set less those in `without`.

    `for_one_site` adds the CNN's last hidden layer to the full set. That tells a reviewed site's own rocks from its
    mines, and gains nothing on other seabed.

    Once it is fitted, a `gate` may be put before it.
    """

    features: str = "full"
    learner: str = "explicit-mlp"
    seed: int = 0
    without: tuple[str, ...] = ()
    for_one_site: bool = False

    def __post_init__(self) -> None:
        check_recipe(self.features, self.learner)
        names = FEATURE_SETS[self.features]
        self.ridge = RIDGE if self.features == "full" else 1.0
        if self.for_one_site and self.is_augmented:
            names += LATEST.groups["code"]
            self.ridge = SITE_RIDGE
        self.names = tuple(name for name in names if name not in self.without)
        self.shift = SHIFT if self.features == "full" else 0.0
        self.gate: Gate | None = None
        self.estimator: Any = None
        self._columns = [FEATURES.index(name) for name in self.names]
        self._scale, self._offset = np.ones(len(self.names)), np.zeros(len(self.names))

    @property
    def uses_cnn(self) -> bool:
        return any(name in LATEST.cnn_features for name in self.names)

    @property
    def is_augmented(self) -> bool:
        """Whether it learns from simulated and planted examples too. A kernel machine has no room for them."""
        return self.features == "full" and self.learner in EXPORTABLE

    def blank_estimator(self) -> Any:
        if self.learner == "kernel-elm":
            return learn.KernelELMClassifier(
                C=10.0, gamma=0.25 / len(self.names), max_rows=KERNEL_ROWS, random_state=self.seed
            )
        if self.learner == "dbmk-elm":
            groups = [
                [self.names.index(name) for name in group if name in self.names] for group in LATEST.groups.values()
            ]
            return learn.DBMKELMClassifier(
                groups=[group for group in groups if group], max_rows=KERNEL_ROWS, random_state=self.seed
            )
        settings: dict[str, Any] = {"alpha": self.ridge, "scale_inputs": False, "random_state": self.seed}
        units, stacked = 200, (20, 200)
        if self.features == "full":
            settings |= {"init_scale": INIT_SCALE, "class_weight": None, "fit_intercept": True}
            units, stacked = UNITS, (32, UNITS)
        if self.learner == "elm":
            return learn.ELMClassifier(units, **settings)
        sizes = stacked if self.learner == "stacked-mlp" else (units,)
        return learn.ExplicitMLPClassifier(sizes, n_cycles=CYCLES, tol=1e-7, **settings)

    def _inputs(self, X: Array) -> Array:
        return X[:, self._columns] * self._scale + self._offset

    def fit(self, examples: Examples) -> Self:
        X, y, weights = examples
        if self.features == "foreground":
            return self
        values = X[:, self._columns].astype(np.float64)
        if self.features == "paper":
            centre = (values.max(axis=0) + values.min(axis=0)) / 2
            spread = np.ptp(values, axis=0) / 2 + 1e-3
            weights = np.ones(len(y))
        else:
            centre, spread = values.mean(axis=0), values.std(axis=0) + 0.02
            weights = weights * ROWS
        self._scale, self._offset = 1 / spread, -centre / spread
        if self.learner in EXPORTABLE:
            self.estimator = self.blank_estimator().fit(self._inputs(X), y, sample_weight=weights)
        else:
            # A kernel machine sees few rows, so they should be those that decide the ranking.
            order = np.argsort(-(X[:, FOREGROUND] + np.random.default_rng(self.seed).normal(0, 0.05, len(y))))
            objects, others = order[y[order]], order[~y[order]]
            chosen = np.concatenate([objects[: KERNEL_ROWS // 2], others])[:KERNEL_ROWS]
            self.estimator = self.blank_estimator().fit(self._inputs(X[chosen]), y[chosen])
        return self

    def decision_function(self, X: Array) -> Array:
        """The (N,) scores that the exported model gives to (N, FEATURES) candidates."""
        inputs = self._inputs(X)
        if self.estimator is None or not len(X):
            return inputs[:, 0]
        scores = self.estimator.decision_function(inputs) + self.shift
        if self.gate is None:
            return scores
        first = gate_scores(self.gate, X)
        return np.where(first < self.gate.level, first, scores)

    def to_model(self, threshold: float, cnn: CNN | None, **extras: Any) -> Model:
        hidden, output, direct, intercept = [], np.zeros(0), np.ones(1), 0.0
        if fitted := self.estimator:
            hidden = list(zip(fitted.coefs_, fitted.intercepts_, strict=True))
            output, direct = fitted.output_coef_, fitted.passthrough_coef_
            intercept = float(fitted.output_intercept_) + self.shift
        return Model(
            recipe=LATEST,
            features=self.names,
            input_scale=self._scale.astype(np.float32),
            input_offset=self._offset.astype(np.float32),
            hidden=tuple((weights.astype(np.float32), bias.astype(np.float32)) for weights, bias in hidden),
            output=output.astype(np.float32),
            direct=direct.astype(np.float32),
            intercept=float(np.float32(intercept)),
            threshold=threshold,
            cnn=cnn if self.uses_cnn else None,
            gate=self.gate,
            **extras,
        )
