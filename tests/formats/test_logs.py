"""What holds for both log formats: damage, changes of setting, options and limits."""

import gc
import os
import time
import tracemalloc
import warnings

import numpy as np
import pytest
from PIL import Image

from auvdetect import InputError, InputWarning, read
from auvdetect.records import PER_PING, SIDES
from tests.formats.logfiles import assert_echoes, block, mutated, parts_of, seabed, whole, write, xtf_header

ECHOES = seabed()


@pytest.fixture(params=["xtf", "jsf"])
def suffix(request):
    return request.param


@pytest.fixture
def log(tmp_path, suffix):
    return lambda *parts: write(tmp_path / f"log.{suffix}", *parts)


def quietly(path, swath_pings=32):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)
        return list(read(path, swath_pings))


def ping_by_ping(swaths):
    """Everything that a swath says about each of its pings."""
    shared = ("stream", "dtype", "range_m", "start_m", "geometry", "layback_m", "frequency_hz", "nav_error_m")
    arrays = (*SIDES, *PER_PING, "depth_m")
    return [
        (
            swath.first_ping + row,
            [getattr(swath, name) for name in shared],
            [None if (values := getattr(swath, name)) is None else values[row].tobytes() for name in arrays],
        )
        for swath in swaths
        for row in range(swath.pings)
    ]


@pytest.mark.parametrize("kept", [1, 13, 20, 200, 300, 700])
def test_a_log_cut_short_gives_every_whole_ping(log, suffix, kept):
    header, pings = parts_of(suffix, ECHOES)
    offset = len(header) + 39 * len(pings[0])
    with pytest.warns(InputWarning, match=f"skipped {kept} bytes at offset {offset}$"):
        assert_echoes(whole(log(header, pings[:-1], pings[-1][:kept])), ECHOES[:, :-1])


@pytest.mark.parametrize("kept", [0, 20, 400, 700])
def test_a_zero_filled_tail_is_skipped_with_the_ping_that_it_swallowed(log, suffix, kept):
    header, pings = parts_of(suffix, ECHOES)
    offset = len(header) + 39 * len(pings[0])
    with pytest.warns(InputWarning, match=f"skipped {kept + 100_000} bytes at offset {offset}$"):
        assert_echoes(whole(log(header, pings[:-1], pings[-1][:kept], bytes(100_000))), ECHOES[:, :-1])


@pytest.mark.parametrize("at", [0, 1, 20, 40])
@pytest.mark.parametrize(
    "stray", [b"\x07", b"\xce\xfa" * 40, b"\x01\x16" * 40, bytes(333), np.random.default_rng(0).bytes(90_000)], ids=len
)
def test_stray_bytes_between_packets_cost_no_ping(log, suffix, at, stray):
    header, pings = parts_of(suffix, ECHOES)
    offset = len(header) + at * len(pings[0])
    with pytest.warns(InputWarning, match=f"skipped {len(stray)} bytes at offset {offset}$"):
        assert_echoes(whole(log(header, pings[:at], stray, pings[at:])), ECHOES)


@pytest.mark.parametrize("kept", [5, 100, 500])
def test_a_packet_cut_short_in_mid_file_does_not_swallow_the_next(log, suffix, kept):
    header, pings = parts_of(suffix, ECHOES)
    with pytest.warns(InputWarning, match=f"skipped {kept} bytes"):
        swath = whole(log(header, pings[:20], pings[20][:kept], pings[21:]))
    assert_echoes(swath, np.delete(ECHOES, 20, axis=1))


@pytest.mark.parametrize("pings_claimed", [0, 1.3, 5, 2000, 2_000_000])
def test_a_damaged_length_costs_only_its_own_packet(log, suffix, pings_claimed):
    header, pings = parts_of(suffix, ECHOES)
    at, own_header = (10, 0) if suffix == "xtf" else (12, 16)
    length = max(0, int(pings_claimed * len(pings[0])) - own_header)
    pings[20] = pings[20][:at] + length.to_bytes(4, "little") + pings[20][at + 4 :]
    with pytest.warns(InputWarning, match="skipped"):
        swaths = list(read(log(header, pings)))
    ports = np.concatenate([swath.port for swath in swaths if swath.port is not None])
    np.testing.assert_array_equal(ports, np.delete(ECHOES[0], 20, axis=0))


def test_much_damage_gives_one_warning_with_the_total(log, suffix):
    header, pings = parts_of(suffix, ECHOES)
    with pytest.warns(InputWarning, match=r"and 37 more stretches \(120 bytes in all\)") as caught:
        assert_echoes(whole(log(header, [ping + b"abc" for ping in pings])), ECHOES)
    assert len(caught) == 1


def test_two_logs_joined_end_to_end_are_read_as_one(log, suffix):
    header, pings = parts_of(suffix, ECHOES)
    assert sum(map(len, quietly(log(header, pings, header, pings)))) == 80


