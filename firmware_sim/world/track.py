"""Where the vehicle is, and where it believes it is. Both are functions of time, so no ping depends on another."""

import math
from dataclasses import dataclass

import numpy as np

from firmware_sim.world.course import Array, Course, Lawnmower, Line, PlannedCourse, SurveyFrame
from firmware_sim.world.settings import Settings, random_source

DRIFT_TIME_S = 120.0
FIX_NOISE_M = 0.2
HEADING_DRIFT_DEG = 0.7
ALTIMETER_NOISE_M = 0.05
SPEED_NOISE_MPS = 0.03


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


class Track:
    """`course` takes the place of the settings' pattern or route."""

    def __init__(self, settings: Settings, course: Course | None = None) -> None:
        self.settings = settings
        self.distance_m = settings.pings / settings.ping_rate_hz * settings.speed_mps
        # A single line must also hold the pings just past its end, which the beam's width reaches.
        length_m = settings.line_length_m if settings.pattern == "lawnmower" else self.distance_m + 1000
        if course is None:
            course = PlannedCourse(settings.route) if settings.route else Lawnmower(length_m, settings.line_spacing_m)
        self._course = course
        self.frame = SurveyFrame(settings.lat, settings.lon, settings.heading_deg)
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
        return self._course.lines(self.distance_m)

    def abeam(self, line: Line, x: Array, y: Array) -> tuple[Array, Array]:
        """When the beam sweeps these points on a line, and how far to starboard they then lie."""
        seconds = line.start_m / self.settings.speed_mps + line.along(x, y) / self.settings.speed_mps
        for _ in range(4):  # yaw swings the beam ahead or astern
            poses = self.poses(seconds)
            ahead = (x - poses.x) * np.sin(poses.yaw) + (y - poses.y) * np.cos(poses.yaw)
            seconds = seconds + ahead / self.settings.speed_mps
        return seconds, (x - poses.x) * np.cos(poses.yaw) - (y - poses.y) * np.sin(poses.yaw)

    def poses(self, seconds: Array) -> Poses:
        x, y, course = self._course.at(seconds * self.settings.speed_mps)
        sway = self._sway(seconds)
        return Poses(
            x=x + sway * np.cos(course),
            y=y - sway * np.sin(course),
            z=self.settings.altitude_m + self._climb(seconds) + self._heave(seconds),
            yaw=course + self._yaw(seconds),
            roll=self._roll(seconds),
        )

    def drift_m(self, seconds: Array) -> tuple[Array, Array]:
        """How far the vehicle believes itself to be from its true x and y."""
        if self.settings.navigation == "exact":
            return np.zeros(len(seconds)), np.zeros(len(seconds))
        return self._drift[0](seconds), self._drift[1](seconds)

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
        lat, lon, y_axis_deg = self.frame.on_earth(x, y)
        return {
            "time": self.settings.date.timestamp() + seconds,
            "lat": lat,
            "lon": lon,
            "heading_deg": (np.degrees(yaw) + y_axis_deg) % 360,
            "altitude_m": altitude_m,
            "speed_mps": speed,
        }
