"""A side, at a range, is searched only on evidence in its own echoes."""

import functools

import numpy as np
import pytest

import auvdetect
import firmware_sim
from auvdetect import Detector, load_model
from tests.detect.pictures import cut, everything, reasons_at, run, seabed, swath_of
from tests.golden import MODELS


@functools.cache
def mission(**settings):
    return firmware_sim.simulate(seed=3, minutes=1, pattern="line", mines_per_km2=6000, **settings)


@functools.cache
def line(**settings):
    return next(iter(mission(**settings).swaths(10_000)))


@pytest.fixture(scope="module", params=["simulated", "scotsman-iver2.xtf", "000_1236.xtf"])
def healthy(request):
    if request.param == "simulated":
        swath = line()
    else:
        swath = next(auvdetect.read(request.getfixturevalue("data") / "logs" / request.param, swath_pings=700))
    return swath, searched_m2(run([swath])[1])


def searched_m2(coverage):
    return np.array([sum(r.area_m2 for r in coverage if r.searched and r.side == s) for s in ("port", "starboard")])


def main_reason(coverage, side="starboard"):
    areas = auvdetect.detect.coverage.totals(r for r in coverage if r.side == side).not_searched_m2
    return max(areas.keys() - {"nadir", "turn"}, key=areas.get)


def spoiled(swath, spoil, sides, **fields):
    """`spoil` is given the echoes, noise at half their mean, each sample's share of the range, and the ping."""
    random, changed = np.random.default_rng(5), {}
    for side in sides:
        echoes = getattr(swath, side).astype(float)
        noise = random.rayleigh(0.4 * echoes.mean(), echoes.shape)
        values = spoil(echoes, noise, (np.arange(swath.samples) + 0.5) / swath.samples, np.arange(len(swath))[:, None])
        changed[side] = np.clip(values, 0, np.iinfo(swath.port.dtype).max).astype(swath.port.dtype)
    return swath.replace(**changed, **fields)


BOTH = ("port", "starboard")
NOISE = {"noise only", "lost bottom", "lost pings"}
BLIND = {
    "hiss": (lambda e, n, r, p: n, NOISE),
    "faint hiss": (lambda e, n, r, p: 1 + n / 20, NOISE),
    "hiss under gain": (lambda e, n, r, p: 2 * r * n, NOISE),
    "hiss under steep gain": (lambda e, n, r, p: 3 * r * r * n, NOISE),
    "hiss under a clamped gain": (lambda e, n, r, p: np.clip(5 * r, 0.5, 1.5) * n, NOISE),
    "hiss after a ringing pulse": (lambda e, n, r, p: (2 * r + 5 * np.exp(-40 * r)) * n, NOISE),
    "hiss under a hunting gain": (lambda e, n, r, p: 2 * r * np.exp(np.sin(p / 9)) * n, NOISE),
    "constant": (lambda e, n, r, p: 0 * e + e.mean(), {"constant samples"}),
    "full scale": (lambda e, n, r, p: 0 * e + 1e9, {"constant samples"}),
    "frozen": (lambda e, n, r, p: e[100 + 0 * p[:, 0]], {"stuck buffer"}),
    "cycle of 16 pings": (lambda e, n, r, p: e[100 + p[:, 0] % 16], {"stuck buffer"}),
    "far to near": (lambda e, n, r, p: e[:, ::-1], {"samples reversed", "lost pings", "copy of other side"}),
}


@pytest.mark.parametrize("fault", BLIND)
def test_a_blind_side_is_not_searched_and_its_neighbour_still_is(healthy, fault):
    (swath, before), (spoil, reasons) = healthy, BLIND[fault]
    _, coverage = run([spoiled(swath, spoil, ["starboard"])])
    port, starboard = searched_m2(coverage) / before
    assert starboard <= 0.05
    assert port >= 0.9
    assert main_reason(coverage) in reasons


@pytest.mark.parametrize("fault", BLIND)
def test_a_sonar_blind_on_both_sides_searches_nothing(healthy, fault):
    _, coverage = run([spoiled(healthy[0], BLIND[fault][0], BOTH)])
    assert (searched_m2(coverage) / healthy[1]).max() <= 0.05


def test_saturated_seabed_is_not_searched(healthy):
    swath, before = healthy
    gain = 30 * np.iinfo(swath.port.dtype).max / swath.port.mean()
    _, coverage = run([spoiled(swath, lambda e, n, r, p: e * gain, BOTH)])
    assert (searched_m2(coverage) / before).max() <= 0.05


def test_crosstalk_does_not_search_the_dead_side(healthy):
    swath, before = healthy
    _, coverage = run([spoiled(swath, lambda e, n, r, p: swath.port / 4 + n / 50, ["starboard"])])
    assert searched_m2(coverage) / before == pytest.approx([1, 0], abs=0.05)
    assert main_reason(coverage) == "copy of other side"


def decibels(echoes):
    return 20 * np.log10(echoes + 1)


