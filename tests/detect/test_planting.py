import math

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, gaussian_filter1d

import firmware_sim
from auvdetect import InputError, load_model
from auvdetect.detect.detector import search_all
from auvdetect.detect.planting import DECOYS, MINES, Planter, Shape, plant
from auvdetect.detect.planting.cells import block_means, shares_of
from auvdetect.detect.planting.echo import View, render
from auvdetect.detect.planting.paths import Path, with_paths
from auvdetect.detect.planting.repeated_speckle import speckle_paths
from auvdetect.detect.planting.repeated_texture import RepeatedTexture
from auvdetect.detect.planting.shapes import draw
from auvdetect.detect.planting.sonar import SonarEstimate
from auvdetect.detect.planting.trial import run_trial
from auvdetect.detect.searcher import Searcher
from benchmarks.clearance.multipath import delayed, tail
from benchmarks.clearance.multipath import with_paths as heard_by


def line(**settings):
    mission = firmware_sim.simulate(**{"pattern": "line", "minutes": 1, "mines_per_km2": 0, "seed": 5} | settings)
    return next(mission.swaths(mission.pings))


@pytest.fixture(scope="module")
def sand():
    return line()


def planted(swath, swath_pings=None, **options):
    planter, step = Planter(**options), swath_pings or swath.pings
    out = list(plant((swath.part(start, start + step) for start in range(0, swath.pings, step)), planter))
    assert [part.first_ping for part in out] == [0, *np.cumsum([part.pings for part in out])[:-1]]
    return np.vstack([part.port for part in out]), planter.plants


def share_found(swath, wanted=lambda plant: True):
    model = load_model()
    outcomes = run_trial([swath], model, model.threshold, Planter(copies=2)).outcomes
    chosen = [outcome.found(model.threshold) for outcome in outcomes if wanted(outcome.plant)]
    assert len(chosen) >= 8
    return np.mean(chosen)


@pytest.mark.parametrize("ground_m", [10.0, 25.0])
def test_a_shadow_is_as_long_as_similar_triangles_say(ground_m):
    cylinder = Shape(kind="cylinder", length_m=2, width_m=0.5, height_m=0.5, aspect_deg=0, reflectivity=1)
    echo = render(cylinder, View(ground_m, 4.0, 0.1, 0.0, 0.03, 2000, False), np.array([0.0, 1.5]))
    end_m = (echo.first_sample + np.flatnonzero(echo.hidden[0] > 0.5)[-1]) * 0.03
    assert end_m == pytest.approx(ground_m * 4 / 3.5, abs=0.15)
    assert echo.power[0].max() > 2 and echo.hidden[1].max() < 0.01


def test_planting_leaves_the_recorded_pings_alone_and_changes_only_what_is_near_an_object(sand):
    before = sand.port.copy()
    port, plants = planted(sand)
    assert np.array_equal(sand.port, before)
    changed = np.flatnonzero((port != before).any(axis=1))
    on_port = [item for item in plants if item.side == "port"]
    assert len(on_port) == 9 and {item.shape.kind for item in plants} == set(MINES)
    assert all(any(item.pings[0] <= ping <= item.pings[1] for item in on_port) for ping in changed)
    assert all(item.ping in changed for item in on_port)


@pytest.mark.parametrize("swath_pings", [7, 500])
def test_planting_does_not_depend_on_swath_size(sand, swath_pings):
    (whole, plants), (cut, same) = planted(sand), planted(sand, swath_pings)
    assert same == plants and np.array_equal(whole, cut)


def test_a_trial_gives_the_records_of_a_plain_search_and_no_planted_object(sand):
    model = load_model()
    trial = run_trial([sand], model, model.threshold, Planter())
    detections, coverage = search_all(Searcher(model), [sand])
    assert [seen.id for seen in trial.detections] == [seen.id for seen in detections]
    assert trial.coverage == coverage
    assert sum(outcome.found(model.threshold) for outcome in trial.outcomes) > len(detections) + 10


def test_no_mine_shows_where_the_echo_is_only_noise(sand):
    echoes = sand.port.copy()
    echoes[:, 512:] = np.random.default_rng(0).rayleigh(3000, echoes[:, 512:].shape)
    half_dead = sand.replace(port=echoes, starboard=echoes)
    assert share_found(half_dead, lambda plant: plant.sample > 650) == 0
    assert share_found(half_dead, lambda plant: plant.sample < 400) > 0.6


