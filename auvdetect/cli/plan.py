"""`auvdetect plan`."""

import json
import warnings
from typing import TYPE_CHECKING

import click

from auvdetect.cli.assess import check_share
from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import input_options, model_options
from auvdetect.cli.outputs import check_not_input
from auvdetect.cli.progress import Failures, progress
from auvdetect.errors import InputError, InputWarning

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("plan")
@click.argument("paths", metavar="[INPUT...]", nargs=-1)
@click.option("--area", required=True, metavar="AREA", help="The task area: a polygon in GeoJSON or KML.")
@click.option("--goal", type=float, default=0.95, metavar="P", callback=check_share, help="Clearance. [default: 0.95]")
@click.option("--second-look", is_flag=True, help="Add a short leg past each doubtful contact.")
@click.option("-o", "--output", required=True, metavar="NEXT.geojson|.gpx|.waypoints|.plan", help="The file to write.")
@click.option("--like", metavar="INPUT", help="Expect of each pass what this dive, anywhere, achieved.")
@click.option("--altitude-m", type=float, metavar="H", help="With no INPUT or --like. [default: 0.13 of --range-m]")
@click.option("--speed-mps", type=float, metavar="V", help="For the time. [default: as logged, else 1.5]")
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@mission_option
@input_options
def command(
    paths: tuple[str, ...],
    area: str,
    goal: float,
    second_look: bool,
    output: str,
    like: str | None,
    altitude_m: float | None,
    speed_mps: float | None,
    model: str | None,
    threshold: float | None,
    as_json: bool,
    mission: str | None,
    inputs: "InputOptions",
) -> None:
    """Plan the dive that clears an area.

    Each INPUT is a log or a journal of what has been flown there. With none, the whole area is planned for a sonar
    with the range --range-m. The plan knows nothing of depths or hazards: check it on a chart before it is flown.
    """
    if second_look and not paths:
        raise click.UsageError("--second-look needs an INPUT with contacts to look at")
    if altitude_m is not None and (paths or like):
        raise click.UsageError("--altitude-m is for a plan without INPUT or --like, whose Pd holds at their altitude")
    for flag, value, low, high in (("--altitude-m", altitude_m, 0.5, 100), ("--speed-mps", speed_mps, 0.1, 10)):
        if value is not None and not low <= value <= high:
            raise InputError(f"{flag} must be a number from {low} to {high}")
    from statistics import median

    from auvdetect.files import check_writable
    from auvdetect.formats.gis.areas import read_area
    from auvdetect.formats.gis.routes import formatter_for, write_route
    from auvdetect.model import load_model
    from auvdetect.survey.assessment import assess
    from auvdetect.survey.loading.loader import SurveyLoader
    from auvdetect.survey.loading.planting import load_planted
    from auvdetect.survey.plans import USUAL_SPEED_MPS, LateralRangeCurve, make_plan, summary

    formatter_for(output)  # Refuses an unknown extension before any work.
    check_not_input(output, *paths, area, like, model)
    check_writable(output)
    task_area = read_area(area)
    chosen = None if model is None else load_model(model)
    failures = Failures()
    with progress("Planning") as bar:
        loader = SurveyLoader(paths, chosen, threshold, inputs, mission=mission, on_error=failures, on_progress=bar)
        dives = load_planted(loader)
        flown = assess(dives).trusted
        # The example shows what one more pass will find, and how fast it is flown.
        if like:
            example = load_planted(SurveyLoader(like, chosen, threshold, inputs, on_progress=bar))
            curve = LateralRangeCurve.of(assess(example).trusted)
        elif paths:
            example, curve = dives, LateralRangeCurve.of(flown)
        else:
            example, curve = dives, LateralRangeCurve.assumed(inputs.range_m, altitude_m, inputs.nav_error_m)
        plan = make_plan(
            task_area,
            curve,
            flown,
            goal=goal,
            speed_mps=speed_mps or median(example.speeds_mps or [USUAL_SPEED_MPS]),
            contacts=dives.survey.contacts if second_look else (),
            detections=dives.survey.detections if second_look else (),
        )
    write_route(plan.route, output)
    click.echo(json.dumps(summary.as_dict(plan), indent=2) if as_json else f"{output}: {summary.as_text(plan)}")
    if plan.crosses_hole:
        warnings.warn(
            "the route enters a hole in the area, and no way round was found; mend it by hand", InputWarning, 2
        )
    failures.exit_if_any()
    if plan.after < goal:
        click.echo(f"No plan was found that reaches {goal:g}; try a shorter range or a lower threshold", err=True)
        raise click.exceptions.Exit(1)
