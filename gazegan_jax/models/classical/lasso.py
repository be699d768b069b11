"""Sparse coding of many signals at once."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gazegan_jax.shapes import Array, Float

_COUPLING = 1.0
_RELAXATION = 1.8


def lasso(
    dictionary: Float[Array, "d atoms"],
    signals: Float[Array, "d n"],
    penalty: float,
    steps: int = 16,
) -> Float[Array, "atoms n"]:
    """The codes a that minimise |x - D a|^2 / 2 + penalty |a|_1, for atoms of unit norm.

    Relaxed Douglas-Rachford splitting (ADMM). A step costs the same two products as one of FISTA,
    and far fewer are needed, since the atoms' correlations are inverted exactly.
    """
    gram = jnp.matmul(dictionary, dictionary.T, precision="highest")
    back = jnp.linalg.solve(gram + _COUPLING * jnp.eye(len(gram)), dictionary).T

    def shrink(state: Array) -> Array:
        return state - jnp.clip(state, -penalty / _COUPLING, penalty / _COUPLING)

    def step(_: ArrayLike, state: Array) -> Array:
        codes = shrink(state)
        residual = signals - jnp.matmul(dictionary, 2 * codes - state, precision="highest")
        correction = jnp.matmul(back, residual, precision="highest")
        return state + _RELAXATION * (codes - state + correction)

    start = jnp.matmul(back, signals, precision="highest")
    return shrink(jax.lax.fori_loop(0, steps, step, start))
