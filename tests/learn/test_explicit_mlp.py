import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from auvdetect.learn import ELMClassifier, ExplicitMLPClassifier
from auvdetect.learn._layer import LayerProblem
from auvdetect.learn._network import Design, LayerInputs, ScaledRows
from tests.learn import naive


def scipy_minimum(H, t, c, ridge, u):
    def gradient(w, *_):
        return ridge * w - H.T @ (c * t * np.clip(1 - t * (H @ w), 0, u))

    start, arguments = np.zeros(H.shape[1]), (H, t, c, ridge, u)
    return minimize(naive.output_objective, start, arguments, "BFGS", gradient, options={"gtol": 1e-9})


@pytest.mark.parametrize(("outputs", "stacked"), [(1, False), (3, False), (1, True)])
def test_gradient_matches_finite_differences(outputs, stacked):
    random = np.random.default_rng(0)
    X, cost = random.normal(size=(1100, 3)), random.uniform(0.1, 3, 1100)
    targets = random.choice([-1.0, 1.0], (1100, outputs))
    frozen = [random.normal(size=(4, 3))] * stacked
    layer, weights = random.normal(size=(4, 5)), random.normal(size=(7, outputs))
    weights[5] = 2  # the passed input spreads the slack over every piece of the loss
    inputs = LayerInputs(ScaledRows(X, np.ones(3), np.zeros(3), np.array([1]), True), frozen)
    problem = LayerProblem(Design(inputs, layer), targets, cost, np.full(7, 0.3), decay=0.5, knee=0.8)

    def objective(A):
        H = np.column_stack([naive.hidden(naive.hidden(X, frozen[0]) if stacked else X, A), X[:, 1], np.ones(len(X))])
        parts = [naive.output_objective(w, H, t, cost, 0.3, 0.8) for w, t in zip(weights.T, targets.T, strict=True)]
        return sum(parts) + 0.5 * np.sum(A**2) / 2

    slack = problem.slack(weights)
    assert np.histogram(slack, [-np.inf, 0, 0.8, np.inf])[0].min() > 20, "every piece of the loss must be tried"
    assert problem.objective(weights, slack) == pytest.approx(objective(layer))
    nudges = 1e-6 * np.eye(layer.size).reshape(-1, *layer.shape)
    differences = [(objective(layer + nudge) - objective(layer - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(problem.gradient(weights, slack).ravel(), differences, rtol=1e-5, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("alpha", [2.0**-16, 2.0**-6, 16.0])
@pytest.mark.parametrize("u", [0.05, 1.0, 10.0])
@pytest.mark.parametrize("seed", [0, 1])
def test_irls_reaches_the_optimum_that_scipy_finds(alpha, u, seed):
    X, y = naive.blobs(150, seed=seed)
    model = ExplicitMLPClassifier(15, alpha, huber_threshold=u, random_state=seed).fit(X, y)
    arguments = (model.transform(X), 2.0 * y - 1, naive.balanced(y), alpha, u)
    assert naive.output_objective(model.output_coef_, *arguments) == pytest.approx(scipy_minimum(*arguments).fun, 1e-7)


def test_passed_inputs_and_intercept_have_their_own_ridges():
    X, y = naive.blobs(150)
    options = {"passthrough": [3, 1], "passthrough_alpha": 0.01, "fit_intercept": True, "scale_inputs": False}
    model = ExplicitMLPClassifier(10, 5.0, random_state=0, **options).fit(X, y)
    H = np.column_stack([model.transform(X), X[:, [1, 3]], np.ones(len(X))])
    best = scipy_minimum(H, 2.0 * y - 1, naive.balanced(y), np.array([5.0] * 10 + [0.01, 0.01, 0]), 1.0).x
    np.testing.assert_allclose(model.passthrough_coef_, [0, best[10], 0, best[11]], atol=1e-5)
    assert model.output_intercept_ == pytest.approx(best[12], abs=1e-5)
    np.testing.assert_allclose(model.decision_function(X), H @ best, atol=1e-5)


@pytest.mark.parametrize("widths", [(12,), (6, 9, 12)])
def test_training_equals_the_papers_algorithm_layer_by_layer(widths):
    X, y = naive.blobs()
    options = {"init_scale": 0.7, "huber_threshold": 0.9, "n_cycles": 2, "backtrack": False, "tol": 0}
    model = ExplicitMLPClassifier(widths, 0.5, 0.3, 0.05, random_state=5, **options).fit(X, y)
    random, Z, t = np.random.RandomState(5), naive.to_unit_range(X), 2.0 * y - 1
    for units, coef, intercept in zip(widths, model.coefs_, model.intercepts_, strict=True):
        start = random.uniform(-0.7, 0.7, (Z.shape[1] + 1, units))
        layer, w = naive.train_layer(Z, t, naive.balanced(y), start, 0.5, 0.3, 0.05, 0.9, cycles=2)
        np.testing.assert_allclose(np.vstack([coef, intercept]), layer, atol=1e-7)
        Z = naive.hidden(Z, layer)
    np.testing.assert_allclose(model.transform(X), Z, atol=1e-7)
    np.testing.assert_allclose(model.decision_function(X), Z @ w, atol=1e-6)
    assert model.active_fraction_ == pytest.approx(np.mean(t * (Z @ w) < 1))


def test_backtracking_keeps_the_objective_falling_where_the_full_step_raises_it():
    X, y = naive.blobs(300)
    model = ExplicitMLPClassifier(20, 0.01, learning_rate=8.0, n_cycles=6, random_state=0)
    assert (np.diff(model.fit(X, y).loss_curve_) < 0).all()
    assert (np.diff(model.set_params(backtrack=False).fit(X, y).loss_curve_) > 0).any()


def test_backtracking_leaves_alone_a_step_that_pays_only_after_the_next_solve():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    y = np.sum(X**2, axis=1) > 5.3
    model = ExplicitMLPClassifier(50, 0.01, learning_rate=2.0**-7, random_state=0)
    guarded = model.fit(X, y).loss_curve_
    assert guarded == model.set_params(backtrack=False).fit(X, y).loss_curve_
    assert guarded[-1] < 0.8 * guarded[0]


def test_a_diverging_step_is_refused_rather_than_giving_nan():
    model = ExplicitMLPClassifier(5, learning_rate=1e200, backtrack=False, random_state=0)
    with pytest.raises(ValueError, match="learning_rate"):
        model.fit(*naive.blobs())


def test_the_iteration_cap_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        ExplicitMLPClassifier(30, 1e-4, max_iter=1, random_state=0).fit(*naive.blobs())


def test_learns_a_curved_boundary_from_few_active_rows():
    X, y = make_circles(600, noise=0.08, factor=0.4, random_state=0)
    model = ExplicitMLPClassifier(alpha=2.0**-8, random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.98
    assert 0 < model.active_fraction_ < 0.3


def test_each_of_several_classes_is_optimal_against_the_rest_on_the_shared_layer():
    X, y = naive.blobs(150, classes=3)
    names = np.array(["mine", "rock", "sand"])
    model = ExplicitMLPClassifier(10, random_state=0).fit(X, names[y])
    for number, weights in enumerate(model.output_coef_.T):
        best = scipy_minimum(model.transform(X), np.where(y == number, 1.0, -1.0), naive.balanced(y), 1.0, 1.0)
        np.testing.assert_allclose(weights, best.x, atol=1e-4)
    assert list(model.predict(X)) == list(names[model.decision_function(X).argmax(axis=1)])


def test_class_weights_multiply_sample_weights():
    X, y = naive.blobs()
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    by_class = ExplicitMLPClassifier(10, class_weight={1: 4}, random_state=0).fit(X, y, weight)
    by_row = ExplicitMLPClassifier(10, class_weight=None, random_state=0).fit(X, y, weight * (1 + 3 * y))
    np.testing.assert_allclose(by_class.output_coef_, by_row.output_coef_)


@pytest.mark.parametrize("cache_mb", [0, 0.2])
def test_results_do_not_depend_on_the_cache(cache_mb):
    X, y = naive.blobs(1500)
    model = ExplicitMLPClassifier((8, 20), passthrough=True, random_state=0)
    whole = model.fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.set_params(cache_mb=cache_mb).fit(X, y).decision_function(X), whole, atol=1e-8)


@pytest.mark.parametrize(
    "model", [ExplicitMLPClassifier((100, 100), n_cycles=1, cache_mb=1), ELMClassifier(100)], ids=["stacked", "elm"]
)
def test_memory_does_not_grow_as_rows_times_units(model):
    X, y = naive.blobs(40_000)
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(X) * 100 * 8 / 3


@pytest.mark.parametrize("model", [ExplicitMLPClassifier((7, 9)), ELMClassifier(9)], ids=["stacked", "elm"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_public_arrays_are_the_whole_model(model, classes):
    X, y = naive.blobs(classes=classes)
    model.set_params(passthrough=[2], fit_intercept=True, random_state=0).fit(X, y)
    h = z = X * model.input_scale_ + model.input_offset_
    for coef, intercept in zip(model.coefs_, model.intercepts_, strict=True):
        h = expit(h @ coef + intercept)
    scores = h @ model.output_coef_ + z @ model.passthrough_coef_ + model.output_intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-10)
    assert len(model.get_feature_names_out()) == 9


@pytest.mark.parametrize("classes", [2, 4])
def test_elm_is_weighted_ridge_regression_on_its_random_layer(classes):
    X, y = naive.blobs(1300, classes=classes)
    model = ELMClassifier(25, 0.1, fit_intercept=True, random_state=0).fit(X, y)
    targets = 2.0 * y - 1 if classes == 2 else 2 * np.eye(classes)[y] - 1
    H = naive.hidden(naive.to_unit_range(X), np.random.RandomState(0).uniform(-1, 1, (5, 25)))
    ridge = Ridge(0.1).fit(H, targets, naive.balanced(y))
    np.testing.assert_allclose(model.decision_function(X), ridge.predict(H), atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [ExplicitMLPClassifier, ELMClassifier])
def test_a_ridge_below_rounding_error_still_fits(estimator):
    X, y = naive.blobs(30)
    assert estimator(200, 1e-30, random_state=0).fit(X, y).score(X, y) == 1
