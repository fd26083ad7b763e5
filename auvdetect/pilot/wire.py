"""A vehicle that speaks our own wire: it subscribes to routes, and publishes its reports."""

import logging
import math
import time
from abc import ABC, abstractmethod

import zmq

from auvdetect.errors import InputError
from auvdetect.onboard.sockets import has_message
from auvdetect.pilot import messages
from auvdetect.pilot.vehicle import Order, Report

# The latest order is repeated this often, for a subscriber that missed it. That is also the pilot's sign of life.
REPEAT_S = 1.0
CHECK_S = 5.0
_COMPLAIN_EVERY_S = 10.0
log = logging.getLogger(__name__)


class ReportingVehicle(ABC):
    """A `Vehicle` that takes these orders and sends these reports, whatever carries them."""

    # For the findings of `check`.
    routes_name, reports_name = "the routes", "the vehicle"

    def __init__(self) -> None:
        self._report: Report | None = None
        self._order: Order | None = None
        self._clock_offset_s: float | None = None
        self._set_to = -math.inf
        self._repeat_at = self._complain_at = 0.0
        self._refusal: str | None = None

    def now(self) -> float | None:
        return None if self._clock_offset_s is None else time.monotonic() + self._clock_offset_s

    def poll(self) -> Report | None:
        if self._order is not None and time.monotonic() >= self._repeat_at:
            self.send(self._order)
        # A takeover is given out even if the next report undoes it.
        was_handed_over = self._report is not None and self._report.handed_over
        while self._take_next():
            if was_handed_over and self._report is not None and not self._report.handed_over:
                break
        return self._report

    def _take_next(self) -> bool:
        """Gives whether a message was waiting."""
        try:
            if (report := self._next_report()) is None:
                return False
        except InputError as error:
            self._refusal = f"a report from the vehicle was refused: {error}"
            if time.monotonic() >= self._complain_at:
                self._complain_at = time.monotonic() + _COMPLAIN_EVERY_S
                log.warning("%s", self._refusal)
            return True
        # The clock is set by each new position, and runs on by itself when they stop. Under way it is not set back, as
        # that would lengthen the time allowed.
        is_under_way = self._order is not None and bool(self._order.waypoints)
        if report.time > self._set_to or (report.time < self._set_to and not is_under_way):
            self._set_to, self._clock_offset_s = report.time, report.time - time.monotonic()
        self._report = report
        return True

    def send(self, order: Order) -> None:
        self._order, self._repeat_at = order, time.monotonic() + REPEAT_S
        self._publish(order)

    def check(self) -> list[str]:
        until = time.monotonic() + CHECK_S
        while time.monotonic() < until and not (self.poll() and self._is_subscribed_to()):
            time.sleep(0.05)
        faults = []
        if self._report is None:
            faults.append(self._refusal or f"no report came from {self.reports_name} within {CHECK_S:g} s")
        if not self._is_subscribed_to():
            faults.append(f"nothing subscribed to {self.routes_name} within {CHECK_S:g} s")
        return faults

    @abstractmethod
    def _publish(self, order: Order) -> None: ...

    @abstractmethod
    def _is_subscribed_to(self) -> bool: ...

    @abstractmethod
    def _next_report(self) -> Report | None:
        """The oldest that is waiting, or None. Raises `InputError` for a message that is no report."""


class WireVehicle(ReportingVehicle):
    """`routes` is an XPUB socket, and `reports` a SUB socket that takes everything. Whoever opened them closes them."""

    def __init__(self, routes: zmq.Socket, reports: zmq.Socket) -> None:
        super().__init__()
        self._routes, self._reports = routes, reports
        self._has_subscriber = False

    def poll(self) -> Report | None:
        while has_message(self._routes):
            self._has_subscriber = self._routes.recv()[:1] == b"\x01"
            self._repeat_at = 0.0
        return super().poll()

    def close(self) -> None:
        """The sockets are not its own."""

    def _publish(self, order: Order) -> None:
        self._routes.send_multipart([b"route", messages.encode_order(order)])

    def _is_subscribed_to(self) -> bool:
        return self._has_subscriber

    def _next_report(self) -> Report | None:
        return messages.decode_report(self._reports.recv_multipart()[-1]) if has_message(self._reports) else None
