"""The residual networks of He et al. (2016), as timm computes them."""

from collections.abc import Iterator, Mapping
from functools import partial

import flax.linen as nn
import numpy as np

from gazegan_jax.models.backbones.base import (
    Backbone,
    FlatVariables,
    check_per_stage,
    from_torch_kernel,
)
from gazegan_jax.models.layers import BatchNorm, Conv, Numerics
from gazegan_jax.ops.norm import leaky_relu
from gazegan_jax.ops.pool import max_pool
from gazegan_jax.shapes import Array

_WIDTHS = (64, 128, 256, 512)
_LAYERS = ("layer1", "layer2", "layer3", "layer4")
_NORM_VARIABLES = {
    "weight": ("params", "scale"),
    "bias": ("params", "offset"),
    "running_mean": ("batch_stats", "mean"),
    "running_var": ("batch_stats", "var"),
}


class _Block(nn.Module):
    """Two 3x3 layers, or a bottleneck of 1x1, 3x3 and 1x1. The first 3x3 layer has the stride."""

    width: int
    stride: int
    dilation: int
    bottleneck: bool
    numerics: Numerics

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        point = partial(Conv, kernel_size=1, numerics=self.numerics, padding=0)
        square = partial(
            Conv,
            self.width,
            3,
            numerics=self.numerics,
            padding=self.dilation,
            dilation=self.dilation,
        )
        if self.bottleneck:
            layers = [
                point(self.width, name="conv1"),
                square(self.stride, name="conv2"),
                point(4 * self.width, name="conv3"),
            ]
        else:
            layers = [square(self.stride, name="conv1"), square(name="conv2")]
        y = x
        for number, layer in enumerate(layers, 1):
            slope = 1 if number == len(layers) else 0
            y = BatchNorm(slope, name=f"bn{number}")(layer(y), train)
        if x.shape[-1] != y.shape[-1]:
            x = point(y.shape[-1], stride=self.stride, name="conv_shortcut")(x)
            x = BatchNorm(name="bn_shortcut")(x, train)
        else:
            x = x[:, :: self.stride, :: self.stride]
        return leaky_relu(x + y, 0)


class _Stage(nn.Module):
    depth: int
    width: int
    stride: int
    dilation: int
    bottleneck: bool
    numerics: Numerics

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        for index in range(self.depth):
            stride = self.stride if index == 0 else 1
            settings = self.width, stride, self.dilation, self.bottleneck, self.numerics
            x = _Block(*settings, name=f"block{index}")(x, train)
        return x


class ResNet(Backbone, kw_only=True):
    """The stem has stride 2, and the four layers by default 4, 8, 16 and 32.

    Attributes:
        depths: Blocks in each layer.
        strides: Of each layer, over the one before.
        dilations: Of all the 3x3 convolutions in each layer.
    """

    depths: tuple[int, ...]
    bottleneck: bool = False
    taps: tuple[str, ...] = _LAYERS
    strides: tuple[int, ...] = (1, 2, 2, 2)
    dilations: tuple[int, ...] = (1, 1, 1, 1)

    STAGES = ("stem", *_LAYERS)

    def __post_init__(self) -> None:
        check_per_stage(4, depths=self.depths, strides=self.strides, dilations=self.dilations)
        super().__post_init__()

    @nn.nowrap
    def run_stages(self, x: Array, train: bool) -> Iterator[tuple[str, Array]]:
        x = Conv(_WIDTHS[0], 7, 2, self.numerics, padding=3, name="conv1")(x)
        x = BatchNorm(slope=0, name="bn1")(x, train)
        yield "stem", x
        x = max_pool(x, window=3, stride=2, padding=1)
        stages = zip(self.depths, _WIDTHS, self.strides, self.dilations, strict=True)
        for name, settings in zip(_LAYERS, stages, strict=True):
            x = _Stage(*settings, self.bottleneck, self.numerics, name=name)(x, train)
            yield name, x

    @nn.nowrap
    def convert(self, tensors: Mapping[str, np.ndarray]) -> FlatVariables:
        variables: FlatVariables = {}
        for name in tensors:
            if name.startswith("fc.") or name.endswith("num_batches_tracked"):
                continue
            renamed = name.replace("downsample.0", "conv_shortcut").replace(
                "downsample.1", "bn_shortcut"
            )
            *path, leaf = (
                f"block{part}" if part.isdigit() else part for part in renamed.split(".")
            )
            if (tensor := tensors[name]).ndim == 4:
                variables["params", *path, "kernel"] = from_torch_kernel(tensor)
            else:
                collection, leaf = _NORM_VARIABLES.get(leaf, ("params", leaf))
                variables[collection, *path, leaf] = tensor
        return variables
