"""From labelled recordings to a model."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

import auvdetect
from auvdetect.errors import InputError, InputWarning
from auvdetect.files import PathLike
from auvdetect.formats import InputOptions
from auvdetect.model import Model, archive, shipped
from auvdetect.model.archive import Array
from auvdetect.model.v1 import foreground_model, load_cnn
from auvdetect.training import fingerprint
from auvdetect.training.classifier import EXPORTABLE, CandidateClassifier, check_recipe, ridges_of
from auvdetect.training.samples import OnError, Progress, Sample, by_survey, collect
from auvdetect.training.scoring import Curve, match
from auvdetect.training.table import FULL_REVIEW_ROWS, Table, split_like, table_of
from auvdetect.words import count

FALSE_ALARMS_A_FRAME = 0.5
# The threshold goes lower where that rate would lose more of the contacts that an operator confirmed.
CONFIRMED_KEPT = 0.95
# A ridge is judged by its mean Pd over these rates of false alarms.
_JUDGED_RATES = np.geomspace(0.125, 4, 11)
# With so few objects Pd is noisy, so a weaker ridge must win by this much.
_MARGIN = 0.01
# A review is too short to choose among many ridges. The usual strongest learns little of it; the weakest is erratic.
_REVIEW_RIDGES = (60.0, 15.0)
FEW_OBJECTS = 20
_MAX_NAMED_SURVEYS = 40


@dataclass(frozen=True)
class Fitted:
    classifier: CandidateClassifier
    threshold: float
    out_of_fold: Curve
    alarms_a_frame: float = FALSE_ALARMS_A_FRAME


def scanner(features: str = "full") -> Model:
    """A model that computes every feature of the set, for collecting candidates."""
    cnn = load_cnn(archive.unpack(shipped("shapes.npz"))) if features == "full" else None
    return replace(foreground_model(), cnn=cnn)


def _fit(table: Table, rows: Array, blank: CandidateClassifier) -> CandidateClassifier:
    return blank.fit(table.features[rows], table.is_object[rows], table.weights(rows))


def _out_of_fold(table: Table, features: str, learner: str, ridge: float, seed: int) -> Array:
    scores = np.zeros(len(table.fold))
    for fold in np.unique(table.fold):
        held, rows = table.fold == fold, table.used & (table.fold != fold)
        # With a single object, its own fold can only be scored by a model that has seen it.
        classifier = _fit(
            table, rows if table.can_teach(rows) else table.used, CandidateClassifier(features, learner, ridge, seed)
        )
        scores[held] = classifier.decision_function(table.features[held])
    return scores


def _workload(samples: Sequence[Sample], scores: list[Array]) -> Curve:
    """Here an unreviewed candidate counts as an alarm, since the operator would be shown it.

    Judged on verdicts alone, a fit that raises everything nobody looked at would seem to cost nothing.
    """
    return Curve([match(replace(s, empty=np.ones_like(s.empty)), own) for s, own in zip(samples, scores, strict=True)])


def _threshold(samples: Sequence[Sample], scores: list[Array], curve: Curve) -> tuple[float, float]:
    """The threshold, and the alarms a frame that it gives."""
    highest_left_out = curve.threshold(FALSE_ALARMS_A_FRAME)
    threshold = float(np.concatenate(scores).min()) if math.isinf(highest_left_out) else highest_left_out + 1e-6
    best: dict[object, float] = {}
    for target, score in zip((target for sample in samples for target in sample.targets), curve.found_at, strict=True):
        if target.contact and score > best.get(target.contact, -math.inf):
            best[target.contact] = float(score)
    if best and (needed := sorted(best.values())[len(best) - math.ceil(CONFIRMED_KEPT * len(best))]) < threshold:
        return needed - 1e-6, round(float((curve.alarms >= needed).sum() / curve.frames), 2)
    return threshold, FALSE_ALARMS_A_FRAME


def _ridges(table: Table, features: str, learner: str) -> tuple[float, ...]:
    ridges = ridges_of(features, learner)
    if len(ridges) == 1:
        return ridges
    if not table.complete.any():
        return _REVIEW_RIDGES
    reviewed = (table.used & ~table.complete & ~table.anchor).sum()
    return ridges[1:] if reviewed >= FULL_REVIEW_ROWS else ridges


def fit(
    samples: Sequence[Sample], features: str, learner: str, seed: int = 0, progress: Progress | None = None
) -> Fitted:
    """Choose the ridge and the threshold from out-of-fold scores, then fit on everything."""
    table, where = table_of(samples), ", ".join(by_survey(samples))
    if not any(sample.targets for sample in samples):
        raise InputError(f"{where}: the labels hold no object; training needs at least one")
    if not table.is_object.any():
        raise InputError(f"{where}: no candidate lies on a labelled object; check the labels and --range-m")
    if not table.can_teach(table.used):
        raise InputError(f"{where}: nothing is known to be a false alarm; review some, or add labelled images")
    ridges, best = _ridges(table, features, learner), None
    for done, ridge in enumerate(ridges):
        if progress:
            progress(done, len(ridges), "Cross-validating")
        scores = split_like(samples, _out_of_fold(table, features, learner, ridge, seed))
        curve = _workload(samples, scores)
        merit = float(np.mean([curve.pd(rate) or 0.0 for rate in _JUDGED_RATES]))
        if best is None or merit > best[0] + _MARGIN:
            best = merit, ridge, scores, curve
    assert best
    _, ridge, scores, curve = best
    classifier = _fit(table, table.used, CandidateClassifier(features, learner, ridge, seed))
    threshold, alarms_a_frame = _threshold(samples, scores, curve)
    return Fitted(classifier, threshold, curve, alarms_a_frame)


def _provenance(samples: Sequence[Sample], fitted: Fitted) -> dict[str, object]:
    surveys = list(by_survey(samples).items())[:_MAX_NAMED_SURVEYS]
    return {
        "auvdetect": auvdetect.__version__,
        "feature_set": fitted.classifier.features,
        "learner": fitted.classifier.learner,
        "ridge": fitted.classifier.ridge,
        "seed": fitted.classifier.seed,
        "surveys": {name[-60:]: len(own) for name, own in surveys},
        "recordings": len(samples),
        "objects": sum(len(sample.targets) for sample in samples),
        "labels": sum(sample.labels for sample in samples),
        "verdicts": len({verdict for sample in samples for verdict in sample.verdicts}),
        "false_alarms_a_frame": fitted.alarms_a_frame,
        "out_of_fold_pd": round(float(np.mean(fitted.out_of_fold.found_at >= fitted.threshold)), 3),
    }


def train(
    surveys: PathLike | Iterable[PathLike],
    *,
    features: str = "full",
    learner: str = "explicit-mlp",
    seed: int = 0,
    inputs: InputOptions | None = None,
    other_objects: str = "labelled",
    progress: Progress | None = None,
    on_error: OnError | None = None,
) -> Model:
    """Train on folders of labelled images, or of logs with known positions or review files.

    The same data and seed give the same model. `progress` is given the work done, the work in all, and its name.
    A bad recording raises `InputError`, unless `on_error` is there to be told.
    """
    check_recipe(features, learner)
    if learner not in EXPORTABLE:
        raise InputError(f"{learner} does not fit in a model file; train takes {', '.join(EXPORTABLE)}")
    scanning = scanner(features)
    samples = collect(surveys, scanning, inputs, other_objects, progress, on_error)
    fitted = fit(samples, features, learner, seed, progress)
    if (objects := sum(len(sample.targets) for sample in samples)) < FEW_OBJECTS:
        message = f"only {count(objects, 'object')} to learn from, so the threshold may hide most; run calibrate"
        warnings.warn(message, InputWarning, stacklevel=2)
    marks = np.array([sample.fingerprint for sample in samples])
    kept = np.unique(np.linspace(0, len(marks) - 1, fingerprint.MAX_KEPT).round().astype(int))
    return fitted.classifier.to_model(
        fitted.threshold, scanning.cnn, provenance=_provenance(samples, fitted), frames=marks[kept]
    )
