"""Routes as a proposal on ROS 2, against a node that shares no code with the pilot's."""

import json
import os
from dataclasses import replace

import pytest
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import make_idl_struct
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from auvdetect.pilot import wire
from auvdetect.pilot.ros2 import Ros2Options, Ros2Vehicle
from auvdetect.pilot.vehicle import Order
from tests.bridges.rig import LOOPBACK_DDS, until

String = make_idl_struct("String", "std_msgs::msg::dds_::String_", {"data": str})
RELIABLE = Qos(Policy.Reliability.Reliable(10**9), Policy.History.KeepAll)
ROUTE = Order(id=7, issued=5, expires=90, start=(38.4, -9.1), waypoints=((38.5, -9.1),), speed_mps=1.5, reason="A lane")
REPORT = {"time": 5.0, "lat": 38.4, "lon": -9.1, "heading_deg": 10, "handed_over": True}
# Apart from the domains of the tests of bridges.
DOMAIN = 100 + os.getpid() % 2


@pytest.fixture
def vehicle(monkeypatch):
    monkeypatch.setenv("CYCLONEDDS_URI", LOOPBACK_DDS)
    monkeypatch.setattr(wire, "CHECK_S", 0.1)
    vehicle = Ros2Vehicle(Ros2Options(domain=DOMAIN))
    yield vehicle
    vehicle.close()


def test_routes_go_out_repeatedly_and_reports_come_in(vehicle):
    assert len(vehicle.check()) == 2
    node = DomainParticipant(DOMAIN)
    routes = DataReader(node, Topic(node, "rt/auvdetect/route", String), RELIABLE)
    reports = DataWriter(node, Topic(node, "rt/auvdetect/vehicle", String), RELIABLE)

    def report(text):
        reports.write(String(text))
        return vehicle.poll()

    until(lambda: not report("[1") and any("refused" in fault for fault in vehicle.check()))
    assert until(lambda: report(json.dumps(REPORT))).lat == 38.4
    assert vehicle.check() == [] and routes.take(10) == []
    assert 5 <= vehicle.now() < 60

    vehicle.send(ROUTE)
    for _ in range(2):
        proposal = json.loads(until(lambda: vehicle.poll() and routes.take())[0].data)
        assert (proposal["id"], proposal["expires"], proposal["waypoints"]) == (7, 90, [[38.5, -9.1]])
    until(lambda: report(json.dumps(REPORT | {"route": 7})).route == 7)

    for handed_over in (False, True):
        reports.write(String(json.dumps(REPORT | {"handed_over": handed_over})))
    until(lambda: not vehicle.poll().handed_over)
    vehicle.send(replace(ROUTE, id=8, waypoints=()))
    assert (
        json.loads(until(lambda: [one for one in routes.take(100) if '"id": 8' in one.data])[0].data)["waypoints"] == []
    )
