"""Line drawings by MATLAB's Canny detector, whose filters and thresholds are its own."""

import math
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.ops.blur import gaussian
from gazegan_jax.ops.color import to_grey
from gazegan_jax.ops.warp import to_levels, unpack, within
from gazegan_jax.shapes import Array, Bool, Size
from gazegan_jax.transforms.base import Number, Pixels, Transformation, require, size_of

_LOW_TO_HIGH = 0.4


def _pad(planes: Array, margin: int, mode: str = "constant") -> Array:
    return jnp.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(margin, margin)] * 2, mode)


def _shifted(padded: Array, dy: int, dx: int) -> Array:
    """The neighbours at (dy, dx) in planes that have a margin of one."""
    height, width = padded.shape[-2:]
    return padded[..., 1 + dy : height - 1 + dy, 1 + dx : width - 1 + dx]


@partial(jax.jit, static_argnames="margin")
def _padded_grey(images: Array, margin: int) -> Array:
    return _pad(to_levels(to_grey(images.astype(jnp.float32))), margin, "edge")


def _filter(planes: Array, sigma: Number, axis: int, derivative: bool) -> Array:
    """The Gaussian or its gradient along an axis, where the whole kernel fits."""
    radius = math.ceil(4 * sigma)
    taps = gaussian(np.arange(-radius, radius + 1), sigma)
    taps = -np.gradient(taps) if derivative else taps
    taps = (taps / taps[taps > 0].sum()).tolist()
    planes, length = planes.astype(jnp.float32), planes.shape[axis] - 2 * radius

    def at(offset: int) -> Array:
        return jax.lax.slice_in_dim(planes, radius + offset, radius + offset + length, axis=axis)

    # Taps are paired, so that the gradient of a flat region is exactly zero.
    sign = -1 if derivative else 1
    pairs = (taps[radius + d] * (at(d) + sign * at(-d)) for d in range(1, radius + 1))
    return sum(pairs, taps[radius] * at(0))


@partial(jax.jit, static_argnames="sigma")
def _filter_columns(grey: Array, sigma: Number) -> tuple[Array, Array]:
    return _filter(grey, sigma, -2, False), _filter(grey, sigma, -2, True)


@partial(jax.jit, static_argnames="sigma")
def _filter_rows(smooth: Array, slope: Array, sigma: Number) -> tuple[Array, Array]:
    return _filter(smooth, sigma, -1, True), _filter(slope, sigma, -1, False)


@jax.jit
def _magnitude(gx: Array, gy: Array, size: Array) -> tuple[Array, Array]:
    inside = jnp.broadcast_to(within(size, gx.shape[-2:]), gx.shape)
    magnitude = jnp.where(inside, jnp.sqrt(gx**2 + gy**2), 0)
    return _pad(magnitude, 1), magnitude.max((-2, -1), keepdims=True)


@jax.jit
def _grade(gx: Array, gy: Array, padded: Array, peak: Array, size: Array, high: Array) -> Array:
    """0 off the ridges of the gradient or below both thresholds, 1 between them, 2 above."""
    magnitude, steep, falling = _shifted(padded, 0, 0), abs(gy) > abs(gx), gx * gy >= 0
    lean = jnp.minimum(abs(gx), abs(gy)) / jnp.maximum(jnp.maximum(abs(gx), abs(gy)), 1e-30)
    y, x = (jax.lax.broadcasted_iota(jnp.int32, gx.shape, gx.ndim - back) for back in (2, 1))
    ridge = (y > 0) & (x > 0) & (y < size[0] - 1) & (x < size[1] - 1)
    for way in (1, -1):
        straight = jnp.where(steep, _shifted(padded, way, 0), _shifted(padded, 0, way))
        rising = jnp.where(steep, _shifted(padded, way, -way), _shifted(padded, -way, way))
        diagonal = jnp.where(falling, _shifted(padded, way, way), rising)
        ridge &= magnitude >= straight + lean * (diagonal - straight)
    candidate = ridge & (magnitude > _LOW_TO_HIGH * high * peak)
    return candidate.astype(jnp.uint8) + (candidate & (magnitude > high * peak))


def follow_contours(
    strong: Bool[Array, "*batch h w"], candidates: Bool[Array, "*batch h w"]
) -> Bool[Array, "*batch h w"]:
    """The 8-connected groups of candidates that hold a strong pixel.

    A contour grows by one pixel a pass, so passes are made cheap: 32 rows share a word.
    """
    *batch, height, width = strong.shape
    bit = jnp.arange(32, dtype=jnp.uint32).reshape(*(1,) * len(batch), 1, 32, 1)

    def as_words(mask: Array) -> Array:
        mask = jnp.pad(mask, [(0, 0)] * len(batch) + [(0, -height % 32), (0, 0)])
        rows = mask.reshape(*batch, -1, 32, width).astype(jnp.uint32)
        return sum((rows[..., row, :] << row for row in range(1, 32)), rows[..., 0, :])

    allowed = as_words(candidates)

    def grow(state: tuple[Array, Array]) -> tuple[Array, Array]:
        padded = _pad(state[0], 1)
        above, level, below = (
            _shifted(padded, dy, -1) | _shifted(padded, dy, 0) | _shifted(padded, dy, 1)
            for dy in (-1, 0, 1)
        )
        grown = (level | level << 1 | level >> 1 | above >> 31 | below << 31) & allowed
        return grown, (grown != state[0]).any()

    words, _ = jax.lax.while_loop(lambda state: state[1], grow, (as_words(strong), jnp.bool(True)))
    return (words[..., None, :] >> bit & 1 > 0).reshape(*batch, -1, width)[..., :height, :]


@jax.jit
def _draw(grades: Array) -> Array:
    return follow_contours(grades > 1, grades > 0) * np.uint32(0xFFFFFF)


@dataclass(frozen=True)
class Boundary(Transformation):
    """`edge(rgb2gray(img), 'canny', threshold, sigma)`, white on black.

    The threshold is a share of the picture's strongest gradient.
    """

    threshold: Number | Array = 0.3
    sigma: Number = 2**0.5
    family = "Boundary"
    photometric = True

    def __post_init__(self) -> None:
        require("an edge threshold", self.threshold, 0, 1)
        require("an edge detector's sigma", self.sigma, 0.3, 16)

    def apply(self, key: Array | None, images: Pixels, size: Size | None = None) -> Pixels:
        # Compiled in stages: fused, XLA would repeat each filter for every tap of the next.
        extent = np.array(size_of(images, size))
        grey = _padded_grey(images, math.ceil(4 * self.sigma))
        gx, gy = _filter_rows(*_filter_columns(grey, self.sigma), self.sigma)
        return unpack(_draw(_grade(gx, gy, *_magnitude(gx, gy, extent), extent, self.threshold)))
