"""DBMK-ELM beside the best single kernel and the unweighted sum, on 14 sets and six-view mfeat."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy.stats import ttest_rel
from sklearn.model_selection import ShuffleSplit

from auvdetect.errors import InputError
from auvdetect.files import check_writable
from auvdetect.learn import DBMKELMClassifier, DBMKELMRegressor
from auvdetect.learn._base_kernels import BaseKernels, ColumnKernels
from auvdetect.learn._inputs import class_indices, signed_targets
from auvdetect.learn._kernel_machine import Training
from auvdetect.learn._stages import best_cell, dual_path, held_out_losses, search
from auvdetect.learn.dbmk_elm import C1_GRID, deal_folds
from benchmarks.learners import common, surface

CLASSIFICATION = ("ionosphere", "sonar", "wdbc", "wpbc", "breast", "glass", "wine")
REGRESSION = ("pm10", "bodyfat", "housing", "pollution", "servo", "yacht", "space_ga")
METHODS = ("DBMK-ELM", "best single", "unweighted sum")


class Problem(NamedTuple):
    X: np.ndarray
    rows: Training  # all of them; regression targets run from 0 to 1, as in the paper
    groups: list[np.ndarray] | None

    def splits(self, count: int, seed: int) -> Iterator[tuple[Training, Training]]:
        for train, test in ShuffleSplit(count, test_size=1 / 3, random_state=seed).split(self.X):
            yield self.rows.take(train), self.rows.take(test)

    def kernels(self, train: Training) -> BaseKernels:
        groups = self.groups or [np.arange(self.X.shape[1])]
        return ColumnKernels(self.X[train.index], train.cost, groups, paper=self.groups is None, scale_inputs=True)

    def figure(self, predicted: np.ndarray, test: Training) -> float:
        """Accuracy in percent, or mean squared error."""
        return float(np.mean(100 * (predicted == test.labels) if test.classify else (predicted - test.labels) ** 2))


class Result(NamedTuple):
    figures: np.ndarray  # (splits, methods)
    seconds: np.ndarray  # (splits, methods + 1); the last is DBMK-ELM with both constants given


def load(name: str) -> Problem:
    classify = name not in REGRESSION
    X, y, columns = common.load_table("dbmk-classification" if classify else "dbmk-regression", name)
    labels = np.unique(y, return_inverse=True)[1] if classify else (y - y.min()) / np.ptp(y)
    targets = signed_targets(labels, labels.max() + 1) if classify else labels[:, None]
    views = np.array([column.split("_")[0] for column in columns])
    groups = [np.flatnonzero(views == view) for view in dict.fromkeys(views)] if name == "mfeat" else None
    return Problem(X, Training(np.arange(len(y)), np.ones(len(y)), labels, targets, classify), groups)


def fit_fixed_weights(
    problem: Problem, train: Training, seed: int, single: bool
) -> tuple[BaseKernels, np.ndarray, np.ndarray, np.ndarray]:
    """Kernel ELM on one base kernel or on their sum, chosen with C on the folds and by the rule that DBMK-ELM uses."""
    kernels, X = problem.kernels(train), problem.X
    choices = np.eye(len(kernels.names)) if single else np.ones((1, len(kernels.names)))
    folds = deal_folds(train, 3, np.random.RandomState(seed))
    row, column = best_cell(np.sum([held_out_losses(kernels, choices, X, *fold, C1_GRID) for fold in folds], axis=0))
    kernel = kernels.combine(choices[[row]], X, train.index, kernels.basis(X, train.index))[0]
    dual, intercept = dual_path(kernel, train, C1_GRID[[column]])
    return kernels, choices[[row]], dual[:, 0], intercept


def measure_split(problem: Problem, train: Training, test: Training, seed: int, target: str) -> Result:
    X, estimator = problem.X, DBMKELMClassifier if train.classify else DBMKELMRegressor
    model = estimator(groups=problem.groups, target=target, random_state=seed)
    seconds = [common.timed(model.fit, X[train.index], train.labels)[1]]
    figures = [problem.figure(model.predict(X[test.index]), test)]
    for single in (True, False):
        (kernels, weights, dual, intercept), spent = common.timed(fit_fixed_weights, problem, train, seed, single)
        scores = kernels.combine(weights, X, test.index, kernels.basis(X, train.index))[0] @ dual + intercept
        figures.append(problem.figure(class_indices(scores) if train.classify else scores[:, 0], test))
        seconds.append(spent)
    seconds.append(common.timed(model.set_params(C1=model.C1_, C2=model.C2_).fit, X[train.index], train.labels)[1])
    return Result(np.array(figures), np.array(seconds))


def measure(name: str, problem: Problem, splits: int, seed: int, target: str) -> Result:
    parts = []
    for number, (train, test) in enumerate(problem.splits(splits, seed)):
        parts.append(measure_split(problem, train, test, number, target))
        if parts[-1].seconds.sum() > 5:
            common.progress(f"  {name}: split {number + 1}/{splits}")
    return Result(*map(np.array, zip(*parts, strict=True)))


def sensitivity(problem: Problem, splits: int, seed: int, target: str) -> np.ndarray:
    """Mean test accuracy or squared error for each (C2, C1) of the surface."""
    losses = [
        search(problem.kernels(train), problem.X, [(train, test)], surface.C1, surface.C2, target)[..., 0]
        for train, test in problem.splits(splits, seed)
    ]
    return 100 * (1 - np.mean(losses, axis=0)) if problem.rows.classify else np.mean(losses, axis=0)


def p_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    difference = ours - theirs
    return float(ttest_rel(ours, theirs).pvalue) if np.ptp(difference) else float(not difference.any())


def report(title: str, results: dict[str, Result], factor: float, style: str) -> np.ndarray:
    """Print a table, and give the means (sets, methods)."""
    rows = []
    for name, (figures, _) in results.items():
        cells = [f"{column.mean():{style}} ± {column.std(ddof=1):{style}}" for column in factor * figures.T]
        for rival in (1, 2):
            cells[rival] += f" ({p_value(figures[:, 0], figures[:, rival]):.3f})"
        rows.append([name, *cells])
    common.print_table(f"{title}: mean ± s.d. (p of a paired t-test against DBMK-ELM)", ["set", *METHODS], rows)
    return np.array([result.figures.mean(axis=0) for result in results.values()])


def report_all(results: dict[str, Result]) -> dict[str, bool]:
    targets = {}
    if part := {name: results[name] for name in CLASSIFICATION if name in results}:
        means = report("Accuracy, %", part, 1, ".2f").mean(axis=0)
        for rival in (1, 2):
            claim = f"mean accuracy {means[0]:.2f} is at most 1 point under the {METHODS[rival]}'s {means[rival]:.2f}"
            targets[claim] = means[0] >= means[rival] - 1
    if part := {name: results[name] for name in REGRESSION if name in results}:
        errors = report("Squared error x 1000", part, 1000, ".3f")
        for rival in (1, 2):
            wins = int(np.sum(errors[:, 0] < errors[:, rival]))
            claim = f"regression beats the {METHODS[rival]} on at least 5 sets in 7: {wins} of {len(part)}"
            targets[claim] = 7 * wins >= 5 * len(part)
    if "mfeat" in results:
        ours, view, _ = report("Accuracy, %, with a kernel for each view", {"mfeat": results["mfeat"]}, 1, ".2f")[0]
        targets[f"mfeat is 2 points above the best single view: {ours - view:+.2f}"] = ours >= view + 2
    rows = [[name, *(f"{value:.3g}" for value in result.seconds.mean(axis=0))] for name, result in results.items()]
    common.print_table("CPU seconds to fit, search included", ["set", *METHODS, "DBMK-ELM, C1 and C2 given"], rows)
    return targets


@click.command(help=__doc__)
@common.names_option("--sets", [*CLASSIFICATION, "mfeat", *REGRESSION])
@click.option("--splits", type=click.IntRange(2), default=20, show_default=True, help="Random 2:1 splits.")
@click.option("--target", type=click.Choice(["similarity", "distance"]), default="similarity", show_default=True)
@click.option("--seed", type=click.IntRange(0, 10**6), default=0, show_default=True)
@click.option(
    "--surface",
    "picture",
    type=click.Path(path_type=Path),
    default="sensitivity.png",
    show_default=True,
    help="Where to draw the sensitivity to C1 and C2 of ionosphere and yacht, if they are among the sets.",
)
def main(sets: list[str], splits: int, target: str, seed: int, picture: Path) -> None:
    try:
        check_writable(picture)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    problems = {name: load(name) for name in sets}
    results = {}
    for number, (name, problem) in enumerate(problems.items(), 1):
        results[name] = measure(name, problem, splits, seed, target)
        common.progress(f"{number}/{len(sets)} {name}: {results[name].figures.mean(axis=0).round(6)}")
    targets = report_all(results)
    if names := [name for name in surface.MEASURES if name in problems]:
        surfaces = {name: sensitivity(problems[name], splits, seed, target) for name in names}
        surface.draw(surfaces, picture)
        click.echo(f"\nSensitivity, drawn in {picture}:")
        for name, values in surfaces.items():
            click.echo(f"  {name}: {surface.MEASURES[name]} from {values.min():.3g} to {values.max():.3g}")
    common.finish(targets)


if __name__ == "__main__":
    common.run(main)
