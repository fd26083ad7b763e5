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
from auvdetect.model import Model
from auvdetect.records import Array
from auvdetect.training import fingerprint
from auvdetect.training.breadth import breadth, scanner
from auvdetect.training.classifier import EXPORTABLE, CandidateClassifier
from auvdetect.training.examples import Examples, joined
from auvdetect.training.gate import fit_gate
from auvdetect.training.samples import Names, OnError, Progress, Sample, by_survey, collect
from auvdetect.training.scoring import Curve, match
from auvdetect.training.table import Table, split_like, table_of
from auvdetect.words import count

FALSE_ALARMS_A_FRAME = 0.25
# The threshold goes lower where that rate would lose more of the contacts that an operator confirmed.
CONFIRMED_KEPT = 0.95
FEW_OBJECTS = 20
# With fewer labelled objects than this, simulated ones make up for them.
ENOUGH_OBJECTS = 50
# Fewer frames than this show too little seabed to place a threshold by. It then lies between theirs and the usual one.
# Nor can they show what a gate may spare on other seabed, so the model gets none.
ENOUGH_FRAMES, USUAL_THRESHOLD = 120, 0.534
# The weights of planted mines and of planted harmless things, beside 1 for the labelled recordings.
PLANTED_WEIGHTS = (0.15, 0.05)
_MAX_NAMED_SURVEYS = 40


@dataclass(frozen=True)
class Fitted:
    classifier: CandidateClassifier
    threshold: float
    out_of_fold: Curve
    alarms_a_frame: float = FALSE_ALARMS_A_FRAME


def _sources(samples: Sequence[Sample], table: Table, rows: Array, broad: bool) -> list[Examples]:
    """What these rows teach: themselves, the simulated examples, and those planted in their recordings."""
    own = table.examples(rows)
    if not broad:
        return [own]
    plenty = min(own.is_object.sum() / ENOUGH_OBJECTS, 1.0)
    taught = [sample for sample, used in zip(samples, split_like(samples, rows), strict=True) if used.any()]
    planted = joined(sample.planted for sample in taught).weighing(*PLANTED_WEIGHTS)
    return [own._replace(weights=own.weights * (0.25 + 0.75 * plenty)), breadth(1 - plenty), planted]


def _out_of_fold(
    samples: Sequence[Sample], table: Table, blank: CandidateClassifier, progress: Progress | None
) -> Array:
    scores, folds = np.zeros(len(table.fold)), np.unique(table.fold)
    for done, fold in enumerate(folds):
        if progress:
            progress(done, len(folds), "Cross-validating")
        held, rows = table.fold == fold, table.used & (table.fold != fold)
        # With a single object, its own fold can only be scored by a model that has seen it.
        sources = _sources(samples, table, rows if table.can_teach(rows) else table.used, blank.is_broad)
        scores[held] = replace(blank).fit(joined(sources)).decision_function(table.features[held])
    return scores


def _workload(samples: Sequence[Sample], scores: list[Array]) -> Curve:
    """Here an unreviewed candidate counts as an alarm, since the operator would be shown it.

    Judged on verdicts alone, a fit that raises everything nobody looked at would seem to cost nothing.
    """
    return Curve([match(replace(s, empty=np.ones_like(s.empty)), own) for s, own in zip(samples, scores, strict=True)])


def _threshold(samples: Sequence[Sample], scores: list[Array], curve: Curve, broad: bool) -> tuple[float, float]:
    """The threshold, and the alarms a frame that it gives."""
    highest_left_out = curve.threshold(FALSE_ALARMS_A_FRAME)
    counted = float(np.concatenate(scores).min()) if math.isinf(highest_left_out) else highest_left_out + 1e-6
    threshold = counted
    if broad and curve.frames < ENOUGH_FRAMES:
        threshold = USUAL_THRESHOLD + (counted - USUAL_THRESHOLD) * curve.frames / ENOUGH_FRAMES
    best: dict[object, float] = {}
    for target, score in zip((target for sample in samples for target in sample.targets), curve.found_at, strict=True):
        if target.contact and score > best.get(target.contact, -math.inf):
            best[target.contact] = float(score)
    if best:
        threshold = min(threshold, sorted(best.values())[len(best) - math.ceil(CONFIRMED_KEPT * len(best))] - 1e-6)
    if threshold == counted or not curve.frames:
        return threshold, FALSE_ALARMS_A_FRAME
    return threshold, round(float((curve.alarms >= threshold).sum() / curve.frames), 2)


