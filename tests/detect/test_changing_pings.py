"""Automatic ranging, and pings that lack a side, cost only what they do not show."""

import numpy as np
import pytest

from tests.detect.pictures import RANGE_M, cut, everything, places, reasons_at, run, three_objects

WHOLE = three_objects()


def searched_m2(coverage):
    return sum(record.area_m2 for record in coverage if record.searched)


def ranged(share_of, pings):
    """The range is cut short by a share that changes every so many pings."""
    swaths = []
    for index, part in enumerate(cut(WHOLE, pings)):
        samples = round(512 * share_of(index))
        sides = {side: getattr(part, side)[:, :samples] for side in ("port", "starboard")}
        swaths.append(part.replace(**sides, range_m=RANGE_M * samples / 512))
    return swaths


RANGING = {
    "down by 1%": (lambda i: 1 - 0.01 * (i % 5), 12),
    "up by 1%": (lambda i: min(0.8 + 0.01 * i, 1), 12),
    "every ping": (lambda i: 1 - 0.03 * (i % 3), 1),
    "by a fifth": (lambda i: 1 - 0.2 * (i % 2), 30),
}


@pytest.mark.parametrize("name", RANGING)
def test_automatic_ranging_keeps_the_search_and_the_objects(name):
    swaths, (expected, plain) = ranged(*RANGING[name]), run([WHOLE])
    found, coverage = run(swaths)
    assert len(found) == len(expected) == 3
    for (side, *place), (true_side, *true_place) in zip(places(found), places(expected), strict=True):
        assert side == true_side
        assert place == pytest.approx(true_place, abs=3)
    assert searched_m2(coverage) >= 0.88 * searched_m2(plain) * (min(s.range_m for s in swaths) - 4.6) / 25.4
    range_m = np.concatenate([np.full(len(swath), swath.range_m) for swath in swaths])
    for record in (record for record in coverage if record.searched):
        assert np.hypot(record.far_m, 3.8) <= range_m[record.first_ping : record.first_ping + record.pings].min()


def one_sided(share, seed=0):
    random = np.random.default_rng(seed)
    lacking = [random.choice(["port", "starboard"]) if random.random() < share else None for _ in range(len(WHOLE))]
    return [part.replace(**{side: None} if side else {}) for part, side in zip(cut(WHOLE, 1), lacking, strict=True)]


def test_pings_that_lack_a_side_cost_only_themselves():
    swaths = one_sided(0.1)
    found, coverage = run(swaths)
    assert len(found) == 3
    assert searched_m2(coverage) == pytest.approx(0.95 * searched_m2(run([WHOLE])[1]), rel=0.02)
    for swath in swaths:
        for side in ("port", "starboard"):
            missing = getattr(swath, side) is None
            assert reasons_at(coverage, side, swath.first_ping, 15) == {"side missing" if missing else None}


def test_a_side_that_stops_for_long_is_missing_throughout():
    _, coverage = run([WHOLE.part(0, 200), WHOLE.part(200, 400).replace(port=None), WHOLE.part(400, 600)])
    assert all(reasons_at(coverage, "port", ping) == {"side missing"} for ping in range(200, 400))
    assert reasons_at(coverage, "port", 450, 15) == reasons_at(coverage, "starboard", 300, 15) == {None}


@pytest.mark.parametrize("name", ["down by 1%", "up by 1%", "by a fifth"])
def test_changes_give_the_same_results_however_pings_are_cut(name):
    swaths = [swath.replace(port=None) if i % 7 == 3 else swath for i, swath in enumerate(ranged(*RANGING[name]))]
    assert everything([part for swath in swaths for part in cut(swath, 5)]) == everything(swaths)
