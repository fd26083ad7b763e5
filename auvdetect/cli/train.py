"""`auvdetect train`."""

from typing import Any

import click

from auvdetect.cli.options import input_options
from auvdetect.cli.outputs import check_output
from auvdetect.cli.progress import Failures, progress
from auvdetect.cli.recipes import recipe_options
from auvdetect.words import count


@click.command("train")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MODEL.npz", help="The model file to write.")
@recipe_options("explicit-mlp, stacked-mlp or elm")
@input_options
def command(data: tuple[str, ...], output: str, features: str | None, learner: str | None, **options: Any) -> None:
    """Train a model on labelled images or reviewed logs.

    Each DATA folder is one survey, or a folder of surveys.
    """
    from auvdetect.training.fit import FEW_OBJECTS, train

    check_output(output, model=True)
    failures = Failures()
    options |= {"features": features or "full", "learner": learner or "explicit-mlp", "on_error": failures}
    with progress("Training") as bar:
        model = train(data, progress=bar, **options)
    model.save(output)
    facts = model.provenance
    objects, recordings = count(facts["objects"], "object"), count(facts["recordings"], "recording")
    click.echo(f"{output}: model {model.hash}, from {objects} in {recordings}")
    click.echo(f"It learned from {count(facts['labels'], 'label')} and {count(facts['verdicts'], 'verdict')}")
    share = f"{facts['out_of_fold_pd']:.0%}" if facts["objects"] >= FEW_OBJECTS else "an unknown share"
    click.echo(
        f"Threshold {model.threshold:.3f}: out of fold, it finds {share} of the objects "
        f"at {facts['false_alarms_a_frame']} false alarms a frame"
    )
    failures.exit_if_any()
