"""CovSal: how far a block's feature covariance is from those of its most similar neighbours."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical.common import ClassicalModel
from gazegan_jax.models.classical.select import mean_of_smallest
from gazegan_jax.ops.blur import blur_stretched
from gazegan_jax.ops.color import linear_to_lab
from gazegan_jax.ops.filters import pad
from gazegan_jax.ops.resize import resize
from gazegan_jax.ops.sums import add_up
from gazegan_jax.shapes import Array, Float, size_of_maps

_SIDE = 512
_BLOCKS = (8, 16, 32, 64, 128)
_REACH = 3
_STEP = 1.6
_NODES = _STEP * np.arange(-10, 11)


def _pixel_features(rgb: Float[Array, "h w 3"]) -> Float[Array, "7 h w"]:
    # As in the original, noise keeps a flat block's covariance invertible.
    noise = np.random.default_rng(0).standard_normal(rgb.shape, np.float32)
    noisy = 255 * rgb + 2 * noise
    grey = pad((noisy[..., 0] + noisy[..., 1] + noisy[..., 2]) / 3, (1, 1), (1, 1), "edge")
    edges = abs(grey[1:-1, 2:] - grey[1:-1, :-2]), abs(grey[2:, 1:-1] - grey[:-2, 1:-1])
    lab = jnp.moveaxis(linear_to_lab(noisy / 255), -1, 0)  # The original skips the gamma.
    return jnp.concatenate([lab, jnp.stack(edges), jnp.indices(rgb.shape[:2], jnp.float32)])


def _pool(features: Float[Array, "d h w"], block: int) -> tuple[Array, Array]:
    """Each block's mean (d, rows, columns) and covariance (d, d, rows, columns)."""
    depth, height, width = features.shape
    grid = height // block, width // block
    tiles = features.reshape(depth, grid[0], block, grid[1], block).transpose(1, 3, 0, 2, 4)
    tiles = tiles.reshape(*grid, depth, block**2)
    means = tiles.mean(-1)
    centred = tiles - means[..., None]
    products = jnp.einsum("yxin,yxjn->ijyx", centred, centred, precision="highest")
    return jnp.moveaxis(means, -1, 0), products / block**2


def block_statistics(features: Float[Array, "d h w"]) -> tuple[Array, Array]:
    """Means (d, blocks) and covariances (d, d, blocks) of all five scales, finest first."""
    scales = [_pool(features, _BLOCKS[0])]
    for _ in _BLOCKS[1:]:
        means, within = scales[-1]
        merged, between = _pool(means, 2)
        within = add_up(within[..., i::2, j::2] for i in (0, 1) for j in (0, 1)) / 4
        scales.append((merged, within + between))
    means, covariances = (
        jnp.concatenate([scale.reshape(*scale.shape[:-2], -1) for scale in statistic], -1)
        for statistic in zip(*scales, strict=True)
    )
    return means, covariances


def _log_determinant(entry: Callable[[int, int], Array], depth: int) -> Array:
    """Gaussian elimination written out, so that XLA makes one vectorised loop of it."""
    rows = [[entry(i, j) for j in range(i + 1)] for i in range(depth)]
    determinant = rows[0][0]
    for k in range(depth - 1):
        inverse = 1 / rows[k][k]
        for i in range(k + 1, depth):
            factor = rows[i][k] * inverse
            for j in range(k + 1, i + 1):
                rows[i][j] = rows[i][j] - factor * rows[j][k]
        determinant = determinant * rows[k + 1][k + 1]
    return jnp.log(jnp.maximum(determinant, 1e-30))


