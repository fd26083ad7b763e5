"""Routes as a proposal on ROS 2, which has no command for a marine vehicle. The integrator's node acts on them.

Both topics are std_msgs/String, and hold the fields of the wire's `route` and `vehicle` messages as JSON.
"""

import json
import time
from collections import deque
from dataclasses import asdict, dataclass

from auvdetect.bridges.settings import Settings as BridgeSettings
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles import cdr
from auvdetect.formats.logs.vehicles.topics import OWN_TOPICS
from auvdetect.pilot.messages import report_of
from auvdetect.pilot.vehicle import Order, Report
from auvdetect.pilot.wire import ReportingVehicle
from auvdetect.settings import settings_of

ROUTE, VEHICLE = f"{OWN_TOPICS}route", f"{OWN_TOPICS}vehicle"
# For DDS to deliver the last order.
CLOSING_S = 0.5
_BRIDGE = settings_of(BridgeSettings)


@dataclass(frozen=True, kw_only=True)
class Ros2Options:
    domain: int | None = _BRIDGE["domain"].field(description="With --vehicle ros2: the DDS domain.")
    interface: str | None = _BRIDGE["interface"].field(description="With --vehicle ros2: the network interface.")
    dds_config: str | None = _BRIDGE["dds_config"].field()


class Ros2Vehicle(ReportingVehicle):
    routes_name, reports_name = ROUTE, f"the vehicle on {VEHICLE}"

    def __init__(self, options: Ros2Options) -> None:
        super().__init__()
        try:
            from auvdetect.bridges import dds
        except ImportError:
            raise InputError("--vehicle ros2 needs the package cyclonedds: pip install 'auvdetect[ros2]'") from None
        self._node = dds.Node(dds.domain_of(options.domain), dds.configuration(options.interface, options.dds_config))
        # Volatile, so that a node that starts late is never handed a route from a pilot that has died.
        self._node.advertise(ROUTE, cdr.STRING)
        self._unread: deque[bytes] = deque()
        self._has_published = False

    def close(self) -> None:
        if self._has_published:
            time.sleep(CLOSING_S)
        self._node.close()

    def _publish(self, order: Order) -> None:
        self._has_published = True
        self._node.publish(ROUTE, {"data": json.dumps(asdict(order))})

    def _is_subscribed_to(self) -> bool:
        return self._node.is_read(ROUTE)

    def _next_report(self) -> Report | None:
        if self._node.topics.get(VEHICLE) == cdr.STRING:
            self._node.subscribe({VEHICLE: cdr.STRING})
        self._unread.extend(sample.data for sample in self._node.take())
        if not self._unread:
            return None
        try:
            body = json.loads(cdr.deserialise(self._unread.popleft(), cdr.STRING)["data"])
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise InputError("it is not a JSON object")
        return report_of(body)
