"""The Pd of the nadir band and the far margin, which do not count as searched but where some mines are reported."""

from collections.abc import Sequence
from dataclasses import replace

from auvdetect.detect.coverage.margins import MARGIN
from auvdetect.detect.coverage.profile import steps_of
from auvdetect.records import Coverage

# Where no mines were planted, the Pd in each eighth of the nadir band, from the track outward, is this share of p²,
# where p is the adjacent Pd. The square makes it fall faster where Pd is poor. The shares are the lowest of five real
# surveys, rounded down (`python -m benchmarks.clearance.nadir`).
NADIR_RAMP = (0.0, 0.0, 0.0, 0.05, 0.25, 0.5, 0.5, 0.75)


def with_fringes_credited(coverage: Sequence[Coverage]) -> list[Coverage]:
    """The same records, but each nadir band or far margin that adjoins searched seabed is searched, at a lower Pd.

    Use the result for Pd alone: these bands stay gaps, and are no searched area.
    """
    pd_at_edge = {}
    for record in coverage:
        if record.searched and (pd_by_range := steps_of(record)):
            pd_at_edge[_edge(record, record.near_m)] = pd_by_range[0]
            pd_at_edge[_edge(record, record.far_m)] = pd_by_range[-1]

    credited = []
    for record in coverage:
        adjacent_pd = None
        if record.reason == "nadir":
            adjacent_pd = pd_at_edge.get(_edge(record, record.far_m))
        elif record.reason == MARGIN:
            adjacent_pd = pd_at_edge.get(_edge(record, record.near_m))
        credited.append(record if adjacent_pd is None else _credited(record, adjacent_pd))
    return credited


def _edge(record: Coverage, range_m: float | None) -> tuple[str, str, int, float | None]:
    """A key that two bands of the same pings share where they meet."""
    return record.stream, record.side, record.first_ping, range_m


def _credited(fringe: Coverage, adjacent_pd: float) -> Coverage:
    """A fringe keeps the Pd that planting measured in it, up to the adjacent Pd. Other nadir bands get the ramp."""
    planted = steps_of(fringe)
    if fringe.reason == MARGIN or len(planted) == len(NADIR_RAMP):
        pd_by_range = tuple(min(pd, adjacent_pd) for pd in planted)
    else:
        pd_by_range = tuple(share * adjacent_pd**2 for share in NADIR_RAMP)
    return replace(fringe, searched=True, reason=None, pd=sum(pd_by_range) / len(pd_by_range), pd_by_range=pd_by_range)
