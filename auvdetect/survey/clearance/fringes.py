"""What clearance allows for the nadir band and the far margin, which are not searched but where mines are reported."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.coverage.margins import MARGIN
from auvdetect.detect.coverage.profile import steps_of
from auvdetect.records import Coverage

# For pings that were not planted in: Pd in eighths of the band from the track outward, over the square of the Pd just
# beyond it. These are the lowest of five real surveys, rounded down (`python -m benchmarks.clearance.nadir`).
# The square makes it fall faster where Pd is poor.
RAMP = (0.0, 0.0, 0.0, 0.05, 0.25, 0.5, 0.5, 0.75)


def credited(coverage: Sequence[Coverage]) -> list[Coverage]:
    """The records, with each such band that adjoins searched seabed made over into a searched one with a lower Pd.

    A band that carries a planted Pd keeps it, up to the Pd beside it. These serve for the chance of a report alone:
    the bands stay gaps, and are no searched area.
    """
    beside = {
        (record.stream, record.side, record.first_ping, edge_m): pd
        for record in coverage
        if record.searched and (steps := steps_of(record))
        for edge_m, pd in ((record.near_m, steps[0]), (record.far_m, steps[-1]))
    }

    def credit(record: Coverage) -> Coverage:
        edge_m = record.near_m if record.reason == MARGIN else record.far_m
        pd = beside.get((record.stream, record.side, record.first_ping, edge_m))
        if record.reason not in ("nadir", MARGIN) or pd is None:
            return record
        if record.reason == MARGIN or len(steps_of(record)) == len(RAMP):
            steps = tuple(min(planted, pd) for planted in steps_of(record))
        else:
            steps = tuple(share * pd**2 for share in RAMP)
        return replace(record, searched=True, reason=None, pd=sum(steps) / len(steps), pd_by_range=steps)

    return [credit(record) for record in coverage]
