"""The bridge to LSTS's DUNE. It takes no part in discovery, so DUNE must be told where it is."""

import socket
import time
from collections.abc import Mapping
from typing import Any

from auvdetect.bridges.feed import LiveSonar, Message
from auvdetect.bridges.links import UdpLink, link_to, parse_address
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles.imc import Imc, target_packet
from auvdetect.formats.logs.vehicles.pings import Item

BACK_SEAT_PORT = 6006


class Bridge(LiveSonar):
    decoder: Imc

    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state, Imc(settings.read_options(), settings.system))
        self._link = link_to(parse_address(settings.one_address(), "the IMC address", BACK_SEAT_PORT))
        self.links, self.publishes = [self._link], not settings.no_contacts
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
        return self.messages_of(items)

    def publish_contact(self, contact: Mapping[str, Any]) -> bool:
        if contact["lat"] is None:
            return True
        place = contact["lat"], contact["lon"], contact.get("depth_m")
        return self._link.write(
            target_packet(f"auvdetect-{contact['id']}", *place, time.time(), self.settings.own_system)
        )

    def seen(self) -> dict[str, str]:
        systems = {"pings from system": self.decoder.sonar_system, "states from system": self.decoder.system}
        return super().seen() | {name: f"{system:#06x}" for name, system in systems.items() if system is not None}
