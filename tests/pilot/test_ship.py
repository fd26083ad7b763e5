"""What the ship hears of a dive that the pilot flies. Cheap records stand in for the detector."""

import numpy as np
import pytest

from benchmarks.pilot.modem import delays, dive


@pytest.mark.slow
def test_the_ship_has_a_newly_laid_mine_as_new_within_two_minutes_nine_times_in_ten():
    rng = np.random.default_rng(0)
    results = [delays(flown, rng) for flown in map(dive, range(3)) for _ in range(100)]
    assert np.isfinite(results).mean(axis=0).min() >= 0.9
