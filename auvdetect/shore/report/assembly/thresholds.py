"""The clearance at each threshold that the page's slider can reach.

A coverage record states its Pd at one threshold. `PdSource.coverage_at` alone knows how to state it at another.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from auvdetect.detect.check.estimate import PdBasis
from auvdetect.records import Coverage
from auvdetect.shore.report.contents import ClearanceStep
from auvdetect.survey.clearance import clearance_of
from auvdetect.task_area import TaskArea

# Each step costs one map of Pd, so a wide slider has wider steps.
STEP, MAX_STEPS = 0.25, 16

# A searched record's stream, side, first ping and `near_m`.
BandKey = tuple[str, str, int, float | None]


def key_of(record: Coverage) -> BandKey:
    return record.stream, record.side, record.first_ping, record.near_m


@dataclass(frozen=True, kw_only=True)
class PdSource:
    """What the Pd of a survey's records rests on.

    Attributes:
        threshold: That at which the logs were searched.
        bases: For each searched record of the logs, its conditions and the mines that were planted up to then.
        threshold_aboard: The highest at which the Pd of any other record, which is a journal's, holds.
    """

    threshold: float = math.nan
    bases: Mapping[BandKey, PdBasis] = field(default_factory=dict)
    threshold_aboard: float = -math.inf

    def coverage_at(self, coverage: Sequence[Coverage], threshold: float) -> list[Coverage]:
        """The records with their Pd at this threshold. Where that is not known they state none."""
        return [record if record.pd is None else self._record_at(record, threshold) for record in coverage]

    def _record_at(self, record: Coverage, threshold: float) -> Coverage:
        if not record.searched:
            return record
        basis = self.bases.get(key_of(record))
        if basis is None:
            return record if threshold <= self.threshold_aboard else replace(record, pd=None, pd_by_range=None)
        return record if threshold == self.threshold else basis.rated(record, threshold)


def clearance_by_threshold(
    coverage: Sequence[Coverage], area: TaskArea, source: PdSource, start: float, lowest: float, highest: float
) -> list[ClearanceStep]:
    """At `start`, and in round steps from `lowest` to just past `highest`, in rising order."""
    step = STEP * max(math.ceil((highest - lowest) / STEP / MAX_STEPS), 1)
    thresholds = {start, *(step * index for index in range(math.ceil(lowest / step), math.ceil(highest / step) + 1))}
    if lowest <= source.threshold_aboard <= highest:
        thresholds.add(source.threshold_aboard)

    steps: list[ClearanceStep] = []
    previous = None
    for threshold in sorted(thresholds):
        records = source.coverage_at(coverage, threshold)
        clearance = steps[-1].clearance if records == previous else clearance_of(records, area).clearance
        steps.append(ClearanceStep(threshold, clearance))
        previous = records
    return steps
