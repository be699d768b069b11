"""The rarity of each steerable-pyramid coefficient within its band."""

import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical.common import ClassicalModel, load_asset, nearest_shape
from gazegan_jax.models.classical.pyramids import steerable_bands
from gazegan_jax.models.classical.rarity import equal_bins, surprise
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array, Float, Size, size_of_maps

SCALES = 4
# The original doubles the weight every six bands, although a scale has four.
_WEIGHTS = (2.0 * 2 ** (np.arange(16) // 6)).reshape(SCALES, 4, 1, 1)


def pyramid(grey: Float[Array, "h w"]) -> list[Array]:
    return steerable_bands(grey, load_asset("steerable"), SCALES)


def rarity(scales: list[Array], size: Size) -> Float[Array, "h w"]:
    """The weighted sum of the bands' log rarities, each interpolated before its logarithm."""
    total = jnp.ones(size)
    for bands, weights in zip(scales, _WEIGHTS, strict=True):
        logs = surprise(equal_bins(bands.reshape(4, -1), 100), 100, prior=1.0).reshape(bands.shape)
        if bands.shape[1:] != size:
            logs = jnp.log(resize(jnp.exp(logs), size))
        total += sum(weights * logs)
    return total


def saliency(rgb: Float[Array, "h w 3"]) -> Array:
    grey = (rgb[..., 0] + rgb[..., 1] + rgb[..., 2]) / 3
    return rarity(pyramid(grey), size_of_maps(grey))


MODEL = ClassicalModel(
    saliency,
    nearest_shape(1024),
    citation="Torralba, Oliva, Castelhano and Henderson 2006, Contextual guidance of eye movements "
    "and attention in real-world scenes",
    notes="The short grey-level function distributed with Judd's code, at 1024 pixels, with no "
    "scene prior. The most extreme coefficients count as rare; the original scores them lowest.",
    turns_portraits=True,
)
