"""XLA's own convolution, with every pass in a form that it hands to cuDNN as it is."""

from functools import partial

import jax
from jax import lax

from gazegan_jax.ops import target
from gazegan_jax.ops.conv_tiled import Geometry
from gazegan_jax.shapes import Array


def _padding(layer: Geometry, fine: int, coarse: int) -> tuple[int, int]:
    needed = (coarse - 1) * layer.stride + layer.kernel_shape[1] - layer.pad - fine
    # cuDNN pads both ends alike. Zeros that no stride reaches save XLA a padded copy.
    return layer.pad, layer.pad if 0 <= layer.pad - needed < layer.stride else needed


def conv(x: Array, kernel: Array, layer: Geometry) -> Array:
    padding = [_padding(layer, *sides) for sides in zip(layer.fine, layer.coarse, strict=True)]
    return lax.conv_general_dilated(
        x,
        kernel,
        (layer.stride,) * 2,
        padding,
        dimension_numbers=("NHWC", "OHWI", "NHWC"),
        precision=target.precision(x.dtype),
    )


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def conv_transpose(x: Array, kernel: Array, layer: Geometry) -> Array:
    """A convolution's gradient in its input, which is cuDNN's backward-data call."""
    return jax.linear_transpose(lambda y: conv(y, kernel, layer), layer.fine_like(x))(x)[0]


def _transpose_backward(layer: Geometry, saved: tuple, gradient: Array) -> tuple[Array, Array]:
    # Autodiff would write these as dilated convolutions, whose inputs XLA fills out with zeros.
    x, kernel = saved
    x_gradient, pull_back = jax.vjp(lambda kernel: conv(gradient, kernel, layer), kernel)
    return x_gradient, pull_back(x)[0]


conv_transpose.defvjp(
    lambda x, kernel, layer: (conv_transpose(x, kernel, layer), (x, kernel)), _transpose_backward
)
