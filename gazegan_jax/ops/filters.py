"""Linear and rank filters on the last two axes. Borders are named as in `numpy.pad`.

A window of even length n covers the offsets 1 - n/2 to n/2, as in MATLAB's `imfilter`.
"""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import jax.numpy as jnp
import numpy as np
from scipy.fft import next_fast_len

from gazegan_jax.ops.compiling import materialise
from gazegan_jax.ops.resize import apply_separable
from gazegan_jax.shapes import Array, Float, Shaped

Border = Literal["constant", "edge", "reflect", "symmetric"]


def _margins(window: int) -> tuple[int, int]:
    return (window - 1) // 2, window // 2


def filter_matrix(length: int, taps: np.ndarray, border: Border) -> np.ndarray:
    """The (length, length) matrix that correlates one axis with `taps`."""
    sources = np.pad(np.arange(1, length + 1), _margins(len(taps)), border)  # 0 is outside.
    matrix = np.zeros((length, length + 1), np.float32)
    for offset, tap in enumerate(taps):
        matrix[np.arange(length), sources[offset : offset + length]] += tap
    return matrix[:, 1:]


def filter_separable(
    maps: Float[Array, "*batch h w"], taps: np.ndarray, border: Border
) -> Float[Array, "*batch h w"]:
    """Correlate both axes with the same taps."""
    return apply_separable(maps, *(filter_matrix(n, taps, border) for n in maps.shape[-2:]))


def pad(
    maps: Shaped[Array, "*batch h w"],
    rows: tuple[int, int],
    columns: tuple[int, int],
    border: Literal["edge", "reflect", "symmetric"],
) -> Shaped[Array, "*batch padded_h padded_w"]:
    """`jnp.pad` as two gathers, which compile faster and are not redone for every reader."""
    for axis, margins in ((-2, rows), (-1, columns)):
        sources = np.pad(np.arange(maps.shape[axis]), margins, border)
        maps = jnp.take(maps, sources, axis, mode="clip")
    return maps


def correlate(
    image: Float[Array, "h w"], filters: np.ndarray, border: Literal["edge", "reflect"]
) -> Float[Array, "filters h w"]:
    """Correlate one image with a bank of square filters, by FFT."""
    height, width = image.shape
    side = filters.shape[-1]
    shape = tuple(next_fast_len(n + side - 1, real=True) for n in image.shape)
    before, _ = _margins(side)
    padded = pad(
        image, (before, shape[0] - height - before), (before, shape[1] - width - before), border
    )
    # A filter has so few taps that its spectrum is cheaper as two products than as an FFT.
    taps = np.arange(side)
    down = np.exp(2j * np.pi * np.outer(np.fft.fftfreq(shape[0]), taps))
    across = np.exp(2j * np.pi * np.outer(taps, np.fft.rfftfreq(shape[1])))
    # The barrier stops XLA from spending seconds on the product while it compiles.
    halves = materialise((jnp.asarray((down @ filters).reshape(-1, side)), jnp.asarray(across)))
    spectra = jnp.matmul(*halves, precision="highest").reshape(len(filters), shape[0], -1)
    return jnp.fft.irfft2(jnp.fft.rfft2(padded)[None] * spectra, shape)[:, :height, :width]


def dilate(
    maps: Shaped[Array, "*batch h w"],
    window: int,
    combine: Callable[[Array, Array], Array] = jnp.maximum,
) -> Shaped[Array, "*batch h w"]:
    """The maximum over a square window; with `jnp.bitwise_or`, that of each bit by itself."""
    height, width = maps.shape[-2:]
    padded = pad(maps, _margins(window), _margins(window), "edge")
    rows = reduce(combine, (padded[..., i : i + height, :] for i in range(window)))
    return reduce(combine, (rows[..., j : j + width] for j in range(window)))


def median_3x3(maps: Shaped[Array, "*batch h w"]) -> Shaped[Array, "*batch h w"]:
    """The median of each pixel and its eight neighbours, the edge being repeated."""

    def ranked(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
        low, high = jnp.minimum(a, b), jnp.maximum(a, b)
        return jnp.minimum(low, c), jnp.clip(c, low, high), jnp.maximum(high, c)

    height, width = maps.shape[-2:]
    padded = pad(maps, (1, 1), (1, 1), "edge")
    lows, middles, highs = (
        ranked(*(rank[..., j : j + width] for j in range(3)))
        for rank in ranked(*(padded[..., i : i + height, :] for i in range(3)))
    )
    return ranked(lows[2], middles[1], highs[0])[1]
