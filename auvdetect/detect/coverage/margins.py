"""The margin between a swath's searched seabed and the end of its pings.

It is not searched, as a shadow has no room there, and it has no coverage record. Yet many mines in it are reported by
their highlight. Planting measures how many, and clearance allows for them.
"""

from collections.abc import Iterable
from dataclasses import replace

from auvdetect.detect.coverage.blocks import FAR_MARGIN_M
from auvdetect.geometry import Plane
from auvdetect.records import Coverage

MARGIN = "far margin"


def margins_of(coverage: Iterable[Coverage]) -> list[Coverage]:
    """A record, not searched, for the margin beyond each stretch whose outermost band was searched."""
    outermost: dict[tuple[str, str, int], Coverage] = {}
    for record in coverage:
        key = record.stream, record.side, record.first_ping
        if (record.far_m or 0.0) > (outermost[key].far_m or 0.0 if key in outermost else 0.0):
            outermost[key] = record
    return [_beyond(record) for record in outermost.values() if record.searched]


def _beyond(record: Coverage) -> Coverage:
    near_m, far_m, outline = record.near_m or 0.0, record.far_m or 0.0, None
    if record.outline and len(record.outline) == 4:
        plane, step = Plane(*record.outline[0][::-1]), -1 if record.side == "starboard" else 1
        start, end, end_far, start_far = (plane.place(lat, lon) for lon, lat in record.outline[::step])
        beams = end_far - end, start_far - start
        # Inside a tight bend the corners no longer say which edge is far.
        if all(abs(abs(beam) - (far_m - near_m)) < 0.05 for beam in beams) and far_m - near_m > 1:
            last, first = (FAR_MARGIN_M * beam / abs(beam) for beam in beams)
            outline = plane.lon_lats([start_far, end_far, end_far + last, start_far + first][::step])
    verdict = {"searched": False, "reason": MARGIN, "pd": 0.0, "pd_by_range": (0.0,), "area_m2": None}
    return replace(record, near_m=far_m, far_m=far_m + FAR_MARGIN_M, outline=outline, **verdict)  # type: ignore[arg-type]
