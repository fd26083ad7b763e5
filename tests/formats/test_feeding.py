"""Logs fed as bytes: from a socket, from a growing file, and again after a restart."""

import itertools
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest

from auvdetect import InputError, read
from auvdetect.formats import InputOptions
from auvdetect.formats.logs.file import JSF, XTF
from tests.formats.logfiles import jsf_trace, mutated, parts_of, seabed, write
from tests.formats.test_logs import ping_by_ping

FORMATS = {"xtf": XTF, "jsf": JSF}
pytestmark = pytest.mark.parametrize("suffix", FORMATS)


def reader_of(suffix, stream="live", swath_pings=7, **more):
    return FORMATS[suffix].reader(stream, InputOptions(), swath_pings, **more)


def outcome(suffix, data, cuts):
    """All that a caller can see of a log that is cut at these offsets."""
    reader, edges = reader_of(suffix), [0, *cuts, len(data)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            swaths = [swath for at, end in itertools.pairwise(edges) for swath in reader.feed(data[at:end])]
            swaths += reader.finish()
        except InputError as error:
            return str(error)
    return ping_by_ping(swaths), list(map(len, swaths)), sorted(str(warning.message) for warning in caught)


def test_a_fed_log_gives_what_its_file_gives(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", *parts_of(suffix, seabed(pings=90), lambda i: {"range_m": 30 + i // 50}))
    reader, data = reader_of(suffix, str(path)), path.read_bytes()
    swaths = [swath for at in range(0, len(data), 999) for swath in reader.feed(data[at : at + 999])]
    assert sum(map(len, swaths)) >= 90 - 7
    assert ping_by_ping(swaths + reader.finish()) == ping_by_ping(read(path))


@pytest.mark.slow
def test_results_do_not_depend_on_how_damaged_bytes_are_cut(suffix):
    header, pings = parts_of(suffix, seabed(pings=45, samples=130))
    starts = [0, 160] + [len(header) + i * len(pings[0]) for i in range(45)]
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = mutated(header + b"".join(pings), rng, starts) + bytes(int(rng.choice([0, 0, 9, 900])))
        expected = outcome(suffix, data, [])
        assert outcome(suffix, data, sorted(rng.integers(len(data) + 1, size=rng.integers(1, 300)))) == expected, seed
        if seed < 2:
            assert outcome(suffix, data, range(len(data))) == expected, seed


def test_a_pause_gives_up_the_pings_that_are_whole(suffix):
    header, pings = parts_of(suffix, seabed(pings=6))
    reader = reader_of(suffix, swath_pings=32)
    assert not reader.feed(header + b"".join(pings[:4]) + pings[4][:50])
    assert [(swath.first_ping, swath.pings) for swath in reader.flush()] == [(0, 4)]
    rest = reader.feed(pings[4][50:] + pings[5]) + reader.finish()
    assert [(swath.first_ping, swath.pings) for swath in rest] == [(4, 2)]


@pytest.mark.parametrize("share", [0.01, 0.3, 0.55, 0.99])
def test_a_resumed_log_repeats_no_ping_and_loses_none(suffix, share):
    echoes = seabed(pings=150)
    header, pings = parts_of(suffix, echoes)
    if suffix == "jsf":  # Sides that are interleaved leave few places where no ping is half read.
        order = [(first + i, side) for first in range(0, 150, 3) for side in (0, 1) for i in range(3)]
        pings = [jsf_trace(i, side, echoes[side, i]) for i, side in order]
    data = header + b"".join(pings)
    first = reader_of(suffix)
    swaths = first.feed(data[: int(share * len(data))])
    second, fed = reader_of(suffix, resume=first.checkpoint), 0
    while chunk := data[second.next_offset :][:5000]:
        swaths, fed = swaths + second.feed(chunk), fed + len(chunk)
    assert ping_by_ping(swaths + second.finish()) == outcome(suffix, data, [])[0]
    assert fed < (1.6 - share) * len(data)


def test_a_ping_is_given_at_a_pause_as_soon_as_its_last_byte_has_come(suffix):
    header, pings = parts_of(suffix, seabed(pings=6))
    counters = []
    reader = reader_of(suffix, counters=counters)
    reader.feed(header)
    for index, ping in enumerate(pings):
        half = len(ping) // 2 if index else 0  # For JSF, the port side alone.
        assert not reader.feed(ping[:half]) + reader.flush()
        assert [(swath.first_ping, swath.pings) for swath in reader.feed(ping[half:]) + reader.flush()] == [(index, 1)]
    assert not reader.finish()
    assert counters == list(range(1000, 1006))


def test_endless_junk_takes_no_memory(suffix):
    header, pings = parts_of(suffix, seabed())
    reader, junk = reader_of(suffix), b"junk" * 25_000
    reader.feed(header + b"".join(pings))
    tracemalloc.start()
    for _ in range(200):
        reader.feed(junk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_a_log_is_read_without_any_shore_side_library(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", *parts_of(suffix, seabed()))
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['PIL', 'scipy', 'pyproj', 'click', 'matplotlib']));"
        "from auvdetect.formats import read; assert sum(map(len, read(sys.argv[1]))) == 40"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


def test_flushing_with_bytes_is_feeding_them_and_flushing(suffix):
    header, pings = parts_of(suffix, seabed(pings=90))
    one, other = reader_of(suffix), reader_of(suffix)
    for data in (header + b"".join(pings[:70]), pings[70], pings[71][:99], pings[71][99:], b"".join(pings[72:])):
        assert ping_by_ping(one.flush(data)) == ping_by_ping(other.feed(data) + other.flush())
        assert (one.next_offset, one.checkpoint) == (other.next_offset, other.checkpoint)
    assert one.checkpoint.next_ping == 90
