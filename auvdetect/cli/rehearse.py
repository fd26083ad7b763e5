"""`auvdetect rehearse`."""

import json
from typing import Any

import click

from auvdetect.cli.options import Command, model_options, setting_option
from auvdetect.cli.progress import progress
from auvdetect.settings import settings_of
from auvdetect.shore.rehearsal.options import OPTIONS, Endpoints


def _simulator_options(command: Command) -> Command:
    for name, setting in reversed((OPTIONS | settings_of(Endpoints)).items()):
        command = setting_option(name, setting)(command)
    return command


@click.command("rehearse")
@click.argument("task_path", metavar="TASK.toml")
@click.option("-o", "--output", required=True, metavar="DIR", help="Where its files go.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--speed", default="max", metavar="X|max", show_default=True, help="Multiple of real time.")
@click.option("--publish", is_flag=True, help="Publish as a daemon and a pilot do. Giving an endpoint implies it.")
@model_options
@_simulator_options
def command(
    task_path: str,
    output: str,
    as_json: bool,
    speed: str,
    publish: bool,
    model: str | None,
    threshold: float | None,
    **options: Any,
) -> None:
    """Fly a task with a simulated vehicle.

    The daemon and the pilot run in closed loop with a vehicle that has a turn radius, a current and drifting
    navigation. DIR gets the log, the truth, the journal, a picture of the track over the clearance, and the report.
    Exits with 1 if the true track left safe water.
    """
    from auvdetect.model import load_model
    from auvdetect.pilot.task import read_task
    from auvdetect.shore.rehearsal.broadcast import Broadcast
    from auvdetect.shore.rehearsal.dive import Dive
    from auvdetect.shore.rehearsal.folder import rehearse
    from auvdetect.shore.rehearsal.scenario import scenario_for
    from firmware_sim.playback.replay import rate_of

    given = {name: value for name in settings_of(Endpoints) if (value := options.pop(name)) is not None}
    endpoints = Endpoints(**given) if publish or given else None
    rate, chosen_model = rate_of(speed), None if model is None else load_model(model)
    scenario = scenario_for(read_task(task_path), **options)
    goal = scenario.task.settings.goal

    with Broadcast(rate, endpoints) as broadcast, progress("Rehearsing", goal) as bar:

        def show(dive: Dive) -> None:
            bar.update(min(dive.pilot.clearance or 0.0, goal))

        result = rehearse(scenario, output, chosen_model, threshold, broadcast=broadcast, progress=show)
    click.echo(json.dumps(result.summary.as_dict(), indent=2) if as_json else result.describe())
    if result.summary.outside_m:
        click.echo("The track left safe water; check the task's turn_radius_m and nav_error_m", err=True)
        raise click.exceptions.Exit(1)
