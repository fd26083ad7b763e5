"""Sigmoid layers evaluated a block of rows at a time, so that memory does not grow as rows x units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from auvdetect.learn._inputs import (
    check_choice,
    check_columns,
    check_number,
    check_sample_weight,
    class_indices,
    encode_classes,
    input_scaling,
    signed_targets,
)

BLOCK_ROWS = 512
# Next to nothing, but it keeps the normal equations regular when no row is on the loss's quadratic piece.
INTERCEPT_RIDGE = 1e-8
FLOATS = [np.float64, np.float32]

Rows = slice | np.ndarray


def sigmoid_layer(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Outputs of `layer`, which is (inputs + 1, units) with the biases last."""
    out = inputs @ layer[:-1]
    np.subtract(-layer[-1], out, out=out)
    # numpy's vectorised exp is several times quicker than scipy's expit; its overflow gives the right limit, 0.
    with np.errstate(over="ignore", under="ignore"):
        np.exp(out, out=out)
    out += 1.0
    return np.reciprocal(out, out=out)


def row_blocks(n_rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


class LazyMatrix:
    """A matrix whose rows are computed on demand. The first rows, up to `cache_bytes`, are computed once and kept."""

    def __init__(self, n_rows: int, n_columns: int, cache_bytes: float) -> None:
        self.n_rows, self.n_columns = n_rows, n_columns
        fit = int(cache_bytes // (8 * n_columns))
        self._cache = np.empty((n_rows if fit >= n_rows else fit - fit % BLOCK_ROWS, n_columns))
        self.refresh()

    def compute(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError

    def refresh(self) -> None:
        for rows in row_blocks(len(self._cache)):
            self._cache[rows] = self.compute(rows)

    def __getitem__(self, rows: Rows) -> np.ndarray:
        """A slice of rows, or rising row numbers. The caller must not write to the result."""
        stop = rows.stop if isinstance(rows, slice) else rows[-1] + 1
        return self._cache[rows] if stop <= len(self._cache) else self.compute(rows)

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([self[rows] @ weights for rows in row_blocks(self.n_rows)])


@dataclass
class ScaledRows:
    """The training rows, their scaling, and what reaches the output beside the hidden units."""

    X: np.ndarray
    scale: np.ndarray
    offset: np.ndarray
    passthrough: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    intercept: bool = False


class LayerInputs(LazyMatrix):
    """The scaled rows, passed through the layers that are already trained."""

    def __init__(self, source: ScaledRows, frozen: Sequence[np.ndarray], cache_bytes: float = 0) -> None:
        self.source, self.frozen = source, tuple(frozen)
        super().__init__(len(source.X), frozen[-1].shape[1] if frozen else source.X.shape[1], cache_bytes)

    def compute(self, rows: Rows) -> np.ndarray:
        out = self.source.X[rows] * self.source.scale
        out += self.source.offset
        for layer in self.frozen:
            out = sigmoid_layer(out, layer)
        return out


class Design(LazyMatrix):
    """What the output weights multiply: a layer's units, then the passed-through inputs, then a 1 for the intercept."""

    def __init__(self, inputs: LayerInputs, layer: np.ndarray, cache_bytes: float = 0) -> None:
        self.inputs, self.layer = inputs, layer
        extra = len(inputs.source.passthrough) + inputs.source.intercept
        super().__init__(inputs.n_rows, layer.shape[1] + extra, cache_bytes)

    def set_layer(self, layer: np.ndarray) -> None:
        self.layer = layer
        self.refresh()

    def compute(self, rows: Rows) -> np.ndarray:
        source, columns = self.inputs.source, self.inputs.source.passthrough
        parts = [sigmoid_layer(self.inputs[rows], self.layer)]
        if len(columns):
            parts.append(source.X[rows][:, columns] * source.scale[columns] + source.offset[columns])
        if source.intercept:
            parts.append(np.ones((len(parts[0]), 1)))
        return np.hstack(parts) if len(parts) > 1 else parts[0]


class SigmoidNetwork(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """The options, fitted arrays and prediction of every classifier that is sigmoid layers under a linear output."""

    alpha: float
    class_weight: str | dict[Any, float] | None
    passthrough: bool | Sequence[int]
    passthrough_alpha: float | None
    fit_intercept: bool
    scale_inputs: bool

    def _prepare(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[ScaledRows, np.ndarray, np.ndarray, np.ndarray]:
        """The rows that count, with their signed targets, their costs and their sample weights."""
        check_number("alpha", self.alpha)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        if self.passthrough_alpha is not None:
            check_number("passthrough_alpha", self.passthrough_alpha)
        rows, y = validate_data(self, X, y, dtype=FLOATS)
        if isinstance(self.passthrough, bool | np.bool_):
            columns = np.arange(rows.shape[1] if self.passthrough else 0)
        else:
            columns = check_columns("passthrough", self.passthrough, rows.shape[1])
        weight = check_sample_weight(sample_weight, len(rows))
        self.classes_, labels, cost = encode_classes(np.asarray(y), weight, self.class_weight)
        if not cost.all():
            rows, labels, weight, cost = (array[cost > 0] for array in (rows, labels, weight, cost))
        source = ScaledRows(rows, *input_scaling(rows, self.scale_inputs), columns, bool(self.fit_intercept))
        return source, signed_targets(labels, len(self.classes_)), cost, weight

    def _ridge(self, source: ScaledRows, units: int) -> np.ndarray:
        """The ridge for each column of the `Design`."""
        passthrough_alpha = self.alpha if self.passthrough_alpha is None else self.passthrough_alpha
        values = np.array([self.alpha, passthrough_alpha, INTERCEPT_RIDGE], np.float64)
        return np.repeat(values, [units, len(source.passthrough), source.intercept])

    def _store(self, source: ScaledRows, layers: Sequence[np.ndarray], weights: np.ndarray) -> None:
        """Publish `layers`, and `weights`, which has a row for each column of the `Design`."""
        units = layers[-1].shape[1]
        weights = weights[:, 0] if weights.shape[1] == 1 else weights
        self.input_scale_, self.input_offset_ = source.scale, source.offset
        self.coefs_ = [layer[:-1].copy() for layer in layers]
        self.intercepts_ = [layer[-1].copy() for layer in layers]
        self.output_coef_ = weights[:units].copy()
        self.output_intercept_ = weights[-1] * 1.0 if source.intercept else np.zeros_like(weights)[-1]
        self.passthrough_coef_ = np.zeros((source.X.shape[1], *weights.shape[1:]))
        self.passthrough_coef_[source.passthrough] = weights[units : units + len(source.passthrough)]
        self._n_features_out = units

    def _feature_map(self, X: ArrayLike) -> LayerInputs:
        check_is_fitted(self, "coefs_")
        source = ScaledRows(validate_data(self, X, dtype=FLOATS, reset=False), self.input_scale_, self.input_offset_)
        return LayerInputs(source, [np.vstack(pair) for pair in zip(self.coefs_, self.intercepts_, strict=True)])

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The explicit feature map: the last hidden layer's outputs, (rows, units)."""
        features = self._feature_map(X)
        out = np.empty((features.n_rows, features.n_columns))
        for rows in row_blocks(len(out)):
            out[rows] = features[rows]
        return out

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores: (rows,) for two classes, positive for the second; else (rows, classes)."""
        features = self._feature_map(X)
        scores = features @ self.output_coef_ + self.output_intercept_
        if self.passthrough_coef_.any():
            scores += LayerInputs(features.source, []) @ self.passthrough_coef_
        return scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        indices = class_indices(self.decision_function(X))
        return self.classes_[indices]
