"""From the rows of the picture to blocks of pings, each with its bands of ground range.

The kernels list each finished block in `image.ledger`, as runs of rows that share a status. This reads that list.
"""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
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


class _Run(NamedTuple):
    """One entry of `ledger.RUN`: rows of one side of one block that share a status."""

    side: int
    first_ping: int
    stop_ping: int
    horizon: int
    rows: int
    status: int  # an index into REASONS
    has_tile_reasons: int
    is_empty: int  # the segment ended before it had a row for these pings
    altitude_cells: float


class _Gap(NamedTuple):
    """Pings of one side that gave no samples, though the picture runs on across them."""

    first_ping: int
    stop_ping: int
    reason: str


class SegmentCoverage:
    """Accounts for every ping of one segment, on both sides. `far_m` is the outer edge of the latest bands."""

    def __init__(self, segment: Segment, builder: CoverageBuilder, meter: ConditionsMeter, first_ping: int) -> None:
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
        if min(self._next_block_row + BLOCK_ROWS, segment.end) + BLOCK_LAG > segment.count:
            return []
        new_blocks, self._next_block_row = ledger.enter(
            segment.ledger, segment.hidden, segment.rows, segment.grid.last_ping, segment.count, segment.end, stop_ping
        )
        self._meter.measure(segment, segment.ledger.blocks[:new_blocks])
        self._waiting_blocks += new_blocks
        return self.drain() if self._waiting_blocks >= WAITING_BLOCKS else []

    def drain(self) -> list[Coverage]:
        """Hand the waiting blocks to the builder, and give the records that they finish."""
        if not self._waiting_blocks:
            return []
        entries = self._segment.ledger.runs[: self._run_count.item()].tolist()
        self._run_count[0] = 0
        self._waiting_blocks = 0
        records = []
        for index, entry in enumerate(entries):
            run = _Run._make(entry)
            ping_m = run.rows * CELL_M / max(run.stop_ping - run.first_ping, 1)
            tile_reasons = self._segment.ledger.reasons[index].tobytes() if run.has_tile_reasons else b""
            bands = self._bands_of(run, ping_m, tile_reasons)
            if bands:
                self.far_m = bands[-1].far_m
            records += self._add_around_gaps(run, ping_m, bands)
        return records

    def _bands_of(self, run: _Run, ping_m: float, tile_reasons: bytes) -> tuple[Band, ...]:
        # Where the range changes within the run, claim only what its shortest and its coarsest pings show.
        settings = self._segment.settings_of(run.first_ping, run.stop_ping)
        shortest = min(settings)
        sample_m = max(setting.sample_m for setting in settings)

        reason = REASONS[run.status]
        shows_no_seabed = run.status in (LOST_PINGS, LOST_BOTTOM, SIDE_MISSING) and not run.is_empty
        if self._segment.end < MIN_SEGMENT_ROWS and not shows_no_seabed:
            reason = "short stretch"
        elif run.status == SEARCHED and (ping_m > MAX_STEP_M or sample_m > MAX_STEP_M):
            reason = "too coarse"
        return _bands_across(shortest, run.altitude_cells * CELL_M, reason, tile_reasons)

    def _add_around_gaps(self, run: _Run, ping_m: float, bands: tuple[Band, ...]) -> list[Coverage]:
        """Add a run's pings with these bands, except for those in gaps, which get the gap's reason."""
        pieces = []  # first ping, stop ping and bands
        ping = run.first_ping
        gaps = self._gaps[run.side]
        while gaps and gaps[0].first_ping < run.stop_ping:
            gap = gaps[0]
            gap_first = max(gap.first_ping, ping)
            gap_stop = min(gap.stop_ping, run.stop_ping)
            if gap_stop > ping:
                pieces.append((ping, gap_first, bands))
                pieces.append((gap_first, gap_stop, (Band(0.0, self.far_m or 0.0, gap.reason),)))
                ping = gap_stop
            if gap.stop_ping > run.stop_ping:
                break  # The rest of this gap lies in a later run.
            gaps.popleft()
        pieces.append((ping, run.stop_ping, bands))

        records = []
        for first_ping, stop_ping, own_bands in pieces:
            pings = stop_ping - first_ping
            records += self._builder.add(SIDES[run.side], first_ping, pings, pings * ping_m, own_bands, run.horizon)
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
    for tile, code in enumerate(codes):
        if tile == len(codes) - 1:
            edge_m = far_m
        elif codes[tile + 1] != code:
            edge_m = min(ground_range((tile + 1) * TILE * CELL_M, below_m), far_m)
        else:
            continue
        if edge_m > near_m:
            bands.append(Band(near_m, edge_m, REASONS[code]))
            near_m = edge_m
    return tuple(bands)
