"""The usable traces in a stream of bytes."""

import numpy as np

from auvdetect.formats.logs.fixes import FixMerger
from auvdetect.formats.logs.joining import Joiner
from auvdetect.formats.logs.nmea import NMEA_RANK
from auvdetect.formats.logs.packets import Damage, Packets, PacketStream
from auvdetect.formats.logs.pings import NO_TRACES, Decoder, Traces
from auvdetect.records import MAX_RANGE_M

MIN_SAMPLES = 16
_EXCERPT_TRACES, _EXCERPT_BYTES = 64, 1 << 20


class TraceStream:
    """Fed with a log's bytes from `offset` on. Unless `aligned`, that may be the middle of a packet."""

    def __init__(self, decoder: Decoder, swap_lat_lon: bool, offset: int = 0, aligned: bool = True) -> None:
        self.decoder, self.packets = decoder, PacketStream(decoder, offset, aligned)
        self.damage, self.fixes = Damage(), FixMerger()
        self._swap_lat_lon = swap_lat_lon
        self._joiner = Joiner(decoder.refused) if decoder.splits_traces else None

    def feed(self, data: bytes, again: int = 0) -> Traces:
        traces = self._decoded(self.packets.feed(data, again))
        return self._usable(self._joiner.add(traces) if self._joiner and len(traces) else traces)

    def flush(self, data: bytes = b"") -> Traces:
        traces = self._decoded(self.packets.flush(data))
        return self._usable(self._joiner.flush(traces) if self._joiner else traces)

    def finish(self) -> Traces:
        traces = self._decoded(self.packets.finish())
        return self._usable(self._joiner.add(traces, last=True) if self._joiner else traces)

    def _decoded(self, packets: Packets) -> Traces:
        traces, skipped = NO_TRACES, packets.skipped
        if len(packets.starts):
            traces, fixes, damaged = self.decoder.decode(packets)
            skipped += [(packets.first + int(packets.starts[at]), int(packets.lengths[at])) for at in damaged]
            if self._swap_lat_lon:
                _exchange(traces.table, "x", "y")
                _exchange(traces.table, "ship_x", "ship_y")
                _exchange(fixes, "x", "y", fixes["rank"] > NMEA_RANK)  # A sentence names its hemispheres.
            self.fixes.merge(traces.table, fixes)
        for offset, size in sorted(skipped):
            self.damage.add(offset, size)
        return traces

    def _usable(self, traces: Traces) -> Traces:
        short, range_m = traces["count"] < MIN_SAMPLES, traces["range_m"]
        usable = ~short & (traces["start_m"] + 0.5 <= range_m) & (range_m <= MAX_RANGE_M)
        if usable.all():
            return traces
        causes = {
            f"the pings have fewer than {MIN_SAMPLES} samples": int(short.sum()),
            f"the pings state no range from 0.5 to {MAX_RANGE_M:g} m": int((~short & ~usable).sum()),
        }
        self.decoder.refused.update({cause: count for cause, count in causes.items() if count})
        return traces.take(usable)


def _exchange(table: np.ndarray, one: str, other: str, where: np.ndarray | bool = True) -> None:
    table[one], table[other] = np.where(where, table[other], table[one]), np.where(where, table[one], table[other])


def excerpt_of(traces: Traces) -> tuple[Traces, bool]:
    """As many of the first traces as a layout is judged by, and whether there were enough."""
    first = traces.take(slice(_EXCERPT_TRACES))
    count = min(
        _EXCERPT_TRACES, int(np.searchsorted(np.cumsum(first["count"] * first.sample_bytes), _EXCERPT_BYTES)) + 1
    )
    return first.take(slice(count)), count <= len(first)


def commonest_refusals(decoder: Decoder) -> list[tuple[str, int]]:
    return sorted(decoder.refused.items(), key=lambda item: (-item[1], item[0]))[:3]


def no_ping(decoder: Decoder) -> str:
    """Why a log gave nothing."""
    causes = commonest_refusals(decoder)
    return causes[0][0] if causes else f"the {decoder.name} log holds no whole side-scan ping"
