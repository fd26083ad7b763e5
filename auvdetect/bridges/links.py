"""Byte streams from sonars and instruments. None ever makes its caller wait, and each comes back by itself."""

import ipaddress
import logging
import os
import re
import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

from auvdetect.errors import InputError

RETRY_S = 0.5
_CONNECT_S = 3.0
_READ_BYTES = 1 << 16
# One link must not keep the loop from the others.
_READS_A_TURN = 64
_KERNEL_BUFFER_BYTES = 4 * 2**20
_MAX_UNWRITTEN_BYTES = 1 << 16
log = logging.getLogger(__name__)


class Address(NamedTuple):
    """For a serial line, `host` is the device and `port` the baud rate."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}:{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def parse_address(text: str, name: str, port: int | None = None, schemes: str = "tcp udp") -> Address:
    """`[tcp:]HOST[:PORT]` connects, `udp:[HOST:]PORT` listens, on loopback without a host, and `serial:DEVICE:BAUD`."""
    scheme, rest = re.fullmatch(r"(?s)(?:(tcp|udp|serial):(?://)?)?(.*)", text).groups("tcp")  # type: ignore[union-attr]
    if scheme == "udp" and rest.isdecimal():
        rest = f"127.0.0.1:{rest}"
    host = r"(/[ -~]+?)" if scheme == "serial" else r"(?:([\w.-]{1,253})|\[([\w:.%]+)\])"
    match = re.fullmatch(host + r"(?::(\d{1,7}))?", rest, re.ASCII)
    if match and scheme in schemes.split():
        *hosts, given = match.groups()
        address = Address(scheme, next(filter(None, hosts)), int(given or (4800 if scheme == "serial" else port or 0)))
        if _is_multicast(address.host):
            raise InputError(f"{name}: {text} is a multicast address, which is not supported")
        if scheme == "serial" or (0 < address.port < 65_536 and not address.host.isdecimal()):
            return address
    forms = {
        "tcp": "HOST[:PORT]" if port else "tcp:HOST:PORT",
        "udp": "udp:[HOST:]PORT",
        "serial": "serial:DEVICE:BAUD",
    }
    raise InputError(f"{name} must be {' or '.join(forms[one] for one in schemes.split())}, not {text[:200]!r}")


def _is_multicast(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_multicast
    except ValueError:
        return False


class Link:
    """`read` gives (bytes, last), where `last` ends a datagram or a connection. `trouble` is why it is not open."""

    def __init__(self, address: Address) -> None:
        self.address, self.trouble, self.opened = address, "", 0
        self.received = 0
        self._retry_at = 0.0

    def fileno(self) -> int | None:
        raise NotImplementedError

    def read(self) -> list[tuple[bytes, bool]]:
        chunks: list[tuple[bytes, bool]] = []
        try:
            if self.fileno() is None and not (time.monotonic() >= self._retry_at and self._open()):
                return chunks
            for _ in range(_READS_A_TURN):
                chunks.append(self._receive())
                self.received += len(chunks[-1][0])
        except BlockingIOError:
            pass
        except OSError as error:
            chunks += [] if self.fileno() is None else [(b"", True)]
            self.close()
            self._retry_at, trouble = time.monotonic() + RETRY_S, str(error.strerror or error).lower()
            if trouble != self.trouble:
                log.warning("%s: %s; trying again", self.address, trouble)
            self.trouble = trouble
        return chunks

    def write(self, data: bytes) -> bool:
        """Whether the bytes were taken."""
        return False

    def close(self) -> None:
        raise NotImplementedError

    def _open(self) -> bool:
        raise NotImplementedError

    def _receive(self) -> tuple[bytes, bool]:
        raise NotImplementedError

    def _now_open(self) -> bool:
        log.info("%s: open", self.address)
        self.trouble, self.opened = "", self.opened + 1
        return True


class _SocketLink(Link):
    _socket: socket.socket | None = None

    def fileno(self) -> int | None:
        return self._socket.fileno() if self._socket else None

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _adopt(self, sock: socket.socket) -> bool:
        sock.setblocking(False)
        self._socket = sock
        return self._now_open()


class TcpLink(_SocketLink):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._attempt: SimpleQueue[socket.socket | OSError] | None = None
        self._unwritten = b""

    def _open(self) -> bool:
        if self._attempt is None:
            # Looking up a name can block for seconds.
            self._attempt = SimpleQueue()
            threading.Thread(target=self._connect, args=(self._attempt,), daemon=True).start()
        if self._attempt.empty():
            return False
        outcome, self._attempt, self._unwritten = self._attempt.get(), None, b""
        if isinstance(outcome, OSError):
            raise outcome
        return self._adopt(outcome)

    def _connect(self, outcomes: "SimpleQueue[socket.socket | OSError]") -> None:
        try:
            sock = socket.create_connection((self.address.host, self.address.port), _CONNECT_S)
            if sock.getsockname() == sock.getpeername():  # With no server on a local port, TCP may connect to itself.
                sock.close()
                raise OSError("connection refused")
            # A sonar that loses power says no goodbye.
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in (("TCP_KEEPIDLE", 2), ("TCP_KEEPINTVL", 1), ("TCP_KEEPCNT", 3), ("TCP_NODELAY", 1)):
                if hasattr(socket, option):
                    sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            outcomes.put(sock)
        except (OSError, UnicodeError) as error:
            outcomes.put(error if isinstance(error, OSError) else OSError("not a host name"))

    def _receive(self) -> tuple[bytes, bool]:
        assert self._socket
        self._push()
        if not (data := self._socket.recv(_READ_BYTES)):
            raise OSError("closed by the other end")
        return data, False

    def write(self, data: bytes) -> bool:
        if self._socket is None or len(self._unwritten) > _MAX_UNWRITTEN_BYTES:
            return False
        self._unwritten += data
        self._push()
        return True

    def _push(self) -> None:
        if self._socket and self._unwritten:
            with suppress(OSError):  # Reading finds out what is wrong.
                self._unwritten = self._unwritten[self._socket.send(self._unwritten) :]


class UdpLink(_SocketLink):
    """Listens. `senders` are those of the datagrams last read, and `write` goes to `peer`."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.senders: list[tuple[str, int]] = []
        self.peer: tuple[str, int] | None = None

    def read(self) -> list[tuple[bytes, bool]]:
        self.senders = []
        return super().read()

    def _open(self) -> bool:
        sock = socket.socket(socket.AF_INET6 if ":" in self.address.host else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            with suppress(OSError):
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _KERNEL_BUFFER_BYTES)
            sock.bind((self.address.host, self.address.port))
        except (OSError, TypeError) as error:  # The second is for a name that cannot be one.
            sock.close()
            raise OSError(getattr(error, "strerror", None) or "not a host name") from None
        return self._adopt(sock)

    def _receive(self) -> tuple[bytes, bool]:
        assert self._socket
        data, sender = self._socket.recvfrom(_READ_BYTES)
        self.senders.append(sender)
        return data, True

    def write(self, data: bytes, port: int | None = None) -> bool:
        """With `port`, to that port of the peer's computer."""
        with suppress(OSError):
            peer = self.peer and (self.peer[0], port or self.peer[1], *self.peer[2:])
            return bool(self._socket and peer and self._socket.sendto(data, peer))
        return False


class SerialLink(Link):
    """Eight bits and no parity. Nothing is written to it, though pyserial opens it for writing too."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        if os.name != "posix":
            raise InputError(f"{address}: serial lines are not supported on this system")
        import serial

        if address.port not in serial.Serial.BAUDRATES:
            raise InputError(f"{address}: {address.port} is not a baud rate")
        # Given its device later, so that it is not opened yet.
        self._line = serial.Serial(baudrate=address.port, timeout=0)
        self._line.port = address.host

    def fileno(self) -> int | None:
        return self._line.fileno() if self._line.is_open else None

    def _open(self) -> bool:
        import termios

        try:
            self._line.open()
        except termios.error:  # pyserial lets this through, and it is no OSError.
            raise OSError("not a serial line") from None
        return self._now_open()

    def _receive(self) -> tuple[bytes, bool]:
        if not (data := self._line.read(_READ_BYTES)):
            raise BlockingIOError
        return data, False

    def close(self) -> None:
        self._line.close()


def link_to(address: Address) -> Link:
    return {"tcp": TcpLink, "udp": UdpLink, "serial": SerialLink}[address.scheme](address)
