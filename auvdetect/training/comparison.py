"""Several models on the same recordings, to show whether retraining helped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.model import Model
from auvdetect.review import load_review
from auvdetect.training.evaluate import Evaluation, evaluate_model
from auvdetect.training.recordings import OnError
from auvdetect.training.scoring import RATES, Curve, Matches


@dataclass(frozen=True)
class ModelComparison:
    """Each model's name and evaluation. The first is the one that the others are measured against."""

    evaluations: list[tuple[str, Evaluation]]

    def to_dict(self) -> dict[str, Any]:
        first = self.evaluations[0][1]
        verdicts = {verdict for item in first.outcomes for verdict in item.recording.verdicts}
        reviewed_with = {path: load_review(path).models for path in {path for path, _ in verdicts}}
        models = []
        for name, evaluation in self.evaluations:
            own_verdicts = sum(evaluation.method["model"] in reviewed_with[path] for path, _ in verdicts)
            figures: dict[str, Any] = {"name": name, "own_verdicts": own_verdicts, **evaluation.to_dict()}
            if evaluation is not first:
                figures["pooled"] |= _gain(first.outcomes, evaluation.outcomes)
                for survey, outcomes in evaluation.surveys().items():
                    figures["surveys"][survey] |= _gain(first.surveys()[survey], outcomes)
            models.append(figures)
        return {"verdicts": len(verdicts), "models": models}


def compare_models(
    data: PathLike | Sequence[PathLike],
    models: Iterable[tuple[str, Model]],
    *,
    on_error: OnError | None = None,
    **options: Any,
) -> ModelComparison:
    """Score the recordings with each named model. The options are those of `evaluate_model`."""
    told: set[str] = set()

    def tell_once(message: str) -> None:
        if on_error and message not in told:
            told.add(message)
            on_error(message)

    evaluations = [
        (name, evaluate_model(data, model, name=name, on_error=on_error and tell_once, **options))
        for name, model in models
    ]
    if len({tuple(item.recording.path for item in evaluation.outcomes) for _, evaluation in evaluations}) > 1:
        raise InputError("the recordings changed while the models were being compared; try again")
    return ModelComparison(evaluations)


def _gain(before: Sequence[Matches], after: Sequence[Matches]) -> dict[str, Any]:
    """The rise in Pd at each rate of false alarms, with its 95% interval.

    Both models are resampled over the same runs, so what makes a run hard for both does not widen the interval.
    """
    old, new = Curve(before), Curve(after)
    gains, intervals = {}, {}
    for rate in RATES:
        gains[f"{rate:g}"] = _difference(old.pd(rate), new.pd(rate))
        resampled = map(_difference, old.resampled_pds(rate), new.resampled_pds(rate))
        known = [gain for gain in resampled if gain is not None]
        intervals[f"{rate:g}"] = np.percentile(known, (2.5, 97.5)).tolist() if known else None
    return {"pd_gain": gains, "pd_gain_interval": intervals}


def _difference(old: float | None, new: float | None) -> float | None:
    return None if old is None or new is None else new - old
