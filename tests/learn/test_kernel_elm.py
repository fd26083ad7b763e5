import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from auvdetect.errors import InputError
from auvdetect.learn import DBMKELMClassifier, DBMKELMRegressor, KernelELMClassifier, KernelELMRegressor
from auvdetect.learn._kernel_machine import Training, subsample
from tests.learn import naive


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
@pytest.mark.parametrize("weighted", [False, True])
def test_regression_equals_kernel_ridge(kernel, weighted):
    (X, y), new = naive.wave(), naive.wave(600, seed=1)[0]
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y)) if weighted else None
    options = {"kernel": kernel, "gamma": 0.2, "degree": 2, "coef0": 0.5}
    ours, theirs = KernelELMRegressor(8.0, **options), KernelRidge(1 / 8, **options)
    np.testing.assert_allclose(ours.fit(X, y, weight).predict(new), theirs.fit(X, y, weight).predict(new), atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_classification_equals_kernel_ridge_on_signed_targets(classes):
    X, y = naive.blobs(classes=classes)
    targets = 2.0 * y - 1 if classes == 2 else 2 * np.eye(classes)[y] - 1
    ours = KernelELMClassifier(4.0, gamma=0.1, class_weight="balanced").fit(X, y)
    theirs = KernelRidge(1 / 4, kernel="rbf", gamma=0.1).fit(X, targets, naive.balanced(y))
    np.testing.assert_allclose(ours.decision_function(X + 0.3), theirs.predict(X + 0.3), atol=1e-9)


def test_far_from_the_data_centred_targets_give_the_mean():
    X, y = naive.wave()
    assert KernelELMRegressor(center_targets=True).fit(X, y).predict(X[:1] + 1e3) == pytest.approx(y.mean())


def test_a_precomputed_kernel_gives_the_same_subsampled_model_and_is_left_unchanged():
    X, y = naive.blobs()
    K = rbf_kernel(X, gamma=0.1)
    direct = KernelELMClassifier(gamma=0.1, max_rows=40, random_state=0).fit(X, y)
    given = KernelELMClassifier(kernel="precomputed", max_rows=40, random_state=0).fit(K, y)
    np.testing.assert_allclose(given.decision_function(K), direct.decision_function(X), atol=1e-9)
    np.testing.assert_array_equal(K, rbf_kernel(X, gamma=0.1))


def test_an_indefinite_kernel_is_solved():
    X, y = naive.wave(20)
    K = rbf_kernel(X) - 3 * np.eye(20)
    model = KernelELMRegressor(2.0, "precomputed").fit(K, y)
    np.testing.assert_allclose(model.dual_coef_, np.linalg.solve(K + np.eye(20) / 2, y))


@pytest.mark.parametrize("estimator", [KernelELMClassifier, KernelELMRegressor, DBMKELMClassifier, DBMKELMRegressor])
def test_too_many_rows_are_refused_or_subsampled_on_request(estimator):
    X, y = naive.blobs(estimator.ROW_LIMIT + 1)
    with pytest.raises(InputError, match=f"at most {estimator.ROW_LIMIT:,} rows.*max_rows"):
        estimator().fit(X, y)
    first, again, other = (estimator(max_rows=50, random_state=seed).fit(X, y).support_.tolist() for seed in (1, 1, 2))
    assert len(set(first)) == 50
    assert first == again != other


def test_the_subsample_keeps_rare_classes_whole_and_every_class_its_share_of_the_cost():
    labels = np.repeat([0, 1, 2], [5000, 7, 300])
    cost = np.random.default_rng(0).uniform(0.5, 2, len(labels))
    whole = Training(np.arange(len(labels)), cost, labels, labels[:, None], classify=True)
    part = subsample(whole, 101, np.random.RandomState(0))
    assert np.bincount(part.labels).tolist() == [47, 7, 47]
    np.testing.assert_array_equal(labels[part.index], part.labels)
    np.testing.assert_allclose(np.bincount(part.labels, part.cost) / 101, np.bincount(labels, cost) / len(labels))
    with pytest.raises(InputError, match="3 classes"):
        subsample(whole, 2, np.random.RandomState(0))
