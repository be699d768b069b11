import jax
import numpy as np
import pytest
from scipy import ndimage

from gazegan_jax.ops import filters
from gazegan_jax.ops.blur import gaussian_taps

IMAGE = np.random.default_rng(0).random((19, 26), np.float32)
SCIPY_BORDERS = {
    "constant": "constant",
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
}


def run(function, image, *settings):
    return jax.jit(lambda x: function(x, *settings))(image)


@pytest.mark.parametrize("border", SCIPY_BORDERS)
@pytest.mark.parametrize("count", [5, 6, 45])
def test_filter_matrix_matches_scipy(border, count):
    taps = np.random.default_rng(count).random(count)
    expected = ndimage.correlate1d(IMAGE, taps, 0, mode=SCIPY_BORDERS[border], origin=count % 2 - 1)
    np.testing.assert_allclose(filters.filter_matrix(19, taps, border) @ IMAGE, expected, rtol=1e-5)


def test_separable_gaussian_matches_scipy():
    blurred = run(filters.filter_separable, IMAGE, gaussian_taps(17, 2.0), "symmetric")
    np.testing.assert_allclose(blurred, ndimage.gaussian_filter(IMAGE, 2), atol=1e-5)


@pytest.mark.parametrize("border", ["edge", "reflect"])
def test_correlate_matches_scipy(border):
    bank = np.random.default_rng(1).normal(size=(2, 7, 7))
    expected = [ndimage.correlate(IMAGE, taps, mode=SCIPY_BORDERS[border]) for taps in bank]
    np.testing.assert_allclose(run(filters.correlate, IMAGE, bank, border), expected, atol=1e-4)


def test_rank_filters_match_scipy():
    np.testing.assert_array_equal(run(filters.dilate, IMAGE, 7), ndimage.maximum_filter(IMAGE, 7))
    np.testing.assert_array_equal(run(filters.median_3x3, IMAGE), ndimage.median_filter(IMAGE, 3))
