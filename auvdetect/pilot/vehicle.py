"""What passes between the pilot and a vehicle. Each kind of vehicle has a module with one class that is a `Vehicle`.

Times are seconds on the vehicle's clock, which a simulator may run faster than real time.
"""

from dataclasses import dataclass
from typing import Protocol

LatLon = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Report:
    """The vehicle's own account of itself. Unknown is None.

    Attributes:
        time: When the position was measured. It must stand still while no new position comes.
        heading_deg: True.
        nav_error_m: The 95% radius of the position, if the vehicle knows it.
        handed_over: Whether the operator's mission lets the pilot steer.
        route: The id of the order that the vehicle has taken.
        reached: How many of that order's waypoints it has passed.
        fault: Why the vehicle cannot be steered, such as a route that it refused. It ends the dive.
    """

    time: float
    lat: float | None = None
    lon: float | None = None
    heading_deg: float | None = None
    speed_mps: float | None = None
    nav_error_m: float | None = None
    handed_over: bool = False
    route: int | None = None
    reached: int = 0
    fault: str | None = None


@dataclass(frozen=True, kw_only=True)
class Order:
    """A route, which replaces any earlier one. The first leg runs from `start` to the first waypoint.

    The vehicle goes back to the operator's mission at the last waypoint, or at the time `expires` if that comes first.
    So an order with no waypoints is a hand-back, here and now. Ids rise within a dive, across restarts too.
    """

    id: int
    issued: float
    expires: float
    start: LatLon | None
    waypoints: tuple[LatLon, ...]
    speed_mps: float
    reason: str


class Vehicle(Protocol):
    """A link to one vehicle. Making one sends nothing that could move it."""

    def now(self) -> float | None:
        """The vehicle's clock, which runs on when reports stop. None until it is known."""

    def poll(self) -> Report | None:
        """The latest report, or None if there has been none. It does not wait.

        It is called several times a second for as long as the pilot is sound, so a link gives its sign of life here.
        """

    def send(self, order: Order) -> None:
        """Give the vehicle this order, once. A link that can lose it repeats it from `poll`."""

    def check(self) -> list[str]:
        """Try the link for a few seconds without moving anything, and give a sentence for each fault."""

    def close(self) -> None:
        """Free the link."""