def test_samples_that_imitate_a_marker_are_samples(log, suffix):
    echoes = ECHOES.copy()
    echoes[:, :, 100:116] = np.frombuffer(block(32, (0, "H8xI", 0xFACE, 300), (16, "HxxH6xI", 0x1601, 80, 300)), "<u2")
    assert_echoes(whole(log(*parts_of(suffix, echoes))), echoes)


def test_a_swath_ends_where_range_or_sample_count_changes(log, suffix):
    rows = [[row[: 128 if i >= 30 else 256] for i, row in enumerate(side)] for side in ECHOES]
    swaths = list(read(log(*parts_of(suffix, rows, lambda i: {"range_m": 30 if i < 10 else 50})), 16))
    found = [(swath.first_ping, swath.pings, round(swath.range_m, 2), swath.samples) for swath in swaths]
    assert found == [(0, 10, 30, 256), (10, 16, 50, 256), (26, 4, 50, 256), (30, 10, 50, 128)]


def test_jitter_in_range_is_no_change(log, suffix):
    swath = whole(log(*parts_of(suffix, ECHOES, lambda i: {"range_m": 30 + 0.05 * np.sin(i)})))
    assert swath.range_m == pytest.approx(30, abs=1e-3)
    assert_echoes(swath, ECHOES)


def test_jitter_in_the_sample_count_is_no_change(log, suffix):
    rows = [[row[: 256 - i % 2] for i, row in enumerate(side)] for side in ECHOES]
    swath = whole(log(*parts_of(suffix, rows, lambda i: {"range_m": 30 * (256 - i % 2) / 256})))
    np.testing.assert_array_equal(swath.starboard[:, :255], ECHOES[1, :, :255])


@pytest.mark.parametrize("seed", range(3))
def test_values_do_not_depend_on_the_swath_size(log, suffix, seed):
    rng = np.random.default_rng(seed)
    echoes, change = seabed(pings=700, samples=130, seed=seed), rng.integers(100, 600)

    def each(i):
        weight = -1 if i == change + 50 else 0
        return {
            "range_m": 30 + i * 0.001 + 10 * (i > change) + rng.normal(0, 0.01),
            "weight": weight,
            "layback": i / 99,
        }

    header, pings = parts_of(suffix, echoes, each)
    path = log(header, pings[:300], b"stray", pings[300][:900], pings[301:])
    expected = ping_by_ping(quietly(path, 10**12))
    assert len(expected) >= 699
    for swath_pings in (1, 7, 64, 257):
        swaths = quietly(path, swath_pings)
        assert max(map(len, swaths)) <= swath_pings
        assert ping_by_ping(swaths) == expected


def test_the_longest_pings_fit_the_wire_at_the_default_swath_size(log, suffix):
    echoes = seabed(pings=33, samples=32_768)
    first, _ = read(log(*parts_of(suffix, echoes, lambda i: {"weight": 1})))
    assert (first.pings, first.samples, first.dtype) == (32, 32_768, "f4")
    assert first.port.nbytes + first.starboard.nbytes < 15 << 20


def test_options_reach_the_swath(log, suffix):
    options = {"offset_forward_m": -1.5, "offset_starboard_m": 0.5, "layback_m": 20, "ping_spacing_m": 0.2}
    options |= {"amplitude": "log", "geometry": "ground"}
    swath = whole(log(*parts_of(suffix, ECHOES)), declination_deg=-3, **options)
    assert {name: getattr(swath, name) for name in options} == options
    assert (swath.heading_deg[0], swath.range_m) == pytest.approx((358, 30), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"range_m": 0}, "--range-m"),
        ({"range_m": None}, "--range-m"),
        ({"layback_m": float("nan")}, "--layback-m"),
        ({"amplitude": "dB"}, "--amplitude"),
        ({"crs": "EPSG:1"}, "--crs EPSG:1: not a known"),
        ({"crs": "EPSG:4978"}, "neither a map projection"),
        ({"swath_pings": 0}, "--swath-pings"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(InputError, match=words):
        read("any.xtf", **options)


@pytest.mark.parametrize("name", ["DIVE.{S}", "plongée n° 2 (é).{s}", "wrong.xtf", "wrong.jsf", "no extension"])
def test_the_name_does_not_matter_and_is_the_stream(tmp_path, suffix, name):
    path = write(tmp_path / name.format(s=suffix, S=suffix.upper()), *parts_of(suffix, ECHOES))
    assert_echoes(whole(path), ECHOES)
    assert whole(f"{tmp_path}/./{path.name}").stream == f"{tmp_path}/./{path.name}"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "the file is empty"),
        (b'{"type": "FeatureCollection"}' * 99, "not an XTF.* log but a text file"),
        (b"PK\x03\x04" + bytes(2000), "but a ZIP archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (xtf_header()[:500], "ends inside its XTF header"),
        (xtf_header(), "no whole side-scan ping"),
        (bytes(5000), "run of zeros|no whole side-scan ping"),
    ],
    ids=lambda value: len(value),
)
def test_a_file_that_is_no_log_is_named_with_the_cause(log, suffix, content, words):
    with pytest.raises(InputError, match=rf"log\.{suffix}: .*({words})"):
        read(log(content))


