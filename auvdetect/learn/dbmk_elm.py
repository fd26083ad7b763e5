"""The distance-based multiple kernel ELM (doi 10.1155/2015/372748)."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from auvdetect.errors import InputError
from auvdetect.learn._base_kernels import BaseKernels, ColumnKernels, Precomputed
from auvdetect.learn._inputs import check_choice, check_columns, check_count, check_number
from auvdetect.learn._kernel_machine import KernelClassifier, KernelMachine, KernelRegressor, Training
from auvdetect.learn._stages import best_cell, dual_path, kernel_weights, search

C1_GRID = np.exp2(np.arange(-5, 16))
# Each C2 costs a decomposition in each fold, and neighbouring powers of two differ little.
C2_GRID = np.exp2(np.arange(-20, 1, 2))

Constant = float | Sequence[float] | None
Groups = Sequence[Sequence[int] | slice] | None


def _candidates(name: str, value: Constant, grid: np.ndarray) -> np.ndarray:
    values = grid if value is None else np.array([check_number(name, item) for item in np.ravel(value).tolist()])
    if not len(values):
        raise InputError(f"{name} must hold at least one value")
    return values


def deal_folds(training: Training, count: int, random: np.random.RandomState) -> list[tuple[Training, Training]]:
    """Shuffled folds, stratified by class. Unlike `StratifiedKFold`, it takes classes of fewer rows than folds."""
    order = random.permutation(len(training))
    if training.classify:
        order = order[np.argsort(training.labels[order], kind="stable")]
    fold = np.argsort(order) % count
    return [(training.take(fold != number), training.take(fold == number)) for number in range(count)]


class _DBMKELM(KernelMachine):
    ROW_LIMIT = 5_000

    def __init__(
        self,
        C1: Constant = None,
        C2: Constant = None,
        *,
        kernel: str = "auto",
        groups: Groups = None,
        target: str = "similarity",
        cv: Any = 3,
        scale_inputs: bool = True,
        max_rows: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.C1 = C1
        self.C2 = C2
        self.kernel = kernel
        self.groups = groups
        self.target = target
        self.cv = cv
        self.scale_inputs = scale_inputs
        self.max_rows = max_rows
        self.random_state = random_state

    def _validate(self, X: ArrayLike, y: Any = "no_validation", *, reset: bool) -> Any:
        check_choice("kernel", self.kernel, ("auto", "paper", "gaussian", "precomputed"))
        if not self._precomputed:
            return super()._validate(X, y, reset=reset)
        if isinstance(X, list | tuple) and all(isinstance(item, np.ndarray) and item.ndim == 2 for item in X):
            X = np.stack(X, axis=2)
        if reset and isinstance(X, np.ndarray) and X.ndim == 3 and X.shape[0] != X.shape[1] == X.shape[2]:
            raise InputError(f"precomputed kernels must have shape (rows, training rows, kernels), not {X.shape}")
        checked = validate_data(self, X, y, dtype=np.float64, reset=reset, allow_nd=True)
        stack = np.atleast_3d(checked[0] if reset else checked)
        if stack.ndim > 3 or not stack.size or (not reset and stack.shape[2] != len(self.kernel_weights_)):
            count = "kernels" if reset else len(self.kernel_weights_)
            raise InputError(f"precomputed kernels must have shape (rows, training rows, {count}), not {stack.shape}")
        return (stack, checked[1]) if reset else stack

    def _solve(self, X: np.ndarray, training: Training) -> tuple[np.ndarray, np.ndarray]:
        check_choice("target", self.target, ("similarity", "distance"))
        C1, C2 = _candidates("C1", self.C1, C1_GRID), _candidates("C2", self.C2, C2_GRID)
        kernels = self._base_kernels(X, training)
        row, column, self.cv_losses_ = 0, 0, None
        if len(C1) * len(C2) > 1:
            losses = search(kernels, X, self._folds(X, training), C1, C2, self.target)
            (row, column), self.cv_losses_ = best_cell(losses), losses[..., 0]
        self.C1_, self.C2_ = float(C1[column]), float(C2[row])
        weights = kernel_weights(kernels, X, training, C2[[row]], self.target)
        self.kernel_weights_, self.kernel_names_ = weights[0], kernels.names
        self._kernels, self._basis = kernels, kernels.basis(X, training.index)
        dual, intercept = dual_path(kernels.combine(weights, X, training.index, self._basis)[0], training, C1[[column]])
        return dual[:, 0], intercept

    def _kernel_rows(self, X: np.ndarray) -> np.ndarray:
        return self._kernels.combine(self.kernel_weights_[None], X, np.arange(len(X)), self._basis)[0]

    def _base_kernels(self, X: np.ndarray, training: Training) -> BaseKernels:
        if self._precomputed:
            if self.groups is not None:
                raise InputError("groups of columns cannot be used with precomputed kernels")
            return Precomputed(X.shape[2])
        given = [slice(None)] if self.groups is None else self.groups
        groups = [check_columns("each of groups", group, X.shape[1]) for group in given] if np.iterable(given) else []
        if not groups or not all(map(len, groups)):
            raise InputError("groups must hold at least one group, and each group at least one column")
        paper = self.kernel == "paper" or (self.kernel == "auto" and self.groups is None)
        return ColumnKernels(X[training.index], training.cost, groups, paper=paper, scale_inputs=self.scale_inputs)

    def _folds(self, X: np.ndarray, training: Training) -> list[tuple[Training, Training]]:
        if isinstance(self.cv, Integral):
            folds = deal_folds(training, check_count("cv", self.cv, 2), check_random_state(self.random_state))
        else:
            # Splits number the caller's rows. Those that a zero weight or the subsample dropped borrow a label.
            labels = np.full(len(X), training.labels[0])
            labels[training.index] = training.labels
            folds = [
                (training.take(np.isin(training.index, a)), training.take(np.isin(training.index, b)))
                for a, b in check_cv(self.cv, labels, classifier=training.classify).split(X, labels)
            ]
        folds = [(train, test) for train, test in folds if len(train) and len(test)]
        if not folds:
            raise InputError(f"cv leaves no fold to choose C1 and C2 on (n_samples={len(training)}); give both")
        return folds


class DBMKELMRegressor(KernelRegressor, _DBMKELM):
    """Kernel ELM on a learned weighted sum of base kernels, for one real target.

    Stage 1 regresses a target made from the label distance d of each pair of rows on the base kernels' values for
    that pair. Here d is the difference of the two y as a share of their training range. Stage 2 is kernel ELM.

    Parameters
    ----------
    C1, C2 : inverse ridges of stage 2 and stage 1. A number fixes one; a list is searched by cross-validation; None
        searches C1 = 2^-5, 2^-4 .. 2^15 and C2 = 2^-20, 2^-18 .. 1.
    kernel : "paper" is 20 Gaussians and 3 polynomials for each group. "gaussian" is one Gaussian for each group, as
        wide as the group's spread. "auto" is "gaussian" if `groups` is given, else "paper". With "precomputed", X is
        an array (rows, training rows, kernels), or a list of arrays (rows, training rows).
    groups : a list of column indices, or a slice, for each source of features. None is one group of all columns.
    target : "similarity" is 1 - 2d. "distance" is d, as the paper's text reads.
    cv : a number of shuffled folds, a scikit-learn splitter, or a list of (train, test) row numbers.
    scale_inputs : map each column's training range to [-1, 1].
    max_rows : fit a random subsample of this many rows. More than 5,000 rows are refused.
    random_state : seed of the subsample and the folds.

    Attributes
    ----------
    kernel_weights_, kernel_names_ : the learned weight of each base kernel, which may be negative, and its name.
    C1_, C2_ : the constants used.
    cv_losses_ : mean held-out squared error (for classes, error rate), (C2, C1); None if both were given.
    support_, dual_coef_, intercept_ : as in `KernelELMRegressor`.
    """


class DBMKELMClassifier(KernelClassifier, _DBMKELM):
    """Kernel ELM on a learned weighted sum of base kernels. The label distance is 0 within a class and 1 between.

    `class_weight` is "balanced", a dict or None, and weighs both stages and the search. The subsample of `max_rows` is
    shared equally between the classes, keeps a rarer class whole, and is reweighted to the classes' true shares.
    The rest is as in `DBMKELMRegressor`.
    """

    def __init__(
        self,
        C1: Constant = None,
        C2: Constant = None,
        *,
        kernel: str = "auto",
        groups: Groups = None,
        target: str = "similarity",
        cv: Any = 3,
        class_weight: str | dict[Any, float] | None = None,
        scale_inputs: bool = True,
        max_rows: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            C1,
            C2,
            kernel=kernel,
            groups=groups,
            target=target,
            cv=cv,
            scale_inputs=scale_inputs,
            max_rows=max_rows,
            random_state=random_state,
        )
        self.class_weight = class_weight
