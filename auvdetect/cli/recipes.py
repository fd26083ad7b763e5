"""Options that `train` and `evaluate` share."""

from collections.abc import Callable
from typing import Any

import click

from auvdetect.model.feature_sets import FEATURE_SETS


def recipe_options(learners: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds --features, --learner, --seed, --other-objects and --incomplete. The first two are None unless given."""
    options = (
        click.option(
            "--features",
            type=click.Choice(list(FEATURE_SETS), case_sensitive=False),
            help="What describes a candidate. paper is the published grey histogram; "
            "foreground is untrained. [default: full]",
        ),
        click.option("--learner", metavar="NAME", help=f"The classifier: {learners}. [default: explicit-mlp]"),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**32 - 1),
            default=0,
            metavar="N",
            help="Seed of the training. [default: 0]",
        ),
        click.option(
            "--other-objects",
            type=click.Choice(["labelled", "find", "reject"], case_sensitive=False),
            default="labelled",
            help="Which objects that are not mine-like should be found: those labelled NOMBO, also those that a "
            "review calls other objects, or none. [default: labelled]",
        ),
        click.option(
            "--incomplete",
            multiple=True,
            metavar="SURVEY",
            help="A survey, by its folder's name, that holds objects which nobody labelled. Its labelled objects "
            "count, and its other candidates are neither negatives nor false alarms. Repeat it for more.",
        ),
    )

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
