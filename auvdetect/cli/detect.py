"""`auvdetect detect`."""

import math
import sys
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import SwathPings, export_options, input_options, model_options
from auvdetect.cli.progress import progress, report_error

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions
    from auvdetect.formats.gis.tables import Record
    from auvdetect.survey.ids import Register


@click.command("detect")
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True)
@model_options
@click.option("--all", "everything", is_flag=True, help="Every scored candidate, whatever its score.")
@click.option("--contacts", is_flag=True, help="One record for each object, fused across passes and files.")
@click.option("--coverage", is_flag=True, help="Where the seabed was searched and where not.")
@export_options
@click.option("--jobs", type=int, metavar="N", help="Files at once; -1 for one a core. [default: by the work to do]")
@click.option("--swath-pings", type=SwathPings(), default=256, help="Pings read at once; results are the same for any.")
@click.option("--ids", metavar="IDS.jsonl", help="With --contacts: the register that keeps each id with its object.")
@mission_option
@input_options
def command(
    paths: tuple[str, ...],
    model: str | None,
    threshold: float | None,
    everything: bool,
    contacts: bool,
    coverage: bool,
    form: str | None,
    output: str | None,
    jobs: int | None,
    swath_pings: int,
    ids: str | None,
    mission: str | None,
    inputs: "InputOptions",
) -> None:
    """Find mine-like objects in logs and images.

    Each INPUT is a sonar log, a ROS 2 bag, a waterfall image, or a folder of them. A summary of the search goes to
    standard error. Given a daemon's journal or state folder instead, it exports what the vehicle found.
    """
    if everything and threshold is not None:
        raise click.UsageError("give --threshold or --all, not both")
    if contacts and coverage:
        raise click.UsageError("give --contacts or --coverage, not both")
    if ids is not None and not contacts:
        raise click.UsageError("--ids goes with --contacts")
    if jobs is not None and jobs < 1 and jobs != -1:
        raise click.UsageError("--jobs must be at least 1, or -1 for one a core")
    from auvdetect.cli.outputs import check_not_input, check_output
    from auvdetect.formats import find_inputs
    from auvdetect.formats.gis.exports import check_format, export, format_for
    from auvdetect.model import load_model
    from auvdetect.records import Contact, Coverage, Detection
    from auvdetect.survey.id_file import load_register
    from auvdetect.survey.journals import are_journals
    from auvdetect.survey.process import Batch

    from_journal = are_journals(paths)
    files, output = list(paths) if from_journal else find_inputs(paths), None if output == "-" else output
    if output is not None:
        check_not_input(output, *files, model, ids)
        check_output(output)
    form = form or format_for(output)
    kind = Contact if contacts else Coverage if coverage else Detection
    check_format(form, kind)
    register = None if ids is None else load_register(ids)
    if from_journal:
        if model is not None or everything or inputs != type(inputs)():
            raise click.UsageError("a journal holds no pings, so --model, --all and the input options need the logs")
        return _export_journal(files, mission, threshold, kind, form, output, register, ids)
    if mission is not None:
        raise click.UsageError("--mission goes with a journal")
    with progress("Detecting", bar=output is not None or form == "table" or not sys.stdout.isatty()) as bar:
        batch = Batch(
            files,
            load_model(model),
            -math.inf if everything else threshold,
            inputs,
            swath_pings=swath_pings,
            jobs=jobs,
            on_error=report_error,
            on_progress=bar.update,
        )
        records = batch.records(kind)
        # A table is sorted, and so waits for the end in any case; the bar must be gone before it is printed.
        first = list(islice(records, None if form == "table" or register else 1))
        # When no file can be read, an empty export would say "nothing found", and replace the last good one.
        if batch.failures == len(files):
            raise click.exceptions.Exit(2)
        first = _registered(first, register, ids)
        if form != "table":
            export(chain(first, records), kind, form, output)
    if form == "table":
        export(first, kind, form, output)
    click.echo(batch.summary(), err=True)
    if batch.failures:
        raise click.exceptions.Exit(2)


def _export_journal(
    paths: list[str],
    mission: str | None,
    threshold: float | None,
    kind: "type[Record]",
    form: str,
    output: str | None,
    register: "Register | None",
    ids: str | None,
) -> None:
    from auvdetect.formats.gis.exports import export
    from auvdetect.records import Contact, Coverage
    from auvdetect.survey.journals import load_journal

    found = load_journal(paths, mission, threshold=threshold, chips=False)
    records = found.contacts if kind is Contact else found.coverage if kind is Coverage else found.detections
    export(_registered(records, register, ids), kind, form, output)
    click.echo(found.summary(), err=True)


def _registered(contacts: list[Any], register: "Register | None", ids: str | None) -> list[Any]:
    from auvdetect.survey.id_file import save_register

    if register is not None:
        contacts = register.assign(contacts)
        save_register(register, ids)
    return contacts
