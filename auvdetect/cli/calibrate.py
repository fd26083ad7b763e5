"""`auvdetect calibrate`."""

from typing import Any

import click

from auvdetect.cli.options import input_options, model_option
from auvdetect.cli.outputs import check_output
from auvdetect.cli.progress import Failures, progress, report_error
from auvdetect.words import count


@click.command("calibrate")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "--pd", type=float, metavar="P", help="The least share of planted mines to find. Never raises the threshold."
)
@click.option("--alarms-per-km2", type=float, metavar="X", help="Detections per km² searched, real objects included.")
@click.option("--allow-pd-loss", is_flag=True, help="Accept a threshold that lowers Pd by more than 0.1.")
@model_option
@click.option("-o", "--output", required=True, metavar="MODEL.npz", help="The model file to write.")
@input_options
def command(
    paths: tuple[str, ...],
    pd: float | None,
    alarms_per_km2: float | None,
    allow_pd_loss: bool,
    model: str | None,
    output: str,
    inputs: Any,
) -> None:
    """Set the threshold for a site from unlabelled recordings.

    Give --pd or --alarms-per-km2.
    """
    from auvdetect.model import load_model
    from auvdetect.training.calibration import NotCalibratedError, calibrate, change_of

    check_output(output, model=True)
    failures, goal = Failures(), {"pd": pd, "allow_pd_loss": allow_pd_loss, "inputs": inputs}
    try:
        with progress("Calibrating") as bar:
            result = calibrate(paths, alarms_per_km2, load_model(model), progress=bar, on_error=failures, **goal)
    except NotCalibratedError as error:
        report_error(f"{output} is not written: {error}")
        raise click.exceptions.Exit(1) from None
    result.save(output)
    facts = result.provenance["calibration"]
    click.echo(
        f"{output}: threshold {result.threshold:.3f} (was {facts['threshold_before']:.3f}), "
        f"which gives {count(facts['alarms'], 'alarm')} in {facts['searched_km2']:.3g} km² searched"
    )
    click.echo(change_of(facts))
    failures.exit_if_any()
