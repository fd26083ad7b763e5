"""Sending a sonar's pings and its navigation to the daemon, without ever making the sonar wait."""

import logging
import math
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import zmq

from auvdetect.errors import InputError
from auvdetect.navigation.merging import Navigation
from auvdetect.onboard import wire
from auvdetect.onboard.sockets import ClientKeys, client, has_message
from auvdetect.records import Swath

# A receiver that still has no events socket by then gives no receipts, and what is sent to it counts as delivered.
HEALTH_PATIENCE_S = 2.0
# Longer than the daemon can be set to wait for navigation.
RECEIPT_PATIENCE_S = 40.0
# A message that kills the daemon must not be sent for ever.
MOST_SENDS = 5
_MESSAGE_BYTES = 256 * 1024
# Well within the daemon's own queue, so that catching up is never an overload.
_WINDOW_BYTES = 4 * 2**20
_ENTRY_BYTES = 256
_RECENT_NAVIGATION = 512
_REMEMBERED_STREAMS = 256
# While messages flow, receipts are read this often: several at once cost little more than one.
_RECEIPTS_EVERY_S = 0.25
_NOBLOCK, _POLLIN = int(zmq.NOBLOCK), int(zmq.POLLIN)
log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class _Entry:
    """A message, and what its receipt will say: `stream` is None for navigation, which has none."""

    frame: bytes
    ticket: int
    stream: str | None = None
    source: str = ""
    first_ping: int | None = None
    pings: int = 0
    # The first and last messages of a stream show the daemon what was lost between them.
    bounds_stream: bool = False
    # The time of its first ping, if it has no positions of its own.
    awaits: float | None = None
    sends: int = 0

    @property
    def size(self) -> int:
        return len(self.frame) + _ENTRY_BYTES


