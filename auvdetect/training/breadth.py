"""Simulated examples at ranges of 20 to 150 m. They join every training, so that no model knows only one range.

`python -m auvdetect.training.breadth -o models/breadth.npz` makes them afresh. They must be made again whenever the CNN
changes. They hold nothing of any real recording, so they may stand in every fold of a cross-validation.
"""

import math
from collections.abc import Iterable
from functools import cache

import click
import numpy as np

from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Candidate, Outlets
from auvdetect.detect.searcher import Searcher
from auvdetect.files import check_writable, write_atomic
from auvdetect.model import LATEST, archive, shipped
from auvdetect.model.archive import Arrays
from auvdetect.model.recipe import NEAR_M
from auvdetect.records import Array
from auvdetect.training.cnn.seabed import MADE, ROCK
from auvdetect.training.examples import FEATURES, Examples, leading
from auvdetect.training.scan import scanner

# Far from the seeds of the pictures that trained the CNN, on which it would be too sure.
FIRST_SEED = 500_000
# Neighbouring seeds share seabeds, so stepping over some gives more kinds of seabed.
SEED_STEP = 2
# The share of pictures that are drawn as a display would show them.
DISPLAYED = 0.35
# The weights below are beside a total of 1 for the labelled recordings.
# Up to NEAR_M, real labels teach better than these pictures do. Beyond it they are mostly all there is.
NEAR_WEIGHT, GROWTH = 0.06, 0.27
# The coarser the picture, the less a mine can be told from a pit or a stain. Objects gain weight faster than their
# look-alikes, so that one threshold keeps finding them.
OBJECT_SHARE, OBJECT_GROWTH = 0.3, 1.3
# Labels seldom cover strong ripples, where an object stands out little and only its shape tells. Between these values
# of the `ripples` feature, objects and their look-alikes gain up to these factors in weight.
RIPPLES, RIPPLE_OBJECT_GAIN, RIPPLE_GAIN = (0.2, 0.4), 25.0, 8.0
# Where labels are few, the pictures of every range make up for them with this much weight.
FILL_WEIGHT = 0.08

_KEPT = [i for i, name in enumerate(FEATURES) if name not in LATEST.groups["grey"]]


def simulate(seeds: Iterable[int]) -> Arrays:
    """The arrays of `breadth.npz`: features in 256 steps over their span, and each row's class and range setting."""
    from auvdetect.training.cnn.patches import class_at
    from auvdetect.training.cnn.picture import picture

    found: list[Candidate] = []
    classes: list[int] = []
    ranges_m: list[float] = []

    def keep(candidate: Candidate) -> None:
        found.append(candidate)
        classes.append(class_at(candidate, drawn))
        ranges_m.append(drawn.swath.range_m)

    detector = Searcher(scanner(), threshold=math.inf, outlets=Outlets(candidates=keep))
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


def ripple_strength(features: Array) -> Array:
    """(N,) from 0 on a seabed with no ripples to 1 among strong ones, for (N, FEATURES) candidates."""
    return np.interp(features[:, FEATURES.index("ripples")], RIPPLES, (0, 1))


def simulated_examples(shortage: float = 0.0) -> Examples:
    """The shipped examples, weighted. `shortage` runs from 0 beside plenty of labelled objects to 1 beside none."""
    arrays = _stored()
    # A rock of a mine's size is neither to be found nor to be hidden; `made` puts it lower in the list.
    kept = arrays["classes"] != ROCK
    is_object = arrays["classes"][kept] == MADE
    low, step = arrays["scaling"]
    features = np.zeros((len(is_object), len(FEATURES)), np.float32)
    features[:, _KEPT] = low + step * arrays["steps"].T[kept]

    balanced = Examples(features, is_object, np.ones(len(is_object))).weighing(OBJECT_SHARE, 1 - OBJECT_SHARE)
    range_ratio = np.maximum(arrays["ranges_m"][kept] / NEAR_M, 1)
    object_gain = np.where(is_object, range_ratio**OBJECT_GROWTH, 1)
    ripple_gain = 1 + ripple_strength(features) * np.where(is_object, RIPPLE_OBJECT_GAIN, RIPPLE_GAIN)
    range_weight = NEAR_WEIGHT * range_ratio**GROWTH + FILL_WEIGHT * shortage / range_ratio
    return Examples(features, is_object, balanced.weights * object_gain * range_weight * ripple_gain)


@click.command()
@click.option("-o", "--output", required=True, help="The .npz to write.")
@click.option("--pictures", type=click.IntRange(10, 1000), default=500, show_default=True)
def main(output: str, pictures: int) -> None:
    """Make the simulated examples that join every training."""
    check_writable(output)
    write_atomic(output, archive.pack(simulate(range(FIRST_SEED, FIRST_SEED + SEED_STEP * pictures, SEED_STEP))))


if __name__ == "__main__":
    main()
