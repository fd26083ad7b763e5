"""The bridge to an EdgeTech sonar, whose TCP stream has the framing of a JSF file."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from auvdetect.bridges.edgetech import Commands
from auvdetect.bridges.feed import LAYOUT_WAIT_S, LiveSonar, Message, navigation_of
from auvdetect.bridges.links import Address, TcpLink, parse_address
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.logs.file import JSF
from auvdetect.formats.logs.vehicles.clocks import LIVE_SLEW, PingClock
from auvdetect.formats.logs.vehicles.pings import Decoder
from auvdetect.records import Swath

DATA_PORT = 1701
_ASSUMED_PERIOD_S = 0.05


class Bridge(LiveSonar):
    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state, Decoder(settings.read_options()))
        address = parse_address(settings.one_address(), "the sonar's address", DATA_PORT, "tcp")
        self._data = TcpLink(address)
        self.links = [self._data]
        self._commands: Commands | None = None
        if settings.start_pinging and settings.range_m is not None:
            link = TcpLink(Address("tcp", address.host, settings.command_port))
            self._commands = Commands(link, settings.subsystem, settings.range_m)
            self.links.append(link)
        self._clock, self._own_time = PingClock(LIVE_SLEW), {"own": True, "host": False}.get(settings.clock)
        self._started, self._heard_at = (0, 0), 0.0
        self._begin()

    def _begin(self) -> None:
        self._counters: list[int] = []
        self._has_given = False
        new_reader: Any = JSF.reader
        self._reader = new_reader(self.stream, self.options, 32, counters=self._counters)

    def receive(self, now: float) -> list[Message]:
        messages: list[Message] = []
        if chunks := self._data.read():
            now = time.time()  # Only now is it sure that all of them had arrived.
            data, last, self._heard_at = b"".join(data for data, _ in chunks), chunks[-1][1], now
            try:
                reader = self._reader
                swaths = reader.flush(data) if reader.layout else reader.feed(data)
                if reader.layout and not self._has_given:
                    swaths, self._has_given = swaths + reader.flush(), True
                messages += self._numbered(swaths + (self._reader.finish() if last else []), now)
            except InputError as error:
                if self._reader.next_offset:
                    self.decoder.note(str(error).removeprefix(f"{self.stream}: "))
                last = True
            if last:
                self._begin()
        elif not self._reader.layout and self._reader.next_offset and now - self._heard_at > LAYOUT_WAIT_S:
            messages += self.release(now)
        if self._reader.damage.places:
            self.decoder.damage = self._reader.damage
        self._keep_pinging()
        return messages

    def release(self, now: float) -> list[Message]:
        with suppress(InputError):
            return self._numbered(self._reader.flush(), self._heard_at)
        self._begin()
        return []

    def _numbered(self, swaths: list[Swath], now: float) -> list[Message]:
        """The reader counts the pings that it gives. The sonar's own counter shows those that were lost."""
        if not swaths:
            return []
        times = self._times_of(swaths, now)
        counters = self._counters[: len(times)]
        del self._counters[: len(times)]
        messages: list[Message] = []
        start = 0
        for swath in swaths:
            rows = slice(start, start + swath.pings)
            start = rows.stop
            for part in self._unbroken_parts(swath, times[rows], counters[rows]):
                if self.settings.share_navigation:
                    messages += navigation_of(part)
                messages.append(part)
        return messages

    def _unbroken_parts(self, swath: Swath, times: list[float], counters: list[int]) -> Iterator[Swath]:
        """The swath with its pings' own numbers and `times`, cut where pings were lost, and without repeated ones."""
        numbering = self.decoder.numberings[0]
        # A ping's number less its row, which stays the same until a ping is lost. None for a ping to leave out.
        shifts: list[int | None] = []
        for row, (ping_time, counter) in enumerate(zip(times, counters, strict=True)):
            number = numbering.next(ping_time, counter, swath.range_m)
            shifts.append(None if number is None else number - row)
        start = 0
        for shift, run in groupby(shifts):
            stop = start + len(list(run))
            if shift is not None:
                part = swath if stop - start == swath.pings else swath.part(start, stop)
                part.first_ping, part.time = start + shift, np.array(times[start:stop])
                yield part
            start = stop

    def _times_of(self, swaths: list[Swath], now: float) -> list[float]:
        """A sonar that is given navigation is given the time too. Otherwise its clock may be anywhere."""
        own = [ping_time for swath in swaths for ping_time in swath.time.tolist()]
        numbering = self.decoder.numberings[0]
        if not all(map(math.isfinite, own)):
            back_s = np.arange(len(own))[::-1] * (numbering.period_s or _ASSUMED_PERIOD_S)
            after = numbering.time if abs(numbering.time - now) < 60 else -np.inf
            return np.maximum(now - back_s, after + 1e-3 * np.arange(1, len(own) + 1)).tolist()
        if self._own_time is None:
            self._own_time = any(np.isfinite(swath.lat).any() for swath in swaths)
        if self._own_time:
            return own
        times = self._clock.times_of(own, now)
        self.lead_s = max(times[-1] - now, 0.0)
        return times

    def _keep_pinging(self) -> None:
        if self._commands is None:
            return
        self._commands.read_answers()
        opened = self._data.opened, self._commands.link.opened
        if opened != self._started and self._data.fileno() is not None and self._commands.start():
            self._started = opened

    def troubles(self) -> list[str]:
        return super().troubles() + (self._commands.troubles() if self._commands else [])

    def close(self) -> None:
        if self._commands:
            self._commands.stop()
        super().close()