class Sender:
    """Keeps each message until the daemon's receipt, and sends it again if the daemon restarts.

    No method waits unless it is given a timeout. While the daemon is away, up to `backlog_mib` is kept. Past that the
    oldest pings go, and the daemon records them as not searched. Use it from one thread.
    """

    def __init__(
        self,
        swaths: str = wire.SWATHS,
        events: str = wire.EVENTS,
        *,
        keys: ClientKeys | None = None,
        backlog_mib: float = 32.0,
    ) -> None:
        if not 1 <= backlog_mib <= 4096:
            raise InputError("backlog_mib must be a number from 1 to 4096")
        self._limit, self._endpoints = int(backlog_mib * 2**20), (swaths, events)
        self._unsent: deque[_Entry] = deque()
        self._sent: deque[_Entry] = deque()
        self._recent: deque[_Entry] = deque(maxlen=_RECENT_NAVIGATION)
        self._next_pings: dict[tuple[str, str], int] = {}
        self._tickets = self._sent_bytes = 0
        self._subscribed_at: float | None = None
        self._heard = self._announced = self._shedding = self._trusting = False
        self._answered_at = self._polled_at = 0.0
        self._refusals: Any = None
        self.health: dict[str, Any] = {}
        self.backlog_bytes = self.lost_pings = self.rejected = 0
        with ExitStack() as stack:
            context = stack.enter_context(zmq.Context())
            self._events = stack.enter_context(client(context, zmq.SUB, events, keys, rcvhwm=20_000, tcp_keepalive=1))
            self._events.subscribe("receipt")
            self._events.subscribe("health")
            # With `immediate`, ZeroMQ keeps nothing for a daemon that has gone, which would later arrive out of turn.
            options = {"sndhwm": 128, "xpub_nodrop": 1, "immediate": 1, "tcp_keepalive": 1}
            self._swaths = stack.enter_context(client(context, zmq.XPUB, swaths, keys, **options))
            self._watched = [(self._swaths, _POLLIN), (self._events, _POLLIN)]
            self._stack = stack.pop_all()

    @property
    def connected(self) -> bool:
        """Whether a daemon is there to take messages."""
        return self._subscribed_at is not None and (self._heard or self._trusting)

    def send(self, swath: Swath) -> int:
        """Queue pings, and give a ticket for `is_settled`. Leave a gap in `first_ping` for each that the sonar lost."""
        key = swath.source, swath.stream
        if not (swath.stream and all(len(name) <= wire.MAX_NAME_CHARS for name in key)):
            raise InputError(f"stream must have 1 to {wire.MAX_NAME_CHARS} characters, and source at most as many")
        is_new = self._next_pings.pop(key, None) is None
        self._next_pings[key] = swath.first_ping + swath.pings
        if len(self._next_pings) > _REMEMBERED_STREAMS:
            del self._next_pings[next(iter(self._next_pings))]
        most = min(max(_MESSAGE_BYTES // (2 * swath.samples * int(swath.dtype[1])), 1), wire.MAX_PINGS)
        for start in range(0, swath.pings, most):
            part = swath if swath.pings <= most else swath.part(start, start + most)
            entry = _Entry(wire.encode(part), 0, part.stream, part.source, part.first_ping, part.pings)
            entry.bounds_stream = is_new and not start
            if math.isnan(part.lat.item(-1)) and abs(part.time.item(0)) < 1e11:
                entry.awaits = part.time.item(0)
            self._queue(entry)
        return self._tickets

    def navigation(
        self,
        time: float,
        *,
        lat: float | None = None,
        lon: float | None = None,
        heading_deg: float | None = None,
        altitude_m: float | None = None,
        speed_mps: float | None = None,
        depth_m: float | None = None,
        source: str = "",
    ) -> None:
        """Queue whatever was measured at `time`, on the pings' clock. The daemon interpolates it to the pings."""
        values = (time, lat, lon, heading_deg, altitude_m, speed_mps, depth_m)
        numbers: Any = [None if value is None else float(value) for value in values]
        if not abs(numbers[0]) < 1e11:
            raise InputError("the time of navigation must be a number of seconds")
        self._queue(_Entry(wire.encode(Navigation._make([*numbers, source])), 0))

    def end(self, stream: str, next_ping: int | None = None, *, source: str | None = None) -> int:
        """End a stream, so that its last pings are searched at once. `next_ping` reveals a lost tail."""
        keys = [key for key in self._next_pings if key[1] == stream and source in (None, key[0])]
        for key in keys or [(source or "", stream)]:
            sent_to = self._next_pings.pop(key, None)
            message = wire.End(stream, sent_to if next_ping is None else next_ping, key[0] if keys else source)
            self._queue(_Entry(wire.encode(message), 0, stream, key[0], bounds_stream=True))
        return self._tickets

    def is_settled(self, ticket: int) -> bool:
        """Whether the daemon has answered that message and all before it, but for any that had to be given up."""
        waiting = self._sent or self._unsent
        return not waiting or waiting[0].ticket > ticket

    def poll(self, timeout_s: float = 0.0) -> None:
        """Take in receipts and send what waits. Queueing a message does so too; call this while the sonar is silent."""
        # ZeroMQ gives no sign when a publisher has room again.
        wait_s = min(timeout_s, 0.005) if self._unsent and self.connected else timeout_s
        ready = zmq.zmq_poll(self._watched, max(math.ceil(1000 * wait_s), 0))
        now = self._polled_at = time.monotonic()
        while ready:
            # A change of daemon comes before any event, which may be the new one's.
            if any(sock is self._swaths for sock, _ in ready):
                self._take_subscription(now)
            else:
                self._take(self._events.recv_multipart(), now)
            ready = zmq.zmq_poll(self._watched, 0)
        if self._refusals is not None or not (self.health or self._trusting):
            self._look_for_events(now)
        if self.connected:
            self._transmit(now)

    def drain(self, timeout_s: float) -> bool:
        """Wait until every message is settled. False if the time ran out."""
        deadline = time.monotonic() + timeout_s
        self.poll()
        while not self.is_settled(self._tickets) and (left_s := deadline - time.monotonic()) > 0:
            self.poll(min(left_s, 0.1))
        return self.is_settled(self._tickets)

    def close(self, timeout_s: float = 5.0) -> None:
        """End the open streams, wait up to `timeout_s` for the daemon to have all, and disconnect."""
        if self._swaths.closed:
            return
        for source, stream in list(self._next_pings):
            self.end(stream, source=source)
        if not self.drain(timeout_s) and (pings := sum(entry.pings for entry in (*self._sent, *self._unsent))):
            self.lost_pings += pings
            log.warning("%s: the daemon has not confirmed the last %d pings", self._endpoints[0], pings)
        self._swaths.linger = 1000 if self._trusting else 0
        self._stop_looking()
        self._stack.close()

    def _take_subscription(self, now: float) -> None:
        self._subscribed_at = now if self._swaths.recv()[:1] == b"\x01" else None
        if self._subscribed_at is None:
            log.warning("%s: the daemon has gone; keeping pings for its return", self._endpoints[0])
            self._heard = False
            self._rewind()

    def _look_for_events(self, now: float) -> None:
        """A daemon that is still starting gives no health either, but its events socket is there."""
        unheard = not self.health and self._subscribed_at is not None and now - self._subscribed_at > HEALTH_PATIENCE_S
        if unheard and self._refusals is None:
            self._refusals = self._events.get_monitor_socket(zmq.EVENT_CONNECT_RETRIED)
        if unheard and self._refusals.poll(0):
            log.warning("%s: nothing is there; sending without receipts", self._endpoints[1])
            self._trusting = True
        if self._trusting or not unheard:
            self._stop_looking()

    def _stop_looking(self) -> None:
        if self._refusals is not None:
            self._events.disable_monitor()
            self._refusals.close()
        self._refusals = None

    def _queue(self, entry: _Entry) -> None:
        entry.ticket = self._tickets = self._tickets + 1
        self._unsent.append(entry)
        self.backlog_bytes += entry.size
        now = time.monotonic()
        if self.connected and now < self._polled_at + _RECEIPTS_EVERY_S and not has_message(self._swaths):
            self._transmit(now)
        if self._unsent:
            self.poll()
        if self.backlog_bytes > self._limit:
            self._shed()

    def _shed(self) -> None:
        if not self._shedding:
            log.warning("%s: the backlog is full, so the oldest pings are lost", self._endpoints[0])
        self._shedding, kept, kept_bytes = True, [], 0
        while self.backlog_bytes > self._limit and len(self._unsent) > 1:
            entry = self._unsent.popleft()
            if entry.bounds_stream and kept_bytes + entry.size <= self._limit // 2:
                kept.append(entry)
                kept_bytes += entry.size
            else:
                self.backlog_bytes -= entry.size
                self.lost_pings += entry.pings
        self._unsent.extendleft(reversed(kept))

    def _transmit(self, now: float) -> None:
        window_bytes = min(_WINDOW_BYTES, self._limit // 2)
        # Navigation is never held back by the window, as the swaths in it may be waiting for just that.
        while self._unsent and self._sent_bytes < (self._limit if self._unsent[0].stream is None else window_bytes):
            entry = self._unsent[0]
            try:
                if entry.awaits is not None and not self._announced:
                    self._swaths.send(wire.encode(Navigation(entry.awaits)), _NOBLOCK)
                    self._announced = True
                self._swaths.send(entry.frame, _NOBLOCK)
            except zmq.Again:
                break
            if not self._sent:
                self._answered_at = now
            self._sent.append(self._unsent.popleft())
            self._sent_bytes += entry.size
            self._retire()
        self._shedding &= bool(self._unsent)

    def _retire(self) -> None:
        """Navigation gets no receipt. It is done with once the swaths before it are, but for a restart."""
        while self._sent and (self._trusting or self._sent[0].stream is None):
            if self._sent[0].stream is None:
                self._recent.append(self._sent[0])
            self._forget(self._sent.popleft())

    def _forget(self, entry: _Entry) -> None:
        self._sent_bytes -= entry.size
        self.backlog_bytes -= entry.size

    def _take(self, frames: list[bytes], now: float) -> None:
        try:
            body = wire.unpack_event(frames[-1])
        except InputError:
            return
        if frames[0] == b"receipt":
            self._take_receipt(body, now)
            return
        if self.health and body.get("run") != self.health.get("run"):
            self._rewind()
        elif self._sent and now - self._answered_at > RECEIPT_PATIENCE_S:
            log.warning("%s: no receipts come; are these the events of the same daemon?", self._endpoints[1])
            self._rewind()
        self.health, self._heard, self._trusting = body, True, False

    def _take_receipt(self, receipt: dict[str, Any], now: float) -> None:
        key = receipt.get("stream"), receipt.get("first_ping")
        source = receipt.get("source", "")
        matches = (one for one in self._sent if (one.stream, one.first_ping) == key and one.stream is not None)
        answered = next((one for one in matches if one.source == source or "source" not in receipt), None)
        if answered is None:
            return
        if receipt.get("status") == "rejected":
            self.rejected += 1
            if self.rejected & (self.rejected - 1) == 0:  # At 1, 2, 4, 8: a flood must not fill the log.
                log.warning("the daemon has rejected %d swaths; the last: %s", self.rejected, receipt.get("reason"))
        # Receipts of one source come in order, so this one stands for any before it that were missed.
        others = []
        while (entry := self._sent.popleft()) is not answered:
            if entry.stream is not None and entry.source == answered.source:
                self._forget(entry)
            else:
                others.append(entry)
        self._forget(answered)
        self._sent.extendleft(reversed(others))
        self._answered_at = now
        self._retire()

    def _rewind(self) -> None:
        """A new daemon needs all that was not answered, and the navigation from just before it."""
        if self._sent:
            self._sent[0].sends += 1
            if self._sent[0].sends >= MOST_SENDS:
                self.lost_pings += self._sent[0].pings
                self._forget(self._sent.popleft())
        self.backlog_bytes += sum(entry.size for entry in self._recent)
        self._unsent.extendleft(reversed([*self._recent, *self._sent]))
        self._recent.clear()
        self._sent.clear()
        self._sent_bytes, self._announced = 0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
