"""The scoring rule: detections in falling score find the objects that they lie in; all others are false alarms."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auvdetect.detect.outlets import survivors
from auvdetect.formats.labels.kinds import MILCO
from auvdetect.records import Array
from auvdetect.training.recordings import ScannedRecording

RATES = (0.1, 0.25, 1.0, 4.0)
RESAMPLES = 500


@dataclass(frozen=True)
class Matches:
    """What one recording's detections came to."""

    recording: ScannedRecording
    scores: Array  # (candidates,)
    found_at: Array  # (targets,): the score that found it, or -inf
    false_alarms: Array  # indices of candidates
    unjudged: Array  # indices of candidates that nobody reviewed or labelled


def match(recording: ScannedRecording, scores: Array) -> Matches:
    """Apply the scoring rule to one recording, given a score for each of its candidates."""
    kept = np.flatnonzero(survivors(recording.scan.peaks, scores))
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    inside = recording.inside
    on_target = inside.sum(axis=1) > 0
    found_at = np.full(len(recording.targets), -np.inf)
    found_one = np.zeros(len(scores), bool)
    for candidate in kept[on_target[kept]]:
        unfound = np.flatnonzero(inside[candidate] & (found_at == -np.inf))
        if len(unfound):
            found_at[unfound[0]] = scores[candidate]
            found_one[candidate] = True
    rest = kept[~found_one[kept]]
    judged = (recording.empty[rest] | on_target[rest]) & (not recording.incomplete)
    return Matches(recording, scores, found_at, rest[judged], rest[~judged])


class Curve:
    """Detection against false alarms, over recordings that share a threshold.

    `counts` weighs each recording, for the bootstrap.
    """

    def __init__(self, outcomes: Sequence[Matches]) -> None:
        index = np.arange(len(outcomes))
        alarms = np.concatenate([item.scores[item.false_alarms] for item in outcomes])
        order = np.argsort(-alarms)
        self.alarms = alarms[order]
        self._alarm_of = np.repeat(index, [len(item.false_alarms) for item in outcomes])[order]
        self.found_at = np.concatenate([item.found_at for item in outcomes])
        self._target_of = np.repeat(index, [len(item.found_at) for item in outcomes])
        self.milco = np.array([target.kind == MILCO for item in outcomes for target in item.recording.targets], bool)
        self._frames = np.array([item.recording.frames for item in outcomes])
        self.frames = float(self._frames.sum())
        runs: dict[tuple[str, str], int] = defaultdict(lambda: len(runs))
        self._run_of = np.array([runs[item.recording.survey, item.recording.run] for item in outcomes])

    def threshold(self, rate: float, counts: Array | None = None) -> float:
        """Scores above this give at most `rate` false alarms a frame, and no lower threshold does."""
        counts = np.ones(len(self._frames)) if counts is None else counts
        allowed = np.searchsorted(np.cumsum(counts[self._alarm_of]), rate * (counts @ self._frames) + 1e-9, "right")
        return float(self.alarms[allowed]) if allowed < len(self.alarms) else -math.inf

    def pd(self, rate: float, milco: bool = False, counts: Array | None = None) -> float | None:
        """The share of objects found at `rate` false alarms a frame; None if there are no objects or no frames."""
        if not self.frames:
            return None
        weights = np.ones(len(self.found_at)) if counts is None else counts[self._target_of]
        if milco:
            weights = weights * self.milco
        if not weights.any():
            return None
        return float(weights @ (self.found_at > self.threshold(rate, counts)) / weights.sum())

    def interval(self, rate: float, milco: bool = False) -> tuple[float, float] | None:
        """95% of the figure over resamplings of whole runs, whose frames overlap. None with fewer than 3 runs."""
        values = [value for value in self.resampled_pds(rate, milco) if value is not None]
        if not values:
            return None
        low, high = np.percentile(values, (2.5, 97.5))
        return float(low), float(high)

    def resampled_pds(self, rate: float, milco: bool = False) -> list[float | None]:
        """Pd in each resampling of whole runs, if there are 3 or more. The same recordings get the same draws."""
        runs, random = self._run_of.max() + 1, np.random.default_rng(0)
        if runs < 3 or self.pd(rate, milco) is None:
            return []
        draws = random.multinomial(runs, np.full(runs, 1 / runs), RESAMPLES)
        return [self.pd(rate, milco, counts[self._run_of]) for counts in draws]
