"""What a stand-in is given, and the sockets that it sends on."""

import select
import socket
from contextlib import suppress

from auvdetect.bridges.links import Address, parse_address
from auvdetect.errors import InputError
from auvdetect.records import Swath

PATIENCE_S = 30.0


class System:
    """Each method is given one ping with a time and both sides, as 16-bit linear amplitudes from range 0."""

    def wait_for_bridge(self) -> None:
        """Where the system can tell that a bridge is there."""

    def ping(self, ping: Swath) -> None:
        pass

    def navigation(self, ping: Swath) -> None:
        """Only for a ping that has a position."""

    def close(self) -> None:
        pass


class Server:
    """Serves one TCP client at a time, and like a sonar drops what it makes while there is none."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._client: socket.socket | None = None
        try:
            self._listener = socket.create_server(address[1:], family=_family(address))
        except (OSError, TypeError) as error:
            raise InputError(f"{address}: cannot listen: {error}") from None

    def wait(self) -> None:
        if not self._accept(PATIENCE_S):
            raise InputError(f"{self._address}: no bridge connected within {PATIENCE_S:g} s")

    def _accept(self, timeout_s: float) -> bool:
        if select.select([self._listener], [], [], timeout_s)[0]:
            self._drop()
            self._client = self._listener.accept()[0]
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._client.settimeout(PATIENCE_S)
        return self._client is not None

    def send(self, data: bytes) -> None:
        try:
            if self._accept(0) and self._client:
                self._client.sendall(data)
        except OSError:
            self._drop()

    def _drop(self) -> None:
        if self._client:
            # Closing with bytes unread would reset the connection, and lose the last that were sent.
            with suppress(OSError):
                self._client.setblocking(False)
                self._client.recv(1 << 20)
            self._client.close()
        self._client = None

    def close(self) -> None:
        self._drop()
        self._listener.close()


class Datagrams:
    def __init__(self, address: Address) -> None:
        self._address, self._socket = address, socket.socket(_family(address), socket.SOCK_DGRAM)

    def wait(self) -> None:
        pass

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendto(data, self._address[1:])
        except (OSError, TypeError) as error:
            raise InputError(f"{self._address}: cannot send: {error}") from None

    def close(self) -> None:
        self._socket.close()


class Sending(System):
    """A system that sends to the places at which its bridge was told to read."""

    def __init__(self, places: list[str], port: int | None = None, schemes: str = "tcp udp") -> None:
        addresses = [parse_address(place, "the address", port, schemes) for place in places]
        self.outlets = [Server(one) if one.scheme == "tcp" else Datagrams(one) for one in addresses]

    def wait_for_bridge(self) -> None:
        for outlet in self.outlets:
            outlet.wait()

    def close(self) -> None:
        for outlet in self.outlets:
            outlet.close()


def _family(address: Address) -> int:
    return socket.AF_INET6 if ":" in address.host else socket.AF_INET
