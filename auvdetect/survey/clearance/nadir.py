"""What clearance allows for the nadir band, which is not searched but in whose outer half mines are often reported."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.coverage.profile import steps_of
from auvdetect.records import Coverage

# Pd in eighths of the band from the track outward, over the square of the Pd just beyond it: the lowest of five real
# surveys, rounded down (`python -m benchmarks.clearance.nadir`). The square makes it fall faster where Pd is poor.
RAMP = (0.0, 0.0, 0.0, 0.05, 0.25, 0.5, 0.5, 0.75)


def credited(coverage: Sequence[Coverage]) -> list[Coverage]:
    """The records, with each nadir band that adjoins searched seabed made over into a searched one with a low Pd.

    These serve for the chance of a report alone. The nadir band stays a gap, and is no searched area.
    """
    beyond = {
        (record.stream, record.side, record.first_ping, record.near_m): steps[0]
        for record in coverage
        if record.searched and (steps := steps_of(record))
    }

    def credit(record: Coverage) -> Coverage:
        pd = beyond.get((record.stream, record.side, record.first_ping, record.far_m))
        if record.reason != "nadir" or pd is None:
            return record
        steps = tuple(share * pd**2 for share in RAMP)
        return replace(record, searched=True, reason=None, pd=sum(steps) / len(steps), pd_by_range=steps)

    return [credit(record) for record in coverage]
