"""What kernel ELM and DBMK-ELM share: coding of targets, the limit on rows, subsampling and prediction."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from auvdetect.errors import InputError
from auvdetect.learn._inputs import check_count, check_sample_weight, class_indices, encode_classes, signed_targets
from auvdetect.learn._network import row_blocks


@dataclass(frozen=True)
class Training:
    """Some rows of the training data."""

    index: np.ndarray  # their numbers in X
    cost: np.ndarray
    labels: np.ndarray  # class indices; for regression, the values
    targets: np.ndarray  # (rows, outputs)
    classify: bool

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: np.ndarray) -> "Training":
        return Training(self.index[rows], self.cost[rows], self.labels[rows], self.targets[rows], self.classify)

    def mean_target(self) -> np.ndarray:
        return np.average(self.targets, axis=0, weights=self.cost)


def subsample(training: Training, max_rows: int, random: np.random.RandomState) -> Training:
    """At most `max_rows` rows, shared equally between the classes; a class with fewer than its share is kept whole.

    Costs are raised for the thinned classes, so that each class keeps its share of the cost and the mean is unchanged.
    """
    if len(training) <= max_rows:
        return training
    strata = training.labels if training.classify else np.zeros(len(training))
    members = sorted((np.flatnonzero(strata == value) for value in np.unique(strata)), key=len)
    if max_rows < len(members):
        raise InputError(f"max_rows={max_rows} cannot hold a row of each of the {len(members)} classes")
    factor = np.zeros(len(training))
    room = max_rows
    for done, rows in enumerate(members):
        kept = random.choice(rows, min(len(rows), room // (len(members) - done)), replace=False)
        factor[kept] = training.cost[rows].sum() / training.cost[kept].sum() * max_rows / len(training)
        room -= len(kept)
    reweighted = Training(training.index, training.cost * factor, training.labels, training.targets, training.classify)
    return reweighted.take(np.flatnonzero(factor))


class KernelMachine(BaseEstimator):
    """f(x) = sum of dual_coef_ times k(x, row) over the kept training rows, plus intercept_."""

    ROW_LIMIT: ClassVar[int]
    kernel: Any
    max_rows: int | None
    random_state: int | np.random.RandomState | None
    dual_coef_: np.ndarray
    intercept_: np.ndarray | float

    def _encode(self, y: np.ndarray, weight: np.ndarray) -> Training:
        raise NotImplementedError

    def _solve(self, X: np.ndarray, training: Training) -> tuple[np.ndarray, np.ndarray]:
        """Gives the dual coefficients (rows, outputs) and the intercepts."""
        raise NotImplementedError

    def _kernel_rows(self, X: np.ndarray) -> np.ndarray:
        """The fitted kernel between `X` and the kept training rows."""
        raise NotImplementedError

    def _validate(self, X: ArrayLike, y: Any = "no_validation", *, reset: bool) -> Any:
        return validate_data(self, X, y, dtype=np.float64, reset=reset)

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train. A row of weight 2 counts as two rows, and one of weight 0 as none."""
        rows, values = self._validate(X, y, reset=True)
        if self._precomputed and rows.shape[0] != rows.shape[1]:
            raise InputError(f"a precomputed kernel must have a column for each training row, not shape {rows.shape}")
        training = self._encode(values, check_sample_weight(sample_weight, len(rows)))
        training = training.take(np.flatnonzero(training.cost))
        if self.max_rows is not None:
            max_rows = check_count("max_rows", self.max_rows)
            training = subsample(training, max_rows, check_random_state(self.random_state))
        if len(training) > self.ROW_LIMIT:
            raise InputError(
                f"{type(self).__name__} fits at most {self.ROW_LIMIT:,} rows, not {len(training):,}, as its time grows "
                f"with their cube; set max_rows to {self.ROW_LIMIT} or less to fit a subsample"
            )
        dual, intercept = self._solve(rows, training)
        self.support_ = training.index
        self.dual_coef_, self.intercept_ = (dual[:, 0], intercept[0]) if dual.shape[1] == 1 else (dual, intercept)
        return self

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "dual_coef_")
        rows = self._validate(X, reset=False)
        parts = [self._kernel_rows(rows[block]) @ self.dual_coef_ for block in row_blocks(len(rows))]
        return np.concatenate(parts) + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags


class KernelClassifier(ClassifierMixin, KernelMachine):
    class_weight: str | dict[Any, float] | None

    def _encode(self, y: np.ndarray, weight: np.ndarray) -> Training:
        self.classes_, labels, cost = encode_classes(y, weight, self.class_weight)
        return Training(np.arange(len(y)), cost, labels, signed_targets(labels, len(self.classes_)), classify=True)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores: (rows,) for two classes, positive for the second; else (rows, classes)."""
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        indices = class_indices(self._outputs(X))
        return self.classes_[indices]


class KernelRegressor(RegressorMixin, KernelMachine):
    def _encode(self, y: np.ndarray, weight: np.ndarray) -> Training:
        values = y.astype(np.float64)
        if not np.isfinite(values).all():
            raise InputError("y holds NaN or infinity")
        return Training(np.arange(len(y)), weight, values, values[:, None], classify=False)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(X)
