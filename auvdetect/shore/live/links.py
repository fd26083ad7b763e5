"""Following a daemon and its pilot. Only reading queries are sent, and the `modem` topic is never subscribed to."""

import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import zmq

from auvdetect.errors import InputError, InputWarning
from auvdetect.onboard import listener, wire
from auvdetect.onboard.sockets import ClientKeys, client, is_local
from auvdetect.pilot.messages import STATES
from auvdetect.shore.live.daemon_view import DaemonView

_TICK_MS = 200


def usual_states(events: str) -> str:
    """The pilot's usual port, on the daemon's computer."""
    if not events.startswith("tcp://"):
        return STATES
    return f"{events.rpartition(':')[0]}:{STATES.rpartition(':')[2]}"


@dataclass(frozen=True)
class DaemonLinks:
    view: DaemonView
    events: str
    queries: str
    states: str
    keys: ClientKeys | None = None

    def check(self) -> None:
        """Raises `InputError` for an endpoint or a key that can never work."""
        with zmq.Context() as context:
            for kind, endpoint in ((zmq.SUB, self.events), (zmq.REQ, self.queries), (zmq.SUB, self.states)):
                client(context, kind, endpoint, self.keys).close()

    def follow_daemon(self, stopping: threading.Event) -> None:
        """The current mission from its first record. What a break kept back is asked for until it comes."""
        cursor = None
        while not stopping.is_set():
            try:
                with closing(_bodies(self.events, self.keys, (*wire.RECORD_TOPICS, "health"), stopping)) as bodies:
                    for body in bodies:
                        cursor = cursor or self._cursor_before_mission()
                        for event in cursor.follow(body):
                            _hand_to(self.view.hear, event)
            except InputError as error:
                self.view.link_fault = f"Records are missing, and are being asked for again: {error}"
                stopping.wait(1.0)

    def _cursor_before_mission(self) -> listener.Cursor:
        mission = listener.ask(self.queries, "missions", keys=self.keys)["missions"][-1]
        first_seq = mission["first_seq"] or mission["last_seq"] + 1
        return listener.Cursor(self.queries, first_seq - 1, self.keys, may_miss=False)

    def follow_pilot(self, stopping: threading.Event) -> None:
        # The pilot uses the daemon's keys only on an address that other computers can reach.
        for state in _bodies(self.states, None if is_local(self.states) else self.keys, ["state"], stopping):
            _hand_to(self.view.hear_pilot, state)


def _hand_to(hear: Callable[[dict[str, Any], float], None], body: dict[str, Any]) -> None:
    try:
        hear(body, time.time())
    except (KeyError, TypeError, ValueError) as error:
        warnings.warn(f"passed over a {body.get('type')} that lacks its usual form: {error!r}", InputWarning, 2)


def _bodies(
    endpoint: str, keys: ClientKeys | None, topics: Iterable[str], stopping: threading.Event
) -> Generator[dict[str, Any], None, None]:
    with zmq.Context() as context, client(context, zmq.SUB, endpoint, keys) as sock:
        for topic in topics:
            sock.subscribe(topic)
        while not stopping.is_set():
            if not sock.poll(_TICK_MS):
                continue
            try:
                body = wire.unpack_event(sock.recv_multipart()[-1])
            except InputError as error:
                warnings.warn(f"{endpoint}: passed over an event: {error}", InputWarning, 2)
            else:
                yield body
