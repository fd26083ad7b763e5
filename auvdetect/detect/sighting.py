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


def _metres(cells: float) -> float | None:
    return None if math.isnan(cells) else round(cells * CELL_M, 2)


def _identity(stream: str, side: str, ping: int, sample: int, peak: tuple[int, ...], model: str) -> int:
    text = f"{model} {side} {ping} {sample} {peak} {stream}".encode("utf-8", "backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 11


def sighting(segment: Segment, slot: int, track: Track, stream: str, model: str, final: bool = True) -> Detection:
    """The record of the peak in `slot`. One that is not `final` has just been scored, and gets no chip."""
    peak, setting = segment.peaks.table[slot], segment.setting
    row, column, length, width, shadow_start, shadow_end = measure.measure(
        segment.workspace, segment.rows, segment.peaks.table, slot, setting.slant
    )
    side, ping, sample = SIDES[peak["side"]], segment.centre_ping(row), segment.sample_at(row, column * CELL_M)
    altitude_m = segment.altitude_m(row)
    below_m = altitude_m if setting.slant else None
    ground_range_m = geometry.ground_range(column * CELL_M, below_m or 0.0)
    height_m = None
    if altitude_m and shadow_end > shadow_start:
        # The ray that grazes the top makes the same similar triangles in slant range as on the ground.
        height_m = round(geometry.height_from_shadow(shadow_end - shadow_start, shadow_start, altitude_m), 2)
    pose = track.pose(ping, segment.last_ping(int(peak["row"]) + (REPORT_LAG if final else SCORE_LAG)))
    lat, lon, error_m = geometry.position(pose, side, ground_range_m, below_m, _metres(length))
    unknown_altitude = setting.slant and altitude_m is None
    if unknown_altitude and error_m is not None:
        # The echo may have come from anywhere up to 30 degrees below the horizontal.
        error_m += 0.15 * ground_range_m
    chip = None
    if final:
        measure.draw_chip(segment.workspace, segment.rows, int(peak["side"]), row, int(column))
        chip = Chip(
            width=measure.CHIP_COLUMNS, height=measure.CHIP_ROWS, cell_m=CELL_M, pixels=segment.workspace.chip.tobytes()
        )
    return Detection(
        id=_identity(stream, side, ping, sample, peak.item()[:3], model),
        stream=stream,
        side=side,
        ping=ping,
        sample=sample,
        score=float(segment.peaks.scores[slot]),
        time=pose.time,
        lat=lat,
        lon=lon,
        position_error_m=None if error_m is None else round(error_m, 2),
        ground_range_m=None if unknown_altitude else round(ground_range_m, 2),
        length_m=_metres(length),
        width_m=_metres(width),
        height_m=height_m,
        model=model,
        depth_m=None if pose.depth_m is None or altitude_m is None else round(pose.depth_m + altitude_m, 2),
        heading_deg=None if pose.heading_deg is None else round(pose.heading_deg, 1) % 360.0,
        chip=chip,
    )
