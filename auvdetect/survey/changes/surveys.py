"""One side of a comparison, from logs, a journal or exported lists."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.fusion import fuse
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, find_inputs, is_image
from auvdetect.formats.folders import as_paths
from auvdetect.formats.gis.lists import is_list, read_list
from auvdetect.model import Model, load_model
from auvdetect.survey import survey as survey_records
from auvdetect.survey.journals import are_journals, load_journal
from auvdetect.survey.process import Batch
from auvdetect.survey.ranking import ranked
from auvdetect.survey.runner import Progress, ignore

Paths = PathLike | Iterable[PathLike]


@dataclass(kw_only=True)
class Survey(survey_records.Survey):
    """A survey with the `logs` that can be read again for pictures."""

    logs: list[str] = field(default_factory=list)
    model: Model | None = None
    inputs: InputOptions = field(default_factory=InputOptions)

    def __post_init__(self) -> None:
        self.model_threshold = self.model.threshold if self.model else None


def load_survey(
    paths: Paths,
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    *,
    mission: int | str | None = None,
    jobs: int | None = 1,
    on_error: Callable[[str], None] | None = None,
    on_progress: Progress = ignore,
) -> Survey:
    """Logs, or the files of one journal. A bad file raises `InputError`, unless `on_error` is there to be told."""
    names = as_paths(paths)
    for name in filter(is_list, names):
        raise InputError(f"{name}: an exported list can be a baseline, but the survey must be logs or a journal")
    if are_journals(names):
        found = load_journal(names, mission, threshold=threshold)
        lowest = min((seen.score for seen in found.detections), default=0.0)
        contacts = ranked(found.contacts, found.detections, found.coverage, threshold or found.threshold)
        survey = Survey(
            name=found.path, contacts=contacts, candidates=found.detections, coverage=found.coverage, threshold=lowest
        )
        if threshold is None:
            return survey
        # What the vehicle saw under a raised threshold is no contact, but it is not absent either.
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            stored = load_journal(names, mission).detections
        if len(stored) == len(found.detections):
            return survey
        return replace(survey, candidates=stored, threshold=threshold, model=model or load_model())
    if mission is not None:
        raise InputError("--mission chooses from a journal, and the input is none")
    files, errors, model = find_inputs(names), list[str](), model or load_model()
    # Pictures in a mission's folder have no positions.
    files = [path for path in files if path in names or not is_image(path)] or files
    threshold = model.threshold if threshold is None else threshold
    batch = Batch(
        files, model, threshold, inputs, weak=True, jobs=jobs, on_error=errors.append, on_progress=on_progress
    )
    candidates, coverage = batch.detections_and_coverage()
    if errors and not (on_error and batch.results):
        raise InputError(errors[0])
    for message in errors:
        (on_error or ignore)(message)
    if not any(record.outline for record in coverage):
        raise InputError(f"{', '.join(names)}: it has no positions, so it cannot be compared with another survey")
    strong = [seen for seen in candidates if seen.score >= threshold]
    return Survey(
        name=", ".join(names),
        contacts=ranked(fuse(strong), strong, coverage, threshold),
        candidates=candidates,
        coverage=coverage,
        threshold=threshold,
        weak=True,
        logs=files,
        model=model,
        inputs=inputs or InputOptions(),
    )


def load_baselines(
    paths: Paths,
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    *,
    mission: int | str | None = None,
    jobs: int | None = 1,
    on_error: Callable[[str], None] | None = None,
    on_progress: Progress = ignore,
) -> list[Survey]:
    """A survey for each list and each journal, and one for all the logs together, in that order."""
    names = list({os.path.realpath(name): name for name in as_paths(paths)}.values())
    surveys = _from_lists([name for name in names if is_list(name)], model, threshold)
    journals = [name for name in names if not is_list(name) and are_journals([name])]
    if mission is not None and not journals:
        raise InputError("--baseline-mission chooses from a journal, and no baseline is one")
    surveys += [load_survey(name, model, threshold, mission=mission) for name in journals]
    if logs := [name for name in names if not is_list(name) and name not in journals]:
        surveys.append(
            load_survey(logs, model, threshold, inputs, jobs=jobs, on_error=on_error, on_progress=on_progress)
        )
    return surveys


def _from_lists(names: Sequence[str], model: Model | None, threshold: float | None) -> list[Survey]:
    surveys, coverage = [], []
    for name in names:
        listed = read_list(name)
        coverage += listed.coverage
        if listed.detections:
            cut = (model or load_model()).threshold if threshold is None else threshold
            # A spreadsheet may have rounded the ids.
            found = [replace(seen, id=number) for number, seen in enumerate(listed.detections, 1)]
            contacts = fuse(seen for seen in found if not seen.score < cut)
            weak = any(seen.score < cut for seen in found)
            surveys.append(Survey(name=name, contacts=contacts, candidates=found, threshold=cut, weak=weak))
        elif not listed.coverage:
            surveys.append(Survey(name=name, contacts=listed.contacts, threshold=-math.inf, last_id=listed.last_id))
    if coverage and not surveys:
        raise InputError(f"{names[0]}: coverage alone is no baseline; give that survey's contacts too")
    if coverage:
        surveys[0].coverage = coverage
    return surveys
