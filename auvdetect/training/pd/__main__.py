"""Fit the Pd predictor of a released model, and store it in models/pd.json.

python -m auvdetect.training.pd "$AUVDETECT_DATA"/gavia/*/
"""

import json
from pathlib import Path

import click

from auvdetect.files import write_atomic
from auvdetect.model import load_model
from auvdetect.model.pd import RELEASED, released, weights_hash
from auvdetect.training.pd.release import BACKGROUNDS, fit_sources, samples_by_source


@click.command(help=__doc__)
@click.argument("surveys", nargs=-1, type=click.Path(exists=True, file_okay=False))
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False), help="[default: the shipped model]")
@click.option("--backgrounds", type=click.IntRange(1), default=BACKGROUNDS, help="Simulated lines to plant in.")
@click.option("--cache", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Keep the samples here.")
def main(surveys: tuple[str, ...], path: str | None, backgrounds: int, cache: Path | None) -> None:
    model = load_model(path)
    predictor = fit_sources(samples_by_source(model, surveys, backgrounds, cache), model)
    table = released() | {weights_hash(model): predictor.to_json(model)}
    write_atomic(RELEASED, json.dumps(table, indent=1) + "\n")
    click.echo(f"{RELEASED}: a predictor for model {model.hash}, from {predictor.mines:,} planted mines")


if __name__ == "__main__":
    main()
