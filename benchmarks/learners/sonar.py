"""Tables II and III of Shao and Japkowicz on the detector's real candidates, trained and tested on different surveys.

Every method gets the same rows, scaled to [-1, 1], with the two classes weighted equally. Its parameters are chosen by
cross-validation over the training surveys alone.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from auvdetect.errors import InputError
from auvdetect.learn import DBMKELMClassifier, ELMClassifier, ExplicitMLPClassifier
from auvdetect.model import LATEST
from auvdetect.model.feature_sets import FEATURE_SETS
from auvdetect.training.examples import FEATURES
from auvdetect.training.recordings import collect
from auvdetect.training.scan import scanner
from auvdetect.training.table import Table, table_of
from benchmarks.learners import common
from benchmarks.learners.uci import backpropagation

TRAIN, TEST = ("2015", "2017", "2021"), ("2010", "2018")
# The paper's Table II, on its own private data.
PUBLISHED_AUC = {
    "SVM": 0.9865,
    "LS-SVM": 0.9885,
    "kernel LR": 0.9858,
    "BP": 0.9231,
    "ELM": 0.9747,
    "LR": 0.7989,
    "explicit MLP": 0.9871,
}
LANDMARKS = 300

Folds = list[tuple[np.ndarray, np.ndarray]]


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # +1 for an object, else -1


def powers(*exponents: int) -> list[float]:
    return [2.0**exponent for exponent in exponents]


def methods(names: Sequence[str], rows: int, folds: Folds, seed: int) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each method with the grid to choose from. DBMK-ELM makes its own search on the same folds."""
    gamma, C = powers(-10, -7, -4, -1, 2), powers(-9, -6, -3, 0, 3, 6)
    landmarks = Nystroem(n_components=min(LANDMARKS, rows), random_state=seed)
    kernel_lr = Pipeline([("map", landmarks), ("lr", LogisticRegression(max_iter=1000))])
    groups = [[names.index(name) for name in group] for group in LATEST.groups.values() if set(group) <= set(names)]
    dbmk = DBMKELMClassifier(groups=groups if len(groups) > 1 else None, cv=folds, max_rows=DBMKELMClassifier.ROW_LIMIT)
    explicit = ExplicitMLPClassifier(200, class_weight=None, random_state=seed)
    return {
        "SVM": (SVC(), {"C": C, "gamma": gamma}),
        "LS-SVM": (KernelRidge(kernel="rbf"), {"alpha": [1 / value for value in C], "gamma": gamma}),
        "kernel LR": (kernel_lr, {"lr__C": C, "map__gamma": gamma}),
        "BP": (backpropagation(20, seed), {"hidden_layer_sizes": [5, 20, 40]}),
        "ELM": (ELMClassifier(alpha=1e-8, class_weight=None, random_state=seed), {"n_hidden": [10, 20, 40, 80, 160]}),
        "LR": (LogisticRegression(max_iter=1000), {"C": C}),
        "explicit MLP": (explicit, {"alpha": powers(10, 7, 4, 1, -2, -5, -8), "learning_rate": powers(-10, -7, -4)}),
        "DBMK-ELM": (dbmk, {}),
    }


def fit(model: Any, X: np.ndarray, y: np.ndarray) -> Any:
    key = "lr__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
    return model.fit(X, y, **{key: compute_sample_weight("balanced", y)})


def tune(model: Any, grid: dict[str, Any], train: Rows, folds: Folds) -> dict[str, Any]:
    if not grid:
        fitted = fit(clone(model), *train)
        return {"C1": fitted.C1_, "C2": fitted.C2_}

    def summed_auc(parameters: dict[str, Any]) -> float:
        fits = ((fit(clone(model).set_params(**parameters), train.X[a], train.y[a]), b) for a, b in folds)
        return sum(roc_auc_score(train.y[b], common.scores_of(fitted, train.X[b])) for fitted, b in fits)

    return max(ParameterGrid(grid), key=summed_auc)


def sparsity(model: Any, rows: int) -> str:
    """The share of training rows that the solution rests on, as the paper counts it."""
    if isinstance(model, ExplicitMLPClassifier):
        return f"{model.active_fraction_:.0%}"
    if isinstance(model, Pipeline):
        return f"{len(model['map'].components_) / rows:.0%}"
    return f"{np.size(model.dual_coef_) / rows:.0%}" if hasattr(model, "dual_coef_") else ""


