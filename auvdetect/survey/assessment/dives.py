"""Logs, images and journals brought together as their records, with the outcome of planting where there are pings."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from auvdetect.detect.fusion import fuse
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.planting.trial import Outcome, Trial, planter_for
from auvdetect.detect.repeats import without_repeats
from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, find_inputs, is_image
from auvdetect.formats.folders import as_paths
from auvdetect.formats.images import size_of
from auvdetect.model import Model, load_model
from auvdetect.records import Contact, Coverage, Detection, Swath
from auvdetect.survey.journals import are_journals, load_journal
from auvdetect.survey.ranking import ranked
from auvdetect.survey.runner import FileTally, Progress, Reached, ignore, run_files, search_file, work_of


@dataclass
class Dives:
    """No planted object is among the records. `threshold` is that of the logs, or else of the journals."""

    threshold: float | None = None
    coverage: list[Coverage] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    speeds_mps: list[float] = field(default_factory=list)
    tallies: list[FileTally] = field(default_factory=list)
    journals: int = 0
    failures: int = 0

    def contacts(self) -> list[Contact]:
        return ranked(fuse(self.detections), self.detections, self.coverage, self.threshold)

    def add(self, other: "Dives") -> None:
        for name in ("coverage", "detections", "outcomes", "speeds_mps", "tallies"):
            getattr(self, name).extend(getattr(other, name))


def read_dives(
    paths: PathLike | Iterable[PathLike],
    model: Model | None = None,
    threshold: float | None = None,
    inputs: InputOptions | None = None,
    *,
    mission: int | str | None = None,
    jobs: int | None = None,
    on_error: Callable[[str], None] | None = None,
    on_progress: Progress = ignore,
) -> Dives:
    """A bad file raises `InputError`, unless `on_error` is there to be told and some other input can be read."""
    names = as_paths(paths)
    stored = [name for name in names if are_journals([name])]
    journals = list({os.path.realpath(name): name for name in stored}.values())
    files, dives, errors = find_inputs(name for name in names if name not in stored), Dives(), []
    aboard = Dives()
    if journals and not files and (model or threshold is not None):
        raise InputError(
            f"{journals[0]}: a journal's Pd is for the model and threshold aboard; give its logs for others"
        )
    if mission is not None and not journals:
        raise InputError("--mission chooses from a journal, and no input is one")
    for path in journals:
        try:
            contents = load_journal(path, mission, chips=False)
        except InputError as error:
            errors.append(str(error))
            continue
        aboard.add(Dives(coverage=contents.coverage, detections=contents.detections))
        dives.journals, dives.threshold = dives.journals + 1, contents.threshold
    if files:
        model = model or load_model()
        dives.threshold = model.threshold if threshold is None else threshold
        task = partial(plant_file, model, dives.threshold, inputs or InputOptions(), files, sonar_bytes(files))
        for found in run_files(task, files, jobs=jobs, on_error=errors.append, on_progress=on_progress):
            dives.add(found)
    # The logs come first, so that of a dive given both ways the records kept are those that planting has checked.
    dives.add(aboard)
    if dives.journals and (files or dives.journals > 1):
        distinct = {(seen.stream, seen.id, seen.time): seen for seen in dives.detections}
        dives.detections, dives.coverage = without_repeats(distinct.values(), dives.coverage)
    if errors and not (on_error and (dives.tallies or dives.journals)):
        for message in errors[:-1] if on_error else ():
            (on_error or ignore)(message)
        raise InputError(errors[-1] if on_error else errors[0])
    for message in errors:
        (on_error or ignore)(message)
    dives.failures = len(errors)
    return dives


def sonar_bytes(files: Sequence[str]) -> int:
    """About how many bytes the samples of these files take."""
    return sum(_pixels(path) if is_image(path) else work_of(path) for path in files)


def _pixels(path: str) -> int:
    try:
        width, height = size_of(path)
    except InputError:
        return 0  # reading it will name the fault
    return width * height


def plant_file(
    model: Model,
    threshold: float,
    inputs: InputOptions,
    files: Sequence[str],
    input_bytes: int,
    path: str,
    reached: Reached,
    outlets: Outlets | None = None,
) -> Iterator[Dives]:
    """The task of `run_files` for one of `files`, which hold `input_bytes` in all."""
    trial = Trial(model, threshold, partial(planter_for, model, input_bytes, files.index(path)), outlets)
    tally, speeds_mps = FileTally(path), []

    def hold(swath: Swath) -> None:
        trial.hold(swath)
        if len(moving := swath.speed_mps[swath.speed_mps > 0.1]):
            speeds_mps.append(float(moving[len(moving) // 2]))

    result = trial.finish(search_file(tally, trial.detector, inputs, on_swath=hold, reached=reached))
    yield Dives(threshold, result.coverage, result.detections, result.outcomes, speeds_mps, [tally])
