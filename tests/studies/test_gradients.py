import jax
import numpy as np
import pytest

from gazegan_jax.studies.gradients import Pulls, describe, pulls
from gazegan_jax.training.batch import Batch


def test_pulls_match_gradients_worked_by_hand():
    """The map is three times the weights, so a gradient on them is three times that on it."""
    saliency, density = np.random.default_rng(0).uniform(0.1, 0.9, (2, 1, 8, 8)).astype(np.float32)
    batch = jax.device_put(Batch(np.zeros((1, 8, 8, 3)), density, np.float32(density > 0.7)))
    l1, kl, *_ = jax.jit(lambda x: pulls(lambda own: 3 * own, x, batch))(saliency / 3).on_weights
    expected = 300 * (1 / saliency.sum() - density / density.sum() / saliency)
    np.testing.assert_allclose(kl, expected.ravel(), atol=1e-3)
    np.testing.assert_allclose(l1, 30 / 64 * np.sign(saliency - density).ravel(), rtol=1e-5)


def test_gradients_that_differ_by_picture_cancel_in_the_mean():
    first, second = (np.array([[3.0, 4 * way]] * 4 + [[4 * way, -3]]) for way in (1, -1))
    found = describe([Pulls(first, first), Pulls(second, first)])
    assert [x.mean for x in found["kl"].values()] == pytest.approx([5, 1, (1 - 7 / 25) / 2, 3])
    assert found["acs"]["cosine with the others"].mean == 0
