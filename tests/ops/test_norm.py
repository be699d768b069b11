import jax
import numpy as np
import pytest

from gazegan_jax.ops import target
from gazegan_jax.ops.norm import instance_norm


def literal(x, scale, offset, slope):
    y = (x - x.mean((1, 2), keepdims=True)) / (x.var((1, 2), keepdims=True) + 1e-5) ** 0.5
    return jax.nn.leaky_relu(y * scale[None, None, None] + offset[None, None, None], slope)


@pytest.mark.parametrize(
    ("shape", "slope"), [((2, 5, 7, 8), 0.2), ((1, 50, 47, 16), 0.0), ((2, 48, 45, 3), 1.0)]
)
@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_value_and_gradient_equal_the_definition(shape, slope, platform):
    random = np.random.default_rng(0)
    x, cotangent = random.standard_normal((2, *shape), np.float32)
    scale, offset = random.standard_normal((2, shape[-1]), np.float32)

    def run(function):
        value, pull_back = jax.vjp(lambda *a: function(*a, slope), x, scale, offset)
        return value, *pull_back(cotangent)

    with target.compiling_for(platform):
        results = jax.jit(lambda: (run(instance_norm), run(literal)))()
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5 * abs(expected).max())


def test_a_nearly_flat_map_keeps_its_variance():
    noise = np.random.default_rng(0).standard_normal((1, 60, 60, 8))
    x, ones = (30 + 0.01 * noise).astype(np.float32), np.ones(8, np.float32)
    y = np.asarray(instance_norm(jax.numpy.asarray(x), jax.numpy.ones(8), jax.numpy.zeros(8), 1.0))
    np.testing.assert_allclose(y, literal(x.astype(float), ones, 0 * ones, 1.0), atol=5e-3)


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@pytest.mark.parametrize(("level", "spread"), [(0, 1), (30, 0.5), (-4, 0.05), (2, 0)])
def test_one_pass_is_enough_for_bfloat16(level, spread, platform):
    """Few pixels: a CPU adds them one after another, which is far less exact than a GPU's sum."""
    noise = np.random.default_rng(0).standard_normal((2, 10, 12, 8))
    x, ones = jax.numpy.asarray(level + spread * noise, "bfloat16"), np.ones(8, np.float32)
    with target.compiling_for(platform):
        y = instance_norm(x, jax.numpy.ones(8), jax.numpy.zeros(8), 1.0)
    expected = literal(np.asarray(x, float), ones, 0 * ones, 1.0)
    np.testing.assert_allclose(np.asarray(y, float), expected, rtol=0.01, atol=2e-3)
