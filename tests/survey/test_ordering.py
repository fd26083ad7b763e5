import numpy as np

from auvdetect.route import Leg
from auvdetect.survey.plans.ordering import in_flying_order


def test_rounding_does_not_choose_between_equally_long_tours():
    random, first_starts = np.random.default_rng(0), set()
    for _ in range(20):
        # Slanted lanes, each longer than the last, so that no two ends are equally far towards a compass point.
        lanes = [(east_m + 1e-11 * random.normal(), 50 + east_m / 10) for east_m in (0, 10, 30)]
        legs = [Leg(complex(east_m, -half_m), complex(east_m + 1, half_m)) for east_m, half_m in lanes]
        first_starts.add(np.round(in_flying_order(legs, keep_direction=False)[0].start, 3))
    assert len(first_starts) == 1
