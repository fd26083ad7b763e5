"""From the rows of the picture to blocks of pings, each with its bands of ground range.

The kernels list each finished block in `image.ledger`, as runs of rows that share a status. This reads that list.
"""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.detect.coverage.meter import ConditionsMeter
from auvdetect.detect.coverage.strip import Band
from auvdetect.detect.image import ledger
from auvdetect.detect.image.ledger import BLOCK_LAG, BLOCK_ROWS, WAITING_BLOCKS
from auvdetect.detect.image.rows import LOST_BOTTOM, LOST_PINGS, REASONS, SEARCHED, SIDE_MISSING, TILE
from auvdetect.detect.segment import Segment
from auvdetect.detect.setting import SonarSetting
from auvdetect.geometry import ground_range
from auvdetect.model.recipe import CELL_M
from auvdetect.records import SIDES, Coverage

# The nadir band reaches this many altitudes from the track: steeper than 45 degrees, a shadow is too short.
NADIR_ALTITUDES = 1.0
# An object this near the end of the range has no room for its shadow. That margin has no record.
FAR_MARGIN_M = 0.6
# A shorter segment shows too little seabed to tell an object from it.
MIN_SEGMENT_ROWS = 24
# With pings or samples farther apart than this, a mine may get only one.
MAX_STEP_M = 0.5
_NO_SEABED = (LOST_PINGS, LOST_BOTTOM, SIDE_MISSING)


class _Gap(NamedTuple):
    """Pings of one side that gave no samples, though the picture runs on across them."""

    first_ping: int
    stop_ping: int
    reason: str


