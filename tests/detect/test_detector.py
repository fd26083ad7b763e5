import gc
import itertools
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import firmware_sim
from auvdetect import Detector, InputError, Swath
from auvdetect.detect.check import planted, rater
from auvdetect.detect.detector import warm_up
from auvdetect.detect.planting import echo
from tests.detect.pictures import (
    SPACING_M,
    cut,
    everything,
    places,
    plant,
    reasons_at,
    run,
    seabed,
    swath_of,
    three_objects,
)


@pytest.fixture(scope="module")
def mission():
    return next(firmware_sim.simulate(seed=3, minutes=1.5, seabed="rocky", navigation="noisy").swaths(4000))


def test_objects_are_found_placed_and_measured():
    found, _ = run([three_objects()])
    assert [item.side for item in found] == ["port", "starboard", "port"]
    for item, (ping, slant_m) in zip(found, [(100, 12), (250, 16), (400, 22)], strict=True):
        assert abs(item.ping - ping) <= 2
        assert item.sample * 30 / 512 == pytest.approx(slant_m - 0.2, abs=0.2)
        assert item.ground_range_m == pytest.approx(math.sqrt((slant_m - 0.2) ** 2 - 16), abs=0.2)
        assert item.height_m == pytest.approx(4 * 2 / (slant_m + 2), rel=0.12)
        assert (item.length_m, item.width_m) == pytest.approx((1.4, 0.5), abs=0.25)
        assert item.lat is item.time is item.position_error_m is None
        assert 0 <= item.id < 2**53
        chip = item.chip.to_array()
        assert chip[20, 24] > 180 > 50 > chip[20, 34]


def test_a_shadow_is_measured_through_the_surface_echo_but_not_off_the_edge():
    port = plant(plant(seabed(), 150, 14, shadow_m=3), 400, 28.5, shadow_m=3)
    port[130:170, 258:262] = 150
    crossed, cut_off = run([swath_of(port, seabed(seed=1))], threshold=0)[0]
    assert crossed.height_m == pytest.approx(4 * 3 / 17, rel=0.12)
    assert cut_off.height_m is None


@pytest.mark.parametrize("swath_pings", [1, 7, 64])
def test_results_do_not_depend_on_swath_size(mission, swath_pings):
    found, coverage = everything([mission])
    assert len(found) > 30
    assert everything(cut(mission, swath_pings)) == (found, coverage)


@pytest.mark.parametrize("seed", range(6))
def test_any_faulty_stream_gives_the_same_results_however_cut_and_accounts_for_every_ping(mission, seed):
    random = np.random.default_rng(seed)
    edges, pieces = np.unique([0, *random.integers(0, 1500, 12), 1500]), []
    for start, stop in itertools.pairwise(edges):
        lost = int(random.choice([0, 0, 1, 3, 40])) if start else 0
        change = [{}, {}, {}, {"port": None}, {"range_m": 40.0}, {"ping_spacing_m": 0.7}, {"ping_spacing_m": 0.002}]
        if start + lost < stop:
            pieces.append(mission.part(start + lost, stop).replace(**random.choice(change)))
    found, coverage = everything(pieces)
    assert everything([part for piece in pieces for part in cut(piece, int(random.integers(1, 90)))]) == (
        found,
        coverage,
    )
    sent = {ping for piece in pieces for ping in range(piece.first_ping, piece.first_ping + len(piece))}
    assert {item.ping for item in found} <= sent
    for side in ("port", "starboard"):
        stretches = sorted({(record.first_ping, record.pings) for record in coverage if record.side == side})
        assert [ping for first, count in stretches for ping in range(first, first + count)] == list(
            range(max(sent) + 1)
        )
        for ping in set(range(max(sent))) - sent:
            assert reasons_at(coverage, side, ping) == {"lost pings"}


def test_a_detection_comes_within_13_m_and_before_its_coverage():
    detector, seen = Detector(), []
    for swath in cut(three_objects(), 1):
        for found in detector.push(swath):
            assert (swath.first_ping - found.ping) * SPACING_M < 13
            seen.append(found.ping)
        for record in detector.take_coverage():
            assert sum(ping < record.first_ping + record.pings - 2 for ping in (100, 250, 400)) <= len(seen)
    assert len(seen) == 3


def test_a_flushed_detector_is_as_good_as_new(mission):
    detector = Detector(threshold=-math.inf)
    run([mission.part(300, 777)], detector=detector)
    assert run([mission], detector=detector) == run([mission], detector=Detector(threshold=-math.inf))


def test_memory_does_not_grow(mission, monkeypatch):
    # So that the check's evidence reaches its bounds within the first laps.
    monkeypatch.setattr(rater, "KEPT_CHECKS", 2)
    monkeypatch.setattr(rater, "KEPT_BANDS", 4)
    for mine in planted._reference_mines():
        echo._relief_of(mine)
    detector, used = Detector(), []
    tracemalloc.start()
    for lap in range(8):
        detector.push(mission.replace(first_ping=lap * len(mission), time=None, lat=None, lon=None))
        detector.take_coverage()
        gc.collect()
        sys._clear_type_cache()  # It fills, up to a bound, with names that numba looks up.
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[1] < 20_000


