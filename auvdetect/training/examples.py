"""Labelled rows of features, from whatever source."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from auvdetect.detect.outlets import survivors
from auvdetect.model import LATEST
from auvdetect.records import Array

# The columns of every table of features in training.
FEATURES = LATEST.features
FOREGROUND = FEATURES.index("foreground")


class Examples(NamedTuple):
    features: Array  # (N, FEATURES) float32
    is_object: Array  # (N,) bool
    weights: Array  # (N,)

    def where(self, rows: Array) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def weighing(self, objects: float, others: float) -> "Examples":
        """The same rows, with each class's weights scaled to these totals."""
        totals = np.where(self.is_object, self.weights[self.is_object].sum(), self.weights[~self.is_object].sum())
        return self._replace(weights=self.weights * np.where(self.is_object, objects, others) / totals)


NONE = Examples(np.zeros((0, len(FEATURES)), np.float32), np.zeros(0, bool), np.zeros(0))


def joined(parts: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(NONE, *parts, strict=True)))


def leading(peaks: Array, features: Array) -> Array:
    """Which candidates are the strongest of those that overlap. Each thing on the seabed is learned from that one.

    peaks: (N, 4), as `survivors` takes them. features: (N, FEATURES). Gives (N,) bool.
    """
    return survivors(peaks, features[:, FOREGROUND])
