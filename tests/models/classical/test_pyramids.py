import jax
import numpy as np
import pyrtools

from gazegan_jax.models.classical.common import load_asset
from gazegan_jax.models.classical.pyramids import halve, steerable_bands


def halve_rows(image):
    rows = []
    for j in range(len(image) // 2):
        taps = dict(enumerate((1, 5, 10, 10, 5, 1), 2 * j - 2))
        inside = [i for i in taps if 0 <= i < len(image)]
        rows.append(np.average(image[inside], 0, [taps[i] for i in inside]))
    return np.array(rows)


def test_halving_follows_its_definition():
    image = expected = np.random.default_rng(0).random((23, 28), np.float32)
    for _ in range(2):
        expected = halve_rows(halve_rows(expected).T).T
    np.testing.assert_allclose(jax.jit(lambda x: halve(x, 2))(image), expected, atol=1e-6)


def test_the_steerable_pyramid_matches_pyrtools():
    image = np.random.default_rng(0).random((45, 54), np.float32)
    ours = jax.jit(lambda x: steerable_bands(x, load_asset("steerable"), 2))(image)
    theirs = pyrtools.pyramids.SteerablePyramidSpace(image, height=2, order=3).pyr_coeffs
    for scale, band in np.ndindex(2, 4):
        np.testing.assert_allclose(ours[scale][band], theirs[scale, band], atol=1e-5)
