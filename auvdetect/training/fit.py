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
from auvdetect.training.breadth import ripple_strength, simulated_examples
from auvdetect.training.classifier import EXPORTABLE, CandidateClassifier
from auvdetect.training.examples import Examples, joined
from auvdetect.training.gate import fit_gate
from auvdetect.training.recordings import Names, OnError, Progress, ScannedRecording, by_survey, collect
from auvdetect.training.scan import scanner
from auvdetect.training.scoring import Curve, match
from auvdetect.training.table import Table, split_like, table_of
from auvdetect.words import count

FALSE_ALARMS_A_FRAME = 0.25
# The threshold goes lower where that rate would lose more of the contacts that an operator confirmed.
CONFIRMED_KEPT = 0.95
FEW_OBJECTS = 20
# With fewer labelled objects than this, simulated ones make up for them.
ENOUGH_OBJECTS = 50
# From this many verdicts, a model learns the look of their site.
SITE_VERDICTS = 50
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


def _sources(recordings: Sequence[ScannedRecording], table: Table, rows: Array, augmented: bool) -> list[Examples]:
    """What these rows teach: themselves, the simulated examples, and those planted in their recordings."""
    own = table.examples(rows)
    if not augmented:
        return [own]
    plenty = min(own.is_object.sum() / ENOUGH_OBJECTS, 1.0)
    taught = [recording for recording, used in zip(recordings, split_like(recordings, rows), strict=True) if used.any()]
    planted = joined(recording.planted for recording in taught).weighing(*PLANTED_WEIGHTS)
    return [own._replace(weights=own.weights * (0.25 + 0.75 * plenty)), simulated_examples(1 - plenty), planted]


def _out_of_fold(
    recordings: Sequence[ScannedRecording], table: Table, blank: CandidateClassifier, progress: Progress | None
) -> Array:
    """The score of each row of the table, by a classifier that was fitted to the other folds."""
    scores, folds = np.zeros(len(table.fold)), np.unique(table.fold)
    for done, fold in enumerate(folds):
        if progress:
            progress(done, len(folds), "Cross-validating")
        held, rows = table.fold == fold, table.used & (table.fold != fold)
        # With a single object, its own fold can only be scored by a model that has seen it.
        sources = _sources(recordings, table, rows if table.can_teach(rows) else table.used, blank.is_augmented)
        scores[held] = replace(blank).fit(joined(sources)).decision_function(table.features[held])
    return scores


def _workload(recordings: Sequence[ScannedRecording], scores: list[Array]) -> Curve:
    """Here an unreviewed candidate counts as an alarm, since the operator would be shown it.

    Judged on verdicts alone, a fit that raises everything nobody looked at would seem to cost nothing.
    """
    all_judged = [replace(recording, empty=np.ones_like(recording.empty)) for recording in recordings]
    return Curve([match(recording, own) for recording, own in zip(all_judged, scores, strict=True)])


def _keeping_confirmed(recordings: Sequence[ScannedRecording], curve: Curve) -> float:
    """The highest threshold that keeps `CONFIRMED_KEPT` of the contacts that an operator confirmed."""
    targets = [target for recording in recordings for target in recording.targets]
    best_scores: dict[object, float] = {}
    for target, score in zip(targets, curve.found_at, strict=True):
        if target.contact and score > best_scores.get(target.contact, -math.inf):
            best_scores[target.contact] = float(score)
    if not best_scores:
        return math.inf
    kept = math.ceil(CONFIRMED_KEPT * len(best_scores))
    return sorted(best_scores.values())[-kept] - 1e-6


def _threshold(
    recordings: Sequence[ScannedRecording], scores: list[Array], curve: Curve, augmented: bool
) -> tuple[float, float]:
    """The threshold, and the alarms a frame that it gives, from each recording's out-of-fold scores."""
    highest_left_out = curve.threshold(FALSE_ALARMS_A_FRAME)
    counted = float(np.concatenate(scores).min()) if math.isinf(highest_left_out) else highest_left_out + 1e-6
    threshold = counted
    if augmented and curve.frames < ENOUGH_FRAMES:
        threshold = USUAL_THRESHOLD + (counted - USUAL_THRESHOLD) * curve.frames / ENOUGH_FRAMES
    threshold = min(threshold, _keeping_confirmed(recordings, curve))
    if threshold == counted or not curve.frames:
        return threshold, FALSE_ALARMS_A_FRAME
    return threshold, round(float((curve.alarms >= threshold).sum() / curve.frames), 2)


