"""LS and LGS: how unlike its neighbours, and how rare, each patch's sparse code is."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical.common import ClassicalModel, load_asset, unit
from gazegan_jax.models.classical.lasso import lasso
from gazegan_jax.models.classical.rarity import equal_bins, surprise
from gazegan_jax.ops.blur import blur_stretched
from gazegan_jax.ops.color import to_lab
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array, Float

SIZE = (512, 512)
ATOMS = 200
PENALTY = 0.05
_PATCH = 8
_GRID = SIZE[0] // _PATCH


def patches(rgb: Float[Array, "512 512 3"]) -> Float[Array, "6 64 4096"]:
    """The zero-mean patches of R, G, B, L, a and b, as columns."""
    planes = jnp.moveaxis(jnp.concatenate([rgb, to_lab(rgb)], -1), -1, 0)
    tiles = unit(planes, noise=1e-3).reshape(6, _GRID, _PATCH, _GRID, _PATCH)
    columns = tiles.transpose(0, 2, 4, 1, 3).reshape(6, _PATCH**2, _GRID**2)
    return columns - columns.mean(1, keepdims=True)


def local_contrast(codes: Float[Array, "atoms h w"]) -> Float[Array, "h w"]:
    """The mean over a patch's eight neighbours of code distance over grid distance."""
    height, width = codes.shape[1:]
    total, count = jnp.zeros((height, width)), np.zeros((height, width))
    for down, right in ((0, 1), (1, -1), (1, 0), (1, 1)):
        before, after = max(-right, 0), max(right, 0)
        here = codes[:, : height - down, before : width - after]
        there = codes[:, down:, after : width - before]
        distance = jnp.sqrt(((here - there) ** 2).sum(0) / (down**2 + right**2))
        for margins in (((0, down), (before, after)), ((down, 0), (after, before))):
            total += jnp.pad(distance, margins)
            count += np.pad(np.ones(distance.shape), margins)
    return total / count


def saliency(rgb: Float[Array, "512 512 3"], aspect: Array, with_global: bool) -> Array:
    def channel_map(channel: tuple[Array, Array]) -> Array:
        codes = lasso(*channel, PENALTY)
        local = unit(local_contrast(codes.reshape(ATOMS, _GRID, _GRID)))
        if not with_global:
            return local
        rarity = surprise(equal_bins(codes, 100), 100, prior=0.0).sum(0)
        return jnp.maximum(local, unit(rarity.reshape(_GRID, _GRID)))

    dictionaries = jnp.asarray(load_asset("sparse")["dictionaries"], jnp.float32)
    maps = jax.lax.map(channel_map, (dictionaries, patches(rgb)))
    total = unit(maps.reshape(2, 3, _GRID, _GRID).sum(1)).sum(0)
    return blur_stretched(resize(total, (4 * _GRID, 4 * _GRID), "cubic"), 0.03, aspect)


def _variant(with_global: bool, notes: str) -> ClassicalModel:
    return ClassicalModel(
        partial(saliency, with_global=with_global),
        lambda _: SIZE,
        citation="Borji and Itti 2012, Exploiting local and global patch rarities for saliency "
        "detection",
        notes=f"{notes} An approximation, written without the authors' code: the penalty, window "
        "and blur are our choices, and the dictionaries were learned on OSIE's training pictures.",
        takes_aspect=True,
    )


LOCAL = _variant(False, "Local rarity.")
LOCAL_AND_GLOBAL = _variant(True, "The larger of local and global rarity.")
