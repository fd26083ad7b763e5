"""Navigation from NMEA and MAVLink, as a bridge of its own or beside a sonar's."""

import math
from collections import defaultdict
from typing import Any

from auvdetect.bridges.feed import Feed, Message
from auvdetect.bridges.links import link_to, parse_address
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles.clocks import DeviceClock
from auvdetect.formats.logs.vehicles.mavlink import Mavlink
from auvdetect.formats.logs.vehicles.pings import corrected
from auvdetect.formats.nmea import Nmea
from auvdetect.navigation.merging import MAGNETIC, Navigation


class Instrument(Feed):
    """Only listens. `take` reads, and `read` then gives those messages, with their times on the clock of `now`."""

    def __init__(self, settings: Settings, state: State, address: str, name: str) -> None:
        super().__init__(settings, state)
        self.links = [link_to(parse_address(address, name, schemes="tcp udp serial"))]
        # One line may carry several talkers, each with a clock of its own.
        self._clocks: defaultdict[str, DeviceClock] = defaultdict(DeviceClock)
        self._taken: list[Navigation] = []

    def take(self) -> None:
        for data, last in self.links[0].read():
            self._taken += self._decode(data, last)

    def read(self, now: float) -> list[Message]:
        taken, self._taken = self._taken, []
        return [corrected(message, self.options) for message in self._place(taken, now)] if taken else []

    def _decode(self, data: bytes, last: bool) -> list[Navigation]:
        raise NotImplementedError

    def _place(self, messages: list[Navigation], now: float) -> list[Navigation]:
        placed = []
        for source in dict.fromkeys(message.source for message in messages):
            placed += self._clocks[source].place([message for message in messages if message.source == source], now)
        return placed


class NmeaInstrument(Instrument):
    def __init__(self, settings: Settings, state: State, address: str) -> None:
        super().__init__(settings, state, address, "the NMEA address")
        self._nmea = Nmea()
        # The last sentence's own time, and when it came.
        self._last: tuple[float, float] | None = None
        self._heading_sources: set[str] = set()

    def _decode(self, data: bytes, last: bool) -> list[Navigation]:
        # A serial server cuts its datagrams anywhere; one that ends in a checksum is whole.
        messages = self._nmea.feed(data, last and (not data or data[-3:-2] == b"*"))
        self._heading_sources.update(message.source for message in messages if message.heading_deg is not None)
        return messages

    def _place(self, messages: list[Navigation], now: float) -> list[Navigation]:
        if self.settings.clock != "own":
            return super()._place(messages, now)
        placed = []
        for message in messages:
            if math.isfinite(message.time):
                self._last = self._nmea.dated(message.time, now), now
            if self._last:
                placed.append(message._replace(time=self._last[0] + now - self._last[1]))
        return placed

    def troubles(self) -> list[str]:
        found = []
        # The first may be the end of a sentence that began before the line was opened.
        if self._nmea.damaged > 1:
            found.append("NMEA sentences are left out that are damaged; is the baud rate right?")
        has_true = any(not source.endswith(MAGNETIC) for source in self._heading_sources)
        if has_true and self.options.declination_deg:
            found.append("--declination-deg is added to an NMEA heading that is true already")
        elif self._heading_sources and not (has_true or self.options.declination_deg or self.options.ignore_heading):
            found.append("the NMEA heading is magnetic and states no variation; give --declination-deg")
        return found


class MavlinkInstrument(Instrument):
    def __init__(self, settings: Settings, state: State, address: str) -> None:
        super().__init__(settings, state, address, "the MAVLink address")
        try:
            from pymavlink.dialects.v20 import common
        except ImportError:
            raise InputError("MAVLink needs the package pymavlink: pip install 'auvdetect[mavlink]'") from None
        self._dialect, self._parser = common, self._new_parser(common)
        self._mavlink = Mavlink(None if settings.bridge == "imc" else settings.system)

    @staticmethod
    def _new_parser(dialect: Any) -> Any:
        parser = dialect.MAVLink(None)
        parser.robust_parsing = True
        return parser

    def _decode(self, data: bytes, last: bool) -> list[Navigation]:
        messages = []
        for message in (self._parser.parse_buffer(data) or ()) if data else ():
            sender = message.get_srcSystem(), message.get_srcComponent()
            if found := self._mavlink.decode(message.get_type(), sender, vars(message)):
                messages.append(found)
        if last and self._parser.buf_len():
            self._parser = self._new_parser(self._dialect)
        return messages


def instruments_of(settings: Settings, state: State) -> list[Instrument]:
    addresses = {"nmea": settings.nmea, "mavlink": settings.mavlink}
    if settings.bridge in addresses:
        addresses[settings.bridge] = settings.one_address()
    kinds = {"nmea": NmeaInstrument, "mavlink": MavlinkInstrument}
    return [kinds[name](settings, state, address) for name, address in addresses.items() if address]
