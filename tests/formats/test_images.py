import os
import warnings

import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from PIL import Image
from scipy.ndimage import uniform_filter

from auvdetect import InputError, InputWarning, read
from auvdetect.formats import find_inputs, images
from auvdetect.formats.images import load_grey, pixel_of, swaths_of_image
from tests.formats.logfiles import seabed, whole

PORT, STARBOARD = seabed(pings=96, samples=64, dtype=np.uint8)
GREY = np.hstack([PORT[:, ::-1], STARBOARD])
GREY[40:48, 90:122] = np.linspace(100, 255, 32)


def coloured(name, grey=GREY):
    return colormaps[name](grey, bytes=True)[..., :3]


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.PNG", "a.tif", "a.TIFF", "a.bmp"])
def test_the_left_half_is_port_and_both_run_outward(tmp_path, name):
    swath = whole(save(tmp_path / name, GREY), range_m=16)
    np.testing.assert_array_equal(swath.port, PORT)
    np.testing.assert_array_equal(swath.starboard, GREY[:, 64:])
    assert (swath.range_m, swath.ping_spacing_m, swath.amplitude, swath.dtype) == (16, 0.25, "display", "u1")


@pytest.mark.parametrize("width", [64, 65])
def test_pixel_of_leads_back_to_each_sample(width):
    grey = np.arange(5 * width, dtype=np.uint16).reshape(5, width)
    swaths = list(swaths_of_image(grey, "image", 30, 2))
    assert [(swath.first_ping, swath.pings) for swath in swaths] == [(0, 2), (2, 2), (4, 1)]
    for side in ("port", "starboard"):
        for sample in range(32):
            x, y = pixel_of(side, 3, sample, width)
            assert grey[y, x] == getattr(swaths[1], side)[1, sample]


@pytest.mark.parametrize("form", ["png", "<", ">"])
def test_sixteen_bits_are_kept_as_linear_amplitude(tmp_path, form):
    deep, path = GREY.astype(np.uint16) * 257 // 2, tmp_path / ("a.png" if form == "png" else "a.tif")
    save(path, deep) if form == "png" else tifffile.imwrite(path, deep, byteorder=form)
    np.testing.assert_array_equal(load_grey(path), deep)
    assert (whole(path).dtype, whole(path).amplitude, whole(path, amplitude="log").amplitude) == ("u2", "linear", "log")


def test_a_float_tiff_keeps_its_values(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY / np.float32(255))
    np.testing.assert_array_equal(load_grey(tmp_path / "a.tif"), GREY / np.float32(255))


@pytest.mark.parametrize("name", ["gray", "copper", "hot", "afmhot", "bone", "viridis", "inferno"])
def test_a_palette_that_brightens_becomes_its_luma(tmp_path, name):
    path = save(tmp_path / "a.png", coloured(name))
    np.testing.assert_array_equal(load_grey(path), Image.fromarray(coloured(name)).convert("L"))


@pytest.mark.parametrize("name", ["jet", "turbo", "rainbow", "nipy_spectral"])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_palette_that_folds_is_inverted(tmp_path, name, indexed):
    image = Image.fromarray(GREY if indexed else coloured(name))
    if indexed:
        image.putpalette(coloured(name, np.arange(256)).tobytes())
    image.save(tmp_path / "a.png")
    errors = np.abs(load_grey(tmp_path / "a.png").astype(int) - GREY)
    assert errors.mean() < 1.5
    assert errors[40:48, 90:122].max() <= 8


def test_jet_blurred_by_jpeg_is_inverted_with_a_warning_and_viridis_needs_none(tmp_path):
    grey = uniform_filter(np.minimum(GREY * 2.0, 255), 2).astype(np.uint8)
    with pytest.warns(InputWarning, match="taken as jet"):
        levels = load_grey(save(tmp_path / "a.jpg", coloured("jet", grey), quality=85))
    assert np.abs(levels.astype(int) - grey).mean() < 10
    assert levels[42:46, 104:120].min() > 200
    levels = load_grey(save(tmp_path / "a.jpg", coloured("viridis", grey), quality=85))
    assert np.corrcoef(levels.ravel(), grey.ravel())[0, 1] > 0.98


