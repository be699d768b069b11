"""The losses of Che et al., equations 2 to 10.

Each takes the prediction first and returns one float32 value per image. Maps are `(..., H, W)` in
[0, 1], the target density scaled to peak 1. A fixation map holds the weight of each pixel.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp

from gazegan_jax import formulas
from gazegan_jax.formulas import Maps, PerMap, pixel_count
from gazegan_jax.ops.histogram import soft_histogram
from gazegan_jax.ops.sums import Statistic, Sum, compute_together
from gazegan_jax.shapes import Array

_EPS = 1e-8

WeightedLosses = Mapping[str, tuple[Callable[..., Array], float]]
"""A function of (prediction, density, fixation map) to a value an image, with a weight."""


class Weights(NamedTuple):
    """Weights of equation 9. CC and NSS are subtracted. A term of weight 0 is not computed."""

    l1: float = 10.0
    kl: float = 100.0
    cc: float = 20.0
    nss: float = 20.0
    acs: float = 10.0


PAPER_WEIGHTS = Weights()


def _checked(prediction: Maps, target: Maps) -> tuple[Maps, Maps]:
    if prediction.shape != target.shape or prediction.ndim < 2:
        raise ValueError(f"maps must share a shape (..., H, W): {prediction.shape}, {target.shape}")
    return jnp.asarray(prediction, jnp.float32), jnp.asarray(target, jnp.float32)


def _l1(prediction: Maps, density: Maps) -> Statistic:
    distance = Sum(lambda p, d: jnp.abs(p - d), (prediction, density))
    return Statistic(lambda total: total / pixel_count(prediction), (distance,))


def _kl(prediction: Maps, density: Maps) -> Statistic:
    return formulas.kl_divergence(prediction, density, _EPS)


def _cc(prediction: Maps, density: Maps) -> Statistic:
    finish, sums = formulas.correlation(prediction, density, eps=_EPS)
    return Statistic(lambda *totals: -finish(*totals), sums)


def _nss(prediction: Maps, fixation_map: Maps) -> Statistic:
    def finish(excess: PerMap, fixations: PerMap, squares: PerMap) -> PerMap:
        spread = formulas.safe_root(squares / pixel_count(prediction)) + _EPS
        return -formulas.safe_divide(excess, spread * fixations)

    maps, mean = (prediction, fixation_map), formulas.mean(prediction)
    excess = Sum(lambda p, weight, mean: (p - mean) * weight, maps, (mean,))
    squares = formulas.centred_products(prediction, prediction)
    return Statistic(finish, (excess, Sum(jnp.asarray, (fixation_map,)), squares))


def l1_loss(prediction: Maps, density: Maps) -> PerMap:
    return _l1(*_checked(prediction, density)).compute()


def kl_loss(prediction: Maps, density: Maps) -> PerMap:
    """KL divergence between the maps, each scaled to sum 1."""
    return _kl(*_checked(prediction, density)).compute()


def cc_loss(prediction: Maps, density: Maps) -> PerMap:
    """Minus the linear correlation."""
    return _cc(*_checked(prediction, density)).compute()


def nss_loss(prediction: Maps, fixation_map: Maps) -> PerMap:
    """Minus the mean standardised prediction at the fixations; 0 without any."""
    return _nss(*_checked(prediction, fixation_map)).compute()


def normalised_histogram(maps: Maps) -> Array:
    """Equations 2 and 3: the soft histogram, min-max normalised."""
    counts = soft_histogram(maps)
    least, most = counts.min(-1, keepdims=True), counts.max(-1, keepdims=True)
    return (counts - least) / (most - least + _EPS)


def acs_loss(prediction: Maps, density: Maps) -> PerMap:
    """Equation 4: the alternative chi-square distance between the maps' histograms."""
    p, q = map(normalised_histogram, _checked(prediction, density))
    return 2 * ((p - q) ** 2 / (p + q + _EPS)).sum(-1)


def content_terms(
    prediction: Maps, density: Maps, fixation_map: Maps, weights: Weights = PAPER_WEIGHTS
) -> dict[str, PerMap]:
    """The unweighted terms of equation 9 whose weight is not 0."""
    statistics = {
        name: term(*_checked(prediction, fixation_map if name == "nss" else density))
        for name, term in {"l1": _l1, "kl": _kl, "cc": _cc, "nss": _nss}.items()
        if getattr(weights, name)
    }
    histograms = {"acs": acs_loss(prediction, density)} if weights.acs else {}
    return compute_together(statistics) | histograms


def content_loss(
    prediction: Maps, density: Maps, fixation_map: Maps, weights: Weights = PAPER_WEIGHTS
) -> PerMap:
    """Equation 9: 10 L1 + 100 KL - 20 CC - 20 NSS + 10 ACS, by default."""
    terms = content_terms(prediction, density, fixation_map, weights)
    weighted = (getattr(weights, name) * term for name, term in terms.items())
    return sum(weighted, jnp.zeros(prediction.shape[:-2]))


def adversarial_loss(fake_logits: Maps) -> PerMap:
    """The generator's non-saturating loss, from the discriminator's logit for each patch."""
    return jax.nn.softplus(-fake_logits).mean((-2, -1))


def discriminator_loss(fake_logits: Maps, real_logits: Maps) -> PerMap:
    """The negative of equation 10."""
    return adversarial_loss(real_logits) + adversarial_loss(-fake_logits)
