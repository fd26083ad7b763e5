"""How well a model, or a recipe trained survey by survey, finds labelled objects."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions
from auvdetect.model import Model
from auvdetect.training import fingerprint
from auvdetect.training.classifier import check_recipe
from auvdetect.training.fit import fit, scanner
from auvdetect.training.samples import OnError, Progress, Sample, by_survey, collect
from auvdetect.training.scoring import RATES, Curve, Matches, match
from auvdetect.training.table import split_like

RATES_PER_KM2 = (10.0, 50.0, 250.0)


@dataclass(frozen=True)
class Evaluation:
    """Each recording's outcome, and for each survey the threshold of the model that scored it."""

    outcomes: list[Matches]
    thresholds: dict[str, float]
    method: dict[str, Any]
    scale_known: bool = False

    def surveys(self) -> dict[str, list[Matches]]:
        return {name: [item for item in self.outcomes if item.sample.survey == name] for name in self.thresholds}

    def to_dict(self) -> dict[str, Any]:
        surveys = {name: self._figures(own) for name, own in self.surveys().items()}
        return self.method | {"pooled": self._figures(self.outcomes), "surveys": surveys}

    def _figures(self, outcomes: Sequence[Matches]) -> dict[str, Any]:
        curve, targets = Curve(outcomes), [target for item in outcomes for target in item.sample.targets]
        km2 = sum(item.sample.scan.areas.searched_m2 for item in outcomes) / 1e6
        scaled = km2 > 0 and (self.scale_known or all(item.sample.scan.has_scale for item in outcomes))
        limits = [self.thresholds[item.sample.survey] for item in outcomes]
        pairs = list(zip(outcomes, limits, strict=True))
        alarms = sum(int((item.scores[item.false_alarms] >= limit).sum()) for item, limit in pairs)
        found = np.concatenate([item.found_at >= limit for item, limit in pairs])
        return {
            "recordings": len(outcomes),
            "frames": curve.frames,
            "searched_km2": km2 if scaled else None,
            "objects": len(targets),
            "milco": int(curve.milco.sum()),
            "candidate_recall": _mean([target.near.any() for target in targets]),
            "pd": {f"{rate:g}": curve.pd(rate) for rate in RATES},
            "pd_interval": {f"{rate:g}": curve.interval(rate) for rate in RATES},
            "pd_milco": {f"{rate:g}": curve.pd(rate, milco=True) for rate in RATES},
            "pd_milco_interval": {f"{rate:g}": curve.interval(rate, milco=True) for rate in RATES},
            "pd_per_km2": {f"{r:g}": curve.pd(r * km2 / curve.frames) for r in RATES_PER_KM2} if scaled else None,
            "at_threshold": {
                "pd": _mean(found),
                "pd_milco": _mean(found[curve.milco]),
                "false_alarms": alarms,
                "false_alarms_a_frame": alarms / curve.frames if curve.frames else None,
                "false_alarms_per_km2": alarms / km2 if scaled else None,
                "not_reviewed": sum(int((item.scores[item.unjudged] >= limit).sum()) for item, limit in pairs),
            },
        } | _by_candidate(outcomes, limits)


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _by_candidate(outcomes: Sequence[Matches], limits: Sequence[float]) -> dict[str, float | None]:
    """The paper's measures. A positive is an object's best candidate; a negative is any candidate on no object."""
    positives, negatives = [], []
    for item, limit in zip(outcomes, limits, strict=True):
        sample = item.sample
        positives += [(item.scores[target.near].max(), limit) for target in sample.targets if target.near.any()]
        negatives += [(score, limit) for score in item.scores[sample.empty & ~sample.inside.any(axis=1)]]
    truth, scores = [1] * len(positives) + [0] * len(negatives), [score for score, _ in positives + negatives]
    return {
        "auc": float(roc_auc_score(truth, scores)) if positives and negatives else None,
        "tpr": _mean([score >= limit for score, limit in positives]),
        "fpr": _mean([score >= limit for score, limit in negatives]),
    }


def evaluate_model(
    data: PathLike | Iterable[PathLike],
    model: Model,
    *,
    inputs: InputOptions | None = None,
    other_objects: str = "labelled",
    progress: Progress | None = None,
    on_error: OnError | None = None,
) -> Evaluation:
    """Score the recordings with one model, and warn of those that it was trained on."""
    samples = collect(data, model, inputs, other_objects, progress, on_error)
    seen = [sample.path for sample in samples if fingerprint.is_among(sample.fingerprint, model.frames)]
    if seen:
        message = f"{len(seen)} of {len(samples)} recordings were in the model's training set, such as {seen[0]}"
        warnings.warn(f"{message}; these figures flatter it", InputWarning, stacklevel=2)
    outcomes = [match(sample, sample.scan.scores) for sample in samples]
    method = {"model": model.hash, "threshold": model.threshold, "seen_in_training": len(seen)}
    return Evaluation(outcomes, dict.fromkeys(by_survey(samples), model.threshold), method, _is_scaled(inputs))


def _is_scaled(inputs: InputOptions | None) -> bool:
    return bool(inputs and inputs.ping_spacing_m)


def hold_out(
    training: Sequence[Sample], test: Sequence[Sample], features: str, learner: str, seed: int = 0
) -> tuple[list[Matches], float]:
    """The test samples' outcomes under a classifier fitted on the others, and its threshold."""
    fitted = fit(training, features, learner, seed)
    scores = fitted.classifier.decision_function(np.concatenate([sample.scan.features for sample in test]))
    return [match(sample, own) for sample, own in zip(test, split_like(test, scores), strict=True)], fitted.threshold


def leave_one_out(
    data: PathLike | Iterable[PathLike],
    *,
    features: str = "full",
    learner: str = "explicit-mlp",
    seed: int = 0,
    inputs: InputOptions | None = None,
    other_objects: str = "labelled",
    progress: Progress | None = None,
    on_error: OnError | None = None,
) -> Evaluation:
    """Score each survey with a classifier trained on the others."""
    check_recipe(features, learner)
    samples = collect(data, scanner(features), inputs, other_objects, progress, on_error)
    surveys, outcomes, thresholds, repeated = by_survey(samples), [], {}, 0
    if len(surveys) < 2:
        raise InputError(f"{samples[0].survey}: leaving one survey out needs at least two survey folders")
    for done, (name, test) in enumerate(surveys.items()):
        if progress:
            progress(done, len(surveys), f"Training without {name}")
        training = [sample for sample in samples if sample.survey != name]
        known = np.array([sample.fingerprint for sample in training])
        repeated += sum(fingerprint.is_among(sample.fingerprint, known) for sample in test)
        own, thresholds[name] = hold_out(training, test, features, learner, seed)
        outcomes += own
    if repeated:
        message = f"{repeated} recordings have a copy in another survey, so were in their model's training set"
        warnings.warn(f"{message}; these figures flatter it", InputWarning, stacklevel=2)
    method = {"leave_one_out": True, "features": features, "learner": learner, "seen_in_training": repeated}
    return Evaluation(outcomes, thresholds, method, _is_scaled(inputs))