def test_an_image_under_a_logs_name_is_refused(tmp_path, suffix):
    Image.new("L", (64, 64)).save(tmp_path / f"a.{suffix}", "PNG")
    with pytest.raises(InputError, match="but a PNG image"):
        read(tmp_path / f"a.{suffix}")


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.xtf")
    (tmp_path / "empty").mkdir()
    for name, words in (
        ("missing.xtf", "no such file"),
        ("pipe.xtf", "pipe"),
        ("empty", "holds no XTF"),
        (".", "folder"),
    ):
        with pytest.raises(InputError, match=words):
            read(tmp_path / name)


@pytest.mark.slow
def test_mutated_logs_give_swaths_or_one_clear_line(log, suffix, monkeypatch):
    header, pings = parts_of(suffix, seabed(pings=12, samples=130))
    starts = [0, 160, 256] + [len(header) + i * len(pings[0]) + part for i in range(12) for part in (0, 516)]
    usable = 0
    for seed in range(int(os.environ.get("AUVDETECT_MUTATIONS", 300))):
        # A log longer than a chunk is opened by probing it, and a shorter one is read whole.
        monkeypatch.setattr("auvdetect.formats.logs.file._CHUNK_BYTES", 1 << 22 if seed % 2 else 8192)
        path = log(mutated(header + b"".join(pings), np.random.default_rng(seed), starts))
        started = time.process_time()
        try:
            swaths = quietly(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error), seed
            continue
        assert time.process_time() - started < 2, seed
        assert sum(swath.pings * swath.samples for swath in swaths) < 100_000, seed
        assert [swath.first_ping for swath in swaths] == [0, *np.cumsum([len(swath) for swath in swaths])[:-1]], seed
        usable += 1
    assert usable > 0.7 * (seed + 1)


@pytest.mark.slow
def test_values_do_not_depend_on_the_size_of_the_chunks_that_are_read(log, suffix, monkeypatch):
    header, pings = parts_of(suffix, seabed(pings=90, samples=130))
    starts = [len(header) + i * len(pings[0]) for i in range(90)]
    for seed in range(15):
        path = log(header, mutated(b"".join(pings), np.random.default_rng(seed), starts))
        results = []
        for size in (1 << 22, 20_011, 3001):
            monkeypatch.setattr("auvdetect.formats.logs.file._CHUNK_BYTES", size)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                results.append((ping_by_ping(read(path)), sorted(str(warning.message) for warning in caught)))
        assert results[0] == results[1] == results[2], seed


def peak_bytes(path):
    tracemalloc.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InputWarning)
            return sum(map(len, read(path))), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_log_ten_times_as_long_takes_no_more_memory(log, suffix, monkeypatch):
    monkeypatch.setattr("auvdetect.formats.logs.file._CHUNK_BYTES", 1 << 18)  # so that the short log fills it too
    header, pings = parts_of(suffix, seabed(pings=600, samples=1024))
    (few, short), (many, long) = (peak_bytes(log(header, pings * times)) for times in (1, 10))
    assert many == 10 * few
    assert long < 1.2 * short


def test_a_log_that_has_been_read_leaves_nothing_for_the_garbage_collector(log, suffix):
    path = log(*parts_of(suffix, seabed(pings=600, samples=1024)))
    quietly(path)
    gc.disable()
    tracemalloc.start()
    try:
        quietly(path)
        assert tracemalloc.get_traced_memory()[0] < 100_000
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_huge_claimed_count_allocates_nothing(log, suffix):
    header, pings = parts_of(suffix, ECHOES)
    at, value = (256 + 42, b"\xff\xff\xff\x7f") if suffix == "xtf" else (16 + 16, b"\0\x0f")
    pings[5] = pings[5][:at] + value + pings[5][at + len(value) :]
    count, peak = peak_bytes(log(header, pings))
    assert count >= 39
    assert peak < 2 << 20


@pytest.mark.slow
@pytest.mark.parametrize("length", [300, 1 << 19])
def test_a_flood_of_false_headers_is_searched_in_linear_time(log, suffix, length):
    false = block(17, (0, "HB7xI", 0xFACE, 9, length) if suffix == "xtf" else (0, "HxxH6xI", 0x1601, 9, length + 1))
    header, pings = parts_of(suffix, ECHOES)
    started = time.process_time()
    assert sum(map(len, quietly(log(header, pings, false * 60_000)))) == 40
    assert time.process_time() - started < 5
