"""Resizing as one matrix product an axis. Pixel centres are at half-integers."""

from functools import lru_cache
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.ops.host_resize import resize_picture
from gazegan_jax.shapes import Array, Float, Size

Method = Literal["bilinear", "cubic"]


def _triangle(distance: np.ndarray) -> np.ndarray:
    return np.maximum(1 - distance, 0)


def keys_cubic(distance: np.ndarray) -> np.ndarray:
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


_KERNELS = {"bilinear": (_triangle, 1), "cubic": (keys_cubic, 2)}


def mirror_index(index: np.ndarray, length: int) -> np.ndarray:
    """Fold indices into [0, length), repeating the edge sample."""
    index = index % (2 * length)
    return np.minimum(index, 2 * length - 1 - index)


@lru_cache(maxsize=64)
def resize_matrix(old: int, new: int, method: Method = "bilinear") -> np.ndarray:
    """The (new, old) matrix of MATLAB's `imresize`: antialiased, with mirrored borders."""
    kernel, radius = _KERNELS[method]
    widening = max(old / new, 1)
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    reach = int(np.ceil(radius * widening))
    taps = np.floor(centres).astype(int) + np.arange(-reach, reach + 2)
    weights = kernel(np.abs(taps - centres) / widening)
    matrix = np.zeros((new, old), np.float32)
    rows = np.arange(new)[:, None]
    np.add.at(matrix, (rows, mirror_index(taps, old)), weights / weights.sum(1, keepdims=True))
    return matrix


def apply_separable(
    maps: Float[Array, "*batch h w"], rows: Array | np.ndarray, columns: Array | np.ndarray
) -> Float[Array, "*batch new_h new_w"]:
    """Apply a (new_h, h) and a (new_w, w) matrix to the last two axes."""
    return jnp.einsum("ih,...hw,jw->...ij", rows, maps, columns, precision="highest")


def resize(
    maps: Float[Array, "*batch h w"], size: Size, method: Method = "bilinear"
) -> Float[Array, "*batch new_h new_w"]:
    """Resize the last two axes."""
    height, width = maps.shape[-2:]
    if (height, width) == tuple(size):
        return maps
    return apply_separable(
        maps, resize_matrix(height, size[0], method), resize_matrix(width, size[1], method)
    )


def resize_pixels(pixels: Any, size: Size) -> Any:
    """`resize_picture` of NumPy's uint8; the same, unrounded, of JAX's floats up to 255."""
    if isinstance(pixels, np.ndarray):
        return resize_picture(pixels, size)
    for step in ((len(pixels), size[1]), size):  # Pillow clips after each axis.
        pixels = jax.image.resize(pixels, (*step, 3), "cubic")
        # `clip` would halve the gradient of what is exactly black or white.
        pixels = jnp.where(pixels < 0, 0, jnp.where(pixels > 255, 255, pixels))
    return pixels
