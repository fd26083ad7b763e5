import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from scipy.stats import norm

from auvdetect import InputError
from auvdetect.formats.gis.areas import read_area
from auvdetect.shore.clearance_files import write_gaps, write_map
from auvdetect.survey.clearance import BETWEEN_LANES, clearance_of, raster, regions_of
from auvdetect.survey.clearance.effort import cumulative_pd, effort_of
from auvdetect.survey.clearance.fringes import NADIR_RAMP
from tests.survey.lanes import area_file, box, degrees, lane

WIDE_LANES = lane(30, 30 + 200j) + lane(110 + 200j, 110)


@pytest.fixture
def area(tmp_path):
    return lambda *bounds, **origin: read_area(area_file(tmp_path, box(*bounds, **origin)))


def test_clearance_is_the_mean_pd_with_little_for_nadir_and_nothing_for_the_strip_between_lanes(area):
    result = clearance_of(WIDE_LANES, area(0, 0, 140, 200))
    assert result.clearance == pytest.approx((0.8 * 104 + 0.8**2 * np.mean(NADIR_RAMP) * 16) / 140, abs=0.003)
    assert result.never_seen == pytest.approx(36 / 140, abs=1e-4)
    assert [(gap.kind, round(gap.area_m2)) for gap in result.gaps] == [("never seen", m2) for m2 in (4000, 1600, 1600)]


@pytest.mark.parametrize(("west", "east", "pd"), [(-30, -17, 0.2), (-17, -4, 0.9), (4, 17, 0.9), (17, 30, 0.2)])
def test_pd_by_range_runs_from_near_to_far_on_both_sides(area, west, east, pd):
    result = clearance_of(lane(0, 100j, (0.9, 0.2)), area(west, 0, east, 100))
    assert result.clearance == pytest.approx(pd, abs=0.03)
    assert [gap.kind for gap in result.gaps] == ["low pd"] * (pd < 0.5)


def test_a_second_pass_adds_less_than_an_independent_one_and_least_from_the_same_aspect(area):
    square, first = area(10, 10, 25, 25), lane(0, 100j, (0.6,))
    same, opposite, across = (
        clearance_of(first + lane(*ends, (0.6,)), square).clearance
        for ends in ((1, 1 + 100j), (35 + 100j, 35), (0, 100))
    )
    assert 0.65 < same < across - 0.02 and across < 1 - 0.4**2 - 0.02
    assert opposite == pytest.approx(same, abs=0.002)


def test_nadir_counts_for_nothing_beside_seabed_that_was_not_searched_or_where_it_was_not_sampled(area):
    under, records = area(-4, 0, 4, 100), lane(0, 100j)
    blind = [replace(one, searched=False, reason=one.reason or "noise only", pd=0.0) for one in records]
    unsampled = [replace(one, reason=one.reason and "before first sample") for one in records]
    assert clearance_of(records, under).clearance > 0.1 and clearance_of(records, under).never_seen > 0.99
    assert clearance_of(blind, under).clearance == 0 and clearance_of(unsampled, under).clearance < 0.01


@pytest.mark.parametrize("west", [-32, 30])
def test_a_far_margin_counts_for_nothing_and_stays_a_gap(area, west):
    result = clearance_of(lane(0, 100j), area(west, 0, west + 2, 100))
    assert result.clearance == 0 and result.never_seen > 0.99


def test_no_further_pass_lowers_the_chance():
    random = np.random.default_rng(0)
    effort = np.cumsum(
        [[effort_of(random.random(), np.exp(7j * random.random())) for _ in range(200)] for _ in range(5)], 0
    )
    assert (np.diff(cumulative_pd(effort), axis=0) > -1e-6).all()


def test_the_same_pings_count_once_under_any_name(area):
    task = area(0, 0, 140, 200)
    twice = WIDE_LANES + [replace(record, stream="copy " + record.stream) for record in WIDE_LANES]
    assert clearance_of(twice, task).clearance == clearance_of(WIDE_LANES, task).clearance


def test_navigation_error_blurs_a_swaths_edge_and_leaves_no_seam_along_it(area):
    blurred = lane(0, 200j, error_m=2.448 * 3)
    for west in (26, 29, 32):
        expected = 0.8 * norm.cdf((29.5 - west) / 3)
        assert clearance_of(blurred, area(west, 20, west + 1, 180)).clearance == pytest.approx(expected, abs=0.02)
    assert np.nanmin(clearance_of(blurred, area(15, 20, 19, 180)).cumulative_pd) > 0.79


