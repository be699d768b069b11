"""A device's examples, with their targets at the size of each of a generator's maps."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gazegan_jax.ops.pool import average_pool, max_pool
from gazegan_jax.ops.resize import apply_separable, resize
from gazegan_jax.shapes import Array, Size, size_of_maps


def _nearest(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix that moves each pixel's weight to the pixel that its centre is in."""
    return np.eye(new, dtype=np.float32)[:, (2 * np.arange(old) + 1) * new // (2 * old)]


class Batch(NamedTuple):
    """Images in [-1, 1] with their targets.

    Attributes:
        features: From the cache, for a generator that reads them.
        keys: A random key for each example, from which dropout is drawn.
        dataset: The number of the set that each example is from.
    """

    image: Array
    density: Array
    fixations: Array
    features: Any = None
    keys: Any = None
    dataset: Any = None

    @property
    def inputs(self) -> Any:
        return self.image if self.features is None else self.features

    def _at(self, size: Size) -> "Batch":
        rows, columns = size_of_maps(self.density)
        if size == (rows, columns):
            return self
        if size == (rows // 2, columns // 2):
            return Batch(
                average_pool(self.image), average_pool(self.density), max_pool(self.fixations)
            )
        image = jnp.moveaxis(resize(jnp.moveaxis(self.image, -1, 1), size), 1, -1)
        moves = _nearest(rows, size[0]), _nearest(columns, size[1])
        return Batch(image, resize(self.density, size), apply_separable(self.fixations, *moves))

    def for_maps(self, maps: tuple[Array, ...]) -> list["Batch"]:
        """The batch at the size of each map."""
        levels = [self]
        for saliency in maps:
            # A level is made from the one before, unless that has already lost the detail.
            source = levels[-1] if saliency.size <= levels[-1].density.size else self
            levels.append(source._at(size_of_maps(saliency)))
        return levels[1:]
