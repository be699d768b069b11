"""The features that `gbvs` and `itti-koch` share, as in Harel's toolbox."""

import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical.pyramids import halve
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.filters import correlate, filter_separable
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array, Float

_GABOR_RADIUS = 13
ROUNDING = 1e-5
"""Features differ by less than this across a flat picture."""


def gabor_filters() -> np.ndarray:
    """(2 phases, 4 orientations, 27, 27), each of zero mean and unit norm."""
    i, j = np.mgrid[-_GABOR_RADIUS : _GABOR_RADIUS + 1, -_GABOR_RADIUS : _GABOR_RADIUS + 1]
    angles = np.radians([0, 45, 90, 135])[:, None, None]
    across = i * np.cos(angles) - j * np.sin(angles)
    along = -i * np.sin(angles) - j * np.cos(angles)
    envelope = np.exp(-(across**2) / 8 - along**2 / 32)
    filters = np.stack([np.cos(2 * across + phase) * envelope for phase in (0, np.pi / 2)])
    filters -= filters.mean((-2, -1), keepdims=True)
    return filters / np.linalg.norm(filters, axis=(-2, -1), keepdims=True)


def fade(maps: Float[Array, "*batch h w"], border: int) -> Float[Array, "*batch h w"]:
    """Ramp the outermost rows and columns down towards zero."""
    border = min(border, min(maps.shape[-2:]) // 2)
    rows, columns = (
        np.minimum(np.minimum(np.arange(1, n + 1), np.arange(n, 0, -1)) / (border + 1), 1)
        for n in maps.shape[-2:]
    )
    return maps * jnp.broadcast_to(np.outer(rows, columns), maps.shape)


def orientation_energies(intensity: Float[Array, "h w"]) -> Float[Array, "4 h w"]:
    filters = gabor_filters()
    responses = abs(correlate(intensity, filters.reshape(8, *filters.shape[2:]), "edge"))
    return fade(responses[:4] + responses[4:], _GABOR_RADIUS)


def pyramid(rgb: Float[Array, "h w 3"], first: int, count: int) -> list[Array]:
    """`count` levels of (R, G, B, intensity), beginning `first` halvings down."""
    red, green, blue = (rgb[..., channel] for channel in range(3))
    planes = jnp.stack([red, green, blue, jnp.maximum(jnp.maximum(red, green), blue)])
    levels = [halve(planes, first) if first else planes]
    while len(levels) < count:
        levels.append(halve(levels[-1]))
    return levels


def finish(total: Float[Array, "h w"], blur: float) -> Float[Array, "new_h new_w"]:
    """Fade, blur by a share of the longer side, and enlarge enough for linear interpolation."""
    sigma = blur * max(total.shape)
    blurred = filter_separable(
        fade(total, 4), gaussian_taps(2 * round(2 * sigma) + 1, sigma), "edge"
    )
    factor = max(256 // max(total.shape), 1)
    return resize(blurred, (factor * total.shape[0], factor * total.shape[1]), "cubic")
