"""Joining the two sides of a ping, which may come in packets of their own and a few pings apart."""

from collections import deque

from auvdetect.formats.logs.pings import Ping, Trace

_PATIENCE_PINGS = 8


class Pairer:
    """Pairs by the traces' keys, or unless `keyed` by their order."""

    def __init__(self, keyed: bool) -> None:
        self._keyed = keyed
        self._waiting: deque[list[Trace | None]] = deque()
        self._two_sided = False

    @property
    def idle(self) -> bool:
        return not self._waiting

    @property
    def ends_torn(self) -> bool:
        """Whether a log that ended here would end between the two sides of a ping."""
        return self._two_sided and len(self._waiting) == 1

    def add(self, trace: Trace) -> list[Ping]:
        waiting, pings = self._waiting, []
        for pair in reversed(waiting):
            other = pair[1 - trace.side]
            if other and not pair[trace.side] and (other.key == trace.key or not self._keyed):
                pair[trace.side] = trace
                break
        else:
            waiting.append([None, trace] if trace.side else [trace, None])
        while waiting and (all(waiting[0]) or len(waiting) > _PATIENCE_PINGS):
            port, starboard = waiting.popleft()
            self._two_sided = bool(port and starboard)
            pings.append((port, starboard))
        return pings

    def finish(self) -> list[Ping]:
        return [] if self.ends_torn else [(port, starboard) for port, starboard in self._waiting]