def fit_network(samples: Sequence[Sample], blank: CandidateClassifier) -> CandidateClassifier:
    """The network that `fit` gives, without the cost of its threshold and gate."""
    table = table_of(samples)
    return replace(blank).fit(joined(_sources(samples, table, table.used, blank.is_broad)))


def fit(samples: Sequence[Sample], blank: CandidateClassifier, progress: Progress | None = None) -> Fitted:
    """Choose the threshold from out-of-fold scores, then fit a copy of `blank`, and its gate, on everything."""
    table, where = table_of(samples), ", ".join(by_survey(samples))
    if not any(sample.targets for sample in samples):
        raise InputError(f"{where}: the labels hold no object; training needs at least one")
    if not table.is_object.any():
        raise InputError(f"{where}: no candidate lies on a labelled object; check the labels and --range-m")
    if not table.can_teach(table.used):
        raise InputError(f"{where}: nothing is known to be a false alarm; review some, or add fully labelled images")
    scores = split_like(samples, _out_of_fold(samples, table, blank, progress))
    curve = _workload(samples, scores)
    threshold, alarms_a_frame = _threshold(samples, scores, curve, blank.is_broad)
    sources = _sources(samples, table, table.used, blank.is_broad)
    classifier = replace(blank).fit(joined(sources))
    if blank.is_broad and blank.uses_cnn and curve.frames >= ENOUGH_FRAMES:
        full = [classifier.decision_function(source.features) for source in sources[:2]]
        classifier.gate = fit_gate(sources[:2], full, classifier.names, min(threshold, USUAL_THRESHOLD), blank.seed)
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
        "incomplete": [name[-60:] for name, own in surveys if own[0].incomplete],
        "recordings": len(samples),
        "objects": sum(len(sample.targets) for sample in samples),
        "labels": sum(sample.labels for sample in samples),
        "verdicts": len({verdict for sample in samples for verdict in sample.verdicts}),
        "planted": sum(len(sample.planted.weights) for sample in samples),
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
    incomplete: Names = (),
) -> Model:
    """Train on folders of labelled images, or of logs with known positions or review files.

    The same data and seed give the same model. `progress` is given the work done, the work in all, and its name.
    A bad recording raises `InputError`, unless `on_error` is there to be told. `incomplete` names the surveys that
    hold objects which nobody labelled.
    """
    blank = CandidateClassifier(features, learner, seed)
    if learner not in EXPORTABLE:
        raise InputError(f"{learner} does not fit in a model file; train takes {', '.join(EXPORTABLE)}")
    scanning = scanner(features)
    samples = collect(
        surveys, scanning, inputs, other_objects, progress, on_error, incomplete=incomplete, plant=blank.is_broad
    )
    fitted = fit(samples, blank, progress)
    if (objects := sum(len(sample.targets) for sample in samples)) < FEW_OBJECTS:
        message = f"only {count(objects, 'object')} to learn from, so the threshold may hide most; run calibrate"
        warnings.warn(message, InputWarning, stacklevel=2)
    marks = np.array([sample.fingerprint for sample in samples])
    kept = np.unique(np.linspace(0, len(marks) - 1, fingerprint.MAX_KEPT).round().astype(int))
    return fitted.classifier.to_model(
        fitted.threshold, scanning.cnn, provenance=_provenance(samples, fitted), frames=marks[kept]
    )
