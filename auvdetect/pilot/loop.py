"""The loop that joins a flight to the daemon, the vehicle and the clock.

A replan may take seconds, and a helm that hears nothing for that long takes control back. So the flight is stepped in a
thread of its own, while this loop keeps up the link. It stops doing so if a step hangs. Whatever error ends the
loop, the vehicle is handed back first.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from auvdetect.errors import InputError
from auvdetect.onboard import listener, wire
from auvdetect.onboard.sockets import ClientKeys
from auvdetect.pilot.briefing import Briefer, briefing_of
from auvdetect.pilot.flight import Flight
from auvdetect.pilot.logbook import LogbookInUse, dive_under_way
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Order, Report, Vehicle

# The time between steps on the vehicle's clock, and the least on this computer's, for a simulator whose clock is fast.
TICK_S, SHORTEST_TICK_S = 0.25, 0.05
STATE_EVERY_S = 1.0
HUNG_S = 120.0
# After an error, the step under way may take this long to end, and so may the vehicle to take control back.
FAREWELL_S = 3.0
# The journal is read ahead of the flight by at most this many events.
MAX_WAITING_EVENTS = 20_000
log = logging.getLogger(__name__)

Event = dict[str, Any]


@dataclass(frozen=True)
class DaemonLink:
    """Where the daemon's two sockets are, each with its keys."""

    events: tuple[str, ClientKeys | None]
    queries: tuple[str, ClientKeys | None]

    def current_mission(self) -> tuple[str, dict[str, Any]]:
        """The journal's id, and the listing of its current mission. Raises `NoAnswer` if no daemon is there."""
        journal, missions = self.missions()
        return journal, missions[-1]

    def missions(self) -> tuple[str, list[dict[str, Any]]]:
        answer = listener.ask(self.queries[0], "missions", keys=self.queries[1])
        return answer["journal"], answer["missions"]

    def follow(self, since: int) -> Iterator[Event]:
        """The stored records above `since`, and then what happens. The first `health` comes only after those."""
        cursor = listener.Cursor(self.queries[0], since, self.queries[1])
        return listener.follow(*self.events, cursor, (*wire.RECORD_TOPICS, "health"))


