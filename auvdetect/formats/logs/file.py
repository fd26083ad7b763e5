"""A finished log on disk, whose layout can be chosen from all parts of it."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats.base import Format
from auvdetect.formats.compression import PlainFile, unpacked_head
from auvdetect.formats.logs import jsf, xtf
from auvdetect.formats.logs.layout import choose_layout
from auvdetect.formats.logs.packets import Damage
from auvdetect.formats.logs.pings import NO_TRACES, Decoder, Traces
from auvdetect.formats.logs.reader import LogReader
from auvdetect.formats.logs.traces import TraceStream, excerpt_of, no_ping
from auvdetect.formats.options import ReadOptions
from auvdetect.records import Swath

_EXCERPTS = 8
# Each chunk costs a few hundred numpy calls however many pings it holds, so chunks are large.
_HEAD_BYTES, _PROBE_BYTES, _CHUNK_BYTES = 1 << 16, 3 << 16, 1 << 22


class LogFile:
    """Opening it reads a few traces from each eighth of the file, as its start may have been recorded on deck."""

    def __init__(self, vendor: type[Decoder], path: str, options: ReadOptions) -> None:
        self.path, self.offset, self._options, self._damage = path, 0, options, Damage()
        self._decoder = vendor(path, unpacked_head(path, _HEAD_BYTES))
        self._file = PlainFile(path)
        with self._opened() as file:
            size = os.fstat(file.fileno()).st_size
            parts = [(size * part // _EXCERPTS, size * (part + 1) // _EXCERPTS) for part in range(_EXCERPTS)]
            if size <= _CHUNK_BYTES:
                found = self._excerpts_of_whole(file, parts)
            else:
                found = [self._excerpt(file, start, stop) for start, stop in parts]
        excerpts = [excerpt for excerpt in found if len(excerpt)]
        if not excerpts:
            raise InputError(f"{path}: {no_ping(self._decoder)}")
        self.layout = choose_layout(path, excerpts, self._decoder, options)

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        reader = LogReader(type(self._decoder), self.path, self._options, swath_pings, layout=self.layout)
        with self._opened() as file:
            own_bytes, plain_bytes = os.path.getsize(self.path), os.fstat(file.fileno()).st_size
            size = min(_CHUNK_BYTES, plain_bytes + 1)
            while True:
                again = reader.unsettled if reader.unsettled < size // 8 else 0
                file.seek(reader.next_offset - again)
                if len(data := file.read(size)) <= again:
                    break
                self.offset = file.tell() * own_bytes // max(plain_bytes, file.tell())
                yield from reader.feed_lazily(data, again)
        yield from reader.finish()
        self._damage = reader.damage
        if self._file.damage:
            warnings.warn(f"{self.path}: {self._file.damage}", InputWarning, stacklevel=2)

    def pixel_of(self, side: str, ping: int, sample: int) -> None:
        return None

    def facts(self) -> dict[str, Any]:
        return {
            "format": self._decoder.name,
            "sonar": self._decoder.sonar or None,
            "frequencies_khz": [hz / 1000 for hz in self.layout.frequencies_hz if hz],
            "port_order": "far-first" if self.layout.far_first[0] else "near-first",
            "skipped_bytes": self._damage.skipped,
        }

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with open(self._file.path, "rb", buffering=0) as file:
                yield file
        except OSError as error:
            raise InputError(f"{self.path}: cannot read: {error.strerror or error}") from None

    @np.errstate(all="ignore")
    def _excerpts_of_whole(self, file: BinaryIO, parts: list[tuple[int, int]]) -> list[Traces]:
        """The first traces in each part of a short file, which is quicker to decode once than to probe many times."""
        stream = TraceStream(self._decoder, self._options.swap_lat_lon)
        traces = stream.feed(file.read()) + stream.finish()
        ends = np.searchsorted(traces["offset"], parts).tolist()
        return [excerpt_of(traces.take(slice(start, stop)))[0] for start, stop in ends]

    @np.errstate(all="ignore")
    def _excerpt(self, file: BinaryIO, start: int, stop: int) -> Traces:
        """The first traces of the packets that begin from byte `start` up to `stop`."""
        aligned = start <= self._decoder.first_offset
        stream, traces = TraceStream(self._decoder, self._options.swap_lat_lon, start, aligned), NO_TRACES
        file.seek(start)
        while True:
            data = file.read(_PROBE_BYTES)
            traces += stream.feed(data) if data else stream.finish()
            excerpt, full = excerpt_of(traces)
            if full or not data or stream.packets.offset >= stop + _PROBE_BYTES // 2:
                stream.packets.close()
                return excerpt.take(slice(int(np.searchsorted(excerpt["offset"], stop))))


XTF = Format(
    name="XTF",
    suffixes=(".xtf",),
    recognises=xtf.is_xtf,
    check_header=lambda path: xtf.Xtf(path, unpacked_head(path, _HEAD_BYTES)),
    open=partial(LogFile, xtf.Xtf),
    reader=partial(LogReader, xtf.Xtf),
)
JSF = Format(
    name="JSF",
    suffixes=(".jsf",),
    has_header=False,
    recognises=lambda head: head.startswith(jsf.Jsf.marker),
    open=partial(LogFile, jsf.Jsf),
    reader=partial(LogReader, jsf.Jsf),
)
