"""Image pyramids on the last two axes."""

from collections.abc import Mapping

import numpy as np

from gazegan_jax.ops.filters import correlate, filter_matrix
from gazegan_jax.ops.resize import apply_separable
from gazegan_jax.shapes import Array, Float


def _halving_matrix(length: int, times: int) -> np.ndarray:
    matrix = filter_matrix(length, np.array([1, 5, 10, 10, 5, 1]), "constant")[: length - 1 : 2]
    matrix = matrix / matrix.sum(1, keepdims=True)
    return matrix if times == 1 else _halving_matrix(length // 2, times - 1) @ matrix


def halve(maps: Float[Array, "*batch h w"], times: int = 1) -> Float[Array, "*batch new_h new_w"]:
    """Go down a binomial pyramid, whose six taps are rescaled where they leave the image."""
    return apply_separable(maps, *(_halving_matrix(n, times) for n in maps.shape[-2:]))


def steerable_bands(
    image: Float[Array, "h w"], filters: Mapping[str, np.ndarray], scales: int
) -> list[Array]:
    """The oriented bands of a steerable pyramid, fine to coarse, as pyrtools builds them.

    `filters` holds `first_lowpass`, `lowpass` and `bands`. Each scale is (orientations, h, w).
    """
    margin = (len(filters["lowpass"]) - filters["bands"].shape[-1]) // 2
    bands = np.pad(filters["bands"], ((0, 0), (margin, margin), (margin, margin)))
    bank = np.concatenate([filters["lowpass"][None], bands])
    low = correlate(image, filters["first_lowpass"][None], "reflect")[0]
    pyramid = []
    for _ in range(scales):
        responses = correlate(low, bank, "reflect")
        low = responses[0, ::2, ::2]
        pyramid.append(responses[1:])
    return pyramid
