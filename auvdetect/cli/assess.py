"""`auvdetect assess`."""

import json
from typing import TYPE_CHECKING

import click

from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import input_options, max_age_option, model_options
from auvdetect.cli.outputs import check_not_input
from auvdetect.cli.progress import Failures, progress

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


def check_share(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise click.BadParameter("it must lie between 0 and 1, such as 0.95")
    return value


@click.command("assess")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option("--area", metavar="AREA", help="The task area: a polygon in GeoJSON or KML.")
@click.option("--goal", type=float, metavar="P", callback=check_share, help="Exit with 1 if clearance is lower.")
@model_options
@click.option("-o", "--output", metavar="MAP.tif|GAPS.geojson", help="A map of the Pd, or the gaps as polygons.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Files at once. [default: by the work to do]")
@mission_option
@max_age_option
@input_options
def command(
    paths: tuple[str, ...],
    area: str | None,
    goal: float | None,
    model: str | None,
    threshold: float | None,
    output: str | None,
    as_json: bool,
    jobs: int | None,
    mission: str | None,
    max_age_days: float,
    inputs: "InputOptions",
) -> None:
    """Say how likely a mine was to be found.

    Each INPUT is a log, a waterfall image, a folder of them, or a daemon's journal. Reference mines are planted in a
    copy of the pings and counted, as a larger trial of the Pd that the coverage claims. With --area, gives its
    clearance: the chance that a mine anywhere in it was reported.
    """
    if goal is not None and area is None:
        raise click.UsageError("--goal needs --area")
    from auvdetect.formats.gis.areas import read_area
    from auvdetect.model import load_model
    from auvdetect.shore.clearance_files import writer_for
    from auvdetect.survey.assessment import assess
    from auvdetect.survey.assessment.output import as_dict, as_text
    from auvdetect.survey.clearance import clearance_of
    from auvdetect.survey.loading.loader import SurveyLoader
    from auvdetect.survey.loading.planting import load_planted

    if output is not None:
        check_not_input(output, *paths, area, model)
        write = writer_for(output)
    task_area = None if area is None else read_area(area)
    chosen_model = None if model is None else load_model(model)
    failures = Failures()
    with progress("Assessing") as bar:
        loader = SurveyLoader(
            paths,
            chosen_model,
            threshold,
            inputs,
            mission=mission,
            max_age_days=max_age_days,
            jobs=jobs,
            on_error=failures,
            on_progress=bar,
        )
        dives = load_planted(loader)
        result, dates = assess(dives, task_area), dives.survey.dates
        if output is not None:
            write(result.clearance or clearance_of(dives.survey.coverage), output)
    if as_json:
        click.echo(json.dumps(as_dict(result) | dates.as_dict(), indent=2))
    else:
        click.echo("\n".join([as_text(result), *dates.lines()]))
    failures.exit_if_any()
    if goal is not None and result.clearance and (result.clearance.clearance or 0.0) < goal:
        click.echo(f"The clearance is under the goal of {goal:g}; `auvdetect plan` gives lines to raise it", err=True)
        raise click.exceptions.Exit(1)
