"""A sonar log of any format as a stream of swaths."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats import jsf, xtf
from auvdetect.formats.blocks import Block, Ping, Setting, blocks_of, cut
from auvdetect.formats.folders import content_of, head_of
from auvdetect.formats.layout import choose_layout
from auvdetect.formats.navigation import navigation_of
from auvdetect.formats.options import InputOptions
from auvdetect.formats.packets import Damage, PacketReader
from auvdetect.formats.pings import Decoder, Trace
from auvdetect.records import MAX_RANGE_M, Swath

MIN_SAMPLES = 16
_PROBES, _PROBE_TRACES, _PROBE_BYTES = 8, 64, 1 << 20
_PAIRING_PINGS = 8
_OTHER_BAND_TRACES = 64


class Log:
    """An XTF or JSF file, told apart by content. Opening it reads a sample of its pings.

    While `swaths` runs, `offset` is how far into the file it is; afterwards `damage` is what it passed over.
    """

    def __init__(self, path: str, options: InputOptions) -> None:
        self.path, self.options = path, options
        self.decoder = _decoder_of(path)
        self.damage = Damage()
        self._warned: set[str] = set()
        stretches = self._probe()
        if not stretches:
            causes = [cause for cause, _ in self.decoder.refused.most_common(1)]
            raise InputError(f"{path}: {causes[0] if causes else self._no_ping()}")
        self.layout = choose_layout(path, stretches, self.decoder, options)
        self.offset = 0

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        return cut(self._blocks(), swath_pings)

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
        stretches = []
        with self._reader() as reader:
            for part in range(_PROBES):
                stretch: list[Trace] = []
                held = 0
                for trace in self._traces(reader, reader.size * part // _PROBES, reader.size * (part + 1) // _PROBES):
                    stretch.append(trace._replace(samples=trace.samples.copy()))
                    held += trace.samples.nbytes
                    if len(stretch) >= _PROBE_TRACES or held > _PROBE_BYTES:
                        break
                stretches.append(stretch)
        return [stretch for stretch in stretches if stretch]

    def _blocks(self) -> Iterator[tuple[Setting, Swath]]:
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


def _decoder_of(path: str) -> Decoder:
    head = head_of(path, xtf.HEAD_BYTES)
    content = content_of(head[:1024])
    named_jsf = path.lower().endswith(".jsf")
    if xtf.is_xtf(head):
        return xtf.Xtf(path, head)
    # JSF has no file header, so a log that begins with damage is still worth searching.
    if head.startswith(jsf.Jsf.marker) or (named_jsf and content in ("", "run of zeros")):
        return jsf.Jsf()
    if path.lower().endswith(".npz"):
        raise InputError(f"{path}: not an XTF or JSF log; if it is a model, give it with --model")
    raise InputError(f"{path}: not an XTF or JSF log{content and f' but a {content}'}")
