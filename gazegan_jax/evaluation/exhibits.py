"""Pictures to show beside scores: the same ones for every model, or a model's best and worst."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.data.targets import target_density
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.metrics.table import METRICS
from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.ops.host_resize import reduced_size, resize_map, resize_picture
from gazegan_jax.runtime.threads import in_batches

_LONGEST_SIDE = 360
# One canvas for every picture, so that the blur compiles once.
_GAZE_CANVAS = Canvas((180, 180), stretch=True)


@dataclass(frozen=True)
class ScoredPicture:
    """A reduced picture with its prediction and its gaze. Without sigma there may be no density."""

    name: str
    pixels: np.ndarray
    saliency: np.ndarray
    fixations: np.ndarray
    density: np.ndarray | None


def _reduced(dataset: Dataset, example: Example, saliency: np.ndarray) -> ScoredPicture:
    size = reduced_size(example.size, _LONGEST_SIDE)
    has_density = dataset.sigma or example.map_path
    return ScoredPicture(
        example.name,
        resize_picture(read_picture(example.path), size),
        resize_map(saliency, size),
        example.fixations * max(size) / max(example.size),
        target_density(example, dataset, _GAZE_CANVAS) if has_density else None,
    )


def scored_pictures(
    dataset: Dataset, model: Predictor, names: Collection[str]
) -> dict[str, ScoredPicture]:
    examples = [example for example in dataset.examples if example.name in names]
    model, batches = model.fitted_to(dataset), in_batches(examples, lambda example: example.size)
    maps = (m for batch in batches for m in model.maps(Stimulus(e.name, e.path) for e in batch))
    return {e.name: _reduced(dataset, e, own) for e, own in zip(examples, maps, strict=True)}


def evenly_spread(names: Collection[str], count: int = 5) -> list[str]:
    """A choice that no score has a part in."""
    ordered, count = sorted(names), min(count, len(names))
    return [ordered[(2 * index + 1) * len(ordered) // (2 * count)] for index in range(count)]


def main_metric(metrics: Sequence[str]) -> str:
    return next(name for name in ("cc", "nss", *metrics) if name in metrics)


def extremes(scores: Scores, count: int = 6) -> dict[str, list[str]]:
    """The best and the worst images, under headings that say what ranked them."""
    metric = main_metric(list(scores.mean))
    sign = 1 if METRICS[metric].lower_is_better else -1
    ranked = sorted(scores.per_image, key=lambda name: sign * scores.per_image[name][metric])
    best = ranked[: min(count, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:count]
    groups = {f"Best by {metric}": best, f"Worst by {metric}": worst}
    return {title: names for title, names in groups.items() if names}
