"""The explicit MLP of Shao and Japkowicz."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from auvdetect.errors import InputError
from auvdetect.learn._inputs import check_choice, check_count, check_number
from auvdetect.learn._layer import LayerProblem
from auvdetect.learn._network import Design, LayerInputs, SigmoidNetwork


class ExplicitMLPClassifier(SigmoidNetwork):
    """A wide sigmoid feature map under a maximum-margin output with a one-sided Huber loss.

    Each layer starts at random. Its output weights are solved by IRLS, then `n_cycles` times the layer takes one
    backpropagation step and the output weights are solved again. Stacked layers are trained one at a time, and no
    gradient crosses between them. More than two classes share the layers, with one output each against the rest.

    Parameters
    ----------
    hidden_layer_sizes : units of each layer.
    alpha : ridge on the output weights, the paper's lambda 1. The loss is a sum over rows, not a mean.
    weight_decay : ridge on a layer's weights and biases, lambda 2.
    learning_rate : length of a backpropagation step, eta.
    init_scale : a layer starts uniform in [-s, s].
    huber_threshold : the slack u at which the loss turns from quadratic to linear.
    n_cycles : backpropagation steps for each layer; 0 leaves the layers random.
    backtrack : shorten a step that leaves the objective higher. False takes every step in full, as the paper does.
    class_weight : "balanced" gives each class the same total weight, `sample_weight` included; or a dict, or None.
    passthrough : scaled inputs that also go straight to the output: True for all, or a list of column indices.
    passthrough_alpha : ridge on their weights; None means `alpha`.
    fit_intercept : add an unpenalised constant to the output. The paper has none.
    scale_inputs : map each column's training range to [-1, 1]. False takes the inputs as they are.
    max_iter, tol : an IRLS solve ends when a step promises less than `tol` of the objective, or warns at `max_iter`.
    cache_mb : most memory for keeping layer outputs between passes. The rest are recomputed; results are the same.
    random_state : seed of the layers.

    Attributes
    ----------
    input_scale_, input_offset_ : z = x * input_scale_ + input_offset_.
    coefs_, intercepts_ : for each layer, h = sigmoid(h @ coef + intercept), from h = z.
    output_coef_, passthrough_coef_, output_intercept_ : score = h @ output_coef_ + z @ passthrough_coef_ +
        output_intercept_. With more than two classes each has a last axis of classes.
    active_fraction_ : share of the training rows, by `sample_weight`, inside the margin: the paper's "sparsity".
    loss_curve_ : the last layer's objective at the start and after each cycle.
    n_iter_ : IRLS iterations in all.
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (200,),
        alpha: float = 1.0,
        weight_decay: float = 0.5,
        learning_rate: float = 2.0**-7,
        *,
        init_scale: float = 1.0,
        huber_threshold: float = 1.0,
        n_cycles: int = 5,
        backtrack: bool = True,
        class_weight: str | dict[Any, float] | None = "balanced",
        passthrough: bool | Sequence[int] = False,
        passthrough_alpha: float | None = None,
        fit_intercept: bool = False,
        scale_inputs: bool = True,
        max_iter: int = 200,
        tol: float = 1e-10,
        cache_mb: float = 32.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.alpha = alpha
        self.weight_decay = weight_decay
        self.learning_rate = learning_rate
        self.init_scale = init_scale
        self.huber_threshold = huber_threshold
        self.n_cycles = n_cycles
        self.backtrack = backtrack
        self.class_weight = class_weight
        self.passthrough = passthrough
        self.passthrough_alpha = passthrough_alpha
        self.fit_intercept = fit_intercept
        self.scale_inputs = scale_inputs
        self.max_iter = max_iter
        self.tol = tol
        self.cache_mb = cache_mb
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train. A row of weight 2 counts as two rows, and one of weight 0 as none."""
        widths = self._check_parameters()
        source, targets, cost, weight = self._prepare(X, y, sample_weight)
        random = check_random_state(self.random_state)
        layers: list[np.ndarray] = []
        self.n_iter_ = 0
        for units in widths:
            fan_in = layers[-1].shape[1] if layers else self.n_features_in_
            layer = random.uniform(-self.init_scale, self.init_scale, (fan_in + 1, units))
            ridge = self._ridge(source, units)
            # The cache is shared so that it holds the same rows of a layer's inputs and of its outputs.
            bytes_a_column = self.cache_mb * 2**20 / (fan_in + len(ridge))
            design = Design(LayerInputs(source, layers, bytes_a_column * fan_in), layer, bytes_a_column * len(ridge))
            problem = LayerProblem(
                design, targets, cost, ridge, self.weight_decay, self.huber_threshold, self.max_iter, self.tol
            )
            solution, self.loss_curve_ = problem.train(self.learning_rate, self.n_cycles, self.backtrack)
            self.n_iter_ += problem.iterations
            layers.append(design.layer)
            del design, problem  # or their cache would live on beside the next layer's

        if not solution.converged:
            message = f"IRLS stopped at max_iter={self.max_iter} short of the optimum; raise max_iter or alpha"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._store(source, layers, solution.weights)
        self.active_fraction_ = float(np.average((solution.slack > 0).any(axis=1), weights=weight))
        return self

    def _check_parameters(self) -> list[int]:
        """Gives the layers' widths."""
        for name in ("init_scale", "huber_threshold"):
            check_number(name, getattr(self, name))
        for name in ("weight_decay", "learning_rate", "tol", "cache_mb"):
            check_number(name, getattr(self, name), zero=True)
        check_choice("backtrack", self.backtrack, (True, False))
        check_count("n_cycles", self.n_cycles, 0)
        check_count("max_iter", self.max_iter)
        widths = [check_count("hidden_layer_sizes", units) for units in np.ravel(self.hidden_layer_sizes).tolist()]
        if not widths:
            raise InputError("hidden_layer_sizes must name at least one layer")
        return widths