def test_repeated_pings_are_ignored_and_a_new_stream_flushes_the_old():
    swath = three_objects()
    expected, _ = run([swath])
    assert run([swath.part(0, 300), swath.part(100, 200), swath.part(250, 600)])[0] == expected
    detector = Detector()
    detector.push(swath.part(0, 130))
    assert places(detector.push(swath.part(0, 1).replace(stream="next"))) == places(expected[:1])


def test_an_object_on_a_short_gap_is_found_once():
    swath = three_objects()
    found, coverage = run([swath.part(0, 99), swath.part(102, 600)])
    assert [item.side for item in found] == ["port", "starboard", "port"]
    assert reasons_at(coverage, "port", 100) == {"lost pings"}
    assert reasons_at(coverage, "port", 98, 20) == reasons_at(coverage, "port", 102, 20) == {None}


def test_skipped_pings_and_a_lost_tail_are_not_searched():
    swath, detector = three_objects(), Detector()
    detector.push(swath.part(0, 200))
    detector.skip("stream", 220, 80, "overload")
    detector.push(swath.part(300, 600))
    detector.flush(next_ping=2**52)
    coverage = detector.take_coverage()
    expected = {199: {"nadir", None}, 210: {"lost pings"}, 220: {"overload"}, 2**51: {"lost pings"}}
    assert {ping: reasons_at(coverage, "starboard", ping) for ping in expected} == expected


@pytest.mark.parametrize(
    "recode",
    [
        lambda side: {"value": side.astype(np.uint16) * 200},
        lambda side: {"value": side * np.float32(1e-9)},
        lambda side: {"value": -(side * np.float32(1e12))},
        lambda side: {"value": np.repeat(side, 25, axis=1)},
        lambda side: {"value": 20 * np.log10(side + 1e-3), "amplitude": "log"},
    ],
)
def test_gain_sample_type_and_sample_count_change_nothing(recode):
    swath = three_objects()
    port, starboard = recode(swath.port), recode(swath.starboard)
    found, _ = run([swath.replace(port=port.pop("value"), starboard=starboard["value"], **port)])
    expected, _ = run([swath])
    assert [item.ping for item in found] == [item.ping for item in expected]
    assert [item.score for item in found] == pytest.approx([item.score for item in expected], abs=0.02)


def test_ground_range_data_and_a_late_start_are_placed_right():
    ground = swath_of(plant(seabed(altitude_m=0), 300, 12), None, geometry="ground", altitude_m=4.0)
    late = three_objects()
    late = late.replace(port=late.port[:, 32:], starboard=late.starboard[:, 32:], start_m=30 / 16)
    assert [item.ground_range_m for item in run([ground])[0]] == pytest.approx([11.8], abs=0.2)
    assert [item.ground_range_m for item in run([late])[0]] == pytest.approx([11.1, 15.3, 21.4], abs=0.2)


def test_a_printed_score_serves_as_a_threshold(mission):
    scores = sorted(item.score for item in everything([mission])[0])
    for rank in range(1, 9):
        assert len(run([mission], threshold=float(str(scores[-rank])))[0]) == rank
    with pytest.raises(InputError, match="threshold"):
        Detector(threshold=math.nan)


@pytest.mark.parametrize("seed", range(12))
def test_any_swath_gives_finite_results(seed):
    random = np.random.default_rng(seed)
    shape = int(random.integers(1, 300)), int(random.choice([1, 2, 17, 700]))
    wild = random.choice([0, 1, 50, 1e-40, 3e38, np.nan, np.inf, -5], shape, p=random.dirichlet(np.ones(8) / 3))
    range_m, spacing_m = float(random.choice([0.5, 2, 30, 400])), float(random.choice([0.001, 0.1, 1.0]))
    settings = {"range_m": range_m, "start_m": range_m * random.choice([0, 0.4]), "ping_spacing_m": spacing_m}
    found, coverage = everything([Swath(port=wild, altitude_m=random.choice([-1, 3, 1e9, np.inf]), **settings)])
    assert all(math.isfinite(item.score) and 0 <= item.sample < shape[1] and item.ping < shape[0] for item in found)
    assert all(reasons_at(coverage, "port", ping) for ping in range(shape[0]))


def test_nothing_compiles_after_the_warm_up(mission):
    def signatures():
        modules = [
            module
            for name, module in sys.modules.items()
            if name.startswith(("auvdetect.detect.", "auvdetect.navigation.", "auvdetect.model."))
        ]
        return sum(len(getattr(item, "signatures", ())) for module in modules for item in vars(module).values())

    warm_up()
    before = signatures()
    odd = np.frombuffer(b"\0" + mission.port.astype("<u2").tobytes(), "<u2", offset=1).reshape(mission.port.shape)
    everything([mission, mission.replace(stream="b", port=odd, starboard=None), *cut(three_objects(), 1)])
    assert signatures() == before > 10


def test_detecting_loads_no_shore_side_library():
    script = (
        "import sys, auvdetect; auvdetect.Detector();"
        "print(*sorted({'sklearn', 'skimage', 'matplotlib', 'PIL', 'click', 'pyproj'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
