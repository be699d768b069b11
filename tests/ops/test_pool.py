import jax
import numpy as np
import pytest
from jax import lax

from gazegan_jax import InputError
from gazegan_jax.ops import compiling
from gazegan_jax.ops.pool import max_pool


@pytest.mark.parametrize(
    ("window", "stride", "padding", "channels"),
    [(2, 2, (0, 0), ()), (3, 2, (1, 1), (5,)), (2, 1, (0, 1), (5,)), (2, 3, (0, 1), (2,))],
)
def test_max_pool_and_its_gradient_equal_lax_even_with_ties(window, stride, padding, channels):
    def spatial(value, rest):
        return (rest, value, value, *[rest] * len(channels))

    def reference(x):
        shape = spatial(window, 1), spatial(stride, 1), spatial(padding, (0, 0))
        return lax.reduce_window(x, -np.inf, lax.max, *shape)

    random = np.random.default_rng(window + stride)
    x = random.integers(-4, 0, (2, 11, 8, *channels)).astype(np.float32)
    cotangent = random.integers(1, 9, jax.eval_shape(reference, x).shape).astype(np.float32)

    def with_gradient(pool, x):
        value, pull_back = jax.vjp(pool, x)
        return value, pull_back(jax.numpy.asarray(cotangent))[0]

    ours = jax.jit(
        lambda x: with_gradient(lambda x: max_pool(x, window, stride, padding), x),
        compiler_options=compiling.options(),
    )
    jax.tree.map(np.testing.assert_array_equal, ours(x), with_gradient(reference, x))
    assert "scatter" not in ours.lower(x).as_text(debug_info=False)


def test_a_window_must_fit():
    with pytest.raises(InputError, match="too small"):
        max_pool(jax.numpy.zeros((1, 1, 8, 3)))
