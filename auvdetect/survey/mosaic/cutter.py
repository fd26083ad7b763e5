"""Cutting the detector's rows into sheets as they come, in bounded memory."""

from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from auvdetect.detect.outlets import RowBlock
from auvdetect.geometry import wrap_deg
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Array, Coverage, Detection
from auvdetect.survey.mosaic.patches import STRONG_BONUS, WEAK_BONUS, Patch, with_patches
from auvdetect.survey.mosaic.quality import track_quality
from auvdetect.survey.mosaic.sheets import POSE, Greys, Sheet, greys_of

SHEET_ROWS = 256
ROWS_PER_POSE = 4
# Detections and coverage come out after their rows, by up to a swath and a stretch. This many sheets wait for them.
WAITING_SHEETS = 8
MAX_WAITING_PATCHES = 2000
# A detection this far beyond a sheet, as a share of its pings, may still reach into it.
PATCH_SLACK_SHARE = 0.1
# The seabed's first echo is too steep to level, so this much of what follows is mirrored into its place.
NADIR_COLUMNS = 5
# With these reasons for not searching, the samples are no picture of that seabed. With the others they still show it.
NO_PICTURE_REASONS = frozenset(
    {
        "beyond reach",
        "constant samples",
        "copy of other side",
        "lost bottom",
        "noise only",
        "samples reversed",
        "stuck buffer",
        "wrong heading",
    }
)


class SheetCutter:
    """Give it the `rows` outlet and the records of one file, then `finish`. `sink` gets the sheets with a place."""

    def __init__(self, sink: Callable[[Sheet], None]) -> None:
        self._sink = sink
        self._waiting: deque[Sheet] = deque()
        self._patches: deque[Patch] = deque(maxlen=MAX_WAITING_PATCHES)
        self._no_picture: list[Coverage] = []
        self._start_segment()

    def add_rows(self, block: RowBlock) -> None:
        if block.starts:
            self._start_segment()
        greys = greys_of(block)
        if block.slant:
            _mirror_into_nadir(greys, block.first_columns())
        self._greys.append(greys)
        self._altitudes_m.append(block.altitudes_m() if block.slant else np.zeros(len(block)))

        posed_rows = list(range(-self._segment_rows % ROWS_PER_POSE, len(block), ROWS_PER_POSE))
        if block.ends and len(block) - 1 not in posed_rows:
            posed_rows.append(len(block) - 1)
        for row in posed_rows:
            ping, pose, _ = block.pose(row)
            self._poses.append((self._segment_rows + row, ping, pose.lat, pose.lon, pose.heading_deg, pose.chain))

        self._segment_rows += len(block)
        if block.ends or self._segment_rows - self._sheet_first_row > SHEET_ROWS:
            self._cut_sheet(ends_segment=block.ends)

    def add_detection(self, detection: Detection, weak: bool = False) -> None:
        if detection.ground_range_m is not None and detection.heading_deg is not None:
            self._patches.append(Patch(detection, WEAK_BONUS if weak else STRONG_BONUS))

    def add_coverage(self, record: Coverage) -> None:
        if record.reason in NO_PICTURE_REASONS and record.far_m is not None:
            self._no_picture.append(record)

    def finish(self) -> None:
        while self._waiting:
            self._release_oldest()

    def _start_segment(self) -> None:
        """A segment is an unbroken run of rows at one range setting. Rows are counted from its start."""
        self._greys: list[Greys] = []
        self._altitudes_m: list[Array] = []
        self._poses: list[tuple[Any, ...]] = []
        self._segment_rows = 0
        self._sheet_first_row = 0

    def _cut_sheet(self, ends_segment: bool) -> None:
        starts_segment = self._sheet_first_row == 0
        greys = np.concatenate(self._greys, axis=1)
        altitude_m = np.concatenate(self._altitudes_m)
        poses = np.array(self._poses, POSE)
        poses["row"] -= self._sheet_first_row

        # The next sheet starts at this one's last pose.
        last_row = int(poses["row"][-1])
        self._greys = [greys[:, last_row:].copy()]
        self._altitudes_m = [altitude_m[last_row:]]
        self._poses = self._poses[-1:]
        self._sheet_first_row += last_row
        if len(poses) < 2:
            return

        # A pose is at the middle of its row. A segment reaches past that, to meet the next after a change of range.
        if starts_segment:
            _extend_by_one_row(poses, end=0, neighbour=1)
        if ends_segment:
            _extend_by_one_row(poses, end=-1, neighbour=-2)
        quality = track_quality(poses, greys.shape[2] * CELL_M)
        if not quality.any():
            return
        self._waiting.append(Sheet(greys, CELL_M, altitude_m, poses, quality, len(poses)))
        if len(self._waiting) > WAITING_SHEETS:
            self._release_oldest()

    def _release_oldest(self) -> None:
        """Apply the records that bear on the oldest sheet, forget those that are older still, and hand it on."""
        sheet = self._waiting.popleft()
        first_ping, last_ping = sheet.poses["ping"][[0, -1]].tolist()

        self._no_picture = [record for record in self._no_picture if record.first_ping + record.pings >= first_ping]
        for record in self._no_picture:
            if record.first_ping <= last_ping:
                _blank_band(sheet, record)

        slack = PATCH_SLACK_SHARE * (last_ping - first_ping)
        while self._patches and self._patches[0].detection.ping < first_ping - slack:
            self._patches.popleft()
        patches = list(takewhile(lambda patch: patch.detection.ping <= last_ping + slack, self._patches))
        self._sink(with_patches(sheet, patches))


def _extend_by_one_row(poses: Array, end: int, neighbour: int) -> None:
    """Move `poses[end]` one row further from `poses[neighbour]`, in place."""
    share = 1.0 / abs(poses["row"][end] - poses["row"][neighbour])
    poses["row"][end] += share * (poses["row"][end] - poses["row"][neighbour])
    for name in ("lat", "lon"):
        poses[name][end] += share * wrap_deg(poses[name][end] - poses[name][neighbour])


def _mirror_into_nadir(greys: Greys, first_columns: Array) -> None:
    """Reflect (2, rows, columns) `greys` about each row's first column of seabed, given as (2, rows), in place."""
    sides, rows = np.nonzero(first_columns < greys.shape[2] - NADIR_COLUMNS)
    first = first_columns[sides, rows][:, None]
    steps = np.arange(NADIR_COLUMNS)
    to_columns = np.maximum(first - 1 - steps, 0)
    from_columns = first + np.minimum(steps, np.maximum(first - 1, 0))
    greys[sides[:, None], rows[:, None], to_columns] = greys[sides[:, None], rows[:, None], from_columns]


def _blank_band(sheet: Sheet, record: Coverage) -> None:
    """Set the record's band to no data, in place. Every band that shows no seabed runs out to the end of the range."""
    row_pings = np.interp(np.arange(len(sheet.altitude_m)), sheet.poses["row"], sheet.poses["ping"])
    rows = slice(*np.searchsorted(row_pings, [record.first_ping, record.first_ping + record.pings]))
    slant_m = (np.arange(sheet.greys.shape[2]) + 0.5) * CELL_M
    altitude_m = sheet.altitude_m[rows, None]
    near_m = record.near_m or 0.0
    is_nearer = slant_m < np.hypot(near_m, altitude_m)
    # A band that starts at the nadir's edge takes the nadir with it.
    starts_beyond_nadir = near_m > 1.5 * altitude_m
    sheet.greys[SIDES.index(record.side), rows] *= is_nearer & starts_beyond_nadir
