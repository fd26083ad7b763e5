import numpy as np
import pytest
from scipy import ndimage

from auvdetect.detect.planting.smoothing import gaussian_filter1d, uniform_filter


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (40, 90)])
def test_the_filters_match_scipy_even_on_arrays_smaller_than_their_window(shape):
    image = np.random.default_rng(0).exponential(size=shape)
    np.testing.assert_allclose(uniform_filter(image, (3, 7)), ndimage.uniform_filter(image, (3, 7)), rtol=1e-12)
    for sigma in (0.4, 0.83, 6.0):
        expected = ndimage.gaussian_filter1d(image, sigma, mode="nearest")
        np.testing.assert_allclose(gaussian_filter1d(image, sigma), expected, rtol=1e-12)
