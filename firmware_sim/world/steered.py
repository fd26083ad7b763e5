"""A simulated vehicle that is steered as it goes, and whose sonar pings over a lasting world."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auvdetect.errors import InputError
from auvdetect.records import Swath
from firmware_sim.world import scene
from firmware_sim.world.autopilot import Autopilot
from firmware_sim.world.course import Array
from firmware_sim.world.ground import RoamingGround
from firmware_sim.world.lasting import World
from firmware_sim.world.settings import FREQUENCY_HZ, Handling, Settings, random_source
from firmware_sim.world.sonar import MAX_NEIGHBOURS, Sonar
from firmware_sim.world.track import Track

SWATH_S = 1.6
OUTAGE_SWATHS = (2, 8)


@dataclass(frozen=True, kw_only=True)
class State:
    """What the vehicle believes. `time` is UTC seconds, and `reached` counts the waypoints of its route passed."""

    time: float
    lat: float
    lon: float
    heading_deg: float
    speed_mps: float
    reached: int
    is_stopped: bool


class SteeredVehicle:
    """Starts at the place and heading of `settings`, and lasts for its `minutes`. It has no clock but its own.

    It cuts each corner on an arc. At its last waypoint it stops, and does not ping until it has another route.
    """

    def __init__(self, settings: Settings, handling: Handling | None = None) -> None:
        handling = handling or Handling()
        handling.check_suits(settings)
        self.settings = settings if settings.world_seed is not None else replace(settings, world_seed=settings.seed)
        self.track_m = 0.0
        self._step_m = settings.speed_mps / settings.ping_rate_hz
        self._autopilot = Autopilot(self._step_m, handling.turn_radius_m, _current(settings, handling))
        self._track = Track(self.settings, self._autopilot)
        self._world = World(self.settings)
        self._ground = RoamingGround(self.settings, self._track, self._world)
        self._sonar = Sonar(self.settings, self._ground)
        self._outages = _Outages(random_source(settings.seed, "outages"), handling.lost_share)
        self._swath_pings = round(SWATH_S * settings.ping_rate_hz)
        self._steps = self._pings = 0

    @property
    def seconds(self) -> float:
        """Since the start."""
        return self._steps / self.settings.ping_rate_hz

    @property
    def is_spent(self) -> bool:
        """Whether its `minutes` leave no time for another step."""
        return self._steps + self._swath_pings + MAX_NEIGHBOURS > self.settings.pings

    @property
    def state(self) -> State:
        now = np.array([self.seconds])
        believed = self._track.navigation(now, np.zeros(1))
        is_stopped = self._autopilot.is_stopped
        return State(
            **{name: believed[name].item() for name in ("time", "lat", "lon", "heading_deg")},
            speed_mps=0.0 if is_stopped else believed["speed_mps"].item(),
            reached=self._autopilot.reached,
            is_stopped=is_stopped,
        )

    def follow(self, waypoints: Sequence[Sequence[float]] | Array) -> None:
        """Replace the route by these (longitude, latitude) pairs. The first leg runs from where the vehicle is."""
        lon, lat = np.reshape(waypoints, (-1, 2)).T
        x, y = self._track.frame.place(lat, lon) if len(lon) else (lon, lat)
        self._autopilot.follow((y + 1j * x).tolist())

    def step(self) -> Swath | None:
        """Go on for about `SWATH_S`. Gives the pings, or None if they were lost or the vehicle is stopped."""
        if self.is_spent:
            raise InputError(f"the simulated vehicle has used its {self.settings.minutes:g} minutes")
        seconds = np.arange(self._steps + 1, self._steps + self._swath_pings + 1) / self.settings.ping_rate_hz
        x_error, y_error = self._track.drift_m(seconds)
        moved = self._autopilot.advance((y_error + 1j * x_error).tolist())
        self._steps += self._swath_pings
        self.track_m += moved * self._step_m
        # A ping hears some of its neighbours' ground, so the sonar stays that far behind the motion.
        first, self._pings = self._pings, max(self._steps - MAX_NEIGHBOURS, 0)
        if not moved or first == self._pings or self._outages.strikes():
            return None
        return self._render(first, self._pings - first)

    def true_track(self) -> Array:
        """(N, 2) longitude and latitude of where the vehicle truly went, about every half metre."""
        places = self._autopilot.places
        places = np.append(places[:: max(round(0.5 / self._step_m), 1)], places[-1])
        lat, lon, _ = self._track.frame.on_earth(places.imag, places.real)
        return np.column_stack([lon, lat])

    def without_drift(self, lon: Array, lat: Array, time: Array) -> Array:
        """(N, 2) longitude and latitude: places that were worked out from its navigation at these times, put right."""
        x, y = self._track.frame.place(lat, lon)
        x_error, y_error = self._track.drift_m(time - self.settings.date.timestamp())
        true_lat, true_lon, _ = self._track.frame.on_earth(x - x_error, y - y_error)
        return np.column_stack([true_lon, true_lat])

    def truth(self, area: Any) -> list[scene.PlantedObject]:
        """Every object in a polygon of longitude and latitude, seen or not, the mine-like ones first."""
        objects = self._world.objects(area)
        if not objects:
            return []
        lat, lon = np.array([(item.lat, item.lon) for item in objects]).T
        lines = self._autopilot.lines(self._steps * self._step_m)
        looks = scene.count_looks(*self._track.frame.place(lat, lon), lines, self.settings)
        return [replace(item, looks=int(seen)) for item, seen in zip(objects, looks, strict=True)]

    def _render(self, first: int, count: int) -> Swath:
        seconds = np.arange(first, first + count) / self.settings.ping_rate_hz
        self._ground.load_around(seconds)
        port, starboard = self._sonar.ping(first, count)
        navigation: dict[str, Any] = self._track.navigation(seconds, self._sonar.altitude_m(seconds))
        return Swath(
            stream=f"steered-{self.settings.seabed}-{self.settings.seed}",
            first_ping=first,
            port=port,
            starboard=starboard,
            range_m=self.settings.range_m,
            frequency_hz=FREQUENCY_HZ,
            **navigation,
        )


class _Outages:
    """Runs of lost swaths that take `share` of all swaths in the long run."""

    def __init__(self, random: np.random.Generator, share: float) -> None:
        self._random, self._left = random, 0
        mean_length = sum(OUTAGE_SWATHS) / 2
        self._chance = share / (share + (1 - share) * mean_length)

    def strikes(self) -> bool:
        if not self._left and self._random.random() < self._chance:
            self._left = int(self._random.integers(*OUTAGE_SWATHS, endpoint=True))
        is_lost = self._left > 0
        self._left -= is_lost
        return is_lost


def _current(settings: Settings, handling: Handling) -> complex:
    """In the survey frame, as a share of the vehicle's speed."""
    towards_deg = handling.current_deg
    if towards_deg is None:
        towards_deg = random_source(settings.seed, "current").uniform(0, 360)
    return cmath.rect(handling.current_mps / settings.speed_mps, math.radians(towards_deg - settings.heading_deg))
