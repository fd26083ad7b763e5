"""Steering MOOS-IvP through one waypoint behaviour in the operator's mission; see deploy/pilot/auvdetect.bhv.

The behaviour runs only while the operator's mission holds STEER true and the pilot posts BEAT. The pilot beats only
for a route that the helm has taken from this very process, so a restarted pilot never revives an old route.
It posts nothing but `points` and `speed`, its beat, and STEER = false.
"""

import logging
import math
import re
import time
from dataclasses import dataclass
from typing import Any

from auvdetect.errors import InputError
from auvdetect.pilot.moos_mission import GRIDS, read_community
from auvdetect.pilot.vehicle import Order, Report
from auvdetect.settings import Choice, FilePath

STEER, STEERING, UPDATE, STATUS, BEAT = (
    f"AUVDETECT_{name}" for name in ("STEER", "STEERING", "UPDATE", "STATUS", "BEAT")
)
HELM_STATE, ALL_STOP, ANSWER, ERROR = "IVPHELM_STATE", "IVPHELM_ALLSTOP", "IVPHELM_UPDATE_RESULT", "BHV_ERROR"
POSITIONS = ("NAV_LAT", "NAV_LONG", "NAV_X", "NAV_Y")
NAVIGATION = (*POSITIONS, "NAV_HEADING", "NAV_SPEED")

BEAT_EVERY_S = 0.5
REPEAT_EVERY_S = 2.0
# The helm also stops for a moment between two behaviours, under other names.
ABORTS = ("manualoverride", "behaviorerror", "disabledbystandbyhelm")
GRID_TOLERANCE_M = 1.0
CLOCK_TOLERANCE_S = 3.0
# In real time, whatever the time warp.
CHECK_S = 5.0
CLOSING_S = 0.5
EXCHANGES_HZ = 10
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class MoosOptions:
    moos_mission: str | None = FilePath(
        "With --vehicle moos: the vehicle's mission file, for its MOOSDB, origin and time warp.", metavar="FILE.moos"
    ).field()
    moos_grid: str = Choice("With --vehicle moos: the local grid that MOOS was built for.", GRIDS).field(default="utm")


