"""Metrics that compare a map with the target density."""

from functools import reduce

import jax.numpy as jnp

from gazegan_jax import formulas
from gazegan_jax.formulas import pixel_count, safe_divide, total
from gazegan_jax.metrics.conventions import (
    EPS,
    Map,
    Mask,
    Score,
    as_distribution,
    min_max,
    per_image,
)
from gazegan_jax.ops.histogram import soft_histogram
from gazegan_jax.ops.sums import Statistic, Sum
from gazegan_jax.shapes import Array

THRESHOLDS = (0.1, 0.25, 0.5, 0.75)


@per_image
def cc(prediction: Map, density: Map, *, mask: Mask = None) -> Score:
    """Pearson's correlation; 0 for a flat map."""
    return formulas.correlation(prediction, density, mask).compute()


@per_image
def sim(prediction: Map, density: Map, *, mask: Mask = None, protocol: str = "tuebingen") -> Score:
    """The sum of minima of the two distributions. `mit` min-max scales the maps first."""
    p, q = (as_distribution(x, mask, protocol == "mit") for x in (prediction, density))
    return total(jnp.minimum(p, q))


@per_image
def kl(prediction: Map, density: Map, *, mask: Mask = None) -> Score:
    """KL divergence of the prediction from the density, in nats. Lower is better."""
    p, q = (as_distribution(x, mask) for x in (prediction, density))
    return formulas.kl_divergence(p, q, EPS).compute()


@per_image
def thresholded(prediction: Map, density: Map, *, mask: Mask = None) -> dict[str, Array]:
    """`precision`, `recall`, `dm` and `f` of Ardizzone et al., each `(..., 4)` by `THRESHOLDS`."""
    scaled = min_max(prediction, mask), min_max(density, mask)

    def at(level: float) -> Statistic:
        def above(*maps: Array) -> Array:
            return reduce(jnp.logical_and, (x > level for x in maps)).astype(jnp.float32)

        return Statistic(
            lambda hits, *sizes: safe_divide(hits, jnp.stack(sizes)),
            (Sum(above, scaled), Sum(above, scaled[:1]), Sum(above, scaled[1:])),
        )

    precision, recall = jnp.stack([at(level).compute() for level in THRESHOLDS], axis=1)
    f = safe_divide(2 * precision * recall, precision + recall)
    return {"precision": precision, "recall": recall, "dm": precision * recall, "f": f}


def _histogram(values: Map, mask: Mask) -> Array:
    """The share of the picture's pixels at each of 256 levels between its extremes."""
    count = pixel_count(values, mask)
    return soft_histogram(min_max(values, mask)).at[0].add(count - values.size) / count


@per_image
def histogram_correlation(prediction: Map, density: Map, *, mask: Mask = None) -> Score:
    """Pearson's correlation of the two maps' histograms."""
    p, q = _histogram(prediction, mask), _histogram(density, mask)
    return formulas.correlation(p[None], q[None]).compute()


@per_image
def histogram_chi_square(prediction: Map, density: Map, *, mask: Mask = None) -> Score:
    """sum (p - q)^2 / q over the levels that the density's histogram q holds. Lower is better."""
    p, q = _histogram(prediction, mask), _histogram(density, mask)
    return safe_divide((p - q) ** 2, q).sum()
