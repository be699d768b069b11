"""Order statistics without sorting, which is slow in XLA on a CPU."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gazegan_jax.shapes import Array, Float


def mean_of_smallest(
    values: Float[Array, "n columns"], count: ArrayLike, halvings: int
) -> Float[Array, " columns"]:
    """The mean of the `count` smallest values of each column. Infinity marks a missing value.

    The `count`-th value is bracketed by bisection, so the error is below the column's range over
    2 ** `halvings`, and is zero once the bracket holds no other value.
    """

    def narrow(_: ArrayLike, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low + high) / 2
        enough = jnp.where(values <= middle[None], 1.0, 0.0).sum(0) >= count
        return jnp.where(enough, low, middle), jnp.where(enough, middle, high)

    bracket = values.min(0), jnp.where(jnp.isfinite(values), values, -jnp.inf).max(0)
    _, cut = jax.lax.fori_loop(0, halvings, narrow, bracket)
    return cut - jnp.maximum(cut[None] - values, 0).sum(0) / count
