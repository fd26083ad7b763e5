import numpy as np
import pytest
import shapely

from auvdetect.geometry import Plane
from auvdetect.route import Course, Leg
from auvdetect.survey.plans import SafeWater
from auvdetect.survey.plans.ordering import in_flying_order
from auvdetect.survey.plans.ways import WayFinder

SEA = shapely.box(-500, -500, 500, 500)


def ways_in(shape):
    return WayFinder(SafeWater(Plane.around(np.array([-9.0]), np.array([38.0])), shape, 8.0, 2.5))


def test_parallel_lines_are_flown_back_and_forth_from_where_the_vehicle_is():
    legs = [Leg(complex(x), x + 100j) for x in (50, 0, 100, 25, 75)]
    ordered, length_m = in_flying_order(legs, ways_in(SEA), False, start=Course(100 - 50j, 1j))
    assert [leg.start for leg in ordered] == [100, 75 + 100j, 50, 25 + 100j, 0]
    assert length_m == pytest.approx(50 + 500 + 4 * (25 + (np.pi - 2) * 9.6))
    assert set(in_flying_order(legs, ways_in(SEA), keep_direction=True)[0]) == set(legs)


def test_one_side_of_a_pier_is_finished_before_the_other():
    legs = [Leg(complex(x, y), complex(x, y + 40)) for x in (-30, 30) for y in (0, 150, 300)]
    ordered, _ = in_flying_order(legs, ways_in(SEA - shapely.box(-2, -300, 2, 600)), keep_direction=False)
    assert np.count_nonzero(np.diff([leg.start.real for leg in ordered])) == 1


def test_rounding_does_not_choose_between_equally_long_tours():
    random, first_starts = np.random.default_rng(0), set()
    for _ in range(20):
        # Slanted lanes, each longer than the last, so that no two ends are equally far towards a compass point.
        lanes = [(east_m + 1e-11 * random.normal(), 50 + east_m / 10) for east_m in (0, 25, 60)]
        legs = [Leg(complex(east_m, -half_m), complex(east_m + 1, half_m)) for east_m, half_m in lanes]
        first_starts.add(np.round(in_flying_order(legs, ways_in(SEA), keep_direction=False)[0][0].start, 3))
    assert len(first_starts) == 1
