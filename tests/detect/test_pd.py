import json
import math
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import firmware_sim
from auvdetect import load_model
from auvdetect.detect.check.estimate import Evidence
from auvdetect.detect.coverage.profile import MAX_PD, RecentPd
from auvdetect.detect.detector import Detector, search_all
from auvdetect.detect.searcher import Searcher
from auvdetect.model.pd import KEY, predict, predictor_of
from auvdetect.records import SIDES, Swath
from benchmarks.clearance.reliability import count_found
from tests.survey.lanes import lane

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model-v1.npz"


def line(**settings):
    mission = firmware_sim.simulate(**{"pattern": "line", "minutes": 1, "mines_per_km2": 0, "seed": 6} | settings)
    return next(mission.swaths(mission.pings))


@pytest.fixture(scope="module")
def sand():
    return line(samples=512)


def coverage_of(swath, model=None, **options):
    return search_all(Detector(model, **options), [swath])[1]


def mean_pd(swath, model=None, **options):
    searched = [one for one in coverage_of(swath, model, **options) if one.searched and one.pd is not None]
    return np.average([record.pd for record in searched], weights=[record.area_m2 for record in searched])


def test_every_record_has_a_pd_which_is_the_mean_of_its_steps_and_0_where_not_searched(sand):
    records = search_all(Detector(), [sand.part(0, 600), sand.part(700, 1200)])[1]
    assert {"nadir", "lost pings", None} <= {record.reason for record in records}
    for record in records:
        assert record.pd == pytest.approx(np.mean(record.pd_by_range), abs=1e-3)
        assert 0.5 < record.pd <= MAX_PD if record.searched else record.pd == 0


@pytest.mark.parametrize("swath_pings", [1, 37])
def test_pd_does_not_depend_on_swath_size_or_on_an_earlier_stream(sand, swath_pings):
    swaths = [sand.part(start, start + swath_pings) for start in range(0, sand.pings, swath_pings)]
    earlier = line(range_m=75, minutes=0.3, seed=7)
    records = search_all(Detector(), [earlier, *swaths])[1]
    assert [record for record in records if record.stream == sand.stream] == coverage_of(sand)


def test_pd_does_not_depend_on_when_the_work_is_done_or_on_a_reused_buffer(sand):
    detector, records = Detector(), []
    buffer = np.empty((2, 50, sand.samples), sand.port.dtype)
    for start in range(0, sand.pings, 50):
        part = sand.part(start, start + 50)
        buffer[:] = part.port, part.starboard
        detector.push(part.replace(port=buffer[0], starboard=buffer[1]))
        detector.work()
        records += detector.take_coverage(wait=False)
    assert detector.has_work and len(records) < len(coverage_of(sand))
    detector.flush()
    assert records + detector.take_coverage() == coverage_of(sand)


def test_the_pings_of_a_later_check_are_kept_however_they_are_cut_and_after_a_change_of_range(sand):
    def checked(swath_pings):
        heard = []
        detector = Detector(on_basis=lambda *pair: heard.append(pair))
        buffer = np.empty((swath_pings, sand.samples), sand.port.dtype)
        for first_ping in range(0, 6 * sand.pings, swath_pings):
            start = first_ping % sand.pings
            buffer[:] = sand.port[start : start + swath_pings]
            range_m = 30.0 if first_ping < 5 * sand.pings else 45.0
            detector.push(Swath(port=buffer, first_ping=first_ping, range_m=range_m, ping_spacing_m=0.075))
            buffer[:] = 0
            detector.take_coverage()
        detector.flush()
        detector.take_coverage()
        return [(record.pd, len(basis.evidence.checks), basis.evidence.mines) for record, basis in heard]

    whole = checked(sand.pings)
    assert checked(20) == whole
    assert [count for count, _ in groupby(count for _, count, _ in whole)] == [1, 2, 3, 4, 5, 1, 2]


def test_what_a_pd_rests_on_gives_that_of_a_search_at_another_threshold(sand):
    heard = []
    records = coverage_of(sand, threshold=-1.0, on_basis=lambda *pair: heard.append(pair))
    assert [record for record, _ in heard] == [record for record in records if record.searched]
    at_one = [record for record in coverage_of(sand, threshold=1.0) if record.searched]
    assert [basis.rated(record, 1.0) for record, basis in heard] == at_one


def test_the_check_changes_nothing_but_the_pd():
    mined = line(samples=512, mines_per_km2=2000)
    found, records = search_all(Detector(), [mined])
    unrated = [replace(record, pd=None, pd_by_range=None) if record.searched else record for record in records]
    assert found and (found, unrated) == search_all(Searcher(), [mined])


