"""A recording of pings and navigation, merged into swaths as the daemon would merge them."""

import math
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from auvdetect.errors import InputError, InputWarning
from auvdetect.formats.base import NoSonar
from auvdetect.formats.logs.cutter import SwathCutter
from auvdetect.formats.logs.vehicles.pings import Decoder, Item, Ping, corrected, swaths_of
from auvdetect.formats.options import ReadOptions
from auvdetect.navigation.merging import Interpolator, Merger
from auvdetect.records import SIDES, Swath

# Pings are merged so many at a time, whatever the size of swath that is asked for, so that values cannot depend on it.
_BLOCK_PINGS = 64
_PROBE_PINGS = 32


class VehicleLog:
    """Opening it reads as far as the first few dozen pings. A format gives `name`, `no_ping` and `items`."""

    name: str
    sonar: str | None = None
    no_ping: str
    decoder: Decoder

    def __init__(self, path: str, options: ReadOptions) -> None:
        self.path, self.offset, self.options, self.dated = path, 0, options, True
        self._lost_pings = 0
        with closing(self.items()) as items:
            found = list(islice((item for item in items if isinstance(item, Ping)), _PROBE_PINGS))
        if not found:
            causes = [cause for cause, _ in self.decoder.troubles.most_common() if cause.startswith(("pings", "im"))]
            if not causes and self.was_read_whole():
                raise NoSonar(path, self.no_ping)
            raise InputError(f"{path}: {causes[0] if causes else self.no_ping}")
        self.offset = 0

    def was_read_whole(self) -> bool:
        """Asked when no ping was found: whether it is sure that there is none."""
        return False

    def items(self) -> Generator[Item, None, None]:
        """Everything from the start, through a new `decoder`."""
        raise NotImplementedError

    def swaths(self, swath_pings: int) -> Iterator[Swath]:
        cutter = SwathCutter(swath_pings)
        next_ping = self._lost_pings = 0
        for block in self._merged():
            if block.first_ping != next_ping:
                self._lost_pings += block.first_ping - next_ping
                yield from cutter.flush()
            next_ping = block.first_ping + block.pings
            yield from cutter.add(_sampling_of(block), block)
        yield from cutter.flush()
        if self.decoder.damage.places:
            self.warn(f"damaged or cut short; skipped {self.decoder.damage}")
        for cause, _ in self.decoder.troubles.most_common(5):
            self.warn(cause)

    def _merged(self) -> Iterator[Swath]:
        interpolator = Interpolator()
        merger, pings = Merger[None](interpolator), list[Ping]()

        def released(now: float) -> Iterator[Swath]:
            for block in swaths_of(pings, self.path, self.options):
                # No clock runs here, so a block waits until the merger is full.
                merger.add(block, None, math.inf)
            pings.clear()
            for swath, _ in merger.release(now):
                assert swath is not None
                yield swath if self.dated else swath.replace(time=None)

        for item in self.items():
            if not isinstance(item, Ping):
                interpolator.add(corrected(item, self.options))
                continue
            pings.append(item)
            if len(pings) == _BLOCK_PINGS:
                yield from released(0.0)
        yield from released(math.inf)

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}", InputWarning, stacklevel=2)

    def pixel_of(self, side: str, ping: int, sample: int) -> None:
        return None

    def facts(self) -> dict[str, Any]:
        facts = {"format": self.name, "sonar": self.sonar, "skipped_bytes": self.decoder.damage.skipped}
        if frequencies_khz := sorted(hz / 1000 for hz in self.decoder.frequencies_hz if hz):
            return facts | {"lost_pings": self._lost_pings, "frequencies_khz": frequencies_khz}
        return facts | {"lost_pings": self._lost_pings}


def _sampling_of(swath: Swath) -> tuple[Any, ...]:
    sides = [getattr(swath, side) is None for side in SIDES]
    return *sides, swath.samples, swath.dtype, swath.start_m, swath.range_m, swath.frequency_hz
