"""`auvdetect calibrate`."""

from typing import Any

import click

from auvdetect.cli.options import input_options
from auvdetect.cli.outputs import check_output
from auvdetect.cli.progress import Failures, progress
from auvdetect.words import count


@click.command("calibrate")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@click.option("--alarms-per-km2", type=float, required=True, metavar="X", help="Detections per km² searched.")
@click.option("--model", metavar="MODEL.npz", help="[default: the shipped model]")
@click.option("-o", "--output", required=True, metavar="MODEL.npz", help="The model file to write.")
@input_options
def command(paths: tuple[str, ...], alarms_per_km2: float, model: str | None, output: str, inputs: Any) -> None:
    """Set the threshold for a site from unlabelled recordings."""
    from auvdetect.model import load_model
    from auvdetect.training.calibration import calibrate

    check_output(output, model=True)
    failures = Failures()
    with progress("Calibrating") as bar:
        result = calibrate(paths, alarms_per_km2, load_model(model), inputs=inputs, progress=bar, on_error=failures)
    result.save(output)
    facts = result.provenance["calibration"]
    click.echo(
        f"{output}: threshold {result.threshold:.3f} (was {facts['threshold_before']:.3f}), "
        f"which gives {count(facts['alarms'], 'alarm')} in {facts['searched_km2']:.3g} km² searched"
    )
    failures.exit_if_any()
