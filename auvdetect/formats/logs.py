"""A sonar log of any format as a stream of swaths."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats import xtf
from auvdetect.formats.blocks import Block, Ping, Setting, blocks_of, cut
from auvdetect.formats.folders import content_of, head_of
from auvdetect.formats.layout import choose_layout
from auvdetect.formats.options import InputOptions
from auvdetect.formats.packets import Damage, PacketReader
from auvdetect.formats.pings import Decoder, Trace
from auvdetect.formats.projection import projection_of
from auvdetect.records import MAX_RANGE_M, Swath

MIN_SAMPLES = 16
_PROBES, _PROBE_TRACES, _PROBE_BYTES = 8, 64, 2 << 20


class Log:
    """An XTF or JSF file, told apart by content. Opening it reads a sample of its pings."""

    def __init__(self, path: str, options: InputOptions) -> None:
        self.path, self.options = path, options
        self.decoder = _decoder_of(path)
        self.damage = Damage()
        self.offset = 0
        self._warned: set[str] = set()
        stretches = self._probe()
        if not stretches:
            raise InputError(
                f"{path}: {self.decoder.refusal or f'the {self.decoder.name} log holds no whole side-scan ping'}"
            )
        self.layout = choose_layout(path, stretches, self.decoder, options)

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        return cut(self._blocks(), swath_pings)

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
                if not trace.start_m + 0.5 <= trace.range_m <= MAX_RANGE_M:
                    self.decoder.refusal = f"pings have no range from 0.5 to {MAX_RANGE_M:g} m"
                elif len(trace.samples) < MIN_SAMPLES:
                    self.decoder.refusal = f"pings have fewer than {MIN_SAMPLES} samples"
                else:
                    yield trace

    def _probe(self) -> list[list[Trace]]:
        stretches = []
        with self._reader() as reader:
            for part in range(_PROBES):
                stretch: list[Trace] = []
                held = 0
                for trace in self._traces(reader, reader.size * part // _PROBES, reader.size * (part + 1) // _PROBES):
                    stretch.append(trace)
                    held += trace.samples.nbytes
                    if len(stretch) >= _PROBE_TRACES or held > _PROBE_BYTES:
                        break
                stretches.append(stretch)
        return [stretch for stretch in stretches if stretch]

    def _blocks(self) -> Iterator[tuple[Setting, Swath]]:
        first_ping = 0
        with self._reader() as reader:
            self.damage = reader.damage
            for block in blocks_of(self._pings(self._traces(reader)), self.layout):
                yield block.setting, self._swath_of(block, first_ping)
                first_ping += len(block.fixes)
        if self.damage.places:
            self._warn(f"damaged or cut short; skipped {self.damage}")

    def _pings(self, traces: Iterable[Trace]) -> Iterator[Ping]:
        """Pairs the sides of the chosen band, whether they share a packet or not."""
        pair: list[Trace | None] = [None, None]
        for trace in traces:
            if trace.band != self.layout.bands[trace.side]:
                continue
            other = pair[1 - trace.side]
            if pair[trace.side] or (other and other.counter != trace.counter):
                yield pair[0], pair[1]
                pair = [None, None]
            pair[trace.side] = trace
        if any(pair):
            yield pair[0], pair[1]

    def _swath_of(self, block: Block, first_ping: int) -> Swath:
        options, setting = self.options, block.setting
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
            frequency_hz=self.layout.frequencies_hz[self.layout.bands[0]] or None,
            offset_forward_m=options.offset_forward_m,
            offset_starboard_m=options.offset_starboard_m,
            layback_m=setting.layback_m if options.layback_m is None else options.layback_m,
            **self._navigation(block),
        )

    def _navigation(self, block: Block) -> dict[str, Any]:
        """As logged, with NaN for what cannot be true. Smoothing is the detector's work."""
        time, x, y, projected, heading_deg, altitude_m, speed_mps, _ = np.array(block.fixes, np.float64).T
        fixed = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
        in_metres = fixed & (projected != 0)
        if in_metres.any():
            if self.options.crs:
                x[in_metres], y[in_metres] = projection_of(self.options.crs).to_lon_lat(x[in_metres], y[in_metres])
            else:
                fixed &= ~in_metres
                self._warn("positions are projected metres, and so left out; name their system with --crs EPSG:N")
        fixed &= (np.abs(y) <= 90) & (x >= -180) & (x <= 360)
        heading_deg = np.where((np.abs(heading_deg) <= 360) & self.layout.has_heading, heading_deg, np.nan)
        return {
            "time": time,
            "lat": np.where(fixed, y, np.nan),
            "lon": np.where(fixed, np.where(x > 180, x - 360, x), np.nan),
            "heading_deg": (heading_deg + self.options.declination_deg) % 360,
            "altitude_m": np.where((altitude_m > 0) & (altitude_m < MAX_RANGE_M), altitude_m, np.nan),
            "speed_mps": np.where((speed_mps > 0) & (speed_mps < 25), speed_mps, np.nan),
        }

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(f"{self.path}: {message}", InputWarning, stacklevel=2)


def _decoder_of(path: str) -> Decoder:
    head = head_of(path, xtf.HEAD_BYTES)
    if xtf.is_xtf(head):
        return xtf.Xtf(path, head)
    content = content_of(head[:1024])
    raise InputError(f"{path}: not an XTF or JSF log{content and f' but a {content}'}")
