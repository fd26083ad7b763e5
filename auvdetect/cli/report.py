"""`auvdetect report`."""

from typing import TYPE_CHECKING

import click

from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import baseline_mission_option, ids_option, input_options, max_age_option, model_options
from auvdetect.cli.outputs import check_not_input, check_page_output
from auvdetect.cli.progress import progress, report_error
from auvdetect.words import count

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("report")
@click.argument("paths", nargs=-1, required=True, metavar="INPUT...")
@click.option("-o", "--output", required=True, metavar="REPORT.html", help="The file to write.")
@click.option("--title", metavar="TEXT", help="The report's heading. [default: from the input]")
@click.option("--area", metavar="AREA", help="The task area, in GeoJSON or KML: adds its clearance and gaps.")
@click.option(
    "--baseline",
    "baselines",
    metavar="OLD",
    multiple=True,
    help="An earlier survey, as for `changes`: shows what is new, with before and after. May be repeated.",
)
@ids_option
@mission_option
@max_age_option
@baseline_mission_option
@model_options
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Files read at once. [default: one a core, for a large input]",
)
@input_options
def command(
    paths: tuple[str, ...],
    output: str,
    title: str | None,
    area: str | None,
    baselines: tuple[str, ...],
    ids: str | None,
    mission: str | None,
    max_age_days: float,
    baseline_mission: str | None,
    model: str | None,
    threshold: float | None,
    jobs: int | None,
    inputs: "InputOptions",
) -> None:
    """Write a mission report to review in a browser.

    Each INPUT is a log, a waterfall image, a folder of them, or a daemon's journal or state folder. The report is
    one HTML file that needs no network.
    """
    from auvdetect.model import load_model
    from auvdetect.shore.report import write_report

    check_not_input(output, *paths, *baselines, area, ids, model)
    check_page_output(output)
    with progress("Reporting") as bar:
        chosen = None if model is None else load_model(model)
        result = write_report(
            paths,
            output,
            chosen,
            threshold,
            title=title,
            mission=mission,
            max_age_days=max_age_days,
            area=area,
            baselines=baselines,
            baseline_mission=baseline_mission,
            ids=ids,
            inputs=inputs,
            jobs=jobs,
            progress=bar,
        )
    for error in result.errors:
        report_error(error)
    click.echo(f"{output}: {count(result.contacts, 'contact')} to review")
    for line in result.figures:
        click.echo(line)
    if result.errors:
        raise click.exceptions.Exit(2)
