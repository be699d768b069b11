"""The image signature: what the signs of a picture's DCT alone reconstruct."""

import jax.numpy as jnp
import numpy as np
from scipy.fft import dct

from gazegan_jax.models.classical.common import ClassicalModel, nearest_shape
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.color import to_lab
from gazegan_jax.ops.filters import filter_separable
from gazegan_jax.ops.resize import apply_separable, resize
from gazegan_jax.shapes import Array, Float

_WIDTH = 64
_CITATION = "Hou, Harel and Koch 2012, Image signature: highlighting sparse salient regions"


def saliency(channels: Float[Array, "h w 3"]) -> Array:
    height, width, _ = channels.shape
    rows, columns = (dct(np.eye(n), axis=0, norm="ortho") for n in (height, width))
    spectrum = apply_separable(jnp.moveaxis(channels, -1, 0), rows, columns)
    # The sign would magnify the rounding noise of grey and of symmetric pictures.
    signs = jnp.where(abs(spectrum) > 1e-6 * abs(spectrum).max(), jnp.sign(spectrum), 0)
    energy = (apply_separable(signs, rows.T, columns.T) ** 2).mean(0)
    blurred = filter_separable(energy, gaussian_taps(12, 0.045 * _WIDTH), "constant")
    return resize(blurred, (4 * height, 4 * width), "cubic")


RGB = ClassicalModel(saliency, nearest_shape(_WIDTH), _CITATION, notes="RGB channels.")
LAB = ClassicalModel(
    lambda rgb: saliency(to_lab(rgb)),
    nearest_shape(_WIDTH),
    _CITATION,
    notes="Lab channels, with the D65 white.",
)
