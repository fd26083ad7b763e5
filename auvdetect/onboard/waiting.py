"""The daemon's messages on their way to the detectors: swaths wait here for navigation that comes apart from them."""

import math
from typing import Any

from auvdetect.navigation.merging import Interpolator, Merger, Navigation
from auvdetect.onboard import wire
from auvdetect.records import Swath

Message = Swath | wire.End | wire.BadMessage


class Waiting:
    """Keeps the order of each source. Nothing waits unless navigation has been heard lately. It has no clock."""

    def __init__(self, wait_s: float, stale_s: float) -> None:
        self._wait_s, self._stale_s = wait_s, stale_s
        self._interpolator = Interpolator(stale_s)
        self._sources: dict[str, Merger[Message]] = {}
        self._heard_at, self._count = -math.inf, 0

    def admit(self, message: Message | Navigation, now: float) -> list[Message]:
        """The messages that are ready now that this one has come. It may be among them."""
        if isinstance(message, Navigation):
            self._interpolator.add(message)
            self._heard_at, self._count = now, self._count + 1
            return self.release(now)
        if not self._count or isinstance(message, wire.BadMessage):
            return [message]
        source = self._source_of(message)
        if source not in self._sources:
            if len(self._sources) >= wire.MAX_SOURCES:
                return [message]
            self._sources[source] = Merger(self._interpolator)
        wait_s = self._wait_s if now - self._heard_at <= self._stale_s else 0.0
        self._sources[source].add(message if isinstance(message, Swath) else None, message, now + wait_s)
        return self.release(now)

    def release(self, now: float) -> list[Message]:
        """The messages that have their navigation, or have waited long enough. At `math.inf`, all."""
        ready: list[Message] = []
        for source, merger in list(self._sources.items()):
            ready += [message if swath is None else swath for swath, message in merger.release(now)]
            if not merger.held:
                del self._sources[source]
        return ready

    def health(self, now: float) -> dict[str, Any]:
        return {"navigation": self._count, "navigation_age_s": now - self._heard_at if self._count else None}

    def _source_of(self, message: Swath | wire.End) -> str:
        if message.source is not None:
            return message.source
        # An end that names no source must still not overtake its stream.
        for source, merger in self._sources.items():
            if any(swath is not None and swath.stream == message.stream for swath, _, _ in merger.held):
                return source
        return ""
