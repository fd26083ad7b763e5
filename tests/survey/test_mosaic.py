"""The mosaic, checked through GDAL as a GIS would read it."""

import io
import math
import pickle
import resource
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Geod, Transformer
from scipy import ndimage

import auvdetect
from auvdetect.detect.detector import search_all
from auvdetect.detect.outlets import Outlets
from auvdetect.survey.mosaic import canvas
from auvdetect.survey.mosaic.build import write_mosaic
from auvdetect.survey.mosaic.preview import Preview, map_picture
from firmware_sim import simulate
from tests.detect.test_real_logs import OBJECTS

GEOD = Geod(ellps="WGS84")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mosaic")
    mission = simulate(folder / "a.xtf", seed=4, minutes=3, heading_deg=35, mines_per_km2=2500, depth_m=100)
    write_mosaic(folder / "a.xtf", folder / "a.tif")
    return mission, folder / "a.xtf", folder / "a.tif"


def pixel_of(raster, lat, lon):
    x, y = Transformer.from_crs(4326, raster.crs, always_xy=True).transform(lon, lat)
    column, row = (x - raster.transform.c) / raster.res[0], (raster.transform.f - y) / raster.res[1]
    return row - 0.5, column - 0.5


def object_offset_m(greys, row, column):
    """From a place to the object near it, whose top lies between its highlight and the start of its shadow."""
    top, left = round(row) - 20, round(column) - 20
    smooth = ndimage.gaussian_filter(greys[top : top + 41, left : left + 41].astype(float), 1.2)
    cells = np.moveaxis(np.indices(smooth.shape), 0, -1)
    near = np.linalg.norm(cells - 20, axis=-1) < 12
    bright = cells[near & (smooth > (smooth[near].max() + 100) / 2)].mean(axis=0)
    dark = cells[near & (smooth < (smooth[near].min() + 100) / 2)]
    dark = dark[np.argsort(np.linalg.norm(dark - bright, axis=1))[:12]].mean(axis=0)
    return math.dist((bright + dark) / 2, (row - top, column - left)) * 0.12


def chip_offset_m(raster, seen):
    """From a detection to where its own picture, turned north up, best fits the mosaic; and how well it fits."""
    greys, chip = raster.read(1).astype(float), seen.chip.to_array()[14:27, 18:38].astype(float)
    along, out = np.mgrid[-6:7, -6:14] * 0.12
    beam = math.radians(seen.heading_deg + (90 if seen.side == "starboard" else -90))
    ahead = math.radians(seen.heading_deg)
    row, column = pixel_of(raster, seen.lat, seen.lon)
    rows = row - (out * math.cos(beam) + along * math.cos(ahead)) / 0.12
    columns = column + (out * math.sin(beam) + along * math.sin(ahead)) / 0.12
    fits = {
        (down, right): np.corrcoef(
            chip.ravel(), ndimage.map_coordinates(greys, [rows + down, columns + right], order=1).ravel()
        )[0, 1]
        for down in range(-10, 11)
        for right in range(-10, 11)
    }
    best = max(fits, key=fits.get)
    return math.hypot(*best) * 0.12, fits[best]


