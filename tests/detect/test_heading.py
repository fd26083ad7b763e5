"""A wrong heading is noticed against the course made good, and a crab angle is not taken for one."""

import numpy as np
import pytest

import auvdetect
from auvdetect.detect.coverage.builder import CoverageBuilder
from auvdetect.detect.detector import Detector, search_all
from auvdetect.onboard.streams import Streams
from auvdetect.onboard.synthetic import synthetic_swaths
from auvdetect.onboard.text import troubles
from tests.detect.test_coverage import CLEAR
from tests.detect.voyages import follow, noisily, voyage

# Three lanes of 60 m, the first on 30 degrees.
_TURNS = np.concatenate([np.zeros(400), np.full(200, 9.0), np.zeros(400), np.full(200, -9.0), np.zeros(400)])
LANES = voyage(len(_TURNS), rate_hz=10, speed=1.5, turn=_TURNS)
COURSE = LANES.heading_deg
LINE = np.arange(2000) * 0.075


def judged(swath):
    """The fault, and the shares of the pings that were searched and that have a wrong heading."""
    builder, records = CoverageBuilder("s", track := follow(swath)[0]), []
    for first in range(0, swath.pings, 20):
        length_m = track.pose(first + 19.5, swath.pings).travelled_m - track.pose(first - 0.5, swath.pings).travelled_m
        records += builder.add("port", first, 20, length_m, CLEAR, min(first + 90, swath.pings - 1))
    records += builder.flush()
    shares = [sum(one.pings for one in records if one.reason == reason) for reason in (None, "wrong heading")]
    return builder.heading.fault, *(pings / swath.pings for pings in shares)


@pytest.mark.parametrize(
    ("heading_deg", "cause", "words", "most_searched"),
    [
        (COURSE + 180, "reversed", "--declination-deg 180", 0.0),
        (90 - COURSE, "from east", "from east", 0.4),
        (-COURSE, "anticlockwise", "anticlockwise", 0.15),
        (np.radians(COURSE), "radians", "radians", 0.35),
        (30.0, "stuck", "stuck", 0.6),
        (COURSE + 32, "from east", "--declination-deg -32", 0.45),
        (COURSE - 32, "turned", "--declination-deg 32", 0.45),
        (COURSE + 100, "turned", "--declination-deg -100", 0.0),
    ],
)
def test_each_wrong_heading_is_named_and_claims_no_search(heading_deg, cause, words, most_searched):
    fault, searched, wrong = judged(LANES.swath(heading_deg=heading_deg % 360))
    assert (fault.cause, words in fault.advice) == (cause, True)
    assert searched <= most_searched and wrong > 0.2


@pytest.mark.parametrize(
    "heading_deg",
    [COURSE, COURSE + 18, COURSE + 40 * np.cos(np.radians(COURSE - 30)), None],
    ids=["true", "18 degrees", "a strong current", "none"],
)
def test_a_crab_angle_is_no_fault(heading_deg):
    fault, searched, wrong = judged(LANES.swath(heading_deg=heading_deg))
    assert (fault, wrong) == (None, 0) and searched > 0.65


@pytest.mark.parametrize("noise", [{"scatter_m": 1.0, "hold": 20}, {"scatter_m": 3.0}, {"wander_m": 1.0}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_noisy_fixes_neither_make_a_fault_nor_hide_one(noise, seed):
    assert judged(noisily(LINE, heading_deg=48.0, seed=seed, **noise))[::2] == (None, 0)
    fault, searched, _ = judged(noisily(LINE, heading_deg=210.0, seed=seed, **noise))
    assert fault.cause == "reversed" and searched < 0.1


def test_the_real_logs_crab_angle_is_no_fault(data):
    detector = Detector()
    coverage = search_all(detector, auvdetect.read(data / "logs" / "scotsman-iver2.xtf"))[1]
    assert detector.heading_fault is None and "wrong heading" not in {record.reason for record in coverage}


def test_the_daemon_says_once_that_the_heading_is_wrong(caplog):
    echoes = next(synthetic_swaths(320, 256))
    swath = LANES.swath(heading_deg=(COURSE + 180) % 360).part(0, 320).replace(port=echoes.port, stream="s")
    streams = Streams(Detector, silence_s=5)
    for first in range(0, 320, 32):
        streams.swath(swath.part(first, first + 32), 0.0, lambda: True)
    assert "astern" in troubles({"heading_fault": streams.heading_fault()})[0]
    assert caplog.text.count("astern;") == 1


@pytest.mark.slow
def test_ashore_a_reversed_heading_is_named_and_the_course_can_stand_in(cli, tmp_path):
    log = tmp_path / "line.xtf"
    assert cli("simulate", "-o", log, "--minutes", 0.5, "--pattern", "line", "--samples", 256)[0] == 0
    reversed_ = ["--declination-deg", 180]
    assert "the heading points astern" in cli("mosaic", log, "-o", tmp_path / "m.tif", *reversed_)[2]
    summary = cli("detect", log, *reversed_)[2]
    assert "Searched: 0 m²" in summary and "wrong heading" in summary
    summary = cli("detect", log, *reversed_, "--ignore-heading")[2]
    assert "Searched: 0 m²" not in summary and "heading" not in summary
