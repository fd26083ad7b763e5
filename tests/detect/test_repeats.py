import pytest

import firmware_sim
from auvdetect.detect.coverage import totals
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.repeats import without_repeats


@pytest.fixture(scope="module")
def line():
    [swath] = firmware_sim.simulate(seed=3, minutes=2, pattern="line", samples=400, mines_per_km2=2000).swaths(4096)
    return swath


def sifted(*swaths):
    return without_repeats(*search_all(Detector(), swaths))


def test_a_replay_under_a_new_name_adds_nothing_with_or_without_detections(line):
    once = search_all(Detector(), [line])
    assert once[0]
    assert sifted(line, line.replace(stream="again", first_ping=5000), line.replace(stream="thrice")) == once
    coverage = search_all(Detector(), [line, line.replace(stream="again")])[1]
    assert without_repeats([], coverage)[1] == once[1]


def test_a_replay_that_starts_midway_adds_no_area(line):
    assert sifted(line, line.part(777, 2400).replace(stream="again", first_ping=0))[1] == sifted(line)[1]


def test_a_replay_counts_where_the_first_stream_lost_its_pings(line):
    both = sifted(line.part(0, 500), line.part(2000, 2400), line.replace(stream="again"))[1]
    assert totals(both).searched_m2 == pytest.approx(totals(sifted(line)[1]).searched_m2, rel=0.15)


def test_a_later_pass_over_the_same_line_is_kept(line):
    swaths = [line, line.replace(stream="later", time=line.time + 600, lat=line.lat + 1e-6)]
    assert sifted(*swaths) == search_all(Detector(), swaths)
