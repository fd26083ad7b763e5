"""The bridge to LSTS's DUNE. It announces itself only to the DUNE that it hears, and never by multicast."""

import math
import socket
import time
from collections.abc import Mapping
from typing import Any

from auvdetect.bridges.feed import LiveSonar, Message
from auvdetect.bridges.links import UdpLink, link_to, parse_address
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles.imc import Imc, announce_packet, log_book_packet
from auvdetect.formats.logs.vehicles.pings import Item

BACK_SEAT_PORT = 6006
# DUNE's Discovery task listens on the first of these that is free.
DISCOVERY_PORTS = range(30_100, 30_105)
_ANNOUNCE_EVERY_S = 5.0
# Over UDP, DUNE drops what comes before it has taken in the first Announce. What is sent this soon is sent once more.
_MEETING_S = 1.0


class Bridge(LiveSonar):
    decoder: Imc

    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state, Imc(settings.read_options(), settings.system))
        self._link = link_to(parse_address(settings.one_address(), "the IMC address", BACK_SEAT_PORT))
        self.links, self.publishes = [self._link], not settings.no_contacts
        # The connection and the peer that were last announced to, when that was, and when they were first met.
        self._met: tuple[Any, ...] = ()
        self._announced_at = self._met_at = self._heard_at = -math.inf
        self._early_packets: list[bytes] = []
        if settings.reply:
            if not isinstance(self._link, UdpLink):
                raise InputError("reply is for UDP; over TCP, contacts go back on the same connection")
            reply = parse_address("udp:" + settings.reply.removeprefix("udp:"), "reply", schemes="udp")
            try:
                self._link.peer = socket.getaddrinfo(reply.host, reply.port, flags=socket.AI_NUMERICHOST)[0][4][:2]  # type: ignore[assignment]
            except (OSError, UnicodeError):
                raise InputError(f"reply must be a numeric address and a port, not {settings.reply!r}") from None

    def receive(self, now: float) -> list[Message]:
        link, items = self._link, list[Item]()
        for index, (data, last) in enumerate(link.read()):
            if found := self.decoder.feed(data, last):
                items += found
                if isinstance(link, UdpLink) and not self.settings.reply:
                    link.peer = link.senders[index]
        if items and isinstance(link, UdpLink):
            if abs(now - self._heard_at) > _ANNOUNCE_EVERY_S:
                self._met = ()  # DUNE may have restarted.
            self._heard_at = now
        if self.publishes:
            self._stay_announced(now)
        return self.messages_of(items)

    def _stay_announced(self, now: float) -> None:
        link = self._link
        if self._early_packets and abs(now - self._met_at) > _MEETING_S:
            for packet in self._early_packets:
                link.write(packet)
            self._early_packets = []
        other_end = link.opened, link.peer if isinstance(link, UdpLink) else None
        if other_end == self._met and abs(now - self._announced_at) < _ANNOUNCE_EVERY_S:
            return
        packet = announce_packet(now, self.settings.own_system)
        if not link.write(packet):
            return
        if isinstance(link, UdpLink):
            for port in [self.settings.discovery_port] if self.settings.discovery_port else DISCOVERY_PORTS:
                link.write(packet, port)
        if other_end != self._met:
            self._met, self._met_at = other_end, now
        self._announced_at = now

    def publish_contact(self, contact: Mapping[str, Any]) -> bool:
        now = time.time()
        self._stay_announced(now)
        packet = log_book_packet(_in_words(contact), now, self.settings.own_system)
        if not self._link.write(packet):
            return False
        if isinstance(self._link, UdpLink) and abs(now - self._met_at) < _MEETING_S:
            self._early_packets.append(packet)
        return True

    def seen(self) -> dict[str, str]:
        systems = {"pings from system": self.decoder.sonar_system, "states from system": self.decoder.system}
        return super().seen() | {name: f"{system:#06x}" for name, system in systems.items() if system is not None}


def _in_words(contact: Mapping[str, Any]) -> str:
    """Such as "contact 7 at 41.185210, -8.705940, within 3.1 m, depth 12.4 m, score 2.50"."""
    place = "with no position" if contact["lat"] is None else f"at {contact['lat']:.6f}, {contact['lon']:.6f}"
    forms = {"position_error_m": "within {:.1f} m", "depth_m": "depth {:.1f} m", "score": "score {:.2f}"}
    parts = [form.format(contact[name]) for name, form in forms.items() if contact.get(name) is not None]
    parts += [f"replaces contact {number}" for number in contact.get("replaces", ())[:10]]
    return ", ".join([f"contact {contact['id']} {place}", *parts])