class MoosVehicle:
    """A `Vehicle`. Its clock is the community's, time warp included."""

    def __init__(self, options: MoosOptions) -> None:
        if options.moos_mission is None:
            raise InputError("--vehicle moos needs --moos-mission, the vehicle's .moos file")
        self._community, self._grid = read_community(options.moos_mission), options.moos_grid
        try:
            from pymoos2 import MOOSCommClient
            from pymoos2.core.time import set_moos_time_warp
        except ImportError:
            raise InputError("--vehicle moos needs the package pymoos2: pip install 'auvdetect[moos]'") from None
        # The helm ignores mail whose time disagrees with its own.
        set_moos_time_warp(self._community.time_warp)
        self._client = MOOSCommClient(self._community.host, self._community.port, "auvdetect_pilot", EXCHANGES_HZ)
        for name in (*NAVIGATION, STEER, STEERING, STATUS, HELM_STATE, ALL_STOP, ANSWER, ERROR):
            self._client.register(name)
        self._client.start()

        self._mail: dict[str, Any] = {}
        self._offered: Order | None = None
        self._taken: Order | None = None
        self._reached = 0
        self._has_run = False
        # Once control has gone back it takes a new hand-over, after the pilot has let go, to steer again.
        self._is_over = self._has_let_go = False
        self._fault: str | None = None
        self._offer_at = self._beat_at = -math.inf

    def now(self) -> float:
        return time.time() * self._community.time_warp

    def poll(self) -> Report | None:
        self._read_mail()
        if self._taken is not None and self.now() >= self._taken.expires:
            self._hand_back()
        self._post()
        if not all(name in self._mail for name in NAVIGATION):
            return None
        return Report(
            time=min(self._mail[name].time for name in (*POSITIONS, "NAV_HEADING")),
            lat=self._number("NAV_LAT"),
            lon=self._number("NAV_LONG"),
            heading_deg=self._number("NAV_HEADING"),
            speed_mps=self._number("NAV_SPEED"),
            handed_over=self._is_handed_over(),
            route=self._taken.id if self._taken and self._has_run else None,
            reached=self._reached,
            fault=self._fault or self._grid_fault(),
        )

    def send(self, order: Order) -> None:
        if order.waypoints:
            self._offered, self._offer_at = order, -math.inf
            self._post()
        else:
            self._hand_back()
            self._offered = self._taken = self._fault = None
            self._has_run, self._has_let_go = False, True

    def check(self) -> list[str]:
        deadline = time.monotonic() + CHECK_S
        while True:
            self._read_mail()
            faults = self._link_faults()
            if not faults or time.monotonic() > deadline:
                return faults
            time.sleep(0.1)

    def close(self) -> None:
        if self._is_over:
            time.sleep(CLOSING_S)  # The client cannot say when the hand-back has gone out.
        self._client.stop()

    def _read_mail(self) -> None:
        """Each message in turn, so that a takeover counts even if it was over before this call."""
        for message in sorted(self._client.fetch(), key=lambda message: message.time):
            self._mail[message.key] = message
            if message.key == ANSWER:
                self._take_answer(message.string())
            elif message.key == STATUS and self._taken is not None:
                self._take_status(message.string(), self._taken)
            elif message.key == STEER and self._has_let_go and self._text(STEER) == "true":
                self._is_over = self._has_let_go = False
            if (self._offered or self._taken) and not self._is_over and self._takes_control_away(message):
                log.info("the helm has posted %s = %s", message.key, message.string())
                self._is_over = True

    def _takes_control_away(self, message: Any) -> bool:
        if message.key == STEERING:
            return self._has_run and self._text(STEERING) != "true"
        return message.key == ERROR or not self._is_handed_over()

    def _take_answer(self, answer: str) -> None:
        order = self._offered
        if order is None or f"var={UPDATE}," not in answer or not answer.endswith(self._update_of(order)):
            return
        result = re.findall(r"result=(\w+)", answer)
        log.info("the helm's answer to route %d: %s", order.id, ", ".join(result))
        # A duplicate is the same list again, which the helm goes on with.
        if result in (["success"], ["duplicate"]):
            self._taken, self._reached = order, 0
        else:
            self._fault = f"the helm refused route {order.id} ({', '.join(result)})"
        self._offered = None

    def _take_status(self, status: str, order: Order) -> None:
        self._has_run = True
        if status.endswith(("completed", "cycled")):
            self._reached = len(order.waypoints)
        elif index := re.search(r"\bindex=(\d+)", status):
            self._reached = max(self._reached, int(index[1]))

    def _post(self) -> None:
        if not (self._client.is_connected and self._is_handed_over()):
            return
        now = self.now()
        if self._offered is not None and now >= self._offer_at:
            self._offer_at = now + REPEAT_EVERY_S
            self._client.notify(UPDATE, self._update_of(self._offered))
        if self._taken is not None and now >= self._beat_at:
            self._beat_at = now + BEAT_EVERY_S
            self._client.notify(BEAT, now)

    def _hand_back(self) -> None:
        # After a takeover the variable is the operator's again.
        if not self._is_over:
            self._client.notify(STEER, "false")
        self._is_over = True

    def _update_of(self, order: Order) -> str:
        places = (self._community.to_local(lat, lon, self._grid) for lat, lon in order.waypoints)
        points = ":".join(f"{place.real:.2f},{place.imag:.2f}" for place in places)
        return f"points={points}#speed={order.speed_mps:.2f}"

    def _is_handed_over(self) -> bool:
        is_driving = self._text(HELM_STATE).startswith("drive") and self._text(ALL_STOP) not in ABORTS
        return is_driving and self._text(STEER) == "true" and not self._is_over

    def _text(self, name: str) -> str:
        return self._mail[name].string().strip().lower() if name in self._mail else ""

    def _number(self, name: str) -> float | None:
        message = self._mail[name]
        return float(message.val) if message.is_double() and math.isfinite(message.val) else None

    def _grid_fault(self) -> str | None:
        """The two grids agree at the origin and part with distance, so this is asked throughout the dive."""
        lat, lon, x, y = map(self._number, POSITIONS)
        if lat is None or lon is None or x is None or y is None:
            return None
        times = [self._mail[name].time for name in POSITIONS]
        tolerance_m = GRID_TOLERANCE_M + (max(times) - min(times)) * abs(self._number("NAV_SPEED") or 0)
        off_m = {grid: abs(self._community.to_local(lat, lon, grid) - complex(x, y)) for grid in GRIDS}
        if off_m[self._grid] <= tolerance_m:
            return None
        better = [f"give --moos-grid {grid}" for grid in GRIDS if off_m[grid] <= tolerance_m]
        advice = better[0] if better else "check LatOrigin and LongOrigin"
        return f"NAV_X and NAV_Y lie {off_m[self._grid]:.1f} m from NAV_LAT and NAV_LONG; {advice}"

    def _link_faults(self) -> list[str]:
        if not self._client.is_connected:
            return [f"no MOOSDB answers at {self._community.host}:{self._community.port}"]
        faults = []
        if missing := [name for name in NAVIGATION if name not in self._mail]:
            faults.append(f"nothing posts {', '.join(missing)}")
        elif abs(age_s := self.now() - self._mail["NAV_LAT"].time) > CLOCK_TOLERANCE_S:
            faults.append(f"NAV_LAT is {age_s:.3g} s old; check the navigation, the clocks and MOOSTimeWarp")
        elif fault := self._grid_fault():
            faults.append(fault)
        if not self._text(HELM_STATE).startswith(("drive", "park")):
            faults.append(f"the helm is not ready: {HELM_STATE} is {self._text(HELM_STATE).upper() or 'not posted'}")
        elif STEER not in self._mail:
            faults.append(f"the helm's behaviour file does not set {STEER}; add the behaviours of auvdetect.bhv")
        return faults
