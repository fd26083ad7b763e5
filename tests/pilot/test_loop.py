"""The loop between the flight and the link: whatever ends it, the vehicle is handed back."""

import time

import pytest
import shapely

from auvdetect.errors import InputError
from auvdetect.geometry import bearing_deg
from auvdetect.pilot import loop
from auvdetect.pilot.briefing import Briefer
from auvdetect.pilot.flight import Flight
from auvdetect.pilot.logbook import FOLDER, logbook_path, read_logbook
from auvdetect.pilot.task import starting_course
from auvdetect.pilot.vehicle import Report
from benchmarks.pilot.stand_in import PLANE, task_over

TASK = task_over(shapely.box(0, 0, 120, 60), margin_m=40.0, goal=0.8, minutes=60.0)
START = starting_course(TASK)


class Daemon:
    queries = ("", None)

    def missions(self):
        return "j", [{"number": 1, "first_seq": None, "last_seq": 0}]

    def follow(self, since):
        yield {"type": "health", "journal": "j", "mission": 1, "sources": 1, "blind_sides": {}}


class Link:
    """To a vehicle that stands still and takes every order. Once it has a route, the `failing` calls raise errors."""

    def __init__(self, failing=(), route=None, handed_over=True):
        self.orders, self._failing, self._route, self._handed_over = [], list(failing), route, handed_over

    def _fail_if_due(self, call):
        if self.orders and call in self._failing:
            self._failing.remove(call)
            raise OSError(f"{call} is broken")

    def now(self):
        self._fail_if_due("now")
        return time.time()

    def poll(self):
        self._fail_if_due("poll")
        lat, lon = PLANE.lat_lon(START.place)
        place = {"lat": lat, "lon": lon, "heading_deg": bearing_deg(START.heading)}
        return Report(time=time.time(), handed_over=self._handed_over, route=self._route, **place)

    def send(self, order):
        self._fail_if_due("send")
        self.orders.append(order)
        self._route, self._handed_over = order.id, bool(order.waypoints)

    def publish(self, state):
        self._fail_if_due("publish")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(Briefer, "run", lambda briefer: None)
    monkeypatch.setattr(loop, "FAREWELL_S", 0.5)
    return lambda link: loop.Loop(TASK, tmp_path, Daemon(), link, link.publish).run()


@pytest.mark.parametrize("failing", [["now"], ["publish"], ["poll"] * 1000, ["poll", "send", "send"]])
def test_an_error_in_the_link_ends_in_a_hand_back_that_is_in_the_logbook(run, tmp_path, failing):
    link = Link(failing)
    with pytest.raises(OSError, match="is broken"):
        run(link)
    route, hand_back = link.orders
    assert route.waypoints and not hand_back.waypoints and hand_back.id > route.id
    assert f"{failing[0]} is broken" in hand_back.reason
    assert read_logbook(logbook_path(tmp_path, "j", 1))[1][-1].order == hand_back


@pytest.mark.parametrize(("route", "handed_over", "ids"), [(None, True, [1]), (7, True, [8]), (None, False, [])])
def test_without_a_logbook_a_vehicle_that_has_handed_over_is_handed_back(run, tmp_path, route, handed_over, ids):
    (tmp_path / FOLDER).write_text("a file in the folder's place")
    link = Link(route=route, handed_over=handed_over)
    with pytest.raises(InputError, match="cannot write"):
        run(link)
    assert [(order.id, order.waypoints) for order in link.orders] == [(number, ()) for number in ids]


def test_a_second_pilot_leaves_the_vehicle_to_the_first(run, tmp_path):
    link = Link(route=3)
    with Flight(TASK, tmp_path, "j", 1), pytest.raises(InputError, match="another pilot"):
        run(link)
    assert not link.orders


@pytest.mark.parametrize(("clock_rate", "tick_s"), [(1, loop.TICK_S), (2, loop.TICK_S / 2), (20, loop.SHORTEST_TICK_S)])
def test_the_steps_keep_up_with_a_fast_clock(tmp_path, monkeypatch, clock_rate, tick_s):
    link, real_s = Link(), 0.0
    link.now = lambda: clock_rate * real_s
    monkeypatch.setattr(loop.time, "monotonic", lambda: real_s)
    running = loop.Loop(TASK, tmp_path, Daemon(), link, print)
    for _ in range(30):
        real_s += running._tick_s
        running._read_clock()
    assert running._tick_s == pytest.approx(tick_s)
