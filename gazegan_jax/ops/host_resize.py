"""Resizing with Pillow on the host, where a new size costs no compilation.

Pillow is imported on use, so that the models can be benchmarked where only JAX is installed.
"""

import numpy as np

from gazegan_jax.shapes import Size


def scaled_size(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def reduced_size(size: Size, longest_side: int) -> Size:
    return scaled_size(size, min(longest_side / max(size), 1))


def resize_picture(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Antialiased bicubic resizing."""
    from PIL import Image

    return np.asarray(Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BICUBIC))


def resize_map(values: np.ndarray, size: Size) -> np.ndarray:
    """Antialiased bilinear resizing. It keeps a map non-negative."""
    from PIL import Image

    return np.asarray(Image.fromarray(values).resize(size[::-1], Image.Resampling.BILINEAR))
