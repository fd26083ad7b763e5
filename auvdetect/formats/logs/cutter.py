"""Repacking pings as swaths of the size that a caller asks for."""

from collections.abc import Hashable, Sequence

import numpy as np

from auvdetect.records import PER_PING, SIDES, Swath


class SwathCutter:
    """Gives swaths of `swath_pings`; fewer only before a change of sampling and at a `flush`.

    `room` is the number of pings that would complete the next swath.
    """

    def __init__(self, swath_pings: int) -> None:
        self.swath_pings = self.room = swath_pings
        self._sampling: Hashable = None
        self._parts: list[Swath] = []

    def add(self, sampling: Hashable, block: Swath) -> list[Swath]:
        """The swaths that `block` completes. Blocks share a swath only if their `sampling` is equal."""
        swaths = self.flush() if sampling != self._sampling else []
        self._sampling = sampling
        start = 0
        while start < block.pings:
            pings = min(self.room, block.pings - start)
            self._parts.append(block if pings == block.pings else block.part(start, start + pings))
            start += pings
            self.room -= pings
            if not self.room:
                swaths += self.flush()
        return swaths

    def flush(self) -> list[Swath]:
        """The pings that wait, as one short swath."""
        parts, self._parts = self._parts, []
        self.room = self.swath_pings
        return [_joined(parts)] if parts else []


def _joined(parts: Sequence[Swath]) -> Swath:
    if len(parts) == 1:
        return parts[0]
    arrays = {}
    for name in (*SIDES, *PER_PING):
        if getattr(parts[0], name) is not None:
            arrays[name] = np.concatenate([getattr(part, name) for part in parts])
    if any(part.depth_m is not None for part in parts):
        depths = [np.full(part.pings, np.nan) if part.depth_m is None else part.depth_m for part in parts]
        arrays["depth_m"] = np.concatenate(depths)
    return parts[0].replace(**arrays)
