"""Augmentation inside the train step: one of Table I's transformations, drawn for each example."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Array, Float, UInt8
from gazegan_jax.transforms.base import Transformation
from gazegan_jax.transforms.catalogue import TABLE_ONE, resolve_names, table_one

Example = tuple[Array, Array, Array, Array]


def resolve_augmentation(names: Sequence[str]) -> tuple[str, ...]:
    """`none`, `valid`, `invalid` or names of Table I, as names of Table I.

    A list is taken as it is: it needs `Reference` if some pictures are to stay unchanged.
    """
    names = [names] if isinstance(names, str) else names
    if [name.lower() for name in names] == ["none"]:
        return ()
    try:
        resolved = resolve_names(names)
        if set(resolved) <= set(TABLE_ONE):
            return resolved
    except InputError:
        pass
    raise InputError(
        f"cannot augment with {' '.join(names)!r}; choose none, valid, invalid, "
        f"or any of {', '.join(TABLE_ONE)}"
    )


def _transform(transformation: Transformation, key: Array, example: Example) -> Example:
    image, density, points, weights = example
    size = density.shape[0], density.shape[1]
    moved = transformation.move_points(points, size)
    return (
        jnp.asarray(transformation.apply(key, image)),
        jnp.asarray(transformation.move_maps(density)),
        jnp.clip(moved, 0, np.array([[size[1] - 1, size[0] - 1]], np.float32)),
        weights * transformation.shows(moved, size),
    )


def augment(
    key: Array,
    image: UInt8[Array, "h w 3"],
    density: Float[Array, "h w"],
    points: Float[Array, "n 2"],
    weights: Float[Array, " n"],
    names: tuple[str, ...],
) -> Example:
    """One example under one of `names`, drawn uniformly. Shapes and the density's peak are kept.

    Fixations that leave the frame or fall under a crop get weight 0. Under `vmap` every
    transformation runs on every example, so on a CPU map this over a batch with `lax.map`.
    """
    if not names:
        return image, density, points, weights
    table = table_one(fit=True)
    choice_key, noise_key = jax.random.split(key)
    image, moved, points, weights = jax.lax.switch(
        jax.random.randint(choice_key, (), 0, len(names)),
        [partial(_transform, table[name]) for name in names],
        noise_key,
        (image, density, points, weights),
    )
    peak = moved.max()
    return image, moved * (density.max() / jnp.where(peak > 0, peak, 1)), points, weights
