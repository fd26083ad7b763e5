"""Loads a survey, and meanwhile searches copies of its pings with reference mines planted in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from auvdetect.detect.outlets import Outlets
from auvdetect.detect.planting.trial import Outcome, Trial, planter_for
from auvdetect.errors import InputError
from auvdetect.formats import is_image
from auvdetect.formats.images import size_of
from auvdetect.records import Swath
from auvdetect.survey.assessment import PlantedSurvey
from auvdetect.survey.loading.loader import SearchSettings, SurveyLoader
from auvdetect.survey.loading.runner import FileResult, Reading, guessed_scale_notes, search_file, work_of

# Slower than this, the vehicle is taken to stand still.
_MOVING_MPS = 0.1


@dataclass
class PlantedFile(FileResult):
    """A file's own records, what became of each mine planted in it, and one logged speed for each swath."""

    outcomes: list[Outcome] = field(default_factory=list)
    speeds_mps: list[float] = field(default_factory=list)


def load_planted(loader: SurveyLoader) -> PlantedSurvey:
    """The loader's survey, with the outcome of planting wherever there are pings."""
    if loader.has_only_journals and (loader.given_model is not None or loader.given_threshold is not None):
        raise InputError(
            f"{loader.journal_paths[0]}: a journal's Pd is for the model and threshold aboard; give its logs for others"
        )
    files = loader.search_files(partial(plant_file, loader.settings, loader.files, sonar_bytes(loader.files)))
    detections = [seen for file in files for seen in file.detections]
    coverage = [record for file in files for record in file.coverage]
    scaled = [file for file in files if not file.guessed_scale]
    return PlantedSurvey(
        survey=loader.assemble(detections, coverage),
        outcomes=[outcome for file in scaled for outcome in file.outcomes],
        planted_streams={file.path for file in scaled},
        speeds_mps=[speed_mps for file in files for speed_mps in file.speeds_mps],
        has_journal=loader.journal is not None,
        files_of_assumed_scale=sum(file.assumed_scale for file in scaled),
        scale_notes=guessed_scale_notes(files),
        unread_files=loader.failures,
    )


def plant_file(
    settings: SearchSettings,
    all_files: Sequence[str],
    total_bytes: int,
    path: str,
    reading: Reading,
    outlets: Outlets | None = None,
) -> Iterator[PlantedFile]:
    """The task for one of `all_files`. Their `total_bytes` set how densely to plant, and its index is the seed."""
    make_planter = partial(planter_for, settings.model, total_bytes, all_files.index(path))
    trial = Trial(settings.model, settings.threshold, make_planter, outlets)
    file = PlantedFile(path)

    def on_swath(swath: Swath) -> None:
        trial.hold(swath)
        moving_mps = swath.speed_mps[swath.speed_mps > _MOVING_MPS]
        if len(moving_mps):
            file.speeds_mps.append(float(moving_mps[len(moving_mps) // 2]))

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
