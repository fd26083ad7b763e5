"""Training of one hidden layer: backpropagation steps that alternate with IRLS."""

from dataclasses import dataclass

import numpy as np

from auvdetect.learn._huber import Solution, fit_output, huber_loss
from auvdetect.learn._network import Design, row_blocks

MAX_BACKTRACKS = 12


@dataclass
class LayerProblem:
    """J = sum cost E(xi) + sum ridge w^2 / 2 + decay |A|^2 / 2, for layer A and a column of w for each of `targets`."""

    design: Design
    targets: np.ndarray
    cost: np.ndarray
    ridge: np.ndarray
    decay: float
    knee: float

    def slack(self, weights: np.ndarray) -> np.ndarray:
        return 1.0 - self.targets * (self.design @ weights)

    def objective(self, weights: np.ndarray, slack: np.ndarray) -> float:
        penalty = (self.ridge @ weights**2).sum() + self.decay * (self.design.layer**2).sum()
        return float((self.cost @ huber_loss(slack, self.knee)).sum() + penalty / 2)

    def gradient(self, weights: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """dJ/dA. Only rows inside the margin contribute."""
        units = self.design.layer.shape[1]
        delta = -self.cost[:, None] * self.targets * np.clip(slack, 0.0, self.knee)
        gradient = self.decay * self.design.layer
        active = np.flatnonzero(delta.any(axis=1))
        for part in row_blocks(len(active)):
            rows = active[part]
            hidden = self.design[rows][:, :units]
            back = 1.0 - hidden
            back *= hidden
            back *= np.dot(delta[rows], weights[:units].T)
            gradient[:-1] += self.design.inputs[rows].T @ back
            gradient[-1] += back.sum(axis=0)
        return gradient

    def descend(self, weights: np.ndarray, slack: np.ndarray, rate: float, backtrack: bool) -> tuple[np.ndarray, float]:
        """Move the layer one step down the gradient; gives the new slack and the rate that was used."""
        layer, gradient = self.design.layer, self.gradient(weights, slack)
        before, steepness = self.objective(weights, slack), float((gradient**2).sum())
        for _ in range(MAX_BACKTRACKS):
            self.design.set_layer(layer - rate * gradient)
            moved = self.slack(weights)
            rise = self.objective(weights, moved) - before
            if not backtrack or rise <= 0:
                return moved, rate
            # The minimum of the parabola through what is known; always under half the rate that failed.
            rate *= max(0.5 * steepness * rate / (rise + steepness * rate), 0.01)
        self.design.set_layer(layer)
        return slack, 0.0

    def solve(self, start: tuple[np.ndarray, np.ndarray] | None, max_iter: int, tol: float) -> Solution:
        """The best output weights for the layer as it is, from `start`: earlier weights and their slack now."""
        parts = [
            fit_output(
                self.design,
                np.ascontiguousarray(self.targets[:, column]),
                self.cost,
                self.ridge,
                self.knee,
                start=None if start is None else (start[0][:, column], start[1][:, column]),
                max_iter=max_iter,
                tol=tol,
            )
            for column in range(self.targets.shape[1])
        ]
        return Solution(
            np.column_stack([part.weights for part in parts]),
            np.column_stack([part.slack for part in parts]),
            sum(part.iterations for part in parts),
            all(part.converged for part in parts),
        )
