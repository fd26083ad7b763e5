"""`auvdetect report`: logs, images or a journal in, one HTML file out."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, check_writable, write_atomic
from auvdetect.formats import InputOptions, find_inputs, is_image, is_log
from auvdetect.formats.folders import as_paths
from auvdetect.model import Model, load_model
from auvdetect.onboard.journal import is_journal
from auvdetect.reports.mission import Mission, Source
from auvdetect.reports.page import render_report
from auvdetect.survey.report_contacts import contacts_around
from auvdetect.survey.report_journal import read_streams
from auvdetect.survey.report_logs import read_recording
from auvdetect.survey.runner import Progress, Reached, ignore, run_files, work_of

MAX_DETECTIONS = 20_000
# The slider goes this far under the threshold, unless that would bring in more than MAX_WEAKER detections.
SCORE_MARGIN = 1.0
MAX_WEAKER = 2000
_WATERFALL_BYTES = 32_000_000
_PARALLEL_FROM_BYTES = 100_000_000


@dataclass(frozen=True)
class ReportResult:
    """The number of contacts at the threshold, and one line for each file that had to be left out."""

    contacts: int
    errors: tuple[str, ...]


def write_report(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    model: Model | None = None,
    threshold: float | None = None,
    *,
    title: str | None = None,
    inputs: InputOptions | None = None,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> ReportResult:
    """Write the report of logs, images and folders of them, or of one journal. `jobs=None` uses every core."""
    given = as_paths(paths)
    check_writable(output)
    if is_log(output) or is_image(output) or is_journal(output):
        raise InputError(f"{output}: the report is an HTML file; give it a name that ends in .html")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError("--threshold must be a finite number")
    errors: list[str] = []
    if not any(map(is_journal, given)):
        files, model = find_inputs(given), model or load_model()
        mission, errors = _from_files(files, model, threshold, inputs or InputOptions(), jobs, progress)
    elif len(given) > 1:
        raise InputError("a journal makes a report by itself; give it alone, or give only logs and images")
    elif model is not None:
        raise InputError(f"{given[0]}: --model cannot score a journal, which holds no pings; give the logs")
    else:
        mission = _from_journal(given[0], threshold)

    for message in mission.problems:
        warnings.warn(message, InputWarning, stacklevel=2)
    source = Path(given[0]).absolute() if len(given) == 1 else None
    mission = replace(
        mission,
        title=title or (source.name if source else "Mission report"),
        stem=(source if source and source.is_file() and not mission.journal else Path(output)).stem,
        problems=[*(f"Left out, so not searched: {error}" for error in errors), *mission.problems],
    )
    write_atomic(output, render_report(mission))
    return ReportResult(sum(contact.score >= mission.threshold for contact in mission.contacts), tuple(errors))


def _from_journal(path: str, threshold: float | None) -> Mission:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        journal, recordings, contacts = read_streams(path)
    detections = [seen for recording in recordings for seen in recording.detections]
    if len(detections) > MAX_DETECTIONS:
        raise InputError(f"{path}: {len(detections):,} detections are more than a report holds ({MAX_DETECTIONS:,})")
    lowest = math.floor(100 * min((seen.score for seen in detections), default=0.0)) / 100
    return Mission(
        recordings=recordings,
        contacts=contacts,
        model=", ".join(dict.fromkeys(seen.model for seen in detections)),
        threshold=lowest if threshold is None else max(threshold, lowest),
        lowest_score=lowest,
        journal=journal,
        problems=[str(warning.message) for warning in caught if warning.category is InputWarning],
    )


def _from_files(
    files: list[str],
    model: Model,
    threshold: float | None,
    inputs: InputOptions,
    jobs: int | None,
    progress: Progress | None,
) -> tuple[Mission, list[str]]:
    threshold = float(model.threshold if threshold is None else threshold)
    errors: list[str] = []
    task = partial(_read, model, threshold - SCORE_MARGIN, inputs, max(sum(map(work_of, files)), 1))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        recordings = list(
            run_files(
                task,
                files,
                on_error=errors.append,
                on_progress=progress or ignore,
                jobs=jobs,
                parallel_bytes=_PARALLEL_FROM_BYTES,
            )
        )
    problems = [str(warning.message) for warning in caught if warning.category is InputWarning]
    if not recordings:
        others = f" (nor could {len(errors) - 1} more be read)" if len(errors) > 1 else ""
        raise InputError(errors[0] + others if errors else "there is no input to report on")

    scores = sorted((seen.score for recording in recordings for seen in recording.detections), reverse=True)
    weaker = [score for score in scores if score < threshold]
    if len(scores) - len(weaker) > MAX_DETECTIONS:
        raise InputError(f"more than {MAX_DETECTIONS:,} detections; raise --threshold, or report on fewer files")
    lowest = weaker[MAX_WEAKER - 1] if len(weaker) >= MAX_WEAKER else threshold - SCORE_MARGIN
    recordings = [
        replace(recording, detections=[seen for seen in recording.detections if seen.score >= lowest])
        for recording in recordings
    ]
    mission = Mission(
        recordings=recordings,
        contacts=contacts_around([seen for recording in recordings for seen in recording.detections], threshold),
        model=model.hash,
        threshold=threshold,
        lowest_score=lowest,
        problems=problems,
    )
    return mission, errors


def _read(
    model: Model, lowest_score: float, inputs: InputOptions, total_bytes: int, path: str, reached: Reached
) -> Iterator[Source]:
    waterfall_bytes = max(_WATERFALL_BYTES * work_of(path) // total_bytes, 300_000)
    yield read_recording(path, model, lowest_score, inputs, waterfall_bytes, reached)
