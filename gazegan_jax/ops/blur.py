"""Gaussian blur, as one matrix an axis whose weights all come from `gaussian`.

`blur_map` and `blur_points` match `scipy.ndimage.gaussian_filter`: mirrored edges, cut at 4 sigma.
The others serve published models, which each end the kernel and treat the border in their own way.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from gazegan_jax.ops.resize import apply_separable
from gazegan_jax.shapes import Array, Float, Size


def gaussian(offsets: ArrayLike, sigma: ArrayLike, radius: ArrayLike | None = None) -> Any:
    """A Gaussian of peak 1, and zero beyond `radius`. NumPy inputs give a NumPy result."""
    xp: Any = jnp if any(isinstance(x, Array) for x in (offsets, sigma, radius)) else np
    weights = xp.exp(-0.5 * xp.divide(offsets, sigma) ** 2)
    return weights if radius is None else xp.where(xp.abs(offsets) <= radius, weights, 0)


def gaussian_matrix(length: int, sigma: ArrayLike) -> Any:
    """The (length, length) weights between the samples of an axis, neither cut nor normalised."""
    return gaussian(np.subtract.outer(np.arange(length), np.arange(length)), sigma)


def gaussian_taps(count: int, sigma: float) -> np.ndarray:
    """A sampled Gaussian that sums to 1."""
    taps = gaussian(np.arange(count) - (count - 1) / 2, sigma)
    return taps / taps.sum()


def gaussian_profiles(
    centres: Array, sigma: ArrayLike, length: ArrayLike, canvas: int
) -> Float[Array, "*points canvas"]:
    """The blur of a unit impulse at each centre, on an axis of `length` padded to `canvas`.

    `sigma` and `length` may be traced, so one compiled program serves many sizes. Rows are not
    scaled to sum 1; they all have the same sum.
    """
    positions = jnp.arange(canvas).reshape((1,) * centres.ndim + (-1,))
    centres = centres[..., None]
    radius = jnp.floor(4 * sigma + 0.5)

    def bells(*images: Array) -> Array:
        return jnp.asarray(sum(gaussian(positions - image, sigma, radius) for image in images))

    left, right = -1 - centres, 2 * length - 1 - centres

    def add_far_reflections(lap: Array, total: Array) -> Array:
        shift = 2 * length * lap
        return total + bells(centres - shift, centres + shift, left - shift, right + shift)

    # There are no laps unless the kernel is wider than the picture.
    laps = ((radius + length) // (2 * length)).astype(jnp.int32)
    total = lax.fori_loop(1, laps + 1, add_far_reflections, bells(centres, left, right))
    return jnp.where(positions < length, total, 0)


def blur_points(
    points: Array,
    weights: Float[Array, " n"],
    sigma: ArrayLike,
    canvas: Size,
    size: tuple[ArrayLike, ArrayLike] | None = None,
) -> Float[Array, "h w"]:
    """The blur of n weighted (x, y) points, up to scale, as one (h, n)(n, w) product.

    The picture, of `size`, fills the top left of `canvas`; the rest is zero. `sigma` is one
    value, or an (x, y) pair.
    """
    height, width = canvas if size is None else size
    across, down = jnp.broadcast_to(sigma, (2,))
    rows = gaussian_profiles(points[:, 1], down, height, canvas[0]) * weights[:, None]
    columns = gaussian_profiles(points[:, 0], across, width, canvas[1])
    return jnp.matmul(rows.T, columns, precision="highest")


def blur_map(
    values: Float[Array, "h w"], sigma: ArrayLike, size: tuple[ArrayLike, ArrayLike] | None = None
) -> Float[Array, "h w"]:
    """The blur of a map, up to scale. It beats `blur_points` from about h + w points on."""
    rows, columns = (
        gaussian_profiles(jnp.arange(canvas), sigma, length, canvas).T
        for canvas, length in zip(values.shape, size or values.shape, strict=True)
    )
    return apply_separable(values, rows, columns)


def blur_stretched(
    values: Float[Array, "h w"], sigma: float, aspect: ArrayLike
) -> Float[Array, "h w"]:
    """Blur a stretched map as a round Gaussian would blur the picture that it stands for.

    `sigma` is a share of the picture's width, and `aspect`, which may be traced, is its width
    over its height. The kernel ends at 2 sigma and the border is zero.
    """

    def matrix(length: int, share: ArrayLike) -> Array:
        offsets = (jnp.arange(length)[:, None] - jnp.arange(length)[None]) / (share * length)
        weights = gaussian(offsets, sigma=1, radius=2)
        return weights / weights.sum(1).max()

    height, width = values.shape
    return apply_separable(values, matrix(height, sigma * aspect), matrix(width, sigma))
