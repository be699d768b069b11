"""A dilated convolution as an ordinary one, so that it can use the same tiles.

With dilation d, every d-th output reads only every d-th input. Each of the d x d such phases is
a smaller image of its own, which the undilated kernel convolves; they share one batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import jax.numpy as jnp

from gazegan_jax.ops.conv_tiled import Geometry
from gazegan_jax.ops.tiles import Cut, add_tiles, cut_tiles
from gazegan_jax.shapes import Array

Apply = Callable[[Array, Array], Array]


def _split(x: Array, rows: Cut, columns: Cut) -> Array:
    phases = cut_tiles(x, rows, columns)[..., 0, 0, :]
    return phases.reshape(-1, *phases.shape[3:])


def _interleave(phases: Array, rows: Cut, columns: Cut) -> Array:
    tiles = phases.reshape(
        rows.slots, columns.slots, -1, rows.tiles, columns.tiles, 1, 1, phases.shape[-1]
    )
    skipped = [(0, rows.run - 1), (0, columns.run - 1)]
    return add_tiles(jnp.pad(tiles, [(0, 0)] * 5 + skipped + [(0, 0)]), rows, columns)


@dataclass(frozen=True)
class Phases:
    """The phases of a dilated layer."""

    layer: Geometry

    @property
    def undilated(self) -> Geometry:
        """The layer that convolves the phases. They come already padded."""
        layer = self.layer
        rows, columns = (ceil(length / layer.dilation) for length in layer.coarse)
        height, width = ((n - 1) * layer.stride + layer.kernel_shape[1] for n in (rows, columns))
        batch = layer.dilation**2 * layer.batch
        return Geometry(
            batch, (height, width), (rows, columns), layer.kernel_shape, layer.stride, 0
        )

    @property
    def _fine_cuts(self) -> list[Cut]:
        # Phases start a stride apart: each is the first sample of a run of that length.
        layer = self.layer
        return [
            Cut(length, count, layer.dilation, layer.pad, layer.dilation, layer.stride)
            for length, count in zip(layer.fine, self.undilated.fine, strict=True)
        ]

    @property
    def _coarse_cuts(self) -> list[Cut]:
        return [
            Cut(length, count, self.layer.dilation, 0, self.layer.dilation, 1)
            for length, count in zip(self.layer.coarse, self.undilated.coarse, strict=True)
        ]

    def conv(self, undilated: Apply, x: Array, kernel: Array) -> Array:
        return _interleave(undilated(_split(x, *self._fine_cuts), kernel), *self._coarse_cuts)

    def conv_transpose(self, undilated: Apply, x: Array, kernel: Array) -> Array:
        return _interleave(undilated(_split(x, *self._coarse_cuts), kernel), *self._fine_cuts)
