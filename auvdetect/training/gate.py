"""The first test, which spares most candidates the CNN. It learns to tell which ones the full score will rank high."""

import numpy as np

from auvdetect import learn
from auvdetect.model import LATEST
from auvdetect.model.weights import Gate
from auvdetect.records import Array
from auvdetect.training.examples import FEATURES, Examples

UNITS, RIDGE, INIT_SCALE, CYCLES = 32, 0.2, 0.3, 15
# A candidate matters if its full score is no farther than this under the threshold.
MATTERS_BELOW = 0.4
# The share of those that must pass, in each source of examples.
PASSED = 0.97
# A candidate that is spared scores at least this far under the threshold.
SPARED_BELOW = 0.8


def gate_scores(gate: Gate, features: Array) -> Array:
    """The gate's (N,) scores for (N, FEATURES) candidates."""
    inputs = features[:, [FEATURES.index(name) for name in gate.features]]
    return (0.5 + 0.5 * np.tanh(0.5 * (inputs @ gate.weights + gate.bias))) @ gate.output + gate.intercept


def fit_gate(
    sources: list[Examples], scores: list[Array], names: tuple[str, ...], threshold: float, seed: int
) -> Gate | None:
    """`scores` are each source's full scores. Gives None if there is nothing to spare, or nothing that matters."""
    names = tuple(name for name in names if name not in LATEST.cnn_features)
    values = np.concatenate([source.features[:, [FEATURES.index(name) for name in names]] for source in sources])
    source_of = np.repeat(np.arange(len(sources)), [len(own) for own in scores])
    matters = np.concatenate(scores) >= threshold - MATTERS_BELOW
    if matters.all() or not matters.any():
        return None
    # Every source, and each class in it, weighs the same.
    kinds = 2 * source_of + matters
    weights = 100 / np.maximum(np.bincount(kinds), 50)[kinds]
    centre, spread = values.mean(axis=0), values.std(axis=0) + 0.02
    network = learn.ExplicitMLPClassifier(
        UNITS,
        RIDGE,
        n_cycles=CYCLES,
        init_scale=INIT_SCALE,
        class_weight=None,
        fit_intercept=True,
        scale_inputs=False,
        tol=1e-5,
    )
    network.set_params(random_state=seed).fit((values - centre) / spread, matters, sample_weight=weights)
    fitted = network.decision_function((values - centre) / spread)
    cut = min(np.quantile(fitted[matters & (source_of == i)], 1 - PASSED) for i in np.unique(source_of[matters]))
    layer, level = network.coefs_[0] / spread[:, None], threshold - SPARED_BELOW
    return Gate(
        features=names,
        weights=layer.astype(np.float32),
        bias=(network.intercepts_[0] - centre @ layer).astype(np.float32),
        output=network.output_coef_.astype(np.float32),
        intercept=float(np.float32(network.output_intercept_ + level - cut)),
        level=level,
    )
