"""GDAL is the reference for going from polygons to cells and back."""

import numpy as np
import pytest
import rasterio.features
import shapely
from rasterio.transform import Affine

from auvdetect.survey.clearance.bands import polygons_of
from auvdetect.survey.clearance.grid import CellGrid

GRID = CellGrid(west_m=-7.3, north_m=41.9, cell_m=0.7, rows=50, columns=64)
TRANSFORM = Affine(0.7, 0, -7.3, 0, -0.7, 41.9)


def quadrilaterals(seed):
    """Of any shape, also crossing themselves, overlapping one another and leaving the grid."""
    rng = np.random.default_rng(seed)
    return (rng.uniform(-15, 50, (12, 1, 2)) + rng.normal(0, 9, (12, 4, 2))).view(complex)[..., 0]


@pytest.mark.parametrize("seed", range(5))
def test_each_cell_gets_the_last_polygon_that_holds_its_centre(seed):
    corners = quadrilaterals(seed)
    shapes = [(polygon, number) for number, polygon in enumerate(polygons_of(corners))]
    expected = rasterio.features.rasterize(shapes, (50, 64), fill=-1, transform=TRANSFORM, dtype="i4")
    np.testing.assert_array_equal(GRID.index_of(corners), expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_holds_every_part_of_a_shape_and_none_of_its_holes(seed):
    shape = shapely.union_all(shapely.convex_hull(polygons_of(quadrilaterals(seed))))
    shape = shape.difference(shape.buffer(-2))
    expected = rasterio.features.geometry_mask([shape], (50, 64), TRANSFORM, invert=True)
    np.testing.assert_array_equal(GRID.mask_of(shape), expected)


@pytest.mark.parametrize("share", [0.0, 0.2, 0.6, 0.9, 1.0])
def test_cells_joined_by_their_sides_are_traced_as_one_polygon(share):
    mask = np.random.default_rng(0).random((50, 64)) < share
    expected = [shape for shape, _ in rasterio.features.shapes(mask.view("u1"), mask, transform=TRANSFORM)]
    traced = GRID.polygonize(mask)
    assert sorted(shapely.area(traced)) == pytest.approx(sorted(shapely.geometry.shape(one).area for one in expected))
    np.testing.assert_array_equal(GRID.mask_of(shapely.MultiPolygon(list(traced))), mask)
