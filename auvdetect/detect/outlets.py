"""What the detector hands out besides its records, to training, reports, mosaics and benchmarks.

Nothing is computed for an outlet that is not set. A `Candidate` and a `RowBlock` read the detector's own memory, so
their methods work only during the call that hands them out. What those methods give is the caller's to keep.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auvdetect.detect.coverage.meter import ConditionsOutlet
from auvdetect.detect.image.peaks import survivors
from auvdetect.detect.image.rows import GROUP, GROUP_MASK, MASK, PAD, REPORT_LAG, RING, SCORE_LAG
from auvdetect.detect.segment import Segment
from auvdetect.detect.sighting import sighting
from auvdetect.geometry import Pose
from auvdetect.model.recipe import CELL_M
from auvdetect.navigation.track import Track
from auvdetect.records import Array, Detection

__all__ = ["OFF_SEABED", "Candidate", "Outlets", "RowBlock", "TrackPose", "survivors"]

OFF_SEABED = -128
# About a metre of track.
POSE_EVERY_ROWS = 10
_PADDED = ("contrast", "smooth", "foreground")


class Candidate:
    """A peak that has just been scored, before the threshold and overlap suppression.

    `row` counts from the start of its segment. `peak` is its row, side, column and strength, as `survivors` takes
    them: there rows count on from segment to segment with a gap between, so that peaks of different segments
    never overlap.
    """

    def __init__(self, segment: Segment, slot: int, track: Track) -> None:
        self._segment, self._slot, self._track = segment, slot, track
        self.row, self.side, self.column, strength = segment.peaks.table[slot].item()
        self.peak = (segment.origin + self.row, self.side, self.column, strength)
        self.score = float(segment.peaks.scores[slot])
        self.features: Array = segment.scorer.features.values.copy()
        self.altitude_cells = float(segment.rows.altitude[self.row & MASK])
        self.clutter = float(segment.rows.clutter[self.side, (self.row // GROUP) & GROUP_MASK, 1, self.column])

    def detection(self) -> Detection:
        """Its place and size, with no stream, model or chip."""
        return sighting(self._segment, self._slot, self._track, "", "", final=False)

    def contrast(self, along: range, across: range) -> Array:
        """The int8 contrast at these rows and columns, counted from the peak; `OFF_SEABED` where there is no seabed."""
        rows = self._segment.rows
        assert max(-along.start, along.stop) <= RING // 8 < SCORE_LAG and max(-across.start, across.stop) <= PAD
        ring, columns = (self.row + np.array(along)) & MASK, self.column + np.array(across)
        seabed = (columns >= rows.first[self.side, ring, None]) & (columns < rows.columns)
        return np.where(seabed, rows.contrast[self.side, ring[:, None], PAD + columns], np.int8(OFF_SEABED))


class TrackPose(NamedTuple):
    """The transducer at one ping. `below_m` is what to take off a slant range: the tracked altitude, 0 for samples
    that are in ground range already, and None where the bottom is unknown."""

    ping: int
    pose: Pose
    below_m: float | None


class RowBlock:
    """Consecutive rows of the grid that have been through every stage. Cells are `CELL_M` square, in slant range if
    `slant`. `starts` and `ends` say whether the block holds the first and the last row of an unbroken segment."""

    def __init__(self, segment: Segment, start: int, stop: int, track: Track) -> None:
        self._segment, self._start, self._track = segment, start, track
        self._rows = np.arange(start, stop)
        self._ring = self._rows & MASK
        self.first_row, self.starts, self.ends = segment.origin + start, start == 0, stop == segment.end
        self.slant, self.range_m, self.columns = segment.setting.slant, segment.range_m, segment.rows.columns

    def __len__(self) -> int:
        return len(self._rows)

    def pings(self) -> Array:
        """(rows,): the ping at the middle of each row."""
        return self._segment.grid.centre_ping[self._ring]

    def altitudes_m(self) -> Array:
        """(rows,): the tracked altitude, or NaN where unknown."""
        return self._segment.rows.altitude[self._ring].astype(np.float64) * CELL_M

    def exponents(self) -> Array:
        """Sides x rows: the power to which the echoes were raised for their contrast; see `image.curve`."""
        return self._segment.rows.exponent[:, self._ring]

    def compressions(self) -> Array:
        """Sides x rows: the power that turns the samples into true amplitudes, as far as their speckle shows it.

        It is 1 for amplitudes and for any curve that leaves the speckle skewed to the bright side, as gamma 0.6 does.
        """
        return self._segment.rows.compression[:, self._ring]

    def first_columns(self) -> Array:
        """Sides x rows: the first column of seabed, or `columns` where the row holds none."""
        return self._segment.rows.first[:, self._ring]

    def far_columns(self) -> Array:
        """By row: the column after the last that the pings reached. Under automatic ranging, the rest is filler."""
        return self._segment.rows.far[self._ring]

    def picture(self, name: str = "contrast") -> Array:
        """Sides x rows x columns, near to far, of one stage's output, as `image.rows.Rows` names them.

        `contrast` is the levelled picture: the log of each echo over the seabed around it, in `CONTRAST_STEPS` a unit.
        """
        near = PAD if name in _PADDED else 0
        return getattr(self._segment.rows, name)[:, self._ring, near : near + self.columns]

    def clutter(self) -> Array:
        """Sides x rows x 3 x columns: the local means of the range, deviation and coarse filters."""
        return self._segment.rows.clutter[:, (self._rows // GROUP) & GROUP_MASK, :, : self.columns]

    def peaks(self) -> Array:
        """Row, side, column and strength of each peak in these rows, candidate or not."""
        peaks = self._segment.peaks
        held = peaks.table[: peaks.counts[0]["found"]]
        table = held[(held["row"] >= self._start) & (held["row"] < self._start + len(self))]
        return np.sort(table).view(np.int64).reshape(-1, 4) + np.array([self._segment.origin, 0, 0, 0])

    def pose_indices(self) -> list[int]:
        """The block's rows that the `poses` outlet is told of."""
        is_due = (self._rows % POSE_EVERY_ROWS == 0) | (self._rows == self._segment.end - 1)
        return np.flatnonzero(is_due).tolist()

    def pose(self, index: int) -> TrackPose:
        """Of the block's row `index`. It is the pose that a detection in that row would get."""
        segment, row = self._segment, self._start + index
        ping = segment.centre_ping(row)
        pose = self._track.pose(ping, segment.last_ping(row + REPORT_LAG))
        return TrackPose(ping, pose, segment.altitude_m(row) if self.slant else 0.0)


@dataclass(frozen=True, kw_only=True)
class Outlets:
    """Whom to tell. `poses` is called about once a metre and at both ends of each segment.

    `lap` is called with a stage's name as that stage ends. The detector has no clock; whoever times it brings one.
    `conditions` is told what the Pd of each searched band is predicted from; see `coverage.meter`.
    """

    candidates: Callable[[Candidate], None] | None = None
    rows: Callable[[RowBlock], None] | None = None
    poses: Callable[[TrackPose], None] | None = None
    lap: Callable[[str], None] | None = None
    conditions: ConditionsOutlet | None = None

    def hand_out(self, block: RowBlock) -> None:
        if self.rows:
            self.rows(block)
        if self.poses:
            for index in block.pose_indices():
                self.poses(block.pose(index))
