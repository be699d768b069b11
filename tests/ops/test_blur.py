from functools import partial

import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gazegan_jax.ops.blur import blur_map, blur_points, blur_stretched, gaussian_matrix

CANVAS = (40, 64)


@pytest.mark.parametrize(
    ("size", "sigma"), [((40, 64), 3.0), ((31, 50), 7.5), ((5, 64), 24.0), ((1, 1), 2.0)]
)
def test_blur_matches_scipy_even_when_wider_than_the_picture(size, sigma):
    random = np.random.default_rng(0)
    points = random.integers(0, size[::-1], (12, 2))
    weights = random.integers(1, 4, 12).astype(np.float32)
    counts = np.zeros(CANVAS, np.float32)
    np.add.at(counts, (points[:, 1], points[:, 0]), weights)
    expected = np.zeros(CANVAS)
    expected[: size[0], : size[1]] = gaussian_filter(counts[: size[0], : size[1]], sigma)
    for blurred in (
        jax.jit(blur_points, static_argnums=3)(points, weights, sigma, CANVAS, size),
        jax.jit(blur_map)(counts, sigma, size),
    ):
        np.testing.assert_allclose(blurred / blurred.sum(), expected / expected.sum(), rtol=1e-4)


def test_a_stretched_blur_is_round_in_the_picture():
    image = np.random.default_rng(0).random((19, 26), np.float32)
    blurred = jax.jit(partial(blur_stretched, sigma=0.062))(image, aspect=np.float32(2))
    sigmas = np.array([0.124 * 19, 0.062 * 26])
    expected = gaussian_filter(image, sigmas, mode="constant", radius=[4, 3])
    np.testing.assert_allclose(blurred, expected, atol=1e-5)


def test_weights_match_scipy_whether_sigma_is_traced_or_not():
    impulses = gaussian_filter(np.eye(9), (0, 2.5), mode="constant", radius=8)
    on_host, traced = gaussian_matrix(9, 2.5), jax.jit(partial(gaussian_matrix, 9))(2.5)
    assert isinstance(on_host, np.ndarray)
    np.testing.assert_allclose(on_host, impulses / impulses[0, 0], rtol=1e-12)
    np.testing.assert_allclose(traced, on_host, rtol=1e-5)
