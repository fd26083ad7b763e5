"""The Pd of mines planted in the nadir band of real frames, beside the ramp that clearance allows there.

AUVDETECT_DATA=... python -m benchmarks.clearance.nadir
"""

import math
import os
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

from auvdetect.detect.planting import Planter
from auvdetect.detect.planting.echo import View
from auvdetect.detect.planting.sonar import SonarEstimate
from auvdetect.detect.planting.stretch import Stretch
from auvdetect.detect.planting.trial import run_trial, spacing_m
from auvdetect.formats import read
from auvdetect.model import load_model
from auvdetect.survey.clearance.fringes import NADIR_RAMP

# In altitudes. The last step is the first of the searched band.
EDGES = np.append(np.linspace(0, 1, len(NADIR_RAMP) + 1)[2:], 1.5)
FRAMES = 40
_usual_view = Stretch.view


def view_near_nadir(stretch: Stretch, sonar: SonarEstimate, along_m: float, share: float) -> View | None:
    view = _usual_view(stretch, sonar, along_m, 0.0)
    return view and view._replace(ground_range_m=view.altitude_m * (EDGES[0] + share * (EDGES[-1] - EDGES[0])))


@click.command(help=__doc__)
@click.option("--model", "path", type=click.Path(exists=True, dir_okay=False))
@click.option("--mines", type=click.IntRange(100), default=800, help="For each survey.")
def main(path: str | None, mines: int) -> None:
    model, ratios = load_model(path), []
    click.echo(f"Range over altitude, from {' '.join(f'{edge:5.2f}' for edge in EDGES[:-1])}")
    for survey in sorted(Path(os.environ["AUVDETECT_DATA"]).glob("gavia/20*")):
        frames = sorted(survey.glob("*.jpg"))
        frames, outcomes = frames[:: math.ceil(len(frames) / FRAMES)], []
        for seed, frame in enumerate(frames):
            planter = Planter(seed=seed, every_m=spacing_m(model), copies=math.ceil(mines / 12 / len(frames)))
            with patch.object(Stretch, "view", view_near_nadir):
                outcomes += run_trial(read(frame, 1024), model, model.threshold, planter).outcomes
        clear = [one for one in outcomes if one.record.reason in (None, "nadir") and one.score_before < model.threshold]
        steps = np.digitize([one.plant.ground_range_m / one.plant.altitude_m for one in clear], EDGES[1:-1])
        pd = np.bincount(steps, [one.found(model.threshold) for one in clear]) / np.bincount(steps)
        ratios.append(pd[:-1] / pd[-1] ** 2)
        click.echo(f"{f'Pd in {survey.name}':25} {' '.join(f'{value:5.2f}' for value in pd)}")
    for name, values in (("Lowest, over the last²", np.min(ratios, axis=0)), ("The ramp", NADIR_RAMP[2:])):
        click.echo(f"{name:25} {' '.join(f'{value:5.2f}' for value in values)}")


if __name__ == "__main__":
    main()
