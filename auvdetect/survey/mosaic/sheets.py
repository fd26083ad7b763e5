"""The detector's levelled rows, cut into sheets that know where they lie and how good a look they are."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auvdetect.detect.outlets import RowBlock
from auvdetect.geometry import EQUATOR_M
from auvdetect.model.recipe import CELL_M, CONTRAST_STEPS
from auvdetect.records import SIDES, Array, Coverage, Detection

Greys = NDArray[np.uint8]

SHEET_ROWS = 256
KNOT_ROWS = 4
# Detections and coverage come out after their rows, by up to a swath and a stretch. Sheets wait for them.
WAITING_SHEETS = 8
# The seabed's first echo is too steep to level, so a little of what follows is mirrored into its place.
NADIR_COLUMNS = 5
QUALITY_STEP_M = 0.5
# The best look is from this share of the range. Nearer, shadows are short; farther, they blur and fill with noise.
BEST_RANGE = 0.45
OBJECT_MARGIN_M = 1.0
# Candidates this far under the threshold are kept whole too, though only against looks about as good as their own.
WEAK_SCORE = 0.5
# With these reasons for not searching, the samples are no picture of that seabed. The others still show it.
BLIND = frozenset(
    {"noise only", "beyond reach", "stuck buffer", "constant samples", "copy of other side", "samples reversed"}
    | {"lost bottom"}
)
_TURN_KNOTS = 8
_OBJECT_BONUS, _WEAK_BONUS = 127, 16

KNOT = np.dtype([(name, "f8") for name in ("row", "ping", "lat", "lon", "heading_deg", "chain")])
# From contrast, read as an unsigned byte. Level seabed is 100, as in a detection's chip, and 0 is kept for no data.
GREYS = np.clip(100 * np.exp(0.8 * np.arange(256).astype(np.int8) / CONTRAST_STEPS), 1, 255).astype(np.uint8)


@dataclass(frozen=True)
class Sheet:
    """About 30 m of one pass. The last row of one sheet is the first of the next.

    `greys` is sides x rows x columns of slant range, and `below_m` is what to take off each row's slant range.
    `knots` are poses at some of the rows. `quality` is sides x spans between knots x steps of ground range:
    where passes overlap the higher one wins, and 0 is not drawn. The first `track` knots follow the pass, and each
    pair after them is a patch that draws one object again.
    """

    greys: Greys
    cell_m: float
    below_m: Array
    knots: Array
    quality: Greys
    track: int

    @property
    def range_m(self) -> float:
        return self.greys.shape[2] * self.cell_m

    @property
    def place(self) -> tuple[float, float]:
        """Latitude and longitude of the first knot that is drawn."""
        knot = self.knots[np.argmax(self.quality[0, :, 0] > 0)]
        return float(knot["lat"]), float(knot["lon"])

    @property
    def nbytes(self) -> int:
        return self.greys.nbytes + self.below_m.nbytes + self.knots.nbytes + self.quality.nbytes

    def coarser(self) -> "Sheet":
        """With cells twice as large. Averaging first keeps speckle from aliasing into a coarse map."""
        keep = np.unique([*range(0, self.track, 2), self.track - 1])
        # Once an object is a pixel or two, its patch adds nothing.
        patches = np.arange(self.track, len(self.knots) if self.cell_m < 3 * CELL_M else 0)
        knots = self.knots[np.append(keep, patches)]
        knots["row"] = (knots["row"] - 0.5) / 2
        quality = np.minimum.reduceat(self.quality[:, : self.track - 1], keep[:-1], axis=1)
        quality = np.concatenate([quality, self.quality[:, patches - 1]], axis=1)[:, :, ::2].copy()
        return Sheet(halved(self.greys), 2 * self.cell_m, self.below_m[::2].copy(), knots, quality, len(keep))


def halved(greys: Greys) -> Greys:
    """The mean of the seen cells in each 2 x 2 of the last two axes."""
    even = np.pad(greys, [(0, 0)] * (greys.ndim - 2) + [(0, size % 2) for size in greys.shape[-2:]])
    parts = [even[..., i::2, j::2] for i in (0, 1) for j in (0, 1)]
    total, seen = sum(part.astype(np.uint16) for part in parts), sum((part > 0).view(np.uint8) for part in parts)
    return (total / np.maximum(seen, 1, dtype=np.float32) + np.float32(0.5)).astype(np.uint8)


def greys_of(block: RowBlock) -> Greys:
    """Sides x rows x columns; 0 where no seabed was heard."""
    greys = GREYS.take(block.picture().view(np.uint8))
    columns = np.arange(block.columns, dtype=np.int32)
    greys *= (columns >= block.first_columns()[..., None]) & (columns < block.far_columns()[:, None])
    return greys


class SheetCutter:
    """Give it the `rows` outlet and the records of one file, then `finish`. `sink` gets the sheets with a place."""

    def __init__(self, sink: Callable[[Sheet], None]) -> None:
        self._sink = sink
        self._greys: list[Greys] = []
        self._below: list[Array] = []
        self._knots: list[tuple[Any, ...]] = []
        self._rows = self._first_row = 0
        self._waiting: deque[Sheet] = deque()
        self._objects: deque[tuple[Detection, bool]] = deque(maxlen=2000)
        self._blind: list[Coverage] = []

    def add_rows(self, block: RowBlock) -> None:
        if block.starts:
            self._greys, self._below, self._knots, self._rows, self._first_row = [], [], [], 0, 0
        greys = greys_of(block)
        if block.slant:
            _mirror_nadir(greys, block.first_columns())
        self._greys.append(greys)
        self._below.append(block.altitudes_m() if block.slant else np.zeros(len(block)))
        indices = list(range(-self._rows % KNOT_ROWS, len(block), KNOT_ROWS))
        if block.ends and len(block) - 1 not in indices:
            indices.append(len(block) - 1)
        for index in indices:
            ping, pose, _ = block.pose(index)
            self._knots.append((self._rows + index, ping, pose.lat, pose.lon, pose.heading_deg, pose.chain))
        self._rows += len(block)
        if block.ends or self._rows - self._first_row > SHEET_ROWS:
            self._cut(block.ends)

    def add_detection(self, detection: Detection, weak: bool = False) -> None:
        if detection.ground_range_m is not None and detection.heading_deg is not None:
            self._objects.append((detection, weak))

    def add_coverage(self, record: Coverage) -> None:
        if record.reason in BLIND and record.far_m is not None:
            self._blind.append(record)

    def finish(self) -> None:
        self._release(0)

    def _cut(self, ends: bool) -> None:
        greys, below_m = np.concatenate(self._greys, axis=1), np.concatenate(self._below)
        knots, starts = np.array(self._knots, KNOT), self._first_row == 0
        knots["row"] -= self._first_row
        last = int(knots["row"][-1])
        self._greys, self._below, self._knots = [greys[:, last:].copy()], [below_m[last:]], self._knots[-1:]
        self._first_row += last
        if len(knots) < 2:
            return
        # Knots stand on the middle of a row. A segment reaches past that, to meet the next after a change of range.
        for end, inner in [(0, 1)] * starts + [(-1, -2)] * ends:
            share = 1.0 / abs(knots["row"][end] - knots["row"][inner])
            for name in ("row", "lat", "lon"):
                knots[name][end] += share * _wrapped(knots[name][end] - knots[name][inner])
        quality = _quality(knots, greys.shape[2] * CELL_M)
        if quality.any():
            self._waiting.append(Sheet(greys, CELL_M, below_m, knots, quality, len(knots)))
            self._release(WAITING_SHEETS)

    def _release(self, keep: int) -> None:
        while len(self._waiting) > keep:
            sheet = self._waiting.popleft()
            first, last = sheet.knots["ping"][[0, -1]].tolist()
            slack = 0.1 * (last - first)
            while self._objects and self._objects[0][0].ping < first - slack:
                self._objects.popleft()
            near = list(takewhile(lambda item: item[0].ping <= last + slack, self._objects))  # noqa: B023
            self._blind = [record for record in self._blind if record.first_ping + record.pings >= first]
            for record in (record for record in self._blind if record.first_ping <= last):
                _blank(sheet, record)
            self._sink(_with_patches(sheet, near) if near else sheet)


def _wrapped(degrees: Array) -> Array:
    return (degrees + 180) % 360 - 180


def _mirror_nadir(greys: Greys, first: Array) -> None:
    side, row = np.nonzero(first < greys.shape[2] - NADIR_COLUMNS)
    at, steps = first[side, row][:, None], np.arange(NADIR_COLUMNS)
    side, row = side[:, None], row[:, None]
    greys[side, row, np.maximum(at - 1 - steps, 0)] = greys[side, row, at + np.minimum(steps, np.maximum(at - 1, 0))]


def _quality(knots: Array, range_m: float) -> Greys:
    """From 1 to 127, by ground range, and lower where a turn smears the picture."""
    rows = np.diff(knots["row"])
    east = _wrapped(np.diff(knots["lon"])) * np.cos(np.radians(knots["lat"][1:]))
    step_m = EQUATOR_M * np.radians(np.hypot(east, np.diff(knots["lat"])))
    turn = np.radians(_wrapped(np.diff(knots["heading_deg"])))
    # Nothing is drawn across a jump of the navigation. NaN, for an unknown pose, fails these tests too.
    joined = (np.diff(knots["chain"]) == 0) & (step_m < 4 * rows * CELL_M + 2) & (abs(turn) < 1)
    # Over several metres, so that a wobble of the heading does not hand strips to another pass.
    turned = np.cumsum([0, *np.where(joined, turn, 0)])
    index = np.arange(len(rows))
    low, high = np.maximum(index - _TURN_KNOTS, 0), np.minimum(index + 1 + _TURN_KNOTS, len(rows))
    curvature = abs(turned[high] - turned[low]) / ((knots["row"][high] - knots["row"][low]) * CELL_M)
    steady = 1 / (1 + 4 * np.maximum(curvature * range_m - 0.25, 0))
    share = (np.arange(int(range_m / QUALITY_STEP_M) + 1) + 0.5) * QUALITY_STEP_M / range_m
    by_range = np.interp(share, [0, 0.3 * BEST_RANGE, BEST_RANGE, 1], [0, 0.4, 1, 0.4])
    quality = (1 + 126 * steady[:, None] * by_range) * joined[:, None]
    return np.repeat(quality.astype(np.uint8)[None], 2, axis=0)


def _blank(sheet: Sheet, record: Coverage) -> None:
    pings = np.interp(np.arange(len(sheet.below_m)), sheet.knots["row"], sheet.knots["ping"])
    rows = slice(*np.searchsorted(pings, [record.first_ping, record.first_ping + record.pings]))
    slant_m, below_m = (np.arange(sheet.greys.shape[2]) + 0.5) * CELL_M, sheet.below_m[rows, None]
    # A record that starts at the nadir's edge takes the nadir too. Every such band runs out to the end of the range.
    near_m = record.near_m or 0.0
    seen = (slant_m < np.hypot(near_m, below_m)) & (near_m > 1.5 * below_m)
    sheet.greys[SIDES.index(record.side), rows] *= seen


def _with_patches(sheet: Sheet, objects: list[tuple[Detection, bool]]) -> Sheet:
    """Each object is drawn again with its shadow, at one heading and above its surroundings.

    So no seam cuts it, no other pass paints it over, and a yaw that folds the swath cannot squeeze it out of sight.
    """
    track, altitude_m = sheet.knots, np.fmax.reduce(sheet.below_m)
    ping, heading_deg, ground_m, length_m, height_m, side, weak = np.array(
        [
            (
                seen.ping,
                seen.heading_deg,
                seen.ground_range_m,
                seen.length_m or 0,
                seen.height_m or 0,
                SIDES.index(seen.side),
                weak,
            )
            for seen, weak in objects
        ]
    ).T
    rows, pings = track["row"], track["ping"]
    beyond = ping - ping.clip(pings[0], pings[-1])
    row = np.interp(ping, pings, rows) + beyond * (rows[-1] - rows[0]) / max(pings[-1] - pings[0], 1)
    reach_m = OBJECT_MARGIN_M + length_m / 2
    knots = np.zeros((len(objects), 2), KNOT)
    knots["row"] = (row[:, None] + reach_m[:, None] / CELL_M * [-1, 1]).clip(rows[0], rows[-1])
    knots["lat"] = np.interp(knots["row"], rows, track["lat"])
    lon = sheet.place[1]
    knots["lon"] = lon + np.interp(knots["row"], rows, _wrapped(track["lon"] - lon))
    knots["heading_deg"] = heading_deg[:, None]

    spans = (np.searchsorted(rows, knots["row"]) - 1).clip(0, len(rows) - 2)
    breaks = np.cumsum([0, *(sheet.quality[0, :, 0] == 0)])
    steps = np.arange(sheet.quality.shape[2])
    look = sheet.quality[0, spans[:, 0], np.minimum(ground_m / QUALITY_STEP_M, steps[-1]).astype(int)]
    worth = (look + np.where(weak, _WEAK_BONUS, _OBJECT_BONUS)) * (breaks[spans[:, 1] + 1] == breaks[spans[:, 0]])
    shadow_m = ground_m * height_m / np.maximum(altitude_m - height_m, height_m + 0.1)
    near, far = ((at / QUALITY_STEP_M)[:, None] for at in (ground_m - reach_m, ground_m + shadow_m + reach_m))
    # Every other span joins one patch to the next, and is not drawn.
    quality = np.zeros((2, 2 * len(objects), len(steps)), np.uint8)
    quality[side.astype(int), 2 * np.arange(len(objects)) + 1] = worth[:, None] * ((steps + 1 > near) & (steps < far))
    return replace(sheet, knots=np.append(track, knots), quality=np.concatenate([sheet.quality, quality], axis=1))
