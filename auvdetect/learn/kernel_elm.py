"""Kernel ELM, which is kernel ridge regression with alpha = 1 / C."""

from typing import Any

import numpy as np
from scipy.linalg import lapack, lstsq
from sklearn.metrics.pairwise import pairwise_kernels

from auvdetect.errors import InputError
from auvdetect.learn._inputs import check_choice, check_count, check_number, input_scaling, total_variance
from auvdetect.learn._kernel_machine import KernelClassifier, KernelMachine, KernelRegressor, Training

KERNELS = ("rbf", "laplacian", "poly", "linear", "precomputed")


class _KernelELM(KernelMachine):
    ROW_LIMIT = 15_000

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | None = None,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        center_targets: bool = False,
        scale_inputs: bool = False,
        max_rows: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.center_targets = center_targets
        self.scale_inputs = scale_inputs
        self.max_rows = max_rows
        self.random_state = random_state

    def _solve(self, X: np.ndarray, training: Training) -> tuple[np.ndarray, np.ndarray]:
        self._check_parameters()
        if not self._precomputed:
            self.input_scale_, self.input_offset_ = input_scaling(X[training.index], self.scale_inputs)
            self.X_fit_ = X[training.index] * self.input_scale_ + self.input_offset_
            self.gamma_ = self.gamma or 1 / (total_variance(self.X_fit_, training.cost) or 1.0)
        intercept = training.mean_target() * self.center_targets
        root = np.sqrt(training.cost)[:, None]
        right = (training.targets - intercept) * root

        def system() -> np.ndarray:
            matrix = X[np.ix_(training.index, training.index)] if self._precomputed else self._evaluate(self.X_fit_)
            matrix *= root
            matrix *= root.T
            matrix.flat[:: len(matrix) + 1] += 1 / self.C
            return matrix

        solution, failed = lapack.dposv(system().T, right, lower=True, overwrite_a=True)[1:]
        if failed or not np.isfinite(solution).all():
            # The kernel is indefinite, or 1 / C is lost in its rounding error. The matrix was overwritten.
            matrix = system()
            if not np.isfinite(matrix).all():
                raise InputError("the kernel overflowed: scale the inputs down, or set scale_inputs=True")
            solution = lstsq(matrix, right, lapack_driver="gelsy")[0]
        return solution * root, intercept

    def _evaluate(self, rows: np.ndarray) -> np.ndarray:
        options = {"gamma": self.gamma_, "degree": self.degree, "coef0": self.coef0}
        return pairwise_kernels(rows, self.X_fit_, metric=self.kernel, filter_params=True, **options)

    def _kernel_rows(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.support_] if self._precomputed else self._evaluate(X * self.input_scale_ + self.input_offset_)

    def _check_parameters(self) -> None:
        check_number("C", self.C)
        check_choice("kernel", self.kernel, KERNELS)
        if self.gamma is not None:
            check_number("gamma", self.gamma)
        check_count("degree", self.degree)
        check_number("coef0", self.coef0, zero=True)
        check_choice("center_targets", self.center_targets, (True, False))


class KernelELMRegressor(KernelRegressor, _KernelELM):
    """Kernel ELM for one real target. It equals `KernelRidge` with alpha = 1 / C and the same kernel.

    Parameters
    ----------
    C : the inverse of the ridge.
    kernel : "rbf", "laplacian", "poly", "linear", or "precomputed", for which X is (rows, training rows).
    gamma, degree, coef0 : as in `sklearn.metrics.pairwise`; gamma=None means 1 / the columns' summed variance.
    center_targets : fit the targets less their weighted mean, and add it back.
    scale_inputs : map each column's training range to [-1, 1].
    max_rows : fit a random subsample of this many rows. More than 15,000 rows are refused.
    random_state : seed of the subsample.

    Attributes
    ----------
    gamma_ : the gamma used.
    support_ : numbers of the training rows that were kept.
    dual_coef_, intercept_ : prediction = k(x, kept rows) @ dual_coef_ + intercept_.
    """


class KernelELMClassifier(KernelClassifier, _KernelELM):
    """Kernel ELM fitted to +1 and -1, with an output for each class when there are more than two.

    `class_weight` is "balanced", a dict or None. The subsample of `max_rows` is shared equally between the classes,
    keeps a rarer class whole, and is reweighted to the classes' true shares. The rest is as in `KernelELMRegressor`.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | None = None,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        class_weight: str | dict[Any, float] | None = None,
        center_targets: bool = False,
        scale_inputs: bool = False,
        max_rows: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(
            C,
            kernel,
            gamma,
            degree=degree,
            coef0=coef0,
            center_targets=center_targets,
            scale_inputs=scale_inputs,
            max_rows=max_rows,
            random_state=random_state,
        )
        self.class_weight = class_weight
