"""The loop that joins the sockets, the signals and the clock to the service."""

import logging
import math
import signal
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import zmq

from auvdetect.errors import InputError
from auvdetect.model import Model
from auvdetect.onboard import systemd, wire
from auvdetect.onboard.config import Config
from auvdetect.onboard.journal import Event
from auvdetect.onboard.service import Service
from auvdetect.onboard.sockets import Sockets, has_message
from auvdetect.words import printable

HEALTH_EVERY_S = 1.0
TICK_S = 0.1
# A tick may be this late. At the usual ping rates a swath comes in that time, and one wake-up then serves both.
_TICK_SLACK_S = 0.06
# How long SIGTERM waits for queued swaths to be searched; the rest are recorded as not searched.
DRAIN_S = 3.0
# What holding a message costs beside its bytes.
_MESSAGE_BYTES = 512
_READS_A_TURN = 256
# pyzmq's enums cost a microsecond each time they are used.
_NOBLOCK, _MORE, _POLLIN = int(zmq.NOBLOCK), int(zmq.SNDMORE), int(zmq.POLLIN)
_HANGUP = getattr(signal, "SIGHUP", None)
_TOPICS = {topic: topic.encode() for topic in wire.TOPICS}
log = logging.getLogger(__name__)


class Daemon:
    """`reload` gives the settings and the model to use after SIGHUP, or raises InputError."""

    def __init__(
        self, sockets: Sockets, service: Service, queue_bytes: int, reload: Callable[[], tuple[Config, Model]]
    ) -> None:
        self._sockets, self._service, self._limit, self._reload = sockets, service, queue_bytes, reload
        self._queue: deque[tuple[memoryview | wire.BadMessage, float, int]] = deque()
        self._queued_bytes = 0
        self._subscriptions: set[bytes] = set()
        self._tick_at = self._health_at = self._watchdog_at = 0.0
        self._watchdog_s = systemd.watchdog_interval_s()
        self._stop_by = math.inf
        self.reloading = False
        service.heartbeat = self._heartbeat

    @property
    def stopping(self) -> bool:
        return self._stop_by < math.inf

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT, then flush."""
        wakeup, waker = socket.socketpair()
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
        for number in filter(None, (signal.SIGTERM, signal.SIGINT, _HANGUP)):
            signal.signal(number, self._on_signal)
        try:
            systemd.notify("READY=1")
            self._serve(wakeup)
            systemd.notify("STOPPING=1")
            self._drain()
        finally:
            signal.set_wakeup_fd(-1)
            wakeup.close()
            waker.close()

    def _on_signal(self, number: int, _frame: Any) -> None:
        if number == _HANGUP:
            self.reloading = True
        elif self._stop_by == math.inf:
            self._stop_by = time.monotonic() + DRAIN_S

    def _serve(self, wakeup: socket.socket) -> None:
        sockets = self._sockets
        watched = [(item, _POLLIN) for item in (sockets.swaths, sockets.queries, sockets.events, wakeup.fileno())]
        while not self.stopping:
            if self.reloading:
                self._take_settings()
            if (now := time.monotonic()) >= self._tick_at:
                self._tick(now)
            wait_ms = 0 if self._queue or self._service.has_work else int((self._tick_at + _TICK_SLACK_S - now) * 1000)
            ready = [item for item, _ in zmq.zmq_poll(watched, wait_ms)]
            if sockets.swaths in ready:
                self._receive()
            if self._queue:
                self._handle_next()
            else:
                self._service.work()
            if sockets.queries in ready:
                self._answer()
            if sockets.events in ready:
                self._note_subscription()
            if wakeup.fileno() in ready:
                wakeup.recv(4096)

    def _receive(self) -> None:
        """One message must be waiting."""
        swaths = self._sockets.swaths
        for _ in range(_READS_A_TURN):
            frame = swaths.recv(_NOBLOCK, False)
            message: memoryview | wire.BadMessage = frame.buffer
            size = len(frame)
            while frame.more:
                frame, message, size = swaths.recv(0, False), wire.BadMessage("a message must be one frame"), 0
            self._queue.append((message, time.monotonic(), size + _MESSAGE_BYTES))
            self._queued_bytes += size + _MESSAGE_BYTES
            if self._queued_bytes > self._limit and len(self._queue) > 1:
                # The oldest go, and many at once: a few long gaps leave more searched than many short ones.
                self._shed(down_to=self._limit // 2, keep=1)
            if not has_message(swaths):
                break

    def _shed(self, down_to: int, keep: int) -> None:
        frames: list[Any] = []
        while self._queued_bytes > down_to and len(self._queue) > keep:
            frame, _, size = self._queue.popleft()
            self._queued_bytes -= size
            frames.append(frame)
        if frames:
            self._publish(self._service.shed(frames))

    def _handle_next(self) -> None:
        frame, arrived, size = self._queue.popleft()
        self._queued_bytes -= size
        self._publish(self._service.handle(frame, arrived))

    def _heartbeat(self, events: list[Event]) -> bool:
        """Between the parts of a long swath. Gives whether there is time for the rest."""
        self._publish(events)
        self._show_life(now := time.monotonic())
        return now < self._stop_by

    def _publish(self, events: Iterable[Event]) -> None:
        send = self._sockets.events.send
        for topic, body in events:
            send(_TOPICS[topic], _MORE)
            send(body)

    def _answer(self) -> None:
        try:
            query = self._sockets.queries.recv_multipart(_NOBLOCK)
        except zmq.Again:
            return  # It had no envelope to answer in.
        answer, events = self._service.answer(query)
        self._publish(events)
        self._sockets.queries.send(answer)

    def _note_subscription(self) -> None:
        while has_message(self._sockets.events):
            change = self._sockets.events.recv()
            subscribed, prefix = change[:1] == b"\x01", change[1:]
            # A viewer that takes every topic is not the modem.
            if subscribed and prefix and b"modem".startswith(prefix):
                self._subscriptions.add(prefix)
                self._service.modem_came()
            elif not subscribed and prefix in self._subscriptions:
                self._subscriptions.remove(prefix)
                self._service.modem_left(time.monotonic())
            if subscribed and b"health".startswith(prefix):
                self._health_at = 0.0

    def _tick(self, now: float) -> None:
        self._tick_at = now + TICK_S
        service = self._service
        self._publish(service.settle(now, wait=False))
        # A daemon that was held up has not met silence: the swaths are waiting for it.
        if not self._queue and not has_message(self._sockets.swaths):
            self._sockets.reconnect_if_dropped()
            self._publish(service.release(now))
            self._publish(service.pause_silent(now))
        if self._subscriptions and (message := service.modem_message(now)):
            self._publish([message[0]])
            service.modem_sent(message[1], now)
        self._show_life(now)

    def _show_life(self, now: float) -> None:
        if self._watchdog_s is not None and now >= self._watchdog_at:
            self._watchdog_at = now + self._watchdog_s - TICK_S - _TICK_SLACK_S
            systemd.notify("WATCHDOG=1")
        if now >= self._health_at:
            self._health_at = now + HEALTH_EVERY_S - TICK_S / 2
            self._publish([*self._service.journal.retry(), self._service.health(now, self._queued_bytes)])

    def _take_settings(self) -> None:
        service, self.reloading = self._service, False
        self._tick_at = self._health_at = 0.0
        try:
            config, model = self._reload()
        except InputError as error:
            service.reload_error = printable(str(error))
            log.error("%s; keeping model %s", error, service.model_hash)
            return
        self._publish(service.reload(config, model))
        log.info("now using model %s at threshold %g", service.model_hash, service.threshold)
        if waiting := [key for key, value in vars(config).items() if value != getattr(service.config, key)]:
            log.warning("a restart is needed for the change of %s", ", ".join(waiting))

    def _drain(self) -> None:
        # Each turn takes in what had already reached ZeroMQ, which hands over a few messages at a time.
        while time.monotonic() < self._stop_by and (self._queue or self._sockets.swaths.poll(5)):
            if has_message(self._sockets.swaths):
                self._receive()
            if self._queue:
                self._handle_next()
        self._shed(down_to=0, keep=0)
        self._publish(self._service.finish())
        self._publish([self._service.health(time.monotonic(), 0)])
