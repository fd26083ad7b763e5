import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from auvdetect.errors import InputError
from auvdetect.learn import DBMKELMClassifier, DBMKELMRegressor, _base_kernels, _stages
from auvdetect.learn._kernel_machine import Training
from auvdetect.learn.dbmk_elm import deal_folds
from tests.learn import naive


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small data span several blocks of rows and several batches of C2."""
    monkeypatch.setattr(_base_kernels, "BLOCK_VALUES", 1)
    monkeypatch.setattr(_stages, "SEARCH_BYTES", 50_000)


@pytest.mark.parametrize("target", ["similarity", "distance"])
def test_classification_equals_the_plain_formulas(small_blocks, target):
    (X, y), new = naive.blobs(70, classes=3), naive.blobs(40, seed=1)[0]
    model = DBMKELMClassifier(4.0, 0.01, target=target).fit(X, y)
    Z, distance = naive.to_unit_range(X), (y[:, None] != y) * 1.0
    kernels = naive.paper_kernels(Z, Z)
    mu = naive.pair_regression(kernels, 1 - 2 * distance if target == "similarity" else distance, 0.01)
    np.testing.assert_allclose(model.kernel_weights_, mu, atol=1e-9)
    assert np.linalg.eigvalsh(kernels @ mu).min() < -0.1, (
        "the learned kernel must be indefinite to try the signed ridge"
    )
    dual = naive.signed_ridge(kernels @ mu, 2 * np.eye(3)[y] - 1, 4.0)
    expected = naive.paper_kernels(naive.to_unit_range(new, X), Z) @ mu @ dual
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-6)
    assert [model.kernel_names_[i] for i in (0, 19, 22)] == ["gaussian 2^-10", "gaussian 2^9", "polynomial 3"]


def test_regression_equals_the_plain_formulas(small_blocks):
    X, y = naive.wave()
    model = DBMKELMRegressor(64.0, 0.01).fit(X, y)
    kernels = naive.paper_kernels(naive.to_unit_range(X), naive.to_unit_range(X))
    K = kernels @ naive.pair_regression(kernels, 1 - 2 * np.abs(y[:, None] - y) / np.ptp(y), 0.01)
    np.testing.assert_allclose(model.predict(X), K @ naive.signed_ridge(K, y - y.mean(), 64.0) + y.mean(), atol=1e-6)


def test_an_eigenvalue_that_cancels_the_ridge_does_not_blow_up():
    rows = Training(np.arange(2), np.ones(2), np.arange(2), np.array([[-1.0], [1.0]]), classify=True)
    dual, _ = _stages.dual_path(np.diag([1.0, -0.25]), rows, np.array([4.0]))
    np.testing.assert_allclose(dual.ravel(), [-1 / 1.25, -1 / 0.5])


@pytest.mark.parametrize("classify", [False, True])
def test_the_search_equals_refitting_for_every_pair_of_constants(small_blocks, classify):
    X, y = naive.blobs(60, classes=3) if classify else naive.wave()
    X, grid = naive.to_unit_range(X), {"C1": [0.1, 10.0, 1000.0], "C2": [1e-5, 1e-3, 0.1]}
    estimator = DBMKELMClassifier if classify else DBMKELMRegressor
    model = estimator(**grid, cv=KFold(3), scale_inputs=False).fit(X, y)
    scoring = "accuracy" if classify else "neg_mean_squared_error"
    slow = GridSearchCV(estimator(scale_inputs=False), grid, cv=KFold(3), scoring=scoring).fit(X, y)
    losses = classify - slow.cv_results_["mean_test_score"].reshape(3, 3).T
    np.testing.assert_allclose(model.cv_losses_, losses, rtol=1e-6)
    assert losses[grid["C2"].index(model.C2_), grid["C1"].index(model.C1_)] == pytest.approx(losses.min())
    refit = estimator(model.C1_, model.C2_, scale_inputs=False).fit(X, y)
    np.testing.assert_allclose(model.dual_coef_, refit.dual_coef_)
    assert refit.cv_losses_ is None


def test_squared_error_breaks_ties_of_error_rate():
    losses = np.array([[[0.2, 0.1], [0.1, 0.9]], [[0.1, 0.5], [0.1, 0.7]]])
    assert _stages.best_cell(losses) == (1, 0)


def test_folds_partition_the_rows_and_spread_each_class():
    labels = np.repeat([0, 1, 2], [20, 3, 1])
    rows = Training(np.arange(24), np.ones(24), labels, labels[:, None], classify=True)
    folds = deal_folds(rows, 3, np.random.RandomState(0))
    assert sorted(np.concatenate([test.index for _, test in folds])) == list(range(24))
    for train, test in folds:
        assert sorted([*train.index, *test.index]) == list(range(24))
        assert np.sum(test.labels == 1) == 1


def test_given_splits_number_the_callers_rows_even_when_some_are_dropped():
    X, y = naive.wave()
    kept = np.arange(60) >= 15
    whole = DBMKELMRegressor(C2=0.01, cv=[(np.arange(40), np.arange(40, 60))]).fit(X, y, kept * 1.0)
    part = DBMKELMRegressor(C2=0.01, cv=[(np.arange(25), np.arange(25, 45))]).fit(X[kept], y[kept])
    np.testing.assert_allclose(whole.cv_losses_, part.cv_losses_)


def test_a_group_of_noise_gets_less_weight_than_a_group_of_signal():
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = random.normal(size=(200, 6)) + np.outer(y, [0, 0, 0, 2, 2, 2])
    model = DBMKELMClassifier(C2=1.0, groups=[[0, 1, 2], slice(3, 6)]).fit(X[:120], y[:120])
    assert model.kernel_names_ == ["group 0 gaussian", "group 1 gaussian"]
    assert model.kernel_weights_[1] > 1 > 0 > model.kernel_weights_[0]
    assert model.score(X[120:], y[120:]) > 0.9


def test_groups_equal_their_precomputed_kernels_as_an_array_or_a_list():
    X, y = naive.blobs()
    Z, groups = naive.to_unit_range(X), [[0, 3], [1], [1, 2]]
    distances = [cdist(Z[:, group], Z[:, group], "sqeuclidean") for group in groups]
    gaussians = [np.exp(-distance / distance.mean()) for distance in distances]
    paper = np.dstack([naive.paper_kernels(Z[:, group], Z[:, group]) for group in groups])
    for kernel, given in (("auto", gaussians), ("gaussian", np.dstack(gaussians)), ("paper", paper)):
        direct = DBMKELMClassifier(C2=0.01, kernel=kernel, groups=groups).fit(X, y)
        model = DBMKELMClassifier(C2=0.01, kernel="precomputed").fit(given, y)
        np.testing.assert_allclose(model.kernel_weights_, direct.kernel_weights_, atol=1e-9)
        np.testing.assert_allclose(model.decision_function(given), direct.decision_function(X), atol=1e-6)


def test_precomputed_kernels_can_be_cross_validated():
    X, y = naive.wave()
    direct = cross_val_score(DBMKELMRegressor(8.0, 0.01, scale_inputs=False), X, y)
    given = cross_val_score(DBMKELMRegressor(8.0, 0.01, kernel="precomputed"), naive.paper_kernels(X, X), y)
    np.testing.assert_allclose(given, direct, atol=1e-6)


def test_precomputed_kernels_of_the_wrong_shape_are_refused():
    X, y = naive.wave(20)
    kernels, model = naive.paper_kernels(X, X), DBMKELMRegressor(1.0, 1.0, kernel="precomputed")
    with pytest.raises(InputError, match="a column for each training row"):
        model.fit(kernels[:, :19], y)
    with pytest.raises(InputError, match=r"\(rows, training rows, kernels\)"):
        model.fit(np.moveaxis(kernels, 2, 0), y)
    with pytest.raises(InputError, match=r"\(rows, training rows, 23\)"):
        model.fit(kernels, y).predict(kernels[:, :, :5])
    with pytest.raises(InputError, match="groups"):
        model.set_params(groups=[[0]]).fit(kernels, y)


@pytest.mark.parametrize("rows", [2, 3])
def test_the_fewest_rows_can_be_searched(rows):
    X, y = naive.wave(rows)
    assert np.ptp(DBMKELMRegressor().fit(X, y).predict(X)) <= 1.5 * np.ptp(y)


def test_a_constant_target_is_predicted():
    X, _ = naive.wave(12)
    np.testing.assert_allclose(DBMKELMRegressor().fit(X, np.full(12, 3.5)).predict(X + 1), 3.5)


def test_the_base_kernels_are_never_held_whole():
    X, y = naive.wave(700)
    tracemalloc.start()
    try:
        DBMKELMRegressor(1.0, 1.0).fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 23 * 700**2 * 8 / 3
