"""`auvdetect changes`."""

import math
from typing import TYPE_CHECKING

import click

from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import baseline_mission_option, export_options, ids_option, input_options, model_options
from auvdetect.cli.progress import Failures, progress

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("changes")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "--baseline",
    "baselines",
    metavar="OLD",
    multiple=True,
    required=True,
    help="The earlier survey: a log, a folder, a journal, or exported contacts or coverage. May be repeated.",
)
@model_options
@export_options
@click.option(
    "--only",
    type=click.Choice(["new", "unchanged", "missing", "unknown"], case_sensitive=False),
    multiple=True,
    help="Write only these. May be repeated.",
)
@ids_option
@mission_option
@baseline_mission_option
@input_options
def command(
    paths: tuple[str, ...],
    baselines: tuple[str, ...],
    model: str | None,
    threshold: float | None,
    form: str | None,
    output: str | None,
    only: tuple[str, ...],
    ids: str | None,
    mission: str | None,
    baseline_mission: str | None,
    inputs: "InputOptions",
) -> None:
    """List what is new, unchanged and missing since an earlier survey.

    Each INPUT is a log with positions, a folder of them, or a journal. The surveys are aligned on the objects that
    they share. Where the other survey could not have seen an object, its change is unknown.
    """
    if threshold is not None and not math.isfinite(threshold):
        raise click.UsageError("--threshold must be a finite number")
    from auvdetect.cli.outputs import check_not_input, check_output
    from auvdetect.formats.gis.exports import export, format_for
    from auvdetect.model import load_model
    from auvdetect.records import Change
    from auvdetect.survey.changes import compare, load_baselines, load_survey
    from auvdetect.survey.id_file import load_register, save_register

    output = None if output == "-" else output
    if output is not None:
        check_not_input(output, *paths, *baselines, model, ids)
        check_output(output)
    form = form or format_for(output)
    register = load_register(ids)
    loaded_model = load_model(model)
    failures = Failures()

    with progress("Reading the baseline") as bar:
        before = load_baselines(
            baselines,
            loaded_model,
            threshold,
            inputs,
            mission=baseline_mission,
            jobs=None,
            on_error=failures,
            on_progress=bar,
        )
        bar.update(0, description="Reading the survey")
        after = load_survey(
            paths, loaded_model, threshold, inputs, mission=mission, jobs=None, on_error=failures, on_progress=bar
        )

    comparison = compare(after, before, register)
    save_register(register, ids)
    wanted = [change for change in comparison.changes if not only or change.change in only]
    export(wanted, Change, form, output)
    click.echo(comparison.summary(), err=True)
    failures.exit_if_any()
