import numpy as np
import pytest

from auvdetect.onboard.budget import Pace, budget_ms, percentiles
from auvdetect.records import Swath


def swath(times, first_ping=0):
    return Swath(port=np.zeros((len(times), 4), "u1"), range_m=30, time=list(times), first_ping=first_ping)


def test_the_budget_is_a_tenth_of_the_time_covered_and_at_least_20_ms():
    assert (budget_ms(1.6), budget_ms(0.05)) == (160, 20)


@pytest.mark.parametrize("jump_s", [0, 10, 3600, -3600])
@pytest.mark.parametrize("at", [3, 28])
def test_a_clock_jump_does_not_stretch_a_swath(jump_s, at):
    pace, times = Pace(), np.arange(64) / 10
    times[32 + at :] += jump_s
    assert pace.duration_s(swath(times[:32])) == pytest.approx(3.2)
    assert pace.duration_s(swath(times[32:], 32)) == pytest.approx(3.2)


def test_without_times_the_rate_is_20_pings_a_second():
    assert Pace().duration_s(swath([None] * 32)) == pytest.approx(1.6)


def test_single_pings_take_their_rate_from_those_before():
    pace = Pace()
    durations = [pace.duration_s(swath([ping / 8], ping)) for ping in range(200)]
    assert durations[1:] == pytest.approx([0.125] * 199)


def test_percentiles_are_by_nearest_rank():
    assert percentiles(range(200, 0, -1)) == {"p50_ms": 100, "p99_ms": 198, "worst_ms": 200}
    assert percentiles([7]) == {"p50_ms": 7, "p99_ms": 7, "worst_ms": 7}
    assert set(percentiles([]).values()) == {None}
