"""Putting together a trace that the sonar sent in several packets."""

from collections import Counter

import numpy as np

from auvdetect.formats.logs.binary import Encoding, samples_at
from auvdetect.formats.logs.pings import MAX_WEIGHT, NO_TRACES, Traces

# The parts of other channels may lie between those of one trace.
_PATIENCE = 8
_MAX_PARTS = 32


class Joiner:
    """Holds a trace back until its channel's next one begins, since only that shows that no part will follow."""

    def __init__(self, refused: Counter[str]) -> None:
        self._refused, self._held = refused, NO_TRACES
        # Where a trace was first continued. Until then, a part with no start is a logger's own use of the field.
        self._splits_from: int | None = None

    def add(self, traces: Traces, last: bool = False) -> Traces:
        traces = self._held + traces
        # In most logs nothing is split, and only the last few traces can still be open.
        split = (traces["part"] > 1).any()
        if last and not split:
            self._held = NO_TRACES
            return traces
        plain = 0 if split else max(0, len(traces) - _PATIENCE)
        chains, closed = self._chains(traces, plain)
        done = len(chains) if last or all(closed) else closed.index(False)
        self._held = traces.take(np.array(sorted(row for chain in chains[done:] for row in chain), int))
        if not split:
            return traces.take(slice(plain + done))
        return self._joined(traces, chains[:done])

    def flush(self, traces: Traces) -> Traces:
        """`add`, but with nothing held back unless this log splits its traces."""
        return self.add(traces, last=self._splits_from is None and not (traces["part"] > 1).any())

    def _chains(self, traces: Traces, first: int) -> tuple[list[list[int]], list[bool]]:
        """The rows of each trace from row `first` on, and whether it is complete."""
        columns = (traces[name][first:].tolist() for name in ("band", "side", "key", "part", "offset"))
        chains: list[list[int]] = []
        closed: list[bool] = []
        latest: dict[tuple[int, int], tuple[int, int, int]] = {}
        for row, (band, side, key, part, offset) in enumerate(zip(*columns, strict=True), first):
            chain, last_key, last_part = latest.get((band, side), (-1, -1, -1))
            follows = (key, part) == (last_key, max(last_part, 1) + 1) and not closed[chain]
            if follows and len(chains[chain]) < _MAX_PARTS:
                chains[chain].append(row)
                self._splits_from = offset if self._splits_from is None else self._splits_from
            else:
                if chain >= 0:
                    closed[chain] = True
                chain = len(chains)
                chains.append([row])
                closed.append(False)
            latest[band, side] = chain, key, part
            for other, _, _ in latest.values():
                closed[other] |= row - chains[other][-1] >= _PATIENCE
        return chains, closed

    def _joined(self, traces: Traces, chains: list[list[int]]) -> Traces:
        offset, part = traces["offset"], traces["part"]
        if self._splits_from is not None:
            whole = [chain for chain in chains if part[chain[0]] <= 1 or offset[chain[0]] < self._splits_from]
            if len(whole) < len(chains):
                self._refused["an earlier packet of the ping is missing"] += len(chains) - len(whole)
            chains = whole
        if not chains:
            return NO_TRACES
        columns = (traces[name].tolist() for name in ("buffer", "at", "count", "encoding", "weight"))
        rows, spans_m = list(zip(*columns, strict=True)), (traces["range_m"] - traces["start_m"]).tolist()
        table, pieces, size = traces.take(np.array([chain[0] for chain in chains])).table, [], 0
        for trace, chain in zip(table, chains, strict=True):
            stored = [rows[row] for row in chain]
            parts = [samples_at(traces.buffers[row[0]], np.array(row[1:2]), row[2], row[3])[0] for row in stored]
            weights = [row[4] if abs(row[4]) <= MAX_WEIGHT else stored[0][4] for row in stored]
            if len(set(weights)) > 1:
                parts = [np.ldexp(part, -weight, dtype="f4") for part, weight in zip(parts, weights, strict=True)]
                trace["weight"] = 0
            samples = np.concatenate(parts)
            trace["encoding"] = Encoding.UINT16 if samples.dtype == np.uint16 else Encoding.IEEE_FLOAT
            trace["at"], trace["count"], trace["last_offset"] = size, len(samples), offset[chain[-1]]
            trace["range_m"] += sum(spans_m[row] for row in chain[1:])
            pieces.append(samples.tobytes())
            size += samples.nbytes
        return Traces.within(b"".join(pieces), table)
