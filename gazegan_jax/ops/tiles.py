"""Cutting feature maps into overlapping tiles, and adding tiles back.

The two are each other's gradient. Both are gathers of whole pixels, which XLA vectorises over the
channels and spreads over threads; the scatter that autodiff would write is neither.
"""

from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import Any

import jax
import numpy as np
from jax import lax

from gazegan_jax.errors import InputError
from gazegan_jax.ops.compiling import materialise
from gazegan_jax.ops.sums import add_up
from gazegan_jax.shapes import Array, Float


@dataclass(frozen=True)
class Cut:
    """How one axis is cut. Tile t starts at `t * step - pad` and holds `slots` runs of `run`."""

    length: int
    tiles: int
    step: int
    pad: int
    slots: int
    run: int

    @property
    def is_identity(self) -> bool:
        """Whether each sample is its own tile, as in a 1x1 convolution, so that nothing moves."""
        return self == Cut(self.length, self.length, 1, 0, 1, 1)

    def positions(self) -> np.ndarray:
        """(slot, tile, run): where each sample of each tile lies on the axis."""
        slot, tile, run = np.ogrid[: self.slots, : self.tiles, : self.run]
        return tile * self.step - self.pad + slot * self.run + run

    def sources(self) -> list[tuple[np.ndarray, ...]]:
        """For each tile that can cover a position: its slot, tile, run, and whether it does."""
        span = self.slots * self.run
        tile, offset = np.divmod(np.arange(self.length) + self.pad, self.step)
        found: list[tuple[np.ndarray, ...]] = []
        for back in range(-(-span // self.step)):
            inside = offset + back * self.step
            covers = (inside < span) & (tile >= back) & (tile - back < self.tiles)
            found.append((inside // self.run, tile - back, inside % self.run, covers))
        return found


def window_count(length: int, window: int, stride: int, padding: int) -> int:
    """How many windows fit along an axis, with `padding` samples added to it in all."""
    if length + padding < window:
        raise InputError(f"the image is too small: a window of {window} meets a side of {length}")
    return (length + padding - window) // stride + 1


def _take_pixels(pixels: Array, offsets: list[Any], valid: list[Any]) -> Array:
    """The pixels at the sums of `offsets`, or zeros where any of `valid` is false.

    Each is a NumPy array along its own axes. It is written in `lax`, which traces much faster.
    """
    index = reduce(lax.add, (offset.astype(np.int32)[..., None] for offset in offsets))
    taken = lax.gather(
        pixels.reshape(-1, pixels.shape[-1]),
        index,
        lax.GatherDimensionNumbers((index.ndim - 1,), (0,), (0,)),
        (1, pixels.shape[-1]),
        mode="promise_in_bounds",
    )
    if all(part.all() for part in valid):
        return taken
    inside = reduce(lax.bitwise_and, valid)
    inside = lax.broadcast_in_dim(inside, taken.shape, range(inside.ndim))
    return lax.select(inside, taken, lax.full_like(taken, 0))


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def cut_tiles(
    x: Float[Array, "batch h w c"], rows: Cut, columns: Cut
) -> Float[Array, "slot_h slot_w batch tile_h tile_w run_h run_w c"]:
    """The tiles of `x`, with zeros beyond its edges."""
    if rows.is_identity and columns.is_identity:
        return x[None, None, :, :, :, None, None]
    row = rows.positions()[:, None, None, :, None, :, None]
    column = columns.positions()[None, :, None, None, :, None, :]
    image = np.arange(len(x)).reshape(1, 1, -1, 1, 1, 1, 1)
    down, across = row.clip(0, rows.length - 1), column.clip(0, columns.length - 1)
    offsets = [(image * rows.length + down) * columns.length, across]
    return materialise(_take_pixels(x, offsets, [row == down, column == across]))


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def add_tiles(
    tiles: Float[Array, "slot_h slot_w batch tile_h tile_w run_h run_w c"], rows: Cut, columns: Cut
) -> Float[Array, "batch h w c"]:
    """The sum of the tiles, each put back in its place."""
    if rows.is_identity and columns.is_identity:
        return tiles.squeeze((0, 1, 5, 6))
    strides = np.cumprod((1, *tiles.shape[-2:0:-1]))[::-1]
    image = np.arange(tiles.shape[2])[:, None, None] * strides[2]
    parts = []
    for (*row, in_row), (*column, in_column) in product(rows.sources(), columns.sources()):
        down = (strides[[0, 3, 5]] @ np.stack(row) * in_row)[None, :, None]
        across = (strides[[1, 4, 6]] @ np.stack(column) * in_column)[None, None, :]
        valid = [in_row[None, :, None], in_column[None, None, :]]
        parts.append(_take_pixels(tiles, [image + down, across], valid))
    return materialise(add_up(parts))


cut_tiles.defvjp(
    lambda x, rows, columns: (cut_tiles(x, rows, columns), None),
    lambda rows, columns, _, gradient: (add_tiles(gradient, rows, columns),),
)
add_tiles.defvjp(
    lambda tiles, rows, columns: (add_tiles(tiles, rows, columns), None),
    lambda rows, columns, _, gradient: (cut_tiles(gradient, rows, columns),),
)
