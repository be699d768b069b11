"""Instance and batch normalisation with their activation. Statistics are always float32."""

from collections.abc import Sequence
from functools import partial
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import materialise
from gazegan_jax.ops.sums import Formula, add_up
from gazegan_jax.shapes import Array, Float

_EPS = 1e-5
_FEWEST_FOLDED_PIXELS = 2000
_PIXELS = (-3, -2)
Features = Float[Array, "batch h w c"]


def _gate(sign: Array, x: Array, slope: float) -> Array:
    return x if slope == 1 else lax.select(sign > 0, x, slope * x if slope else jnp.zeros_like(x))


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def leaky_relu(x: Array, slope: float) -> Array:
    """Its gradient is read from its result, so that no mask is stored."""
    return _gate(x, x, slope)


leaky_relu.defvjp(
    lambda x, slope: (_gate(x, x, slope),) * 2,
    lambda slope, y, gradient: (_gate(*materialise((y, gradient)), slope),),
)


def instance_norm(
    x: Features, scale: Float[Array, " c"], offset: Float[Array, " c"], slope: float
) -> Features:
    """Normalise each channel of each image, then apply a leaky ReLU (a slope of 1 is none)."""
    if x.shape[-1] >= 8 or not target.is_cpu():
        return _normalise(x, scale.reshape(1, 1, 1, -1), offset.reshape(1, 1, 1, -1), slope)
    # Too few channels to fill a vector: make each a plane of its own.
    planes = materialise(jnp.moveaxis(x, -1, 0)[..., None])
    scale, offset = scale.reshape(-1, 1, 1, 1, 1), offset.reshape(-1, 1, 1, 1, 1)
    return jnp.moveaxis(_normalise(planes, scale, offset, slope)[..., 0], 0, -1)


def batch_norm(
    x: Features, scale: Float[Array, " c"], offset: Float[Array, " c"], slope: float
) -> tuple[Features, Float[Array, " c"], Float[Array, " c"]]:
    """As `instance_norm`, but over the whole batch.

    Also returns the batch's mean and biased variance, through which no gradient flows.
    """
    one_image = x.reshape(1, -1, *x.shape[2:])
    scale, offset = scale.reshape(1, 1, 1, -1), offset.reshape(1, 1, 1, -1)
    y, mean, precision = _normalise_and_measure(one_image, scale, offset, slope)
    variance = jnp.maximum(precision**-2 - _EPS, 0)
    return y.reshape(x.shape), mean.ravel(), variance.ravel()


def fixed_norm(
    x: Features,
    scale: Float[Array, " c"],
    offset: Float[Array, " c"],
    slope: float,
    mean: Float[Array, " c"],
    variance: Float[Array, " c"],
) -> Features:
    """As `batch_norm`, but with statistics that were measured before."""
    gain = scale * lax.rsqrt(variance + _EPS)
    gain, bias = materialise((gain.reshape(1, 1, 1, -1), (offset - mean * gain)[None, None, None]))
    return leaky_relu(x.astype(jnp.float32) * gain + bias, slope).astype(x.dtype)


def _folded_mean(formula: Formula, arrays: Sequence[Array]) -> Array:
    height, width, _ = arrays[0].shape[-3:]
    if prod(arrays[0].shape[:-1]) < _FEWEST_FOLDED_PIXELS:
        return formula(*arrays).mean(_PIXELS, keepdims=True)
    # XLA writes a formula out in full before it reduces; adding a few rows first leaves less.
    fold = next(n for n in (5, 4, 3, 2, 1) if height % n == 0)
    rows = ([lax.slice_in_dim(x, row, None, fold, -3) for x in arrays] for row in range(fold))
    # Rounding to float32 changes nothing, but keeps XLA's reduction library from taking the adds.
    folded = lax.reduce_precision(add_up(formula(*row) for row in rows), 8, 23)
    return folded.sum(_PIXELS, keepdims=True) / (height * width)


def _means(formulas: Sequence[Formula], *arrays: Array) -> list[Array]:
    """The mean over pixels of each elementwise formula."""
    if target.is_cpu():
        return [_folded_mean(formula, arrays) for formula in formulas]
    # One reduction of several operands is one kernel, which reads the arrays once.
    terms, zeros = [formula(*arrays) for formula in formulas], [np.float32(0)] * len(formulas)
    sums = lax.reduce(terms, zeros, partial(jax.tree.map, lax.add), (1, 2))
    return [total[:, None, None] / prod(arrays[0].shape[1:3]) for total in sums]


def _mean_and_variance(x: Array) -> tuple[Array, Array]:
    wide = x.astype(jnp.float32)
    if x.dtype == jnp.bfloat16 and not target.is_cpu():
        # E[x^2] - E[x]^2 needs one pass. Added pairwise in float32, as accelerators add, it loses
        # less than x's own rounding did.
        mean, square = _means([lambda y: y, jnp.square], wide)
        return mean, jnp.maximum(square - mean**2, 0)
    # Otherwise that would be badly wrong on nearly flat maps.
    mean = materialise(wide.mean(_PIXELS, keepdims=True))
    return mean, _means([lambda y: (y - mean) ** 2], wide)[0]


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalise(x: Array, scale: Array, offset: Array, slope: float) -> Array:
    return _forward(x, scale, offset, slope)[0]


@partial(jax.jit, static_argnums=3)
def _forward(x: Array, scale: Array, offset: Array, slope: float) -> tuple[Array, tuple]:
    mean, variance = _mean_and_variance(x)
    precision = materialise(lax.rsqrt(variance + _EPS))
    gain = precision * scale
    bias = offset - mean * gain
    y = leaky_relu(x.astype(jnp.float32) * gain + bias, slope)
    return y.astype(x.dtype), (x, mean, precision, gain, bias)


@partial(jax.jit, static_argnums=0)
def _backward(slope: float, saved: tuple, gradient: Array) -> tuple[Array, Array, Array]:
    stored, mean, precision, gain, bias = saved

    def gated(x: Array, gradient: Array) -> Array:
        return _gate(x * gain + bias, gradient, slope)

    # The barrier makes a CPU redo the forward arithmetic, which is cheaper than storing it.
    x, gradient = (y.astype(jnp.float32) for y in materialise((stored, gradient)))
    shift, covariance = _means([gated, lambda x, g: gated(x, g) * (x - mean)], x, gradient)
    stretch = covariance * precision
    level, tilt = materialise((shift, stretch * precision))
    dx = gain * (gated(x, gradient) - level - (x - mean) * tilt)
    pixels = x.shape[-3] * x.shape[-2]
    d_scale, d_offset = (pixels * mean.sum(-4, keepdims=True) for mean in (stretch, shift))
    return dx.astype(stored.dtype), d_scale, d_offset


_normalise.defvjp(_forward, _backward)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalise_and_measure(x: Array, scale: Array, offset: Array, slope: float) -> tuple:
    return _measuring_forward(x, scale, offset, slope)[0]


def _measuring_forward(x: Array, scale: Array, offset: Array, slope: float) -> tuple[tuple, tuple]:
    y, saved = _forward(x, scale, offset, slope)
    _, mean, precision, _, _ = saved
    return (y, mean, precision), saved


_normalise_and_measure.defvjp(
    _measuring_forward, lambda slope, saved, gradients: _backward(slope, saved, gradients[0])
)
