"""How well a model, or a recipe trained survey by survey, finds labelled objects."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions
from auvdetect.model import Model
from auvdetect.records import Array
from auvdetect.training import fingerprint
from auvdetect.training.breadth import scanner
from auvdetect.training.classifier import CandidateClassifier
from auvdetect.training.fit import fit
from auvdetect.training.samples import Names, OnError, Progress, Sample, by_survey, collect
from auvdetect.training.scoring import RATES, Curve, Matches, match
from auvdetect.training.table import split_like

RATES_PER_KM2 = (10.0, 50.0, 250.0)
# Pd by range is given in the least of these steps that makes no more than RANGE_BANDS bands.
RANGE_STEPS_M, RANGE_BANDS = (5, 10, 25, 50, 100, 250), 6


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
        farthest_m = max(_ranges_m(self.outcomes), default=0.0)
        step_m = next((step for step in RANGE_STEPS_M if farthest_m < step * RANGE_BANDS), RANGE_STEPS_M[-1])
        surveys = {name: self._figures(own, step_m) for name, own in self.surveys().items()}
        incomplete = [name for name, own in self.surveys().items() if own[0].sample.incomplete]
        pooled = self._figures(self.outcomes, step_m)
        return self.method | {"incomplete": incomplete, "pooled": pooled, "surveys": surveys}

    def _figures(self, outcomes: Sequence[Matches], step_m: int) -> dict[str, Any]:
        curve, targets = Curve(outcomes), [target for item in outcomes for target in item.sample.targets]
        km2 = sum(item.sample.scan.areas.searched_m2 for item in outcomes if not item.sample.incomplete) / 1e6
        scaled = km2 > 0 and (self.scale_known or all(item.sample.scan.has_scale for item in outcomes))
        limits = [self.thresholds[item.sample.survey] for item in outcomes]
        pairs = list(zip(outcomes, limits, strict=True))
        # A rate for the area searched counts only the alarms that lie in it.
        searched = [
            replace(o, false_alarms=o.false_alarms[o.sample.scan.in_searched[o.false_alarms]]) for o in outcomes
        ]
        by_area, alarms = Curve(searched), _alarms(outcomes, limits)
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
            "pd_per_km2": {f"{r:g}": by_area.pd(r * km2 / curve.frames) for r in RATES_PER_KM2} if scaled else None,
            "by_range": _by_range(_ranges_m(outcomes), found, step_m),
            "at_threshold": {
                "pd": _mean(found),
                "pd_milco": _mean(found[curve.milco]),
                "false_alarms": alarms if curve.frames else None,
                "false_alarms_a_frame": alarms / curve.frames if curve.frames else None,
                "false_alarms_per_km2": _alarms(searched, limits) / km2 if scaled else None,
                "not_reviewed": sum(int((item.scores[item.unjudged] >= limit).sum()) for item, limit in pairs),
            },
        } | _by_candidate(outcomes, limits)


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _alarms(outcomes: Sequence[Matches], limits: Sequence[float]) -> int:
    return sum(
        int((item.scores[item.false_alarms] >= limit).sum()) for item, limit in zip(outcomes, limits, strict=True)
    )


def _ranges_m(outcomes: Sequence[Matches]) -> list[float]:
    return [item.sample.scan.ground_range_m(*target.place[1:]) for item in outcomes for target in item.sample.targets]


def _by_range(ranges_m: list[float], found: Array, step_m: int) -> list[dict[str, float | None]]:
    """Pd at the threshold, in bands of ground range."""
    bands = np.array([math.floor(range_m / step_m) for range_m in ranges_m], int)
    return [
        {"near_m": i * step_m, "far_m": (i + 1) * step_m, "objects": int(objects), "pd": _mean(found[bands == i])}
        for i, objects in enumerate(np.bincount(bands))
    ]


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
    incomplete: Names = (),
) -> Evaluation:
    """Score the recordings with one model, and warn of those that it was trained on."""
    samples = collect(data, model, inputs, other_objects, progress, on_error, incomplete=incomplete)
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
    training: Sequence[Sample], test: Sequence[Sample], blank: CandidateClassifier
) -> tuple[list[Matches], float]:
    """The test samples' outcomes under a classifier fitted on the others, and its threshold."""
    fitted = fit(training, blank)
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
    incomplete: Names = (),
) -> Evaluation:
    """Score each survey with a classifier trained on the others."""
    blank, scanning = CandidateClassifier(features, learner, seed), scanner(features)
    samples = collect(
        data, scanning, inputs, other_objects, progress, on_error, incomplete=incomplete, plant=blank.is_broad
    )
    surveys, outcomes, thresholds, repeated = by_survey(samples), [], {}, 0
    if len(surveys) < 2:
        raise InputError(f"{samples[0].survey}: leaving one survey out needs at least two survey folders")
    for done, (name, test) in enumerate(surveys.items()):
        if progress:
            progress(done, len(surveys), f"Training without {name}")
        training = [sample for sample in samples if sample.survey != name]
        known = np.array([sample.fingerprint for sample in training])
        repeated += sum(fingerprint.is_among(sample.fingerprint, known) for sample in test)
        own, thresholds[name] = hold_out(training, test, blank)
        outcomes += own
    if repeated:
        message = f"{repeated} recordings have a copy in another survey, so were in their model's training set"
        warnings.warn(f"{message}; these figures flatter it", InputWarning, stacklevel=2)
    method = {"leave_one_out": True, "features": features, "learner": learner, "seen_in_training": repeated}
    return Evaluation(outcomes, thresholds, method, _is_scaled(inputs))