@pytest.mark.parametrize(
    ("spoil", "amplitude", "version", "reason"),
    [
        (lambda e, n, r, p: decibels(e) * 65535 / 96, "linear", 2, "decibels as linear"),
        (
            lambda e, n, r, p: 65535 * (d := decibels(e) - decibels(e).min(1)[:, None]) / d.max(1)[:, None],
            "linear",
            2,
            "decibels as linear",
        ),
        (lambda e, n, r, p: e, "log", 2, "linear as decibels"),
        (lambda e, n, r, p: e, "log", 3, "linear as decibels"),
    ],
)
def test_samples_on_a_scale_that_the_model_cannot_undo_claim_no_search(spoil, amplitude, version, reason):
    detector = Detector(load_model(MODELS[version]))
    _, coverage = run([spoiled(line(), spoil, BOTH, amplitude=amplitude)], detector=detector)
    assert searched_m2(coverage).sum() == 0
    assert main_reason(coverage) == reason


def test_decibels_that_are_described_as_such_are_searched():
    _, coverage = run([spoiled(line(), lambda e, n, r, p: decibels(e) * 65535 / 96, BOTH, amplitude="log")])
    assert searched_m2(coverage) == pytest.approx(searched_m2(run([line()])[1]), rel=0.01)


def test_without_a_water_column_only_texture_counts():
    textured, featureless = line().replace(geometry="ground"), swath_of(*(seabed(seed=s, altitude_m=0) for s in (0, 1)))
    assert searched_m2(run([textured])[1]).sum() > 0.95 * searched_m2(run([line()])[1]).sum()
    for swath in (featureless.replace(geometry="ground"), spoiled(textured, lambda e, n, r, p: r * n, BOTH)):
        assert {record.reason for record in run([swath])[1]} == {"no texture"}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda e, n, r, p: np.hypot(e * np.exp(-8 * np.maximum(r - 0.25, 0)), n / 5),
        lambda e, n, r, p: np.hypot(e * np.exp(-8 * np.maximum(r - 0.25, 0)), n / 5) * 2 * r,
        lambda e, n, r, p: np.hypot(e, 12 * r * r * n),
        lambda e, n, r, p: np.where(r > 0.5, e[100], e),
    ],
    ids=["fades into hiss", "fades under gain", "drowns in amplified hiss", "far half stale"],
)
def test_only_the_range_that_shows_seabed_is_searched_and_its_mines_are_found(spoil):
    found, coverage = run([spoiled(line(), spoil, BOTH)])
    assert 0.2 < searched_m2(coverage).sum() / searched_m2(run([line()])[1]).sum() < 0.6
    looks = [look for look in mission().looks if look.planted.mine_like]
    inside = [look for look in looks if None in reasons_at(coverage, look.side, look.ping, look.ground_range_m)]
    hit = [
        any(f.side == look.side and abs(f.ping - look.ping) < 30 and abs(f.sample - look.sample) < 80 for f in found)
        for look in inside
    ]
    assert len(hit) >= 5
    assert np.mean(hit) >= 0.8


@pytest.mark.parametrize(
    "settings",
    [{}, {"seabed": "rippled"}, {"range_m": 150}, {"range_m": 100, "samples": 256}, {"range_m": 20, "altitude_m": 6}],
    ids=str,
)
def test_healthy_seabed_pays_nothing(settings):
    areas = auvdetect.detect.coverage.totals(run([line(**settings)])[1])
    signal_m2 = sum(
        m2 for why, m2 in areas.not_searched_m2.items() if why not in ("nadir", "large shadow", "dense clutter")
    )
    assert signal_m2 <= 0.01 * areas.searched_m2


def test_a_side_that_dies_is_named_within_seconds_and_cleared_when_it_recovers():
    dead = range(300, 700)
    swath = spoiled(
        line(), lambda e, n, r, p: np.where((p >= dead.start) & (p < dead.stop), 2 * r * n, e), ["starboard"]
    )
    detector, states = Detector(), []
    for part in cut(swath, 20):  # a second each
        detector.push(part)
        states.append(detector.blind_sides())
    blind = [second for second, state in enumerate(states) if state]
    assert 15 < blind[0] <= 15 + 8
    assert 35 < blind[-1] <= 35 + 12
    assert blind == list(range(blind[0], blind[-1] + 1))
    assert all(states[second].keys() == {"starboard"} for second in blind)
    detector.flush()
    coverage = detector.take_coverage()
    assert all(None not in reasons_at(coverage, "starboard", ping) for ping in dead)
    assert None in reasons_at(coverage, "starboard", 200) & reasons_at(coverage, "starboard", 900)
    assert detector.blind_sides() == {}


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_do_not_depend_on_swath_size(seed):
    random, swath = np.random.default_rng(seed), line().part(0, 800)
    for fault in random.choice(list(BLIND), 3):
        start, spoil = random.integers(0, 700), BLIND[fault][0]

        def during(e, n, r, p, start=start, spoil=spoil):
            return np.where((p >= start) & (p < start + 120), spoil(e, n, r, p), e)

        swath = spoiled(swath, during, BOTH[random.integers(2) :])
    whole = everything([swath])
    assert len({record.reason for record in whole[1]}) > 2
    assert all(everything(cut(swath, pings)) == whole for pings in (1, 37))


def test_the_command_names_the_fault_and_its_remedy(cli, tmp_path):
    from PIL import Image

    noise = np.random.default_rng(0).rayleigh(40, (600, 512)) * np.linspace(0.1, 1, 512)
    Image.fromarray(np.hstack([seabed()[:, ::-1], noise]).clip(0, 255).astype(np.uint8)).save(tmp_path / "a.png")
    status, _, error = cli("detect", tmp_path / "a.png")
    assert status == 0
    assert "a.png: 50% of the swath is not searched (noise only)" in error
    assert "check the transducer" in error
