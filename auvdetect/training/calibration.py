"""A threshold for a new site from its unlabelled recordings, and what it does to Pd and to the rate of alarms."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from auvdetect.detect.planting.trial import Outcome
from auvdetect.detect.searcher import Searcher
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions, find_inputs
from auvdetect.model import Model
from auvdetect.records import Array
from auvdetect.survey.assessment.counts import MineCount
from auvdetect.survey.loading.loader import SearchSettings
from auvdetect.survey.loading.planting import PlantedFile, plant_file, sonar_bytes
from auvdetect.survey.loading.runner import OnProgress, ignore, run_files
from auvdetect.words import count

# With fewer alarms than this, their rate is uncertain by more than a third.
_FEW_ALARMS = 10
# With fewer planted mines than this, their Pd is uncertain by more than 0.1.
_FEW_MINES = 100
# A threshold that costs more Pd than this is set only when the user says so.
MAX_PD_LOSS = 0.1


class NotCalibratedError(InputError):
    """The recordings were read, but what was asked of them cannot or should not be had."""


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)


def calibrate(
    paths: PathLike | Iterable[PathLike],
    alarms_per_km2: float | None,
    model: Model,
    *,
    pd: float | None = None,
    allow_pd_loss: bool = False,
    inputs: InputOptions | None = None,
    progress: OnProgress | None = None,
    on_error: Callable[[str], None] | None = None,
) -> Model:
    """The model with the lowest threshold that gives at most this rate of alarms, or with one that gives at least `pd`.

    `pd` is a floor: the threshold is lowered as far as it must be, and is never raised.
    Pd is that of reference mines planted in the recordings. Real objects count as alarms. The provenance's
    `calibration` states both before and after. A bad file raises `InputError`, unless `on_error` is there to be told.
    """
    if (pd is None) == (alarms_per_km2 is None):
        raise InputError("give either --pd or --alarms-per-km2")
    if alarms_per_km2 is not None and not 0 < alarms_per_km2 < math.inf:
        raise InputError("the alarms per km² must be a number above 0")
    if pd is not None and not 0 < pd < 1:
        raise InputError("the Pd must lie between 0 and 1, such as 0.9")
    files = find_inputs(paths)
    planted = _planted_files(files, model, inputs or InputOptions(), on_error, progress or ignore)
    outside = {(tally.path, number) for tally in planted for number in tally.outside}
    scores = np.sort(
        [seen.score for file in planted for seen in file.detections if (seen.stream, seen.id) not in outside]
    )[::-1]
    km2 = sum(tally.areas.searched_m2 for tally in planted) / 1e6
    mines = [outcome for file in planted for outcome in file.outcomes if outcome.record.searched]
    if not km2 or not mines or (pd is None and not len(scores)):
        raise InputError(f"{files[0]}: no seabed with candidates was searched, so there is nothing to calibrate on")
    if assumed := sum(tally.assumed_scale for tally in planted):
        _warn(f"the area of {count(assumed, 'file')} with no navigation is assumed; check --range-m and the spacing")
    if len(mines) < _FEW_MINES:
        _warn(f"only {count(len(mines), 'mine')} could be planted, so the Pd is rough; give more recordings")
    if pd:
        threshold = _for_pd(mines, pd, model.threshold)
    else:
        threshold = _for_rate(scores, km2, alarms_per_km2 or 0.0, model.threshold)

    before, after = (_effect(mines, scores, km2, value) for value in (model.threshold, threshold))
    record = {
        "alarms_per_km2": alarms_per_km2,
        "pd": pd,
        "searched_km2": round(km2, 6),
        "before": before,
        "after": after,
    }
    record |= {"recordings": len(planted), "alarms": after["alarms"], "threshold_before": model.threshold}
    if (before["pd"] or 0.0) - (after["pd"] or 0.0) > MAX_PD_LOSS and not allow_pd_loss:
        raise NotCalibratedError(
            f"{change_of(record)}. That loses over {MAX_PD_LOSS} in Pd; give --allow-pd-loss if you mean it"
        )
    if (lost := before["alarms"] - after["alarms"]) > 0:
        _warn(f"the threshold rises, which hides {count(lost, 'detection')} here; real objects may be among them")
    return model.with_threshold(threshold, calibration=record)


def _planted_files(
    files: Sequence[str],
    model: Model,
    inputs: InputOptions,
    on_error: Callable[[str], None] | None,
    on_progress: OnProgress,
) -> list[PlantedFile]:
    """Every candidate of the recordings as a detection, and each planted mine's score whatever it is."""

    def failed(message: str) -> None:
        if on_error is None or len(files) == 1:
            raise InputError(message)
        on_error(message)

    task = partial(plant_file, SearchSettings(model, -math.inf, inputs), files, sonar_bytes(files), Searcher)
    return list(run_files(task, files, jobs=None, on_error=failed, on_progress=on_progress))


def change_of(record: dict[str, Any]) -> str:
    """What a calibration does, in words."""
    before, after = record["before"], record["after"]
    pds = ["unknown" if effect["pd"] is None else f"{effect['pd']:.2f}" for effect in (before, after)]
    return (
        f"Pd goes from {pds[0]} to {pds[1]} on {count(after['mines'], 'planted mine')}, "
        f"and alarms from {before['alarms_per_km2']:,.0f} to {after['alarms_per_km2']:,.0f} per km²"
    )


def _effect(mines: Sequence[Outcome], scores: Array, km2: float, threshold: float) -> dict[str, Any]:
    """Pd and alarms at one threshold. `scores` are those of the detections in `km2` of searched seabed."""
    planted, alarms = MineCount.of(mines, threshold), int((scores >= threshold).sum())
    pd = None if planted.pd is None else round(planted.pd, 4)
    return {"pd": pd, "mines": planted.planted, "alarms": alarms, "alarms_per_km2": round(alarms / km2, 1)}


def _for_rate(scores: Array, km2: float, alarms_per_km2: float, before: float) -> float:
    """The lowest threshold for this rate of alarms. `scores` are in falling order; `before` is the model's own."""
    allowed = int(alarms_per_km2 * km2)
    if allowed < _FEW_ALARMS:
        needed = _FEW_ALARMS / alarms_per_km2
        _warn(f"{km2:.3g} km² allows {count(allowed, 'alarm')}, so the threshold is rough; {needed:.3g} km² would do")
    if allowed >= len(scores):
        _warn(f"even every candidate makes only {len(scores) / km2:.0f} alarms per km²")
        # A higher threshold would spare no alarm here, and would cost mines.
        return min(float(scores[-1] - 1e-6), before)
    return float(scores[allowed] + 2e-6)


def _for_pd(mines: Sequence[Outcome], pd: float, highest: float) -> float:
    """The highest threshold, up to `highest`, at which this share of the planted mines is found."""
    scores, before = np.array([(mine.score, mine.score_before) for mine in mines]).T
    best = 0.0
    lower = np.unique(scores[np.isfinite(scores) & (scores < highest)])
    for threshold in (highest, *lower[::-1].tolist()):
        # Where the seabed is reported anyway, a detection says nothing about the mine.
        counted = before < threshold
        share = float((scores[counted] >= threshold).mean()) if counted.any() else 0.0
        if share >= pd:
            return float(threshold)
        best = max(best, share)
    raise NotCalibratedError(
        f"no threshold gives a Pd of {pd:g} here: at best {best:.2f} of the planted mines are found"
    )
