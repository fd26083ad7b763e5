"""Training rows from recordings, and their folds for cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.records import Array
from auvdetect.training.examples import FEATURES, FOREGROUND, Examples, leading
from auvdetect.training.recordings import ScannedRecording

FOLDS = 5
OBJECT_SHARE = 0.3
# Shares of the weight of reviewed recordings: objects, false alarms, and the anchors of `_anchors`.
REVIEW_SHARES = (0.75, 0.15, 0.1)
# Beside labelled data, a review earns those shares in full only with this many rows of a kind.
FULL_REVIEW_ROWS = 50
PLAIN_SEABED = -2.0
_OBJECT = FEATURES.index("object")


@dataclass(frozen=True)
class Table:
    """Every candidate of the recordings, in order. Only the `used` ones are to be learned from."""

    features: Array  # (N, FEATURES) float32
    is_object: Array  # (N,) bool
    used: Array  # (N,) bool
    survey: Array  # (N,) int: the number of its survey
    fold: Array  # (N,) int: the fold of the cross-validation in which it is held out
    labelled: Array  # (N,) bool: whether its recording has labels, and not only a review
    anchor: Array  # (N,) bool: whether it is plain seabed, as `_anchors` chooses

    def weights(self, rows: Array) -> Array:
        """Weights for the rows that a mask chooses. Labelled recordings and reviewed ones weigh about the same."""
        is_object, labelled, anchor = self.is_object[rows], self.labelled[rows], self.anchor[rows]
        weights = np.zeros(len(is_object))
        if labelled.any():
            weights[labelled] = _labelled_weights(is_object[labelled], self.survey[rows][labelled])
        least = FULL_REVIEW_ROWS if labelled.any() else 1
        kinds = ~labelled & is_object, ~labelled & ~is_object & ~anchor, anchor
        for kind, share in zip(kinds, REVIEW_SHARES, strict=True):
            weights[kind] = share / max(kind.sum(), least)
        weights[anchor] *= min((~labelled & ~anchor).sum() / least, 1.0)
        return weights

    def examples(self, rows: Array) -> Examples:
        weights = self.weights(rows)
        return Examples(self.features[rows], self.is_object[rows], weights / weights.sum())

    def can_teach(self, rows: Array) -> bool:
        """Whether the chosen rows hold both an object and something known to be none."""
        return bool(self.is_object[rows].any() and not (self.is_object | self.anchor)[rows].all())


def _labelled_weights(is_object: Array, survey: Array) -> Array:
    """A survey's objects count as the square root of their number."""
    objects = np.bincount(survey[is_object], minlength=survey.max() + 1)
    weights = np.where(is_object, np.maximum(objects[survey], 1) ** -0.5, 1.0)
    object_share = OBJECT_SHARE / (weights[is_object].sum() or 1.0)
    return weights * np.where(is_object, object_share, (1 - OBJECT_SHARE) / max((~is_object).sum(), 1))


def _anchors(recording: ScannedRecording) -> Array:
    """Plain seabed in a reviewed recording: faint candidates in which the CNN sees no object.

    Verdicts fall only on what scored well, and a fit to those alone may rank plain seabed first. Anchors prevent that.
    They lie far below any threshold, so they were never contacts: those that nobody reviewed stay out of training.
    """
    features = recording.scan.features
    if recording.labelled or recording.incomplete or not len(features):
        return np.zeros(len(features), bool)
    faint = features[:, FOREGROUND] <= np.median(features[:, FOREGROUND])
    return faint & (features[:, _OBJECT] < PLAIN_SEABED) & ~recording.empty & ~recording.inside.any(axis=1)


def _roles(recording: ScannedRecording) -> tuple[Array, Array]:
    """By candidate: whether it lies on an object, and whether it is used. Of an object's peaks, the strongest is."""
    inside, foreground = recording.inside, recording.scan.features[:, FOREGROUND]
    is_object: Array = np.asarray(inside.any(axis=1))
    used = recording.empty & ~is_object
    if recording.labelled:
        used &= leading(recording.scan.peaks, recording.scan.features)
    for near in inside.T[inside.any(axis=0)]:
        used[np.argmax(np.where(near, foreground, -np.inf))] = True
    return is_object, used


def _numbered(keys: Sequence[object]) -> Array:
    """The keys as numbers, in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _folds(recordings: Sequence[ScannedRecording]) -> Array:
    """Whole surveys if three have objects; else whole runs; else stretches of each recording."""
    sizes = [len(recording.empty) for recording in recordings]
    surveys = [recording.survey for recording in recordings]
    runs = [(recording.survey, recording.run) for recording in recordings]
    for keys, least in ((surveys, 3), (runs, FOLDS)):
        numbers = _numbered(keys)
        with_objects = np.unique(numbers[[bool(recording.targets) for recording in recordings]])
        if len(with_objects) >= least:
            # Those with objects are dealt out first, so that every fold gets some.
            order = np.concatenate([with_objects, np.setdiff1d(numbers, with_objects)])
            return np.repeat(np.argsort(order)[numbers] % FOLDS, sizes)
    return np.concatenate([(i + np.arange(size) * FOLDS // max(size, 1)) % FOLDS for i, size in enumerate(sizes)])


def table_of(recordings: Sequence[ScannedRecording]) -> Table:
    roles = [_roles(recording) for recording in recordings]
    is_object = np.concatenate([is_object for is_object, _ in roles])
    used = np.concatenate([used for _, used in roles])
    anchor = np.concatenate([_anchors(recording) for recording in recordings])
    sizes = [len(recording.empty) for recording in recordings]
    return Table(
        features=np.concatenate([recording.scan.features for recording in recordings]),
        is_object=is_object,
        used=used | anchor,
        survey=np.repeat(_numbered([recording.survey for recording in recordings]), sizes),
        fold=_folds(recordings),
        labelled=np.repeat([recording.labelled for recording in recordings], sizes),
        anchor=anchor,
    )


def split_like(recordings: Sequence[ScannedRecording], values: Array) -> list[Array]:
    """Values for a table's rows, cut back into one array for each recording."""
    return np.split(values, np.cumsum([len(recording.empty) for recording in recordings])[:-1])