def test_a_shadow_is_no_darker_than_the_noise_in_the_water_column(sand):
    def noise_shares(swath):
        return np.median([item.noise_share for item in planted(swath, clear=True)[1]])

    hiss = np.random.default_rng(0).rayleigh(3000 / math.sqrt(2), sand.port.shape)
    noisy = sand.replace(port=np.hypot(sand.port, hiss), starboard=np.hypot(sand.starboard, hiss))
    assert noise_shares(sand) < 0.03
    assert noise_shares(noisy) == pytest.approx(3000**2 / (3000**2 + np.mean(sand.port[:, 300:] ** 2.0)), abs=0.08)


def test_the_beam_is_measured_from_the_pings(sand):
    assert planted(sand)[1][-1].beam_deg == pytest.approx(0.35, abs=0.15)
    wide = gaussian_filter1d(sand.port.astype("f4"), 3, axis=0)
    assert planted(sand.replace(port=wide, starboard=wide))[1][-1].beam_deg == pytest.approx(1.4, abs=0.35)


@pytest.mark.parametrize("form", ["decibels", "bytes", "holes", "one side"])
def test_mines_are_found_in_every_form_of_sample(sand, form):
    def convert(samples):
        if form == "holes":
            return np.where(np.arange(1024) % 97, samples, np.nan)
        return 20 * np.log10(samples + 1.0) if form == "decibels" else np.clip(samples / 80, 0, 255).astype("u1")

    changes = {"port": None if form == "one side" else convert(sand.port), "starboard": convert(sand.starboard)}
    assert share_found(sand.replace(**changes, amplitude="log" if form == "decibels" else "linear")) > 0.6


def test_each_decoy_marks_the_pings_and_an_unknown_kind_is_refused(sand):
    for kind in DECOYS:
        port, plants = planted(sand.part(0, 400), kinds=[kind])
        assert not plants[0].shape.is_mine and (port != sand.port[:400]).any()
    with pytest.raises(InputError, match="cannot plant a 'torpedo'"):
        draw("torpedo", np.random.default_rng(0))


def test_ripples_along_the_track_are_not_taken_for_a_wide_beam():
    ripples = line(seed=960007, world_seed=960007, seabed="rippled", range_m=75, samples=512, heading_deg=47.2)
    assert max(item.beam_deg for item in planted(ripples)[1]) < 0.7


@pytest.mark.parametrize("bearing_deg", [20, 45, 70])
def test_ripples_shorter_than_a_patch_are_not_taken_for_noise(bearing_deg):
    random, (along, across) = np.random.default_rng(0), np.mgrid[:1024, :512] * 0.06
    bearing = math.radians(bearing_deg)
    wander = gaussian_filter(random.normal(0, 12, along.shape), 3)
    crests = np.sin((along * math.cos(bearing) + across * math.sin(bearing)) * 2 * math.pi / 0.25 + wander)
    echoes = (random.rayleigh(50, along.shape) * (across > 4)).astype(np.float32)
    shares = []
    for amplitudes in (echoes * (1 + 0.6 * crests), echoes):
        sonar = SonarEstimate(0.0, 30.72, 512, clear=True)
        list(sonar.measure(amplitudes, 0.06, (67, 67)))
        shares.append(sonar.noise_share(25.0, 5000.0))
    assert shares[0] < 0.05 and shares[1] > 0.7


def test_only_mines_are_drawn_dull_and_only_on_request():
    random = np.random.default_rng(0)

    def dull(kind, share):
        return np.mean([draw(kind, random, share).reflectivity < 0.25 for _ in range(200)])

    assert dull("cylinder", 0.4) == pytest.approx(0.4, abs=0.1)
    assert dull("cylinder", 0.0) == dull("rock", 1.0) == 0


