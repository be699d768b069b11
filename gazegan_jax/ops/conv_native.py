"""XLA's own convolution, with every pass in a form that it hands to cuDNN as it is."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from gazegan_jax.ops import target
from gazegan_jax.ops.conv_tiled import Geometry
from gazegan_jax.shapes import Array

TENSOR_CORE_CHANNELS = 8


def _padding(layer: Geometry, fine: int, coarse: int) -> tuple[int, int]:
    needed = (coarse - 1) * layer.stride + layer.span - layer.pad - fine
    # cuDNN pads both ends alike. Zeros that no stride reaches save XLA a padded copy.
    return layer.pad, layer.pad if 0 <= layer.pad - needed < layer.stride else needed


def _fold_stride(x: Array, stride: int, before: int, blocks: Sequence[int]) -> Array:
    """Each block of stride x stride pixels as one pixel, with a multiple of 8 channels."""
    x = x[:, : blocks[0] * stride - before, : blocks[1] * stride - before]
    margins = [
        (before, n * stride - side - before) for n, side in zip(blocks, x.shape[1:3], strict=True)
    ]
    x = jnp.pad(x, [(0, 0), *margins, (0, 0)])
    x = (
        x.reshape(len(x), blocks[0], stride, blocks[1], -1)
        .swapaxes(2, 3)
        .reshape(len(x), *blocks, -1)
    )
    return jnp.pad(x, [(0, 0)] * 3 + [(0, -x.shape[-1] % TENSOR_CORE_CHANNELS)])


def conv(x: Array, kernel: Array, layer: Geometry) -> Array:
    stride = layer.stride
    padding = [_padding(layer, *sides) for sides in zip(layer.fine, layer.coarse, strict=True)]
    if stride > 1 and layer.dilation == 1 and x.shape[-1] < TENSOR_CORE_CHANNELS:
        x = _fold_stride(x, stride, layer.pad, [side + layer.taps - 1 for side in layer.coarse])
        kernel = _fold_stride(kernel, stride, 0, [layer.taps] * 2)
        stride, padding = 1, [(0, 0)] * 2
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        padding,
        rhs_dilation=(layer.dilation,) * 2,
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
