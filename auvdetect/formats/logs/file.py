"""A sonar log of any format as a stream of swaths."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats.base import Format
from auvdetect.formats.folders import head_of
from auvdetect.formats.logs import jsf, xtf
from auvdetect.formats.logs.blocks import Block, Ping, Sampling, blocks_of, cut
from auvdetect.formats.logs.layout import choose_layout
from auvdetect.formats.logs.navigation import navigation_of
from auvdetect.formats.logs.packets import Damage, PacketReader
from auvdetect.formats.logs.pings import Decoder, Trace
from auvdetect.formats.options import ReadOptions
from auvdetect.records import MAX_RANGE_M, Swath

MIN_SAMPLES = 16
_PROBES, _PROBE_TRACES, _PROBE_BYTES = 8, 64, 1 << 20
_PAIRING_PINGS = 8
_OTHER_BAND_TRACES = 64


class Log:
    """An XTF or JSF file, told apart by content. Opening it reads a sample of its pings.

    While `swaths` runs, `offset` is how far into the file it is; afterwards `damage` is what it passed over.
    """

    def __init__(self, path: str, options: ReadOptions, decoder: Decoder) -> None:
        self.path, self.options = path, options
        self.decoder = decoder
        self.damage = Damage()
        self._warned: set[str] = set()
        excerpts = self._probe()
        if not excerpts:
            causes = [cause for cause, _ in self.decoder.refused.most_common(1)]
            raise InputError(f"{path}: {causes[0] if causes else self._no_ping()}")
        self.layout = choose_layout(path, excerpts, self.decoder, options)
        self.offset = 0

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        return cut(self._blocks(), swath_pings)

    def pixel_of(self, side: str, ping: int, sample: int) -> None:
        return None

    def facts(self) -> dict[str, Any]:
        return {
            "format": self.decoder.name,
            "sonar": self.decoder.sonar or None,
            "frequencies_khz": [hz / 1000 for hz in self.layout.frequencies_hz if hz],
            "port_order": "far-first" if self.layout.far_first[0] else "near-first",
            "skipped_bytes": self.damage.skipped,
        }

    def _no_ping(self) -> str:
        return f"the {self.decoder.name} log holds no whole side-scan ping"

    @contextmanager
    def _reader(self) -> Iterator[PacketReader]:
        try:
            with open(self.path, "rb", buffering=1 << 16) as stream:
                yield PacketReader(stream, self.decoder)
        except OSError as error:
            raise InputError(f"{self.path}: cannot read: {error.strerror or error}") from None

    def _traces(self, reader: PacketReader, start: int = 0, stop: int | None = None) -> Iterator[Trace]:
        for self.offset, packet in reader.packets(start, stop):
            traces = self.decoder.traces(packet)
            if traces is None:
                reader.damage.add(self.offset, len(packet))
            for trace in traces or ():
                if len(trace.samples) < MIN_SAMPLES:
                    self.decoder.refused[f"the pings have fewer than {MIN_SAMPLES} samples"] += 1
                elif not trace.start_m + 0.5 <= trace.range_m <= MAX_RANGE_M:
                    self.decoder.refused[f"the pings state no range from 0.5 to {MAX_RANGE_M:g} m"] += 1
                else:
                    yield trace

    def _probe(self) -> list[list[Trace]]:
        """A few traces from each eighth of the file: its start may have been recorded on deck."""
        excerpts = []
        with self._reader() as reader:
            for part in range(_PROBES):
                excerpt: list[Trace] = []
                held = 0
                for trace in self._traces(reader, reader.size * part // _PROBES, reader.size * (part + 1) // _PROBES):
                    excerpt.append(trace._replace(samples=trace.samples.copy()))
                    held += trace.samples.nbytes
                    if len(excerpt) >= _PROBE_TRACES or held > _PROBE_BYTES:
                        break
                excerpts.append(excerpt)
        return [excerpt for excerpt in excerpts if excerpt]

    def _blocks(self) -> Iterator[tuple[Sampling, Swath]]:
        first_ping = 0
        self.decoder.refused.clear()
        with self._reader() as reader:
            self.damage = reader.damage
            for block in blocks_of(self._pings(self._chosen(self._traces(reader))), self.layout):
                yield block.setting, self._swath_of(block, first_ping)
                first_ping += len(block.fixes)
        if not first_ping:
            raise InputError(f"{self.path}: {self._no_ping()}")
        if self.damage.places:
            self._warn(f"damaged or cut short; skipped {self.damage}")
        for cause, count in self.decoder.refused.most_common(3):
            self._warn(f"left out {count} one-sided {'trace' if count == 1 else 'traces'} where {cause}")

    def _chosen(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        others = 0
        for trace in traces:
            others = 0 if trace.band == self.layout.bands[trace.side] else others + 1
            if not others:
                yield trace
            elif others == _OTHER_BAND_TRACES:
                self._warn("part of the log holds only another frequency and is not read; see --frequency-khz")

    def _pings(self, traces: Iterable[Trace]) -> Iterator[Ping]:
        """Pairs the sides, which may come in packets of their own and a few pings apart."""
        waiting: deque[list[Trace | None]] = deque()
        two_sided = False
        for trace in traces:
            for pair in reversed(waiting):
                other = pair[1 - trace.side]
                if other and not pair[trace.side] and (other.key == trace.key or not self.layout.keyed):
                    pair[trace.side] = trace
                    break
            else:
                waiting.append([None, trace] if trace.side else [trace, None])
            while waiting and (all(waiting[0]) or len(waiting) > _PAIRING_PINGS):
                port, starboard = waiting.popleft()
                two_sided = bool(port and starboard)
                yield port, starboard
        if two_sided and len(waiting) == 1:
            self._warn("the last ping has only one of its sides and is left out")
        else:
            yield from ((port, starboard) for port, starboard in waiting)

    def _swath_of(self, block: Block, first_ping: int) -> Swath:
        options, setting = self.options, block.setting
        layback_m = setting.layback_m if options.layback_m is None else options.layback_m
        if layback_m and options.layback_m is None and not self.decoder.applies_layback:
            self._warn("the logged layback is not applied, as positions may hold it already; give --layback-m")
            layback_m = 0.0
        return Swath(
            stream=self.path,
            first_ping=first_ping,
            port=block.port,
            starboard=block.starboard,
            start_m=setting.start_m,
            range_m=setting.range_m,
            amplitude=options.amplitude or "linear",
            geometry=options.geometry or ("ground" if setting.ground else "slant"),
            ping_spacing_m=options.ping_spacing_m,
            frequency_hz=self.layout.frequency_hz or None,
            offset_forward_m=options.offset_forward_m,
            offset_starboard_m=options.offset_starboard_m,
            layback_m=layback_m,
            nav_error_m=options.nav_error_m,
            **navigation_of(block.fixes, self.layout, options, self._warn),  # type: ignore[arg-type]
        )

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(f"{self.path}: {message}", InputWarning, stacklevel=2)


XTF = Format(
    name="XTF",
    suffixes=(".xtf",),
    recognises=xtf.is_xtf,
    open=lambda path, options: Log(path, options, xtf.Xtf(path, head_of(path, xtf.HEAD_BYTES))),
)
JSF = Format(
    name="JSF",
    suffixes=(".jsf",),
    has_header=False,
    recognises=lambda head: head.startswith(jsf.Jsf.marker),
    open=lambda path, options: Log(path, options, jsf.Jsf()),
)
