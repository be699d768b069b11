"""Pictures as programs hold them, to (H, W, 3) uint8 pixels."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from PIL import Image

from gazegan_jax.data.pictures import MAX_PIXELS, to_pixels
from gazegan_jax.errors import InputError

# Rounding in a user's own arithmetic may leave a float this far outside [0, 1].
_SLACK = 0.5 / 255


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3) or 0 in shape:
        raise InputError(f"a picture is (H, W) or (H, W, channels), not {shape}")
    if len(shape) == 3 and shape[2] > 4:
        raise InputError(
            f"a picture has its 1 to 4 channels last, but this is {shape}; if they are first, "
            "pass np.moveaxis(picture, -3, -1), and if these are grey pictures, a list of them"
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(f"{shape} is larger than the limit of {MAX_PIXELS:,} pixels a picture")


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Levels of 0 to 255. The type says what white is, and the values are never asked."""
    if values.dtype == np.uint8:
        return values
    if jnp.issubdtype(values.dtype, jnp.floating) or values.dtype == bool:
        white, advice = 1, "divide by 255, or undo any normalisation"
    elif values.dtype.kind in "iu":
        white = 65535 if values.dtype.name == "uint16" else 255
        advice = "convert it to uint8 or uint16"
    else:
        raise InputError(f"a picture holds integers or floats, not {values.dtype}")
    levels = values.astype(np.float32)
    least, most = levels.min(), levels.max()
    if not np.isfinite([least, most]).all():
        raise InputError("the picture holds NaN or infinite values")
    if least < -_SLACK or most > white + _SLACK:
        raise InputError(
            f"a picture of {values.dtype} lies in [0, {white}], but this has values from "
            f"{least:g} to {most:g}; {advice}"
        )
    levels *= 255 / white
    return np.rint(levels, out=levels).clip(0, 255).astype(np.uint8)


def as_pixels(picture: Any) -> np.ndarray:
    """A PIL image of any mode, or an array that is grey or RGB, with or without alpha."""
    if isinstance(picture, Image.Image):
        _check_shape(picture.size[::-1])
        return to_pixels(picture)
    if not hasattr(picture, "__array__"):
        kind = type(picture).__name__
        raise InputError(f"a picture is a path, a PIL image or an array, not {kind}")
    values = np.asarray(picture)
    _check_shape(values.shape)
    pixels = _to_bytes(values)
    if pixels.shape[2:] == (3,):
        return pixels
    return to_pixels(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
