"""Training rows from samples, and their folds for cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.records import Array
from auvdetect.training.examples import FEATURES, FOREGROUND, Examples, leading
from auvdetect.training.samples import Sample

FOLDS = 5
OBJECT_SHARE = 0.3
# Shares of the weight of reviewed recordings: objects, false alarms, and the anchors of `_anchors`.
REVIEW_SHARES = (0.5, 0.375, 0.125)
# Beside labelled data, a review earns those shares in full only with this many rows of a kind.
FULL_REVIEW_ROWS = 50
PLAIN_SEABED = -2.0
_OBJECT = FEATURES.index("object")


@dataclass(frozen=True)
class Table:
    """Every candidate of the samples, in order. Only the `used` ones are to be learned from."""

    features: Array
    is_object: Array
    used: Array
    survey: Array
    fold: Array
    labelled: Array
    anchor: Array

    def weights(self, rows: Array) -> Array:
        """Weights for the chosen rows. Labelled recordings and reviewed ones weigh about the same."""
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
        return bool(self.is_object[rows].any() and not (self.is_object | self.anchor)[rows].all())


def _labelled_weights(is_object: Array, survey: Array) -> Array:
    """A survey's objects count as the square root of their number."""
    objects = np.bincount(survey[is_object], minlength=survey.max() + 1)
    weights = np.where(is_object, np.maximum(objects[survey], 1) ** -0.5, 1.0)
    object_share = OBJECT_SHARE / (weights[is_object].sum() or 1.0)
    return weights * np.where(is_object, object_share, (1 - OBJECT_SHARE) / max((~is_object).sum(), 1))


def _anchors(sample: Sample) -> Array:
    """Plain seabed in a reviewed recording: faint candidates in which the CNN sees no object.

    Verdicts fall only on what scored well, and a fit to those alone may rank plain seabed first. Anchors prevent that.
    They lie far below any threshold, so they were never contacts: those that nobody reviewed stay out of training.
    """
    features = sample.scan.features
    if sample.labelled or sample.incomplete or not len(features):
        return np.zeros(len(features), bool)
    faint = features[:, FOREGROUND] <= np.median(features[:, FOREGROUND])
    return faint & (features[:, _OBJECT] < PLAIN_SEABED) & ~sample.empty & ~sample.inside.any(axis=1)


def _roles(sample: Sample) -> tuple[Array, Array]:
    """An object is learned from its strongest peak, and its other peaks are left out."""
    inside, foreground = sample.inside, sample.scan.features[:, FOREGROUND]
    is_object: Array = np.asarray(inside.any(axis=1))
    used = sample.empty & ~is_object
    if sample.labelled:
        used &= leading(sample.scan.peaks, sample.scan.features)
    for near in inside.T[inside.any(axis=0)]:
        used[np.argmax(np.where(near, foreground, -np.inf))] = True
    return is_object, used


def _numbered(keys: Sequence[object]) -> Array:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _folds(samples: Sequence[Sample]) -> Array:
    """Whole surveys if three have objects; else whole runs; else stretches of each recording."""
    sizes = [len(sample.empty) for sample in samples]
    for keys, least in (([s.survey for s in samples], 3), ([(s.survey, s.run) for s in samples], FOLDS)):
        numbers = _numbered(keys)
        with_objects = np.unique(numbers[[bool(sample.targets) for sample in samples]])
        if len(with_objects) >= least:
            # Those with objects are dealt out first, so that every fold gets some.
            order = np.concatenate([with_objects, np.setdiff1d(numbers, with_objects)])
            return np.repeat(np.argsort(order)[numbers] % FOLDS, sizes)
    return np.concatenate([(i + np.arange(size) * FOLDS // max(size, 1)) % FOLDS for i, size in enumerate(sizes)])


def table_of(samples: Sequence[Sample]) -> Table:
    is_object, used = map(np.concatenate, zip(*map(_roles, samples), strict=True))
    anchor, sizes = np.concatenate([_anchors(sample) for sample in samples]), [len(sample.empty) for sample in samples]
    return Table(
        features=np.concatenate([sample.scan.features for sample in samples]),
        is_object=is_object,
        used=used | anchor,
        survey=np.repeat(_numbered([sample.survey for sample in samples]), sizes),
        fold=_folds(samples),
        labelled=np.repeat([sample.labelled for sample in samples], sizes),
        anchor=anchor,
    )


def split_like(samples: Sequence[Sample], values: Array) -> list[Array]:
    """Values for a table's rows, cut back into one array for each sample."""
    return np.split(values, np.cumsum([len(sample.empty) for sample in samples])[:-1])