def test_it_is_a_cog_in_the_local_zone_with_true_overviews(survey):
    assert "LAYOUT=COG" in subprocess.run(["gdalinfo", survey[2]], capture_output=True, text=True, check=True).stdout
    with rasterio.open(survey[2]) as raster, rasterio.open(survey[2], overview_level=0) as half:
        assert (raster.crs.to_epsg(), raster.nodata, raster.transform[:5:4]) == (32629, 0, (0.12, -0.12))
        full, small = raster.read(1), half.read(1)
    means = full[: len(full) // 2 * 2, : full.shape[1] // 2 * 2].reshape(len(full) // 2, 2, -1, 2)
    seen = means.min(axis=(1, 3)) > 0
    assert abs(small[: len(seen), : seen.shape[1]] - means.mean(axis=(1, 3)))[seen].max() <= 0.5
    assert np.array_equal(np.asarray(Image.open(survey[2])), full)


@pytest.mark.parametrize("crs", [None, "EPSG:3763"])
def test_objects_lie_where_the_truth_has_them(survey, tmp_path, crs):
    mission, log, path = survey
    if crs:
        write_mosaic(log, path := tmp_path / "b.tif", crs=crs)
    small = [item for item in mission.truth if item.kind != "cylinder"]
    with rasterio.open(path) as raster:
        assert raster.crs.to_epsg() == (3763 if crs else 32629)
        offsets = [object_offset_m(raster.read(1), *pixel_of(raster, item.lat, item.lon)) for item in small]
    assert len(offsets) >= 8
    assert max(offsets) <= 0.5


def test_passes_and_turns_leave_no_hole_or_stripe(survey):
    with rasterio.open(survey[2]) as raster:
        greys = raster.read(1)
    seen = greys > 0
    assert 0.2 < seen.mean() < 0.9
    assert (ndimage.binary_fill_holes(seen) & ~seen).sum() == 0
    inside = ndimage.minimum_filter(seen, 41)
    level = ndimage.uniform_filter(greys.astype(float), 41)[inside]
    assert np.percentile(level, [0.5, 99.5]) == pytest.approx(100, abs=12)


def test_the_better_look_wins_in_either_order(tmp_path):
    """A mine under one track shows with the shadow that the other pass sees."""
    lon, lat, _ = GEOD.fwd(-9.12, 38.42, 0, 15)
    common = {
        "world_seed": 1,
        "mines_per_km2": 0,
        "minutes": 0.35,
        "heading_deg": 0,
        "add": [(lat, lon, "truncated_cone")],
    }
    simulate(tmp_path / "over.xtf", seed=1, **common)
    simulate(tmp_path / "west.xtf", seed=2, lon=GEOD.fwd(-9.12, 38.42, 270, 14)[0], date="2025-07-01", **common)
    for names in (["over", "west"], ["west", "over"]):
        write_mosaic([tmp_path / f"{name}.xtf" for name in names], tmp_path / "m.tif")
        with rasterio.open(tmp_path / "m.tif") as raster:
            row, column = map(round, pixel_of(raster, lat, lon))
            assert raster.read(1)[row - 1 : row + 2, column + 5 : column + 10].mean() < 50


def test_tiles_that_wait_on_disk_give_the_same_picture(survey, tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "TILES_IN_MEMORY", 1)
    write_mosaic(survey[1], tmp_path / "b.tif")
    assert (tmp_path / "b.tif").read_bytes() == survey[2].read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["b.tif"]


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_a_survey_may_cross_the_antimeridian(tmp_path, crs):
    simulate(tmp_path / "a.xtf", lat=-17, lon=179.9998, heading_deg=90, minutes=0.5, samples=256)
    made = write_mosaic(tmp_path / "a.xtf", tmp_path / "a.tif", 0.5, crs=crs)
    assert made.seen_m2 == pytest.approx(45 * 59.4, rel=0.03)
    assert max(made.width, made.height) < 130


def test_the_real_objects_lie_at_their_contacts(data, tmp_path):
    log = data / "logs" / "scotsman-iver2.xtf"
    write_mosaic(log, tmp_path / "a.tif")
    found, _ = search_all(auvdetect.Detector(threshold=-math.inf), auvdetect.read(log))
    with rasterio.open(tmp_path / "a.tif") as raster:
        greys = raster.read(1)
        for ping, sample in OBJECTS:
            port = [seen for seen in found if seen.side == "port"]
            seen = min(port, key=lambda seen: math.hypot(4 * (seen.ping - ping), seen.sample - sample))
            offset_m, fit = chip_offset_m(raster, seen)
            assert offset_m <= 0.5 and fit > 0.6
    assert (ndimage.binary_fill_holes(greys > 0) & (greys == 0)).sum() == 0


@pytest.mark.parametrize("max_bytes", [30_000_000, 200_000])
def test_the_preview_is_the_mosaic_in_degrees(survey, max_bytes):
    preview = Preview(max_bytes)
    search_all(auvdetect.Detector(outlets=Outlets(rows=preview.add_rows)), auvdetect.read(survey[1]))
    assert sum(sheet.nbytes for sheet in preview.sheets()) <= max_bytes
    picture = map_picture([pickle.loads(pickle.dumps(preview))])
    image = np.asarray(Image.open(io.BytesIO(picture.image)))
    rows, columns = np.nonzero(image[..., 3])
    lat = picture.north - (rows + 0.5) / len(image) * (picture.north - picture.south)
    lon = picture.west + (columns + 0.5) / image.shape[1] * (picture.east - picture.west)
    with rasterio.open(survey[2]) as raster:
        smooth = ndimage.gaussian_filter(raster.read(1).astype(float), 1.5)
        there = ndimage.map_coordinates(smooth, pixel_of(raster, lat, lon), order=1)
    assert np.corrcoef(image[rows, columns, 0][there > 30], there[there > 30])[0, 1] > 0.3
    assert map_picture([Preview()]) is None


def test_bad_input_is_named_and_nothing_is_lost(survey, cli, tmp_path):
    waterfall, out = tmp_path / "waterfall.tif", tmp_path / "m.tif"
    Image.fromarray(np.random.default_rng(0).integers(1, 255, (200, 400), np.uint8)).save(waterfall)
    for arguments, message in [
        ([survey[1], "-o", waterfall], "no mosaic that auvdetect made, so it will not be replaced"),
        ([survey[1], "-o", survey[1]], "ends in .tif"),
        ([waterfall, "-o", out], "cannot be put on a map"),
        ([survey[1], "-o", out, "--cell-m", "nan"], "--cell-m must be"),
        ([survey[1], "-o", out, "--output-crs", "EPSG:1"], "not a known coordinate system"),
    ]:
        status, _, errors = cli("mosaic", *arguments)
        assert status == 2 and message in errors
    assert list(tmp_path.iterdir()) == [waterfall]

    shutil.copy(survey[1], tmp_path)
    simulate(tmp_path / "far.xtf", minutes=0.2, lat=45, lon=-4, samples=128)
    status, _, errors = cli("mosaic", tmp_path, "-o", out)
    assert status == 2 and "far.xtf: it would stretch the mosaic" in errors and "waterfall" not in errors
    assert out.read_bytes() == survey[2].read_bytes()


def test_a_side_that_holds_only_noise_is_no_data(tmp_path, monkeypatch):
    mission = simulate(seed=1, minutes=1, pattern="line", heading_deg=0, depth_m=100)
    mission.write(tmp_path / "good.xtf")
    swaths, random = list(mission.swaths(256)), np.random.default_rng(0)
    deaf = [swath.replace(port=random.rayleigh(300, swath.port.shape).astype(np.uint16)) for swath in swaths]
    monkeypatch.setattr(mission, "swaths", lambda _: deaf)
    mission.write(tmp_path / "deaf.xtf")
    good = write_mosaic(tmp_path / "good.xtf", tmp_path / "a.tif")
    with pytest.warns(auvdetect.InputWarning):
        assert write_mosaic(tmp_path / "deaf.xtf", tmp_path / "a.tif").seen_m2 == pytest.approx(
            good.seen_m2 / 2, rel=0.03
        )


def test_a_box_that_is_mostly_empty_makes_a_small_file(tmp_path):
    for name, lat, lon in (("a", 38.42, -9.12), ("b", 38.44, -9.095)):
        simulate(tmp_path / f"{name}.xtf", minutes=0.2, samples=256, lat=lat, lon=lon, seed=ord(name))
    write_mosaic(tmp_path, tmp_path / "m.tif")
    assert (tmp_path / "m.tif").stat().st_size < 300_000
    with rasterio.open(tmp_path / "m.tif") as raster, rasterio.open(tmp_path / "m.tif", overview_level=2) as small:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert np.count_nonzero(small.read(1)) * 0.96**2 == pytest.approx(2 * 18 * 59.4, rel=0.15)


@pytest.fixture(scope="module")
def short_log(tmp_path_factory):
    simulate(path := tmp_path_factory.mktemp("short") / "a.xtf", minutes=0.5, samples=256, lat=60.0, heading_deg=40)
    return path


def test_the_area_seen_is_that_on_the_ground_in_any_system(short_log, tmp_path):
    utm, mercator, degrees = (
        write_mosaic(short_log, tmp_path / "m.tif", crs=crs).seen_m2 for crs in (None, "EPSG:3857", "EPSG:4326")
    )
    assert [mercator, degrees] == pytest.approx([utm, utm], rel=0.02)


@pytest.mark.parametrize("spared_bytes", [1000, 100_000])
def test_a_full_disk_is_an_error_and_keeps_the_old_mosaic(short_log, tmp_path, monkeypatch, spared_bytes):
    write_mosaic(short_log, path := tmp_path / "m.tif")
    good, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    copy = rasterio.shutil.copy

    def copy_to_a_full_disk(*arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) - spared_bytes, limits[1]))
        try:
            copy(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_to_a_full_disk)
    with pytest.raises(auvdetect.InputError, match="the disk may be full"):
        write_mosaic(short_log, path)
    assert path.read_bytes() == good and list(tmp_path.iterdir()) == [path]
