"""Training of one hidden layer: backpropagation steps that alternate with IRLS."""

from dataclasses import dataclass

import numpy as np

from auvdetect.errors import InputError
from auvdetect.learn._huber import Solution, fit_output, huber_loss
from auvdetect.learn._network import Design, row_blocks

MAX_BACKTRACKS = 12
# Old output weights that raise J by this factor are a worse start for IRLS than none.
STALE_RISE = 3.0


@dataclass
class LayerProblem:
    """J = sum cost E(xi) + sum ridge w^2 / 2 + decay |A|^2 / 2, for layer A and a column of w for each of `targets`."""

    design: Design
    targets: np.ndarray
    cost: np.ndarray
    ridge: np.ndarray
    decay: float
    knee: float
    max_iter: int = 200
    tol: float = 1e-10
    iterations: int = 0  # of IRLS, so far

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

    def train(self, rate: float, cycles: int, backtrack: bool) -> tuple[Solution, list[float]]:
        """Train the design's layer in place. Gives its output weights, and J at the start and after each cycle."""
        solution = self.solve()
        curve = [self.objective(solution.weights, solution.slack)]
        step = rate
        for _ in range(cycles if rate else 0):
            solution, step = self._cycle(solution, curve[-1], step, backtrack)
            if not step:
                break
            curve.append(self.objective(solution.weights, solution.slack))
            step = min(rate, 2 * step)
        return solution, curve

    def _cycle(self, solution: Solution, before: float, step: float, backtrack: bool) -> tuple[Solution, float]:
        """Step down the gradient and solve again. Gives the step that was taken, which is 0 if none lowers J.

        A step is judged after the solve. With the old output weights J rises on steps that turn out well.
        """
        layer, gradient = self.design.layer, self.gradient(solution.weights, solution.slack)
        steepness = float((gradient**2).sum())
        for _ in range(MAX_BACKTRACKS):
            with np.errstate(over="ignore", invalid="ignore"):
                self.design.set_layer(layer - step * gradient)
                slack = self.slack(solution.weights)
                stale = self.objective(solution.weights, slack)
            if not np.isfinite(stale):
                raise InputError("the layer's weights overflowed: lower learning_rate, or scale the inputs")
            # The decay term bounds J from below, which rules out a wild step without a solve.
            rise = self.decay * (self.design.layer**2).sum() / 2 - before
            if rise <= 0 or not backtrack:
                moved = self.solve((solution.weights, slack) if stale < STALE_RISE * before else None)
                rise = self.objective(moved.weights, moved.slack) - before
                if rise <= 0 or not backtrack:
                    return moved, step
            # The minimum of the parabola through what is known; always under half the step that failed.
            step *= max(0.5 * steepness * step / (rise + steepness * step), 0.01)
        self.design.set_layer(layer)
        return solution, 0.0

    def solve(self, start: tuple[np.ndarray, np.ndarray] | None = None) -> Solution:
        """The best output weights for the layer as it is, from `start`: earlier weights and their slack now."""
        parts = [
            fit_output(
                self.design,
                np.ascontiguousarray(self.targets[:, column]),
                self.cost,
                self.ridge,
                self.knee,
                start=None if start is None else (start[0][:, column], start[1][:, column]),
                max_iter=self.max_iter,
                tol=self.tol,
            )
            for column in range(self.targets.shape[1])
        ]
        weights, slack, iterations, converged = zip(*parts, strict=True)
        self.iterations += sum(iterations)
        return Solution(np.column_stack(weights), np.column_stack(slack), sum(iterations), all(converged))
