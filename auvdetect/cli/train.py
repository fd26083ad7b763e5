"""`auvdetect train`."""

from typing import Any

import click

from auvdetect.cli.options import input_options
from auvdetect.cli.progress import progress
from auvdetect.cli.recipes import recipe_options
from auvdetect.files import check_writable


@click.command("train")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MODEL.npz", help="The model file to write.")
@recipe_options("explicit-mlp, stacked-mlp or elm")
@input_options
def command(data: tuple[str, ...], output: str, features: str | None, learner: str | None, **options: Any) -> None:
    """Train a model on labelled images or reviewed logs.

    Each DATA folder is one survey, or a folder of surveys.
    """
    from auvdetect.training.fit import train

    check_writable(output)
    with progress("Training") as bar:
        model = train(data, features=features or "full", learner=learner or "explicit-mlp", progress=bar, **options)
    model.save(output)
    facts = model.provenance
    click.echo(f"{output}: model {model.hash}, from {facts['objects']} objects in {facts['recordings']} recordings")
    click.echo(f"It learned from {facts['labels']} labels and {facts['verdicts']} verdicts")
    click.echo(
        f"Threshold {model.threshold:.3f}: out of fold, it finds {facts['out_of_fold_pd']:.0%} of the objects "
        f"at {facts['false_alarms_a_frame']} false alarms a frame"
    )
