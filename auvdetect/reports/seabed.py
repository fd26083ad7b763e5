"""Coverage of many passes brought together: the map's layers, and areas that count each place once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import shapely
from pyproj import Proj

from auvdetect.detect.coverage import Totals, totals
from auvdetect.records import Coverage

Ring = Sequence[tuple[float, float]]


def reason_of(record: Coverage) -> str | None:
    """Why it was not searched; None where it was."""
    return None if record.searched else record.reason or "unknown"


def centre_of(points: Iterable[tuple[float, float]]) -> tuple[float, float] | None:
    """The middle (lon, lat) of some points, across the antimeridian too."""
    degrees = np.array(list(points)).reshape(-1, 2)
    if not len(degrees):
        return None
    return math.degrees(np.angle(np.exp(1j * np.radians(degrees[:, 0])).sum())), float(degrees[:, 1].mean())


def layers_of(coverage: Iterable[Coverage]) -> dict[str | None, list[Ring]]:
    """Outlines by reason, each layer overruling those before it. Searched (None) is the last.

    Every ring turns the same way, so that overlapping passes do not cancel when filled as one shape.
    """
    layers: dict[str | None, list[Ring]] = defaultdict(list)
    for record in coverage:
        if ring := record.outline:
            flat = [((lon - ring[0][0] + 180) % 360 - 180, lat - ring[0][1]) for lon, lat in ring]
            turn = sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in pairwise(flat))
            layers[reason_of(record)].append(ring if turn >= 0 else ring[::-1])
    order = sorted(layers, key=lambda reason: (reason is None, reason not in ("nadir", "turn"), reason or ""))
    return {reason: layers[reason] for reason in order}


def distinct_areas(coverage: Sequence[Coverage]) -> Totals:
    """Areas as the map shows them, with each place counted once. Records with no outline cannot overlap."""
    unplaced, summed = totals(record for record in coverage if not record.outline), totals(coverage)
    layers = layers_of(coverage)
    centre = centre_of(ring[0] for rings in layers.values() for ring in rings)
    if centre is None:
        return unplaced
    equal_area = Proj(proj="laea", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")
    taken, placed = shapely.Polygon(), {}
    for reason, rings in reversed(layers.items()):
        before_m2, taken = taken.area, taken.union(_union(rings, equal_area))
        placed[reason] = max(taken.area - before_m2, 0.0)
    once = unplaced + Totals(placed.get(None, 0.0), {reason: m2 for reason, m2 in placed.items() if reason})
    # An outline is a little rougher than a record's own area, which must not show as more seabed.
    return Totals(
        min(once.searched_m2, summed.searched_m2),
        {reason: min(m2, summed.not_searched_m2[reason]) for reason, m2 in once.not_searched_m2.items()},
    )


def _union(rings: Sequence[Ring], projection: Proj) -> shapely.Geometry:
    corners = np.column_stack(projection(*np.concatenate(rings).T))
    parts = np.split(corners, np.cumsum([len(ring) for ring in rings[:-1]]))
    polygons = [shapely.Polygon(part) for part in parts if len(part) >= 3 and np.isfinite(part).all()]
    return shapely.union_all(shapely.make_valid(polygons))
