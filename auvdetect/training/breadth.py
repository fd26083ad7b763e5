"""Simulated candidates at ranges of 20 to 150 m, which join every training so that no model knows only one look.

`python -m auvdetect.training.breadth -o models/breadth.npz` makes them afresh. They must be made again whenever the CNN
changes. They hold nothing of any real recording, so they may stand in every fold of a cross-validation.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import click
import numpy as np

from auvdetect.files import check_writable, write_atomic
from auvdetect.model import LATEST, Model, archive, shipped
from auvdetect.model.archive import Arrays
from auvdetect.model.reading import read_cnn
from auvdetect.model.recipe import NEAR_M
from auvdetect.model.weights import foreground_model
from auvdetect.training.cnn.seabed import MADE
from auvdetect.training.examples import FEATURES, Examples, leading

# Far from the seeds of the pictures that trained the CNN, on which it would be too sure.
FIRST_SEED = 500_000
DISPLAYED = 0.35
# The weights below are beside a total of 1 for the labelled recordings.
# Up to NEAR_M, real labels teach better than these pictures do. Beyond it they are mostly all there is.
NEAR_WEIGHT, GROWTH = 0.02, 0.7
# The coarser the look, the less a mine can be told from a pit or a stain. Objects gain weight faster than their
# look-alikes, up to MOST_BOLD times, so that one threshold keeps finding them.
OBJECT_SHARE, OBJECT_GROWTH, MOST_BOLD = 0.2, 4.0, 20.0
# Where labels are few, the pictures of every range make up for them with this much weight.
FILL_WEIGHT = 0.08

_KEPT = [i for i, name in enumerate(FEATURES) if name not in LATEST.groups["grey"]]


def scanner(features: str = "full") -> Model:
    """A model that computes every feature of the set for every candidate."""
    cnn = read_cnn(archive.unpack(shipped("shapes.npz"))) if features == "full" else None
    return replace(foreground_model(LATEST), cnn=cnn)


def simulate(seeds: Iterable[int]) -> Arrays:
    """The arrays of `breadth.npz`: features in 256 steps over their span, and each row's class and range setting."""
    from auvdetect.detect.detector import Detector, search_all
    from auvdetect.detect.outlets import Candidate, Outlets
    from auvdetect.training.cnn.patches import class_at
    from auvdetect.training.cnn.picture import picture

    found: list[Candidate] = []
    classes: list[int] = []
    ranges_m: list[float] = []

    def keep(candidate: Candidate) -> None:
        found.append(candidate)
        classes.append(class_at(candidate, drawn))
        ranges_m.append(drawn.swath.range_m)

    detector = Detector(scanner(), threshold=math.inf, outlets=Outlets(candidates=keep))
    for seed in seeds:
        drawn = picture(seed, DISPLAYED)
        search_all(detector, [drawn.swath])
    features = np.array([candidate.features for candidate in found])
    rows = leading(np.array([candidate.peak for candidate in found]), features)
    values = features[rows][:, _KEPT]
    low, step = values.min(axis=0), np.ptp(values, axis=0) / 255 + np.float32(1e-9)
    return {
        "steps": np.ascontiguousarray(np.rint((values - low) / step).T, np.uint8),
        "scaling": np.array([low, step], np.float32),
        "classes": np.array(classes, np.uint8)[rows],
        "ranges_m": np.rint(ranges_m).astype(np.uint8)[rows],
    }


@cache
def _stored() -> Arrays:
    return archive.unpack(shipped("breadth.npz"))


def breadth(lacking: float = 0.0) -> Examples:
    """The shipped rows. `lacking` runs from 0 beside plenty of labelled objects to 1 beside none."""
    arrays = _stored()
    classes, (low, step) = arrays["classes"], arrays["scaling"]
    features, is_object = np.zeros((len(classes), len(FEATURES)), np.float32), classes == MADE
    features[:, _KEPT] = low + step * arrays["steps"].T
    rows = Examples(features, is_object, np.ones(len(classes)))
    even, far = rows.weighing(OBJECT_SHARE, 1 - OBJECT_SHARE).weights, np.maximum(arrays["ranges_m"] / NEAR_M, 1)
    boldness = np.where(is_object, np.minimum(far**OBJECT_GROWTH, MOST_BOLD), 1)
    return rows._replace(weights=even * boldness * (NEAR_WEIGHT * far**GROWTH + FILL_WEIGHT * lacking / far))


@click.command()
@click.option("-o", "--output", required=True, help="The .npz to write.")
@click.option("--pictures", type=click.IntRange(10, 1000), default=400, show_default=True)
def main(output: str, pictures: int) -> None:
    """Make the simulated candidates that join every training."""
    check_writable(output)
    write_atomic(output, archive.pack(simulate(range(FIRST_SEED, FIRST_SEED + pictures))))


if __name__ == "__main__":
    main()
