"""From a saliency map to a fixation density: a blur, a rising nonlinearity and a centre bias.

The three are fitted by maximum likelihood, as in Kümmerer et al. 2015 and pysaliency. Here the
nonlinearity is piecewise linear between logarithms, and the centre bias is a polynomial. For one
blur the fit is then convex, and takes a few Newton steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from gazegan_jax.evaluation.predictor import to_density
from gazegan_jax.ops.blur import gaussian
from gazegan_jax.ops.host_resize import resize_map, scaled_size
from gazegan_jax.shapes import Size

_WORKING_PIXELS = 2**16
_GRID_POINTS = 3072  # Where the fit sums a density.
_FLOOR = 0.01  # Of a map's mean. It gives zeros a logarithm.
_KNOT_SHARES = (0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9)
_CENTER_TERMS = 6
# Against a picture's log-likelihood. They settle what little gaze leaves open.
_SMOOTHNESS, _SHRINKAGE = 0.05, 0.01
_MOST_STEPS, _LEAST_GAIN = 30, 1e-5


def _within(pixels: int, size: Size) -> Size:
    return scaled_size(size, min(math.sqrt(pixels / math.prod(size)), 1))


def _centres(length: int) -> np.ndarray:
    return (np.arange(length) + 0.5) / length


@dataclass(frozen=True)
class ReducedMap:
    """A map at a working size and of mean 1, and the size of its picture."""

    values: np.ndarray
    size: Size

    @classmethod
    def of(cls, saliency: np.ndarray, name: str) -> "ReducedMap":
        density = to_density(np.asarray(saliency, np.float32), name)
        values = resize_map(density, _within(_WORKING_PIXELS, density.shape))
        return cls(values / values.mean(), density.shape)

    def weights(self, axis: int, places: np.ndarray, blur: float) -> np.ndarray:
        """What blurs an axis by `blur` of the picture's pixels, and reads it at shares of it."""
        length = self.values.shape[axis]
        sigma = math.hypot(blur / self.size[axis], 0.5 / length)
        weights = gaussian(places[:, None] - _centres(length), sigma, 5 * sigma).astype(np.float32)
        return weights / weights.sum(axis=1, keepdims=True)

    def on_grid(self, grid: Size, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of the blurred map at a grid's points, and those points as shares."""
        down, across = map(_centres, grid)
        blurred = self.weights(0, down, blur) @ self.values @ self.weights(1, across, blur).T
        return np.log(blurred.ravel() + _FLOOR), np.stack(np.meshgrid(across, down), -1).reshape(
            -1, 2
        )

    def at(self, points: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """Likewise at (x, y) shares of the picture."""
        rows, columns = self.weights(0, points[:, 1], blur), self.weights(1, points[:, 0], blur)
        return np.log(((rows @ self.values) * columns).sum(axis=1) + _FLOOR), points


def _features(levels: np.ndarray, points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """How far each level runs along each piece of the nonlinearity, then the centre's terms."""
    edges = np.concatenate([[-np.inf], knots, [np.inf]]).astype(np.float32)
    pieces = levels.clip(edges[:-1, None], edges[1:, None])
    x, y = (2 * points.T - 1).astype(np.float32)
    return np.concatenate([pieces, [x, y, x * x, y * y, (x * x) ** 2, (y * y) ** 2]])


@dataclass(frozen=True)
class Conversion:
    """A fitted way to turn one model's maps into densities.

    Attributes:
        blur: The Gaussian's deviation, in the picture's pixels.
        knots: Where the pieces of the nonlinearity meet.
        weights: Each piece's power, then the centre bias.
        power: The single power that is nearest to the nonlinearity, where people looked.
    """

    blur: float
    knots: np.ndarray
    weights: np.ndarray
    power: float

    def density(self, reduced: ReducedMap) -> np.ndarray:
        """At the picture's size, up to scale."""
        grid = reduced.values.shape
        logits = self.weights @ _features(*reduced.on_grid(grid, self.blur), self.knots)
        density = np.exp(logits - logits.max()).astype(np.float32)
        return resize_map(density.reshape(grid), reduced.size)


class _Evidence:
    """All that a fit needs of some pictures' maps and gaze, at one blur."""

    def __init__(self, maps: Sequence[ReducedMap], gaze: Sequence[np.ndarray], blur: float) -> None:
        self.blur = blur
        grids = [own.on_grid(_within(_GRID_POINTS, own.values.shape), blur) for own in maps]
        # The maps alone place the knots, at shares of their mass, so no fold's gaze leaks in.
        levels = np.sort(np.concatenate([own for own, _ in grids]))
        mass = np.cumsum(np.exp(levels), dtype=np.float64)
        self.knots = np.unique(levels[np.searchsorted(mass, np.multiply(_KNOT_SHARES, mass[-1]))])
        self._everywhere = [_features(*grid, self.knots) for grid in grids]
        self._fixated = [
            _features(*own.at(points, blur), self.knots)
            for own, points in zip(maps, gaze, strict=True)
        ]
        for everywhere, fixated in zip(self._everywhere, self._fixated, strict=True):
            everywhere -= fixated.mean(axis=1, keepdims=True)
        slopes = len(self.knots) + 1
        bends = np.diff(np.eye(slopes, slopes + _CENTER_TERMS), axis=0)
        shrinkage = np.repeat([1e-4, _SHRINKAGE], [slopes, _CENTER_TERMS])
        self._prior = _SMOOTHNESS * bends.T @ bends + np.diag(shrinkage)

    def _loss(
        self, weights: np.ndarray, chosen: Sequence[int]
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The negative log-likelihood, with its gradient and its Hessian."""
        loss, gradient = weights @ self._prior @ weights / 2, self._prior @ weights
        hessian = self._prior.copy()
        for features in (self._everywhere[picture] for picture in chosen):
            logits = weights.astype(np.float32) @ features
            shares = np.exp(logits - logits.max())
            total = float(shares.sum(dtype=np.float64))
            shares /= total
            mean = features @ shares
            centred = features - mean[:, None]
            loss += float(logits.max()) + math.log(total)
            gradient += mean
            hessian += (centred * shares) @ centred.T
        return float(loss), gradient, hessian

    def fit(self, chosen: Sequence[int], nonlinearity: bool) -> tuple[float, Conversion]:
        slopes = len(self.knots) + 1
        counts = [slopes, _CENTER_TERMS]
        lowest = np.repeat([0 if nonlinearity else 1 - 1e-9, -np.inf], counts)
        highest = np.repeat([np.inf if nonlinearity else 1 + 1e-9, np.inf], counts)
        weights = np.repeat([1.0, 0.0], counts)
        loss, gradient, hessian = self._loss(weights, chosen)
        for _ in range(_MOST_STEPS):
            root = np.linalg.cholesky(hessian + 1e-6 * np.trace(hessian) * np.eye(len(weights)))
            bounds = lowest - weights, highest - weights
            step = lsq_linear(root.T, -np.linalg.solve(root, gradient), bounds, "bvls").x
            while -gradient @ step > _LEAST_GAIN * len(chosen):
                if (tried := self._loss(weights + step, chosen))[0] < loss:
                    break
                step /= 2
            else:
                break
            weights, (loss, gradient, hessian) = weights + step, tried
        pieces = np.concatenate([self._fixated[picture][:slopes] for picture in chosen], axis=1)
        covariance = np.cov(pieces.sum(axis=0), weights[:slopes] @ pieces, ddof=0)
        power = float(covariance[0, 1] / covariance[0, 0]) if covariance[0, 0] > 1e-9 else 0.0
        return loss, Conversion(self.blur, self.knots, weights, power)


def fit_conversions(
    maps: Sequence[ReducedMap],
    gaze: Sequence[np.ndarray],
    subsets: Sequence[Sequence[int]],
    nonlinearity: bool = True,
) -> list[Conversion]:
    """The best conversion for each subset of the pictures. Gaze is in (x, y) shares of them."""
    side = math.sqrt(np.median([math.prod(own.size) for own in maps]))
    best: list[tuple[float, Conversion]] = []
    tried: dict[float, dict[int, tuple[float, Conversion]]] = {}
    # Each subset searches octaves of blur, then halves and quarters of one around its own best.
    wanted = [[-math.inf, -7.0, -6.0, -5.0, -4.0, -3.0]] * len(subsets)
    for spacing in (0.5, 0.25, 0):
        for octave in sorted({octave for own in wanted for octave in own}):
            evidence = _Evidence(maps, gaze, side * 2**octave)
            for number, subset in enumerate(subsets):
                if octave in wanted[number]:
                    tried.setdefault(octave, {})[number] = evidence.fit(subset, nonlinearity)
        octaves = [
            min((o for o in tried if number in tried[o]), key=lambda o: tried[o][number][0])
            for number in range(len(subsets))
        ]
        best = [tried[octave][number] for number, octave in enumerate(octaves)]
        wanted = [[o - spacing, o + spacing] if o > -math.inf else [] for o in octaves]
    return [conversion for _, conversion in best]
