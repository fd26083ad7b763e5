"""The margin between a swath's searched seabed and the end of its pings.

It is not searched, as a shadow has no room there, and it has no coverage record. Yet many mines in it are reported by
their highlight. Planting measures how many, and clearance allows for them.
"""

from collections.abc import Iterable
from dataclasses import replace

from auvdetect.geometry import Plane
from auvdetect.records import Coverage

MARGIN = "far margin"
# An object this near the end of the range has no room for its shadow.
FAR_MARGIN_M = 0.6
# A narrower band shows the direction of its beams too poorly to extend them.
MIN_BAND_M = 1.0
WIDTH_TOLERANCE_M = 0.05


def margins_of(coverage: Iterable[Coverage]) -> list[Coverage]:
    """A record, not searched, for the margin beyond each strip whose outermost band was searched."""
    outermost: dict[tuple[str, str, int], Coverage] = {}
    for record in coverage:
        if not record.far_m:
            continue
        strip = record.stream, record.side, record.first_ping
        if strip not in outermost or record.far_m > (outermost[strip].far_m or 0.0):
            outermost[strip] = record
    return [_margin_beyond(record) for record in outermost.values() if record.searched]


def _margin_beyond(record: Coverage) -> Coverage:
    far_m = record.far_m or 0.0
    return replace(
        record,
        near_m=far_m,
        far_m=far_m + FAR_MARGIN_M,
        outline=_outline_beyond(record),
        area_m2=None,
        searched=False,
        reason=MARGIN,
        pd=0.0,
        pd_by_range=(0.0,),
    )


def _outline_beyond(record: Coverage) -> tuple[tuple[float, float], ...] | None:
    """None unless the record's corners show which edge is the far one. Inside a tight bend they do not."""
    width_m = (record.far_m or 0.0) - (record.near_m or 0.0)
    if not record.outline or len(record.outline) != 4 or width_m <= MIN_BAND_M:
        return None
    first_lon, first_lat = record.outline[0]
    plane = Plane(first_lat, first_lon)
    # Outlines run anticlockwise, so the corners come in the opposite order on the starboard side.
    order = -1 if record.side == "starboard" else 1
    start_near, end_near, end_far, start_far = (plane.place(lat, lon) for lon, lat in record.outline[::order])
    start_beam = start_far - start_near
    end_beam = end_far - end_near
    if not all(abs(abs(beam) - width_m) < WIDTH_TOLERANCE_M for beam in (start_beam, end_beam)):
        return None
    start_beyond = start_far + FAR_MARGIN_M * start_beam / abs(start_beam)
    end_beyond = end_far + FAR_MARGIN_M * end_beam / abs(end_beam)
    return plane.lon_lats([start_far, end_far, end_beyond, start_beyond][::order])
