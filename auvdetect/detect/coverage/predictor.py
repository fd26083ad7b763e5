"""The Pd of each searched band: the model's small network, run on the `conditions` at each step of range."""

import math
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
from auvdetect.detect.coverage.profile import MAX_PD
from auvdetect.detect.coverage.strip import UNKNOWN_PD, BandPd
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import SonarSetting
from auvdetect.jit import Struct, loops, step
from auvdetect.model import Model
from auvdetect.model.pd import BOUND_MARGIN, BOUNDED, CONDITIONS, HIDDEN, OUTPUTS, Predictor, predictor_of
from auvdetect.records import SIDES, Array

# A record across the whole swath has this many steps of range.
MAX_STEPS = 12

# The greatest amplitude of each type of sample. Floats and decibels have no limit that matters.
_FULL_SCALES = {"u1": 255.0, "u2": 65535.0}
_UNLIMITED = 1e30

# Is told a searched record's side, first ping and `near_m`, and its (steps, CONDITIONS) float32 conditions.
ConditionsOutlet = Callable[[str, int, float, Array], None]


class PdPredictor:
    """Measures each block as it is finished, and predicts the Pd of a band from the blocks that it spans."""

    def __init__(self, model: Model, outlet: ConditionsOutlet | None = None) -> None:
        self._weights = predictor_of(model)
        self._outlet = outlet
        self._history = new_history()
        self._network = _new_network(self._weights)
        self._block_count = 0
        self._threshold_rank = math.nan
        self._setting: SonarSetting | None = None

    def set_threshold(self, threshold: float) -> None:
        """State Pd for detections that reach this score."""
        self._threshold_rank = self._weights.rank(threshold) if self._weights else math.nan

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

    def predict(self, side: str, first_ping: int, pings: int, near_m: float, far_m: float) -> BandPd:
        """The Pd of a searched band. It is unknown for a model with no network, or in conditions that are new to it."""
        network = self._network
        steps = _predict_band(
            network,
            self._history,
            self._block_count,
            SIDES.index(side),
            first_ping,
            first_ping + pings,
            near_m,
            far_m,
            self._threshold_rank,
        )
        if not steps:
            return UNKNOWN_PD
        if self._outlet:
            self._outlet(side, first_ping, near_m, network.inputs[:steps].copy())
        mean, *by_range = network.pd[: steps + 1].tolist()
        return UNKNOWN_PD if math.isnan(mean) else BandPd(mean, tuple(by_range))

    def _measure(self, segment: Segment, setting: SonarSetting, blocks: Array) -> None:
        if setting != self._setting:
            self._setting = setting
            full_scale = _UNLIMITED if setting.amplitude == "log" else _FULL_SCALES.get(setting.dtype, _UNLIMITED)
            self._history.setting[0] = setting.range_m, setting.sample_m, full_scale, setting.slant
        measure_blocks(self._history, segment.rows, segment.peaks, blocks, self._block_count)
        self._block_count += len(blocks)


class _Network(Struct):
    """The weights, as `model.pd.Predictor` describes them, and room to run them on one band."""

    bounds: Array  # (2, CONDITIONS)
    hidden: Array  # (CONDITIONS + 1, HIDDEN); the last row is the bias
    output: Array  # (OUTPUTS, HIDDEN + 1); the last column is the bias
    conditions: Array  # (MAX_STEPS,) with a field for each of CONDITIONS
    inputs: Array  # (MAX_STEPS, CONDITIONS) float32: the same memory
    activations: Array  # (HIDDEN,)
    pd: Array  # (1 + MAX_STEPS,) the mean, and then each step's


def _new_network(weights: Predictor | None) -> _Network:
    """With no weights it gives NaN, but still works out the conditions, which training needs."""
    if weights:
        # The copies are writable, so that the kernel sees one type of array.
        bounds, hidden, output = weights.bounds.copy(), weights.hidden.copy(), weights.output.copy()
    else:
        bounds = np.zeros((2, len(CONDITIONS)), np.float32)
        hidden = np.zeros((len(CONDITIONS) + 1, HIDDEN), np.float32)
        output = np.full((OUTPUTS, HIDDEN + 1), np.nan, np.float32)
    conditions = np.zeros(MAX_STEPS, [(name, "f4") for name in CONDITIONS])
    return _Network(
        bounds=bounds,
        hidden=hidden,
        output=output,
        conditions=conditions,
        inputs=conditions.view(np.float32).reshape(MAX_STEPS, -1),
        activations=np.zeros(HIDDEN, np.float32),
        pd=np.zeros(1 + MAX_STEPS),
    )


@loops
def _predict_band(
    network: _Network,
    history: History,
    block_count: int,
    side: int,
    first_ping: int,
    stop_ping: int,
    near_m: float,
    far_m: float,
    threshold_rank: float,
) -> int:
    """Fill `conditions` and `pd`, to three decimals. Gives the count of steps; 0 if no block holds these pings."""
    pings = average_blocks(history, block_count, side, first_ping, stop_ping)
    if pings == 0:
        return 0
    mean = history.statistics[MEAN_SLOT, side]
    width_m = far_m - near_m
    # The nadir and the far margin take about two steps of the sonar's range.
    steps = min(max(int(width_m / mean.range_m * (MAX_STEPS + 2) + 0.5), 1), MAX_STEPS)
    total = 0.0
    for i in range(steps):
        ground_m = near_m + (i + 0.5) / steps * width_m
        conditions_at(mean, ground_m, pings * mean.ping_m, network.conditions[i])
        pd = np.rint(_run_network(network, network.inputs[i], threshold_rank) * 1000) / 1000
        network.pd[1 + i] = pd
        total += pd
    network.pd[0] = np.rint(total / steps * 1000) / 1000
    return steps


@step
def _run_network(network: _Network, inputs: Array, threshold_rank: float) -> float:
    """The Pd for `inputs`: (CONDITIONS,). NaN if they are unlike any that the network was fitted to."""
    activations = network.activations
    for unit in range(HIDDEN):
        activations[unit] = network.hidden[len(inputs), unit]
    for k in range(len(inputs)):
        clipped = min(max(inputs[k], network.bounds[0, k]), network.bounds[1, k])
        is_familiar = abs(clipped - inputs[k]) <= BOUND_MARGIN
        if k < BOUNDED and not is_familiar:
            return math.nan
        for unit in range(HIDDEN):
            activations[unit] += clipped * network.hidden[k, unit]
    for unit in range(HIDDEN):
        activations[unit] /= np.float32(1) + abs(activations[unit])  # softsign

    candidate_logit = network.output[0, HIDDEN]
    score_location = network.output[1, HIDDEN]
    score_log_scale = network.output[2, HIDDEN]
    for unit in range(HIDDEN):
        candidate_logit += activations[unit] * network.output[0, unit]
        score_location += activations[unit] * network.output[1, unit]
        score_log_scale += activations[unit] * network.output[2, unit]
    # The mine must raise a candidate, and the candidate's score must reach the threshold.
    odds_of_no_candidate = math.exp(-candidate_logit)
    odds_of_low_score = math.exp(math.exp(score_log_scale) * threshold_rank - score_location)
    pd = 1 / ((1 + odds_of_no_candidate) * (1 + odds_of_low_score))
    return MAX_PD if pd > MAX_PD else pd  # A NaN stays NaN.
