"""The extreme learning machine: a random sigmoid layer under a ridge regression."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from auvdetect.learn._huber import solve_ridge
from auvdetect.learn._inputs import check_count, check_number
from auvdetect.learn._network import Design, LayerInputs, SigmoidNetwork, row_blocks


class ELMClassifier(SigmoidNetwork):
    """A sigmoid layer that stays random, with output weights fitted to +1 and -1 by weighted least squares.

    Parameters
    ----------
    n_hidden : units of the layer.
    alpha : ridge on the output weights, 1 / C in the ELM literature.
    init_scale : weights and biases are uniform in [-init_scale, init_scale].

    The other parameters, and the fitted arrays, are those of `ExplicitMLPClassifier`.
    """

    def __init__(
        self,
        n_hidden: int = 200,
        alpha: float = 1.0,
        *,
        init_scale: float = 1.0,
        class_weight: str | dict[Any, float] | None = "balanced",
        passthrough: bool | Sequence[int] = False,
        passthrough_alpha: float | None = None,
        fit_intercept: bool = False,
        scale_inputs: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.init_scale = init_scale
        self.class_weight = class_weight
        self.passthrough = passthrough
        self.passthrough_alpha = passthrough_alpha
        self.fit_intercept = fit_intercept
        self.scale_inputs = scale_inputs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train in one pass. A row of weight 2 counts as two rows, and one of weight 0 as none."""
        units = check_count("n_hidden", self.n_hidden)
        spread = check_number("init_scale", self.init_scale)
        source, targets, cost, _ = self._prepare(X, y, sample_weight)
        layer = check_random_state(self.random_state).uniform(-spread, spread, (self.n_features_in_ + 1, units))
        design = Design(LayerInputs(source, []), layer)
        gram = np.zeros((design.n_columns, design.n_columns))
        right = np.zeros((design.n_columns, targets.shape[1]))
        for rows in row_blocks(design.n_rows, 1024):
            root = np.sqrt(cost[rows, None])
            block = design[rows] * root
            gram += block.T @ block
            right += block.T @ (targets[rows] * root)
        self._store(source, [layer], solve_ridge(gram, self._ridge(source, units), right))
        return self
