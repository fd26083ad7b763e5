"""The samples and the fit behind `models/pd.json`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import joblib
import numpy as np

from auvdetect.detect.planting.trial import spacing_m
from auvdetect.files import write_atomic
from auvdetect.formats import InputOptions, find_inputs
from auvdetect.model import Model
from auvdetect.model.archive import pack
from auvdetect.model.pd import Predictor, weights_hash
from auvdetect.training.pd.fit import fit
from auvdetect.training.pd.samples import PlantedMines, samples_of
from auvdetect.training.pd.sonars import TRACK_M, background

SIMULATED = "simulated"
BACKGROUNDS = 240
# Mines for each simulated line, and for each real survey.
LINE_MINES, SURVEY_MINES = 108, 1200
FRAME_M, MAX_COPIES = 60.0, 24


def samples_by_source(
    model: Model, surveys: Sequence[str], backgrounds: int = BACKGROUNDS, cache: Path | None = None
) -> dict[str, PlantedMines]:
    """For the simulated lines, and for each folder of real recordings by its name.

    A `cache` folder keeps them, and must be emptied when the detector or the planting changes.
    """
    every_m, key = spacing_m(model), weights_hash(model)
    line = joblib.Memory(cache, verbose=0).cache(background)

    def simulated() -> Iterator[PlantedMines]:
        for number in range(backgrounds):
            yield samples_of([line(number)], model, number, round(LINE_MINES * every_m / (2 * TRACK_M)))

    def recorded(folder: str) -> Iterator[PlantedMines]:
        files = find_inputs(folder)
        copies = max(round(SURVEY_MINES * every_m / (2 * FRAME_M * len(files))), 1)
        for number, path in enumerate(files):
            yield samples_of(InputOptions().read(path, 1024), model, 1000 + number, min(copies, MAX_COPIES))

    sources = {SIMULATED: _kept(cache, f"{key}-{backgrounds}", simulated())}
    return sources | {Path(name).name: _kept(cache, f"{key}-{Path(name).name}", recorded(name)) for name in surveys}


def fit_sources(sources: Mapping[str, PlantedMines], model: Model) -> Predictor:
    return fit(PlantedMines.joined(list(sources.values())), model.threshold)


def _kept(cache: Path | None, name: str, parts: Iterator[PlantedMines]) -> PlantedMines:
    path = cache and cache / f"{name}.npz"
    if path and path.exists():
        with np.load(path) as stored:
            return PlantedMines(**stored)
    samples = PlantedMines.joined(list(parts))
    if path:
        write_atomic(path, pack(vars(samples)))
    return samples
