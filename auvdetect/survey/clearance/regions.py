"""Coverage as exact polygons that hold each place once, with the strips between lanes that no record speaks of."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import shapely

from auvdetect.detect.coverage.reasons import precedence, reason_of
from auvdetect.detect.coverage.strip import OUTLINE_ERROR_M
from auvdetect.geometry import Plane
from auvdetect.polygons import polygons_in, unproject
from auvdetect.records import Array, Coverage
from auvdetect.survey.clearance.bands import corners_of, polygons_of
from auvdetect.task_area import TaskArea

BETWEEN_LANES = "between lanes"
# Without a task area, seabed counts as between lanes where the swaths beside it are at most this many ranges apart.
WIDEST_STRIP_RANGES = 6.0
# Neighbouring outlines meet only to within rounding. Anything thinner than twice this is such a seam.
SEAM_M = 0.01
# Coverage farther than this from a plane's centre is at another site, and gets a plane of its own.
SITE_RADIUS_M = 100_000.0


@dataclass(frozen=True)
class Region:
    """All the seabed that was searched (`reason` None), or was not for one reason, as a multipolygon in degrees."""

    reason: str | None
    area_m2: float
    lon_lat: Any


def regions_of(coverage: Iterable[Coverage], area: TaskArea | None = None) -> list[Region]:
    """Regions that do not overlap, with searched seabed first. Records with no outline are in none.

    A task area bounds them, and all of it that no ping reached is `BETWEEN_LANES`.
    """
    records = [record for record in coverage if record.outline]
    sites = [(area.plane, records)] if area else _split_into_sites(records)
    areas_m2: dict[str | None, float] = {}
    polygons: dict[str | None, list[Any]] = {}
    for plane, records_at_site in sites:
        for reason, shape in _shapes_by_reason(records_at_site, plane, area):
            if not shape.is_empty:
                areas_m2[reason] = areas_m2.get(reason, 0.0) + shape.area
                polygons.setdefault(reason, []).extend(unproject(polygons_in(shape), plane))
    return [Region(reason, areas_m2[reason], shapely.MultiPolygon(polygons[reason])) for reason in areas_m2]


def union_of(corners: Array, seam_m: float = SEAM_M) -> Any:
    """The union of outlines, with the seams between them closed. `corners` is (outlines, 4) complex, in metres."""
    outlines = shapely.make_valid(polygons_of(corners), method="structure", keep_collapsed=False)
    grown = shapely.union_all(shapely.buffer(outlines, seam_m, join_style="mitre"))
    return grown.buffer(-seam_m, join_style="mitre")


def wider_than(shape: Any, width_m: float) -> Any:
    """The parts of a shape that are at least this wide: its morphological opening."""
    polygons = polygons_in(shape)
    polygons = polygons[shapely.area(polygons) > width_m**2]
    shrunk = shapely.buffer(polygons, -width_m / 2, join_style="mitre")
    regrown = shapely.buffer(shrunk, width_m / 2, join_style="mitre")
    return shapely.union_all(shapely.intersection(polygons, regrown))


def with_strips_between_lanes(covered: Any, records: Sequence[Coverage]) -> Any:
    """The shape that these records `covered`, with the strips between its lanes filled: its morphological closing."""
    radius_m = WIDEST_STRIP_RANGES / 2 * max(record.far_m or 0.0 for record in records)
    simplified = shapely.simplify(polygons_in(covered), 0.5)
    grown = shapely.union_all(shapely.buffer(simplified, radius_m, quad_segs=16))
    # The extra metre keeps the error of simplifying from showing as a rim around the outermost lanes.
    return covered.union(grown.buffer(-radius_m - 1.0, quad_segs=16).buffer(0))


def is_at_site(records: Sequence[Coverage], plane: Plane) -> Array:
    """(records,) bool: which of them lie near enough the plane's centre to be drawn on it."""
    return abs(corners_of(records, plane)).max(axis=1) < SITE_RADIUS_M


def plane_at(record: Coverage) -> Plane:
    """A plane centred on the first corner of the record's outline."""
    lon, lat = (record.outline or ())[0]
    return Plane(lat, lon)


def _split_into_sites(records: list[Coverage]) -> Iterator[tuple[Plane, list[Coverage]]]:
    while records:
        plane = plane_at(records[0])
        is_here = is_at_site(records, plane)
        is_here[0] = True  # Even if its outline is absurdly large, so that the loop ends.
        yield plane, list(compress(records, is_here))
        records = list(compress(records, ~is_here))


def _shapes_by_reason(
    records: Sequence[Coverage], plane: Plane, area: TaskArea | None
) -> Iterator[tuple[str | None, Any]]:
    """The regions of one site, in metres. Where records overlap, the reason that has precedence takes the seabed."""
    corners, is_here = corners_of(records, plane), is_at_site(records, plane)
    reasons = np.array([reason_of(record) for record in records], object)
    taken = shapely.Polygon()
    for reason in sorted(set(reasons[is_here]), key=precedence):
        # The two sides cut a bend into different chords, which leaves slivers along the track.
        seam_m = OUTLINE_ERROR_M if reason == "nadir" else SEAM_M
        covered = union_of(corners[is_here & (reasons == reason)], seam_m)
        shape = covered.difference(taken)
        if area:
            shape = shape.intersection(area.shape)
        if reason:
            shape = wider_than(shape, 2 * SEAM_M)
        yield reason, shape
        taken = taken.union(covered)
    if area or not taken.is_empty:
        whole = area.shape if area else with_strips_between_lanes(taken, records)
        yield BETWEEN_LANES, wider_than(whole.difference(taken), 2 * SEAM_M)
