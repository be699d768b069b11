"""Resizing with Pillow on the host, where a new size costs no compilation.

Pillow is imported on use, so that the models can be benchmarked where only JAX is installed.
"""

import threading
from functools import lru_cache, partial
from itertools import pairwise, starmap

import numpy as np

from gazegan_jax.runtime.threads import WORKERS, ordered_map
from gazegan_jax.shapes import Size

_SHORTEST_SHARED_SIDE = 512


def scaled_size(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def reduced_size(size: Size, longest_side: int) -> Size:
    return scaled_size(size, min(longest_side / max(size), 1))


def _bicubic(pixels: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
    from PIL import Image

    size = width, height or len(pixels)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def resize_picture(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Antialiased bicubic resizing."""
    is_alone = threading.current_thread() is threading.main_thread()  # Not one of a pipeline.
    if is_alone and min(pixels.shape[:2]) >= _SHORTEST_SHARED_SIDE:
        # Pillow narrows each row first, so sharing the rows among cores changes no value.
        bands = np.array_split(pixels, min(WORKERS, 4))
        pixels = np.concatenate(list(ordered_map(partial(_bicubic, width=size[1]), bands)))
    return _bicubic(pixels, size[1], size[0])


def resize_map(values: np.ndarray, size: Size) -> np.ndarray:
    """Antialiased bilinear resizing. It keeps a map non-negative."""
    from PIL import Image

    return np.asarray(Image.fromarray(values).resize(size[::-1], Image.Resampling.BILINEAR))


@lru_cache(maxsize=32)
def _bands(old: int, new: int) -> list[tuple[slice, slice, np.ndarray]]:
    """For each pair of old rows: the new rows between them, and their weights."""
    centres = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    above = np.minimum(centres.astype(int), old - 2)
    weights = np.column_stack([1 + above - centres, centres - above]).astype(np.float32)
    spans = starmap(slice, pairwise(np.searchsorted(above, np.arange(old)).tolist()))
    return [(slice(row, row + 2), span, weights[span]) for row, span in enumerate(spans)]


def _add_rows(values: np.ndarray, count: int) -> np.ndarray:
    """One large product would wake BLAS's threads, which then spin against the model's."""
    values, result = np.ascontiguousarray(values), np.empty((count, values.shape[1]), np.float32)
    for pair, span, weights in _bands(len(values), count):
        np.dot(weights, values[pair], out=result[span])
    return result


def enlarge_map(values: np.ndarray, size: Size) -> np.ndarray:
    """`resize_map` of float32 up to rounding, and several times as fast where the map grows."""
    grows = all(1 < old < new for old, new in zip(values.shape, size, strict=True))
    if not grows or values.min() == values.max():  # A flat map must stay exactly flat.
        return resize_map(np.ascontiguousarray(values), size)
    return _add_rows(_add_rows(values.T, size[1]).T, size[0])
