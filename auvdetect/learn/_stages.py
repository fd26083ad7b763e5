"""DBMK-ELM's two stages, each solved for many values of its constant at once, and the search over both."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal, lapack

from auvdetect.errors import InputError
from auvdetect.learn._base_kernels import BaseKernels
from auvdetect.learn._inputs import class_indices
from auvdetect.learn._kernel_machine import Training
from auvdetect.learn._network import row_blocks

# Learned kernels for several C2 share one evaluation of the base kernels, as far as this memory allows.
SEARCH_BYTES = 192 * 2**20


def kernel_weights(kernels: BaseKernels, X: np.ndarray, train: Training, C2: np.ndarray, target: str) -> np.ndarray:
    """Stage 1: ridge regression of a target on the base kernels, over all pairs i <= j. Gives (C2, kernels)."""
    count = len(kernels.names)
    gram, right = np.zeros((count, count)), np.zeros(count)
    basis = kernels.basis(X, train.index)
    span = np.ptp(train.labels) or 1.0
    for rows in kernels.slices(len(train), len(train)):
        later, cost = slice(rows.start, None), train.cost[rows]
        distance = np.abs(train.labels[rows, None] - train.labels[later])
        distance = (distance > 0) * 1.0 if train.classify else distance / span
        pairs = np.triu(np.outer(cost, train.cost[later]))
        # c copies of a row make c (c + 1) / 2 pairs among themselves.
        np.fill_diagonal(pairs, cost * (cost + 1) / 2)
        root = np.sqrt(pairs).ravel()
        block = kernels.block(X[train.index[rows]], basis[later]).reshape(count, -1)
        block *= root
        gram += block @ block.T
        right += block @ (root * (1 - 2 * distance if target == "similarity" else distance).ravel())
    if not np.isfinite(gram).all():
        raise InputError("the base kernels overflowed: scale the inputs down, or set scale_inputs=True")
    values, vectors = eigh(gram)
    return (right @ vectors / (np.maximum(values, 0) + 1 / C2[:, None])) @ vectors.T


class _Spectrum:
    """A symmetric matrix as Q V diag(values) V' Q', where Q makes it tridiagonal. The matrix is overwritten.

    `eigh` spends nearly half its time on the product Q V, which a few right sides do not need.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        work = int(lapack.dsytrd_lwork(len(matrix), lower=True)[0])
        packed, diagonal, beside, self._tau, _ = lapack.dsytrd(matrix.T, lower=True, lwork=work, overwrite_a=True)
        self._reflectors = np.asfortranarray(packed[1:, :-1])
        self.values, self._vectors = eigh_tridiagonal(diagonal, beside)

    def to_eigenbasis(self, columns: np.ndarray) -> np.ndarray:
        return self._vectors.T @ self._reflect(columns, "T")

    def from_eigenbasis(self, columns: np.ndarray) -> np.ndarray:
        return self._reflect(self._vectors @ columns, "N")

    def _reflect(self, columns: np.ndarray, transpose: str) -> np.ndarray:
        if len(columns) == 1:
            return columns
        work = 64 * (columns.shape[1] + 65)  # LAPACK's need at its largest block size
        return np.vstack(
            [columns[:1], lapack.dormqr("L", transpose, self._reflectors, self._tau, columns[1:], work)[0]]
        )


def dual_path(kernel: np.ndarray, train: Training, C1: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stage 2: kernel ELM's dual coefficients (rows, C1, outputs) and intercepts, from one decomposition.

    A learned kernel may have negative eigenvalues, and adding 1 / C1 could cancel one. So the ridge takes each
    eigenvalue's sign, which changes nothing for a positive semidefinite kernel.
    """
    root = np.sqrt(train.cost)[:, None]
    intercept = train.mean_target() * (not train.classify)
    spectrum = _Spectrum(kernel * (root * root.T))
    values = spectrum.values
    rounding = len(values) * np.finfo(float).eps * np.abs(values).max()
    gain = 1 / (values[:, None] + np.where(values < -rounding, -1.0, 1.0)[:, None] / C1)
    right = spectrum.to_eigenbasis((train.targets - intercept) * root)
    dual = spectrum.from_eigenbasis((gain[:, :, None] * right[:, None, :]).reshape(len(values), -1)) * root
    return dual.reshape(len(values), len(C1), -1), intercept


def held_out_losses(
    kernels: BaseKernels, weights: np.ndarray, X: np.ndarray, train: Training, test: Training, C1: np.ndarray
) -> np.ndarray:
    """Summed losses on `test` for each row of kernel `weights` and each C1: (weights, C1, 2).

    The first loss is the cost of the wrong classes, or the squared error for regression; the second is always the
    squared error.
    """
    losses = np.empty((len(weights), len(C1), 2))
    basis, index = kernels.basis(X, train.index), np.concatenate([train.index, test.index])
    for batch in row_blocks(len(weights), max(1, SEARCH_BYTES // (8 * len(index) * len(train)))):
        for out, kernel in zip(losses[batch], kernels.combine(weights[batch], X, index, basis), strict=True):
            dual, intercept = dual_path(kernel[: len(train)], train, C1)
            scores = np.tensordot(kernel[len(train) :], dual, 1) + intercept
            out[:] = (test.cost @ ((scores - test.targets[:, None]) ** 2).sum(axis=2))[:, None]
            if train.classify:
                guesses = class_indices(scores.reshape(-1, scores.shape[2])).reshape(len(test), -1)
                out[:, 0] = test.cost @ (guesses != test.labels[:, None])
        del kernel  # a view, which would keep this batch alive beside the next
    return losses


def search(
    kernels: BaseKernels,
    X: np.ndarray,
    folds: Iterable[tuple[Training, Training]],
    C1: np.ndarray,
    C2: np.ndarray,
    target: str,
) -> np.ndarray:
    """Mean held-out losses (C2, C1, 2). Both stages see only each fold's training rows."""
    total, cost = np.zeros((len(C2), len(C1), 2)), 0.0
    for train, test in folds:
        total += held_out_losses(kernels, kernel_weights(kernels, X, train, C2, target), X, train, test, C1)
        cost += test.cost.sum()
    return total / cost


def best_cell(losses: np.ndarray) -> tuple[int, int]:
    """Row and column of the least first loss. Error counts often tie, and then the squared error decides."""
    tied = losses[..., 0] <= losses[..., 0].min() * (1 + 1e-9)
    row, column = np.unravel_index(np.where(tied, losses[..., 1], np.inf).argmin(), tied.shape)
    return int(row), int(column)
