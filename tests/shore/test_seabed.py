import pytest

from auvdetect.records import Coverage
from auvdetect.shore.report.page.map import layers_of
from auvdetect.survey.clearance import regions_of

SQUARE = ((0.0, 50.0), (0.0003, 50.0), (0.0003, 50.0002), (0.0, 50.0002))


@pytest.mark.parametrize(
    "reasons",
    [("clipped", "lost pings"), ("clipped", "nadir"), ("nadir", "turn"), ("turn", "lost pings"), ("turn", None)],
)
def test_the_map_and_the_areas_give_overlapping_passes_the_same_reason(reasons):
    stretch = {"stream": "a", "side": "port", "first_ping": 0, "pings": 100, "near_m": 0.0, "far_m": 20.0}
    coverage = [
        Coverage(**stretch, outline=SQUARE, area_m2=480.0, searched=reason is None, reason=reason) for reason in reasons
    ]
    largest = max(regions_of(coverage), key=lambda region: region.area_m2)
    assert list(layers_of(coverage))[-1] == largest.reason == reasons[1]
