"""Measures the `conditions` of each searched band, at each step of its range."""

from collections.abc import Callable

import numpy as np

from auvdetect.detect.coverage.conditions import (
    MEAN_SLOT,
    History,
    average_blocks,
    conditions_at,
    measure_blocks,
    new_history,
)
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import SonarSetting
from auvdetect.jit import loops
from auvdetect.model.pd import CONDITIONS
from auvdetect.records import SIDES, Array, Coverage

# A record across the whole swath has this many steps of range.
MAX_STEPS = 12

# The greatest amplitude of each type of sample. Floats and decibels have no limit that matters.
_FULL_SCALES = {"u1": 255.0, "u2": 65535.0}
_UNLIMITED = 1e30

# Is told a searched record, and its (steps, CONDITIONS) float32 conditions.
ConditionsOutlet = Callable[[Coverage, Array], None]


class ConditionsMeter:
    """Measures each block as it is finished, and gives the conditions of a band from the blocks that it spans."""

    def __init__(self) -> None:
        self._history = new_history()
        self._steps = np.zeros(MAX_STEPS, [(name, "f4") for name in CONDITIONS])
        self._block_count = 0
        self._setting: SonarSetting | None = None

    def restart(self) -> None:
        """Forget the blocks so far, as a new stream numbers its pings afresh."""
        self._block_count = 0

    def measure(self, segment: Segment, blocks: Array) -> None:
        """Take the statistics of some of `Ledger.blocks`, while the segment still holds their rows."""
        if segment.steady:
            self._measure(segment, segment.setting, blocks)
            return
        for index, ping in enumerate(blocks["first"].tolist()):
            setting = segment.settings_of(ping, ping + 1)[0]
            self._measure(segment, setting, blocks[index : index + 1])

    def conditions_of(self, record: Coverage) -> Array | None:
        """(steps, CONDITIONS) of a record that has just been finished. None unless it was searched."""
        if not record.searched or record.near_m is None or record.far_m is None:
            return None
        pings = record.first_ping, record.first_ping + record.pings
        side = SIDES.index(record.side)
        steps = _fill_steps(self._steps, self._history, self._block_count, side, *pings, record.near_m, record.far_m)
        return self._steps[:steps].view(np.float32).reshape(steps, -1).copy() if steps else None

    def _measure(self, segment: Segment, setting: SonarSetting, blocks: Array) -> None:
        if setting != self._setting:
            self._setting = setting
            full_scale = _UNLIMITED if setting.amplitude == "log" else _FULL_SCALES.get(setting.dtype, _UNLIMITED)
            self._history.setting[0] = setting.range_m, setting.sample_m, full_scale, setting.slant
        measure_blocks(self._history, segment.rows, segment.peaks, blocks, self._block_count)
        self._block_count += len(blocks)


@loops
def _fill_steps(
    out: Array,
    history: History,
    block_count: int,
    side: int,
    first_ping: int,
    stop_ping: int,
    near_m: float,
    far_m: float,
) -> int:
    """Put a band's conditions in `out`. Gives the count of steps; 0 if no block holds these pings."""
    pings = average_blocks(history, block_count, side, first_ping, stop_ping)
    if pings == 0:
        return 0
    mean = history.statistics[MEAN_SLOT, side]
    width_m = far_m - near_m
    # The nadir and the far margin take about two steps of the sonar's range.
    steps = min(max(int(width_m / mean.range_m * (MAX_STEPS + 2) + 0.5), 1), MAX_STEPS)
    for i in range(steps):
        conditions_at(mean, near_m + (i + 0.5) / steps * width_m, pings * mean.ping_m, out[i])
    return steps
