"""The closed loop. The vehicle, the daemon and the pilot take turns, so the computer's speed changes no result."""

import math
import time
from collections.abc import Callable
from typing import Any, Self

from auvdetect.errors import InputError
from auvdetect.files import PathLike
from auvdetect.model import Model, load_model
from auvdetect.onboard import wire
from auvdetect.onboard.config import Config
from auvdetect.onboard.journal import Event
from auvdetect.onboard.service import Service
from auvdetect.pilot.flight import Flight
from auvdetect.pilot.task import TaskSettings
from auvdetect.pilot.vehicle import Order, Report
from auvdetect.records import Coverage, Detection, Swath
from auvdetect.shore.rehearsal.scenario import Scenario
from firmware_sim.world.steered import SteeredVehicle

# A pilot that has not started after this long never will, as the vehicle stands still.
PATIENCE_S = 60.0
OUT_OF_POWER = "the simulated vehicle's endurance ran out"


class Dive:
    """One rehearsal, with its journal and logbook in `state_folder`, which must hold no earlier one.

    `on_swath` is given each swath that reaches the daemon, and `on_events` all that the daemon publishes.
    """

    def __init__(
        self, scenario: Scenario, state_folder: PathLike, model: Model | None = None, threshold: float | None = None
    ) -> None:
        self.scenario, self.vehicle = scenario, SteeredVehicle(scenario.settings, scenario.handling)
        self.on_swath: Callable[[Swath], Any] = lambda swath: None
        self.on_events: Callable[[list[Event]], Any] = lambda events: None
        self.detections: list[Detection] = []
        self.coverage: list[Coverage] = []
        self._order: Order | None = None
        self._pinged_at = self.now

        nav_error_m = scenario.task.settings.nav_error_m
        config = Config(
            state_dir=str(state_folder),
            threshold=threshold,
            nav_error_m=None if nav_error_m == TaskSettings.nav_error_m else nav_error_m,
        )
        self.service = Service(config, model or load_model())
        journal = self.service.journal
        try:
            self._flight = Flight(scenario.task, state_folder, journal.id, journal.mission.number)
        except BaseException:
            journal.close()
            raise
        self.pilot = self._flight.pilot

    @property
    def now(self) -> float:
        """UTC seconds on the vehicle's clock."""
        return self.scenario.settings.date.timestamp() + self.vehicle.seconds

    @property
    def ended(self) -> str | None:
        """Why the dive is over: `goal`, `time` or another reason. None while it goes on."""
        return self.pilot.outcome or (OUT_OF_POWER if self.vehicle.is_spent else None)

    def state(self) -> dict[str, Any]:
        """The fields of the pilot's `state` message."""
        return self._flight.state(self.now)

    def fly(self, after_step: Callable[[], Any] = lambda: None) -> None:
        """To the end. Raises `InputError` if the pilot will not start."""
        while self.ended is None:
            self.step()
            after_step()
        self._publish(self.service.finish())
        self._flight.stop(self.now)

    def step(self) -> None:
        """One swath's time: the vehicle moves, the daemon searches, and the pilot decides."""
        self._sense()
        if order := self._flight.step(self.now, self.report()):
            self.obey(order)
        if self.pilot.home is None and self.vehicle.seconds > PATIENCE_S:
            raise InputError(f"the pilot will not start: {self.pilot.waiting_for}")

    def report(self) -> Report:
        """What the vehicle tells the pilot."""
        state = self.vehicle.state
        return Report(
            time=state.time,
            lat=state.lat,
            lon=state.lon,
            heading_deg=state.heading_deg,
            speed_mps=state.speed_mps,
            handed_over=True,
            route=self._order.id if self._order else None,
            reached=state.reached,
        )

    def obey(self, order: Order) -> None:
        self._order = order
        self.vehicle.follow([(lon, lat) for lat, lon in order.waypoints])

    def _sense(self) -> None:
        service = self.service
        if (swath := self.vehicle.step()) is not None:
            self.on_swath(swath)
            self._pinged_at = self.now
            self._publish(service.handle(wire.encode(swath), time.monotonic()))
        elif self.now - self._pinged_at >= service.config.silence_s:
            self._publish(service.pause_silent(math.inf))
        self._publish([*service.settle(self.now), service.health(time.monotonic(), 0)])

    def _publish(self, events: list[Event]) -> None:
        for topic, frame in events:
            body = wire.unpack_event(frame)
            self.pilot.hear(body, self.now)
            if topic == "detection":
                self.detections.append(Detection.from_dict(body | {"chip": None}))
            elif topic == "coverage":
                self.coverage.append(Coverage.from_dict(body))
        self.on_events(events)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._flight.__exit__(*error)
        self.service.journal.close()
