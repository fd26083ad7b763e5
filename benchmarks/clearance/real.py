"""Claimed Pd against planted Pd on real sonar, with a predictor that has not seen it. Exits 1 if a target is missed.

AUVDETECT_DATA=... python -m benchmarks.clearance.real
"""

import os
from pathlib import Path

import click
import numpy as np

from auvdetect.detect.coverage.profile import MAX_PD
from auvdetect.model import load_model
from auvdetect.model.pd import predict
from auvdetect.survey.assessment import assess
from auvdetect.survey.assessment.counts import MineCount
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.survey.loading.planting import load_planted
from auvdetect.training.pd.release import BACKGROUNDS, fit_sources, samples_by_source

SURVEYS = ("2010", "2015", "2017", "2018", "2021")
LOGS = ("scotsman-iver2.xtf", "000_1236.xtf")
TARGET = 0.10


@click.command(help=__doc__)
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False))
@click.option("--backgrounds", type=click.IntRange(1), default=BACKGROUNDS)
@click.option("--cache", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Keep the samples here.")
def main(path: str | None, backgrounds: int, cache: Path | None) -> None:
    model, data, counts = load_model(path), Path(os.environ["AUVDETECT_DATA"]), {}
    # The undated frames are left out of every fit, as they may belong to the survey under test.
    sources = samples_by_source(model, [str(data / "gavia" / name) for name in SURVEYS], backgrounds, cache)
    for name in SURVEYS:
        predictor, own = fit_sources({key: value for key, value in sources.items() if key != name}), sources[name]
        counted = own.before < model.threshold
        claims = np.minimum(predict(predictor, own.conditions[counted], model.threshold), MAX_PD)
        counts[name] = MineCount(int(counted.sum()), int((own.scores[counted] >= model.threshold).sum()), claims.mean())
    # No log is among the data of the released predictors.
    counts |= {name: assess(load_planted(SurveyLoader(data / "logs" / name, model))).count for name in LOGS}
    click.echo("| Real | Mines planted | Claimed Pd | Planted Pd | 95% interval |\n|---|---|---|---|---|")
    for name, count in counts.items():
        interval = "{:.2f}-{:.2f}".format(*count.interval)
        click.echo(f"| {name} | {count.planted:,} | {count.claimed:.2f} | {count.pd:.2f} | {interval} |")
    worst = max(abs(count.claimed - count.pd) for count in counts.values())
    click.echo(f"Largest difference {worst:.3f} (target {TARGET})")
    raise SystemExit(int(worst > TARGET))


if __name__ == "__main__":
    main()
