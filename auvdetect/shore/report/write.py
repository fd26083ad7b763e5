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
from auvdetect.formats.gis.areas import read_area
from auvdetect.model import Model, load_model
from auvdetect.onboard.journal import is_journal
from auvdetect.shore.report.gather_changes import with_changes, with_ids
from auvdetect.shore.report.gather_journal import mission_of
from auvdetect.shore.report.gather_logs import Share, read_recording
from auvdetect.shore.report.gather_seabed import mosaic_of, seabed_of
from auvdetect.shore.report.mission import MAX_DETECTIONS, Mission, Source
from auvdetect.shore.report.page import render_report
from auvdetect.survey.changes import compare, load_baselines, load_survey
from auvdetect.survey.id_file import load_register, save_register
from auvdetect.survey.journals import are_journals
from auvdetect.survey.mosaic.preview import Preview
from auvdetect.survey.ranking import ranked
from auvdetect.survey.runner import Progress, Reached, ignore, run_files, work_of
from auvdetect.survey.weak_contacts import contacts_around

# The slider goes this far under the threshold, unless that would bring in more than MAX_WEAKER detections.
SCORE_MARGIN = 1.0
MAX_WEAKER = 2000
_WATERFALL_BYTES = 32_000_000
_MOSAIC_BYTES = 30_000_000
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
    mission: int | str | None = None,
    area: PathLike | None = None,
    baselines: PathLike | Iterable[PathLike] = (),
    baseline_mission: int | str | None = None,
    ids: PathLike | None = None,
    inputs: InputOptions | None = None,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> ReportResult:
    """Write the report of logs, images and folders of them, or of one journal.

    `mission` chooses one of a journal's missions, and `area` is the file of a task area. `baselines` are
    earlier surveys to compare with, and `ids` is the register of exported ids. `jobs=None` uses every core.
    """
    given = as_paths(paths)
    check_writable(output)
    if is_log(output) or is_image(output) or is_journal(output):
        raise InputError(f"{output}: the report is an HTML file; give it a name that ends in .html")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError("--threshold must be a finite number")
    from_journal, earlier = are_journals(given), as_paths(baselines)
    if from_journal and model is not None:
        raise InputError(f"{given[0]}: --model cannot score a journal, which holds no pings; give the logs")
    if mission is not None and not from_journal:
        raise InputError("--mission goes with a journal, and none was given")
    if baseline_mission is not None and not earlier:
        raise InputError("--baseline-mission goes with --baseline")
    register = load_register(ids)
    task_area = None if area is None else read_area(area)

    errors: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # First, so that a bad baseline is told of before the long work.
        before = earlier and load_baselines(earlier, model, threshold, inputs, mission=baseline_mission, jobs=jobs)
        if from_journal:
            made = mission_of(given, threshold, mission)
        else:
            files, model = find_inputs(given), model or load_model()
            made, errors = _from_files(files, model, threshold, inputs or InputOptions(), jobs, progress)
        contacts = ranked(made.contacts, made.detections, made.coverage, made.threshold)
        made = replace(made, contacts=contacts, seabed=seabed_of(made.coverage, task_area))
        if before:
            # Aligning two surveys takes every candidate, however weak, which is more than a report can keep.

            survey = load_survey(given, model, threshold, inputs, mission=mission, jobs=jobs, on_error=ignore)
            made = with_changes(made, compare(survey, before, register), register)
        elif ids is not None:
            made = with_ids(made, register)
    # The operator may never see the terminal, so every warning goes into the page as well.
    told = [str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)]
    problems = list(dict.fromkeys([*told, *made.problems]))
    for message in problems:
        warnings.warn(message, InputWarning, stacklevel=2)

    source = Path(given[0]).absolute() if len(given) == 1 else None
    made = replace(
        made,
        title=title or (source.name if source else "Mission report"),
        stem=(source if source and source.is_file() and not from_journal else Path(output)).stem,
        problems=[*(f"Left out, so not searched: {error}" for error in errors), *problems],
    )
    page = render_report(made)
    save_register(register, ids)
    write_atomic(output, page)
    return ReportResult(sum(map(made.lists, made.contacts)), tuple(errors))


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
    task = partial(_read, model, threshold, inputs, max(sum(map(work_of, files)), 1))
    run = partial(run_files, on_error=errors.append, on_progress=progress or ignore, jobs=jobs)
    read = list(run(task, files, parallel_bytes=_PARALLEL_FROM_BYTES))
    recordings = [recording for recording, _ in read]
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
        mosaic=mosaic_of([preview for _, preview in read]),
    )
    return mission, errors


def _read(
    model: Model, threshold: float, inputs: InputOptions, total_bytes: int, path: str, reached: Reached
) -> Iterator[tuple[Source, Preview]]:
    share = Share(*(max(whole * work_of(path) // total_bytes, 300_000) for whole in (_WATERFALL_BYTES, _MOSAIC_BYTES)))
    yield read_recording(path, model, threshold, threshold - SCORE_MARGIN, inputs, share, reached)