def covariance_distance(a: Float[Array, "d d n"], b: Float[Array, "d d n"]) -> Float[Array, " n"]:
    """The root of the summed squared logarithms of the generalised eigenvalues.

    No eigenvalue is needed. With g(w) = ln det((1 - w) a + w b) and w = sigmoid(s), that sum is
    twice the integral over s of g(w) - (1 - w) g(0) - w g(1), and the trapezoid rule converges
    on it exponentially.
    """
    shares = np.concatenate([[0], 1 / (1 + np.exp(-_NODES)), [1]])[:, None]
    g = _log_determinant(
        lambda i, j: shares[::-1] * a[i, j][None] + shares * b[i, j][None], depth=len(a)
    )
    gaps = (g[1:-1] - (g[0] + g[-1])[None] / 2).sum(0)  # The shares average one half.
    return jnp.sqrt(jnp.maximum(2 * _STEP * gaps, 0))


def sigma_point_vectors(
    means: Float[Array, "d n"], covariances: Float[Array, "d d n"]
) -> Float[Array, "length n"]:
    """Short vectors that lie as far apart as the blocks' 2d + 1 stacked sigma points."""
    depth = len(means)
    rest = 14.2 * (covariances + 0.001 * jnp.eye(depth)[..., None])
    parts = [(2 * depth + 1) ** 0.5 * means]
    # Cholesky by hand: two batched LAPACK calls at once can deadlock XLA's thread pool.
    for _ in range(depth):
        column = rest[0] / jnp.sqrt(jnp.maximum(rest[:1, 0], 1e-6))
        rest = (rest - column[:, None] * column[None])[1:, 1:]
        parts.append(2**0.5 * column)
    return jnp.concatenate(parts)


def _neighbourhoods() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each block's 48 neighbours, how many pixels away they are (0 if missing), and its bias."""
    steps = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1, 1)
    steps = steps.compress(np.ravel(steps.any(0)), axis=1)
    neighbours, pixels, biases, first = [], [], [], 0
    for block in _BLOCKS:
        side = _SIDE // block
        places = np.indices((side, side)).reshape(2, 1, -1)
        inside = ((places + steps >= 0) & (places + steps < side)).all(0)
        neighbours.append(first + np.ravel_multi_index(places + steps, (side, side), mode="clip"))
        pixels.append(inside * block * np.hypot(*steps))
        from_centre = np.hypot(*(places[:, 0] * block + 1 + block / 2 - _SIDE / 2))
        biases.append(1 - from_centre / ((_SIDE / 2 - 1) * 2**0.5))
        first += side**2
    return np.hstack(neighbours), np.hstack(pixels), np.hstack(biases)


def saliency(rgb: Float[Array, "512 512 3"], aspect: Array, with_means: bool) -> Array:
    means, covariances = block_statistics(_pixel_features(rgb))
    neighbours, pixels, bias = _neighbourhoods()
    if with_means:
        vectors = sigma_point_vectors(means, covariances)
        distances = jax.lax.map(
            lambda other: jnp.linalg.norm(vectors - vectors[:, other], axis=0), neighbours
        )
    else:
        distances = jax.lax.map(
            lambda other: covariance_distance(covariances, covariances[..., other]), neighbours
        )
    weighted = jnp.where(pixels > 0, distances / (1 + pixels), jnp.inf)
    scores = bias * mean_of_smallest(weighted, (pixels > 0).sum(0) // 10, halvings=16)
    sides = [_SIDE // block for block in _BLOCKS]
    scales = jnp.split(scores, np.cumsum(np.square(sides))[:-1])
    product = jnp.ones((_SIDE // 2, _SIDE // 2))
    for scale, side in zip(scales, sides, strict=True):
        product *= resize(scale.reshape(side, side), size_of_maps(product), "cubic")
    return blur_stretched(product, 0.02, aspect)


def _variant(with_means: bool, notes: str) -> ClassicalModel:
    return ClassicalModel(
        partial(saliency, with_means=with_means),
        lambda _: (_SIDE, _SIDE),
        citation="Erdem and Erdem 2013, Visual saliency estimation by nonlinearly integrating "
        "features using region covariances",
        notes=f"{notes} Centre bias on. Blocks tile the picture; the original's share an edge.",
        takes_aspect=True,
    )


COVARIANCES = _variant(False, "Covariances only.")
SIGMA_POINTS = _variant(True, "Covariances and means.")
