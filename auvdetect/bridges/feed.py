"""What the loop needs of a bridge, and the part that all live sonars share."""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from auvdetect.bridges.links import Link
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.formats.logs.vehicles.numbering import MAX_OUTAGE_S
from auvdetect.formats.logs.vehicles.pings import Decoder, Item, Ping, corrected, swaths_of
from auvdetect.navigation.merging import Navigation
from auvdetect.onboard.sender import Sender
from auvdetect.onboard.wire import End
from auvdetect.records import Swath

Message = Swath | Navigation | End
# A log's reader holds back the first few dozen pings, to tell the sides and frequencies from them. After this long a
# silence it is made to go by those that came.
LAYOUT_WAIT_S = 3.0
SAVE_EVERY_S = 2.0
_FIRST_PINGS = 16


class Feed:
    """`read` is called when a file of `files` is readable, and at least every `poll_s`. No method may wait."""

    poll_s = 0.1
    # A ping's two sides come a moment apart, and one turn for both costs half as much.
    gather_s = 0.002
    publishes = False
    # How far the times of its pings have run ahead of this computer's clock, as they do in a fast playback.
    lead_s = 0.0

    def __init__(self, settings: Settings, state: State) -> None:
        self.settings, self.state, self.options = settings, state, settings.read_options()
        self.links: list[Link] = []

    def files(self) -> list[int]:
        return [file for link in self.links if (file := link.fileno()) is not None]

    def read(self, now: float) -> list[Message]:
        """What has come by `now`, in UTC seconds."""
        raise NotImplementedError

    def finish(self) -> list[Message]:
        """What is still held, before the bridge stops."""
        return []

    def sent(self, sender: Sender, ticket: int) -> None:
        """All that `read` has given is queued, up to `ticket`."""

    def publish_contact(self, contact: Mapping[str, Any]) -> bool:
        """False to be given it again later."""
        return True

    def publish_health(self, daemon: Mapping[str, Any] | None, bridge: Mapping[str, Any]) -> None:
        """Called each second. `daemon` is None while it is silent."""

    def troubles(self) -> list[str]:
        """What it has had to leave out or to guess, in words that a user can act on."""
        return []

    def seen(self) -> dict[str, str]:
        """For the check: what it is connected to."""
        return {str(link.address): link.trouble or f"{link.received:,} bytes" for link in self.links}

    def close(self) -> None:
        for link in self.links:
            link.close()


def navigation_of(swath: Swath) -> list[Message]:
    """What its pings brought with them, for sonars that bring none."""
    names = Navigation._fields[:-1]
    columns = [np.full(swath.pings, np.nan) if (one := getattr(swath, name)) is None else one for name in names]
    return [Navigation._make([*row, "pings"]) for row in np.transpose(columns).tolist()]


class LiveSonar(Feed):
    """One stream for as long as pings keep coming, through restarts of the sonar and of the bridge.

    So the pings that were made while either was away leave a gap in the numbers, which the daemon records.
    """

    # After this long without a ping, those that the decoder holds are given as they are.
    pause_s = 1.0

    def __init__(self, settings: Settings, state: State, decoder: Decoder) -> None:
        super().__init__(settings, state)
        self.decoder = decoder
        self.stream = f"{settings.bridge}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
        self._pinged_at: float | None = None
        self._saved_at, self._unsaved = -math.inf, False
        try:
            if state.saved and abs(time.time() - state.saved["time"]) <= MAX_OUTAGE_S:
                for numbering, saved in zip(decoder.numberings, state.saved["numberings"], strict=True):
                    numbering.restore(saved)
                self.stream = str(state.saved["stream"])
        except (KeyError, TypeError, ValueError, OverflowError):
            state.distrust()
        self._numbers = [numbering.number for numbering in decoder.numberings]

    def receive(self, now: float) -> list[Message]:
        raise NotImplementedError

    def release(self, now: float) -> list[Message]:
        """The pings that the decoder still holds."""
        return self.messages_of(self.decoder.flush())

    def read(self, now: float) -> list[Message]:
        messages = self.receive(now)
        if (numbers := [numbering.number for numbering in self.decoder.numberings]) != self._numbers:
            self._numbers, self._pinged_at, self._unsaved = numbers, now, True
        elif self._pinged_at is not None and abs(now - self._pinged_at) > self.pause_s:
            messages, self._pinged_at = messages + self.release(now), None
        # The ping rate is learnt from the first pings, and a restart needs it to count those that were missed.
        if self._unsaved and (abs(now - self._saved_at) >= SAVE_EVERY_S or max(numbers) < _FIRST_PINGS):
            self._save(now)
        return messages

    def finish(self) -> list[Message]:
        messages = self.release(time.time())
        if messages or self._unsaved:
            self._save(time.time())
        return messages

    def messages_of(self, items: Sequence[Item]) -> list[Message]:
        messages: list[Message] = [corrected(item, self.options) for item in items if isinstance(item, Navigation)]
        if pings := [item for item in items if isinstance(item, Ping)]:
            messages += swaths_of(pings, self.stream, self.options)
        return messages

    def _save(self, now: float) -> None:
        self._saved_at, self._unsaved = now, False
        numberings = [numbering.to_state() for numbering in self.decoder.numberings]
        self.state.save({"time": now, "stream": self.stream, "numberings": numberings})

    def troubles(self) -> list[str]:
        damaged = ["bytes are passed over that are not whole messages"] if self.decoder.damage.places else []
        return [*self.decoder.troubles, *damaged]
