"""`auvdetect plan`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from auvdetect import settings
from auvdetect.cli.assess import check_share
from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import input_options, max_age_option, model_options, setting_option
from auvdetect.cli.outputs import check_not_input, check_output
from auvdetect.cli.progress import Failures, progress
from auvdetect.errors import InputError

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("plan")
@click.argument("paths", metavar="[INPUT...]", nargs=-1)
@setting_option("area", settings.AREA, required=True)
@setting_option("operating_area", settings.OPERATING_AREA)
@setting_option("margin_m", settings.MARGIN_M, default=settings.MARGIN_M.default)
@setting_option("keep_out", settings.KEEP_OUT, multiple=True)
@setting_option("turn_radius_m", settings.TURN_RADIUS_M, default=settings.TURN_RADIUS_M.default)
@setting_option("goal", settings.GOAL, default=settings.GOAL.default, callback=check_share)
@click.option("--second-look/--no-second-look", default=None, help=f"{settings.SECOND_LOOK.help()} [default: on]")
@setting_option("baseline", settings.BASELINE, multiple=True)
@click.option("-o", "--output", required=True, metavar="NEXT.geojson|.gpx|.waypoints|.plan", help="The file to write.")
@click.option("--like", metavar="INPUT", help="Expect of each pass what this dive, anywhere, achieved.")
@click.option("--altitude-m", type=float, metavar="H", help="With no INPUT or --like. [default: 0.13 of --range-m]")
@click.option("--speed-mps", type=float, metavar="V", help="The speed to fly at. [default: as logged, else 1.5]")
@setting_option("descent_m", settings.DESCENT_M, default=settings.DESCENT_M.default)
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@mission_option
@max_age_option
@input_options
def command(
    paths: tuple[str, ...],
    area: str,
    operating_area: str | None,
    margin_m: float,
    keep_out: tuple[str, ...],
    turn_radius_m: float,
    goal: float,
    second_look: bool | None,
    baseline: tuple[str, ...],
    output: str,
    like: str | None,
    altitude_m: float | None,
    speed_mps: float | None,
    descent_m: float,
    model: str | None,
    threshold: float | None,
    as_json: bool,
    mission: str | None,
    max_age_days: float,
    inputs: "InputOptions",
) -> None:
    """Plan the dive that clears an area.

    Each INPUT is a log or a journal of what has been flown there. With none, the whole area is planned for a sonar
    with the range --range-m. The whole track keeps to the operating area, and out of holes and keep-out zones. The plan
    knows of no other hazard, and of no depth: check it on a chart before it is flown.
    """
    if (second_look or baseline) and not paths:
        raise click.UsageError(
            f"{'--baseline' if baseline else '--second-look'} needs an INPUT with contacts to look at"
        )
    settings.MARGIN_M.check(margin_m, "--margin-m")
    settings.TURN_RADIUS_M.check(turn_radius_m, "--turn-radius-m")
    settings.DESCENT_M.check(descent_m, "--descent-m")
    if altitude_m is not None and (paths or like):
        raise click.UsageError("--altitude-m is for a plan without INPUT or --like, whose Pd holds at their altitude")
    for flag, value, low, high in (("--altitude-m", altitude_m, 0.5, 100), ("--speed-mps", speed_mps, 0.1, 10)):
        if value is not None and not low <= value <= high:
            raise InputError(f"{flag} must be a number from {low} to {high}")
    from statistics import median

    from auvdetect.formats.gis.areas import read_area, read_keep_out
    from auvdetect.formats.gis.routes import formatter_for, write_route
    from auvdetect.model import load_model
    from auvdetect.survey.changes import compare, load_baselines, load_survey
    from auvdetect.survey.loading.loader import SurveyLoader
    from auvdetect.survey.loading.planting import load_unplanted
    from auvdetect.survey.plans import USUAL_SPEED_MPS, LateralRangeCurve, SafeWater, make_plan, summary
    from auvdetect.survey.plans.second_looks import wanting_a_look

    formatter_for(output)  # Refuses an unknown extension before any work.
    check_not_input(output, *paths, area, operating_area, *keep_out, *baseline, like, model)
    check_output(output)
    task_area = read_area(area)
    water = SafeWater.of(
        task_area,
        operating_area=read_area(operating_area) if operating_area else None,
        margin_m=margin_m,
        keep_out=read_keep_out(*keep_out) if keep_out else None,
        turn_radius_m=turn_radius_m,
    )
    chosen = None if model is None else load_model(model)
    failures = Failures()
    with progress("Planning") as bar:
        loader = SurveyLoader(
            paths,
            chosen,
            threshold,
            inputs,
            mission=mission,
            max_age_days=max_age_days,
            on_error=failures,
            on_progress=bar,
        )
        dives = load_unplanted(loader)
        flown = dives.survey.coverage
        # The example shows what one more pass will find, and how fast it is flown.
        if like:
            example = load_unplanted(SurveyLoader(like, chosen, threshold, inputs, on_progress=bar))
            curve = LateralRangeCurve.of(example.survey.coverage)
        elif paths:
            example, curve = dives, LateralRangeCurve.of(flown)
        else:
            example, curve = dives, LateralRangeCurve.assumed(inputs.range_m, altitude_m, inputs.nav_error_m)
        # The next dive's navigation may be as poor as the example's was at its worst.
        errors_m = [record.position_error_m or 0.0 for record in example.survey.coverage if record.searched]
        water = replace(water, nav_error_m=max(curve.error_m, inputs.nav_error_m or 0.0, *errors_m))

        survey, changes = dives.survey, None
        if baseline and second_look is not False:
            # A comparison needs the weak candidates too, which that search does not keep.
            survey = load_survey(paths, chosen, threshold, inputs, mission=mission, on_error=failures, on_progress=bar)
            earlier = load_baselines(baseline, chosen, threshold, inputs, on_error=failures, on_progress=bar)
            changes = compare(survey, earlier).changes
        plan = make_plan(
            task_area,
            curve,
            flown,
            water=water,
            goal=goal,
            speed_mps=speed_mps or median(example.speeds_mps or [USUAL_SPEED_MPS]),
            contacts=() if second_look is False else wanting_a_look(survey.contacts, survey.detections, changes),
            detections=survey.detections,
        )
    write_route(replace(plan.route, descent_m=descent_m), output)
    if as_json:
        click.echo(json.dumps(summary.as_dict(plan) | dives.survey.dates.as_dict(), indent=2))
    else:
        click.echo("\n".join([f"{output}: {summary.as_text(plan)}", *dives.survey.dates.lines()]))
    if plan.after < goal:
        click.echo(f"No safe plan was found that reaches {goal:g}.", err=True)
    for sentence in plan.advice:
        click.echo(sentence, err=True)
    failures.exit_if_any()
    if plan.after < goal:
        raise click.exceptions.Exit(1)
