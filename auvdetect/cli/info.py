"""`auvdetect info`."""

import json
from typing import TYPE_CHECKING

import click

from auvdetect import console
from auvdetect.cli.options import input_options
from auvdetect.cli.progress import Failures
from auvdetect.errors import InputError

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


@click.command("info")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, for each file.")
@input_options
def command(paths: tuple[str, ...], as_json: bool, inputs: "InputOptions") -> None:
    """Describe logs, images, journals and models."""
    from auvdetect.shore.info import as_text, describe, find_files

    failures = Failures()
    for path in find_files(list(paths)):
        try:
            description = describe(path, inputs)
        except InputError as error:
            failures(str(error))
        else:
            click.echo(json.dumps(description) if as_json else as_text(description))
        if console.reader_gone():
            break
    failures.exit_if_any()
