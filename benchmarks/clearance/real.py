"""Stated Pd against the share of labelled mine-like objects found, on real sonar. Exits 1 if it is too high.

AUVDETECT_DATA=... python -m benchmarks.clearance.real
"""

import os
import warnings
from pathlib import Path

import click
import numpy as np

from auvdetect import InputWarning, load_model
from auvdetect.formats import InputOptions, find_inputs
from auvdetect.survey.assessment.counts import MineCount
from auvdetect.survey.loading.loader import SurveyLoader
from auvdetect.training.evaluate import evaluate_model

SURVEYS = ("2010", "2015", "2017", "2018", "2021")
# The frames do not state their range. This is the one that training takes.
INPUTS = InputOptions(range_m=30.0)


@click.command(help=__doc__)
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False))
@click.option("--frames", type=click.IntRange(1), default=14, help="About how many of each survey give the stated Pd.")
def main(path: str | None, frames: int) -> None:
    warnings.simplefilter("ignore", InputWarning)
    model, passed = load_model(path), True
    click.echo("| Real | Stated Pd | Mine-like objects found (95%) |\n|---|---|---|")
    for name in SURVEYS:
        folder = Path(os.environ["AUVDETECT_DATA"]) / "gavia" / name
        files = find_inputs(folder)
        coverage = SurveyLoader(files[:: max(len(files) // frames, 1)], model, inputs=INPUTS).load().coverage
        rated = [(record.pd, record.area_m2) for record in coverage if record.searched and record.pd is not None]
        pds, areas_m2 = np.transpose(rated)
        stated = float(np.average(pds, weights=areas_m2))

        figures = evaluate_model(folder, model, inputs=INPUTS).to_dict()["pooled"]
        objects = figures["milco"]
        count = MineCount(objects, round((figures["at_threshold"]["pd_milco"] or 0.0) * objects), stated)
        low, high = count.interval or (0.0, 1.0)
        click.echo(f"| Gavia {name} | {stated:.2f} | {count.found} of {objects} ({low:.2f}-{high:.2f}) |")
        passed &= stated <= high
    raise SystemExit(int(not passed))


if __name__ == "__main__":
    main()
