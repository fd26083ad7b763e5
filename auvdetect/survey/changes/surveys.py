"""The two sides of a comparison, as the loader gives them. This is the only part of `changes` that reads files."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from auvdetect.errors import InputError
from auvdetect.formats import InputOptions
from auvdetect.formats.folders import as_paths
from auvdetect.formats.gis.lists import is_list
from auvdetect.model import Model, load_model
from auvdetect.survey.loading.journals import stands_for_journal
from auvdetect.survey.loading.listened import is_listened
from auvdetect.survey.loading.lists import load_lists
from auvdetect.survey.loading.loader import OutletsFor, Paths, SurveyLoader
from auvdetect.survey.loading.runner import OnProgress, ignore
from auvdetect.survey.survey import Survey


def load_survey(
    paths: Paths,
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    *,
    mission: int | str | None = None,
    jobs: int | None = 1,
    on_error: Callable[[str], None] | None = None,
    on_progress: OnProgress = ignore,
    outlets_for: OutletsFor | None = None,
) -> Survey:
    """Logs and journals as one survey, with its weak candidates. The arguments are those of `SurveyLoader`."""
    names = as_paths(paths)
    for name in names:
        # A ZIP archive here is more likely of logs, which the loader tells of.
        if is_list(name) and not is_listened(name) and not name.lower().endswith(".zip"):
            raise InputError(f"{name}: an exported list can be a baseline, but the survey must be logs or a journal")
    loader = SurveyLoader(
        names,
        model,
        threshold,
        inputs,
        mission=mission,
        chips=True,
        images_in_folders=False,  # They have no positions.
        jobs=jobs,
        on_error=on_error,
        on_progress=on_progress,
    )
    return ready_to_compare(loader.load(weak=True, outlets_for=outlets_for), loader)


def load_baselines(
    paths: Paths,
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    *,
    mission: int | str | None = None,
    jobs: int | None = 1,
    on_error: Callable[[str], None] | None = None,
    on_progress: OnProgress = ignore,
    outlets_for: OutletsFor | None = None,
) -> list[Survey]:
    """A survey for each exported list and each journal, and one for all the logs together, in that order."""
    names = list({os.path.realpath(name): name for name in as_paths(paths)}.values())
    lists = [name for name in names if is_list(name) and not is_listened(name)]
    journals = [name for name in names if name not in lists and stands_for_journal(name)]
    logs = [name for name in names if name not in lists and name not in journals]
    if mission is not None and not journals:
        raise InputError("--baseline-mission chooses from a journal, and no baseline is one")

    model = model or load_model()
    load = partial(load_survey, model=model, threshold=threshold)
    baselines = load_lists(lists, model.threshold if threshold is None else threshold)
    baselines += [load(journal, mission=mission) for journal in journals]
    if logs:
        baselines.append(
            load(logs, inputs=inputs, jobs=jobs, on_error=on_error, on_progress=on_progress, outlets_for=outlets_for)
        )
    return baselines


def ready_to_compare(survey: Survey, loader: SurveyLoader) -> Survey:
    """The loader's survey with the thresholds that a comparison judges it by: every contact reaches `threshold`."""
    model_threshold = loader.settings.model.threshold
    if not loader.tallies:
        if len(survey.detections) < len(survey.candidates):
            # What the vehicle saw under a raised threshold is no contact, but it is not absent either.
            return replace(survey, threshold=loader.settings.threshold, model_threshold=model_threshold)
        # A journal's threshold may have changed, or be unknown, so its lowest score stands for it.
        lowest_score = min((seen.score for seen in survey.detections), default=0.0)
        return replace(survey, threshold=lowest_score, model_threshold=model_threshold)

    if not any(record.outline for record in survey.coverage):
        raise InputError(f"{survey.name}: it has no positions, so it cannot be compared with another survey")
    strong = [seen for seen in survey.detections if seen.score >= survey.threshold]
    if loader.journal is not None and len(strong) < len(survey.detections):
        # A vehicle searched at a lower threshold than the logs were. Its weaker detections count as their weak ones do.
        contacts = loader.journal.fuse_under_published_ids(strong)
        survey = Survey.from_records(
            strong, survey.coverage, survey.threshold, name=survey.name, contacts=contacts, candidates=survey.candidates
        )
    return replace(survey, model_threshold=model_threshold)
