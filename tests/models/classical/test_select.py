import jax
import numpy as np
import pytest

from gazegan_jax.models.classical.select import mean_of_smallest


@pytest.mark.parametrize("halvings", [4, 20])
def test_the_mean_of_the_smallest_matches_sorting(halvings):
    random = np.random.default_rng(0)
    values = random.random((48, 30), np.float32).round(2)  # With ties.
    values[:20, ::2] = np.inf
    counts = random.integers(1, 9, 30)
    expected = [np.sort(column)[:n].mean() for column, n in zip(values.T, counts, strict=True)]
    found = jax.jit(lambda x, n: mean_of_smallest(x, n, halvings))(values, counts)
    slack = 2.0**-halvings * (len(values) / counts)
    assert (abs(found - np.array(expected)) <= slack).all()
