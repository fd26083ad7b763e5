"""`auvdetect report`: from the arguments to the written file."""

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike, check_writable, write_atomic
from auvdetect.formats import InputOptions, is_image, is_log
from auvdetect.formats.folders import as_paths
from auvdetect.formats.gis.areas import read_area
from auvdetect.model import Model
from auvdetect.onboard.journal import is_journal
from auvdetect.settings import MAX_AGE_DAYS
from auvdetect.shore.report.assembly.change_pictures import ImagerySpool, before_and_after
from auvdetect.shore.report.assembly.changes import with_changes, with_registered_ids
from auvdetect.shore.report.assembly.journals import contents_of_journal, lowest_score_of
from auvdetect.shore.report.assembly.logs import contents_of_files, pd_source_of, search_files
from auvdetect.shore.report.assembly.pilot import with_pilot_decisions
from auvdetect.shore.report.assembly.seabed import seabed_of
from auvdetect.shore.report.assembly.thresholds import PdSource, clearance_by_threshold
from auvdetect.shore.report.contents import ReportContents
from auvdetect.shore.report.page.render import render_report
from auvdetect.shore.report.page.summary import dropout_warning, heading_lines
from auvdetect.survey.changes import compare, load_baselines
from auvdetect.survey.changes.surveys import ready_to_compare
from auvdetect.survey.id_file import load_register, save_register
from auvdetect.survey.loading.loader import Paths, SurveyLoader
from auvdetect.survey.loading.runner import OnProgress, ignore
from auvdetect.survey.ranking import ranked
from auvdetect.survey.survey import Survey
from auvdetect.task_area import TaskArea


@dataclass(frozen=True)
class ReportResult:
    """What the page opens with: the number of `contacts` listed, and its heading's other `figures` as lines.

    `errors` has one line for each file that had to be left out.
    """

    contacts: int
    errors: tuple[str, ...]
    figures: tuple[str, ...] = ()


def write_report(
    paths: Paths,
    output: PathLike,
    model: Model | None = None,
    threshold: float | None = None,
    *,
    title: str | None = None,
    mission: int | str | None = None,
    max_age_days: float | None = MAX_AGE_DAYS.default,
    area: PathLike | None = None,
    baselines: Paths = (),
    baseline_mission: int | str | None = None,
    ids: PathLike | None = None,
    inputs: InputOptions | None = None,
    jobs: int | None = 1,
    progress: OnProgress | None = None,
) -> ReportResult:
    """Write the report of logs, images, folders of them and journals. Each log is searched once.

    `mission` chooses one of a journal's missions, and `area` is the file of a task area. `baselines` are
    earlier surveys to compare with, and `ids` is the register of exported ids. `jobs=None` uses every core.
    Passes over `max_age_days` older than the newest clear nothing.
    """
    names, baseline_names = as_paths(paths), as_paths(baselines)
    _check_arguments(names, output, threshold)
    if baseline_mission is not None and not baseline_names:
        raise InputError("--baseline-mission goes with --baseline")
    errors: list[str] = []
    loader = SurveyLoader(
        names,
        model,
        threshold,
        inputs,
        mission=mission,
        max_age_days=max_age_days,
        chips=True,
        jobs=jobs,
        on_error=errors.append,
        on_progress=progress or ignore,
    )
    if loader.has_only_journals and model is not None:
        raise InputError(f"{names[0]}: --model cannot score a journal, which holds no pings; give the logs")
    register = load_register(ids)
    task_area = None if area is None else read_area(area)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if baseline_names:
            with TemporaryDirectory(prefix="auvdetect-") as folder:
                before, after = ImagerySpool(Path(folder, "before")), ImagerySpool(Path(folder, "after"))
                # The baselines come first, so that a bad one is told of before the long work.
                earlier = load_baselines(
                    baseline_names,
                    model,
                    threshold,
                    inputs,
                    mission=baseline_mission,
                    jobs=jobs,
                    outlets_for=before.outlets_for,
                )
                survey, contents, pd_source = _load(loader, errors, after)
                comparison = compare(ready_to_compare(survey, loader), earlier, register)
                contents = with_changes(contents, comparison, before_and_after(comparison, before, after), register)
        else:
            survey, contents, pd_source = _load(loader, errors, None)
            if ids is not None:
                contents = with_registered_ids(contents, register)
        contents = _with_seabed(contents, task_area, pd_source)

    # The operator may never see the terminal, so every warning goes into the page as well.
    warned = [str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)]
    problems = list(dict.fromkeys([*contents.problems, *dropout_warning(contents.recordings), *warned]))
    for message in problems:
        warnings.warn(message, InputWarning, stacklevel=2)

    only_input = Path(names[0]).absolute() if len(names) == 1 else None
    named_after = only_input if only_input and only_input.is_file() and loader.files else Path(output)
    contents = replace(
        contents,
        title=title or (only_input.name if only_input else contents.title),
        stem=named_after.stem,
        facts=[*survey.dates.facts(), *contents.facts],
        problems=[*(f"Left out, so not searched: {error}" for error in errors), *problems],
    )
    page = render_report(contents)
    save_register(register, ids)
    write_atomic(output, page)
    figures = (*heading_lines(contents), *survey.dates.lines())
    return ReportResult(sum(map(contents.is_listed, contents.contacts)), tuple(errors), figures)


def _check_arguments(names: list[str], output: PathLike, threshold: float | None) -> None:
    if not names:
        raise InputError("there is no input to report on")
    check_writable(output)
    if is_log(output) or is_image(output) or is_journal(output):
        raise InputError(f"{output}: the report is an HTML file; give it a name that ends in .html")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError("--threshold must be a finite number")


def _with_seabed(contents: ReportContents, area: TaskArea | None, pd_source: PdSource) -> ReportContents:
    coverage, start = contents.coverage, contents.threshold
    seabed = seabed_of(pd_source.coverage_at(coverage, start), area)
    if area is None:
        return replace(contents, seabed=seabed)
    clearances = clearance_by_threshold(coverage, area, pd_source, start, *contents.slider_range)
    return replace(contents, seabed=seabed, clearances=clearances)


def _load(
    loader: SurveyLoader, errors: list[str], spool: ImagerySpool | None
) -> tuple[Survey, ReportContents, PdSource]:
    """The survey, the report's recordings and ranked contacts, and what their Pd rests on.

    With a `spool`, the survey is one to compare.
    """
    try:
        files = search_files(loader, spool)
    except InputError as error:
        if not errors:
            raise
        raise InputError(f"{error} (nor could {len(errors)} more be read)") from None

    # A comparison passes over the images in a mission's folder, so they must not take its contacts' ids.
    comparing = spool is not None
    in_survey = [file for file in files if not (comparing and file.path in loader.folder_images)]
    candidates = [seen for file in in_survey for seen in file.detections]
    coverage = [record for file in in_survey for record in file.coverage]
    survey = loader.assemble(candidates, coverage, weak=comparing)

    if files:
        contents = contents_of_files(survey, files, loader)
    else:
        assert loader.journal is not None
        contents = contents_of_journal(loader.journal, loader.given_threshold)
    contacts = ranked(contents.contacts, contents.detections, contents.coverage, contents.threshold)
    pd_source = pd_source_of(files, loader.settings)
    if loader.journal is not None:
        pd_source = replace(pd_source, threshold_aboard=lowest_score_of(loader.journal))
        contents = with_pilot_decisions(contents, loader.journal.missions)
    return survey, replace(contents, contacts=contacts), pd_source
