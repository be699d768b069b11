"""The likeliest points of a map."""

from typing import NamedTuple

import numpy as np

# Of the picture's shorter side: about two degrees on the screens of the training sets.
_SEPARATION = 1 / 16


class Peak(NamedTuple):
    """A pixel's column and row, and its probability over that of the mean pixel."""

    x: int
    y: int
    times_mean: float


def find_peaks(density: np.ndarray, count: int) -> list[Peak]:
    """The highest local maxima, best first. A map with few hills has fewer than `count`."""
    padded, (height, width) = np.pad(density, 1, mode="edge"), density.shape
    is_top = density > density.min()
    for down, across in np.ndindex(3, 3):
        is_top &= density >= padded[down : down + height, across : across + width]
    rows, columns = np.divmod(np.flatnonzero(is_top), width)
    mean, reach = density.mean(dtype=np.float64), max(_SEPARATION * min(height, width), 2)
    peaks: list[Peak] = []
    while len(rows) and len(peaks) < count:
        best = density[rows, columns].argmax()
        y, x = int(rows[best]), int(columns[best])
        peaks.append(Peak(x, y, float(density[y, x] / mean)))
        apart = np.hypot(rows - y, columns - x) > reach
        rows, columns = rows[apart], columns[apart]
    return peaks