def auc_with_error(is_object: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """AUC and DeLong's standard error."""
    ranks = rankdata(scores)
    beaten = [(ranks[side] - rankdata(scores[side])) / np.sum(~side) for side in (is_object, ~is_object)]
    return float(beaten[0].mean()), math.sqrt(sum(part.var(ddof=1) / len(part) for part in beaten))


def describe(parameters: dict[str, Any]) -> str:
    shown = {
        name: value if isinstance(value, int) else f"2^{math.log2(value):.0f}" for name, value in parameters.items()
    }
    return ", ".join(f"{name.split('__')[-1]} {value}" for name, value in shown.items())


def training_rows(table: Table, max_rows: int, seed: int) -> tuple[np.ndarray, Folds]:
    """Every object and a random choice of the other candidates, with the table's folds over them."""
    objects, others = (np.flatnonzero(table.used & side) for side in (table.is_object, ~table.is_object))
    others = np.random.default_rng(seed).permutation(others)[: max(max_rows - len(objects), len(objects))]
    rows = np.sort(np.concatenate([objects, others]))
    fold = table.fold[rows]
    folds = [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)]
    folds = [(a, b) for a, b in folds if table.can_teach(rows[a]) and table.can_teach(rows[b])]
    if not folds:
        raise InputError("the training surveys have too few objects to choose parameters by cross-validation")
    return rows, folds


def compare(names: Sequence[str], train: Rows, test: Rows, folds: Folds, seed: int) -> list[list[str]]:
    columns = [FEATURES.index(name) for name in names]
    scaler = MinMaxScaler((-1, 1)).fit(train.X[:, columns].astype(np.float64))
    train, test = (Rows(scaler.transform(part.X[:, columns].astype(np.float64)), part.y) for part in (train, test))
    lines, is_object = [], test.y > 0
    for name, (model, grid) in methods(names, min(len(a) for a, _ in folds), folds, seed).items():
        parameters, spent = common.timed(tune, model, grid, train, folds)
        common.progress(f"{name}: chose {describe(parameters)} in {spent:.0f} s")
        fitted, fit_seconds = common.timed(fit, model.set_params(**parameters), *train)
        scores, score_seconds = common.timed(common.scores_of, fitted, test.X)
        rates = [f"{np.mean(scores[side] > 0):.3f}" for side in (is_object, ~is_object)]
        auc = "{:.3f} ± {:.3f}".format(*auc_with_error(is_object, scores))
        cost = [sparsity(fitted, len(train.y)), f"{fit_seconds:.3f}", f"{score_seconds:.3f}"]
        lines.append([name, *rates, auc, str(PUBLISHED_AUC.get(name, "")), *cost, describe(parameters)])
    return lines


def load(train: Sequence[Path], test: Sequence[Path]) -> tuple[Table, Table]:
    common.progress("finding candidates")
    model = scanner("full")
    learned, tested = (collect(folders, model) for folders in (train, test))
    if shared := {sample.path.resolve() for sample in learned} & {sample.path.resolve() for sample in tested}:
        raise InputError(f"{min(shared)}: it is among both the training and the test surveys")
    training, testing = table_of(learned), table_of(tested)
    if np.sum(testing.used & testing.is_object) < 2 or not testing.can_teach(testing.used):
        raise InputError("the test surveys need at least two objects, and candidates that are not objects")
    return training, testing


_SURVEYS = {"multiple": True, "type": click.Path(exists=True, path_type=Path)}


@click.command(help=__doc__)
@click.option("--train", **_SURVEYS, help=f"A survey to train on; repeat it. Default: gavia/{', '.join(TRAIN)}.")
@click.option("--test", **_SURVEYS, help=f"A survey to test on; repeat it. Default: gavia/{', '.join(TEST)}.")
@common.names_option("--features", ["paper", "full"])
@click.option(
    "--max-rows", type=click.IntRange(50), default=2220, show_default=True, help="Training rows; the paper's."
)
@click.option("--seed", type=click.IntRange(0, 10**6), default=0, show_default=True)
def main(train: Sequence[Path], test: Sequence[Path], features: list[str], max_rows: int, seed: int) -> None:
    if bool(train) != bool(test):
        raise click.UsageError("give both --train and --test, or neither")
    if not train:
        train, test = ([common.data_path(f"gavia/{name}") for name in names] for names in (TRAIN, TEST))
    try:
        training, testing = load(train, test)
        rows, folds = training_rows(training, max_rows, seed)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    learned = Rows(training.features[rows], np.where(training.is_object[rows], 1, -1))
    tested = Rows(testing.features[testing.used], np.where(testing.is_object[testing.used], 1, -1))
    for label, part in (("Training", learned), ("Test", tested)):
        click.echo(f"{label}: {len(part.y):,} candidates, {np.sum(part.y > 0)} of them objects")
    foreground = auc_with_error(tested.y > 0, tested.X[:, FEATURES.index("foreground")])
    click.echo("The foreground score alone, with no learning: AUC {:.3f} ± {:.3f}".format(*foreground))
    header = ["method", "TPR", "FPR", "AUC ± s.e.", "paper's AUC", "sparsity", "fit s", "score s", "parameters"]
    for name in features:
        lines = compare(FEATURE_SETS[name], learned, tested, folds, seed)
        common.print_table(f"Features: {name} ({len(FEATURE_SETS[name])}); times are CPU seconds", header, lines)


if __name__ == "__main__":
    common.run(main)
