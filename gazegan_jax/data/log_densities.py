"""Maps that hold the logarithm of a density, as DeepGaze and UNISAL write them."""

import math

import numpy as np

# What half precision and a crop do to the logarithm of a sum of 1.
_ROUNDING = 0.05
# What resizing by up to 12 times a side does to it.
_RESIZING = 5.0
_HIGHEST_IF_RESIZED = -2.0


def from_logarithms(values: np.ndarray) -> np.ndarray | None:
    """The density whose logarithms to base e, 2 or 10 these are, or None if they are not."""
    peak = float(values.max())
    if not -math.inf < peak < 0:
        return None
    natural = None
    for base in (math.e, 2, 10):
        density = np.exp((values - peak) * np.float32(math.log(base)))
        total = float(density.sum(dtype=np.float64))
        density /= total
        error = abs(math.log(total) + peak * math.log(base))
        if error < _ROUNDING:
            return density
        if base == math.e and error < _RESIZING and peak < _HIGHEST_IF_RESIZED:
            natural = density
    return natural
