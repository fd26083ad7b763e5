"""What every estimator owes to scikit-learn and to its caller."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from auvdetect import learn
from auvdetect.errors import InputError
from tests.learn.naive import blobs

ESTIMATORS = [getattr(learn, name)() for name in learn.__all__]
VARIANTS = [
    learn.ExplicitMLPClassifier((20, 30), passthrough=True, fit_intercept=True),
    learn.KernelELMRegressor(kernel="precomputed"),
    learn.DBMKELMRegressor(C2=1, kernel="precomputed"),
    learn.DBMKELMClassifier(C1=1, C2=1, kernel="gaussian"),
]


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS + VARIANTS, ids=lambda estimator: " ".join(repr(estimator).split()))
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    pytest.importorskip("pandas")
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


BAD_VALUES = {
    "hidden_layer_sizes": [(), (0,), (2.5,), "wide", None],
    "n_hidden": [0, 2.5],
    "alpha": [0, -1, np.nan, np.inf, "1", None],
    "weight_decay": [-1],
    "learning_rate": [-1, np.nan],
    "init_scale": [0],
    "huber_threshold": [0],
    "n_cycles": [-1, 1.5],
    "max_iter": [0],
    "tol": [-1],
    "cache_mb": [-1],
    "backtrack": ["no"],
    "fit_intercept": [None],
    "scale_inputs": ["no"],
    "center_targets": ["no"],
    "class_weight": ["even", {0: -1, 1: 1}, 3],
    "passthrough": [[4], [-1], [0, 0], [0.5], [True, False, True, False], "all", None],
    "passthrough_alpha": [0],
    "C": [0, np.inf],
    "C1": [0, [], [1, -1], "auto"],
    "C2": [0],
    "gamma": [0, "scale"],
    "degree": [0],
    "coef0": [-1],
    "kernel": ["cubic", None],
    "groups": [[], [[]], [[4]], [0, 1], 3, "ab"],
    "target": ["d"],
    "cv": [1],
    "max_rows": [0, 0.5],
}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_bad_parameter_is_refused_by_name(estimator):
    for name in estimator.get_params().keys() - {"random_state"}:
        for value in BAD_VALUES[name]:
            with pytest.raises(InputError, match=name):
                clone(estimator).set_params(**{name: value}).fit(*blobs(20))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_bad_sample_weights_are_refused(estimator):
    X, y = blobs(20)
    for weight in (np.full(20, -1.0), np.full(20, np.nan), np.zeros(20), np.ones(19)):
        with pytest.raises(ValueError, match="sample_weight"):
            clone(estimator).fit(X, y, sample_weight=weight)
    if is_classifier(estimator):
        with pytest.raises(InputError, match="two classes"):
            clone(estimator).fit(X, y, sample_weight=y)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_units_and_constant_columns_do_not_matter_once_inputs_are_scaled(estimator):
    X, y = blobs(40)
    X[:, 3] = 0
    other = X * [1e-200, 1e200, 1, 1] + [0, 0, 1e3, 0.1]
    other[::2, 3] = np.nextafter(0.1, 1)
    model = clone(estimator).set_params(scale_inputs=True, random_state=0)
    method = "decision_function" if is_classifier(model) else "predict"
    plain, converted = (getattr(model.fit(rows, y), method)(rows) for rows in (X, other))
    assert np.ptp(plain) > 0.1
    np.testing.assert_allclose(converted, plain, atol=1e-6)
