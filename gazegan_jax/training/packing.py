"""A network's parameters in the form that training keeps them in."""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import prod
from typing import Any

import jax
from flax.traverse_util import flatten_dict, unflatten_dict

from gazegan_jax.models.network import split_tree
from gazegan_jax.runtime.shares import gathered

Params = Any
_VECTORS = "vectors"
_Parts = tuple[tuple[str, tuple[int, ...]], ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """Kernels by their paths, and all scales, offsets and biases joined into one vector.

    Apart, those small arrays would each need a kernel of their own to be updated.

    Attributes:
        rounded: Copies of the trained convolution kernels in a narrower type, if the model computes
            in one. The update writes them, so that the step need not read the originals again.
            Devices exchange these and their gradients, which halves the traffic.
        collections: Variables that are not parameters, such as batch statistics.
        vectors: For each joined vector, the path and shape of its parts, in order.
    """

    trained: dict[str, Any]
    frozen: dict[str, Any]
    rounded: dict[str, Any]
    collections: dict[str, Any]
    vectors: tuple[tuple[str, _Parts], ...] = field(metadata={"static": True})


def innermost(path: str, modules: Collection[str]) -> str | None:
    """The last of `modules` that a path goes through."""
    return next((name for name in path.split("/")[::-1] if name in modules), None)


def pack(
    tree: Params, frozen: Collection[str] = (), apart: Collection[str] = (), dtype: str = "float32"
) -> Packed:
    """Takes NumPy or JAX arrays, and keeps their kind.

    Args:
        frozen: Modules that do not learn.
        apart: Modules that get a joined vector of their own, to learn at another rate.
    """
    params, collections = split_tree(tree)
    fixed, trained = {}, {}
    groups: dict[str, dict[str, Any]] = {}
    for path, x in sorted(flatten_dict(params, sep="/").items()):
        if innermost(path, frozen):
            fixed[path] = x
        elif x.ndim > 1:
            trained[path] = x
        else:
            module = innermost(path, apart)
            groups.setdefault(f"{_VECTORS} of/{module}" if module else _VECTORS, {})[path] = x
    kernels = {path: x for path, x in trained.items() if x.ndim > 2 and dtype != "float32"}
    rounded = {path: x.astype(jax.numpy.dtype(dtype)) for path, x in kernels.items()}
    layout = []
    for name, group in groups.items():
        parts = [x.reshape(-1) for x in group.values()]
        trained[name] = parts[0].__array_namespace__().concatenate(parts)
        layout.append((name, tuple((path, x.shape) for path, x in group.items())))
    return Packed(trained, fixed, rounded, collections, tuple(layout))


def unpack(packed: Packed, *, rounded: bool = False) -> Params:
    """The tree of `models.network`. Under `pmap`, shares are gathered from all devices."""
    flat = gathered(packed.trained | packed.frozen | (packed.rounded if rounded else {}))
    for name, parts in packed.vectors:
        joined, start = flat.pop(name), 0
        for path, shape in parts:
            flat[path] = joined[start : start + prod(shape)].reshape(shape)
            start += prod(shape)
    return unflatten_dict(flat, sep="/") | packed.collections
