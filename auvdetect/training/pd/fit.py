"""The fit itself: the likelihood that each planted mine reaches each of several thresholds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from auvdetect.model.pd import HIDDEN, OUTPUTS, RANKS, Predictor
from auvdetect.records import Array
from auvdetect.training.pd.samples import PlantedMines

# The thresholds that are fitted, as ranks among the planted scores. The lowest stands for "any candidate".
FITTED_RANKS = np.array([-6.0, -4.2, -3.0, -2.4, -1.8, -1.2, -0.6, 0.0, 0.6, 1.2, 2.4, 3.6], np.float32)
# The model's own threshold is fitted too, with this share of the weight.
USUAL_WEIGHT = 0.6
# Against the summed loss, so that it weighs more the fewer the mines. It was the best of 3, 8 and 20 on
# simulated lines held out of the fit.
RIDGE = 8.0
ITERATIONS = 300


def fit(samples: PlantedMines, usual_threshold: float) -> Predictor:
    """The fit is closest at `usual_threshold`."""
    x, seen = samples.conditions, samples.scores[np.isfinite(samples.scores)]
    scores = np.quantile(seen, expit(RANKS)).astype(np.float32)
    bounds = np.quantile(x, (0.001, 0.999), axis=0).astype(np.float32)
    centre, spread = x.mean(axis=0), x.std(axis=0) + 0.02
    inputs = np.column_stack([(np.clip(x, *bounds) - centre) / spread, np.ones(len(x))]).astype(np.float32)
    ranks = np.append(FITTED_RANKS, np.interp(usual_threshold, scores, RANKS)).astype(np.float32)
    thresholds = np.interp(ranks, RANKS, scores)
    weights = np.append(np.full(len(FITTED_RANKS), (1 - USUAL_WEIGHT) / len(FITTED_RANKS)), USUAL_WEIGHT)
    found = samples.scores[:, None] >= thresholds
    # Where the seabed is reported anyway, a detection says nothing about the mine.
    counts = (samples.before[:, None] < thresholds) * weights

    # The hidden layer is fitted on standard scores and stored for the conditions as they are.
    standardise = np.diag(np.append(1 / spread, 1))
    standardise[:-1, -1] = -centre / spread
    hidden = np.random.default_rng(0).normal(0, 0.25, (inputs.shape[1], HIDDEN))
    output = np.zeros((OUTPUTS, HIDDEN + 1))
    output[0, -1] = 4.0
    loss = _Loss(inputs, ranks, found, counts.astype(np.float32), hidden, output)
    best = minimize(
        loss, np.zeros(hidden.size + output.size), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    hidden, output = loss.layers(best.x)
    return Predictor(bounds, (standardise.T @ hidden).astype(np.float32), output, scores, len(samples))


class _Loss:
    """Cross-entropy and its gradient, for a step away from the starting layers."""

    def __init__(self, inputs: Array, ranks: Array, found: Array, counts: Array, hidden: Array, output: Array) -> None:
        self._inputs, self._ranks, self._found, self._counts = inputs, ranks, found, counts
        self._hidden, self._output = hidden, output

    def layers(self, step: Array) -> tuple[Array, Array]:
        hidden, output = np.split(step, [self._hidden.size])
        return (
            (self._hidden + hidden.reshape(self._hidden.shape)).astype(np.float32),
            (self._output + output.reshape(self._output.shape)).astype(np.float32),
        )

    def __call__(self, step: Array) -> tuple[float, Array]:
        hidden, output = self.layers(step)
        sums = self._inputs @ hidden
        shrink = 1 / (1 + abs(sums))
        units = np.column_stack([sums * shrink, np.ones(len(sums), np.float32)])
        candidate, location, scale = (output @ units.T)[:, :, None]
        stretched = np.exp(np.minimum(scale, 5)) * self._ranks
        raised, enough = expit(candidate), expit(location - stretched)
        pd = np.clip(raised * enough, 1e-6, 1 - 1e-6)
        loss = -(self._counts * np.log(np.where(self._found, pd, 1 - pd))).sum(dtype=np.float64)

        by_log_pd = self._counts * np.where(self._found, -1, pd / (1 - pd))
        by_location = by_log_pd * (1 - enough)
        by_output = np.array(
            [by_log_pd.sum(1) * (1 - raised[:, 0]), by_location.sum(1), -(by_location * stretched).sum(1)]
        )
        by_hidden = self._inputs.T @ ((by_output.T @ output[:, :-1]) * shrink**2)
        gradient = np.append(by_hidden, by_output @ units)
        return float(loss + RIDGE / 2 * step @ step), gradient + RIDGE * step
