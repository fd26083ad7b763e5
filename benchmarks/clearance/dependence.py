"""How much a second pass adds: the exponents of `auvdetect.survey.clearance.effort`, measured by planting.

The same mines are planted at the same ranges in three simulated lines of one setting: twice at one aspect, and once
turned by 90 degrees. The seabed under them differs, so a mine beside a rock on every pass is not in these figures.

python -m benchmarks.clearance.dependence
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import click
import numpy as np

import firmware_sim
from auvdetect.detect.planting import MINES, Planter, Shape
from auvdetect.detect.planting.shapes import draw
from auvdetect.detect.planting.trial import run_trial
from auvdetect.model import Model, load_model

SEED = 920_000
SETTINGS = ((30, "rippled"), (30, "rocky"), (50, "flat"), (75, "rippled"), (100, "rocky"), (150, "flat"))
MISS_SHARES = (0.1, 0.3)


def shapes(turn_deg: float) -> Iterator[Shape]:
    random = np.random.default_rng(SEED)
    while True:
        shape = draw(MINES[random.integers(len(MINES))], random)
        yield replace(shape, aspect_deg=shape.aspect_deg + turn_deg)


def scores(model: Model, range_m: float, seabed: str, seed: int, turn_deg: float) -> dict[float, tuple[float, float]]:
    """The ground range and score of each mine on searched seabed, by its reflectivity, which no two share."""
    line = {"pattern": "line", "minutes": 3, "mines_per_km2": 0, "samples": 512}
    mission = firmware_sim.simulate(seed=seed, range_m=range_m, seabed=seabed, **line)
    result = run_trial(mission.swaths(1024), model, -math.inf, Planter(copies=8, shapes=shapes(turn_deg)))
    searched = [outcome for outcome in result.outcomes if outcome.record.searched]
    return {one.plant.shape.reflectivity: (one.plant.ground_range_m, max(one.score, -1e3)) for one in searched}


@click.command(help=__doc__)
def main() -> None:
    model, missed = load_model(), {share: [] for share in MISS_SHARES}
    for number, setting in enumerate(SETTINGS):
        passes = [scores(model, *setting, SEED + 3 * number + i, turn) for i, turn in enumerate((0, 0, 90))]
        table = np.array([[one[key] for one in passes] for key in passes[0] if all(key in one for one in passes)])
        # Clearance knows each pass's range, so misses are counted against a threshold for each band of range.
        for band in np.array_split(table[table[:, 0, 0].argsort(), :, 1], 4):
            for share, rows in missed.items():
                rows.append(band <= np.quantile(band, share, axis=0))
    for share, rows in missed.items():
        misses = np.concatenate(rows)
        for name, other in (("Same aspect", 1), ("At right angles", 2)):
            one, both = misses[:, [0, other]].mean(), (misses[:, 0] & misses[:, other]).mean()
            exponent = 1 / math.log2(math.log(both) / math.log(one))
            click.echo(
                f"{name}, Pd {1 - share}: both passes miss {both:.3f} of {len(misses):,}; exponent {exponent:.2f}"
            )


if __name__ == "__main__":
    main()
