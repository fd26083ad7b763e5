"""The one-sided Huber loss, and the output weights that minimise it.

With slack xi = 1 - t f, a row costs nothing below 0, xi^2 / 2 up to the knee u, and u xi - u^2 / 2 beyond.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from auvdetect.errors import InputError
from auvdetect.learn._network import LazyMatrix, row_blocks

IDLE, QUADRATIC, LINEAR = 0, 1, 2


class Solution(NamedTuple):
    weights: np.ndarray
    slack: np.ndarray
    iterations: int
    converged: bool


def huber_loss(slack: np.ndarray, knee: float) -> np.ndarray:
    slope = np.clip(slack, 0.0, knee)
    return slope * (slack - 0.5 * slope)


def solve_ridge(gram: np.ndarray, ridge: np.ndarray | float, right: np.ndarray) -> np.ndarray:
    """Solve (gram + diag(ridge)) x = right. A ridge that is lost in rounding error is raised until it counts."""
    jitter = 0.0
    while np.isfinite(jitter):
        matrix = gram.copy()
        matrix.flat[:: len(gram) + 1] += ridge + jitter
        _, solution, failed = lapack.dposv(matrix.T, right, lower=True, overwrite_a=True)
        if not failed and np.isfinite(solution).all():
            return solution
        jitter = max(100 * jitter, 1e-14 * float(np.trace(gram)), 1e-300) if np.isfinite(gram).all() else np.inf
    raise InputError("the fit overflowed: scale the inputs and the weights down")


class NormalEquations:
    """H'WH and the right side of an IRLS step, kept up to date from the rows that change piece.

    A row beyond the knee pulls with the constant force u, so it enters the right side only. Equation 9 of the paper
    gives it the matrix weight u / xi instead, which has the same fixed point but never reaches it exactly.
    """

    def __init__(self, design: LazyMatrix, targets: np.ndarray, cost: np.ndarray, knee: float) -> None:
        self.design, self.cost, self.pull = design, cost, cost * targets
        self.force = np.array([0.0, 1.0, knee])
        self._clear()

    def _clear(self) -> None:
        self.pieces = np.full(self.design.n_rows, IDLE, np.int8)
        self.gram = np.zeros((self.design.n_columns, self.design.n_columns))
        self.right = np.zeros(self.design.n_columns)

    def move_to(self, pieces: np.ndarray) -> None:
        if np.count_nonzero(pieces != self.pieces) > np.count_nonzero(pieces):
            self._clear()
        changed = np.flatnonzero(pieces != self.pieces)
        for part in row_blocks(len(changed), 1024):
            rows = changed[part]
            block, old, new = self.design[rows], self.pieces[rows], pieces[rows]
            self.right += (self.pull[rows] * (self.force[new] - self.force[old])) @ block
            for members, combine in ((new == QUADRATIC, np.add), (old == QUADRATIC, np.subtract)):
                if members.any():
                    scaled = block[members]
                    scaled *= np.sqrt(self.cost[rows[members]])[:, None]
                    combine(self.gram, scaled.T @ scaled, out=self.gram)
        self.pieces = pieces


def _pieces(slack: np.ndarray, knee: float) -> np.ndarray:
    return (slack > 0).astype(np.int8) + (slack > knee)


def _best_step(slack: np.ndarray, fall: np.ndarray, cost: np.ndarray, knee: float, slope: float, bend: float) -> float:
    """The step s that minimises the loss at slack - s fall, plus slope s + bend s^2 / 2.

    The derivative rises and is piecewise linear, so Newton's rule, kept inside a bracket, ends on its root.
    """
    pull = cost * fall
    stiffness = pull * fall
    start = slope - pull @ np.clip(slack, 0.0, knee)
    if start >= 0:
        return 0.0
    low, high, step = 0.0, np.inf, 1.0
    for _ in range(60):
        moved = slack - step * fall
        clipped = np.clip(moved, 0.0, knee)
        derivative = slope + bend * step - pull @ clipped
        if abs(derivative) <= -1e-6 * start:
            return step
        low, high = (step, high) if derivative < 0 else (low, step)
        step -= derivative / (bend + stiffness @ (clipped == moved))
        if not low < step < high:
            step = (low + high) / 2 if high < np.inf else 2 * low
    return low


def fit_output(
    design: LazyMatrix,
    targets: np.ndarray,
    cost: np.ndarray,
    ridge: np.ndarray,
    knee: float,
    *,
    start: tuple[np.ndarray, np.ndarray] | None = None,
    max_iter: int = 200,
    tol: float = 1e-10,
) -> Solution:
    """Minimise sum(cost * huber(1 - targets * design @ w)) + sum(ridge * w^2) / 2 by IRLS with a line search.

    It stops when a further step promises less than `tol` of the objective. `start` is weights and their slack.
    """
    equations = NormalEquations(design, targets, cost, knee)
    if start is None:
        equations.move_to(np.full(design.n_rows, QUADRATIC, np.int8))
        weights = solve_ridge(equations.gram, ridge, equations.right)
        slack = 1.0 - targets * (design @ weights)
    else:
        weights, slack = start
    for iteration in range(1, max_iter + 1):
        equations.move_to(_pieces(slack, knee))
        shrink = ridge * weights
        descent = equations.right - equations.gram @ weights - shrink
        direction = solve_ridge(equations.gram, ridge, descent)
        objective = cost @ huber_loss(slack, knee) + 0.5 * shrink @ weights
        if descent @ direction <= 2 * tol * objective:
            return Solution(weights, slack, iteration, True)
        fall = targets * (design @ direction)
        if np.array_equal(_pieces(slack - fall, knee), equations.pieces):
            # No row changes piece, so the quadratic model was exact and its minimum is the optimum.
            return Solution(weights + direction, slack - fall, iteration, True)
        step = _best_step(slack, fall, cost, knee, shrink @ direction, (ridge * direction) @ direction)
        if step == 0:
            return Solution(weights, slack, iteration, True)
        weights, slack = weights + step * direction, slack - step * fall
    return Solution(weights, slack, max_iter, False)
