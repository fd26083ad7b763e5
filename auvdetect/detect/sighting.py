"""A candidate as a detection record: in the file's pings and samples, on the globe, and in metres."""

import hashlib
import math

from auvdetect import geometry
from auvdetect.detect.image import measure
from auvdetect.detect.image.rows import REPORT_LAG, SCORE_LAG
from auvdetect.detect.segment import Segment
from auvdetect.model.recipe import CELL_M
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES, Chip, Detection

# With no altitude, an echo may have come from anywhere up to 30 degrees below the horizontal. That makes its ground
# range wrong by up to this share.
UNKNOWN_ALTITUDE_ERROR = 0.15


def sighting(segment: Segment, slot: int, track: Track, stream: str, model: str, final: bool = True) -> Detection:
    """The record of the peak in `slot`. One that is not `final` has just been scored, and gets no chip."""
    peak_row, side_index, peak_column, _ = segment.peaks.table.item(slot)
    slant = segment.setting.slant
    # All of these are in cells of the grid.
    row, column, length, width, shadow_start, shadow_end = measure.measure(
        segment.workspace, segment.rows, segment.peaks.table, slot, slant
    )
    side = SIDES[side_index]
    ping = segment.centre_ping(row)
    sample = segment.sample_at(row, column * CELL_M)

    altitude_m = segment.altitude_m(row)
    below_m = altitude_m if slant else None
    ground_range_m = geometry.ground_range(column * CELL_M, below_m or 0.0)
    height_m = None
    if altitude_m and shadow_end > shadow_start:
        # The ray that grazes the top makes the same similar triangles in slant range as on the ground.
        height_m = geometry.height_from_shadow(shadow_end - shadow_start, shadow_start, altitude_m)

    # Navigation may be used up to the ping that made this peak due, and no further, however many have arrived.
    horizon = segment.last_ping(peak_row + (REPORT_LAG if final else SCORE_LAG))
    pose = track.pose(ping, horizon)
    length_m = _metres(length)
    lat, lon, error_m = geometry.position(pose, side, ground_range_m, below_m, length_m)
    lacks_altitude = slant and altitude_m is None
    if lacks_altitude and error_m is not None:
        error_m += UNKNOWN_ALTITUDE_ERROR * ground_range_m
    depth_m = None if pose.depth_m is None or altitude_m is None else pose.depth_m + altitude_m

    return Detection(
        id=_detection_id(stream, side, ping, sample, (peak_row, side_index, peak_column), model),
        stream=stream,
        side=side,
        ping=ping,
        sample=sample,
        score=segment.peaks.scores.item(slot),
        made=_probability(segment.peaks.made.item(slot)),
        time=pose.time,
        lat=lat,
        lon=lon,
        position_error_m=_to_centimetre(error_m),
        ground_range_m=None if lacks_altitude else _to_centimetre(ground_range_m),
        length_m=length_m,
        width_m=_metres(width),
        height_m=_to_centimetre(height_m),
        model=model,
        depth_m=_to_centimetre(depth_m),
        heading_deg=None if pose.heading_deg is None else round(pose.heading_deg, 1) % 360.0,
        chip=_chip(segment, side_index, row, int(column)) if final else None,
    )


def _probability(log_odds: float) -> float | None:
    return None if math.isnan(log_odds) else round(0.5 + 0.5 * math.tanh(log_odds / 2), 3)


def _to_centimetre(metres: float | None) -> float | None:
    return None if metres is None else round(metres, 2)


def _metres(cells: float) -> float | None:
    return None if math.isnan(cells) else _to_centimetre(cells * CELL_M)


def _chip(segment: Segment, side: int, row: int, column: int) -> Chip:
    measure.draw_chip(segment.workspace, segment.rows, side, row, column)
    pixels = segment.workspace.chip.tobytes()
    return Chip(width=measure.CHIP_COLUMNS, height=measure.CHIP_ROWS, cell_m=CELL_M, pixels=pixels)


def _detection_id(stream: str, side: str, ping: int, sample: int, peak: tuple[int, ...], model: str) -> int:
    """The same whenever the same pings are searched. It has 53 bits, which any JSON reader holds exactly."""
    text = f"{model} {side} {ping} {sample} {peak} {stream}".encode("utf-8", "backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 11
