"""The Pd of the nadir band, which does not count as searched but where some mines are reported."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.coverage.profile import steps_of
from auvdetect.records import Coverage

# The Pd in each eighth of the nadir band, from the track outward, is this share of p²,
# where p is the adjacent Pd. The square makes it fall faster where Pd is poor. The shares are the lowest of five real
# surveys, rounded down (`python -m benchmarks.clearance.nadir`).
NADIR_RAMP = (0.0, 0.0, 0.0, 0.05, 0.25, 0.5, 0.5, 0.75)


def with_fringes_credited(coverage: Sequence[Coverage]) -> list[Coverage]:
    """The same records, but each nadir band that adjoins searched seabed is searched, at a lower Pd.

    Use the result for Pd alone: these bands stay gaps, and are no searched area.
    """
    pd_at_edge = {
        _edge(record, record.near_m): pd_by_range[0]
        for record in coverage
        if record.searched and (pd_by_range := steps_of(record))
    }
    credited = []
    for record in coverage:
        adjacent_pd = pd_at_edge.get(_edge(record, record.far_m)) if record.reason == "nadir" else None
        credited.append(record if adjacent_pd is None else _credited(record, adjacent_pd))
    return credited


def _edge(record: Coverage, range_m: float | None) -> tuple[str, str, int, float | None]:
    """A key that two bands of the same pings share where they meet."""
    return record.stream, record.side, record.first_ping, range_m


def _credited(nadir: Coverage, adjacent_pd: float) -> Coverage:
    pd_by_range = tuple(share * adjacent_pd**2 for share in NADIR_RAMP)
    return replace(nadir, searched=True, reason=None, pd=sum(pd_by_range) / len(pd_by_range), pd_by_range=pd_by_range)
