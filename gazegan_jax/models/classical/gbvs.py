"""Graph-based visual saliency: where a random walk between unlike cells spends its time."""

import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical import early_vision
from gazegan_jax.models.classical.common import ClassicalModel, nearest_shape
from gazegan_jax.ops.blur import gaussian_matrix
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array, Float

_CELLS = 32
# The toolbox's monitor curves for R, G and B, at every 15th of 256 levels, in ten-thousandths.
# fmt: off
_MONITOR = (
    (249, 261, 289, 343, 494, 799, 1188, 1734, 2474,
     3370, 4299, 5188, 5954, 6688, 7273, 7987, 8896, 10000),
    (77, 89, 118, 179, 361, 697, 1134, 1732, 2505,
     3447, 4409, 5311, 6092, 6774, 7395, 8076, 8918, 10000),
    (423, 434, 464, 534, 741, 1091, 1553, 2181, 2963,
     3877, 4758, 5551, 6222, 6894, 7511, 8216, 9020, 10000),
)
# fmt: on
# Only differences within a channel matter, so the first one's offset is left out.
_DKL = (
    (0.413449, 1.342503, 0.260431),
    (0.633436, -0.370239, -0.265605),
    (-0.170772, -0.527766, 0.695645),
)


def _to_dkl(planes: Float[Array, "3 h w"]) -> Float[Array, "3 h w"]:
    # The margin keeps rounding from splitting a flat region between two levels.
    levels = jnp.clip(jnp.ceil(255 * planes - 1e-3).astype(jnp.int32), 1, 256) - 1
    curves = [np.interp(np.arange(256), np.arange(0, 256, 15), curve) / 1e4 for curve in _MONITOR]
    linear = jnp.stack([jnp.asarray(curve)[levels[i]] for i, curve in enumerate(curves)])
    return jnp.tensordot(jnp.array(_DKL), linear, 1, precision="highest")


def activation(features: Float[Array, "maps h w"]) -> Float[Array, "maps h w"]:
    """The walk's stationary distribution: as the weights are symmetric, each cell's total."""
    count, height, width = features.shape
    sigma = 0.15 * (height + width) / 2
    rows, columns = (gaussian_matrix(length, sigma) for length in (height, width))
    cells = features.reshape(count, -1)
    nearness = np.kron(rows, columns).astype(np.float32)[None]
    totals = (abs(cells[:, :, None] - cells[:, None, :]) * nearness).sum(-1)
    flat = jnp.ptp(cells, axis=1, keepdims=True) <= early_vision.ROUNDING
    totals = jnp.where(flat, 1, totals)
    return (totals / totals.sum(1, keepdims=True)).reshape(features.shape)


def saliency(rgb: Float[Array, "h w 3"]) -> Array:
    scale = _CELLS / max(rgb.shape[:2])
    size = round(rgb.shape[0] * scale), round(rgb.shape[1] * scale)
    features = []
    for level in early_vision.pyramid(rgb, first=2, count=3):
        maps = [level[3:], _to_dkl(level[:3]), early_vision.orientation_energies(level[3])]
        features.append(resize(jnp.concatenate(maps), size, "cubic"))
    return early_vision.finish((activation(jnp.concatenate(features)) ** 1.5).sum(0), blur=0.02)


MODEL = ClassicalModel(
    saliency,
    nearest_shape(1024),
    citation="Harel, Koch and Perona 2006, Graph-based visual saliency",
    notes="The toolbox's defaults at 1024 pixels. Grey pictures keep the colour channels.",
    turns_portraits=True,
)