def _suited_to(recordings: Sequence[ScannedRecording], blank: CandidateClassifier) -> CandidateClassifier:
    """A copy of `blank` for these recordings. Enough verdicts make it one site's."""
    verdicts = {verdict for recording in recordings for verdict in recording.verdicts}
    return replace(blank, for_one_site=len(verdicts) >= SITE_VERDICTS)


def fit_network(recordings: Sequence[ScannedRecording], blank: CandidateClassifier) -> CandidateClassifier:
    """The network that `fit` gives, without the cost of its threshold and gate."""
    table = table_of(recordings)
    return _suited_to(recordings, blank).fit(joined(_sources(recordings, table, table.used, blank.is_augmented)))


def fit(recordings: Sequence[ScannedRecording], blank: CandidateClassifier, progress: Progress | None = None) -> Fitted:
    """Choose the threshold from out-of-fold scores, then fit a copy of `blank`, and its gate, on everything."""
    table, where = table_of(recordings), ", ".join(by_survey(recordings))
    if not any(recording.targets for recording in recordings):
        raise InputError(f"{where}: the labels hold no object; training needs at least one")
    if not table.is_object.any():
        raise InputError(f"{where}: no candidate lies on a labelled object; check the labels and --range-m")
    if not table.can_teach(table.used):
        raise InputError(f"{where}: nothing is known to be a false alarm; review some, or add fully labelled images")
    blank = _suited_to(recordings, blank)
    scores = split_like(recordings, _out_of_fold(recordings, table, blank, progress))
    curve = _workload(recordings, scores)
    threshold, alarms_a_frame = _threshold(recordings, scores, curve, blank.is_augmented)
    sources = _sources(recordings, table, table.used, blank.is_augmented)
    classifier = replace(blank).fit(joined(sources))
    if blank.is_augmented and blank.uses_cnn and curve.frames >= ENOUGH_FRAMES:
        own, simulated, _ = sources
        # Among ripples an object stands out least, so the gate must pass its share of those by themselves.
        is_rippled = ripple_strength(simulated.features) > 0.5
        unplanted = [own, simulated.where(~is_rippled), simulated.where(is_rippled)]
        full = [classifier.decision_function(source.features) for source in unplanted]
        classifier.gate = fit_gate(unplanted, full, classifier.names, min(threshold, USUAL_THRESHOLD), blank.seed)
    return Fitted(classifier, threshold, curve, alarms_a_frame)


def _provenance(recordings: Sequence[ScannedRecording], fitted: Fitted) -> dict[str, object]:
    surveys = list(by_survey(recordings).items())[:_MAX_NAMED_SURVEYS]
    return {
        "auvdetect": auvdetect.__version__,
        "feature_set": fitted.classifier.features,
        "learner": fitted.classifier.learner,
        "ridge": fitted.classifier.ridge,
        "seed": fitted.classifier.seed,
        "surveys": {name[-60:]: len(own) for name, own in surveys},
        "incomplete": [name[-60:] for name, own in surveys if own[0].incomplete],
        "recordings": len(recordings),
        "objects": sum(len(recording.targets) for recording in recordings),
        "labels": sum(recording.labels for recording in recordings),
        "verdicts": len({verdict for recording in recordings for verdict in recording.verdicts}),
        "planted": sum(len(recording.planted.weights) for recording in recordings),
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
    recordings = collect(
        surveys, scanning, inputs, other_objects, progress, on_error, incomplete=incomplete, plant=blank.is_augmented
    )
    fitted = fit(recordings, blank, progress)
    if (objects := sum(len(recording.targets) for recording in recordings)) < FEW_OBJECTS:
        message = f"only {count(objects, 'object')} to learn from, so the threshold may hide most; run calibrate"
        warnings.warn(message, InputWarning, stacklevel=2)
    fingerprints = np.array([recording.fingerprint for recording in recordings])
    kept = np.unique(np.linspace(0, len(fingerprints) - 1, fingerprint.MAX_KEPT).round().astype(int))
    return fitted.classifier.to_model(
        fitted.threshold, scanning.cnn, provenance=_provenance(recordings, fitted), frames=fingerprints[kept]
    )
