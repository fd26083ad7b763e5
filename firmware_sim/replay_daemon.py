"""A daemon process on private endpoints, for demonstrations, tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.onboard.sockets import ClientKeys, client


class DaemonProcess:
    """An `auvdetectd` that can be stopped, killed and started again on the same endpoints and state."""

    def __init__(
        self,
        command: Sequence[str],
        scratch: Path,
        endpoints: Sequence[str],
        state_dir: Path,
        env: Mapping[str, str],
        keys: ClientKeys | None,
        patience_s: float,
    ) -> None:
        self.swaths, self.events, self.queries = endpoints
        self.state_dir, self.journal = state_dir, state_dir / "journal.auvj"
        self.ready_s = 0.0
        self._command = [*command, f"--swaths={self.swaths}", f"--events={self.events}", f"--queries={self.queries}"]
        self._command.append(f"--state-dir={state_dir}")
        self._log, self._env, self._keys, self._patience_s = scratch / "log", env, keys, patience_s
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def log(self) -> str:
        """What it has written to standard error, over all its starts."""
        return self._log.read_text(errors="replace")

    def start(self) -> None:
        """Start it and wait for its first `health`; `ready_s` is how long that took."""
        began = time.monotonic()
        with open(self._log, "ab") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env
            )
        with zmq.Context() as context, client(context, zmq.SUB, self.events, self._keys, subscribe=b"health") as sock:
            while not sock.poll(50):
                if not self.running:
                    cause = (self.log().strip().splitlines() or [f"exit status {self._process.returncode}"])[-1]
                    raise InputError(f"the daemon did not start: {cause.removeprefix('error: ')}")
                if time.monotonic() - began > self._patience_s:
                    self.kill()
                    raise InputError(f"the daemon was not ready within {self._patience_s:g} s")
        self.ready_s = time.monotonic() - began

    def stop(self, number: int = signal.SIGTERM) -> int | None:
        """Signal it, wait for it to end, and give its exit status."""
        if self._process is None:
            return None
        self._process.send_signal(number)
        try:
            return self._process.wait(60)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int | None:
        if self._process is None:
            return None
        self._process.kill()
        return self._process.wait()


def free_ports(count: int) -> list[int]:
    """TCP ports of this computer that nothing uses just now."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _private_endpoints(folder: str) -> list[str]:
    if hasattr(socket, "AF_UNIX"):
        return [f"ipc://{folder}/{name}" for name in ("swaths", "events", "queries")]
    return [f"tcp://127.0.0.1:{port}" for port in free_ports(3)]


@contextmanager
def running_daemon(
    *,
    model: PathLike | None = None,
    threshold: float | None = None,
    state_dir: PathLike | None = None,
    config: PathLike | None = None,
    endpoints: Sequence[str] | None = None,
    prefix: Sequence[str] = (),
    python: PathLike = sys.executable,
    env: Mapping[str, str] | None = None,
    keys: ClientKeys | None = None,
    ready_s: float = 600.0,
) -> Iterator[DaemonProcess]:
    """Run a daemon for the length of a `with` block. `prefix` goes before `python`, and `env` adds to the environment.

    Without `state_dir`, its journal ends with the block. `endpoints` are for swaths, events and queries.
    """
    command = [*prefix, os.fspath(python), "-m", "auvdetect.onboard.main"]
    options = {"model": model, "threshold": threshold, "config": config}
    command += [f"--{name}={value}" for name, value in options.items() if value is not None]
    # The path of a unix socket may have about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="auvd-", dir="/tmp" if len(tempfile.gettempdir()) > 60 else None) as folder:
        state = Path(state_dir or Path(folder, "state"))
        endpoints = endpoints or _private_endpoints(folder)
        daemon = DaemonProcess(command, Path(folder), endpoints, state, {**os.environ, **(env or {})}, keys, ready_s)
        try:
            daemon.start()
            yield daemon
        finally:
            daemon.stop()