class Loop:
    """Flies one dive for each mission of the daemon's. `publish` takes each encoded `state` message."""

    def __init__(
        self, task: Task, state_folder: Path, daemon: DaemonLink, vehicle: Vehicle, publish: Callable[[bytes], None]
    ) -> None:
        self._task, self._state_folder, self._daemon = task, state_folder, daemon
        self._vehicle, self._publish = vehicle, publish
        self._events: queue.Queue[Event] = queue.Queue(MAX_WAITING_EVENTS)
        self._briefer = Briefer(*daemon.queries)
        # A dive that a crash broke off is taken up first, even if the daemon has begun another mission since.
        self._broken_off = dive_under_way(state_folder)
        self._flight: Flight | None = None
        # Events of a later mission than the flight's, which wait until the vehicle has taken control back.
        self._of_next_mission: list[Event] = []
        self._state_at = 0.0
        self._failure: InputError | None = None
        self._latest_step: Future[tuple[Order | None, bytes | None]] | None = None
        # What the link last gave: the vehicle's time, with this computer's then, and its report.
        self._now: float | None = None
        self._now_read_at = 0.0
        self._report: Report | None = None
        self._tick_s = SHORTEST_TICK_S
        self.stopping = threading.Event()

    def run(self) -> None:
        """Until `stopping` is set, or an error is raised."""
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._briefer.run, daemon=True).start()
        worker = ThreadPoolExecutor(1)
        try:
            self._fly(worker)
        except LogbookInUse:
            raise  # The vehicle is the other pilot's to hand back.
        except Exception as error:
            self._hand_back_after(error)
            raise
        finally:
            worker.shutdown(wait=False)
            if self._flight is not None:
                self._flight.logbook.close()

    def _fly(self, worker: ThreadPoolExecutor) -> None:
        was_taken_over = False
        while not self.stopping.wait(self._tick_s):
            report = self._poll()
            if report is not None and was_taken_over:
                report = replace(report, handed_over=False)
            self._read_clock()
            self._latest_step = worker.submit(self._step, self._now, report)
            was_taken_over = self._see_through(self._latest_step, report is not None and report.handed_over)
        if self._failure is not None:
            raise self._failure
        if self._flight is not None:
            self._read_clock()
            self._hear_events(self._now or 0.0)
            if order := self._flight.stop(self._now or 0.0):
                self._vehicle.send(order)
                self._poll()

    def _poll(self) -> Report | None:
        self._report = self._vehicle.poll()
        return self._report

    def _read_clock(self) -> None:
        """Also sets the pace of the steps by how fast the vehicle's clock has run since the last."""
        now, read_at, clock_rate = self._vehicle.now(), time.monotonic(), 1.0
        if now is not None and self._now is not None:
            clock_rate = max((now - self._now) / (read_at - self._now_read_at), 1.0)
        # The pace slows only gradually, as a fast clock that is set by reports seems slow between them.
        self._tick_s = max(min(TICK_S / clock_rate, 1.1 * self._tick_s), SHORTEST_TICK_S)
        self._now, self._now_read_at = now, read_at

    def _see_through(self, step: Future[tuple[Order | None, bytes | None]], was_handed_over: bool) -> bool:
        """Keep up the link until the step is done, and pass on what it gave. Gives whether it met a takeover."""

        def finds_takeover() -> bool:
            report = self._poll()
            return was_handed_over and report is not None and not report.handed_over

        began, is_taken_over = time.monotonic(), False
        while not wait([step], self._tick_s).done:
            if time.monotonic() < began + HUNG_S:
                is_taken_over |= finds_takeover()
        order, state = step.result()
        if order is not None:
            is_taken_over |= finds_takeover()
            if not (is_taken_over and order.waypoints):
                self._vehicle.send(order)
        if state is not None:
            self._publish(state)
        return is_taken_over

    def _hand_back_after(self, error: Exception) -> None:
        """Anything may be what failed, the link too. So each part is tried by itself, and the link again and again."""
        reason = f"The pilot has failed: {error}"
        order = None
        if self._flight is not None and self._latest_step is not None and wait([self._latest_step], FAREWELL_S).done:
            with suppress(Exception):
                order = self._flight.stop(self._now or 0.0, reason)
        is_sent, deadline = False, time.monotonic() + FAREWELL_S
        while time.monotonic() < deadline:
            with suppress(Exception):
                self._poll()
            report = self._report
            if order is None and report is not None and report.handed_over:
                order = self._unlogged_hand_back(report, reason)
            if order is not None and not is_sent:
                with suppress(Exception):
                    self._vehicle.send(order)
                    is_sent = True
            if report is not None and not report.handed_over:
                return
            time.sleep(SHORTEST_TICK_S)

    def _unlogged_hand_back(self, report: Report, reason: str) -> Order:
        """For a vehicle that has handed over to a pilot with no flight. It may hold an earlier run's route."""
        now = self._now or report.time
        return Order(
            id=(report.route or 0) + 1,
            issued=now,
            expires=now,
            start=None,
            waypoints=(),
            speed_mps=self._task.settings.speed_mps,
            reason=reason,
        )

    def _listen(self) -> None:
        """In a thread of its own, as it waits on the daemon. Bad keys or a wrong endpoint end the program."""
        try:
            for event in self._daemon.follow(self._seq_before_mission()):
                self._events.put(event)
        except InputError as error:
            self._failure = error
            self.stopping.set()

    def _seq_before_mission(self) -> int:
        while True:
            try:
                journal, missions = self._daemon.missions()
                mission = next((one for one in missions if (journal, one["number"]) == self._broken_off), missions[-1])
                return int((mission["first_seq"] or mission["last_seq"] + 1) - 1)
            except listener.NoAnswer as error:
                log.warning("%s; still trying", error)

    # These run in the worker's thread.

    def _step(self, now: float | None, report: Report | None) -> tuple[Order | None, bytes | None]:
        self._hear_events(now or 0.0, report)
        if self._flight is None:
            return None, None
        order = None if now is None else self._flight.step(now, report)
        if order is None and time.monotonic() < self._state_at:
            return None, None
        self._state_at = time.monotonic() + STATE_EVERY_S
        packed = None
        with self._flight.pilot.recalling_on_error("Publishing the state"):
            state = self._flight.state(now)
            self._briefer.offer(briefing_of(state, self._flight.pilot))
            packed = wire.pack("state", state)
        return order, packed

    def _hear_events(self, now: float, report: Report | None = None) -> None:
        for event in (self._events.get() for _ in range(self._events.qsize())):
            mission = (event["journal"], event["mission"]) if "mission" in event else None
            if self._flight is None and mission is not None:
                self._flight = Flight(self._task, self._state_folder, *(self._broken_off or mission))
            if self._flight is None:
                continue
            if mission not in (None, (self._flight.journal, self._flight.mission)):
                self._of_next_mission.append(event)
                self._flight.pilot.watch.hear(event, now)
            else:
                self._flight.pilot.hear(event, now)
        if self._flight is not None and self._of_next_mission:
            self._change_mission(self._flight, now, report)

    def _change_mission(self, flight: Flight, now: float, report: Report | None) -> None:
        """A dive under way ends first. The next needs a hand-over of its own."""
        flight.pilot.recall_to_home("new mission", "The daemon has started another mission")
        has_flown = flight.pilot.home is not None
        if flight.pilot.route is not None or (has_flown and (report is None or report.handed_over)):
            return
        events, self._of_next_mission = self._of_next_mission, []
        flight.stop(now)
        self._flight = None
        flight.logbook.close()
        self._flight = Flight(self._task, self._state_folder, events[-1]["journal"], events[-1]["mission"])
        for event in events:
            if (event["journal"], event["mission"]) == (self._flight.journal, self._flight.mission):
                self._flight.pilot.hear(event, now)
