"""Checks, scaling, label coding and row weights that the estimators share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from auvdetect.errors import InputError


def check_number(name: str, value: Any, *, zero: bool = False) -> float:
    """Refuse anything but a finite number above zero, or from zero up if `zero`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (0 < float(value) < math.inf or (zero and not value))
    ):
        raise InputError(f"{name} must be a finite number {'of at least' if zero else 'above'} 0, not {value!r}")
    return float(value)


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not np.isscalar(value) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_columns(name: str, value: Any, n_columns: int) -> np.ndarray:
    """Distinct column indices, from a sequence of them or a slice."""
    columns = np.arange(n_columns)[value] if isinstance(value, slice) else np.asarray(value)
    if columns.ndim != 1 or (columns.size and columns.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a list of column indices, not {value!r}")
    if ((columns < 0) | (columns >= n_columns)).any():
        raise InputError(f"{name} names a column outside 0..{n_columns - 1}")
    if len(np.unique(columns)) < len(columns):
        raise InputError(f"{name} names a column twice")
    return columns.astype(np.intp)


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, but there are {n_rows} rows")
    if (weight < 0).any():
        raise InputError("sample_weight must not be negative")
    if not weight.any():
        raise InputError("sample_weight is zero for every row; at least one must be non-zero")
    return weight


def encode_classes(y: np.ndarray, weight: np.ndarray, class_weight: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes, each row's class index, and each row's cost: its weight times its class's."""
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    totals = np.bincount(labels, weight)
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = np.divide(totals.sum() / np.count_nonzero(totals), totals, np.zeros(len(totals)), where=totals > 0)
    elif class_weight is None or isinstance(class_weight, dict):
        factors = compute_class_weight(class_weight, classes=classes, y=y)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise InputError("class_weight must be finite and not negative")
    else:
        raise InputError(f"class_weight must be 'balanced', a dict or None, not {class_weight!r}")
    if np.count_nonzero(totals * factors) < 2:
        raise InputError("training needs two classes with weight above zero, but the data has at most one class")
    return classes, labels, weight * factors[labels]


def signed_targets(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """A column of +1 and -1 for each class; two classes share one column, +1 for the second."""
    columns = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(labels[:, None] == columns, 1.0, -1.0)


def class_indices(scores: np.ndarray) -> np.ndarray:
    """Invert `signed_targets`; the scores of two classes may be flat."""
    scores = scores.reshape(len(scores), -1)
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def input_scaling(X: np.ndarray, enabled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Scale and offset that take each column to [-1, 1], and a constant one to 0; the identity unless `enabled`."""
    check_choice("scale_inputs", enabled, (True, False))
    if not enabled:
        return np.ones(X.shape[1]), np.zeros(X.shape[1])
    low, high = X.min(axis=0).astype(np.float64) / 2, X.max(axis=0).astype(np.float64) / 2
    # A spread within rounding error of the values is no signal, and scaling it up would swamp the other columns.
    varies = high - low > np.maximum(1e-14 * np.maximum(-low, high), 1e-300)
    scale = np.divide(1.0, high - low, np.zeros(len(low)), where=varies)
    return scale, -(high + low) * scale


def total_variance(X: np.ndarray, weight: np.ndarray) -> float:
    """The columns' weighted variances summed, which is half the mean squared distance between rows."""
    shifted = X - X[0]  # so that a constant column gives exactly 0
    return float(np.average((shifted - np.average(shifted, 0, weight)) ** 2, 0, weight).sum())
