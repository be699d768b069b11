"""Pooling images and maps. Rows and columns that fill no window are dropped."""

from functools import partial, reduce

import jax
import jax.numpy as jnp

from gazegan_jax.ops.compiling import materialise
from gazegan_jax.ops.tiles import Cut, add_tiles, window_count
from gazegan_jax.shapes import Array, Float


def _windows(x: Array, window: int, stride: int, before: int = 0, after: int = 0) -> list[Cut]:
    return [
        Cut(length, window_count(length, window, stride, before + after), stride, before, window, 1)
        for length in x.shape[1:3]
    ]


def _reach(cut: Cut) -> int:
    """The length that the windows cover, padding included."""
    return (cut.tiles - 1) * cut.step + cut.slots


def _slices(cut: Cut) -> list[slice]:
    ends = (min(start + cut.tiles * cut.step, _reach(cut)) for start in range(cut.slots))
    return [slice(start, end, cut.step) for start, end in enumerate(ends)]


def _taps(x: Array, rows: Cut, columns: Cut) -> list[list[Array]]:
    """For each row and column of a window, that sample of every window. Padding is -infinity."""
    margins = [(cut.pad, max(_reach(cut) - cut.pad - cut.length, 0)) for cut in (rows, columns)]
    if any(map(any, margins)):
        x = jnp.pad(x, [(0, 0), *margins] + [(0, 0)] * (x.ndim - 3), constant_values=-jnp.inf)
    return [[x[:, down, across] for across in _slices(columns)] for down in _slices(rows)]


def average_pool(x: Float[Array, "batch h w *c"]) -> Float[Array, "batch h//2 w//2 *c"]:
    """The mean of each block of 2 x 2 pixels."""
    (a, b), (c, d) = _taps(x, *_windows(x, 2, 2))
    return (a + b + c + d) / 4


def max_pool(
    x: Float[Array, "batch h w *c"],
    window: int = 2,
    stride: int = 2,
    padding: int | tuple[int, int] = 0,
) -> Float[Array, "batch new_h new_w *c"]:
    """The maximum of each window. As in PyTorch, the first of equal maxima takes the gradient.

    `padding` is one number for every side, or those before and after each axis.
    """
    before, after = (padding, padding) if isinstance(padding, int) else padding
    if max(before, after) >= window:
        raise ValueError(f"padding {padding} would leave a window of {window} with no pixel")
    return _maximum(x, *_windows(x, window, stride, before, after))


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _maximum(x: Array, rows: Cut, columns: Cut) -> Array:
    return reduce(jnp.maximum, [reduce(jnp.maximum, row) for row in _taps(x, rows, columns)])


def _forward(x: Array, rows: Cut, columns: Cut) -> tuple[Array, Array]:
    """Also which sample of each window won, which is all that the gradient needs."""
    largest = _maximum(x, rows, columns)
    taps = [tap for row in _taps(x, rows, columns) for tap in row]
    winner = jnp.zeros(largest.shape, jnp.int32)
    for index in reversed(range(len(taps))):
        winner = jnp.where(taps[index] == largest, index, winner)
    return largest, materialise(winner)


def _backward(rows: Cut, columns: Cut, winner: Array, gradient: Array) -> tuple[Array]:
    # Gathers, because XLA's own gradient is a scatter that a CPU does one value at a time.
    index = jnp.arange(rows.slots * columns.slots).reshape(-1, *[1] * winner.ndim)
    shares = materialise(jnp.where(winner[None] == index, materialise(gradient)[None], 0))
    tiles = shares.reshape(rows.slots, columns.slots, *winner.shape[:3], 1, 1, -1)
    total = add_tiles(tiles, rows, columns)
    return (total.reshape(*total.shape[:3], *winner.shape[3:]),)


_maximum.defvjp(_forward, _backward)
