"""Pacing a rehearsal, and publishing it as a daemon and a pilot would. No follower can change the dive."""

import math
import time
from contextlib import ExitStack
from typing import Any, Self

import zmq

from auvdetect.errors import InputError
from auvdetect.onboard import wire
from auvdetect.onboard.config import Config
from auvdetect.onboard.journal import Event
from auvdetect.onboard.queries import decode_query
from auvdetect.onboard.sockets import Server, is_local
from auvdetect.settings import flag_of, settings_of
from auvdetect.shore.rehearsal.dive import Dive
from auvdetect.shore.rehearsal.options import Endpoints

READING_QUERIES = ("since", "missions")
STATE_EVERY_S = 0.2
# The last events and state are served this long after the dive, for followers that lag.
LINGER_S = 1.5
_TICK_S = 0.25


class Broadcast:
    """`rate` is a multiple of real time, or infinite. With no `endpoints` it only paces."""

    def __init__(self, rate: float = math.inf, endpoints: Endpoints | None = None) -> None:
        self._rate, self._is_public = rate, endpoints is not None
        self._began: float | None = None
        self._state_at = 0.0
        with ExitStack() as stack:
            if endpoints is not None:
                _check(endpoints)
                server = stack.enter_context(Server(Config()))
                self._events = server.open(zmq.PUB, endpoints.events, encrypted=False, sndhwm=20_000, linger=1000)
                self._queries = server.open(zmq.REP, endpoints.queries, encrypted=False, maxmsgsize=2**20)
                self._states = server.open(zmq.PUB, endpoints.states, encrypted=False, sndhwm=4, linger=1000)
            self._stack = stack.pop_all()

    def publish(self, events: list[Event]) -> None:
        for topic, body in events if self._is_public else ():
            self._events.send_multipart([topic.encode(), body])

    def keep_pace(self, dive: Dive) -> None:
        """Serve the followers until the dive's next step is due."""
        if self._began is None:
            self._began = time.monotonic()
        self._serve_until(self._began + dive.vehicle.seconds / self._rate, dive)

    def linger(self, dive: Dive) -> None:
        if self._is_public:
            self._serve_until(time.monotonic() + LINGER_S, dive)

    def _serve_until(self, deadline: float, dive: Dive) -> None:
        if not self._is_public:
            time.sleep(max(deadline - time.monotonic(), 0))
            return
        while True:
            if time.monotonic() >= self._state_at:
                self._state_at = time.monotonic() + STATE_EVERY_S
                self._states.send_multipart([b"state", wire.pack("state", dive.state())])
                self.publish([dive.service.health(time.monotonic(), 0)])
            if self._queries.poll(1000 * min(max(deadline - time.monotonic(), 0), _TICK_S)):
                self._answer(dive)
            if time.monotonic() >= deadline:
                return

    def _answer(self, dive: Dive) -> None:
        try:
            query = self._queries.recv_multipart(zmq.NOBLOCK)
        except zmq.Again:
            return  # It had no envelope to answer in.
        try:
            if (kind := decode_query(query)[0]) not in READING_QUERIES:
                raise InputError(f"a rehearsal does not take {kind}")
            answer, _ = dive.service.answer(query)
        except InputError as error:
            answer = wire.pack("error", {"error": str(error)})
        self._queries.send(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._stack.close()


def _check(endpoints: Endpoints) -> None:
    for name, setting in settings_of(Endpoints).items():
        if not is_local(endpoint := setting.check(getattr(endpoints, name), flag_of(name))):
            raise InputError(f"{flag_of(name)} {endpoint} is not a loopback address, and a rehearsal has no keys")
