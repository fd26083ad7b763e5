"""`auvdetect changes`."""

import math
import os
from typing import TYPE_CHECKING

import click

from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import input_options, model_options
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
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv", "geojson", "kml", "gpx"], case_sensitive=False),
    help="[default: by the extension of -o, else table]",
)
@click.option("-o", "--output", metavar="FILE", help="[default: standard output]")
@click.option(
    "--only",
    type=click.Choice(["new", "unchanged", "missing", "unknown"], case_sensitive=False),
    multiple=True,
    help="Write only these. May be repeated.",
)
@click.option("--ids", metavar="IDS.jsonl", help="The register that keeps each exported id with its object.")
@mission_option
@click.option("--baseline-mission", metavar="N|NAME|last", help="One mission of the baseline's journal. [default: all]")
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
    from auvdetect.cli.outputs import check_output
    from auvdetect.model import load_model
    from auvdetect.records import Change
    from auvdetect.reports.export import export, format_for
    from auvdetect.survey.changes import compare, load_baselines, load_survey
    from auvdetect.survey.ids import Register

    output = None if output == "-" else output
    if output is not None:
        if os.path.realpath(output) in {os.path.realpath(path) for path in (*paths, *baselines, model, ids) if path}:
            raise click.UsageError(f"{output}: the output would replace an input")
        check_output(output)
    form, register, loaded, failures = form or format_for(output), Register(ids), load_model(model), Failures()
    with progress("Reading the baseline") as bar:
        before = load_baselines(
            baselines,
            loaded,
            threshold,
            inputs,
            mission=baseline_mission,
            jobs=None,
            on_error=failures,
            on_progress=bar,
        )
        bar.update(0, description="Reading the survey")
        after = load_survey(
            paths, loaded, threshold, inputs, mission=mission, jobs=None, on_error=failures, on_progress=bar
        )
    comparison = compare(after, before, register)
    register.save()
    export([change for change in comparison.changes if change.change in only or not only], Change, form, output)
    click.echo(comparison.summary(), err=True)
    failures.exit_if_any()
