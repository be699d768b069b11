"""Boolean map saliency: how often thresholding leaves a pixel in a surrounded region."""

import jax
import jax.numpy as jnp

from gazegan_jax.models.classical.common import ClassicalModel, nearest_shape, unit
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.color import to_lab
from gazegan_jax.ops.filters import dilate, filter_separable, median_3x3
from gazegan_jax.shapes import Array, Float, Shaped

_STEP = 8
_THRESHOLDS = 256 // _STEP  # One bit of a uint32 each.


def _whitened_channels(rgb: Float[Array, "h w 3"]) -> Array:
    # The original hands BGR pixels to a conversion that expects RGB.
    lab = jnp.moveaxis(to_lab(rgb[..., ::-1]), -1, 0).reshape(3, -1)
    lab = jnp.round(lab * jnp.array([[2.55], [1], [1]]))
    centred = lab - lab.mean(1, keepdims=True)
    _, axes = jnp.linalg.eigh(jnp.matmul(centred, centred.T, precision="highest"))
    # Stretching each component undoes the division that would complete the whitening.
    components = jnp.matmul(axes.T, centred, precision="highest").reshape(3, *rgb.shape[:2])
    return median_3x3(jnp.round(255 * unit(components, noise=0.01)).astype(jnp.int32))


def _sweep(reached: Array, masks: Array) -> Array:
    """Flood down the first axis and back up, spreading one place sideways at each step."""

    def advance(previous: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        sides = jnp.pad(previous, ((0, 0), (1, 1)))
        flooded = row[0] | row[1] & (sides[:, :-2] | previous | sides[:, 2:])
        return flooded, flooded

    for reverse in (False, True):
        _, reached = jax.lax.scan(
            advance, jnp.zeros_like(reached[0]), (reached, masks), reverse=reverse
        )
    return reached


def surrounded(masks: Shaped[Array, "maps h w"]) -> Shaped[Array, "maps h w"]:
    """Clear, in every bit at once, the 8-connected regions that touch the border."""
    by_rows, by_columns = masks.transpose(1, 0, 2), masks.transpose(2, 0, 1)

    def flood(state: tuple[Array, Array]) -> tuple[Array, Array]:
        reached = _sweep(_sweep(state[0], by_rows).T, by_columns).T
        return reached, (reached != state[0]).any()

    border = by_rows.at[1:-1, :, 1:-1].set(0)
    reached, _ = jax.lax.while_loop(lambda state: state[1], flood, (border, jnp.array(True)))
    return masks & ~reached.transpose(1, 0, 2)


def attention(channels: Shaped[Array, "channels h w"]) -> Float[Array, "h w"]:
    """The sum over thresholds of the surrounded regions' dilated masks, each of unit norm."""
    passed = -((channels.min((1, 2), keepdims=True) - channels) // _STEP)
    # Bit k says whether the pixel is above threshold k. XLA shifts by 32 to zero.
    below = jnp.uint32(0xFFFFFFFF) << passed.astype(jnp.uint32)
    masks = dilate(surrounded(jnp.concatenate([~below, below])), 7, jnp.bitwise_or)

    def add_threshold(bit: Array, total: Array) -> Array:
        chosen = (masks >> bit.astype(jnp.uint32) & 1).astype(jnp.float32)
        areas = chosen.sum((1, 2), keepdims=True)
        return total + sum(chosen * jax.lax.rsqrt(jnp.maximum(areas, 1)))

    return jax.lax.fori_loop(0, _THRESHOLDS, add_threshold, jnp.zeros(channels.shape[1:]))


def saliency(rgb: Float[Array, "h w 3"]) -> Array:
    total = jnp.round(255 * unit(attention(_whitened_channels(rgb))))
    return filter_separable(dilate(total, 9), gaussian_taps(37, 9.0), "reflect")


MODEL = ClassicalModel(
    saliency,
    nearest_shape(400),
    citation="Zhang and Sclaroff 2016, Exploiting surroundedness for saliency detection: a Boolean "
    "map approach",
    notes="The later version, with colour whitening.",
    turns_portraits=True,
)
