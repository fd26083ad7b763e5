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
from auvdetect.training.classifier import CandidateClassifier
from auvdetect.training.fit import fit
from auvdetect.training.recordings import Names, OnError, Progress, ScannedRecording, by_survey, collect
from auvdetect.training.scan import scanner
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
        return {name: [item for item in self.outcomes if item.recording.survey == name] for name in self.thresholds}

    def to_dict(self) -> dict[str, Any]:
        farthest_m = max(_ranges_m(self.outcomes), default=0.0)
        step_m = next((step for step in RANGE_STEPS_M if farthest_m < step * RANGE_BANDS), RANGE_STEPS_M[-1])
        surveys = {name: self._figures(own, step_m) for name, own in self.surveys().items()}
        incomplete = [name for name, own in self.surveys().items() if own[0].recording.incomplete]
        pooled = self._figures(self.outcomes, step_m)
        return self.method | {"incomplete": incomplete, "pooled": pooled, "surveys": surveys}

    def _figures(self, outcomes: Sequence[Matches], step_m: int) -> dict[str, Any]:
        curve, targets = Curve(outcomes), [target for item in outcomes for target in item.recording.targets]
        km2 = sum(item.recording.scan.areas.searched_m2 for item in outcomes if not item.recording.incomplete) / 1e6
        scaled = km2 > 0 and (self.scale_known or all(item.recording.scan.has_scale for item in outcomes))
        thresholds = [self.thresholds[item.recording.survey] for item in outcomes]
        pairs = list(zip(outcomes, thresholds, strict=True))
        # A rate for the area searched counts only the alarms that lie in it.
        searched = [_in_searched_only(item) for item in outcomes]
        by_area, alarms = Curve(searched), _alarms(outcomes, thresholds)
        found = np.concatenate([item.found_at >= threshold for item, threshold in pairs])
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
                "false_alarms_per_km2": _alarms(searched, thresholds) / km2 if scaled else None,
                "not_reviewed": sum(int((item.scores[item.unjudged] >= threshold).sum()) for item, threshold in pairs),
            },
        } | _by_candidate(outcomes, thresholds)


def _in_searched_only(outcome: Matches) -> Matches:
    alarms = outcome.false_alarms
    return replace(outcome, false_alarms=alarms[outcome.recording.scan.in_searched[alarms]])


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _alarms(outcomes: Sequence[Matches], thresholds: Sequence[float]) -> int:
    """The false alarms that reach each recording's own threshold."""
    pairs = zip(outcomes, thresholds, strict=True)
    return sum(int((item.scores[item.false_alarms] >= threshold).sum()) for item, threshold in pairs)


def _ranges_m(outcomes: Sequence[Matches]) -> list[float]:
    """The ground range of every target, in order."""
    recordings = [item.recording for item in outcomes]
    return [own.scan.ground_range_m(*target.place[1:]) for own in recordings for target in own.targets]


def _by_range(ranges_m: list[float], found: Array, step_m: int) -> list[dict[str, float | None]]:
    """Pd at the threshold, in bands of ground range."""
    bands = np.array([math.floor(range_m / step_m) for range_m in ranges_m], int)
    return [
        {"near_m": i * step_m, "far_m": (i + 1) * step_m, "objects": int(objects), "pd": _mean(found[bands == i])}
        for i, objects in enumerate(np.bincount(bands))
    ]


def _by_candidate(outcomes: Sequence[Matches], thresholds: Sequence[float]) -> dict[str, float | None]:
    """The paper's measures. A positive is an object's best candidate; a negative is any candidate on no object."""
    positives, negatives = [], []
    for item, threshold in zip(outcomes, thresholds, strict=True):
        recording = item.recording
        positives += [(item.scores[target.near].max(), threshold) for target in recording.targets if target.near.any()]
        negatives += [(score, threshold) for score in item.scores[recording.empty & ~recording.inside.any(axis=1)]]
    truth, scores = [1] * len(positives) + [0] * len(negatives), [score for score, _ in positives + negatives]
    return {
        "auc": float(roc_auc_score(truth, scores)) if positives and negatives else None,
        "tpr": _mean([score >= threshold for score, threshold in positives]),
        "fpr": _mean([score >= threshold for score, threshold in negatives]),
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
    name: str = "the model",
) -> Evaluation:
    """Score the recordings with one model, and warn, under its `name`, of those that it was trained on."""
    recordings = collect(data, model, inputs, other_objects, progress, on_error, incomplete=incomplete)
    seen = [recording.path for recording in recordings if fingerprint.is_among(recording.fingerprint, model.frames)]
    if seen:
        message = f"{len(seen)} of {len(recordings)} recordings were in {name}'s training set, such as {seen[0]}"
        warnings.warn(f"{message}; these figures flatter it", InputWarning, stacklevel=2)
    outcomes = [match(recording, recording.scan.scores) for recording in recordings]
    method = {"model": model.hash, "threshold": model.threshold, "seen_in_training": len(seen)}
    return Evaluation(outcomes, dict.fromkeys(by_survey(recordings), model.threshold), method, _is_scaled(inputs))


def _is_scaled(inputs: InputOptions | None) -> bool:
    return bool(inputs and inputs.ping_spacing_m)


def hold_out(
    training: Sequence[ScannedRecording], test: Sequence[ScannedRecording], blank: CandidateClassifier
) -> tuple[list[Matches], float]:
    """The test recordings' outcomes under a classifier fitted on the others, and its threshold."""
    fitted = fit(training, blank)
    scores = fitted.classifier.decision_function(np.concatenate([recording.scan.features for recording in test]))
    outcomes = [match(recording, own) for recording, own in zip(test, split_like(test, scores), strict=True)]
    return outcomes, fitted.threshold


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
    recordings = collect(
        data, scanning, inputs, other_objects, progress, on_error, incomplete=incomplete, plant=blank.is_augmented
    )
    surveys = by_survey(recordings)
    outcomes, thresholds, repeated = [], {}, 0
    if len(surveys) < 2:
        raise InputError(f"{recordings[0].survey}: leaving one survey out needs at least two survey folders")
    for done, (name, test) in enumerate(surveys.items()):
        if progress:
            progress(done, len(surveys), f"Training without {name}")
        training = [recording for recording in recordings if recording.survey != name]
        known = np.array([recording.fingerprint for recording in training])
        repeated += sum(fingerprint.is_among(recording.fingerprint, known) for recording in test)
        own, thresholds[name] = hold_out(training, test, blank)
        outcomes += own
    if repeated:
        message = f"{repeated} recordings have a copy in another survey, so were in their model's training set"
        warnings.warn(f"{message}; these figures flatter it", InputWarning, stacklevel=2)
    method = {"leave_one_out": True, "features": features, "learner": learner, "seen_in_training": repeated}
    return Evaluation(outcomes, thresholds, method, _is_scaled(inputs))
