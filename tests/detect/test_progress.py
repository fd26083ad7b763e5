"""A vehicle that makes no progress searches nothing new, and one that does loses nothing by the check."""

from collections import Counter

import numpy as np
import pytest

import firmware_sim
from auvdetect.detect.coverage import totals
from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.detect.detector import Detector, search_all
from auvdetect.navigation.track import Track
from auvdetect.records import SIDES
from tests.detect.test_coverage import CLEAR, check_partition, pings_of
from tests.detect.voyages import along, follow, noisily

IDLE = ("stationary", "moving sideways", "retraced")
RUN = np.arange(4000) * 0.075
REST = np.zeros(4000)
NOISES = [
    {},
    {"scatter_m": 0.02},
    {"scatter_m": 0.3, "hold": 20},
    {"scatter_m": 1.0},
    {"scatter_m": 1.0, "hold": 20},
    {"wander_m": 0.5, "hold": 4},
]


def sweep(swath, lead=0):
    """The coverage of blocks as the detector cuts them: 3.2 m of the odometer, recorded 11 m later."""
    travelled, track, records, first, pushed = np.cumsum(follow(swath)[1]), Track(), [], 0, 0
    builder, count = CoverageBuilder("dive", track), len(swath)
    while first < count:
        before = travelled[first - 1] if first else 0.0
        stop, seen = (min(int(np.searchsorted(travelled, before + metres)) + 1, count) for metres in (3.2, 14.1))
        track.push(swath, pushed, pushed := max(pushed, min(seen + lead, count)))
        for side in SIDES:
            records += builder.add(side, first, stop - first, travelled[stop - 1] - before, CLEAR, seen - 1)
        first = stop
    records += builder.flush()
    check_partition(records, 0, count)
    return records


def searched_m(records):
    return sum(record.area_m2 for record in records if record.searched) / 54


def commonest(records):
    return Counter({reason: len(pings_of(records, reason)) for reason in IDLE}).most_common(1)[0][0]


def to_and_fro(metres):
    return np.abs((RUN + metres) % (2 * metres) - metres)


@pytest.mark.parametrize("noise", NOISES, ids=str)
@pytest.mark.parametrize("logged", [{}, {"speed_mps": 0.0}, {"heading_deg": None}, {"time": None}], ids=str)
def test_a_hovering_vehicle_searches_nothing(noise, logged):
    records = sweep(noisily(REST, **noise, **logged))
    assert searched_m(records) == 0
    assert commonest(records) == "stationary"
    assert {(r.area_m2, r.outline) for r in records if r.reason == "stationary"} == {(0.0, None)}


@pytest.mark.parametrize("logged", [{"speed_mps": 1.5}, {"ping_spacing_m": 0.075}, {"layback_m": 30.0}], ids=str)
def test_live_fixes_about_one_place_outweigh_the_other_sources_of_speed(logged):
    assert searched_m(sweep(noisily(REST, scatter_m=0.2, hold=4, **logged))) < 2


@pytest.mark.parametrize("noise", NOISES[:3], ids=str)
@pytest.mark.parametrize("at_rest", [np.nan, 0.0])
@pytest.mark.parametrize(("first", "pings"), [(0, 200), (1000, 200), (1000, 2000), (3000, 1000)])
def test_a_stop_adds_no_area(noise, at_rest, first, pings):
    speed = np.full(4000, 1.5)
    speed[first : first + pings] = 0
    ahead_m = np.cumsum(speed) / 20
    records = sweep(noisily(ahead_m, speed_mps=np.where(speed > 0, speed, at_rest), **noise))
    # The speed takes some metres to follow a start this sudden.
    assert -10 < searched_m(records) - ahead_m[-1] < (6 if noise else 1)


def test_a_logged_stop_adds_no_area_without_fixes():
    records = sweep(along(RUN, lat=None, lon=None, heading_deg=None, speed_mps=np.where(RUN < 75, 1.5, 0.0)))
    assert searched_m(records) == pytest.approx(75, abs=1)
    assert pings_of(records, "stationary") >= set(range(1100, 4000))


@pytest.mark.parametrize("noise", NOISES, ids=str)
@pytest.mark.parametrize("crab_deg", [90, -90, 75])
def test_a_vehicle_that_moves_sideways_searches_nothing(noise, crab_deg):
    records = sweep(noisily(RUN, heading_deg=30.0 + crab_deg, **noise))
    assert searched_m(records) < (7 if crab_deg == 75 and noise else 1e-9)
    assert commonest(records) == "moving sideways"


@pytest.mark.parametrize("noise", NOISES[:4], ids=str)
@pytest.mark.parametrize("metres", [3, 8, 22, 45])
@pytest.mark.parametrize("heading", ["kept", "turned", "none"])
def test_going_back_and_forth_searches_the_place_once(noise, metres, heading):
    ahead_m = to_and_fro(metres)
    headings = {"kept": 30.0, "turned": np.where(np.gradient(ahead_m) < 0, 210.0, 30.0), "none": None}
    records = sweep(noisily(ahead_m, heading_deg=headings[heading], **noise))
    assert metres - 10 < searched_m(records) < metres + 4
    assert metres < 22 or commonest(records) == "retraced"