def test_a_stream_too_short_to_plant_in_states_no_pd_whatever_came_before(sand):
    records = search_all(Detector(), [sand, sand.part(0, 70).replace(stream="short")])[1]
    assert {record.pd for record in records if record.searched and record.stream == "short"} == {None}


def filled(samples, decibels):
    """With diffuse multipath, which fills every shadow."""
    power = samples.astype(float) ** 2
    late = np.clip(np.arange(samples.shape[1]) / samples.shape[1] * 7.5 - 1.3, 0, 1)
    other_paths = 10 ** (decibels / 10) * late * power.mean(axis=0)
    return 0.4 * np.sqrt(power + np.random.default_rng(0).exponential(other_paths, samples.shape))


def test_an_echo_that_comes_twice_lowers_the_pd(sand):
    again = np.pad(sand.port, ((0, 0), (50, 0)))[:, : sand.samples]
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(again.shape))
    twice = sand.replace(port=abs(sand.port + again * phases), starboard=None)
    assert mean_pd(twice) < 0.5


def test_each_side_is_checked_by_itself(sand):
    records = coverage_of(sand.replace(port=filled(sand.port, 2), starboard=filled(sand.starboard, -99)))
    port, starboard = ([one.pd for one in records if one.searched and one.side == side] for side in SIDES)
    assert max(port) < 0.6 and min(starboard) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "most_under"),
    [
        ({}, 0.08),
        ({"diffuse_path_db": 0}, 0.35),
        ({"second_path_db": -3}, 0.3),
        ({"gamma": 0.25, "seabed": "rippled"}, 0.08),
        ({"dull_share": 1}, 0.08),
    ],
)
def test_the_stated_pd_is_near_the_share_of_real_mines_found_and_not_far_above_it(settings, most_under):
    mission = firmware_sim.simulate(
        pattern="line", minutes=4, samples=512, ping_rate_hz=15, mines_per_km2=6000, seed=11, **settings
    )
    looks = [look for look in mission.looks if look.planted.mine_like]
    count = count_found(list(mission.swaths(1024)), looks, load_model(), None, ping_m=0.1)[0]
    assert count.planted > 60 and -most_under < count.claimed - count.pd < 0.1


def test_one_poor_check_outweighs_many_good_ones_before_it(sand):
    heard = []
    coverage_of(sand, on_basis=lambda *pair: heard.append(pair))
    record, basis = heard[-1]
    check = basis.evidence.checks[-1]
    good, poor = (check._replace(scores=np.full(len(check.scores), score)) for score in (9.0, -math.inf))

    def pd_after(*checks):
        evidence = Evidence(basis.evidence.expectation, checks)
        return basis._replace(evidence=evidence).rated(record, load_model().threshold).pd

    assert pd_after(*[good] * 11, poor) < 0.2 and 0.8 < pd_after(good) < pd_after(*[good] * 12)


def test_mines_that_were_planted_with_filled_shadows_stop_counting_once_dark_ones_are_proved(sand):
    heard = []
    coverage_of(sand, on_basis=lambda *pair: heard.append(pair))
    record, basis = heard[-1]
    check = basis.evidence.checks[-1]
    mines = len(check.scores)
    good = check._replace(scores=np.full(mines, 9.0), fills=np.full(mines, 0.02))

    def pd_after(*checks):
        return basis._replace(evidence=Evidence(basis.evidence.expectation, checks)).rated(record, 0.5).pd

    missed = good._replace(scores=np.where(np.arange(mines) % 2, 9.0, -math.inf))
    assert pd_after(missed, good) < pd_after(missed._replace(fills=np.full(mines, 0.4)), good) == pd_after(good)


def test_a_poor_check_under_multipath_gives_a_pd_well_below_the_share_of_its_mines_found(sand):
    heard = []
    coverage_of(sand, on_basis=lambda *pair: heard.append(pair))
    record, basis = heard[0]
    check = basis.evidence.checks[0]
    mines = len(check.scores)
    check = check._replace(scores=np.where(np.arange(mines) % 4, -math.inf, 9.0))

    def pd_if(is_veiled):
        checks = [check._replace(are_veiled=np.full(mines, is_veiled))] * 4
        return basis._replace(evidence=Evidence(basis.evidence.expectation, checks)).rated(record, 0.5).pd

    assert pd_if(False) == pytest.approx(0.27, abs=0.06) and pd_if(True) < 0.17


