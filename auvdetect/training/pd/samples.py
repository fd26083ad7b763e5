"""Planted mines as rows to fit: the conditions that the detector measured where each lay, and its score."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.detect.coverage.profile import step_at
from auvdetect.detect.outlets import Outlets
from auvdetect.detect.planting import Planter
from auvdetect.detect.planting.trial import Outcome, run_trial, spacing_m
from auvdetect.model import Model
from auvdetect.model.pd import CONDITIONS
from auvdetect.records import Array, Coverage, Swath


@dataclass(frozen=True)
class PlantedMines:
    """`scores` are the best with the mine and `before` without it; -inf where there was no candidate."""

    conditions: Array  # (N, CONDITIONS) float32
    scores: Array  # (N,)
    before: Array  # (N,)

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def joined(cls, parts: Sequence["PlantedMines"]) -> "PlantedMines":
        return cls(
            np.concatenate([np.zeros((0, len(CONDITIONS)), np.float32), *(part.conditions for part in parts)]),
            np.concatenate([np.zeros(0), *(part.scores for part in parts)]),
            np.concatenate([np.zeros(0), *(part.before for part in parts)]),
        )


class Collector:
    """Gives the detector of one stream its `outlets`, and then pairs what they heard with a trial's outcomes."""

    def __init__(self) -> None:
        self._heard: dict[tuple[str, int, float | None], Array] = {}
        self.outlets = Outlets(conditions=self._hear)

    def _hear(self, record: Coverage, conditions: Array) -> None:
        self._heard[record.side, record.first_ping, record.near_m] = conditions

    def samples(self, outcomes: Iterable[Outcome]) -> PlantedMines:
        rows = []
        for outcome in outcomes:
            record = outcome.record
            steps = self._heard.get((record.side, record.first_ping, record.near_m))
            # No condition shows multipath, so that is left to the detector's check.
            if record.searched and steps is not None and not outcome.plant.is_veiled:
                step = step_at(record, outcome.plant.ground_range_m, len(steps))
                rows.append([*steps[step], outcome.score, outcome.score_before])
        table = np.array(rows).reshape(-1, len(CONDITIONS) + 2)
        return PlantedMines(table[:, :-2].astype(np.float32), table[:, -2], table[:, -1])


def samples_of(swaths: Iterable[Swath], model: Model, seed: int, copies: int) -> PlantedMines:
    collector, planter = Collector(), Planter(seed=seed, every_m=spacing_m(model), copies=copies)
    return collector.samples(run_trial(swaths, model, -math.inf, planter, collector.outlets).outcomes)
