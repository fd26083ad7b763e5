import pytest

from auvdetect.detect.passes import Visit, number_passes, same_pass


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (Visit("a", 1600, 1600, 120.0), True),  # a fast sonar: many pings, little time
        (Visit("a", 1100, 1100, 121.0), False),  # a slow one
        (Visit("a", 1030, 1030, 9000.0), True),  # the clock was reset
        (Visit("a", 1201, 1201, 100.0), False),  # the clock has stopped
        (Visit("a", 1200, 1500), True),
        (Visit("a", 1201, 1500), False),
        (Visit("a", 0, 5000), True),
        (Visit("b", 1000, 1000, 100.0), False),
    ],
)
def test_a_pass_is_judged_by_the_clock_and_failing_that_by_pings(later, expected):
    first = Visit("a", 1000, 1000, 100.0)
    assert same_pass(first, later) == same_pass(later, first) == expected


def test_a_track_is_cut_at_a_new_stream_and_at_60_degrees_from_the_start_of_a_pass():
    headings_deg = [None, 350.0, 20.0, 50.0, 51.0, None, 100.0, 100.0]
    assert number_passes("aaaaaaab", headings_deg) == [1, 1, 1, 1, 2, 2, 2, 3]
