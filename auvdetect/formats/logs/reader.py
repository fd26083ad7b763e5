"""From the bytes of a log to swaths, whether they come from a finished file, a growing one or a socket."""

import warnings
from collections import deque
from typing import NamedTuple

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats.logs.blocks import Block, BlockBuilder, SwathCutter
from auvdetect.formats.logs.layout import Layout, choose_layout
from auvdetect.formats.logs.navigation import navigation_of
from auvdetect.formats.logs.packets import Damage
from auvdetect.formats.logs.pairing import Pairer
from auvdetect.formats.logs.pings import Decoder, Ping, Trace
from auvdetect.formats.logs.traces import TraceStream, excerpt_of, no_ping
from auvdetect.formats.options import ReadOptions
from auvdetect.records import Swath

_OTHER_BAND_TRACES = 64


class Checkpoint(NamedTuple):
    """Where to take up a log again: ping `ping` begins at byte `offset`, and `next_ping` is the first not yet given."""

    offset: int
    ping: int
    next_ping: int


class LogReader:
    """One log, fed from its first byte. The swaths never depend on how the bytes are cut, and memory is bounded.

    Without a `layout`, one is chosen from the first few dozen pings, which are held back until then. A ping is given
    once the header of the packet after it has come, since only that shows it to be whole.

    To continue a file, pass an earlier reader's `checkpoint` as `resume` and always feed from `next_offset`: the reader
    takes the start of the file, for its header and layout, and then asks for the checkpoint's offset.
    """

    def __init__(
        self,
        vendor: type[Decoder],
        stream: str,
        options: ReadOptions,
        swath_pings: int = 32,
        *,
        layout: Layout | None = None,
        resume: Checkpoint | None = None,
    ) -> None:
        self.stream, self.layout, self.next_offset = stream, layout, 0
        self._vendor, self._options, self._resume = vendor, options, resume
        self._head = b""
        self._traces: TraceStream | None = None
        self._unsorted: list[Trace] = []
        self._pairer: Pairer | None = None
        self._cutter = SwathCutter(swath_pings)
        self._warned: set[str] = set()
        self._others = 0
        start = resume or Checkpoint(0, 0, 0)
        self._paired, self._built, self._given = start.ping, start.next_ping, start.next_ping
        # (offset, ping) wherever no ping is half read, back to the last such place among the pings given.
        self._boundaries = deque([(start.offset, start.ping)])

    @property
    def damage(self) -> Damage:
        """The bytes passed over so far."""
        return self._traces.damage if self._traces else Damage()

    @property
    def checkpoint(self) -> Checkpoint:
        """The place just after the swaths given so far."""
        return Checkpoint(*self._boundaries[0], self._given)

    def feed(self, data: bytes) -> list[Swath]:
        """The swaths that these bytes complete."""
        self.next_offset += len(data)
        if self._traces is None:
            self._head += data
            if len(self._head) < self._vendor.head_bytes(self._head):
                return []
            self._traces, data, self._head = TraceStream(self._vendor(self.stream, self._head)), self._head, b""
        blocks = self._sort(self._traces.feed(data))
        if self._pairer and self._builder.pings >= self._cutter.room:
            blocks += self._builder.flush()
        return self._cut(blocks)

    def flush(self) -> list[Swath]:
        """The pings that wait only to fill a swath, for when the sonar pauses. Feeding may go on."""
        blocks = self._sort([], settle=True)
        return self._cut(blocks + self._builder.flush(), flush=True) if self._pairer else []

    def finish(self) -> list[Swath]:
        """The last swaths. Warns of all that was passed over, and raises `InputError` if there was no ping at all."""
        if self._traces is None:
            self._traces = TraceStream(self._vendor(self.stream, self._head))
        decoder = self._traces.decoder
        blocks = self._sort(self._traces.feed(self._head) + self._traces.finish(), settle=True)
        if self._pairer:
            if self._pairer.ends_torn:
                self._warn("the last ping has only one of its sides and is left out")
            blocks += self._build(self._pairer.finish()) + self._builder.flush()
        swaths = self._cut(blocks, flush=True)
        if not self._given:
            raise InputError(f"{self.stream}: {no_ping(decoder)}")
        if self.damage.places:
            self._warn(f"damaged or cut short; skipped {self.damage}")
        for cause, count in decoder.refused.most_common(3):
            self._warn(f"left out {count} one-sided {'trace' if count == 1 else 'traces'} where {cause}")
        return swaths

    def _sort(self, traces: list[Trace], settle: bool = False) -> list[Block]:
        """Takes traces to blocks, once there is a layout. `settle` chooses one from however few have come."""
        if self._traces is None:
            return []
        if self.layout is None:
            self._unsorted += traces
            excerpt, full = excerpt_of(self._unsorted)
            if not (full or (settle and excerpt)):
                return []
            self.layout = choose_layout(self.stream, [excerpt], self._traces.decoder, self._options)
            traces, self._unsorted = self._unsorted, []
        if self._pairer is None:
            self._pairer, self._builder = Pairer(self.layout.keyed), BlockBuilder(self.layout)
            if self._resume and self._resume.offset and not settle:
                self._traces, self.next_offset = (
                    TraceStream(self._traces.decoder, self._resume.offset),
                    self._resume.offset,
                )
                return []
            if self._resume:
                traces = [trace for trace in traces if trace.offset >= self._resume.offset]
        blocks, last_offset = [], -1
        for trace in traces:
            self._others = 0 if trace.band == self.layout.bands[trace.side] else self._others + 1
            if not self._others:
                if self._pairer.idle and trace.offset != last_offset:
                    self._boundaries.append((trace.offset, self._paired))
                last_offset = trace.offset
                blocks += self._build(self._pairer.add(trace))
            elif self._others == _OTHER_BAND_TRACES:
                self._warn("part of the log holds only another frequency and is not read; see --frequency-khz")
        return blocks

    def _build(self, pings: list[Ping]) -> list[Block]:
        blocks = []
        for ping in pings:
            self._paired += 1
            if not self._resume or self._paired > self._resume.next_ping:
                blocks += self._builder.add(ping)
        return blocks

    def _cut(self, blocks: list[Block], flush: bool = False) -> list[Swath]:
        swaths = []
        for block in blocks:
            swaths += self._cutter.add(block.sampling, self._swath_of(block))
            self._built += len(block.fixes)
        if flush:
            swaths += self._cutter.flush()
        self._given += sum(map(len, swaths))
        while len(self._boundaries) > 1 and self._boundaries[1][1] <= self._given:
            self._boundaries.popleft()
        return swaths

    def _swath_of(self, block: Block) -> Swath:
        assert self.layout
        options, sampling = self._options, block.sampling
        layback_m = sampling.layback_m if options.layback_m is None else options.layback_m
        if layback_m and options.layback_m is None and not self._vendor.applies_layback:
            self._warn("the logged layback is not applied, as positions may hold it already; give --layback-m")
            layback_m = 0.0
        return Swath(
            stream=self.stream,
            first_ping=self._built,
            port=block.starboard if options.swap_sides else block.port,
            starboard=block.port if options.swap_sides else block.starboard,
            start_m=sampling.start_m,
            range_m=sampling.range_m,
            amplitude=options.amplitude or "linear",
            geometry=options.geometry or ("ground" if sampling.ground else "slant"),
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
            warnings.warn(f"{self.stream}: {message}", InputWarning, stacklevel=2)
