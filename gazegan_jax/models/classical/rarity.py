"""Histograms of many rows at once, and reading them back at each sample."""

import jax.numpy as jnp

from gazegan_jax.shapes import Array, Float, Int

# A row that spans less than this holds only rounding noise.
_NARROWEST = 1e-5


def equal_bins(values: Float[Array, "rows n"], count: int) -> Int[Array, "rows n"]:
    """Each value's place among `count` equal bins from its row's minimum to its maximum."""
    low = values.min(1, keepdims=True)
    span = values.max(1, keepdims=True) - low
    scale = jnp.where(span > _NARROWEST, count / jnp.maximum(span, _NARROWEST), 0)
    return jnp.minimum(((values - low) * scale).astype(jnp.int32), count - 1)


def surprise(bins: Int[Array, "rows n"], count: int, prior: float) -> Float[Array, "rows n"]:
    """-ln of the share of its row that falls in each sample's bin, with `prior` added to counts."""
    rows, samples = bins.shape
    # One flat scatter: XLA's batched one is far slower on a CPU.
    cells = (bins + count * jnp.arange(rows)[:, None]).ravel()
    counts = jnp.zeros(rows * count, jnp.int32).at[cells].add(1, mode="promise_in_bounds")
    table = -jnp.log((counts + prior) / (samples + prior * count))
    return table.at[cells].get(mode="promise_in_bounds").reshape(rows, samples)
