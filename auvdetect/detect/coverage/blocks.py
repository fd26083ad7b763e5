"""From grid rows to blocks of pings and bands of ground range, for the coverage records."""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache

from auvdetect.detect.coverage.builder import Band, CoverageBuilder
from auvdetect.detect.coverage.rating import Rater
from auvdetect.detect.image import ledger
from auvdetect.detect.image.ledger import BLOCK_LAG, BLOCK_ROWS, WAITING_BLOCKS
from auvdetect.detect.image.rows import LOST_BOTTOM, LOST_PINGS, REASONS, SEARCHED, SIDE_MISSING, TILE
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import Setting
from auvdetect.geometry import ground_range
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Coverage

# Steeper than 45 degrees, an object throws too little shadow; and one at the far edge has no room for it.
NADIR_ALTITUDES = 1.0
FAR_MARGIN_M = 0.6
# A shorter segment shows too little seabed to tell an object from it.
LEAST_ROWS = 24
# With pings or samples farther apart than this, a mine may get only one.
MAX_STEP_M = 0.5


@lru_cache(maxsize=256)
def _bands(setting: Setting, altitude_m: float, reason: str | None, codes: bytes) -> tuple[Band, ...]:
    """`codes` has each tile's reason, unless all were searched. Altitudes are in whole cells, and so recur."""
    below_m = altitude_m if setting.slant else 0.0
    far = ground_range(setting.range_m - FAR_MARGIN_M, below_m)
    if reason:
        return ((0.0, far, reason),)
    first = ground_range(setting.start_m, below_m)
    near = min(max(NADIR_ALTITUDES * altitude_m, first), far)
    # Clearance allows something for the outer half of a nadir band, so that name is kept for one that was sampled.
    bands: list[Band] = [(0.0, near, "nadir" if 2 * first <= near else "before first sample")] if near > 0.0 else []
    codes = codes or bytes([SEARCHED])
    for tile, code in enumerate(codes):
        last = tile == len(codes) - 1
        if last or codes[tile + 1] != code:
            edge = far if last else min(ground_range((tile + 1) * TILE * CELL_M, below_m), far)
            if edge > near:
                bands.append((near, edge, REASONS[code]))
                near = edge
    return tuple(bands)


class Blocks:
    """Accounts for every ping of one segment, on both sides."""

    def __init__(self, segment: Segment, builder: CoverageBuilder, rater: Rater, first_ping: int) -> None:
        self._segment, self._builder, self._rater = segment, builder, rater
        segment.ledger.place[0] = 0, first_ping, 0
        self._runs = segment.ledger.place["runs"]
        self._row = self._waiting = 0
        self.far_m: float | None = None
        # By side: pings that the picture runs across though they gave nothing, as first ping, next ping and reason.
        self._gaps: tuple[deque[tuple[int, int, str]], ...] = deque(), deque()

    def leave_out(self, sides: Iterable[int], first_ping: int, next_ping: int, reason: str) -> None:
        for gaps in (self._gaps[side] for side in sides):
            joins = gaps and gaps[-1][1:] == (first_ping, reason)
            gaps.append((gaps.pop()[0] if joins else first_ping, next_ping, reason))

    def advance(self, next_ping: int) -> list[Coverage]:
        """Take in the blocks that the latest rows finish. The segment's last one runs up to `next_ping`."""
        segment = self._segment
        if min(self._row + BLOCK_ROWS, segment.end) + BLOCK_LAG > segment.count:
            return []
        entered, self._row = ledger.enter(
            segment.ledger, segment.hidden, segment.rows, segment.grid.last_ping, segment.count, segment.end, next_ping
        )
        self._rater.note(segment, segment.ledger.blocks[:entered])
        self._waiting += entered
        return self.record() if self._waiting >= WAITING_BLOCKS else []

    def record(self) -> list[Coverage]:
        """Add the blocks that wait to the coverage, and give the records that they finish."""
        if not self._waiting:
            return []
        segment, add, records = self._segment, self._builder.add, []
        runs, self._runs[0], self._waiting = segment.ledger.runs[: self._runs.item()].tolist(), 0, 0
        steady, short = segment.steady, segment.end < LEAST_ROWS
        setting, sample_m = segment.setting, segment.setting.sample_m
        for index, (side, ping, after, horizon, rows, status, marked, empty, altitude) in enumerate(runs):
            if not steady:
                settings = segment.settings_of(ping, after)
                setting, sample_m = min(settings), max(own.sample_m for own in settings)
            reason, step_m = REASONS[status], rows * CELL_M / (after - ping if after > ping else 1)
            if short and (status not in (LOST_PINGS, LOST_BOTTOM, SIDE_MISSING) or empty):
                reason = "short stretch"
            elif status == SEARCHED and (step_m > MAX_STEP_M or sample_m > MAX_STEP_M):
                reason = "too coarse"
            bands = _bands(
                setting, altitude * CELL_M, reason, segment.ledger.reasons[index].tobytes() if marked else b""
            )
            if bands:
                self.far_m = bands[-1][1]
            gaps = self._gaps[side]
            while gaps and gaps[0][0] < after:
                first, beyond, why = max(gaps[0][0], ping), min(gaps[0][1], after), gaps[0][2]
                if beyond > ping:
                    records += add(SIDES[side], ping, first - ping, (first - ping) * step_m, bands, horizon)
                    lost = ((0.0, self.far_m or 0.0, why),)
                    records += add(SIDES[side], first, beyond - first, (beyond - first) * step_m, lost, horizon)
                    ping = beyond
                if gaps[0][1] > after:
                    break
                gaps.popleft()
            records += add(SIDES[side], ping, after - ping, (after - ping) * step_m, bands, horizon)
        return records