def test_new_seabed_counts_again_after_a_retrace_or_a_step_aside():
    again = np.interp(RUN, [0, 60, 90, 300], [0, 60, 30, 240])
    assert searched_m(sweep(along(again))) == pytest.approx(240, abs=7)
    ahead_m, aside_m = np.interp(RUN, [0, 130, 170, 300], [0, 130, 130, 0]), np.interp(RUN, [130, 170], [0, 40])
    heading_deg = np.where(RUN < 150, 30.0, 210.0)
    assert searched_m(sweep(along(ahead_m, aside_m, heading_deg=heading_deg))) == pytest.approx(260, abs=7)


@pytest.mark.parametrize("noise", [*NOISES, {"hold": 100}, {"scatter_m": 3.0}, {"wander_m": 1.0, "hold": 20}], ids=str)
@pytest.mark.parametrize("heading_deg", [30.0, 48.0, 210.0, None])
def test_a_vehicle_under_way_ahead_or_astern_is_never_idle(noise, heading_deg):
    records = sweep(noisily(RUN, heading_deg=heading_deg, **noise))
    assert not any(record.reason in IDLE for record in records)


def test_the_summary_names_a_rest_and_gives_it_no_area():
    lines = totals(sweep(along(REST))).lines()
    assert lines == ["Searched: 0 m²", "Not searched: 0 m²", "Some pings swept no new seabed: stationary"]


def test_a_slow_vehicle_is_under_way():
    assert searched_m(sweep(noisily(RUN / 10, scatter_m=0.05, hold=4))) == pytest.approx(30, abs=1.5)


@pytest.mark.parametrize("evidence", [{"speed_mps": 1.5}, {"ping_spacing_m": 0.075}])
def test_a_position_that_never_changes_is_overruled_by_a_speed_or_a_stated_spacing(evidence):
    assert searched_m(sweep(along(REST, **evidence))) == pytest.approx(300, rel=0.01)


def test_a_short_freeze_of_the_position_is_forgiven_once_the_vehicle_is_seen_to_have_moved_on():
    frozen = RUN.copy()
    frozen[1000:1100] = frozen[1000]
    assert not pings_of(sweep(along(frozen)), "stationary")


@pytest.mark.parametrize("seed", range(12))
def test_verdicts_do_not_depend_on_how_far_the_track_has_run_ahead(seed):
    rng = np.random.default_rng(seed)
    steps = np.repeat(rng.choice([0, 0, 0.075, 0.075, -0.075], (2, 40)) * [[1], [seed % 2]], 100, axis=1)
    swath = noisily(*np.cumsum(steps, axis=1), seed=seed, **NOISES[seed % 3])
    for start in rng.integers(4000, size=4):
        for values in (swath.lat, swath.lon):
            values[start : start + 70 + 20 * seed] = values[start]
    records = sweep(swath)
    assert any(record.reason in IDLE for record in records)
    assert sweep(swath, lead=1024) == records


def test_the_detector_claims_nothing_for_a_rest_before_the_line_however_the_pings_are_cut():
    [line] = firmware_sim.simulate(seed=3, minutes=0.5, pattern="line", samples=400).swaths(4096)
    rows = np.r_[np.zeros(200, int), : len(line)]
    fields = {name: getattr(line, name)[rows] for name in ("lat", "lon", "heading_deg", "altitude_m")}
    speckle = np.where(
        np.arange(len(rows))[:, None] < 200, np.random.default_rng(0).lognormal(0, 0.2, (2, len(rows), 400)), 1
    )
    fields |= {side: getattr(line, side)[rows] * own for side, own in zip(SIDES, speckle, strict=True)}
    speed = np.r_[np.full(200, np.nan), line.speed_mps]
    rested = line.replace(time=line.time[0] + np.arange(-200, len(line)) / 20, speed_mps=speed, depth_m=10.0, **fields)
    found, records = search_all(Detector(threshold=-np.inf), [rested])
    assert searched_m(records) == pytest.approx(searched_m(search_all(Detector(), [line])[1]), rel=0.03)
    assert not any(record.searched and record.first_ping < 200 for record in records)
    cut = [rested.part(start, start + 7) for start in range(0, len(rested), 7)]
    assert search_all(Detector(threshold=-np.inf), cut) == (found, records)
    last = max(found, key=lambda detection: detection.ping)
    assert last.depth_m == pytest.approx(10 + rested.altitude_m[last.ping], abs=0.3)
    assert last.heading_deg == pytest.approx(rested.heading_deg[last.ping], abs=1)
