"""A stretch of a log with no pings is shown, and nothing is placed across it."""

import struct

import pytest

from auvdetect.formats import read
from auvdetect.shore.report.assembly.dropouts import DropoutFinder
from auvdetect.shore.report.contents import Dropout
from auvdetect.shore.waterfall import make_waterfall
from auvdetect.survey.loading.runner import process_file
from firmware_sim import simulate
from tests.shore.synthetic import GEOD
from tests.shore.test_page_views import has_colour

FIRST_LOST, LOST = 296, 200
XTF_HEADER_BYTES = 1024
ORANGE = [255, 122, 26]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """A log at 20 pings a second, and a copy with 10 s cut out."""
    whole, cut = (tmp_path_factory.mktemp("dive") / name for name in ("whole.xtf", "cut.xtf"))
    simulate(whole, seed=3, minutes=0.7, samples=256, pattern="line", ping_rate_hz=20)
    data = whole.read_bytes()
    (ping_bytes,) = struct.unpack_from("<I", data, XTF_HEADER_BYTES + 10)
    start = XTF_HEADER_BYTES + FIRST_LOST * ping_bytes
    cut.write_bytes(data[:start] + data[start + LOST * ping_bytes :])
    return whole, cut


@pytest.mark.slow
def test_a_dropout_breaks_the_waterfall_and_the_track_and_moves_no_mark(cli, logs, open_page, tmp_path):
    whole, cut = logs
    _, _, errors = cli("report", cut, "-o", tmp_path / "r.html")
    tab = open_page(tmp_path / "r.html")
    for text in (errors, tab.text("#problems"), tab.of("#warnings", "it.textContent")):
        assert "Pings were lost: 10." in text and f"after ping {FIRST_LOST - 1} of cut.xtf" in text
    assert "· lost pings" in tab.of("#areas", "it.textContent")
    assert tab.run("DATA.map.tracks.length") == 2

    (swath,) = read(whole, 4096)
    for ping in range(FIRST_LOST - 8, FIRST_LOST + 8):
        # The first sample lies in the water column, so its place is that of the vehicle.
        lon, lat = tab.run(f"(({{ lon, lat }}) => [lon, lat])(sightingAt(DATA.recordings[0], 'port', {ping}, 0))")
        true_ping = ping if ping < FIRST_LOST else ping + LOST
        assert GEOD.inv(lon, lat, swath.lon[true_ping], swath.lat[true_ping])[2] < 0.5, ping

    tab.run(f"""app.choose(null), views.waterfall.reveal(
        {{ sightings: [sightingAt(DATA.recordings[0], "port", {FIRST_LOST}, 0)] }})""")
    assert has_colour(tab.picture("#waterfall"), ORANGE).mean() > 0.05
    tab.of("#map-mode", "(it.value = 'coverage', it.onchange())")
    assert has_colour(tab.picture("#map"), ORANGE).mean() > 0.01


def test_a_gap_in_the_ping_numbers_is_a_dropout_only_if_the_detector_calls_it_lost(logs):
    swaths = list(read(logs[0], 100))
    finder, kept = DropoutFinder(), [swaths[0], swaths[2]]
    for swath in kept:
        finder.push(swath)
    record = process_file(logs[0]).coverage[0]
    lost = type(record)(**vars(record) | {"first_ping": 100, "pings": 100, "searched": False, "reason": "lost pings"})
    assert finder.finish([], [record], make_waterfall(kept)) == []
    expected = Dropout(99, 200, pytest.approx(5.05, abs=0.02), pytest.approx(7.5, rel=0.1))
    assert finder.finish([], [lost], make_waterfall(kept)) == [expected]
