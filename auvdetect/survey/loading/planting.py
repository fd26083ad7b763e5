"""Loads a survey, and meanwhile searches copies of its pings with reference mines planted in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from auvdetect.detect.detector import Detector
from auvdetect.detect.planting.trial import Outcome, Trial, planter_for
from auvdetect.detect.searcher import Searcher
from auvdetect.errors import InputError
from auvdetect.formats import is_image
from auvdetect.formats.images import size_of
from auvdetect.records import Detection, Swath
from auvdetect.survey.assessment import PlantedSurvey
from auvdetect.survey.loading.loader import SearchSettings, SurveyLoader
from auvdetect.survey.loading.runner import FileResult, Reading, Task, guessed_scale_notes, search_file, work_of

# Slower than this, the vehicle is taken to stand still.
_MOVING_MPS = 0.1


@dataclass
class PlantedFile(FileResult):
    """A file's own records, what became of each mine planted in it, and one logged speed for each swath."""

    outcomes: list[Outcome] = field(default_factory=list)
    speeds_mps: list[float] = field(default_factory=list)

    def note_speed(self, swath: Swath) -> None:
        moving_mps = swath.speed_mps[swath.speed_mps > _MOVING_MPS]
        if len(moving_mps):
            self.speeds_mps.append(float(moving_mps[len(moving_mps) // 2]))


def load_planted(loader: SurveyLoader) -> PlantedSurvey:
    """The loader's survey, with the outcome of planting wherever there are pings."""
    return _load(loader, partial(plant_file, loader.settings, loader.files, sonar_bytes(loader.files), Detector))


def load_unplanted(loader: SurveyLoader) -> PlantedSurvey:
    """The same with no outcomes, for a caller who needs only the Pd that the coverage states, and the speeds."""
    return _load(loader, partial(_search_file, loader.settings))


def _load(loader: SurveyLoader, task: Task[PlantedFile]) -> PlantedSurvey:
    if loader.has_only_journals and (loader.given_model is not None or loader.given_threshold is not None):
        raise InputError(
            f"{loader.journal_paths[0]}: a journal's Pd is for the model and threshold aboard; give its logs for others"
        )
    files = loader.search_files(task)
    detections = [seen for file in files for seen in file.detections]
    coverage = [record for file in files for record in file.coverage]
    survey = loader.assemble(detections, coverage)
    # A pass that is too old, or was given twice, has no coverage in the survey.
    streams = {record.stream for record in survey.coverage}
    scaled = [file for file in files if not file.guessed_scale]
    return PlantedSurvey(
        survey=survey,
        outcomes=[outcome for file in scaled if file.path in streams for outcome in file.outcomes],
        speeds_mps=[speed_mps for file in files for speed_mps in file.speeds_mps],
        files_of_assumed_scale=sum(file.assumed_scale for file in scaled),
        scale_notes=guessed_scale_notes(files, loader.settings.inputs),
        unread_files=loader.failures,
    )


def _search_file(settings: SearchSettings, path: str, reading: Reading) -> Iterator[PlantedFile]:
    file, detector = PlantedFile(path), settings.detector(settings.threshold)
    for record in search_file(file, detector, settings.inputs, on_swath=file.note_speed, reading=reading):
        file.add(replace(record, chip=None) if isinstance(record, Detection) else record)
    yield file


def plant_file(
    settings: SearchSettings,
    all_files: Sequence[str],
    total_bytes: int,
    kind: type[Searcher],
    path: str,
    reading: Reading,
) -> Iterator[PlantedFile]:
    """The task for one of `all_files`. Their `total_bytes` set how densely to plant, and its index is the seed."""
    make_planter = partial(planter_for, settings.model, total_bytes, all_files.index(path))
    trial = Trial(settings.model, settings.threshold, make_planter, kind=kind)
    file = PlantedFile(path)

    def on_swath(swath: Swath) -> None:
        trial.hold(swath)
        file.note_speed(swath)

    result = trial.finish(search_file(file, trial.detector, settings.inputs, on_swath=on_swath, reading=reading))
    file.detections, file.coverage, file.outcomes = result.detections, result.coverage, result.outcomes
    yield file


def sonar_bytes(files: Sequence[str]) -> int:
    """About how many bytes the samples of these files take."""
    return sum(_pixels(path) if is_image(path) else work_of(path) for path in files)


def _pixels(path: str) -> int:
    try:
        width, height = size_of(path)
    except InputError:
        return 0  # Reading it will name the fault.
    return width * height
