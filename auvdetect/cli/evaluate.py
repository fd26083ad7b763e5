"""`auvdetect evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from auvdetect.cli.options import input_options
from auvdetect.cli.progress import Failures, progress
from auvdetect.cli.recipes import recipe_options

SHIPPED = "shipped"


@click.command("evaluate")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--model",
    "model_names",
    multiple=True,
    metavar="MODEL.npz",
    help=f"The model file, or `{SHIPPED}`. Repeat it to compare models side by side. [default: {SHIPPED}]",
)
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
    model_names: tuple[str, ...],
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
    from auvdetect.training.comparison import compare_models
    from auvdetect.training.evaluate import evaluate_model, leave_one_out
    from auvdetect.training.summary import side_by_side, summary

    trains = by_survey or features or learner
    if trains and model_names:
        raise click.UsageError("--model cannot go with --leave-one-out, --features or --learner, which train their own")
    models = [
        (name, load_model(None if name == SHIPPED and not Path(name).is_file() else name)) for name in model_names
    ]
    compares = len(models) > 1
    folders = []
    if figures:
        numbered = [Path(figures, f"{number}-{Path(name).stem}") for number, name in enumerate(model_names, 1)]
        folders = numbered if compares else [Path(figures)]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    failures = options["on_error"] = Failures()
    with progress("Evaluating") as bar:
        if compares:
            comparison = compare_models(data, models, progress=bar, **options)
            evaluations = [evaluation for _, evaluation in comparison.evaluations]
        elif trains:
            recipe: dict[str, Any] = {"features": features or "full", "learner": learner or "explicit-mlp"}
            evaluations = [leave_one_out(data, seed=seed, progress=bar, **recipe, **options)]
        else:
            evaluations = [evaluate_model(data, models[0][1] if models else load_model(), progress=bar, **options)]
    result, as_text = (comparison.to_dict(), side_by_side) if compares else (evaluations[0].to_dict(), summary)
    click.echo(json.dumps(result, indent=2) if as_json else as_text(result))
    if figures:
        from auvdetect.training.figures import write_figures

        for evaluation, folder in zip(evaluations, folders, strict=True):
            click.echo(f"Wrote {', '.join(map(str, write_figures(evaluation, folder, options['inputs'])))}", err=True)
    failures.exit_if_any()
