"""Training rows from samples, and their folds for cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.detect.peaks import survivors
from auvdetect.detect.rows import Array
from auvdetect.recipe import FEATURES
from auvdetect.training.samples import Sample

FOLDS = 5
OBJECT_SHARE = 0.3
_SALIENCE = FEATURES.index("foreground")


@dataclass(frozen=True)
class Table:
    """Every candidate of the samples, in order. Only the `used` ones are to be learned from."""

    features: Array
    is_object: Array
    used: Array
    survey: Array
    fold: Array

    def weights(self, rows: Array) -> Array:
        """Weights for the chosen rows. A survey's objects count as the square root of their number."""
        is_object, survey = self.is_object[rows], self.survey[rows]
        objects = np.bincount(survey[is_object], minlength=survey.max() + 1)
        weights = np.where(is_object, np.maximum(objects[survey], 1) ** -0.5, 1.0)
        share = np.where(is_object, OBJECT_SHARE / weights[is_object].sum(), (1 - OBJECT_SHARE) / (~is_object).sum())
        return weights * share

    def can_teach(self, rows: Array) -> bool:
        return bool(self.is_object[rows].any() and not self.is_object[rows].all())


def _roles(sample: Sample) -> tuple[Array, Array]:
    """An object is learned from its strongest peak, and its other peaks are left out."""
    inside, salience = sample.inside, sample.scan.features[:, _SALIENCE]
    is_object = inside.any(axis=1)
    used = sample.empty & ~is_object
    if sample.complete:
        used &= survivors(sample.scan.peaks, salience)
    for near in inside.T[inside.any(axis=0)]:
        used[np.argmax(np.where(near, salience, -np.inf))] = True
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
    return Table(
        features=np.concatenate([sample.scan.features for sample in samples]),
        is_object=is_object,
        used=used,
        survey=np.repeat(_numbered([sample.survey for sample in samples]), [len(sample.empty) for sample in samples]),
        fold=_folds(samples),
    )


def split_like(samples: Sequence[Sample], values: Array) -> list[Array]:
    """Values for a table's rows, cut back into one array for each sample."""
    return np.split(values, np.cumsum([len(sample.empty) for sample in samples])[:-1])
