"""The explicit MLP against `SVC` on 50,000 simulated rows of 16 features: time, memory and AUC."""

import tracemalloc

import click
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from auvdetect.learn import ExplicitMLPClassifier
from benchmarks.learners import common


@click.command(help=__doc__)
@click.option(
    "--rows", type=click.IntRange(100), default=50_000, show_default=True, help="To fit, and as many to score."
)
@click.option("--seed", type=click.IntRange(0, 10**6), default=0, show_default=True)
def main(rows: int, seed: int) -> None:
    X, y = make_classification(2 * rows, 16, n_informative=8, weights=[0.9], flip_y=0.02, random_state=seed)
    X = StandardScaler().fit(X[:rows]).transform(X)
    explicit = ExplicitMLPClassifier(random_state=seed)
    measured = {}
    for name, model in {"explicit MLP": explicit, "SVC": SVC(class_weight="balanced", cache_size=1000)}.items():
        common.progress(f"fitting {name}")
        fit = common.timed(model.fit, X[:rows], y[:rows])[1]
        scores, predict = common.timed(model.decision_function, X[rows:])
        measured[name] = (fit, predict, roc_auc_score(y[rows:], scores))
    cells = [[name, f"{fit:.2f}", f"{predict:.3f}", f"{auc:.4f}"] for name, (fit, predict, auc) in measured.items()]
    common.print_table(f"{rows:,} x 16, default parameters; CPU seconds", ["method", "fit", "predict", "AUC"], cells)

    tracemalloc.start()
    clone(explicit).fit(X[:rows], y[:rows])
    click.echo(f"\nThe explicit MLP's fit allocates at most {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MiB.")
    tracemalloc.stop()

    ours, svc = measured.values()
    common.finish(
        {
            f"fits at least 10 times faster: {svc[0] / ours[0]:.1f}": svc[0] >= 10 * ours[0],
            f"predicts at least 10 times faster: {svc[1] / ours[1]:.0f}": svc[1] >= 10 * ours[1],
            f"AUC at most 0.005 under SVC's: {ours[2] - svc[2]:+.4f}": ours[2] >= svc[2] - 0.005,
        }
    )


if __name__ == "__main__":
    common.run(main)