def test_tiles_do_not_show(area, monkeypatch):
    slanted, task = lane(0, 150 + 190j, (0.9, 0.5), error_m=5) + WIDE_LANES, area(0, 0, 140, 200)
    whole = clearance_of(slanted, task).cumulative_pd
    monkeypatch.setattr(raster, "TILE_CELLS", 97)
    np.testing.assert_allclose(clearance_of(slanted, task).cumulative_pd, whole, atol=1e-4)


def test_coverage_with_no_pd_gives_an_unknown_clearance_but_its_gaps(area):
    result = clearance_of(lane(30, 30 + 200j, None), area(0, 0, 60, 200))
    assert result.clearance is None and result.unknown_pd_m2 == pytest.approx(52 * 200)
    assert [round(gap.area_m2) for gap in result.gaps] == [1600]


def test_an_area_far_from_the_track_or_a_track_with_no_place_is_refused(area, tmp_path):
    with pytest.raises(InputError, match=r"area.geojson: the area lies 4.9 km from the track$"):
        clearance_of(WIDE_LANES, area(5000, 0, 5100, 100))
    with pytest.raises(InputError, match="swapped"):
        clearance_of(WIDE_LANES, read_area(area_file(tmp_path, [point[::-1] for point in box(0, 0, 99, 99)])))
    with pytest.raises(InputError, match="no searched seabed has a position"):
        clearance_of([replace(record, outline=None) for record in WIDE_LANES], area(0, 0, 99, 99))
    assert clearance_of(WIDE_LANES, area(300, 0, 400, 100)).clearance == 0


def test_regions_count_each_place_once_and_hold_the_strip_between_lanes(area):
    overlapping = WIDE_LANES + lane(31, 31 + 200j)
    inside = {region.reason: region.area_m2 for region in regions_of(overlapping, area(0, 0, 140, 200))}
    assert inside == pytest.approx({None: 106 * 200, "nadir": 15 * 200, BETWEEN_LANES: 19 * 200}, abs=2)
    free = {region.reason: region.area_m2 for region in regions_of(overlapping + lane(0, 100j, lat=50.0))}
    assert free[None] == pytest.approx(106 * 200 + 52 * 100, abs=5)
    assert free[BETWEEN_LANES] == pytest.approx(19 * 200, rel=0.03)


def test_the_map_puts_each_pd_at_its_place_on_the_globe(area, tmp_path):
    write_map(clearance_of(WIDE_LANES, area(0, 0, 140, 150)), tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as picture:
        places = rasterio.warp.transform("EPSG:4326", picture.crs, *zip(*degrees([15 + 20j, 70 + 20j]), strict=True))
        assert [value[0] for value in picture.sample(zip(*places, strict=True))] == pytest.approx([0.8, 0.0])


def test_the_map_is_placed_rightly_20_km_from_the_centre_of_the_area(tmp_path):
    ends = [box(0, 0, 60, 100), box(40_000, 0, 40_060, 100)]
    (tmp_path / "area").write_text(json.dumps({"type": "MultiPolygon", "coordinates": [[ring] for ring in ends]}))
    write_map(clearance_of(lane(40_010, 40_010 + 100j), read_area(tmp_path / "area")), tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as picture:
        assert picture.crs.to_dict()["proj"] == "tmerc"
        about_edge = degrees([40_039 + 50j, 40_041 + 50j])
        places = rasterio.warp.transform("EPSG:4326", picture.crs, *zip(*about_edge, strict=True))
        assert [value[0] for value in picture.sample(zip(*places, strict=True))] == pytest.approx([0.8, 0.0])


def test_gaps_are_valid_geojson_and_are_cut_at_the_antimeridian(area, tmp_path):
    write_gaps(clearance_of(lane(0, 100j, lon=180), area(-30, 0, 30, 100, lon=180)), tmp_path / "gaps.geojson")
    (feature,) = json.loads((tmp_path / "gaps.geojson").read_text())["features"]
    parts = shapely.geometry.shape(feature["geometry"]).geoms
    assert feature["properties"] == {"kind": "never seen", "area_m2": pytest.approx(800, abs=1)}
    assert len(parts) == 2 and all(part.is_valid and part.exterior.is_ccw and part.length < 0.01 for part in parts)
