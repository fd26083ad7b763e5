"""DUNE's LSF logs and Cerulean's `.svlog` files, which are their systems' messages end to end."""

import os
from collections.abc import Generator, Iterator

from auvdetect.formats.base import Format
from auvdetect.formats.compression import unpacked_chunks
from auvdetect.formats.logs.packets import Damage
from auvdetect.formats.logs.vehicles import imc, omniscan
from auvdetect.formats.logs.vehicles.frames import Frames, Framing
from auvdetect.formats.logs.vehicles.pings import Item
from auvdetect.formats.logs.vehicles.vehicle_log import VehicleLog
from auvdetect.formats.options import ReadOptions

_CUT_END_BYTES = 1 << 16


class _Messages(VehicleLog):
    _unpacked_bytes = 0

    def chunks(self) -> Iterator[bytes]:
        self._unpacked_bytes = 0
        for data, offset in unpacked_chunks(self.path, self.decoder.note):
            self.offset = offset
            self._unpacked_bytes += len(data)
            yield data

    def was_read_whole(self) -> bool:
        """But for its end, as a vehicle is often switched off while it logs."""
        unread_bytes = os.path.getsize(self.path) - self.offset
        skipped_bytes = self.decoder.damage.skipped
        return max(unread_bytes, skipped_bytes) <= _CUT_END_BYTES and 2 * skipped_bytes <= self._unpacked_bytes


class _Lsf(_Messages):
    name = "LSF"
    no_ping = "the LSF log holds no side-scan SonarData; DUNE's EdgeTech driver writes its pings to Data.jsf"
    decoder: imc.Imc

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._probe = self.decoder = imc.Imc(options)
        super().__init__(path, options)
        self._probe = self.decoder

    def items(self) -> Generator[Item, None, None]:
        decoder = self.decoder = self._probe.again()
        for data in self.chunks():
            yield from decoder.feed(data)
        yield from decoder.feed(b"", last=True)


class _Svlog(_Messages):
    name, sonar = "svlog", "Omniscan 450"
    no_ping = "the svlog holds no ping of an Omniscan 450"

    def items(self) -> Generator[Item, None, None]:
        decoder = self.decoder = omniscan.Svlog(self.options)
        for data in self.chunks():
            items = decoder.feed(data)
            self.dated = decoder.dated
            yield from items
        yield from decoder.feed(b"", last=True) + decoder.flush()


def _begins_with_frame(framing: Framing, head: bytes) -> bool:
    if len(head) < framing.header_bytes or not framing.marker.match(head):
        return False
    length = framing.length_of(head[: framing.header_bytes])
    return length > len(head) or (length > 0 and bool(Frames(framing, Damage()).feed(head[:length])))


LSF = Format(
    name="LSF",
    suffixes=(".lsf",),
    has_header=False,
    may_lack_sonar=True,
    recognises=lambda head: _begins_with_frame(imc.FRAMING, head),
    open=_Lsf,
)
SVLOG = Format(
    name="svlog",
    suffixes=(".svlog",),
    has_header=False,
    may_lack_sonar=True,
    recognises=lambda head: _begins_with_frame(omniscan.FRAMING, head),
    open=_Svlog,
)
