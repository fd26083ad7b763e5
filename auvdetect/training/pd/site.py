"""Mines planted in a user's own recordings, and from them a Pd predictor for a model that has none."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from auvdetect.errors import InputError
from auvdetect.formats import InputOptions
from auvdetect.model import Model, load_model
from auvdetect.model.pd import KEY, predictor_of
from auvdetect.survey.loading.loader import SearchSettings
from auvdetect.survey.loading.planting import PlantedFile, plant_file, sonar_bytes
from auvdetect.survey.loading.runner import OnProgress, Reading, ignore, run_files
from auvdetect.training.pd.fit import fit
from auvdetect.training.pd.samples import Collector, PlantedMines

# With fewer planted mines that raise a candidate, a model's Pd stays unknown.
FEWEST_MINES = 150


def _planted(
    model: Model, inputs: InputOptions, files: Sequence[str], input_bytes: int, path: str, reading: Reading
) -> Iterator[tuple[PlantedFile, PlantedMines]]:
    collector = Collector()
    settings = SearchSettings(model, -math.inf, inputs)
    for file in plant_file(settings, files, input_bytes, path, reading, collector.outlets):
        yield file, collector.samples(file.outcomes)


def plant_site(
    files: Sequence[str],
    model: Model,
    inputs: InputOptions,
    on_error: Callable[[str], None] | None = None,
    on_progress: OnProgress = ignore,
) -> tuple[list[PlantedFile], PlantedMines]:
    """Every candidate of the recordings as a detection, and each planted mine's score whatever it is."""

    def failed(message: str) -> None:
        if on_error is None or len(files) == 1:
            raise InputError(message)
        on_error(message)

    planted, parts = [], []
    task = partial(_planted, model, inputs, files, sonar_bytes(files))
    for found, samples in run_files(task, files, jobs=None, on_error=failed, on_progress=on_progress):
        planted.append(found)
        parts.append(samples)
    return planted, PlantedMines.joined(parts)


def with_predictor(model: Model, samples: PlantedMines) -> Model:
    """The model with a predictor for conditions like these, unless it is a released one or the mines are too few.

    Its hash stays the same.
    """
    released = predictor_of(replace(model, provenance={}))
    if released or np.isfinite(samples.scores).sum() < FEWEST_MINES:
        return model
    predictor = fit(samples, like=predictor_of(load_model()))
    return replace(model, provenance=model.provenance | {KEY: predictor.to_json(model)})