class SegmentCoverage:
    """Accounts for every ping of one segment, on both sides. `far_m` is the outer edge of the latest bands."""

    def __init__(
        self, segment: Segment, builder: CoverageBuilder, meter: ConditionsMeter | None, first_ping: int
    ) -> None:
        self.far_m: float | None = None
        self._segment = segment
        self._builder = builder
        self._meter = meter
        segment.ledger.place[0] = 0, first_ping, 0  # row, ping, and count of runs
        self._run_count = segment.ledger.place["runs"]  # a view, which the kernel updates
        self._next_block_row = 0
        self._waiting_blocks = 0
        self._gaps: list[deque[_Gap]] = [deque() for _ in SIDES]

    def leave_out(self, sides: Iterable[str], first_ping: int, stop_ping: int, reason: str) -> None:
        """Have these pings recorded as not searched, whatever the picture shows across them."""
        if not self._segment.keeps_coverage:
            return
        for side in sides:
            gaps = self._gaps[SIDES.index(side)]
            if gaps and gaps[-1].stop_ping == first_ping and gaps[-1].reason == reason:
                gaps[-1] = gaps[-1]._replace(stop_ping=stop_ping)
            else:
                gaps.append(_Gap(first_ping, stop_ping, reason))

    def advance(self, stop_ping: int) -> list[Coverage]:
        """Take in the blocks that the latest rows finish. The segment's last block runs up to `stop_ping`.

        Blocks wait until there are many, or until `drain` is called. Gives any records that are finished.
        """
        segment = self._segment
        is_due = min(self._next_block_row + BLOCK_ROWS, segment.end) + BLOCK_LAG <= segment.count
        if not (is_due and segment.keeps_coverage):
            return []
        new_blocks, self._next_block_row = ledger.enter(
            segment.ledger, segment.hidden, segment.rows, segment.grid.last_ping, segment.count, segment.end, stop_ping
        )
        if self._meter:
            self._meter.measure(segment, segment.ledger.blocks[:new_blocks])
        self._waiting_blocks += new_blocks
        return self.drain() if self._waiting_blocks >= WAITING_BLOCKS else []

    def drain(self) -> list[Coverage]:
        """Hand the waiting blocks to the builder, and give the records that they finish."""
        if not self._waiting_blocks:
            return []
        segment = self._segment
        runs = segment.ledger.runs[: self._run_count.item()].tolist()
        self._run_count[0] = 0
        self._waiting_blocks = 0
        steady_sampling = self._sampling(0, 0) if segment.steady else None
        records = []
        # The fields are those of `ledger.RUN`.
        for index, (side, first_ping, stop_ping, horizon, rows, status, marked, empty, altitude) in enumerate(runs):
            pings = stop_ping - first_ping
            ping_m = rows * CELL_M / (pings or 1)
            setting, sample_m = steady_sampling or self._sampling(first_ping, stop_ping)
            reason = REASONS[status]
            if segment.end < MIN_SEGMENT_ROWS and (empty or status not in _NO_SEABED):
                reason = "short stretch"
            elif status == SEARCHED and (ping_m > MAX_STEP_M or sample_m > MAX_STEP_M):
                reason = "too coarse"
            tile_reasons = segment.ledger.reasons[index].tobytes() if marked and not reason else b""
            bands = _bands_across(setting, altitude * CELL_M, reason, tile_reasons)
            if bands:
                self.far_m = bands[-1].far_m
            if self._gaps[side]:
                records += self._add_around_gaps(side, first_ping, stop_ping, ping_m, bands, horizon)
            else:
                records += self._builder.add(SIDES[side], first_ping, pings, pings * ping_m, bands, horizon)
        return records

    def _sampling(self, first_ping: int, stop_ping: int) -> tuple[SonarSetting, float]:
        """The shortest setting among these pings and their widest sample, so that only what all show is claimed."""
        settings = self._segment.settings_of(first_ping, stop_ping)
        return min(settings), max([setting.sample_m for setting in settings])

    def _add_around_gaps(
        self, side: int, ping: int, stop_ping: int, ping_m: float, bands: tuple[Band, ...], horizon: int
    ) -> list[Coverage]:
        """Add the pings from `ping` with these bands, except for those in gaps, which get the gap's reason."""
        pieces = []  # first ping, stop ping and bands
        gaps = self._gaps[side]
        while gaps and gaps[0].first_ping < stop_ping:
            gap = gaps[0]
            gap_first = max(gap.first_ping, ping)
            gap_stop = min(gap.stop_ping, stop_ping)
            if gap_stop > ping:
                pieces.append((ping, gap_first, bands))
                pieces.append((gap_first, gap_stop, (Band(0.0, self.far_m or 0.0, gap.reason),)))
                ping = gap_stop
            if gap.stop_ping > stop_ping:
                break  # The rest of this gap lies in a later run.
            gaps.popleft()
        pieces.append((ping, stop_ping, bands))

        records = []
        for first, stop, own_bands in pieces:
            records += self._builder.add(SIDES[side], first, stop - first, (stop - first) * ping_m, own_bands, horizon)
        return records


@lru_cache(maxsize=256)  # Altitudes are in whole cells, and so recur.
def _bands_across(
    setting: SonarSetting, altitude_m: float, reason: str | None, tile_reasons: bytes
) -> tuple[Band, ...]:
    """The bands of one side, from the track outward.

    reason: why none of it was searched, or None.
    tile_reasons: an index into REASONS for each tile of `TILE` columns; empty if all were searched.
    """
    below_m = altitude_m if setting.slant else 0.0
    far_m = ground_range(setting.range_m - FAR_MARGIN_M, below_m)
    if reason:
        return (Band(0.0, far_m, reason),)

    bands = []
    first_sample_m = ground_range(setting.start_m, below_m)
    near_m = min(max(NADIR_ALTITUDES * altitude_m, first_sample_m), far_m)
    if near_m > 0.0:
        # Clearance allows something for the outer half of a nadir band, so that name is kept for one that was sampled.
        is_sampled = 2 * first_sample_m <= near_m
        bands.append(Band(0.0, near_m, "nadir" if is_sampled else "before first sample"))

    codes = tile_reasons or bytes([SEARCHED])
    tiles = 0
    for code, alike in groupby(codes):
        tiles += len(bytes(alike))
        edge_m = far_m if tiles == len(codes) else min(ground_range(tiles * TILE * CELL_M, below_m), far_m)
        if edge_m > near_m:
            bands.append(Band(near_m, edge_m, REASONS[code]))
            near_m = edge_m
    return tuple(bands)
