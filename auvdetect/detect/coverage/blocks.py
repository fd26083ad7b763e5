"""From grid rows to blocks of pings and bands of ground range, for the coverage records."""

from collections import deque
from collections.abc import Iterable

from auvdetect.detect.coverage.builder import Band, CoverageBuilder
from auvdetect.detect.coverage.rating import Rater
from auvdetect.detect.image import hidden
from auvdetect.detect.image.measure import MAX_SHIFT
from auvdetect.detect.image.rows import (
    LOST_BOTTOM,
    LOST_PINGS,
    REASONS,
    REPORT_LAG,
    SEARCHED,
    SIDE_MISSING,
    TILE,
    Array,
    assert_held,
)
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import Setting
from auvdetect.geometry import ground_range
from auvdetect.model.v1 import CELL_M
from auvdetect.records import SIDES, Coverage

BLOCK_ROWS = 32
# A block is recorded only when no detection can still fall in it.
BLOCK_LAG = REPORT_LAG + MAX_SHIFT
assert_held(BLOCK_LAG + BLOCK_ROWS)
# Steeper than 45 degrees, an object throws too little shadow; and one at the far edge has no room for it.
NADIR_ALTITUDES = 1.0
FAR_MARGIN_M = 0.6
# A shorter segment shows too little seabed to tell an object from it.
LEAST_ROWS = 24
# With pings or samples farther apart than this, a mine may get only one.
MAX_STEP_M = 0.5


def _bands(setting: Setting, altitude_m: float, reason: str | None, tiles: Array | None) -> list[Band]:
    below_m = altitude_m if setting.slant else 0.0
    far = ground_range(setting.range_m - FAR_MARGIN_M, below_m)
    if reason:
        return [(0.0, far, reason)]
    first = ground_range(setting.start_m, below_m)
    near = min(max(NADIR_ALTITUDES * altitude_m, first), far)
    # Clearance allows something for the outer half of a nadir band, so that name is kept for one that was sampled.
    bands: list[Band] = [(0.0, near, "nadir" if 2 * first <= near else "before first sample")] if near > 0.0 else []
    if tiles is None:
        return [*bands, (near, far, None)] if far > near else bands
    codes = tiles.tolist()
    for tile, code in enumerate(codes):
        last = tile == len(codes) - 1
        if last or codes[tile + 1] != code:
            edge = far if last else min(ground_range((tile + 1) * TILE * CELL_M, below_m), far)
            if edge > near:
                bands.append((near, edge, REASONS[code]))
                near = edge
    return bands


class Blocks:
    """Accounts for every ping of one segment, on both sides."""

    def __init__(self, segment: Segment, builder: CoverageBuilder, rater: Rater, first_ping: int) -> None:
        self._segment, self._builder, self._rater = segment, builder, rater
        self._row, self._ping = 0, first_ping
        self.far_m: float | None = None
        # By side: pings that the picture runs across though they gave nothing, as first ping, next ping and reason.
        self._gaps: tuple[deque[tuple[int, int, str]], ...] = deque(), deque()

    def leave_out(self, sides: Iterable[int], first_ping: int, next_ping: int, reason: str) -> None:
        for gaps in (self._gaps[side] for side in sides):
            joins = gaps and gaps[-1][1:] == (first_ping, reason)
            gaps.append((gaps.pop()[0] if joins else first_ping, next_ping, reason))

    def due(self, next_ping: int) -> list[Coverage]:
        """Record the blocks that are complete. The segment's last one runs up to `next_ping`."""
        segment, records = self._segment, []
        while self._ping < next_ping:
            stop = min(self._row + BLOCK_ROWS, segment.end)
            if stop + BLOCK_LAG > segment.count:
                break
            horizon = segment.last_ping(stop + BLOCK_LAG - 1)
            end_ping = next_ping if stop == segment.end else segment.last_ping(stop - 1) + 1
            self._rater.note(segment, self._row, stop, self._ping, end_ping)
            for side in range(2):
                records += self._record_side(side, stop, end_ping, horizon)
            self._row, self._ping = stop, end_ping
            for gaps in self._gaps:
                while gaps and gaps[0][1] <= end_ping:
                    gaps.popleft()
        return records

    def _record_side(self, side: int, stop: int, end_ping: int, horizon: int) -> list[Coverage]:
        segment, row, ping, records = self._segment, self._row, self._ping, []
        while ping < end_ping:
            end, status, altitude, marked = hidden.next_run(segment.hidden, segment.rows, side, row, stop)
            after = end_ping if end == stop else segment.last_ping(end - 1) + 1
            reason, step_m = REASONS[status], (end - row) * CELL_M / max(after - ping, 1)
            setting = min(segment.settings_of(ping, after))
            if segment.end < LEAST_ROWS and (status not in (LOST_PINGS, LOST_BOTTOM, SIDE_MISSING) or row == stop):
                reason = "short stretch"
            elif status == SEARCHED and (step_m > MAX_STEP_M or segment.coarsest_sample_m(ping, after) > MAX_STEP_M):
                reason = "too coarse"
            bands = _bands(setting, altitude * CELL_M, reason, segment.hidden.reasons if marked else None)
            self.far_m = bands[-1][1] if bands else self.far_m
            for first, beyond, why in self._gaps[side]:
                if first >= after:
                    break
                if beyond > ping:
                    first, beyond = max(first, ping), min(beyond, after)
                    lost: list[Band] = [(0.0, self.far_m or 0.0, why)]
                    for start, count, own in ((ping, first - ping, bands), (first, beyond - first, lost)):
                        records += self._builder.add(SIDES[side], start, count, count * step_m, own, horizon)
                    ping = beyond
            records += self._builder.add(SIDES[side], ping, after - ping, (after - ping) * step_m, bands, horizon)
            row, ping = end, after
        return records
