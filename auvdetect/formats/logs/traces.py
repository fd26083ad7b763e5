"""The usable traces in a stream of bytes."""

from collections.abc import Sequence

from auvdetect.formats.logs.packets import Packet, PacketStream
from auvdetect.formats.logs.pings import Decoder, Trace
from auvdetect.records import MAX_RANGE_M

MIN_SAMPLES = 16
_EXCERPT_TRACES, _EXCERPT_BYTES = 64, 1 << 20


class TraceStream:
    """Fed with a log's bytes from `offset` on. Unless `aligned`, that may be the middle of a packet."""

    def __init__(self, decoder: Decoder, offset: int = 0, aligned: bool = True) -> None:
        self.decoder, self.packets = decoder, PacketStream(decoder, offset, aligned)
        self.damage = self.packets.damage

    def feed(self, data: bytes) -> list[Trace]:
        return [trace for packet in self.packets.feed(data) for trace in self._usable(packet)]

    def finish(self) -> list[Trace]:
        return [trace for packet in self.packets.finish() for trace in self._usable(packet)]

    def _usable(self, packet: Packet) -> list[Trace]:
        traces, usable = self.decoder.traces(packet.data), []
        if traces is None:
            self.damage.add(packet.offset, len(packet.data))
        for trace in traces or ():
            if len(trace.samples) < MIN_SAMPLES:
                self.decoder.refused[f"the pings have fewer than {MIN_SAMPLES} samples"] += 1
            elif not trace.start_m + 0.5 <= trace.range_m <= MAX_RANGE_M:
                self.decoder.refused[f"the pings state no range from 0.5 to {MAX_RANGE_M:g} m"] += 1
            else:
                usable.append(trace._replace(offset=packet.offset))
        return usable


def excerpt_of(traces: Sequence[Trace]) -> tuple[Sequence[Trace], bool]:
    """As many of the first traces as a layout is judged by, and whether there were enough."""
    held = 0
    for count, trace in enumerate(traces, 1):
        held += trace.samples.nbytes
        if count == _EXCERPT_TRACES or held > _EXCERPT_BYTES:
            return traces[:count], True
    return traces, False


def no_ping(decoder: Decoder) -> str:
    """Why a log gave nothing."""
    causes = [cause for cause, _ in decoder.refused.most_common(1)]
    return causes[0] if causes else f"the {decoder.name} log holds no whole side-scan ping"
