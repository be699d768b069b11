"""The density that a model is trained towards, on its canvas."""

import jax
import numpy as np

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.pictures import read_map
from gazegan_jax.errors import InputError
from gazegan_jax.ops.blur import blur_points
from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.ops.host_resize import resize_map

_CHUNK = 256
# Any narrower, and a point between pixels would vanish.
_LEAST_SIGMA = 0.3
_blur = jax.jit(blur_points, static_argnames="canvas")


def pad_points(points: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Points padded to a fixed count, and weights that are 0 for the padding."""
    weights = (np.arange(length) < len(points)).astype(np.float32)
    return np.pad(points, [(0, length - len(points)), (0, 0)]), weights


def _blurred_fixations(example: Example, sigma: float, canvas: Canvas) -> np.ndarray:
    scale, (height, width) = canvas.scale(example.size), canvas.content(example.size)
    points = ((example.fixations + 0.5) * scale - 0.5).astype(np.float32)
    sigmas = np.maximum(sigma * scale, _LEAST_SIGMA).astype(np.float32)
    chunks = (pad_points(points[i : i + _CHUNK], _CHUNK) for i in range(0, len(points), _CHUNK))
    blurred = (_blur(*chunk, sigmas, canvas.size, (height, width)) for chunk in chunks)
    return np.sum([np.asarray(part)[:height, :width] for part in blurred], axis=0)


def target_density(example: Example, dataset: Dataset, canvas: Canvas) -> np.ndarray:
    """Float32 with peak 1: the blurred fixations, or without them or sigma, the dataset's map."""
    if example.map_path and (dataset.sigma is None or not len(example.fixations)):
        density = resize_map(read_map(example.map_path), canvas.content(example.size))
        if density.min() < 0:
            raise InputError(f"{example.map_path}: a density cannot be negative")
    else:
        density = _blurred_fixations(example, dataset.require_sigma(), canvas)
    return canvas.pad(density / (density.max() or 1), example.size)
