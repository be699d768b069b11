import jax
import numpy as np

from gazegan_jax.models.classical.rarity import equal_bins, surprise


def test_surprise_matches_numpy_histograms():
    values = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    values[2] = 0.3
    ours = jax.jit(lambda x: surprise(equal_bins(x, 10), 10, prior=1.0))(values)
    for row, found in zip(values, ours, strict=True):
        counts, edges = np.histogram(row, 10)
        shares = (counts + 1) / (counts + 1).sum()
        np.testing.assert_allclose(found, -np.log(shares[np.digitize(row, edges[1:-1])]), atol=1e-5)
