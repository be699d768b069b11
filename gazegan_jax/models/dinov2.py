"""The DINOv2 encoder of Oquab et al. (2023), as `transformers.Dinov2Model` computes it.

It takes a fixed number of tokens, some of them padding, so one compiled program serves pictures
of every shape. Parameters keep the names and layouts of the published weights.
"""

import re
from collections.abc import Iterable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict

from gazegan_jax.shapes import Array, Size

PATCH = 14
_HEAD_WIDTH = 64
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class _Linear(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.zeros, (self.features, x.shape[-1]))
        return x @ weight.T + self.param("bias", nn.initializers.zeros, (self.features,))[None]


class _LayerNorm(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        centred = x - x.mean(-1, keepdims=True)
        variance = (centred**2).mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + 1e-6) * weight[None] + bias[None]


class _Block(nn.Module):
    @nn.compact
    def __call__(self, x: Array, padding: Array) -> Array:
        tokens, width = x.shape
        y = _LayerNorm(name="norm1")(x)
        query, key, value = (
            _Linear(width, name=name)(y).reshape(tokens, -1, _HEAD_WIDTH).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        scores = (query / _HEAD_WIDTH**0.5) @ key.mT + padding[None, None]
        weights = jnp.exp(scores - scores.max(-1, keepdims=True))
        y = (weights @ value) / weights.sum(-1, keepdims=True)
        y = _Linear(width, name="dense")(y.swapaxes(0, 1).reshape(tokens, width))
        x += y * self.param("layer_scale1", nn.initializers.ones, (width,))[None]
        y = _Linear(4 * width, name="fc1")(_LayerNorm(name="norm2")(x))
        y = _Linear(width, name="fc2")(y * (1 + jax.lax.erf(y / 2**0.5)) / 2)
        return x + y * self.param("layer_scale2", nn.initializers.ones, (width,))[None]


@jax.jit
def _apply_block(params: Any, x: Array, padding: Array) -> Any:
    """The blocks are alike, so one trace serves all twelve. They are loaded, never initialised."""
    return _Block(parent=None).apply({"params": params}, x, padding)


class Dinov2(nn.Module):
    """The layer-normalised patch tokens after each of `blocks`, joined along the channels."""

    blocks: tuple[int, ...] = (3, 6, 9, 12)

    @nn.compact
    def __call__(self, patches: Array, positions: Array, count: Array) -> Array:
        """`patches` and `positions` have a row a token; those from `count` on are padding."""
        width = positions.shape[-1]
        summary = self.param("cls_token", nn.initializers.zeros, (1, width))
        x = jnp.concatenate([summary, _Linear(width, name="projection")(patches) + positions])
        padding = jnp.where(jnp.arange(len(x)) <= count, 0, -jnp.inf)
        norm, features = _LayerNorm(name="layernorm"), []
        for index in range(max(self.blocks)):
            x = _apply_block(self.get_variable("params", f"block{index}"), x, padding)
            if index + 1 in self.blocks:
                features.append(norm(x[1:]))
        return jnp.concatenate(features, -1)


def from_published(tensors: dict[str, np.ndarray]) -> tuple[dict[str, Any], np.ndarray]:
    """`Dinov2`'s parameters and the square grid of position vectors, from published tensors."""
    params = {}
    for name, tensor in tensors.items():
        path = name.removesuffix(".lambda1").split(".")
        if path[0] == "encoder":
            leaf = path[-1:] if "scale" in path[-1] else path[-2:]
            params[f"block{path[2]}", *leaf] = tensor
        elif path[-1] in ("weight", "bias"):
            params[tuple(path[-2:])] = tensor.reshape(len(tensor), -1).squeeze()
    (positions,) = tensors["embeddings.position_embeddings"]
    params["cls_token",] = tensors["embeddings.cls_token"][0] + positions[:1]
    side = round((len(positions) - 1) ** 0.5)
    return unflatten_dict(params), positions[1:].reshape(side, side, -1)


def unused_weights(names: Iterable[str]) -> list[str]:
    """The published tensors that `Dinov2` would pass over: deeper blocks, registers, SwiGLU."""
    blocks = "|".join(map(str, range(max(Dinov2.blocks))))
    used = re.compile(
        r"embeddings\.(cls_token|mask_token|position_embeddings|patch_embeddings\..*)|layernorm\..*"
        rf"|encoder\.layer\.({blocks})\.(norm|attention|layer_scale|mlp\.fc).*"
    )
    return sorted(name for name in names if not used.fullmatch(name))


def to_patches(pixels: np.ndarray) -> np.ndarray:
    """A row of standardised values for each patch of a uint8 picture."""
    rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
    blocks = ((pixels - _MEAN) / _DEVIATION).reshape(rows, PATCH, columns, PATCH, 3)
    return blocks.transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1)


def _torch_bicubic(old: int, new: int) -> np.ndarray:
    """PyTorch's bicubic matrix, which the weights expect: a = -0.75 and no antialiasing."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(taps - centres)
    weights = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1)]).astype(np.float32)


def positions_for(positions: np.ndarray, grid: Size) -> np.ndarray:
    """A position vector for each patch of a grid."""
    rows, columns = (_torch_bicubic(len(positions), length) for length in grid)
    resized = np.einsum("ih,hwc,jw->ijc", rows, positions, columns, optimize=True)
    return resized.reshape(-1, positions.shape[-1])
