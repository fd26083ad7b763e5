"""Tables V and VII of Shao and Japkowicz: AUC and fit time on 13 UCI sets, with the published parameters."""

import csv
from itertools import combinations
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from auvdetect.learn import ELMClassifier, ExplicitMLPClassifier
from benchmarks.learners import common
from benchmarks.learners.ranks import rank_methods

FOLDS = 10
METHODS = ("BP", "ELM", "SVM", "single", "stacked")


class Published(NamedTuple):
    """A row of the paper's Table VI, with powers of two as exponents."""

    bp_units: int
    elm_units: int
    svm: tuple[int, int]  # C, gamma
    single: tuple[int, int, int]  # units, lambda 1, eta
    stacked: tuple[tuple[int, ...], int, int]


SETS = {
    "wdbc": Published(15, 15, (-2, -8), (200, 4, -8), ((20, 200), -1, -5)),
    "cmc": Published(5, 60, (6, -4), (300, 0, -7), ((40, 500), -2, -10)),
    "ctg": Published(30, 150, (9, -2), (400, -8, -9), ((150, 500), -10, -20)),
    "diabetes": Published(5, 15, (3, -5), (300, 0, -4), ((20, 100, 500), -1, -15)),
    "glass": Published(15, 10, (-1, 4), (100, 4, -3), ((10, 50, 200), 3, -10)),
    "haber": Published(5, 15, (6, -1), (100, -4, -6), ((10, 100), -10, -10)),
    "image": Published(20, 160, (6, 0), (300, -10, -10), ((150, 200, 300), -12, -20)),
    "iono": Published(10, 60, (6, 1), (200, 1, -5), ((60, 100, 200), -2, -10)),
    "irish": Published(10, 15, (-1, 4), (200, -7, -1), ((15, 50, 200), -8, -10)),
    "liver": Published(30, 20, (10, -4), (100, -6, -9), ((20, 200), -10, -10)),
    "sat": Published(35, 120, (3, -4), (200, -2, -5), ((100, 500), -1, -10)),
    "spam": Published(15, 150, (6, -1), (500, -10, -10), ((200, 500), -5, -20)),
    "wine": Published(30, 20, (-10, -4), (100, -2, -10), ((50, 150), -3, -10)),
}
# The paper's Table V, in the order of METHODS.
PUBLISHED_SECONDS = {
    "wdbc": (1.077, 0.0031, 3.895, 0.2437, 0.2978),
    "cmc": (1.411, 0.1078, 61.24, 1.3843, 4.01),
    "ctg": (23.01, 0.7437, 85.3, 4.0125, 5.572),
    "diabetes": (0.9078, 0.0047, 8.0922, 0.8409, 2.216),
    "glass": (0.7813, 0.0019, 0.9687, 0.1562, 0.1828),
    "haber": (0.675, 0.0016, 2.3, 0.0688, 0.0703),
    "image": (14.948, 0.9, 32.2, 1.986, 2.8381),
    "iono": (2.255, 0.0172, 3.155, 0.164, 0.2322),
    "irish": (0.9989, 0.0031, 9.414, 0.275, 0.3038),
    "liver": (0.9934, 0.0051, 2.6406, 0.0913, 0.2456),
    "sat": (56.68, 0.5549, 32.91, 0.8037, 3.621),
    "spam": (111.5, 1.973, 461.2, 11.05, 11.58),
    "wine": (1.313, 0.0034, 0.8953, 0.0336, 0.0625),
}
# Our CTG has other features than the paper's.
INCOMPARABLE = "ctg"


class Result(NamedTuple):
    auc: np.ndarray  # (folds, methods)
    seconds: np.ndarray
    wide_seconds: float  # `MLPClassifier` with its defaults, as wide as the single layer


def backpropagation(units: int, seed: int) -> MLPClassifier:
    """The paper's BP. At scikit-learn's default rate and cap, a narrow sigmoid network stops far from trained."""
    return MLPClassifier((units,), "logistic", learning_rate_init=0.01, max_iter=1000, random_state=seed)


def models(published: Published, seed: int) -> list[Any]:
    """In the order of METHODS. Class balance comes from the sample weights, the same for all."""
    explicit = [
        ExplicitMLPClassifier(widths, 2.0**alpha, 0.5, 2.0**rate, class_weight=None, random_state=seed)
        for widths, alpha, rate in (published.single, published.stacked)
    ]
    return [
        backpropagation(published.bp_units, seed),
        ELMClassifier(published.elm_units, alpha=1e-8, class_weight=None, random_state=seed),
        SVC(C=2.0 ** published.svm[0], gamma=2.0 ** published.svm[1]),
        *explicit,
    ]


