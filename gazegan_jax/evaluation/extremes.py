"""The images on which a model does best and worst."""

from dataclasses import dataclass

import numpy as np

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.pictures import read_map, read_picture
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.metrics.table import METRICS
from gazegan_jax.ops.host_resize import reduced_size, resize_map, resize_picture
from gazegan_jax.runtime.threads import in_batches

_LONGEST_SIDE = 360


@dataclass(frozen=True)
class ScoredPicture:
    """A reduced picture with its prediction and its gaze: fixations, or else a density."""

    name: str
    pixels: np.ndarray
    saliency: np.ndarray
    fixations: np.ndarray
    density: np.ndarray | None


def extremes(
    dataset: Dataset, model: Predictor, scores: Scores, count: int = 6
) -> dict[str, list[ScoredPicture]]:
    """The best and the worst images, under headings that say what ranked them."""
    metric = next(name for name in ("cc", "nss", *scores.mean) if name in scores.mean)
    sign = 1 if METRICS[metric].lower_is_better else -1
    ranked = sorted(scores.per_image, key=lambda name: sign * scores.per_image[name][metric])
    best = ranked[: min(count, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:count]
    examples = [example for example in dataset.examples if example.name in (*best, *worst)]
    model, batches = model.fitted_to(dataset), in_batches(examples, lambda example: example.size)
    maps = (m for batch in batches for m in model.maps(Stimulus(e.name, e.path) for e in batch))
    exhibits = {}
    for example, saliency in zip(examples, maps, strict=True):
        size = reduced_size(example.size, _LONGEST_SIDE)
        stored = None if len(example.fixations) else example.map_path
        exhibits[example.name] = ScoredPicture(
            example.name,
            resize_picture(read_picture(example.path), size),
            resize_map(saliency, size),
            example.fixations * max(size) / max(example.size),
            resize_map(read_map(stored), size) if stored else None,
        )
    groups = {f"Best by {metric}": best, f"Worst by {metric}": worst}
    return {title: [exhibits[name] for name in names] for title, names in groups.items() if names}
