"""Coverage as true polygon unions: each place once, with the strips between lanes that no record speaks of."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from auvdetect.detect.coverage.reasons import precedence, reason_of
from auvdetect.detect.coverage.strip import OUTLINE_ERROR_M
from auvdetect.geometry import Plane
from auvdetect.polygons import unproject
from auvdetect.records import Array, Coverage
from auvdetect.survey.clearance.area import TaskArea
from auvdetect.survey.clearance.bands import corners_of, polygons_of

BETWEEN_LANES = "between lanes"
# Without a task area, seabed counts as between lanes where the swaths beside it are at most this many ranges apart.
WIDEST_STRIP_RANGES = 6.0
# Neighbouring outlines meet only to within rounding. Anything thinner than twice this is such a seam.
SEAM_M = 0.01
# Coverage farther than this from other coverage is another site, and gets a map of its own.
SITE_M = 100_000.0


@dataclass(frozen=True)
class Region:
    """All the seabed that was searched (`reason` None), or was not for one reason, as a shapely multipolygon."""

    reason: str | None
    area_m2: float
    lon_lat: Any


def polygons_in(geometry: Any) -> Array:
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def union_of(corners: Array, seam_m: float = SEAM_M) -> Any:
    """The union of outlines, with the seams between them closed."""
    outlines = shapely.make_valid(polygons_of(corners), method="structure", keep_collapsed=False)
    grown = shapely.union_all(shapely.buffer(outlines, seam_m, join_style="mitre"))
    return grown.buffer(-seam_m, join_style="mitre")


def wider_than(geometry: Any, width_m: float) -> Any:
    """The parts of a geometry that are at least this wide."""
    parts = polygons_in(geometry)
    parts = parts[shapely.area(parts) > width_m**2]
    core = shapely.buffer(parts, -width_m / 2, join_style="mitre")
    return shapely.union_all(shapely.intersection(parts, shapely.buffer(core, width_m / 2, join_style="mitre")))


def envelope_of(swept: Any, records: Sequence[Coverage]) -> Any:
    """The seabed that the sonar `swept`, with the strips between its lanes."""
    radius_m = WIDEST_STRIP_RANGES / 2 * max(record.far_m or 0.0 for record in records)
    rough = shapely.union_all(shapely.buffer(shapely.simplify(polygons_in(swept), 0.5), radius_m, quad_segs=16))
    # The extra metre keeps the rough outline's error from showing as a fringe around the outermost lanes.
    return swept.union(rough.buffer(-radius_m - 1.0, quad_segs=16).buffer(0))


def regions_of(coverage: Iterable[Coverage], area: TaskArea | None = None) -> list[Region]:
    """Regions that do not overlap, with searched seabed first. Records with no outline are in none.

    A task area bounds them, and all of it that no ping reached is `BETWEEN_LANES`.
    """
    records = [record for record in coverage if record.outline]
    areas_m2: dict[str | None, float] = {}
    parts: dict[str | None, list[Any]] = {}
    for local, own in [(area.local, records)] if area else _sites(records):
        for reason, shape in _layers(own, local, area):
            if not shape.is_empty:
                areas_m2[reason] = areas_m2.get(reason, 0.0) + shape.area
                parts.setdefault(reason, []).extend(unproject(polygons_in(shape), local))
    return [Region(reason, areas_m2[reason], shapely.MultiPolygon(parts[reason])) for reason in areas_m2]


def near_map(records: Sequence[Coverage], local: Plane) -> Array:
    """Which records lie near enough the map's centre to be drawn on it."""
    return abs(corners_of(records, local)).max(axis=1) < SITE_M


def map_at(record: Coverage) -> Plane:
    lon, lat = (record.outline or ())[0]
    return Plane(lat, lon)


def _sites(records: list[Coverage]) -> Iterator[tuple[Plane, list[Coverage]]]:
    while records:
        local = map_at(records[0])
        near = near_map(records, local)
        near[0] = True
        yield local, [record for record, own in zip(records, near, strict=True) if own]
        records = [record for record, own in zip(records, near, strict=True) if not own]


def _layers(records: Sequence[Coverage], local: Plane, area: TaskArea | None) -> Iterator[tuple[str | None, Any]]:
    corners, near = corners_of(records, local), near_map(records, local)
    reasons = np.array([reason_of(record) for record in records], object)
    taken = shapely.Polygon()
    for reason in sorted(set(reasons[near]), key=precedence):
        # The two sides cut a bend into different chords, which leaves slivers along the track.
        layer = union_of(corners[near & (reasons == reason)], OUTLINE_ERROR_M if reason == "nadir" else SEAM_M)
        own = layer.difference(taken)
        own = own.intersection(area.shape) if area else own
        yield reason, wider_than(own, 2 * SEAM_M) if reason else own
        taken = taken.union(layer)
    if area or not taken.is_empty:
        whole = area.shape if area else envelope_of(taken, records)
        yield BETWEEN_LANES, wider_than(whole.difference(taken), 2 * SEAM_M)
