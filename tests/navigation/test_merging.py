import math

import numpy as np
import pytest

from auvdetect import Swath
from auvdetect.navigation import merging
from auvdetect.navigation.merging import Interpolator, Navigation
from auvdetect.onboard import wire
from auvdetect.onboard.waiting import Waiting


def pings(*times, **fields):
    return Swath(range_m=30, port=np.ones((len(times), 16), "u1"), time=times, **fields)


def filled(messages, *times, **fields):
    interpolator = Interpolator()
    for message in messages:
        interpolator.add(message)
    return interpolator.fill(pings(*times, **fields))


def fix(time, **more):
    return Navigation(time, 50 + time * 1e-5, -4.0, **more)


def test_each_quantity_is_interpolated_between_its_own_messages():
    messages = [fix(10), Navigation(10.2, altitude_m=4, depth_m=7), fix(11), Navigation(12.2, altitude_m=6, depth_m=5)]
    swath = filled(messages, 10.25, 10.7)
    assert swath.lat == pytest.approx([50.0001025, 50.000107], abs=1e-10)
    assert swath.altitude_m == pytest.approx([4.05, 4.5])
    assert swath.depth_m == pytest.approx([6.95, 6.5])
    assert np.isnan(swath.heading_deg).all()


def test_heading_and_longitude_take_the_short_way_round():
    swath = filled([Navigation(0, 1, 179.99999, 350), Navigation(1, 1, -179.99997, 10)], 0.125, 0.75)
    assert swath.heading_deg == pytest.approx([352.5, 5])
    assert swath.lon == pytest.approx([179.999995, -179.99998], abs=1e-9)


def test_stale_navigation_is_unknown():
    swath = filled([fix(10), fix(11), fix(15)], 9.0, 9.9, 10.5, 11.1, 13.0, 15.1, 16.0, None)
    assert np.isfinite(swath.lat).tolist() == [False, True, True, True, False, True, False, False]


def test_no_position_is_made_up_across_a_reset_of_the_navigation():
    assert np.isnan(filled([fix(10), Navigation(11, 50.01, -4)], 10.5).lat).all()


@pytest.mark.parametrize("bad", [(0, 0), (91, 4), (math.nan, 4), (50, None), (50, math.inf)])
def test_an_impossible_position_is_passed_over(bad):
    assert filled([fix(10), Navigation(10.5, *bad), fix(11)], 10.5).lat == pytest.approx([50.000105], abs=1e-10)


def test_what_a_ping_brings_is_kept():
    swath = filled([fix(10, heading_deg=5), fix(11, heading_deg=5)], 10.2, 10.4, heading_deg=[90, None])
    assert swath.heading_deg.tolist() == [90, 5]


def test_order_and_repeats_do_not_matter():
    messages = [fix(time / 4, heading_deg=time**2 % 360) for time in range(12)]
    times = np.linspace(0, 2.7, 20)
    shuffled = [messages[index % 12] for index in np.random.default_rng(0).permutation(24)]
    assert filled(shuffled, *times).heading_deg.tolist() == filled(messages, *times).heading_deg.tolist()


def test_a_second_instrument_takes_over_only_when_the_first_falls_silent():
    first = [Navigation(time, heading_deg=10, source="ins") for time in range(4)]
    second = [Navigation(time + 0.5, heading_deg=20, source="compass") for time in range(10)]
    assert filled(sorted(first + second, key=lambda one: one.time), 1.5, 8.0).heading_deg.tolist() == [10, 20]


def test_a_clock_that_is_set_back_does_not_mix_two_runs():
    earlier = [Navigation(time + 0.5, 10, 10) for time in range(20)]
    assert filled([*earlier, fix(0), fix(1), fix(2)], 1.5).lat == pytest.approx([50.000015], abs=1e-10)


def test_old_navigation_is_forgotten(monkeypatch):
    monkeypatch.setattr(merging, "MAX_KEPT", 80)
    assert np.isfinite(filled(map(fix, range(200)), 100.5, 120.5).lat).tolist() == [False, True]


def test_without_navigation_messages_nothing_waits():
    swath = pings(10.0)
    assert Waiting(2, 3).admit(swath, 0) == [swath]


def test_a_swath_waits_for_every_running_quantity_and_its_end_waits_behind_it():
    waiting = Waiting(2, 3)
    waiting.admit(fix(10, heading_deg=0), 0)
    assert waiting.admit(pings(10.5, source="a"), 0.1) == waiting.admit(wire.End("stream"), 0.1) == []
    assert waiting.admit(fix(11), 0.2) == []
    swath, end = waiting.admit(Navigation(11, heading_deg=10), 0.3)
    assert (swath.heading_deg[0], end) == (5, wire.End("stream"))


def test_a_swath_goes_on_without_navigation_when_its_time_is_up():
    waiting = Waiting(2, 3)
    waiting.admit(Navigation(10), 0)
    assert waiting.admit(pings(10.5), 0) == waiting.release(1.9) == []
    assert np.isnan(waiting.release(2.0)[0].lat).all()
    assert len(waiting.admit(pings(14.0), 3.5)) == 1


def test_a_sonar_with_its_own_navigation_is_not_held_up_by_another():
    waiting, own = Waiting(2, 3), pings(10.5, source="own", lat=1, lon=1)
    waiting.admit(fix(10), 0)
    waiting.admit(pings(10.5), 0)
    assert waiting.admit(own, 0) == [own]


def test_one_wild_time_does_not_end_the_waiting():
    waiting = Waiting(2, 3)
    for message in (fix(10), Navigation(4e9, 50, -4), fix(11)):
        waiting.admit(message, 0)
    assert waiting.admit(pings(11.5), 0) == []


def test_waiting_swaths_take_bounded_memory():
    waiting, swath = Waiting(2, 3), Swath(range_m=30, port=np.ones((64, 16384), "u1"), time=11.0)
    waiting.admit(fix(10), 0)
    assert sum(len(waiting.admit(swath, 0)) for _ in range(50)) >= 42


def test_an_instrument_that_died_with_its_clock_ahead_locks_no_other_out():
    messages = [Navigation(500, heading_deg=10, source="a"), *(Navigation(t, heading_deg=20) for t in range(8))]
    assert filled(messages, 5.5).heading_deg.tolist() == [20]
