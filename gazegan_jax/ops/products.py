"""Matrix products whose gradients keep to the forms that are fast on a CPU.

Autodiff would write some of them transposed, and copy the result into place.
"""

from functools import partial

import jax
import numpy as np
from jax import lax

from gazegan_jax.ops import target
from gazegan_jax.shapes import Array


def _product(left: Array, right: Array, right_axis: int) -> Array:
    batch = range(left.ndim - 2)
    axes = ([left.ndim - 1], [right.ndim + right_axis]), (batch,) * 2
    return lax.dot_general(left, right, axes, target.precision(left.dtype))


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def kernel_product(rows: Array, kernel: Array, widen: bool) -> Array:
    """Take (..., n, wide) rows through a (..., narrow, wide) kernel, or narrow ones if `widen`."""
    return _product(rows, kernel, -2 if widen else -1)


def _backward(widen: bool, saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    rows, kernel = saved
    wide, narrow = (gradient, rows) if widen else (rows, gradient)
    return kernel_product(gradient, kernel, not widen), _product(narrow.mT, wide, -2)


kernel_product.defvjp(
    lambda rows, kernel, widen: (kernel_product(rows, kernel, widen), (rows, kernel)), _backward
)


def mix(matrix: np.ndarray, stacked: Array) -> Array:
    """A constant (m, n) matrix times an array read as n rows."""

    @jax.custom_vjp
    def apply(rows: Array) -> Array:
        return lax.dot(matrix, rows)

    apply.defvjp(lambda rows: (apply(rows), None), lambda _, back: (lax.dot(matrix.T, back),))
    return apply(stacked.reshape(matrix.shape[1], -1))
