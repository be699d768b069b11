"""Arrays that are divided among the devices, each holding and updating one share."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import jax
import jax.numpy as jnp

from gazegan_jax.shapes import Array

AXIS = "devices"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Share:
    """One device's part of an array of `shape`.

    Optax sees only `values`. They keep the array's number of axes, which weight decay goes by.
    """

    values: Any
    shape: tuple[int, ...] = field(metadata={"static": True})


def is_share(node: Any) -> bool:
    return isinstance(node, Share)


def split(x: Any, devices: int) -> Any:
    """A NumPy or JAX array as equal shares along a new first axis, the last padded with zeros."""
    arrays, flat = x.__array_namespace__(), x.reshape(-1)
    padded = arrays.pad(flat, (0, -x.size % devices)) if x.size % devices else flat
    return padded.reshape(devices, *(1,) * (x.ndim - 1), -1)


def join(stacked: Any, shape: tuple[int, ...]) -> Any:
    """The inverse of `split`."""
    return stacked.reshape(-1)[: prod(shape)].reshape(shape)


def divide(tree: Any, devices: int) -> Any:
    """Every array but the scalars as a `Share` that holds all devices' values, for `Replicas`."""
    return jax.tree.map(lambda x: Share(split(x, devices), x.shape) if x.ndim else x, tree)


def gathered(tree: Any) -> Any:
    """Under `pmap`: the tree with each share replaced by its whole array."""

    def whole(x: Any) -> Array:
        return join(jax.lax.all_gather(x.values, AXIS), x.shape) if is_share(x) else x

    return jax.tree.map(whole, tree, is_leaf=is_share)


def mean_over_devices(tree: Any, axis: str | None, like: Any = None) -> Any:
    """Under `pmap`: a tree's float32 mean. Where `like` holds a share, only that share."""
    devices = jax.lax.axis_size(axis) if axis else 1

    def mean(x: Array, form: Any) -> Any:
        if is_share(form):
            total = jax.lax.psum_scatter(split(jnp.asarray(x), devices), axis)
            return Share(total.astype(jnp.float32) / devices, form.shape)
        # On one device an all-reduce would still copy the array.
        return (x if devices == 1 else jax.lax.pmean(x, axis)).astype(jnp.float32)

    return jax.tree.map(mean, tree, tree if like is None else like)
