"""DBMK-ELM's base kernels. They are evaluated a block of rows at a time and never stored whole."""

from collections.abc import Iterator, Sequence

import numpy as np

from auvdetect.learn._inputs import input_scaling, total_variance
from auvdetect.learn._network import row_blocks

GAMMA_EXPONENTS = range(-10, 10)
DEGREES = (1, 2, 3)
BLOCK_VALUES = 2**19
# exp(-60) is nothing beside 1, and products of far smaller values are denormal, which slows BLAS severalfold.
LEAST_EXPONENT = -60.0


class BaseKernels:
    """A set of kernels between rows of X and a basis, which stands for some training rows."""

    names: list[str]

    def basis(self, X: np.ndarray, index: np.ndarray) -> np.ndarray:
        """What must be kept of the training rows `index`; an array with an entry for each."""
        raise NotImplementedError

    def block(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """A new array (kernels, rows, basis)."""
        raise NotImplementedError

    def slices(self, n_rows: int, n_basis: int) -> Iterator[slice]:
        return row_blocks(n_rows, max(16, BLOCK_VALUES // (len(self.names) * n_basis)))

    def combine(self, weights: np.ndarray, X: np.ndarray, index: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """A weighted sum of the kernels for each row of `weights`, at rows `index` of X: (sums, rows, basis)."""
        out = np.empty((len(weights), len(index), len(basis)))
        for rows in self.slices(len(index), len(basis)):
            out[:, rows] = np.tensordot(weights, self.block(X[index[rows]], basis), 1)
        return out


class Precomputed(BaseKernels):
    """X is (rows, training rows, kernels)."""

    def __init__(self, count: int) -> None:
        self.names = [f"kernel {number}" for number in range(count)]

    def basis(self, X: np.ndarray, index: np.ndarray) -> np.ndarray:
        return index

    def block(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(rows[:, basis], 2, 0))


class ColumnKernels(BaseKernels):
    """For each group of columns, the paper's 23 kernels or one Gaussian.

    The one Gaussian's gamma is 1 over the mean squared distance between the training rows in its group's columns.
    """

    def __init__(
        self, rows: np.ndarray, cost: np.ndarray, groups: Sequence[np.ndarray], *, paper: bool, scale_inputs: bool
    ) -> None:
        self.groups = list(groups)
        self.scale, self.offset = input_scaling(rows, scale_inputs)
        self.degrees = DEGREES if paper else ()
        if paper:
            self.gammas = [np.exp2(GAMMA_EXPONENTS)] * len(groups)
            kinds = [f"gaussian 2^{power}" for power in GAMMA_EXPONENTS] + [f"polynomial {d}" for d in DEGREES]
        else:
            scaled = rows * self.scale + self.offset
            self.gammas = [np.array([1 / (2 * total_variance(scaled[:, columns], cost) or 1.0)]) for columns in groups]
            kinds = ["gaussian"]
        prefixes = [f"group {number} " for number in range(len(groups))] if len(groups) > 1 else [""]
        self.names = [prefix + kind for prefix in prefixes for kind in kinds]

    def basis(self, X: np.ndarray, index: np.ndarray) -> np.ndarray:
        return X[index] * self.scale + self.offset

    def block(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        rows = rows * self.scale + self.offset
        out = np.empty((len(self.groups), len(self.names) // len(self.groups), len(rows), len(basis)))
        for kernels, columns, gammas in zip(out, self.groups, self.gammas, strict=True):
            left, right = rows[:, columns], basis[:, columns]
            dot = left @ right.T
            left_square, right_square = np.einsum("ij,ij->i", left, left)[:, None], np.einsum("ij,ij->i", right, right)
            gaussians = kernels[: len(gammas)]
            np.multiply(-gammas[:, None, None], np.maximum(left_square + right_square - 2 * dot, 0), out=gaussians)
            np.exp(np.maximum(gaussians, LEAST_EXPONENT, out=gaussians), out=gaussians)
            if self.degrees:
                cosine = (1 + dot) / np.sqrt(1 + left_square) / np.sqrt(1 + right_square)
                kernels[len(gammas) :] = cosine
                for degree in self.degrees[1:]:
                    kernels[len(gammas) + degree - 1 :] *= cosine
        return out.reshape(len(self.names), len(rows), len(basis))
