"""Images of one side, sides that are exchanged, and options that do not apply."""

import csv
import io
import pickle
import warnings

import numpy as np
import pytest
from PIL import Image

from auvdetect import InputError, InputWarning, read
from auvdetect.formats import InputOptions, open_input
from auvdetect.formats.images import load_grey, pixel_of, place_of
from auvdetect.formats.nadir import nadir_of
from tests.formats.logfiles import assert_echoes, parts_of, seabed, whole, write

PORT, STARBOARD = ECHOES = seabed(pings=96, samples=200, dtype=np.uint8)
PICTURES = {None: np.hstack([PORT[:, ::-1], STARBOARD]), "port": PORT[:, ::-1], "starboard": STARBOARD}


@pytest.fixture
def image(tmp_path):
    def save(grey):
        Image.fromarray(grey).save(tmp_path / "a.png")
        return tmp_path / "a.png"

    return save


@pytest.mark.parametrize(("side", "other"), [("port", "starboard"), ("starboard", "port")])
def test_an_image_of_one_side_is_read_whole_with_square_pixels(image, side, other):
    swath = whole(image(PICTURES[side]), side=side, range_m=50)
    np.testing.assert_array_equal(getattr(swath, side), PORT if side == "port" else STARBOARD)
    assert (getattr(swath, other), swath.range_m, swath.ping_spacing_m) == (None, 50, 0.25)


@pytest.mark.parametrize("side", PICTURES)
@pytest.mark.parametrize("swap_sides", [False, True])
@pytest.mark.parametrize("width", [64, 65])
def test_pixels_and_samples_lead_to_each_other(image, side, swap_sides, width):
    grey, options = (
        np.arange(5 * width, dtype=np.uint16).reshape(5, width),
        InputOptions(side=side, swap_sides=swap_sides),
    )
    opened = open_input(image(grey), options)
    (swath,) = opened.swaths(9)
    places = [
        (name, 3, at)
        for name in ("port", "starboard")
        if getattr(swath, name) is not None
        for at in range(swath.samples)
    ]
    assert len(places) == (width if side else 64)
    for name, ping, sample in places:
        x, y = opened.pixel_of(name, ping, sample)
        assert grey[y, x] == getattr(swath, name)[ping, sample]
        assert pixel_of(name, ping, sample, width, options) == (x, y)
        assert place_of(x + 0.5, y + 0.5, width, options) == (name, ping, sample)


@pytest.mark.parametrize(
    ("picture", "given", "words"),
    [
        ("port", None, "one-sided.*--side port"),
        ("starboard", None, "one-sided.*--side starboard"),
        ("starboard", "port", "one-sided.*--side starboard"),
        (None, "port", "two-sided"),
    ],
)
def test_an_image_read_against_its_water_column_gives_a_warning(image, picture, given, words):
    with pytest.warns(InputWarning, match=words):
        read(image(PICTURES[picture]), side=given)


def test_a_dead_side_or_a_removed_water_column_does_not_look_one_sided():
    assert nadir_of(np.hstack([PORT[:, ::-1], 0 * STARBOARD])) is None
    port, starboard = seabed(pings=96, samples=200, water=0)
    assert nadir_of(np.hstack([port[:, ::-1], starboard])) is None


@pytest.mark.slow
def test_real_images_of_one_side_are_told_from_those_of_two(data):
    for path in (data / "other-sonars").glob("*.??g"):
        assert nadir_of(load_grey(path)) == ("right" if "port" in path.name else "middle"), path
    frames = [load_grey(path) for path in sorted((data / "gavia").glob("*/*.jpg"))]
    assert {nadir_of(grey) for grey in frames} <= {"middle", None}
    halves = [nadir_of(grey[:, grey.shape[1] // 2 :]) for grey in frames[::5]]
    assert set(halves) <= {"left", None} and halves.count("left") > 0.9 * len(halves)


def test_one_side_wider_than_a_ping_may_be_is_refused(image):
    with pytest.raises(InputError, match=r"a\.png: .* one side has at most 32768"):
        read(image(np.zeros((2, 40_000), np.uint8)), side="port")


def test_the_command_gives_the_pixel_of_an_object_in_an_image_of_one_side(cli, image):
    grey = seabed(pings=400, samples=400, dtype=np.uint8)[0]
    grey[190:210, 200:208], grey[190:210, 208:240] = 255, 1
    _, out, err = cli("detect", image(grey[:, ::-1]), "--side", "port", "--format", "csv")
    best = max(csv.DictReader(io.StringIO(out)), key=lambda row: float(row["score"]))
    assert (best["side"], int(best["x"]), int(best["y"])) == (
        "port",
        pytest.approx(190, abs=15),
        pytest.approx(200, abs=12),
    )
    assert "one-sided" not in err


@pytest.mark.parametrize("suffix", ["xtf", "jsf"])
def test_a_logs_sides_can_be_exchanged(tmp_path, suffix):
    echoes = seabed()
    assert_echoes(whole(write(tmp_path / f"a.{suffix}", *parts_of(suffix, echoes)), swap_sides=True), echoes[::-1])


@pytest.mark.parametrize("options", [{"range_m": 30}, {"range_m": 75}, {"invert": True}, {"side": "port"}])
def test_an_option_for_images_is_not_ignored_in_silence_for_a_log(tmp_path, options):
    with pytest.warns(InputWarning, match=f"a.xtf: --{next(iter(options)).replace('_', '-')} is ignored"):
        assert_echoes(whole(write(tmp_path / "a.xtf", *parts_of("xtf", seabed())), **options), seabed())


def test_options_for_logs_are_not_ignored_in_silence_for_an_image(image):
    with pytest.warns(InputWarning, match="--layback-m, --swap-lat-lon are ignored"):
        read(image(PICTURES[None]), layback_m=0, swap_lat_lon=True)


def test_the_default_range_is_not_taken_as_given(cli, tmp_path):
    assert InputOptions().range_m == 30
    assert not pickle.loads(pickle.dumps(InputOptions())).ignored_by("log")
    path = write(tmp_path / "a.xtf", *parts_of("xtf", seabed()))
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert not cli("info", path)[2]
        assert "--range-m is ignored" in cli("info", path, "--range-m", 30)[2]
