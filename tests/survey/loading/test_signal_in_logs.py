"""Logs whose search was once claimed falsely, or thrown away, against the same line logged plainly."""

import warnings

import numpy as np
import pytest

from auvdetect.survey.loading.runner import process_file
from firmware_sim import simulate
from tests.formats.logfiles import xtf_channel, xtf_header, xtf_packet
from tests.formats.test_faulty_missions import OPTIONS

SAMPLE_M = 30 / 400


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """Writes the line with `spoil(ping, side, samples, random)` for each trace, which may be None, and searches it."""
    path = tmp_path_factory.mktemp("line") / "line.xtf"
    [line] = simulate(mines_per_km2=2000, **OPTIONS).swaths(10**6)

    def search(spoil):
        random, packets = np.random.default_rng(0), []
        for i in range(len(line)):
            traces = [spoil(i, side, echoes[i], random) for side, echoes in enumerate((line.port, line.starboard))]
            channels = [
                xtf_channel(side, trace.clip(0, 65535).astype("<u2")[:: 1 if side else -1], len(trace) * SAMPLE_M)
                for side, trace in enumerate(traces)
                if trace is not None
            ]
            logged = {"y": line.lat[i], "x": line.lon[i], "heading": line.heading_deg[i], "knots": 2.916}
            packets.append(xtf_packet(i, channels, time=line.time[i], altitude=line.altitude_m[i], **logged))
        path.write_bytes(xtf_header() + b"".join(packets))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            return process_file(path), " ".join(str(warning.message) for warning in caught)

    search.plain = search(lambda i, side, echoes, random: echoes)[0]
    assert len(search.plain.detections) >= 7
    return search


def test_noise_near_the_transducer_changes_no_area_and_no_height(search):
    band = (np.arange(400) >= 8) & (np.arange(400) < 30)
    result, _ = search(lambda i, side, echoes, random: echoes + band * random.rayleigh(4500, 400))
    assert result.areas.searched_m2 == pytest.approx(search.plain.areas.searched_m2, rel=0.005)
    assert result.areas.not_searched_m2["nadir"] == pytest.approx(540, rel=0.03)
    heights = [[found.height_m for found in each.detections] for each in (result, search.plain)]
    assert len(heights[0]) == len(heights[1])
    assert np.median(heights[0]) == pytest.approx(np.median(heights[1]), abs=0.05)
    assert min(heights[0]) > max(min(heights[1]) - 0.05, 0.1)


def test_a_range_of_120_m_is_searched_only_as_far_as_the_echo_lasts(search):
    def fading(i, side, echoes, random):
        level = echoes[-60:].mean() * np.exp(-np.arange(1200) / 150) + 150
        return np.r_[echoes, level * random.rayleigh(0.8, 1200)]

    result, warned = search(fading)
    assert search.plain.areas.searched_m2 <= result.areas.searched_m2 <= 8000
    assert "beyond reach" in warned


@pytest.mark.parametrize("samples_of", [lambda i: 400 - 4 * (i // 12 % 5), lambda i: 400 - 8 * (i // 36 % 2)])
def test_automatic_ranging_keeps_the_area_and_finds_each_object_once(search, samples_of):
    result, _ = search(lambda i, side, echoes, random: echoes[: samples_of(i)])
    assert result.areas.searched_m2 == pytest.approx(3080, rel=0.04)
    assert len(result.detections) == len(search.plain.detections)


def test_one_sided_pings_cost_only_themselves(search):
    lacking = np.random.default_rng(1).integers(20, size=10**4)
    result, _ = search(lambda i, side, echoes, random: None if lacking[i] == side else echoes)
    assert result.areas.searched_m2 == pytest.approx(2950, rel=0.03)