def measure(X: np.ndarray, y: np.ndarray, published: Published, repeats: int, seed: int) -> Result:
    auc, seconds = np.empty((2, repeats * FOLDS, len(METHODS)))
    wide_seconds = []
    splits = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=seed).split(X, y)
    for fold, (train, test) in enumerate(splits):
        scaled = MinMaxScaler((-1, 1)).fit(X[train]).transform(X)
        rows, weight = (scaled[train], y[train]), compute_sample_weight("balanced", y[train])
        for column, model in enumerate(models(published, 1000 * seed + fold)):
            seconds[fold, column] = common.timed(model.fit, *rows, sample_weight=weight)[1]
            auc[fold, column] = roc_auc_score(y[test], common.scores_of(model, scaled[test]))
        if fold % FOLDS == 0:
            wide = MLPClassifier((published.single[0],), random_state=fold)
            wide_seconds.append(common.timed(wide.fit, *rows, sample_weight=weight)[1])
    return Result(auc, seconds, float(np.mean(wide_seconds)))


def published_auc() -> dict[str, np.ndarray]:
    with common.data_path("tabular/explicit-mlp-published.csv").open(newline="") as stream:
        keys = ("bp", "elm", "svm", "single", "multiple")
        return {row["dataset"]: np.array([float(row[key]) for key in keys]) for row in csv.DictReader(stream)}


def _beside(ours: Any, theirs: Any, style: str) -> list[str]:
    return [f"{a:{style}} ({b:{style}})" for a, b in zip(ours, theirs, strict=True)]


def report_auc(results: dict[str, Result], published: dict[str, np.ndarray]) -> dict[str, bool]:
    ours = {name: result.auc.mean(axis=0) for name, result in results.items()}
    single = METHODS.index("single")
    rows = [
        [name, *_beside(ours[name], published[name], ".4f"), f"{results[name].auc[:, single].std(ddof=1):.4f}"]
        for name in results
    ]
    targets = {}
    if names := [name for name in results if name != INCOMPARABLE]:
        means = [np.mean([table[name] for name in names], axis=0) for table in (ours, published)]
        rows.append(["mean, no ctg", *_beside(means[0], means[1], ".4f"), ""])
        gap = means[0][single] - means[1][single]
        under, worst = max((published[name][single] - ours[name][single], name) for name in names)
        targets[f"single-layer mean AUC within 0.005 of the published: {gap:+.4f}"] = abs(gap) <= 0.005
        targets[f"no set more than 0.02 under: {worst} {-under:+.4f}"] = under <= 0.02
    common.print_table("Table VII: mean AUC (published)", ["set", *METHODS, "single's s.d."], rows)
    return targets


def report_seconds(results: dict[str, Result]) -> dict[str, bool]:
    rows, ratios = [], []
    for name, result in results.items():
        seconds = dict(zip(METHODS, result.seconds.mean(axis=0), strict=True))
        ratios.append(np.array([result.wide_seconds, seconds["BP"], seconds["SVM"]]) / seconds["single"])
        cells = _beside(seconds.values(), PUBLISHED_SECONDS[name], ".3g")
        rows.append([name, *cells, f"{result.wide_seconds:.3g}", f"{ratios[-1][0]:.1f}"])
    header = ["set", *METHODS, "MLPClassifier", "/ single"]
    common.print_table("Table V: CPU seconds to fit (published, in Matlab at 2 GHz)", header, rows)
    wide, narrow, svm = gmean(ratios)
    click.echo(f"\nGeometric mean of time over the single layer's: BP {narrow:.1f}, SVM {svm:.2f}")
    return {f"fits at least 10 times faster than MLPClassifier of the same width: {wide:.1f}": wide >= 10}


def report_ranks(results: dict[str, Result], published: dict[str, np.ndarray]) -> None:
    ours = rank_methods(np.array([result.auc.mean(axis=0) for result in results.values()]))
    theirs = rank_methods(np.array([published[name] for name in results]))
    click.echo(
        f"\nFriedman: chi-square {ours.chi_square:.2f}, p {ours.p_value:.2g} "
        f"(from the published AUC: {theirs.chi_square:.2f}, p {theirs.p_value:.2g})"
    )
    common.print_table("Mean rank (published)", METHODS, [_beside(ours.mean_ranks, theirs.mean_ranks, ".2f")])
    rows = [
        [
            f"{METHODS[b]} over {METHODS[a]}",
            f"{ours.q[b, a]:.2f} ({theirs.q[b, a]:.2f})",
            f"{ours.pair_p_values[b, a]:.3f}",
        ]
        for a, b in combinations(range(len(METHODS)), 2)
    ]
    common.print_table(
        f"Nemenyi: significant at 5% past |q| = {ours.critical_q:.2f}", ["pair", "q (published)", "p"], rows
    )


@click.command(help=__doc__)
@common.names_option("--sets", list(SETS))
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True, help="Times to repeat 10-fold.")
@click.option("--seed", type=click.IntRange(0, 10**6), default=0, show_default=True)
def main(sets: list[str], repeats: int, seed: int) -> None:
    published = published_auc()
    tables = {name: common.load_table("explicit-mlp", name) for name in sets}
    results = {}
    for number, (name, table) in enumerate(tables.items(), 1):
        results[name] = measure(table.X, table.y, SETS[name], repeats, seed)
        common.progress(f"{number}/{len(sets)} {name}: AUC {results[name].auc.mean(axis=0).round(4)}")
    targets = report_auc(results, published) | report_seconds(results)
    if len(results) > 1:
        report_ranks(results, published)
    common.finish(targets)


if __name__ == "__main__":
    common.run(main)