@pytest.mark.parametrize("seed", range(6))
def test_block_means_are_those_of_numpy(seed):
    random = np.random.default_rng(seed)
    values = random.random(random.integers(1, 70, 2), np.float32)
    rows, columns, first = random.integers(1, 6, 3).tolist()
    for parity, squared in ((None, False), (0, True), (1, False)):
        used = values[:, first:] if parity is None else values[: len(values) // 2 * 2][parity::2, first:]
        height, width = len(used) // rows, used.shape[1] // columns
        blocks = used[: height * rows, : width * columns].reshape(height, rows, width, columns) ** (1 + squared)
        means = block_means(values, rows, columns, first_column=first, parity=parity, squared=squared)
        np.testing.assert_allclose(means, blocks.mean(axis=(1, 3)), rtol=1e-5)


def test_a_path_repeats_an_echo_later_and_fills_its_shadow_once_it_brings_seabed():
    cone = Shape(kind="truncated cone", length_m=1, width_m=1, height_m=0.4, aspect_deg=0, reflectivity=1)
    far, near = (View(ground_m, 4.0, 0.1, 0.0, 0.05, 1000, True) for ground_m in (25.0, 5.0))
    direct = render(cone, far, np.zeros(1))
    heard = with_paths(direct, far, [Path(share=0.3, delay_m=8.0)])
    samples = direct.power.shape[1]
    np.testing.assert_allclose(heard.hidden[:, :samples], 0.7 * direct.hidden, rtol=1e-5)
    np.testing.assert_allclose(heard.power[:, 160:], 0.3 * direct.power, rtol=1e-5)
    assert with_paths(render(cone, near, np.zeros(1)), near, [Path(share=0.3, delay_m=8.0)]).hidden.max() > 0.95


@pytest.mark.parametrize("delay", [20, 90, 260])
@pytest.mark.parametrize(
    ("gain", "least", "most"), [(0, 0, 0), (0.2, 0, 0), (0.5, 0.2, 0.5), (1, 0.45, 0.9), (3, 0.8, 1)]
)
def test_a_copy_of_the_very_samples_is_proved_at_its_delay_and_strength(delay, gain, least, most):
    random = np.random.default_rng(delay)
    direct = random.rayleigh(100, (256, 442))
    again = gain * np.pad(direct, ((0, 0), (delay, 0)))[:, :442] * np.exp(2j * np.pi * random.random(direct.shape))
    paths = result_of(speckle_paths(abs(direct + again).astype(np.float32), 0.1, 0.06))
    assert least <= sum(path.share for path in paths) <= most
    assert [path.delay_m for path in paths] == pytest.approx([0.06 * delay] * bool(least))


def result_of(steps):
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def estimate_after(swath):
    """Of the port side of a line with 4 m of altitude, 30 m of range and pings 0.1 m apart."""
    sonar = SonarEstimate(0.0, 30.0, 512)
    for start in range(0, swath.pings, 300):
        list(sonar.measure(swath.port[start : start + 300].astype(np.float32), 0.1, (62, 75)))
    return sonar


@pytest.fixture(scope="module")
def seabeds():
    steep = {"seabed": "rippled", "ripple_length_m": 1, "ripple_steepness": 0.15, "ripple_crests_deg": 10}
    kinds = {"rippled": {"seabed": "rippled"}, "steep": steep, "rocky": {"seabed": "rocky"}}
    return {name: line(samples=512, ping_rate_hz=15, heading_deg=0, **kind) for name, kind in kinds.items()}


@pytest.mark.parametrize("seabed", ["rippled", "steep", "rocky"])
def test_seabed_that_is_heard_once_proves_no_path_and_no_fill(seabeds, seabed):
    sonar = estimate_after(seabeds[seabed])
    assert not sonar.paths and sonar.noise_share(22.0, np.mean(seabeds[seabed].port[:, 360:390] ** 2.0)) < 0.2


@pytest.mark.parametrize("seabed", ["rippled", "rocky"])
@pytest.mark.parametrize(
    "paths",
    [[delayed(0, 3, swell_m=1)], [delayed(0, 1, slope=0.1)], [delayed(-5, delay_m) for delay_m in (1.3, 3, 5.5)]],
    ids=["changing with time", "changing with range", "several"],
)
def test_paths_are_proved_whatever_their_delays(seabeds, seabed, paths):
    assert sum(path.share for path in estimate_after(heard_by(seabeds[seabed], paths)).paths) > 0.25


def test_rocks_that_cast_no_shadows_show_that_a_mine_would_cast_none(seabeds):
    veiled = heard_by(seabeds["rocky"], [tail(0, 4)])
    assert estimate_after(veiled).noise_share(22.0, np.mean(veiled.port[:, 360:390] ** 2.0)) > 0.45


@pytest.mark.parametrize("depth_m", [3, 6])
def test_a_bounce_off_the_surface_is_proved_at_its_delay(depth_m):
    swath = line(samples=512, ping_rate_hz=15, seed=8, second_path_db=0, depth_m=depth_m)
    texture = RepeatedTexture(0.0, 30 / 512, 512)
    for start in range(0, swath.pings, 300):
        paths = texture.measure(shares_of(swath.port[start : start + 300].astype(np.float32), 0.1, 30 / 512), 75)
    assert paths[0].share > 0.3
    assert 20 - paths[0].source_m(20.0) == pytest.approx(depth_m * (depth_m + 4) / 20, abs=0.3)