@pytest.mark.parametrize("path", [None, VERSION_1])
def test_pd_falls_as_the_threshold_rises_however_that_is_set(sand, path):
    model = load_model(path)
    high = float(predictor_of(model).scores[13])
    claims = [mean_pd(sand, model, threshold=value) for value in (-math.inf, model.threshold, high, 99.0)]
    assert claims[0] >= claims[1] > 0.85 > claims[2] > claims[3] == 0
    assert mean_pd(sand, model.with_threshold(high)) == claims[2]
    detector = Detector(model)
    detector.threshold = high
    assert search_all(detector, [sand])[1] == coverage_of(sand, model, threshold=high)


def test_pd_falls_with_coarse_samples_at_long_range_and_with_noise(sand):
    threshold = float(predictor_of(load_model()).scores[9])
    hiss = np.random.default_rng(0).rayleigh(2500, (2, *sand.port.shape))
    noisy = sand.replace(port=np.hypot(sand.port, hiss[0]), starboard=np.hypot(sand.starboard, hiss[1]))
    good = mean_pd(sand, threshold=threshold)
    assert mean_pd(line(range_m=150, samples=400), threshold=threshold) < good - 0.2
    assert mean_pd(noisy, threshold=threshold) < good - 0.03


def test_a_model_of_ones_own_states_the_pd_that_its_planted_mines_show(sand):
    shipped = load_model()
    high = float(predictor_of(shipped).scores[11])
    # This one finds what the shipped model finds at that threshold.
    own = replace(shipped, intercept=shipped.intercept + shipped.threshold - high)
    assert predictor_of(own) is None
    assert mean_pd(sand, own) == pytest.approx(mean_pd(sand, threshold=high), abs=0.15)
    assert mean_pd(sand, replace(own, intercept=own.intercept - 50)) < 0.05


def test_a_stored_predictor_of_version_1_expects_the_pd_that_it_did(sand):
    fixture = json.loads(VERSION_1.with_name("pd-predictor-v1.json").read_text())
    model = load_model(VERSION_1.with_name("model-v2.npz"))
    own = replace(model, intercept=model.intercept + 0.25, provenance={KEY: fixture["stored"]})
    bases = []
    coverage_of(sand, own, on_basis=lambda _, basis: bases.append(basis))
    expected = predict(bases[0].evidence.expectation.predictor, bases[0].conditions, fixture["threshold"])
    assert np.minimum(expected, MAX_PD) == pytest.approx(fixture["pd_by_range"], abs=0.005)


@pytest.mark.parametrize("damage", [{"numbers": "AAAA"}, {"numbers": 5}, {"version": 2}, {"mines": None}])
def test_a_damaged_or_newer_predictor_is_left_unused(damage):
    own = replace(load_model(), intercept=7.0)
    stored = predictor_of(load_model()).to_json(own)
    assert predictor_of(replace(own, provenance={KEY: stored}))
    assert predictor_of(replace(own, provenance={KEY: stored | damage})) is None


def test_no_pd_is_claimed_far_beyond_the_ranges_that_were_planted_in(sand):
    wide = sand.replace(port=np.repeat(sand.port, 8, 1), starboard=np.repeat(sand.starboard, 8, 1), range_m=600.0)
    far = [record.pd for record in coverage_of(wide.replace(altitude_m=None)) if record.searched and record.far_m > 400]
    assert far and set(far) == {None}


def test_recent_pd_follows_the_latest_stretch_on_the_poorer_side():
    recent = RecentPd()
    assert set(recent.fields().values()) == {None}
    port, starboard = (lane(0, 200j, pd, near_m=6.0, sides=(sign,)) for pd, sign in (((0.9, 0.3), 1), ((0.9,), -1)))
    for record in lane(0, 400j, (0.1,)) + sorted(port + starboard, key=lambda record: record.first_ping):
        recent.add(record)
    assert recent.fields() == {
        "pd": pytest.approx(0.75, abs=0.03),
        "pd_by_range": [0, 0] + [0.9] * 4 + [0.3] * 4,
        "pd_far_m": 30,
        "useful_range_m": 18,
    }


def test_seabed_before_the_first_sample_is_not_called_nadir(sand):
    late = sand.replace(port=sand.port[:, 128:], starboard=sand.starboard[:, 128:], start_m=7.5, geometry="ground")
    reasons = {record.reason for record in coverage_of(late)}
    assert "before first sample" in reasons and "nadir" not in reasons
