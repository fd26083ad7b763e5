"""What the rows say of each finished block, written down before their ring moves on.

Python reads the entries later and many at a time, as it runs slowly just after a kernel has emptied the caches.
"""

import numpy as np

from auvdetect.detect.image.hidden import Hidden, next_run
from auvdetect.detect.image.measure import MAX_SHIFT
from auvdetect.detect.image.rows import CHUNK, MASK, REPORT_LAG, TILE, Rows, assert_held, record, width_of
from auvdetect.jit import Struct, loops
from auvdetect.records import Array

BLOCK_ROWS = 32
# A block is recorded only when no detection can still fall in it.
BLOCK_LAG = REPORT_LAG + MAX_SHIFT
assert_held(BLOCK_LAG + BLOCK_ROWS)
# The most blocks that one chunk of rows can finish, and the most that wait to be read before it.
BLOCKS_A_CHUNK, WAITING_BLOCKS = CHUNK // BLOCK_ROWS + 3, 16

# Rows of one side of one block that share a status, with their pings and the last ping whose navigation may be used.
# If `marked`, their tiles have reasons. `empty` says that the segment ended before it had a row for these pings.
RUN = np.dtype(
    [
        *((name, "i8") for name in ("side", "first_ping", "next_ping", "horizon", "rows", "status", "marked", "empty")),
        ("altitude", "f8"),
    ]
)


class Ledger(Struct):
    place: Array  # one record: the `row` and the `ping` at which the next block starts, and the count of `runs`
    blocks: Array  # those of the last call: rows from `start` to `stop`, and pings from `first` to `next`
    runs: Array
    reasons: Array  # by run and tile


def allocate(columns: int) -> Ledger:
    runs = (WAITING_BLOCKS + BLOCKS_A_CHUNK) * 2 * BLOCK_ROWS
    return Ledger(
        place=record("row", "ping", "runs", dtype=np.int64),
        blocks=np.repeat(record("start", "stop", "first", "next", dtype=np.int64), BLOCKS_A_CHUNK),
        runs=np.empty(runs, RUN),
        reasons=np.empty((runs, width_of(columns) // TILE), np.uint8),
    )


@loops
def enter(
    ledger: Ledger, hidden: Hidden, rows: Rows, last_pings: Array, count: int, end: int, next_ping: int
) -> tuple[int, int]:
    """Enter the blocks that `count` rows finish. Gives how many those are, and the row at which the next one starts.

    The segment ends at row `end`, and its last block runs up to `next_ping`.
    """
    place, entered = ledger.place[0], 0
    while place.ping < next_ping and entered < len(ledger.blocks):
        stop = min(place.row + BLOCK_ROWS, end)
        if stop + BLOCK_LAG > count:
            break
        block, entered = ledger.blocks[entered], entered + 1
        block.start, block.stop, block.first = place.row, stop, place.ping
        block.next = next_ping if stop == end else last_pings[(stop - 1) & MASK] + 1
        for side in range(2):
            row, ping = block.start, block.first
            while ping < block.next:
                run = ledger.runs[place.runs]
                after, run.status, run.altitude, run.marked = next_run(
                    hidden, rows, side, row, stop, ledger.reasons[place.runs]
                )
                run.next_ping = block.next if after == stop else last_pings[(after - 1) & MASK] + 1
                run.side, run.first_ping, run.rows, run.empty = side, ping, after - row, row == stop
                run.horizon = last_pings[(stop + BLOCK_LAG - 1) & MASK]
                row, ping, place.runs = after, run.next_ping, place.runs + 1
        place.row, place.ping = stop, block.next
    return entered, place.row
