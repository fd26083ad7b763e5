"""DUNE's LSF logs and Cerulean's `.svlog` files, which are their systems' messages end to end."""

import gzip
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress

from auvdetect.errors import InputError
from auvdetect.formats.base import Format
from auvdetect.formats.logs.packets import Damage
from auvdetect.formats.logs.vehicles import imc, omniscan
from auvdetect.formats.logs.vehicles.frames import Frames, Framing
from auvdetect.formats.logs.vehicles.pings import Item
from auvdetect.formats.logs.vehicles.vehicle_log import VehicleLog
from auvdetect.formats.options import ReadOptions

_GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 16


class _Messages(VehicleLog):
    def chunks(self) -> Iterator[bytes]:
        """The file's bytes, unpacked if it is gzip."""
        try:
            with open(self.path, "rb") as file:
                stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
                while data := stream.read1(_CHUNK_BYTES):
                    self.offset = file.tell()
                    yield data
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.decoder.note(f"the compressed data is damaged or cut short near offset {self.offset}, and ends there")
        except OSError as error:
            raise InputError(f"{self.path}: cannot read: {error.strerror or error}") from None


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


def _is_lsf(head: bytes) -> bool:
    if head.startswith(_GZIP):
        with suppress(zlib.error):
            head = zlib.decompressobj(wbits=31).decompress(head, 1024)
    return _begins_with_frame(imc.FRAMING, head)


LSF = Format(name="LSF", suffixes=(".lsf", ".lsf.gz"), has_header=False, recognises=_is_lsf, open=_Lsf)
SVLOG = Format(
    name="svlog",
    suffixes=(".svlog",),
    has_header=False,
    recognises=lambda head: _begins_with_frame(omniscan.FRAMING, head),
    open=_Svlog,
)
