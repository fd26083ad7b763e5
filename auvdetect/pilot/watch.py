"""Whether the steering, the navigation, the sonar and the daemon are sound, and how fast the vehicle really goes."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import shapely

from auvdetect.geometry import DRIFT_M
from auvdetect.pilot.progress import RouteProgress
from auvdetect.pilot.task import Task
from auvdetect.pilot.vehicle import Report
from auvdetect.records import SIDES

STALE_NAVIGATION_S = 5.0
# Coverage's radius also holds the scatter of the fixes and the sonar's mounting, for which this much is allowed in
# quadrature. A gap in the fixes widens it for a moment, so this many records in a row must exceed that.
BESIDES_DRIFT_M, STATED_RECORDS = 2.0, 6
# A vehicle that has not taken a route in this time has refused it.
TAKE_UP_S = 10.0
# Farther than this many turn radii from its leg, and this many metres, the vehicle is not following the route.
OFF_ROUTE_RADII, OFF_ROUTE_M = 2.0, 10.0
# Long enough for the daemon to be restarted, and to ride out a burst of lost pings.
LOST_DAEMON_S = 30.0
BLIND_S = 30.0
# Coverage comes at least every 40 m of track, so after this much with none searched, none is coming.
BLIND_M = 150.0
# The speed over the ground is measured in spells this long. The way back is timed at one of the slowest.
SPEED_SPELL_S = 20.0
SPEED_SPELLS = 200
SLOW_QUANTILE = 0.1
SLOWEST_SHARE = 0.2


class Fault(NamedTuple):
    """`outcome` is a few fixed words for programs, and `reason` a sentence for the operator."""

    outcome: str
    reason: str


class Watch:
    """Times are on the vehicle's clock.

    Attributes:
        health: The daemon's latest event of that name.
        slow_speed_mps: A speed that the vehicle can be counted on to make, against a current too.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self.health: dict[str, Any] | None = None
        self.slow_speed_mps = task.settings.speed_mps
        self._daemon_heard_at = self._sonar_sound_at = self._fix_heard_at = -np.inf
        self._fix_time: float | None = None
        self._stated_errors_m = deque([0.0], maxlen=STATED_RECORDS)
        self._unsearched_m = 0.0
        self._spell_m = self._spell_s = 0.0
        self._speeds_mps: deque[float] = deque(maxlen=SPEED_SPELLS)

    def hear(self, event: dict[str, Any], now: float) -> None:
        self._daemon_heard_at = now
        if event["type"] == "health":
            self.health = event
        elif event["type"] == "coverage" and event["searched"] and event["outline"]:
            self._stated_errors_m.append(event.get("position_error_m") or 0.0)
            self._unsearched_m = 0.0

    def note(self, report: Report | None, now: float) -> None:
        """Call it at each step, before asking for faults."""
        if self._why_sonar_is_blind() is None:
            self._sonar_sound_at = now
        has_fix = report is not None and None not in (report.lat, report.lon, report.heading_deg)
        if report is not None and has_fix and report.time != self._fix_time:
            self._fix_time, self._fix_heard_at = report.time, min(now, report.time)

    def note_move(self, distance_m: float, duration_s: float, is_straight: bool) -> None:
        """The vehicle went this far under the pilot's orders."""
        if not is_straight:
            return
        self._unsearched_m += distance_m
        self._spell_m += distance_m
        self._spell_s += duration_s
        if self._spell_s >= SPEED_SPELL_S:
            self._speeds_mps.append(self._spell_m / self._spell_s)
            self._spell_m = self._spell_s = 0.0
            asked_mps, slow_mps = self._task.settings.speed_mps, np.quantile(self._speeds_mps, SLOW_QUANTILE)
            self.slow_speed_mps = float(np.clip(slow_mps, SLOWEST_SHARE * asked_mps, asked_mps))

    def note_start(self, now: float) -> None:
        """A sonar may be switched on only at the hand-over, so its time counts from there."""
        self._sonar_sound_at, self._unsearched_m = now, 0.0

    def navigation_fault(self, report: Report | None, now: float) -> Fault | None:
        """With one of these no route is safe."""
        if report is None or self._fix_time is None:
            return Fault("stale navigation", "The vehicle has reported no position and heading")
        if report.fault:
            return Fault("vehicle fault", report.fault)
        if (age_s := now - self._fix_heard_at) > STALE_NAVIGATION_S:
            return Fault("stale navigation", f"The vehicle's last position and heading are {age_s:.0f} s old")
        allowed_m = self._task.water.nav_error_m
        if report.nav_error_m is not None and report.nav_error_m > allowed_m:
            reason = f"The position may be {report.nav_error_m:.1f} m out, and nav_error_m allows for {allowed_m:g} m"
            return Fault("poor navigation", reason)
        # A daemon that was told nothing states DRIFT_M, which is no evidence against a task that allows less.
        if (stated_m := min(self._stated_errors_m)) > math.hypot(max(allowed_m, DRIFT_M), BESIDES_DRIFT_M):
            reason = f"The coverage may be {stated_m:.1f} m out, and nav_error_m allows for {allowed_m:g} m"
            return Fault("poor navigation", reason)
        return None

    def steering_fault(self, route: RouteProgress, report: Report, place: complex, now: float) -> Fault | None:
        """With one of these the pilot is not in control. `place` is the vehicle's last known one."""
        water = self._task.water
        if now >= route.order.expires:
            return Fault("route expired", f"The vehicle did not finish route {route.order.id} before it expired")
        if not report.handed_over and not report.fault:
            return Fault("takeover", "The operator's mission took control back")
        if fault := self.navigation_fault(report, now):
            return fault
        if now - route.confirmed_at > TAKE_UP_S:
            return Fault("route refused", f"The vehicle has not been following route {route.order.id}")
        if not shapely.intersects_xy(water.shape, place.real, place.imag):
            return Fault("off route", "The vehicle is outside the operating area")
        off_line_m = route.off_line_m(place)
        if route.is_taken and off_line_m > max(OFF_ROUTE_RADII * water.turn_radius_m, OFF_ROUTE_M):
            return Fault("off route", f"The vehicle is {off_line_m:.0f} m from its route")
        return None

    def daemon_fault(self, now: float) -> Fault | None:
        if self.health is None:
            return Fault("lost daemon", "The daemon has not been heard")
        if (silence_s := now - self._daemon_heard_at) > LOST_DAEMON_S:
            return Fault("lost daemon", f"The daemon has been silent for {silence_s:.0f} s")
        return None

    def search_fault(self, now: float) -> Fault | None:
        """With one of these nothing is being searched, but the way back is still safe."""
        if fault := self.daemon_fault(now):
            return fault
        if now - self._sonar_sound_at > BLIND_S:
            return Fault("blind sonar", f"For {BLIND_S:g} s {self._why_sonar_is_blind()}")
        if self._unsearched_m > BLIND_M:
            return Fault("blind sonar", f"No seabed has been searched in the last {BLIND_M:g} m of straight track")
        return None

    def _why_sonar_is_blind(self) -> str | None:
        """One blind side is no fault: the lanes close up for it."""
        if self.health is None:
            return None
        if not self.health["sources"]:
            return "no sonar has sent pings"
        blind = self.health["blind_sides"]
        if len(blind) >= len(SIDES) * self.health["sources"]:
            return f"both sides have been blind ({', '.join(sorted(set(blind.values())))})"
        return None
