"""Where the vehicle is, and where it believes it is. Both are functions of time, so no ping depends on another.

The survey frame is in metres: y runs along the first line from its start, and x to starboard of it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

from firmware_sim.world.settings import START_TIME, Settings, random_source

Array = NDArray[np.float64]

DRIFT_TIME_S = 120.0
FIX_NOISE_M = 0.2
HEADING_DRIFT_DEG = 0.7
ALTIMETER_NOISE_M = 0.05
SPEED_NOISE_MPS = 0.03
_WGS84 = Geod(ellps="WGS84")


class Wander:
    """A smooth, nearly Gaussian random signal: a sum of sines with the given angular frequencies."""

    def __init__(self, random: np.random.Generator, rms: float, rates: Array) -> None:
        self._rates = rates
        self._phases = random.uniform(0, 2 * math.pi, len(rates))
        self._amplitude = rms * math.sqrt(2 / len(rates))

    @classmethod
    def swaying(cls, random: np.random.Generator, rms: float, shortest_s: float, longest_s: float) -> "Wander":
        return cls(random, rms, 2 * math.pi / random.uniform(shortest_s, longest_s, 5))

    @classmethod
    def drifting(cls, random: np.random.Generator, rms: float) -> "Wander":
        """A Gauss-Markov process: Cauchy frequencies give the autocorrelation exp(-t / DRIFT_TIME_S)."""
        quantiles = (np.arange(32) + random.random(32)) / 32
        return cls(random, rms, np.tan(quantiles * 0.98 * math.pi / 2) / DRIFT_TIME_S)

    def __call__(self, seconds: Array) -> Array:
        return self._amplitude * np.sin(np.multiply.outer(seconds, self._rates) + self._phases).sum(axis=-1)


@dataclass(frozen=True)
class Poses:
    """The true state of the transducers. `yaw` is clockwise from the y axis, and `roll` lowers the starboard side."""

    x: Array
    y: Array
    z: Array
    yaw: Array
    roll: Array


@dataclass(frozen=True)
class Line:
    """One straight pass, as far as the mission runs it."""

    x: float
    y_low: float
    y_high: float
    start_s: float
    back: bool


class Track:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.distance_m = settings.pings / settings.ping_rate_hz * settings.speed_mps
        # A single line must also hold the pings just past its end, which the beam's width reaches.
        self._length_m = settings.line_length_m if settings.pattern == "lawnmower" else self.distance_m + 1000
        self._radius_m = settings.line_spacing_m / 2
        self._lap_m = self._length_m + math.pi * self._radius_m
        random = random_source(settings.seed, "track")
        self._sway = Wander.swaying(random, 0.12, 40, 120)
        self._yaw = Wander.swaying(random, math.radians(0.3), 10, 40)
        self._roll = Wander.swaying(random, math.radians(1.0), 3, 9)
        self._climb = Wander.swaying(random, 0.06 * settings.altitude_m, 40, 200)
        self._heave = Wander.swaying(random, 0.03, 6, 14)
        random = random_source(settings.seed, "navigation")
        self._drift = [Wander.drifting(random, settings.drift_m) for _ in "xy"]
        self._compass = Wander.drifting(random, math.radians(HEADING_DRIFT_DEG))
        self._fix_noise = random.standard_normal((math.ceil(settings.pings / settings.ping_rate_hz) + 1, 4))

    def lines(self) -> list[Line]:
        lines = []
        for number in range(math.ceil(self.distance_m / self._lap_m)):
            run = min(self.distance_m - number * self._lap_m, self._length_m)
            ends = (self._length_m - run, self._length_m) if number % 2 else (0.0, run)
            start_s = number * self._lap_m / self.settings.speed_mps
            lines.append(Line(number * 2 * self._radius_m, *ends, start_s, back=number % 2 == 1))
        return lines

    def abeam(self, line: Line, x: Array, y: Array) -> tuple[Array, Array]:
        """When the beam sweeps these points on a line, and how far to starboard they then lie."""
        seconds = line.start_s + (line.y_high - y if line.back else y - line.y_low) / self.settings.speed_mps
        for _ in range(4):  # yaw swings the beam ahead or astern
            poses = self.poses(seconds)
            ahead = (x - poses.x) * np.sin(poses.yaw) + (y - poses.y) * np.cos(poses.yaw)
            seconds = seconds + ahead / self.settings.speed_mps
        return seconds, (x - poses.x) * np.cos(poses.yaw) - (y - poses.y) * np.sin(poses.yaw)

    def poses(self, seconds: Array) -> Poses:
        travelled = seconds * self.settings.speed_mps
        number = np.maximum(travelled // self._lap_m, 0)
        along = travelled - number * self._lap_m
        turned = np.maximum(along - self._length_m, 0) / self._radius_m
        ahead = np.minimum(along, self._length_m) + self._radius_m * np.sin(turned)
        back = number % 2 == 1
        course = np.where(back, math.pi - turned, turned)
        sway = self._sway(seconds)
        return Poses(
            x=self._radius_m * (2 * number + 1 - np.cos(turned)) + sway * np.cos(course),
            y=np.where(back, self._length_m - ahead, ahead) - sway * np.sin(course),
            z=self.settings.altitude_m + self._climb(seconds) + self._heave(seconds),
            yaw=course + self._yaw(seconds),
            roll=self._roll(seconds),
        )

    def navigation(self, seconds: Array, altitude_m: Array) -> dict[str, Array]:
        """What the vehicle logs at these times, under the field names of a swath."""
        poses = self.poses(seconds)
        x, y, yaw = poses.x, poses.y, poses.yaw
        speed = np.full(len(seconds), self.settings.speed_mps)
        if self.settings.navigation == "noisy":
            fix_time = np.floor(seconds)
            fix, noise = self.poses(fix_time), self._fix_noise[fix_time.astype(int)]
            x = fix.x + self._drift[0](fix_time) + FIX_NOISE_M * noise[:, 0]
            y = fix.y + self._drift[1](fix_time) + FIX_NOISE_M * noise[:, 1]
            yaw = yaw + self._compass(seconds)
            altitude_m = altitude_m + ALTIMETER_NOISE_M * noise[:, 2]
            speed += SPEED_NOISE_MPS * noise[:, 3]
        lat, lon, y_axis_deg = self.on_earth(x, y)
        return {
            "time": START_TIME + seconds,
            "lat": lat,
            "lon": lon,
            "heading_deg": (np.degrees(yaw) + y_axis_deg) % 360,
            "altitude_m": altitude_m,
            "speed_mps": speed,
        }

    def on_earth(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """Latitude, longitude and the true bearing of the y axis there. The frame is azimuthal equidistant."""
        bearing = np.degrees(np.arctan2(x, y))
        origin = np.full(len(x), self.settings.lon), np.full(len(x), self.settings.lat)
        # Lists, because pyproj treats an array of one element as a scalar.
        arguments = (*origin, bearing + self.settings.heading_deg, np.hypot(x, y))
        lon, lat, back = (np.array(values) for values in _WGS84.fwd(*(values.tolist() for values in arguments)))
        return lat, lon, back + 180 - bearing
