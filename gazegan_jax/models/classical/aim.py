"""AIM: the self-information of a patch's responses to independent components."""

import jax
import jax.numpy as jnp

from gazegan_jax.models.classical.common import ClassicalModel, load_asset, nearest_shape, unit
from gazegan_jax.models.classical.rarity import surprise
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.filters import filter_separable
from gazegan_jax.shapes import Array, Float

PATCH = 21
FILTERS = 25
_BINS = 256
_STRIDE = 2  # The filters are smooth and the map is blurred, so every other pixel is enough.


def _fold(grid: Array) -> Array:
    """Move each 2 x 2 block of pixels into the channels."""
    height, width = (n // _STRIDE for n in grid.shape[:2])
    blocks = grid[: height * _STRIDE, : width * _STRIDE].reshape(
        height, _STRIDE, width, _STRIDE, *grid.shape[2:]
    )
    return blocks.swapaxes(1, 2).reshape(height, width, -1, *grid.shape[3:])


def respond(rgb: Float[Array, "h w 3"], filters: Float[Array, "21 21 3 n"]) -> Array:
    """The strided correlation, as an unstrided one on 12 channels, which is 4 times as fast."""
    return jax.lax.conv_general_dilated(
        _fold(rgb)[None],
        _fold(jnp.pad(filters, ((0, 1), (0, 1), (0, 0), (0, 0)))),
        (1, 1),
        "VALID",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    )[0]


def saliency(rgb: Float[Array, "h w 3"]) -> Array:
    responses = respond(rgb, jnp.asarray(load_asset("aim")["filters"]))
    # All filters share one range.
    bins = jnp.round(unit(responses.reshape(-1, FILTERS)) * (_BINS - 1)).astype(jnp.int32)
    information = surprise(bins.T, _BINS, prior=1e-6 * len(bins)).sum(0)
    blurred = filter_separable(
        information.reshape(responses.shape[:2]),
        gaussian_taps(30 // _STRIDE, 8 / _STRIDE),
        "constant",
    )
    return jnp.pad(blurred, PATCH // 2 // _STRIDE, constant_values=blurred.min())


MODEL = ClassicalModel(
    saliency,
    nearest_shape(680),
    citation="Bruce and Tsotsos 2009, Saliency, attention, and visual search: an information "
    "theoretic approach",
    notes="At 680 pixels, sampled at every other pixel, with the blur on. The 25 filters were "
    "relearned by FastICA on OSIE's training pictures.",
    turns_portraits=True,
)
