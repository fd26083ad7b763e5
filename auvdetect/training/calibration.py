"""A threshold for a new site, from its unlabelled recordings."""

import math
import warnings
from collections.abc import Iterable

import numpy as np

from auvdetect.detect.outlets import survivors
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, find_inputs
from auvdetect.model import Model
from auvdetect.training.samples import OnError, Progress
from auvdetect.training.scan import scan
from auvdetect.words import count

# With fewer alarms than this, their rate is uncertain by more than a third.
_FEW_ALARMS = 10


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def calibrate(
    paths: PathLike | Iterable[PathLike],
    alarms_per_km2: float,
    model: Model,
    *,
    inputs: InputOptions | None = None,
    progress: Progress | None = None,
    on_error: OnError | None = None,
) -> Model:
    """The model with the lowest threshold at which the recordings give at most this rate of alarms.

    Real objects count as alarms too. A bad file raises `InputError`, unless `on_error` is there to be told.
    """
    if not 0 < alarms_per_km2 < math.inf:
        raise InputError("the alarms per km² must be a number above 0")
    inputs, files = inputs or InputOptions(), find_inputs(paths)
    found, km2, assumed = [np.zeros(0)], 0.0, 0
    for done, path in enumerate(files):
        if progress:
            progress(done, len(files), "Scoring")
        try:
            own = scan(inputs.read(path, 1024), model)
        except InputError as error:
            if on_error is None or len(files) == 1:
                raise
            on_error(str(error))
            continue
        found.append(own.scores[survivors(own.peaks, own.scores)])
        km2, assumed = km2 + own.areas.searched_m2 / 1e6, assumed + (not own.has_scale and not inputs.ping_spacing_m)
    scores, allowed = np.sort(np.concatenate(found))[::-1], int(alarms_per_km2 * km2)
    if not km2 or not len(scores):
        raise InputError(f"{files[0]}: no seabed with candidates was searched, so there is nothing to calibrate on")
    if assumed:
        _warn(f"the area of {count(assumed, 'file')} with no navigation is assumed; check --range-m and the spacing")
    if allowed < _FEW_ALARMS:
        needed = _FEW_ALARMS / alarms_per_km2
        _warn(f"{km2:.3g} km² allows {count(allowed, 'alarm')}, so the threshold is rough; {needed:.3g} km² would do")
    if allowed >= len(scores):
        _warn(f"even every candidate makes only {len(scores) / km2:.0f} alarms per km²")
    threshold = float(scores[allowed] + 2e-6 if allowed < len(scores) else scores[-1] - 1e-6)
    if threshold > model.threshold:
        lost = int(((scores >= model.threshold) & (scores < threshold)).sum())
        _warn(f"the threshold rises, which hides {count(lost, 'detection')} here; real objects may be among them")
    record = {
        "alarms_per_km2": alarms_per_km2,
        "searched_km2": round(km2, 6),
        "recordings": len(found) - 1,
        "alarms": int((scores >= threshold).sum()),
        "threshold_before": model.threshold,
    }
    return model.with_threshold(threshold, calibration=record)
