"""`auvdetect evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from auvdetect.cli.options import input_options, model_option
from auvdetect.cli.progress import Failures, progress
from auvdetect.cli.recipes import recipe_options


@click.command("evaluate")
@click.argument("data", nargs=-1, required=True)
@model_option
@click.option(
    "--leave-one-out",
    "by_survey",
    is_flag=True,
    help="Score each survey with a model trained on the others. --features and --learner imply it.",
)
@recipe_options("explicit-mlp, stacked-mlp, elm, kernel-elm or dbmk-elm")
@click.option("--figures", metavar="DIR", help="Draw the detection curve, the misses and the false alarms here.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@input_options
def command(
    data: tuple[str, ...],
    model: str | None,
    by_survey: bool,
    features: str | None,
    learner: str | None,
    seed: int,
    figures: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how many labelled objects are found.

    Each DATA folder is one survey, or a folder of surveys.
    """
    from auvdetect.model import load_model
    from auvdetect.training.evaluate import evaluate_model, leave_one_out
    from auvdetect.training.summary import summary

    trains = by_survey or features or learner
    if trains and model:
        raise click.UsageError("--model cannot go with --leave-one-out, --features or --learner, which train their own")
    if figures:
        Path(figures).mkdir(parents=True, exist_ok=True)
    failures = options["on_error"] = Failures()
    with progress("Evaluating") as bar:
        if trains:
            recipe: dict[str, Any] = {"features": features or "full", "learner": learner or "explicit-mlp"}
            evaluation = leave_one_out(data, seed=seed, progress=bar, **recipe, **options)
        else:
            evaluation = evaluate_model(data, load_model(model), progress=bar, **options)
    click.echo(json.dumps(evaluation.to_dict(), indent=2) if as_json else summary(evaluation.to_dict()))
    if figures:
        from auvdetect.training.figures import write_figures

        click.echo(f"Wrote {', '.join(map(str, write_figures(evaluation, figures, options['inputs'])))}", err=True)
    failures.exit_if_any()
