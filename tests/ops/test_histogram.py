import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gazegan_jax.ops import target
from gazegan_jax.ops.histogram import soft_histogram


def literal(maps):
    return jnp.maximum(1 - abs(255 * maps[..., None] - np.arange(256)[None, None, None]), 0).sum(
        (1, 2)
    )


@pytest.mark.parametrize("platform", ["cpu", "gpu", "tpu"])
@pytest.mark.parametrize("seed", range(2))
def test_each_form_and_its_gradient_equal_equation_2(seed, platform):
    random = np.random.default_rng(seed)
    maps = jnp.asarray(0.001 + 0.998 * random.random((3, 23, 31), np.float32) ** 4)
    weights = jnp.asarray(random.standard_normal((3, 256), np.float32))

    def run(count):
        counts, pull_back = jax.vjp(count, maps)
        return counts, *pull_back(weights)

    with target.compiling_for(platform):
        found = jax.jit(lambda: run(soft_histogram))()
    for ours, expected in zip(found, run(literal), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-3)
