"""Each kernel against its slow reference, given the same input."""

from dataclasses import replace

import numpy as np
import pytest

import auvdetect
from auvdetect.detect.detector import search_all
from auvdetect.detect.image import onset, peaks
from auvdetect.detect.searcher import Searcher
from auvdetect.jit import loops, simd
from auvdetect.jit.simd import N
from auvdetect.model.reading import read_cnn
from tests import naive
from tests.detect.pictures import SPACING_M, cut, plant, seabed, swath_of
from tests.detect.recorder import Recorder
from tests.golden import MODELS

# Samples finer than the cells, much finer, and coarser; the first range is a whole number of vectors.
SETTINGS = [(30.72, 512), (25.0, 2000), (30.0, 200)]


@pytest.fixture(scope="module", params=SETTINGS)
def swath(request):
    range_m, samples = request.param
    random, altitude = np.random.default_rng(samples), 4 + np.sin(np.arange(900) / 90)
    sides = [seabed(900, samples, altitude, seed, range_m) * random.uniform(0.9, 1.1, (900, 1)) for seed in (0, 1)]
    crowd = [(0, 450 + 9 * i, 8 + 2.5 * i) for i in range(7)]
    strewn = zip(random.integers(0, 2, 25), random.integers(0, 900, 25), random.uniform(5, range_m, 25), strict=True)
    for side, ping, slant_m in [*strewn, *crowd, (1, 1, 9), (1, 898, 15)]:
        plant(sides[side], ping, slant_m, *random.uniform(0.3, 1.5, 2), range_m)
    # A long object, a field of stones, dark specks, and a rough patch of peaks that are nothing.
    sides[1][500:620] *= np.kron(random.lognormal(0, 0.5, (40, 125)), np.ones((3, 16 * samples // 2000 + 1)))[
        :, :samples
    ]
    plant(sides[1], 300, 12, 2.2, 2.0, range_m)
    for i in range(24):
        plant(sides[0], 640 + 14 * (i % 3), 7 + 2.1 * (i // 3), 0.3, 0.5, range_m)
    for i in range(8):
        sides[1][700 + 20 * i : 705 + 20 * i, samples * (10 + i) // 30 :][:, : samples // 60] *= 0.1
    return swath_of(*sides, range_m=range_m)


@pytest.fixture(scope="module")
def scene(swath):
    return swath, Recorder(cut(swath, 50))


@pytest.fixture(scope="module", params=MODELS)
def scored(request, swath):
    model = auvdetect.load_model(MODELS[request.param])
    return model, Recorder(cut(swath, 50), model)


def sides_of(run):
    for side in range(2):
        pictures = {name: values[:, side] for name, values in run.pictures.items() if values.ndim > 1}
        seabed = np.arange(pictures["level"].shape[1]) >= pictures["first"][:, None]
        yield pictures | {
            "seabed": seabed,
            "ping": run.pictures["ping"],
            "altitude": run.pictures["altitude"],
            "smooth": naive.smooth(pictures["contrast"]),
            "deviation": pictures["deviation"] / 2,
            "coarse": pictures["coarse"] / 2,
            "clutter": pictures["clutter"].transpose(1, 0, 2),
        }


def test_grid_is_the_mean_over_each_cell(scene):
    swath, run = scene
    levels, _ = naive.grid([swath.port, swath.starboard], swath.range_m, SPACING_M)
    np.testing.assert_allclose(run.pictures["level"], levels.transpose(1, 0, 2), rtol=1e-4)


def test_bottom_is_the_best_path(scene):
    _, run = scene
    error = np.abs(run.pictures["altitude"] - naive.bottom(run.pictures["level"].transpose(1, 0, 2)))
    # The kernel's logarithm is rounded, which may tip a near tie.
    assert error.max() <= 1
    assert (error == 0).mean() > 0.95


def test_the_exponent_gives_the_usual_roughness_from_version_3(swath, scored):
    model, run = scored
    for side in sides_of(run):
        expected = naive.exponents(side["level"], side["first"], swath.range_m / swath.samples)
        np.testing.assert_allclose(side["exponent"], expected if model.recipe.version >= 3 else 1, rtol=1e-4)


def test_contrast_is_the_log_ratio_less_stripes(scored):
    for side in sides_of(scored[1]):
        error = np.abs(side["contrast"] - naive.contrast(side["level"], side["first"], side["exponent"]))
        assert error.max() <= 2
        assert (error == 0).mean() > 0.995


def test_smoothing_and_filters_are_exact(scene):
    for i, side in enumerate(sides_of(scene[1])):
        blurred = side["smooth"]
        np.testing.assert_array_equal(scene[1].pictures["smooth"][:, i], blurred[1:-1])
        np.testing.assert_array_equal(side["range"], naive.local_range(blurred)[1:-1])
        for name, reference in (("deviation", naive.local_deviation), ("coarse", naive.local_coarse)):
            short_by = reference(blurred)[1:-1] - side[name]
            assert short_by.min() > -1e-4
            assert short_by.max() < 0.55


def test_foreground_is_each_filter_over_its_clutter(scored):
    model, run = scored
    for side in sides_of(run):
        score, clutter = naive.foreground(
            *(side[name] for name in ("smooth", "range", "deviation", "coarse", "seabed")), model.recipe.version
        )
        np.testing.assert_allclose(side["foreground"] / 256, score, atol=0.005)
        np.testing.assert_allclose(side["clutter"][:, side["seabed"]], np.array(clutter)[:, side["seabed"]], rtol=1e-5)


def test_peaks_are_the_local_maxima_and_the_strongest_become_candidates(scored):
    model, run = scored
    found = [
        (row, i, column, side["foreground"][row, column])
        for i, side in enumerate(sides_of(run))
        for row, column in zip(*naive.peaks(side["foreground"]), strict=True)
    ]
    np.testing.assert_array_equal(run.table, sorted(found))
    chosen = naive.candidates(model, list(sides_of(run)), run.table)
    assert 20 < chosen.sum() < len(chosen)
    assert [slot for slot, _ in run.features] == list(np.flatnonzero(chosen))


def test_features_and_scores_equal_the_reference(swath, scored):
    model, run = scored
    sides, spared = [side | {"sample_m": swath.range_m / swath.samples} for side in sides_of(run)], 0
    for (slot, values), score in zip(run.features, run.scores, strict=True):
        expected_score, expected = naive.described(model, sides[run.table[slot, 1]], run.table, slot)
        named = dict(zip(model.recipe.features, values, strict=True))
        assert {name: named[name] for name in expected} == pytest.approx(expected, abs=2e-4)
        assert score == pytest.approx(expected_score, abs=1e-4)
        spared += "object" not in expected
    assert (0 < spared < len(run.scores)) == (model.gate is not None)


def with_an_object():
    port = seabed()
    plant(port, 200, 15)
    return swath_of(port, seabed(seed=1))


@pytest.mark.parametrize(
    "layers",
    [
        [],
        [(3, 2, 32), (4, 2, 16), (3, 1, 80)],
        [(4, 2, 16), (3, 2, 64), (3, 2, 112)],
    ],
)
def test_a_cnn_of_any_allowed_shape_equals_the_reference(layers):
    random, shape, arrays = np.random.default_rng(0), np.array([32, 48, 2]), {}
    layers = [*layers, (0, 0, 32), (0, 0, 4)]
    for i, (size, stride, channels) in enumerate(layers):
        kernel = random.integers(-127, 128, (*((size, size) if stride else shape[:2]), shape[2], channels), np.int8)
        affine = [np.full(channels, 0.02 / kernel[..., 0].size ** 0.5), random.normal(0, 0.1, channels)]
        arrays |= {f"shape_kernel_{i}": kernel, f"shape_affine_{i}": np.array(affine, np.float32)}
        shape = np.array([*(shape[:2] // stride if stride else (1, 1)), channels])
    cnn = read_cnn(arrays | {"shape_strides": np.array([stride for _, stride, _ in layers])})
    model, swath = replace(auvdetect.load_model(MODELS[3]), cnn=cnn, gate=None), with_an_object()
    run = Recorder([swath], model)
    sides = [side | {"sample_m": swath.range_m / swath.samples} for side in sides_of(run)]
    assert run.features
    for slot, values in run.features:
        _, expected = naive.described(model, sides[run.table[slot, 1]], run.table, slot)
        named = dict(zip(model.recipe.features, values, strict=True))
        assert {name: named[name] for name in expected} == pytest.approx(expected, abs=2e-4)


def test_a_model_that_reads_grey_levels_gets_them_with_no_outlet_set():
    model = auvdetect.load_model(MODELS[3])
    model = replace(model, features=tuple(name.replace("contrast_", "grey_") for name in model.features), gate=None)
    found, _ = search_all(Searcher(model, threshold=-np.inf), [with_an_object()])
    assert found
    assert found == Recorder([with_an_object()], model).detections


def test_without_coverage_the_same_objects_are_found(swath):
    parts = cut(swath, 50)
    del parts[7]
    found, coverage = search_all(Searcher(threshold=-np.inf, keeps_coverage=False), parts)
    assert not coverage
    assert len(found) > 20
    assert found == search_all(Searcher(threshold=-np.inf), parts)[0]


@loops
def _take_logs(values):
    for at in range(0, len(values), N):
        simd.store(values, at, onset._log(simd.load(values, at, N)))


def test_the_vector_logarithm_is_as_exact_as_a_float32():
    values = np.r_[np.geomspace(1e-30, 1e30, 512), np.linspace(0.5, 4, 512)].astype(np.float32)
    expected = np.log(values, dtype=np.float64)
    _take_logs(values)
    np.testing.assert_allclose(values, expected, rtol=2e-7, atol=2e-7)


def test_the_grey_histogram_counts_raw_levels():
    port = np.where(seabed() > 20, 100.0, 2.0)
    port[190:211, 200:206], port[190:211, 206:260] = 250, 10
    run = Recorder([swath_of(port, port * 0 + port[0])])
    grey = run.features[int(np.argmax(run.table[[slot for slot, _ in run.features], 3]))][1][:16]
    assert grey.sum() == pytest.approx(1)
    assert set(np.argsort(grey)[-3:]) == {10 // 16, 100 // 16, 250 // 16}


def test_overlap_suppression_equals_the_reference():
    random = np.random.default_rng(0)
    table = np.column_stack([np.sort(random.integers(0, 500, 256)), random.integers(0, (2, 250, 9), (256, 3))])
    scores = random.normal(size=256)
    expected = naive.survivors(table, scores)
    assert 50 < expected.sum() < 230
    np.testing.assert_array_equal(peaks.survivors(table, scores), expected)


def test_the_whole_reference_finds_what_the_detector_finds(swath, scored):
    model, run = scored
    _, scores = naive.detect(model, swath.port, swath.starboard, swath.range_m, SPACING_M)
    best = sorted(found.score for found in run.detections)[-8:]
    assert best == pytest.approx(sorted(scores)[-8:], abs=0.05)