def test_an_unknown_palette_that_folds_gives_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="palette is unknown"):
        load_grey(save(tmp_path / "a.png", coloured("ocean")))


def test_white_shadows_give_a_warning_and_can_be_inverted(tmp_path):
    path = save(tmp_path / "a.png", 255 - np.minimum(GREY * 2.0, 255).astype(np.uint8))
    with pytest.warns(InputWarning, match="--invert"):
        read(path)
    np.testing.assert_array_equal(whole(path, invert=True).port, np.minimum(PORT * 2.0, 255))


def test_real_frames_are_read_in_silence(data):
    paths = find_inputs(data / "gavia")[::7]
    assert len(paths) == 50
    assert {whole(path).samples for path in paths} == {208, 512}


def test_only_the_first_page_is_read_with_a_warning(tmp_path):
    save(tmp_path / "a.tif", GREY, save_all=True, append_images=[Image.fromarray(GREY // 2)])
    with pytest.warns(InputWarning, match="first page"):
        np.testing.assert_array_equal(load_grey(tmp_path / "a.tif"), GREY)


def test_bad_images_are_named_with_the_cause(tmp_path, monkeypatch):
    content = save(tmp_path / "good.png", GREY).read_bytes()
    cases = {b"": "empty", b"hello": "not a PNG.* text", content[:20]: "damaged", content[:3000]: "damaged"}
    for bad, words in cases.items():
        (tmp_path / "bad.png").write_bytes(bad)
        with pytest.raises(InputError, match=rf"bad\.png: .*{words}"):
            read(tmp_path / "bad.png")
    with pytest.raises(InputError, match="4 pixels wide"):
        read(save(tmp_path / "thin.png", GREY[:, :4]))
    with pytest.raises(InputError, match="--ping-spacing-m"):
        read(tmp_path / "good.png", range_m=1000)
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="more than 1,000 pixels"):
        read(tmp_path / "good.png")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
def test_mutated_images_give_swaths_or_one_clear_line(tmp_path, monkeypatch, name):
    monkeypatch.setattr(images, "MAX_PIXELS", 100_000)
    path = save(tmp_path / name, coloured("copper")[:16])
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(100):
        data = np.frombuffer(content, np.uint8).copy()
        data[rng.integers(0, 200, 3)] = rng.integers(0, 256, 3)
        path.write_bytes(data.tobytes())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", InputWarning)
                assert whole(path).pings
        except InputError as error:
            assert str(error).startswith(f"{path}: ")


def test_a_folder_that_cannot_be_listed_is_one_bad_input_among_the_rest(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if os.fspath(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (tmp_path / "locked").mkdir()
    save(tmp_path / "a.png", GREY)
    monkeypatch.setattr(os, "scandir", scandir)
    assert find_inputs(tmp_path) == [str(tmp_path / "a.png"), str(tmp_path / "locked")]
    with pytest.raises(InputError, match="locked: cannot read: Permission denied"):
        read(tmp_path / "locked")


def test_folders_give_their_sonar_files_once_and_in_natural_order(tmp_path):
    names = [
        "line2.XTF",
        "Line10.jsf",
        "b/a.png",
        "desktop.ini",
        "._line2.XTF",
        ".cache/a.png",
        "__MACOSX/a.png",
        "a.txt",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    found = find_inputs([tmp_path, tmp_path / "b" / ".." / "line2.XTF", "missing.xtf"])
    assert found == [*(str(tmp_path / name) for name in names[:3]), "missing.xtf"]


@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_geotiff_is_passed_over_in_a_folder_and_refused_by_name(tmp_path, bigtiff):
    keys = [(34735, "H", 4, (1, 1, 0, 0))]
    tifffile.imwrite(tmp_path / "mosaic.tif", np.zeros((64, 64, 2), "f4"), bigtiff=bigtiff, extratags=keys)
    tifffile.imwrite(tmp_path / "waterfall.tif", GREY, bigtiff=bigtiff)
    assert find_inputs(tmp_path) == [str(tmp_path / "waterfall.tif")]
    with pytest.raises(InputError, match=r"mosaic\.tif: a GeoTIFF is a map"):
        read(tmp_path / "mosaic.tif")
