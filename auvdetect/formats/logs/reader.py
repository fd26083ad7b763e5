"""From the bytes of a log to swaths, whether they come from a finished file, a growing one or a socket."""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats.logs.blocks import Block, BlockBuilder
from auvdetect.formats.logs.checkpoints import Boundaries, Checkpoint
from auvdetect.formats.logs.cutter import SwathCutter
from auvdetect.formats.logs.layout import Layout, choose_layout
from auvdetect.formats.logs.navigation import Navigator
from auvdetect.formats.logs.packets import Damage
from auvdetect.formats.logs.pairing import Pairer
from auvdetect.formats.logs.pings import NO_TRACES, Decoder, Traces
from auvdetect.formats.logs.traces import TraceStream, commonest_refusals, excerpt_of, no_ping
from auvdetect.formats.options import ReadOptions
from auvdetect.geometry import DRIFT_M
from auvdetect.records import Array, Swath
from auvdetect.settings import NAV_ERROR_M

__all__ = ["Checkpoint", "LogReader"]

_OTHER_BAND_TRACES = 64
# Pings wait as the bytes that they came in until they fill a swath, or until those bytes reach this.
# It is more than two of a file's chunks, which one swath may straddle.
_WAITING_BYTES = 10 << 20


class LogReader:
    """One log, fed from its first byte. The swaths never depend on how the bytes are cut, and memory is bounded.

    Without a `layout`, one is chosen from the first few dozen pings, which are held back until then. A ping is given
    only once the next has begun, since nothing else shows it to be whole.

    To continue a file, pass an earlier reader's `checkpoint` as `resume` and always feed from `next_offset`: the reader
    takes the start of the file, for its header and layout, and then asks for the checkpoint's offset.

    The sonar's own number for each ping is appended to `counters`, no later than the ping is given.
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
        counters: list[int] | None = None,
    ) -> None:
        self.stream, self.layout, self.next_offset = stream, layout, 0
        self._vendor, self._options, self._start = vendor, options, resume or Checkpoint(0, 0, 0)
        self._head = b""
        self._traces: TraceStream | None = None
        self._pairer: Pairer | None = None
        self._unjudged = self._waiting = NO_TRACES
        self._cutter, self._boundaries = SwathCutter(swath_pings), Boundaries(self._start)
        self._paired, self._built = self._start.ping, self._start.next_ping
        self._counters, self._others = counters, 0
        self._warn = _WarnOnce(stream)

    @property
    def damage(self) -> Damage:
        """The bytes passed over so far."""
        return self._traces.damage if self._traces else Damage()

    @property
    def checkpoint(self) -> Checkpoint:
        """The place just after the swaths given so far."""
        return self._boundaries.checkpoint

    def feed(self, data: bytes) -> list[Swath]:
        """The swaths that these bytes complete."""
        return list(self.feed_lazily(data))

    @property
    def unsettled(self) -> int:
        """How many of the last bytes fed belong to a packet that is not yet complete."""
        return self._traces.packets.unsettled if self._traces else 0

    def feed_lazily(self, data: bytes, again: int = 0) -> Iterator[Swath]:
        """`feed`, with each swath made only when it is asked for. Take them all before feeding again.

        `data` may begin with the `unsettled` bytes `again`, which saves copying it behind them.
        """
        self.next_offset += len(data) - again
        if self._traces is None:
            self._head += data
            if len(self._head) < self._vendor.head_bytes(self._head):
                return iter(())
            data = self._open()
        assert self._traces
        with np.errstate(all="ignore"):
            self._take(self._traces.feed(data, again))
        return self._swaths(everything=False)

    def flush(self, data: bytes = b"") -> list[Swath]:
        """Every ping whose bytes have all come, for when the sonar pauses. Feeding may go on.

        Giving the last bytes as `data` costs a live reader a third less than feeding them first.
        """
        if data and not self._pairer:
            return self.feed(data) + self.flush()
        if self._traces:
            self.next_offset += len(data)
            with np.errstate(all="ignore"):
                self._take(self._traces.flush(data), settle=True)
        return list(self._swaths(everything=True))

    def finish(self) -> list[Swath]:
        """The last swaths. Warns of all that was passed over, and raises `InputError` if there was no ping at all."""
        data = self._open() if self._traces is None else b""
        assert self._traces
        with np.errstate(all="ignore"):
            first = self._traces.feed(data) if data else NO_TRACES
            self._take(first + self._traces.finish(), settle=True, last=True)
        if self._pairer and self._pairer.ended_torn:
            self._warn("the last ping has only one of its sides and is left out")
        swaths = list(self._swaths(everything=True))
        if not self._boundaries.given:
            raise InputError(f"{self.stream}: {no_ping(self._traces.decoder)}")
        if self._traces.fixes.has_positions and not self._navigator.has_positions:
            self._warn("the navigation packets come after all the pings and are passed over, so positions are unknown")
        if self.damage.places:
            self._warn(f"damaged or cut short; skipped {self.damage}")
        for cause, count in commonest_refusals(self._traces.decoder):
            self._warn(f"left out {count} one-sided {'trace' if count == 1 else 'traces'} where {cause}")
        return swaths

    def _open(self) -> bytes:
        """Reads the file header, and gives back the bytes that were gathered for that."""
        head, self._head = self._head, b""
        self._traces = TraceStream(self._vendor(self.stream, head), self._options.swap_lat_lon)
        return head

    def _take(self, traces: Traces, settle: bool = False, last: bool = False) -> None:
        """Pairs traces, once there is a layout. `settle` chooses one from however few have come."""
        assert self._traces
        if self.layout is None:
            self._unjudged += traces
            excerpt, full = excerpt_of(self._unjudged)
            if not (full or (settle and len(excerpt))):
                return
            self.layout = choose_layout(self.stream, [excerpt], self._traces.decoder, self._options)
            traces, self._unjudged = self._unjudged, NO_TRACES
        if self._pairer is None:
            self._pairer, self._builder = Pairer(self.layout.keyed), BlockBuilder(self.layout)
            self._navigator = Navigator(self.layout, self._options, self._warn)
            if self.layout.decibels:
                self._warn(str(self.layout.decibels))
            if self._start.offset and not settle:
                self.next_offset = self._start.offset
                self._traces = TraceStream(self._traces.decoder, self._options.swap_lat_lon, self.next_offset)
                return
        if self._start.offset:
            traces = traces.take(traces["offset"] >= self._start.offset)
        if (len(traces) or last) and len(pings := self._pairer.add(self._chosen(traces), last)):
            self._boundaries.add(pings, self._paired)
            self._waiting += pings.take(slice(max(0, self._start.next_ping - self._paired), None))
            self._paired += len(pings)

    def _chosen(self, traces: Traces) -> Traces:
        assert self.layout
        chosen = traces["band"] == np.array(self.layout.bands)[traces["side"]]
        if len(traces) and chosen.all():
            self._others = 0
            return traces
        gaps = np.diff([-1 - self._others, *chosen.nonzero()[0].tolist(), len(traces)]) - 1
        self._others = int(gaps[-1])
        if gaps.max() >= _OTHER_BAND_TRACES:
            self._warn("part of the log holds only another frequency and is not read; see --frequency-khz")
        return traces.take(chosen)

    def _swaths(self, everything: bool) -> Iterator[Swath]:
        cutter = self._cutter
        while count := len(self._waiting):
            # Whole swaths alone are built where possible, as a part would have to be copied again later.
            if not everything and count >= cutter.room:
                count -= (count - cutter.room) % cutter.swath_pings
            elif not everything and sum(map(len, self._waiting.buffers.values())) < _WAITING_BYTES:
                break
            pings, self._waiting = self._waiting.take(slice(count)), self._waiting.take(slice(count, None))
            if self._counters is not None:
                self._counters += pings["number"][:, 0].tolist()
            with np.errstate(all="ignore"):
                navigator, headers = self._navigator, pings.table[:, 0]
                values = navigator.values_of(headers)
                placing = [*navigator.layback_and_error(headers), *navigator.offsets(headers)]
                blocks = self._builder.blocks(pings, placing)
            for block in blocks:
                yield from self._given(cutter.add(block.sampling, self._swath_of(block, values)))
        if everything:
            yield from self._given(cutter.flush())

    def _given(self, swaths: list[Swath]) -> list[Swath]:
        self._boundaries.given += sum(map(len, swaths))
        return swaths

    def _swath_of(self, block: Block, values: dict[str, Array]) -> Swath:
        assert self.layout
        options, sampling, nav_error_m = self._options, block.sampling, self._options.nav_error_m
        if sampling.extra_error_m:
            nav_error_m = min(math.hypot(nav_error_m or DRIFT_M, sampling.extra_error_m), NAV_ERROR_M.high)
        first_ping, self._built = self._built, self._built + block.rows.stop - block.rows.start
        return Swath(
            stream=self.stream,
            first_ping=first_ping,
            port=block.sides[options.swap_sides],
            starboard=block.sides[not options.swap_sides],
            start_m=sampling.start_m,
            range_m=sampling.range_m,
            amplitude=options.amplitude or ("log" if self.layout.decibels else "linear"),
            geometry=options.geometry or ("ground" if sampling.ground else "slant"),
            ping_spacing_m=options.ping_spacing_m,
            frequency_hz=self.layout.frequency_hz or None,
            offset_forward_m=sampling.offset_forward_m,
            offset_starboard_m=sampling.offset_starboard_m,
            layback_m=sampling.layback_m,
            nav_error_m=nav_error_m,
            **{name: column[block.rows] for name, column in values.items()},  # type: ignore[arg-type]
        )


class _WarnOnce:
    def __init__(self, stream: str) -> None:
        self._stream = stream
        self._given: set[str] = set()

    def __call__(self, message: str) -> None:
        if message not in self._given:
            self._given.add(message)
            warnings.warn(f"{self._stream}: {message}", InputWarning, stacklevel=2)
