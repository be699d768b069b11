"""A network's parameters in the form that training keeps them in."""

from dataclasses import dataclass, field
from itertools import accumulate
from math import prod
from typing import Any

import jax
from flax.traverse_util import flatten_dict, unflatten_dict

from gazegan_jax.training.shares import gathered

Params = Any
_VECTORS = "vectors"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """Kernels by their paths, and all scales, offsets and biases joined into one vector.

    Apart, those small arrays would each need a kernel of their own to be updated.

    Attributes:
        rounded: Copies of the trained convolution kernels in a narrower type, if the model computes
            in one. The update writes them, so that the step need not read the originals again.
            Devices exchange these and their gradients, which halves the traffic.
        vectors: The path and shape of each part of the joined vector, in order.
    """

    trained: dict[str, Any]
    frozen: dict[str, Any]
    rounded: dict[str, Any]
    vectors: tuple[tuple[str, tuple[int, ...]], ...] = field(metadata={"static": True})


def pack(params: Params, frozen_modules: tuple[str, ...] = (), dtype: str = "float32") -> Packed:
    """Takes NumPy or JAX arrays, and keeps their kind."""
    flat = flatten_dict(params, sep="/")
    frozen = {path: x for path, x in flat.items() if set(path.split("/")) & set(frozen_modules)}
    trained = {path: flat[path] for path in sorted(flat.keys() - frozen.keys())}
    vectors = {path: trained.pop(path) for path in list(trained) if trained[path].ndim < 2}
    if parts := [x.reshape(-1) for x in vectors.values()]:
        trained[_VECTORS] = parts[0].__array_namespace__().concatenate(parts)
    kernels = {path: x for path, x in trained.items() if x.ndim > 2 and dtype != "float32"}
    rounded = {path: x.astype(jax.numpy.dtype(dtype)) for path, x in kernels.items()}
    return Packed(trained, frozen, rounded, tuple((path, x.shape) for path, x in vectors.items()))


def unpack(packed: Packed, *, rounded: bool = False) -> Params:
    """The tree that the module takes. Under `pmap`, shares are gathered from all devices."""
    flat = gathered(packed.trained | packed.frozen | (packed.rounded if rounded else {}))
    joined = flat.pop(_VECTORS, None)
    ends = accumulate(prod(shape) for _, shape in packed.vectors)
    vectors = {
        path: joined[end - prod(shape) : end].reshape(shape)
        for (path, shape), end in zip(packed.vectors, ends, strict=True)
    }
    return unflatten_dict(flat | vectors, sep="/")
