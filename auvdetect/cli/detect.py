"""`auvdetect detect`."""

import math
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

from auvdetect.cli.journals import mission_option
from auvdetect.cli.options import SwathPings, export_options, input_options, model_options
from auvdetect.cli.progress import Failures, progress

if TYPE_CHECKING:
    from auvdetect.formats import InputOptions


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

    Each INPUT is a sonar log, a ROS 2 bag, a waterfall image, a folder of them, or a daemon's journal or state folder,
    which gives what the vehicle found. A summary of the search goes to standard error.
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
    from auvdetect.formats.gis.exports import check_format, export, format_for
    from auvdetect.model import load_model
    from auvdetect.records import Contact, Coverage, Detection
    from auvdetect.survey.id_file import load_register, save_register
    from auvdetect.survey.loading.loader import SurveyLoader
    from auvdetect.survey.loading.summary import summarise

    kind: type[Any] = Detection
    if contacts:
        kind = Contact
    elif coverage:
        kind = Coverage
    if output == "-":
        output = None
    failures = Failures()

    # A bar would tangle with records that are printed as they come.
    prints_as_it_goes = output is None and form not in (None, "table") and sys.stdout.isatty()
    with progress("Detecting", bar=not prints_as_it_goes) as bar:
        loader = SurveyLoader(
            paths,
            load_model(model),
            -math.inf if everything else threshold,
            inputs,
            mission=mission,
            swath_pings=swath_pings,
            jobs=jobs,
            on_error=failures,
            on_progress=bar,
        )
        if loader.has_only_journals and (model is not None or everything or inputs != type(inputs)()):
            raise click.UsageError("a journal holds no pings, so --model, --all and the input options need the logs")
        if output is not None:
            check_not_input(output, *loader.files, *loader.journal_paths, model, ids)
            check_output(output)
        form = form or format_for(output)
        check_format(form, kind)
        register = None if ids is None else load_register(ids)

        survey = None
        records: Iterable[Any]
        if contacts or loader.journal_paths:
            survey = loader.load()
            if register is not None:
                records = register.assign(survey.contacts)
                save_register(register, ids)
            elif contacts:
                records = survey.contacts
            elif coverage:
                records = survey.coverage
            else:
                records = survey.detections
        else:
            records = _started(loader.stream(kind))

        if form == "table":
            # A table is sorted, and so waits for the end in any case. The bar must be gone before it is printed.
            records = list(records)
        else:
            export(records, kind, form, output)
    if form == "table":
        export(records, kind, form, output)
    click.echo(summarise(loader, survey), err=True)
    failures.exit_if_any()


def _started(records: Iterator[Any]) -> Iterator[Any]:
    """The same records, with the first one read now. If no file can be read, that raises before any export begins."""
    first = list(islice(records, 1))
    return chain(first, records)
