"""The layers of GazeGAN. Parameters are float32 and the same under every lowering."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from gazegan_jax.ops import conv, target
from gazegan_jax.ops.compiling import materialise
from gazegan_jax.ops.norm import instance_norm, leaky_relu
from gazegan_jax.ops.products import link
from gazegan_jax.ops.tiles import Cut, add_tiles
from gazegan_jax.shapes import Array, Size

KERNEL_INIT = nn.initializers.normal(0.02)
PREPARED = "prepared"
"""The collection of kernels already in the form that their lowering wants."""


@dataclass(frozen=True)
class Numerics:
    """How a model computes. It changes no parameter."""

    dtype: str = "float32"
    lowering: conv.Lowering = "auto"


def prepare_kernels(module: nn.Module, variables: Any, inputs: Any, **options: Any) -> Any:
    """Variables for `apply`, with each `Conv`'s kernel moved to `PREPARED`.

    `inputs` gives only shapes, and `options` are further arguments of the module.
    """
    zeros = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), inputs)
    prepared: Any = module.apply(variables, zeros, mutable=PREPARED, **options)[1]
    moved = {(*path[1:-1], "kernel") for path in flatten_dict(prepared)}
    rest = {path: x for path, x in flatten_dict(variables["params"]).items() if path not in moved}
    return {**variables, "params": unflatten_dict(rest), **prepared}


class Conv(nn.Module):
    """A convolution with padding 1 to ceil(size / stride), or a transposed one to `size`."""

    features: int
    kernel_size: int
    stride: int
    numerics: Numerics

    def _lower(self, x: Array, size: Size | None) -> tuple[tuple[int, ...], conv.Lowered]:
        """The kernel's shape, and how to apply it."""
        batch, height, width, channels = x.shape
        if size is None:
            sides = (height, width), (-(-height // self.stride), -(-width // self.stride))
            shape = (self.features, self.kernel_size, self.kernel_size, channels)
        else:
            sides = size, (height, width)
            shape = (channels, self.kernel_size, self.kernel_size, self.features)
        layer = conv.Geometry(batch, *sides, shape, self.stride, 1)
        dtype, lowering = self.numerics.dtype, self.numerics.lowering
        return shape, conv.lower(layer, transposed=size is not None, lowering=lowering, dtype=dtype)

    @nn.compact
    def __call__(self, x: Array, size: Size | None = None, given: Array | None = None) -> Array:
        """`given` holds channels that precede those of `x`, and is repeated to fill its batch."""
        x = x.astype(self.numerics.dtype)
        if given is not None:
            given = given.astype(x.dtype)
            if target.is_cpu():
                return self._in_two_parts(given, x)
            x = jnp.concatenate([jnp.tile(given, (len(x) // len(given), 1, 1, 1)), x], -1)
        shape, (prepare, apply) = self._lower(x, size)
        if self.has_variable(PREPARED, "lowered"):
            return apply(x, self.get_variable(PREPARED, "lowered"))
        kernel = prepare(self.param("kernel", KERNEL_INIT, shape).astype(x.dtype))
        if self.is_mutable_collection(PREPARED) and not self.is_initializing():
            self.put_variable(PREPARED, "lowered", kernel)
        return apply(x, kernel)

    def _in_two_parts(self, given: Array, x: Array) -> Array:
        """The given part is then computed once, and takes no gradient that nobody wants."""
        split = given.shape[-1]
        shape = (self.features, self.kernel_size, self.kernel_size, split + x.shape[-1])
        kernels = jnp.split(self.param("kernel", KERNEL_INIT, shape).astype(x.dtype), [split], -1)
        parts = []
        for part, kernel in zip((given, x), kernels, strict=True):
            prepare, apply = self._lower(part, None)[1]
            parts.append(apply(part, prepare(kernel)))
        shared, own = parts
        return own + jnp.concatenate([shared] * (len(own) // len(shared)))


class Pointwise(nn.Module):
    """A 1x1 convolution, in the precision of its input."""

    features: int
    kernel_init: nn.initializers.Initializer = KERNEL_INIT
    bias: float = 0.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", self.kernel_init, (self.features, x.shape[-1]))
        bias = self.param("bias", nn.initializers.constant(self.bias), (self.features,))
        rows = link(x.reshape(-1, x.shape[-1]), kernel.astype(x.dtype), False)
        return (rows + bias.astype(x.dtype)[None]).reshape(*x.shape[:-1], -1)


class Block(nn.Module):
    """A `Conv`, instance normalisation or else a bias, and a leaky ReLU (slope 1 is none)."""

    features: int
    numerics: Numerics
    kernel_size: int = 4
    stride: int = 2
    slope: float = 0.2
    normalise: bool = True

    @nn.compact
    def __call__(self, x: Array, size: Size | None = None, given: Array | None = None) -> Array:
        layer = Conv(self.features, self.kernel_size, self.stride, self.numerics, name="conv")
        x = layer(x, size, given)
        offset = self.param("offset", nn.initializers.zeros, (self.features,))
        if not self.normalise:
            return leaky_relu(x + offset.astype(x.dtype)[None, None, None], self.slope)
        scale = self.param("scale", nn.initializers.ones, (self.features,))
        return instance_norm(x, scale, offset, self.slope)


class Residual(nn.Module):
    numerics: Numerics

    @nn.compact
    def __call__(self, x: Array) -> Array:
        y = Block(x.shape[-1], self.numerics, 3, 1, slope=0, name="first")(x)
        y = Block(x.shape[-1], self.numerics, 3, 1, slope=1, name="second")(y)
        return leaky_relu(x + y, 0)


class CenterSurround(nn.Module):
    """Equation 1: what a surround, 8 times as coarse, has over the centre.

    The 3x3 transposed layer of stride 8 covers 9 pixels in each block of 64. Those are computed
    on the coarse grid, and the other 55, which share one value, once.
    """

    @nn.compact
    def __call__(self, surround: Array, center: Array) -> Array:
        batch, rows, columns, channels = surround.shape
        _, height, width, features = center.shape
        kernel = self.param("kernel", KERNEL_INIT, (channels, 3, 3, channels))
        bias = self.param("bias", nn.initializers.zeros, (channels,)).astype(surround.dtype)[None]
        kernel = kernel.reshape(channels, -1).astype(bias.dtype)
        covered = link(surround.reshape(-1, channels), kernel, True)
        project = Pointwise(features, name="surround")
        covered = jnp.tanh(project(jnp.tanh(covered.reshape(-1, channels) + bias)))
        rest = jnp.tanh(project(jnp.tanh(bias)))
        blocks = (covered - rest).reshape(1, 1, batch, rows, columns, 3, 3, features)
        wide = add_tiles(blocks, Cut(height, rows, 8, 0, 1, 3), Cut(width, columns, 8, 0, 1, 3))
        narrow = jnp.tanh(Pointwise(features, name="center")(center))
        return leaky_relu(wide + rest[None, None] - narrow, 0)


class Refinement(nn.Module):
    """Two strided layers, two residual blocks and two transposed layers: a correction of logits."""

    width: int
    numerics: Numerics

    @nn.compact
    def __call__(self, coarse: Array) -> Array:
        half = Block(self.width, self.numerics, 3, name="down1")(coarse[..., None])
        x = Block(2 * self.width, self.numerics, 3, name="down2")(half)
        for name in ("residual1", "residual2"):
            x = Residual(self.numerics, name=name)(x)
        x = Block(self.width, self.numerics, 3, slope=0, name="up1")(x, size_of(half))
        x = Block(3, self.numerics, 3, slope=0, name="up2")(x, size_of(coarse))
        return Logits(0.1, name="logits")(x)


class Logits(nn.Module):
    """A 1x1 layer to one float32 channel, from constant weights.

    Drawn from N(0, 0.02) instead, the map stays near grey for thousands of steps.
    """

    weight: float
    bias: float = 0.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.constant(self.weight), (x.shape[-1],))
        bias = self.param("bias", nn.initializers.constant(self.bias), ())
        planes = jnp.moveaxis(x, -1, 0).astype(jnp.float32)
        return materialise(sum(a * b for a, b in zip(planes, kernel, strict=True)) + bias)


def size_of(x: Array) -> Size:
    return x.shape[1], x.shape[2]
