"""Intervals and paired tests for models that were each trained with one seed or several.

Images and seeds are both samples. Averaging the seeds and then resampling only the images would
find two equal recipes different, as soon as one had drawn the luckier seeds.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gazegan_jax.evaluation.statistics import Estimate, PerImage, bootstrap, columns

Runs = Sequence[PerImage]
"""The scores of one model, for each seed that it was trained with."""


class Difference(NamedTuple):
    """A paired difference and its two-sided p-value, before and after Holm's correction."""

    estimate: Estimate
    p: float | None
    p_holm: float | None = None


def _by_metric(*models: Runs) -> dict[str, list[np.ndarray]]:
    """A (seeds, images) array a model, over the images and metrics that every run has."""
    everyone = [run for runs in models for run in runs]
    images = set(everyone[0]).intersection(*everyone)
    values = [[columns({name: run[name] for name in images}) for run in runs] for runs in models]
    return {
        metric: [np.array([run[metric] for run in runs]) for runs in values]
        for metric in values[0][0]
        if all(metric in run for runs in values for run in runs)
    }


def _seed_variance(scores: np.ndarray) -> float:
    """What seeds add to the variance of the mean, less the noise that images already count."""
    seeds, images = scores.shape
    centred = scores - scores.mean(0)
    noise = centred.var(1, ddof=1).sum() / (seeds - 1)
    return max(centred.mean(1).var(ddof=1) - noise / images, 0) / seeds


def _standard_error(per_image: np.ndarray, models: Sequence[np.ndarray]) -> tuple[float, float]:
    """Of the mean, with its degrees of freedom by Satterthwaite's approximation."""
    parts = [(per_image.var(ddof=1) / len(per_image), len(per_image) - 1)]
    parts += [(_seed_variance(scores), len(scores) - 1) for scores in models if len(scores) > 1]
    variances, degrees = np.array(parts).T
    total = variances.sum()
    return total**0.5, 1 / ((variances / total) ** 2 / degrees).sum() if total else degrees[0]


def _estimate(per_image: np.ndarray, models: Sequence[np.ndarray]) -> Estimate:
    if len(per_image) < 2 or all(len(scores) == 1 for scores in models):
        return bootstrap(per_image)
    from scipy.special import stdtrit  # Student's t, without the slow import of `scipy.stats`.

    error, degrees = _standard_error(per_image, models)
    mean, reach = float(per_image.mean()), float(error * stdtrit(degrees, 0.975))
    return Estimate(mean, mean - reach, mean + reach)


def _p_value(per_image: np.ndarray, models: Sequence[np.ndarray]) -> float | None:
    from scipy.special import stdtr

    if len(per_image) < 2:
        return None
    error, degrees = _standard_error(per_image, models)
    size = abs(per_image.mean())
    return float(2 * stdtr(degrees, -size / error) if error else size == 0)


def pooled_estimates(runs: Runs) -> dict[str, Estimate]:
    """Each mean with its 95% interval: by bootstrap for one seed, and Student's for several."""
    return {metric: _estimate(own[0].mean(0), own) for metric, own in _by_metric(runs).items()}


def paired_tests(first: Runs, second: Runs) -> dict[str, Difference]:
    """`first` minus `second`. With one seed each, the test is the paired t-test."""
    found = {}
    for metric, both in _by_metric(first, second).items():
        per_image = both[0].mean(0) - both[1].mean(0)
        found[metric] = Difference(_estimate(per_image, both), _p_value(per_image, both))
    return found


def holm(p_values: Sequence[Any]) -> np.ndarray:
    """Holm's step-down correction, which bounds the chance of any false finding among them."""
    raw = np.asarray(p_values, np.float64)
    order = np.argsort(raw)
    adjusted = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
