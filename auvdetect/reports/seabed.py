"""Coverage of many passes brought together: the map's layers, and areas that count each place once."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pyproj import Proj
from skimage.draw import polygon

from auvdetect.records import Coverage

Ring = Sequence[tuple[float, float]]
_LATTICE_POINTS = 4_000_000
# Survey lines often run north or east. A lattice turned off those axes measures narrow bands without bias.
_LATTICE_TURN = np.exp(0.37j)


def reason_of(record: Coverage) -> str | None:
    """Why it was not searched; None where it was."""
    return None if record.searched else record.reason or "no reason given"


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


def summed_areas(coverage: Iterable[Coverage]) -> dict[str | None, float]:
    """Square metres by reason, with a place counted again on every pass."""
    areas: dict[str | None, float] = defaultdict(float)
    for record in coverage:
        areas[reason_of(record)] += record.area_m2 or 0.0
    return dict(areas)


def distinct_areas(coverage: Sequence[Coverage]) -> dict[str | None, float]:
    """Square metres by reason, as the map shows them. Records with no outline cannot overlap, and are summed."""
    areas = Counter(summed_areas(record for record in coverage if not record.outline))
    layers = layers_of(coverage)
    centre = centre_of(ring[0] for rings in layers.values() for ring in rings)
    if centre is None:
        return dict(areas)
    equal_area = Proj(proj="laea", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")
    shapes = {}
    for reason, rings in layers.items():
        east, north = equal_area(*np.concatenate(rings).T)
        corners = np.split((east + 1j * north) * _LATTICE_TURN, np.cumsum([len(ring) for ring in rings[:-1]]))
        shapes[reason] = [shape for shape in corners if np.isfinite(shape).all()]
    boxes_m2 = sum(np.ptp(shape.real) * np.ptp(shape.imag) for layer in shapes.values() for shape in layer)
    cell_m = max(math.sqrt(boxes_m2 / _LATTICE_POINTS), 0.1)
    taken = np.empty(0, np.int64)
    for reason in reversed(shapes):
        points = np.sort(np.concatenate([taken, *(_lattice_points(shape / cell_m) for shape in shapes[reason])]))
        points = points[np.diff(points, prepend=points[:1] - 1) != 0]
        areas[reason] += (len(points) - len(taken)) * cell_m**2  # type: ignore[assignment]
        taken = points
    # An outline is a little rougher than a record's own area, which must not show as more seabed.
    summed = summed_areas(coverage)
    return {reason: min(area_m2, summed[reason]) for reason, area_m2 in areas.items()}


def _lattice_points(corners: NDArray[np.complex128]) -> NDArray[np.int64]:
    """One number for each whole-numbered point inside a polygon."""
    left, bottom = math.floor(corners.real.min()), math.floor(corners.imag.min())
    x, y = polygon(corners.real - left, corners.imag - bottom)
    return (x.astype(np.int64) + left) * 2**31 + y + bottom
