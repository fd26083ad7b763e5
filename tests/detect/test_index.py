from dataclasses import replace

import pytest

from auvdetect.detect.coverage import in_searched
from auvdetect.detect.coverage.index import PingIndex
from auvdetect.records import Coverage, Detection

WHERE = {"stream": "dive", "side": "port"}
BAND = Coverage(**WHERE, first_ping=100, pings=50, near_m=4.0, far_m=29.0, outline=None, area_m2=80.0, searched=True)
SEEN = Detection(**WHERE, id=1, ping=100, sample=9, score=1.0, ground_range_m=10.0, model="m")


def test_detections_in_a_searched_band_are_kept_once_and_in_order():
    last = replace(SEEN, ping=149)
    assert in_searched([last, SEEN], [BAND, BAND]) == [last, SEEN]
    assert in_searched([SEEN], [replace(BAND, searched=False, reason="turn")]) == []


@pytest.mark.parametrize(
    "change",
    [{"stream": "other"}, {"side": "starboard"}, {"ping": 99}, {"ping": 150}]
    + [{"ground_range_m": range_m} for range_m in (3.9, 29.1, None)],
)
def test_a_detection_beside_the_band_is_left_out(change):
    assert in_searched([replace(SEEN, **change)], [BAND]) == []


def test_a_long_record_is_found_behind_shorter_ones_that_start_later():
    long, short = replace(BAND, pings=900), replace(BAND, first_ping=200, searched=False, reason="turn")
    index = PingIndex([short, long])
    assert index.containing("dive", "port", 210, 10.0) == [long, short]
    assert index.containing("dive", "port", 250, 10.0) == [long]
