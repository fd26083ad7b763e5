"""The loop that carries pings and navigation to the daemon, and contacts and health back."""

import logging
import math
import time
from typing import Any

from auvdetect.bridges.contacts import Contacts
from auvdetect.bridges.feed import Message
from auvdetect.bridges.feeds import Feeds
from auvdetect.bridges.settings import Settings
from auvdetect.navigation.merging import Navigation
from auvdetect.onboard import systemd
from auvdetect.onboard.sender import Sender
from auvdetect.records import Swath

_SILENCE_S = 10.0
_DAEMON_SILENCE_S = 3.0
# Pings and navigation whose times differ by more are on different clocks, or too late to be of use.
_APART_S = 30.0
log = logging.getLogger(__name__)


class Relay:
    def __init__(self, settings: Settings, feeds: Feeds, sender: Sender, name: str) -> None:
        self._feeds, self._sender, self._name = feeds, sender, name
        self._contacts = Contacts(settings) if feeds.sonar and feeds.sonar.publishes else None
        self._ticket = self.pings = self._gaps = self._navigation = 0
        self._next_ping: tuple[str, int] | None = None
        self._ping_time = self._navigation_time = math.nan
        self._heard_at = self._daemon_at = time.monotonic()
        self._health: dict[str, Any] = sender.health
        self._told: set[str] = set()
        self._counts, self._watchdog_s = (0, 0), systemd.watchdog_interval_s()
        self.stopping = False

    def run(self) -> None:
        """Until `stopping` is set; then what is held is sent."""
        feeds, sender, sonar, tick_at = self._feeds, self._sender, self._feeds.sonar, 0.0
        systemd.notify("READY=1")
        while not self.stopping:
            catching_up = sender.connected and sender.backlog_bytes > 2**20
            if messages := feeds.read(0.002 if catching_up else math.inf):
                self._send(messages)
            else:
                sender.poll()
            now = time.monotonic()
            if sonar:
                sonar.sent(sender, self._ticket)
                if self._contacts:
                    self._contacts.offer(sonar.publish_contact, now)
            if now >= tick_at:
                tick_at = now + (self._watchdog_s or 1.0)
                self._tick(now)
        systemd.notify("STOPPING=1")
        if sonar:
            self._send(sonar.finish())
        sender.drain(3.0 if self.pings else 0.0)
        if sonar:
            sonar.sent(sender, self._ticket)
        log.info("stopping after %d pings; %d more were lost before the bridge", self.pings, self._gaps)

    def _send(self, messages: list[Message]) -> None:
        for message in messages:
            if isinstance(message, Navigation):
                self._sender.navigation(**message._asdict())
                self._navigation, self._navigation_time = self._navigation + 1, message.time
            elif isinstance(message, Swath):
                if self._next_ping and self._next_ping[0] == message.stream:
                    self._gaps += max(message.first_ping - self._next_ping[1], 0)
                self._next_ping = message.stream, message.first_ping + message.pings
                self.pings += message.pings
                self._ping_time = message.time.item(-1) if math.isnan(message.lat.item(-1)) else math.nan
                message.source = self._name
                self._ticket = self._sender.send(message)
            else:
                self._ticket = self._sender.end(message.stream, source=self._name)

    def _tick(self, now: float) -> None:
        if self._watchdog_s:
            systemd.notify("WATCHDOG=1")
        sonar, sender, counts = self._feeds.sonar, self._sender, (self.pings, self._navigation)
        pinging, navigating = (new != old for new, old in zip(counts, self._counts, strict=True))
        self._counts = counts
        if pinging or (navigating and not sonar):
            self._heard_at = now
        if sender.health is not self._health:
            self._health, self._daemon_at = sender.health, now
        troubles = set(self._feeds.troubles())
        if now - self._heard_at > _SILENCE_S:
            troubles.add(f"no {'ping' if sonar else 'navigation'} for {_SILENCE_S:g} s; --check shows what arrives")
        if not sender.connected and now - self._daemon_at > _DAEMON_SILENCE_S:
            troubles.add("no daemon answers; is auvdetectd running?")
        if pinging and navigating and abs(self._ping_time - self._navigation_time) > _APART_S:
            troubles.add(f"pings and navigation are over {_APART_S:g} s apart in time; see --clock")
        for trouble in sorted(troubles - self._told):
            log.warning("%s", trouble)
        self._told = troubles
        if sonar and sonar.publishes:
            own = {"pings": self.pings, "lost_pings": self._gaps + sender.lost_pings, "navigation": self._navigation}
            alive = self._health and now - self._daemon_at <= _DAEMON_SILENCE_S
            sonar.publish_health(self._health if alive else None, own | {"backlog_bytes": sender.backlog_bytes})
