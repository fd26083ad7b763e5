"""A replay's connection to a daemon: sends messages, times their receipts, and outlasts a restart."""

import gc
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import zmq

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.onboard.sockets import ClientKeys, client, is_there

# A daemon that has bound its sockets may still be compiling, which takes minutes on a small computer.
STARTING_S = 900.0
FIND_S = 3.0
# Repeats are harmless, but a message that kills the daemon must not be sent for ever.
MOST_SENDS = 5
_POLLIN = int(zmq.POLLIN)


class Message(NamedTuple):
    """A frame and what its receipt will say. `stream` is None for one that is damaged on purpose."""

    frame: bytes
    stream: str | None = None
    first_ping: int | None = None
    duration_s: float | None = None

    def answered_by(self, receipt: dict[str, Any]) -> bool:
        if self.stream is None:
            return receipt.get("status") == "rejected"
        return receipt.get("stream") == self.stream and receipt.get("first_ping") == self.first_ping


Answer = tuple[Message, dict[str, Any], float]


class Link:
    """`on_event` is given every event, after any receipt that was awaited has been timed."""

    def __init__(
        self,
        swaths: str,
        events: str,
        keys: ClientKeys | None,
        timeout_s: float,
        on_event: Callable[[str, dict[str, Any]], None],
    ) -> None:
        self._endpoints, self._timeout_s, self._on_event = (swaths, events), timeout_s, on_event
        self._subscribed = False
        self._heard_at = time.monotonic()
        self._unread: list[tuple[bytes, bytes, float]] = []
        self.health: dict[str, Any] = {}
        self.resent = 0
        with ExitStack() as stack:
            context = stack.enter_context(zmq.Context())
            self._events = stack.enter_context(client(context, zmq.SUB, events, keys, rcvhwm=0))
            # The daemon counts a contact as sent once anyone subscribes to `modem`.
            for topic in wire.TOPICS:
                if topic != "modem":
                    self._events.subscribe(topic)
            self._swaths = stack.enter_context(client(context, zmq.XPUB, swaths, keys, sndhwm=0))
            self._watched = [(self._events, _POLLIN), (self._swaths, _POLLIN)]
            self._find(context, keys)
            self._stack = stack.pop_all()

    def _find(self, context: zmq.Context, keys: ClientKeys | None) -> None:
        swaths, events = self._endpoints
        began = time.monotonic()
        while not (self._subscribed and self.health):
            self.idle(0.02)
            waited_s = time.monotonic() - began
            if waited_s < FIND_S or (self._subscribed and self.health):
                continue
            for endpoint, kind in ((events, zmq.SUB), (swaths, zmq.PUB)):
                if not is_there(context, kind, endpoint, keys):
                    hint = "are the keys right?" if keys else "is auvdetectd running?"
                    raise InputError(f"{endpoint}: no daemon answers; {hint}")
            if waited_s > STARTING_S:
                raise InputError(f"{events}: the daemon was not ready within {STARTING_S:g} s")
            self.idle(0.5)

    def idle(self, seconds: float) -> None:
        """Take in events for a while."""
        until = time.monotonic() + seconds
        while True:
            left_s = until - time.monotonic()
            self._poll(min(max(int(left_s * 1000), 0), 1000))
            self._read()
            if left_s < 0.001:
                return

    def exchange(self, messages: Sequence[Message]) -> list[Answer]:
        """Send all of `messages` at once; gives each with its receipt and the milliseconds from send to receipt."""
        # A collection of this process's garbage must not be timed as the daemon's latency.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return self._exchange(messages)
        finally:
            if collecting:
                gc.enable()

    def _exchange(self, messages: Sequence[Message]) -> list[Answer]:
        answers: list[Answer] = []
        self.idle(0)
        for attempt in range(MOST_SENDS):
            self._heard_at = time.monotonic()
            while not self._subscribed:
                self.idle(0.02)
                self._check_alive()
            run, waiting = self.health.get("run"), deque[tuple[Message, float]]()
            for message in messages[len(answers) :]:
                waiting.append((message, time.monotonic()))
                self._swaths.send(message.frame)
            self.resent += len(waiting) if attempt else 0
            give_up_at = time.monotonic() + self._timeout_s
            while waiting and self.health.get("run") == run and time.monotonic() < give_up_at:
                self._poll(200)
                for receipt, at in self._read():
                    if waiting and waiting[0][0].answered_by(receipt):
                        message, sent_at = waiting.popleft()
                        answers.append((message, receipt, (at - sent_at) * 1000))
                        give_up_at = at + self._timeout_s
            if not waiting:
                return answers
            self._check_alive(grace_s=1.5)
        raise InputError(f"{self._endpoints[0]}: a message was sent {MOST_SENDS} times and got no receipt")

    def _check_alive(self, grace_s: float = 0.0) -> None:
        if time.monotonic() - self._heard_at > max(self._timeout_s - grace_s, self._timeout_s / 2):
            raise InputError(f"{self._endpoints[1]}: the daemon stopped answering for {self._timeout_s:g} s")

    def _poll(self, wait_ms: int) -> None:
        """Stamp each waiting event before any time is spent on its content."""
        events = self._events
        for sock, _ in zmq.zmq_poll(self._watched, wait_ms):
            if sock is self._swaths:
                self._subscribed = sock.recv()[:1] == b"\x01"
                continue
            while True:
                frame = events.recv(0, False)
                topic, body = frame.bytes, b""
                while frame.more:
                    frame = events.recv(0, False)
                    body = frame.bytes
                self._unread.append((topic, body, time.monotonic()))
                if topic == b"receipt" or not events.poll(0):
                    break

    def _read(self) -> list[tuple[dict[str, Any], float]]:
        receipts = []
        unread, self._unread = self._unread, []
        for name, packed, at in unread:
            topic = name.decode("ascii", "replace")
            try:
                body = wire.unpack_event(packed)
            except InputError as error:
                raise InputError(f"{self._endpoints[1]}: not the events of a daemon: {error}") from None
            self._heard_at = at
            if topic == "receipt":
                receipts.append((body, at))
            elif topic == "health":
                self.health = body
            self._on_event(topic, body)
        return receipts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
