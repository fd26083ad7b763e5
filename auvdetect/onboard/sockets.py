"""Opening ZeroMQ sockets safely: who may reach them, CURVE keys, and the traps of ipc paths."""

import ipaddress
import os
import socket
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.onboard import portable, wire
from auvdetect.onboard.config import SOCKETS, Config
from auvdetect.settings import check_endpoint

# Keep-alives find a peer that lost power, which a socket that only receives would wait on for ever.
_USUAL = {"linger": 0, "tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 2, "tcp_keepalive_cnt": 5}
# pyzmq's enums cost a microsecond each time they are used.
_POLLIN = int(zmq.POLLIN)


class ClientKeys(NamedTuple):
    """The key files of a client: the daemon's public one, and the client's own secret one."""

    server_key_file: PathLike
    secret_key_file: PathLike


def is_local(endpoint: str) -> bool:
    """Whether only this computer can reach `endpoint`. No name is looked up."""
    if endpoint.startswith("ipc://"):
        return True
    host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_exposure(config: Config) -> None:
    """Refuse a socket that other computers could use without a key."""
    for name in SOCKETS:
        endpoint = getattr(config, name)
        if not (
            is_local(endpoint) or config.allow_unencrypted or (config.secret_key_file and name in config.encrypted)
        ):
            raise InputError(
                f"{name} = {endpoint} is not a loopback address: encrypt it with CURVE keys (secret_key_file and "
                "client_keys), or set allow_unencrypted = true in the config file"
            )


def reach(config: Config, name: str, key_files: Sequence[str] | None = None) -> tuple[str, ClientKeys | None]:
    """Where a program aboard connects to one of the daemon's sockets, and with which keys: by default the daemon's."""
    endpoint = getattr(config, name)
    for everywhere, here in (("*", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]")):
        endpoint = endpoint.replace(f"tcp://{everywhere}:", f"tcp://{here}:")
    if key_files:
        return endpoint, ClientKeys(*key_files)
    if config.secret_key_file and name in config.encrypted:
        return endpoint, ClientKeys(config.secret_key_file, config.secret_key_file)
    return endpoint, None


def make_keys(name: PathLike) -> str:
    """Write NAME.key and NAME.key_secret, in ZeroMQ's certificate format, and give the public key."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    text = f'metadata\ncurve\n    public-key = "{public}"\n'
    files = {f"{name}.key_secret": (f'{text}    secret-key = "{secret}"\n', 0o600), f"{name}.key": (text, 0o644)}
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path}: already exists; a key is never overwritten")
    for path, (content, mode) in files.items():
        try:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as stream:
                stream.write(content)
        except OSError as error:
            raise InputError(f"{path}: cannot write: {error.strerror}") from None
    return public


def read_key(path: PathLike, *, secret: bool) -> bytes:
    """The public or the secret key of a ZeroMQ certificate."""
    from zmq.auth import load_certificate  # It loads asyncio, which a daemon without keys can spare.

    kind = "secret" if secret else "public"
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        raise InputError(f"{path}: cannot read the {kind} key: no such file, or permission denied")
    with suppress(ValueError, KeyError, IndexError, OSError):
        key = load_certificate(os.fspath(path))[secret]
        if key and len(key) == 40 and z85.encode(z85.decode(key)) == key:
            return key
    raise InputError(f"{path}: holds no CURVE {kind} key")


def _numeric(endpoint: str) -> str:
    return endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")


def _attach(sock: zmq.Socket, endpoint: str, *, bind: bool) -> None:
    sock.ipv6 = endpoint.startswith("tcp://[")
    try:
        (sock.bind if bind else sock.connect)(_numeric(endpoint))
    except zmq.ZMQError as error:
        cause = "the path is too long" if "longer than" in str(error) else os.strerror(error.errno or 0).lower()
        raise InputError(f"{endpoint}: cannot {'bind' if bind else 'connect'}: {cause}") from None


def _connect(sock: zmq.Socket, endpoint: str, keys: ClientKeys | None) -> None:
    if keys is not None:
        sock.curve_serverkey = read_key(keys.server_key_file, secret=False)
        sock.curve_secretkey = secret = read_key(keys.secret_key_file, secret=True)
        sock.curve_publickey = zmq.curve_public(secret)
    _attach(sock, check_endpoint(endpoint, "an endpoint"), bind=False)


def client(context: zmq.Context, kind: int, endpoint: str, keys: ClientKeys | None = None, **options: Any) -> Any:
    """A socket connected to a daemon. `options` are set before it connects."""
    sock = context.socket(kind)
    try:
        for option, value in (_USUAL | options).items():
            setattr(sock, option, value)
        _connect(sock, endpoint, keys)
    except InputError:
        sock.close()
        raise
    return sock


def has_message(sock: zmq.Socket) -> bool:
    """Whether `recv` would give one at once. This is several times quicker than the socket's own `poll`."""
    return bool(zmq.zmq_poll([(sock, _POLLIN)], 0))


def is_there(context: zmq.Context, kind: int, endpoint: str, keys: ClientKeys | None = None) -> bool:
    """Whether `endpoint` accepts a socket of this kind and keys. It does even while its daemon is still compiling."""
    with context.socket(kind) as sock, sock.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor:
        sock.linger = 0
        try:
            _connect(sock, endpoint, keys)
            return bool(monitor.poll(1500))
        finally:
            sock.disable_monitor()


class _Guests(NamedTuple):
    keys: tuple[str, ...]

    def callback(self, domain: str, key: bytes) -> bool:
        return key.decode() in self.keys


class Server:
    """Opens sockets under the keys of the daemon's settings, and closes them all on leaving a `with` block."""

    def __init__(self, config: Config) -> None:
        self._secret = read_key(config.secret_key_file, secret=True) if config.secret_key_file else None
        self._stack = ExitStack()
        self._context = self._stack.enter_context(zmq.Context())
        if self._secret:
            # Whoever holds the daemon's own secret key, as the tools aboard do, is no stranger.
            self._admit((*config.client_keys, zmq.curve_public(self._secret).decode()))

    def _admit(self, keys: tuple[str, ...]) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        authenticator = ThreadAuthenticator(self._context)
        authenticator.start()
        self._stack.callback(authenticator.stop)
        authenticator.configure_curve_callback(credentials_provider=_Guests(keys))

    def open(self, kind: int, endpoint: str, *, encrypted: bool, bind: bool = True, **options: Any) -> Any:
        """A socket of this kind. It is `encrypted` only if the settings have keys."""
        if bind and endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@"):
            self._claim(Path(os.fsdecode(endpoint.removeprefix("ipc://").encode())))
        sock = self._stack.enter_context(self._context.socket(kind))
        for option, value in (_USUAL | options).items():
            setattr(sock, option, value)
        if self._secret and encrypted:
            sock.curve_secretkey, sock.curve_server = self._secret, True
        _attach(sock, endpoint, bind=bind)
        return sock

    def _claim(self, path: Path) -> None:
        """ZeroMQ binds to an ipc path by deleting whatever is there, a file or a socket in use."""
        try:
            if os.path.lexists(path) and not stat.S_ISSOCK(path.lstat().st_mode):
                raise InputError(f"ipc://{path}: cannot bind: a file that is not a socket has this name")
            lock = os.open(f"{path}.lock", os.O_RDONLY | os.O_CREAT, 0o644)
            self._stack.callback(os.close, lock)
            portable.lock(lock)
            if not hasattr(socket, "AF_UNIX"):
                return
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(1)
                if probe.connect_ex(str(path)) == 0:
                    raise BlockingIOError
        except BlockingIOError:
            raise InputError(f"ipc://{path}: cannot bind: address already in use") from None
        except OSError as error:
            raise InputError(f"ipc://{path}: cannot bind: {str(error.strerror or error).lower()}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class Sockets(Server):
    """The daemon's three sockets."""

    def __init__(self, config: Config) -> None:
        check_exposure(config)
        super().__init__(config)
        self._config = config
        with self._stack:
            # Few messages wait in ZeroMQ, which counts no bytes. The size limit is above the wire's, so that a message
            # somewhat over it earns a receipt and not a dropped connection.
            self.swaths = self._open("swaths", zmq.SUB, rcvhwm=8, maxmsgsize=2 * wire.MAX_MESSAGE_BYTES, subscribe=b"")
            # To a subscriber XPUB is PUB. It lets the daemon greet a newcomer, and hold modem messages for the modem.
            # Keep-alives stop while data waits to be acknowledged, so a dead link needs a limit on retransmission.
            # ZeroMQ's own heartbeats would do, but they abort a subscriber whose queue is full when the link closes.
            options = {"maxmsgsize": 1024, "xpub_verbose": 1, "tcp_maxrt": int(config.link_timeout_s * 1000)}
            self.events = self._open("events", zmq.XPUB, sndhwm=20_000, linger=1000, **options)
            self.queries = self._open("queries", zmq.REP, rcvhwm=8, sndhwm=8, maxmsgsize=2**20)
            self._drops = None
            if config.connect_swaths:
                watched = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
                self._drops = self._stack.enter_context(self.swaths.get_monitor_socket(watched))
                self._stack.callback(self.swaths.disable_monitor)
            self._stack = self._stack.pop_all()

    def _open(self, name: str, kind: int, **options: Any) -> Any:
        bind = not (name == "swaths" and self._config.connect_swaths)
        return self.open(
            kind, getattr(self._config, name), encrypted=name in self._config.encrypted, bind=bind, **options
        )

    def reconnect_if_dropped(self) -> None:
        """A connecting socket that dropped its peer for an oversized frame never calls it again unless told to."""
        dropped = False
        while self._drops is not None and self._drops.poll(0):
            dropped = recv_monitor_message(self._drops)["event"] == zmq.EVENT_DISCONNECTED
        if dropped:
            with suppress(zmq.ZMQError):
                self.swaths.disconnect(_numeric(self._config.swaths))
            _attach(self.swaths, self._config.swaths, bind=False)
