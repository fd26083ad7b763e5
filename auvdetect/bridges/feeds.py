"""A bridge's sonar and instruments, read as one."""

import math
import select
import time
from contextlib import ExitStack
from importlib import import_module
from typing import Self

from auvdetect.bridges.feed import Feed, Message
from auvdetect.bridges.instruments import instruments_of
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.navigation.merging import Navigation

# An IMU may report hundreds of times a second, which tells no more of where a ping was made.
_CLOSEST_NAVIGATION_S = 0.018


class Feeds:
    def __init__(self, settings: Settings, state: State) -> None:
        self._instruments = instruments_of(settings, state)
        self.sonar: Feed | None = None
        if settings.bridge not in ("nmea", "mavlink"):
            self.sonar = import_module(f"auvdetect.bridges.{settings.bridge}").Bridge(settings, state)
        self.all: list[Feed] = [feed for feed in (self.sonar, *self._instruments) if feed]
        self._passed: dict[tuple[str, ...], float] = {}

    def read(self, most_s: float = math.inf) -> list[Message]:
        """Wait until something comes, or a feed is due, and give what there is."""
        wait_s = min(most_s, *(feed.poll_s for feed in self.all))
        if files := [file for feed in self.all for file in feed.files()]:
            if select.select(files, [], [], wait_s)[0] and wait_s and self.all[0].gather_s:
                time.sleep(self.all[0].gather_s)
        elif wait_s:
            time.sleep(wait_s)
        # In this order, a fix is never timed by a ping that was sent before it.
        for instrument in self._instruments:
            instrument.take()
        pings = self.sonar.read(time.time()) if self.sonar else []
        now = time.time() + (self.sonar.lead_s if self.sonar else 0.0)
        messages = [message for instrument in self._instruments for message in instrument.read(now)] + pings
        return [message for message in messages if not isinstance(message, Navigation) or self._is_news(message)]

    def _is_news(self, message: Navigation) -> bool:
        kind = message.source, *message.quantities()
        if len(kind) == 1 or not abs(message.time) < 1e11:
            return False
        if 0 <= message.time - self._passed.get(kind, -math.inf) < _CLOSEST_NAVIGATION_S:
            return False
        self._passed[kind] = message.time
        return True

    def troubles(self) -> list[str]:
        return [trouble for feed in self.all for trouble in feed.troubles()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stack:
            for feed in self.all:
                stack.callback(feed.close)
