"""Arrays that are read from the host only by a program that really runs.

`jax.pure_callback` alone would keep them out of the program's constants and out of `eval_shape`,
but an exception in a callback reaches the caller as XLA's runtime error. This primitive also reads
once while the program is lowered, from where an exception arrives as it was raised.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import mlir

Shapes = tuple[jax.ShapeDtypeStruct, ...]


def read_when_run(read: Callable[[], Any], shapes: Any) -> Any:
    """`read()`, a tree of NumPy arrays that must match the tree of `shapes`."""
    leaves, tree = jax.tree.flatten(shapes)
    arrays = _read.bind(read=lambda: jax.tree.leaves(read()), shapes=tuple(leaves))
    return jax.tree.unflatten(tree, arrays)


def _in_program(*, read: Callable[[], list], shapes: Shapes) -> Any:
    read()
    return jax.pure_callback(read, list(shapes))


_read = Primitive("read_when_run")
_read.multiple_results = True
_read.def_impl(lambda *, read, shapes: [jnp.asarray(array) for array in read()])
_read.def_abstract_eval(
    lambda *, read, shapes: [jax.core.ShapedArray(x.shape, x.dtype) for x in shapes]
)
mlir.register_lowering(_read, mlir.lower_fun(_in_program, multiple_results=True))
