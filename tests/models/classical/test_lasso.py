import jax
import numpy as np
from skimage import data
from sklearn.linear_model import Lasso

from gazegan_jax.models.classical.common import load_asset
from gazegan_jax.models.classical.lasso import lasso

PENALTY = 0.05


def test_lasso_matches_scikit_learn():
    dictionary = load_asset("sparse")["dictionaries"][1].astype(np.float32)
    patches = data.camera()[120:168, 220:268].reshape(6, 8, 6, 8).transpose(1, 3, 0, 2) / 255
    signals = (patches - patches.mean((0, 1))).reshape(64, 36).astype(np.float32)
    solver = Lasso(PENALTY / 64, fit_intercept=False, tol=1e-7, max_iter=50_000)
    expected = solver.fit(dictionary.astype(float), signals.astype(float)).coef_.T

    def cost(codes):
        return ((signals - dictionary @ codes) ** 2).sum() / 2 + PENALTY * abs(codes).sum()

    solve = jax.jit(lasso, static_argnums=(2, 3))
    np.testing.assert_allclose(solve(dictionary, signals, PENALTY, 2000), expected, atol=2e-3)
    assert cost(np.asarray(solve(dictionary, signals, PENALTY))) < 1.02 * cost(expected)
