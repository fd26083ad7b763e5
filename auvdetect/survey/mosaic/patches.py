"""Patches: each detected object is drawn again with its shadow, at one heading and at a raised quality.

So no seam cuts it, no other pass paints over it, and a yaw that folds the swath cannot squeeze it out of sight.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from auvdetect.geometry import wrap_deg
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Array, Detection
from auvdetect.survey.mosaic.quality import MAX_TRACK_QUALITY, QUALITY_STEP_M
from auvdetect.survey.mosaic.sheets import POSE, Sheet

# Detections down to this far under the threshold get a patch too.
WEAK_SCORE_MARGIN = 0.5
# A strong detection's patch beats any plain look. A weak one's beats only looks about as good as its own.
STRONG_BONUS = MAX_TRACK_QUALITY
WEAK_BONUS = 16
# A patch reaches this far beyond the object and its shadow.
MARGIN_M = 1.0


class Patch(NamedTuple):
    """A detection that has a ground range and a heading, and the quality to add over it."""

    detection: Detection
    bonus: int


def with_patches(sheet: Sheet, patches: Sequence[Patch]) -> Sheet:
    """The sheet, which must have no patches yet, with two more poses and two more spans for each of N patches."""
    if not patches:
        return sheet
    detections = [patch.detection for patch in patches]
    half_size_m = MARGIN_M + np.array([detection.length_m or 0.0 for detection in detections]) / 2
    poses = _patch_poses(sheet, detections, half_size_m)
    ground_range_m = np.array([detection.ground_range_m for detection in detections], float)
    qualities = _patch_qualities(sheet, poses["row"], ground_range_m, np.array([patch.bonus for patch in patches]))

    # The shadow on a flat seabed, by similar triangles. Where the sonar is hardly above the object, or the columns
    # are in ground range and give no altitude, it is capped at about the ground range.
    height_m = np.array([detection.height_m or 0.0 for detection in detections])
    altitude_m = np.fmax.reduce(sheet.altitude_m)  # The greatest that is known.
    shadow_m = ground_range_m * height_m / np.maximum(altitude_m - height_m, height_m + 0.1)
    near_step = (ground_range_m - half_size_m) / QUALITY_STEP_M
    far_step = (ground_range_m + shadow_m + half_size_m) / QUALITY_STEP_M
    steps = np.arange(sheet.quality.shape[2])
    in_patch = (steps + 1 > near_step[:, None]) & (steps < far_step[:, None])

    # The odd spans are the patches. The even ones lead from one patch to the next, and are not drawn.
    sides = [SIDES.index(detection.side) for detection in detections]
    quality = np.zeros((2, 2 * len(patches), len(steps)), np.uint8)
    quality[sides, 2 * np.arange(len(patches)) + 1] = qualities[:, None] * in_patch
    return replace(sheet, poses=np.append(sheet.poses, poses), quality=np.concatenate([sheet.quality, quality], axis=1))


def _patch_poses(sheet: Sheet, detections: Sequence[Detection], half_size_m: Array) -> Array:
    """(N, 2) POSE on the track, `half_size_m` before and after each detection, both at the detection's heading."""
    track = sheet.poses
    rows, pings = track["row"], track["ping"]
    ping = np.array([detection.ping for detection in detections], float)
    # An object just beyond the sheet's end may still reach into it, so its row is extrapolated.
    pings_beyond = ping - ping.clip(pings[0], pings[-1])
    row = np.interp(ping, pings, rows) + pings_beyond * (rows[-1] - rows[0]) / max(pings[-1] - pings[0], 1)

    poses = np.zeros((len(detections), 2), POSE)
    poses["row"] = (row[:, None] + half_size_m[:, None] / CELL_M * [-1, 1]).clip(rows[0], rows[-1])
    poses["lat"] = np.interp(poses["row"], rows, track["lat"])
    _, start_lon = sheet.start
    poses["lon"] = start_lon + np.interp(poses["row"], rows, wrap_deg(track["lon"] - start_lon))
    poses["heading_deg"] = np.array([detection.heading_deg for detection in detections], float)[:, None]
    return poses


def _patch_qualities(sheet: Sheet, patch_rows: Array, ground_range_m: Array, bonus: Array) -> Array:
    """(N,) the quality of patches that span (N, 2) rows: the look's own plus the bonus, or 0 across an undrawn span."""
    rows = sheet.poses["row"]
    first_span, last_span = (np.searchsorted(rows, patch_rows) - 1).clip(0, len(rows) - 2).T
    undrawn_before = np.cumsum([0, *~sheet.is_drawn])
    is_unbroken = undrawn_before[last_span + 1] == undrawn_before[first_span]
    step = np.minimum(ground_range_m / QUALITY_STEP_M, sheet.quality.shape[2] - 1).astype(int)
    return (sheet.quality[0, first_span, step] + bonus) * is_unbroken
