import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageColor

from auvdetect.errors import InputError
from auvdetect.records import Swath
from auvdetect.shore.waterfall import make_waterfall
from auvdetect.shore.waterfall_png import KINDS, Mark, write_marked_png


def seabed(pings=700, samples=400, seed=0, **fields):
    """Dark water, then speckle that fades to a thirtieth, with one bright object to port."""
    fade = np.where(np.arange(samples) < samples // 10, 0.01, np.geomspace(1, 1 / 40, samples))
    port, starboard = np.random.default_rng(seed).gamma(8, 1000, (2, pings, samples)) * fade
    port[295:305, 295:305] *= 6
    return Swath(**{"range_m": 40, "ping_spacing_m": 0.1, "port": port, "starboard": starboard} | fields)


def grey(waterfall):
    return np.vstack([np.asarray(tile.image()) for tile in waterfall.tiles])


def test_the_seabed_is_level_the_water_dark_and_port_on_the_left():
    image = grey(make_waterfall([seabed()]))
    assert image[:, 760:].mean() == pytest.approx(image[:, 500:540].mean(), rel=0.1)
    assert image[:, 370:430].mean() < 15
    assert image[297:303, 97:103].min() > 220
    assert image[500:512].mean() == pytest.approx(image[512:524].mean(), rel=0.03)


@pytest.mark.parametrize("swath_pings", [1, 7, 600])
def test_the_picture_does_not_depend_on_swath_size(swath_pings):
    whole = seabed()
    parts = (whole.part(start, start + swath_pings) for start in range(0, whole.pings, swath_pings))
    assert make_waterfall(parts) == make_waterfall([whole])


def test_gaps_repeats_and_range_changes_keep_pings_in_place():
    whole = seabed()
    swaths = [whole.part(10, 100), whole.part(50, 120), whole.part(200, 300).replace(range_m=40.0001)]
    tiles = make_waterfall([*swaths, whole.part(300, 310).replace(range_m=20)]).tiles
    assert [(tile.first_ping, tile.pings, tile.range_m) for tile in tiles] == [
        (10, 110, 40),
        (200, 100, 40),
        (300, 10, 20),
    ]


@pytest.mark.filterwarnings("error")
def test_a_missing_side_and_samples_that_are_not_numbers_are_black():
    port = seabed().port.copy()
    port[100:140], port[200], port[201] = np.nan, np.inf, -5
    image = grey(make_waterfall([seabed(port=port, starboard=None)]))
    assert image[:, 410:].max() == image[110:130].max() == 0
    assert image[400:, :300].mean() > 80
    assert grey(make_waterfall([Swath(range_m=30, port=np.zeros((1, 1), np.uint8))])).max() == 0


def test_spacing_comes_from_fixes_across_the_antimeridian():
    lon = (179.9997 + np.arange(700) * 0.2 / 111_200 + 180) % 360 - 180
    waterfall = make_waterfall([seabed(ping_spacing_m=None, lat=0.001, lon=lon)])
    assert [tile.spacing_m for tile in waterfall.tiles] == pytest.approx([0.2, 0.2], rel=0.01)


def test_a_long_stream_stays_within_its_bytes():
    block = seabed(512, 320)
    peaks = []
    for blocks in (4, 40):
        tracemalloc.start()
        waterfall = make_waterfall((block.replace(first_ping=512 * i) for i in range(blocks)), max_bytes=300_000)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert sum(tile.pings for tile in waterfall.tiles) == 40 * 512
    assert waterfall.nbytes <= 300_000
    assert peaks[1] < peaks[0] + 1_000_000


@pytest.mark.parametrize("kind", KINDS)
def test_a_mark_surrounds_its_object(tmp_path, kind):
    write_marked_png(tmp_path / "w.png", make_waterfall([seabed()]), [Mark("port", 300, 300, kind)])
    image = np.asarray(Image.open(tmp_path / "w.png"))[40:]
    y, x = np.argwhere((image == ImageColor.getrgb(KINDS[kind][0])).all(axis=2)).mean(axis=0).round().astype(int)
    assert image[y - 3 : y + 3, x - 3 : x + 3, 2].min() > 180


def test_no_pings_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no pings"):
        write_marked_png(tmp_path / "w.png", make_waterfall([]))
