"""The benchmark commands run, and their statistics are right."""

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from auvdetect.learn.dbmk_elm import C1_GRID, deal_folds
from benchmarks.learners import dbmk, scale, sonar, uci
from benchmarks.learners.ranks import rank_methods
from tests.learn import naive


def invoke(command, *arguments):
    return CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)


def row(output, name):
    """The first number of each cell in the first table row that starts with `name`."""
    line = next(line for line in output.splitlines() if line.startswith(f"| {name} "))
    return [float(cell.split()[0]) for cell in line.split("|")[2:-1]]


def test_rank_tests_give_the_papers_statistics_from_its_table(data):
    table = uci.published_auc()
    table["wdbc"][uci.METHODS.index("single")] += 1e-6  # a tie in the table's four decimals, but not in its ranks
    ranking = rank_methods(np.array(list(table.values())))
    assert ranking.chi_square == pytest.approx(37.46, rel=0.01)
    assert ranking.q[uci.METHODS.index("stacked"), :3] == pytest.approx([3.9691, 3.9691, -0.1240], abs=1e-3)
    assert ranking.q[uci.METHODS.index("single"), :3] == pytest.approx([3.7210, 3.7210, -0.3721], abs=1e-3)


def test_nemenyis_critical_value_is_the_tabulated_one():
    ranking = rank_methods(np.arange(5.0) * np.ones((10, 1)))
    assert ranking.critical_q == pytest.approx(2.728, abs=1e-3)
    assert ranking.mean_ranks.tolist() == [5, 4, 3, 2, 1]
    assert ((ranking.pair_p_values < 0.05) == (abs(ranking.q) > 2.728)).all()


@pytest.mark.slow
def test_the_uci_command_comes_near_the_published_auc(data):
    output = invoke(uci.main, "--sets", "wine,wdbc", "--repeats", 1).stdout
    assert row(output, "wine")[3] > 0.9977 - 0.02
    assert "Friedman" in output
    assert "Table V:" in output


def test_the_scale_command_exits_with_1_where_svc_is_quick():
    result = invoke(scale.main, "--rows", 300)
    assert row(result.stdout, "explicit MLP")[2] > 0.7
    assert "MISSED fits at least 10 times faster" in result.stdout
    assert result.exit_code == 1


@pytest.mark.slow
def test_the_dbmk_command_prints_both_tasks_and_draws_the_surface(data, tmp_path):
    output = invoke(dbmk.main, "--sets", "wine,yacht", "--splits", 2, "--surface", tmp_path / "surface.png").stdout
    assert min(row(output, "wine")) > 90
    assert max(row(output, "yacht")) < 10
    assert len(np.unique(Image.open(tmp_path / "surface.png"))) > 100


def test_the_unweighted_sum_is_kernel_ridge_tuned_on_the_same_folds(data):
    problem = dbmk.load("servo")
    train, _ = next(problem.splits(1, seed=0))
    Z, y = naive.to_unit_range(problem.X[train.index]), train.labels
    place = np.zeros(len(problem.X), int)
    place[train.index] = np.arange(len(train))
    folds = [(place[a.index], place[b.index]) for a, b in deal_folds(train, 3, np.random.RandomState(0))]
    ridge = KernelRidge(kernel="precomputed")
    slow = GridSearchCV(ridge, {"alpha": 1 / C1_GRID}, cv=folds, scoring="neg_mean_squared_error")
    slow.fit(naive.paper_kernels(Z, Z).sum(axis=2), y - y.mean())
    dual = dbmk.fit_fixed_weights(problem, train, seed=0, single=False)[2]
    np.testing.assert_allclose(dual[:, 0], slow.best_estimator_.dual_coef_, atol=1e-7)


def test_delongs_error_matches_the_spread_of_auc_over_samples():
    random, is_object = np.random.default_rng(0), np.arange(300) < 40
    draws = [np.round(random.normal(is_object), 1) for _ in range(400)]
    auc, error = np.transpose([sonar.auc_with_error(is_object, scores) for scores in draws])
    assert auc[0] == pytest.approx(roc_auc_score(is_object, draws[0]))
    assert error.mean() == pytest.approx(auc.std(), rel=0.1)


@pytest.mark.slow
def test_the_sonar_command_compares_every_method_and_refuses_a_shared_survey(data, monkeypatch):
    monkeypatch.setattr(sonar, "powers", lambda *exponents: [2.0 ** exponents[len(exponents) // 2]])
    train, test = data / "gavia/2017", data / "gavia/2021"
    output = invoke(sonar.main, "--train", train, "--test", test, "--features", "full", "--max-rows", 100).stdout
    cells = {line.split("|")[1].strip(): line.split("|")[2:] for line in output.splitlines() if line.startswith("|")}
    assert cells.keys() >= {*sonar.PUBLISHED_AUC, "DBMK-ELM"}
    assert float(cells["explicit MLP"][2].split()[0]) > 0.7
    assert cells["LS-SVM"][4].strip() == "100%"
    assert "both the training and the test" in invoke(sonar.main, "--train", train, "--test", train).stderr


def test_a_missing_data_folder_or_an_unknown_set_is_a_usage_error(monkeypatch):
    monkeypatch.delenv("AUVDETECT_DATA", raising=False)
    for arguments, cause in ((["--sets", "wine"], "AUVDETECT_DATA"), (["--sets", "beer"], "'beer' is not one of")):
        result = invoke(uci.main, *arguments)
        assert result.exit_code == 2
        assert cause in result.stderr
