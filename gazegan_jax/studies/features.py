"""Figure 13: what a decoder layer responds to, on clean and on distorted pictures."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage
from tqdm import tqdm

from gazegan_jax import metrics
from gazegan_jax.data.overlays import overlay, side_by_side
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.statistics import paired_differences, summarise
from gazegan_jax.models.preprocessing import scale_image
from gazegan_jax.ops.host_resize import resize_map
from gazegan_jax.shapes import Array
from gazegan_jax.studies.study import Arms, Findings, Study
from gazegan_jax.transforms.transformer import Transformer

_LAYER = 4
_PICTURES_SHOWN = 2
# Raw gradients change sign from pixel to pixel; their size is smoothed over this share of a side.
_GRADIENT_BLUR = 1 / 80


def probe(generator: nn.Module, params: Any, pixels: Array) -> dict[str, Array]:
    """The local U-Net's fourth decoder layer, on a picture of the canvas's size.

    Returns:
        `feature`: its mean activation over channels, at the layer's own size.
        `gradient`: how strongly each pixel moves the layer's energy, half its sum of squares.
        `map`: the prediction.
    """
    name = f"decoder{_LAYER}"

    def energy(image: Array) -> tuple[Array, tuple[Array, Array]]:
        maps, state = generator.apply(
            {"params": params}, image[None], capture_intermediates=lambda m, _: m.name == name
        )
        (layer,) = state["intermediates"]["local"]["unet"][name]["__call__"]
        layer = layer[0].astype(jnp.float32)
        return (layer**2).sum() / 2, (layer.mean(-1), maps[0][0])

    gradient, (feature, saliency) = jax.grad(energy, has_aux=True)(scale_image(pixels))
    return {"feature": feature, "gradient": abs(gradient).max(-1), "map": saliency}


def _viewer(study: Study, changes: Any) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    weights = study.weights(**changes)
    compiled = jax.jit(partial(probe, weights.config.module()))
    params = jax.device_put(weights.params)

    def view(pixels: np.ndarray) -> dict[str, np.ndarray]:
        views, size = jax.device_get(compiled(params, pixels)), (pixels.shape[0], pixels.shape[1])
        views["gradient"] = ndimage.gaussian_filter(views["gradient"], _GRADIENT_BLUR * max(size))
        return {name: resize_map(values, size) for name, values in views.items()}

    return view


def feature_study(study: Study, arms: Arms, distortions: Sequence[str]) -> Findings:
    """Sheets of each arm's views, and how closely those of a distorted picture follow the clean.

    A sheet has a row for each picture and distortion: the picture, then each arm's feature,
    gradient and map. The distortions must leave things where they are.
    """
    if study.config.settings().get("levels", 0) <= _LAYER:
        raise InputError("feature pictures need a GazeGAN preset with five levels or more")
    viewers = {label: _viewer(study, changes) for label, changes in arms.items()}
    split, examples = study.held_out(study.weights().trained_on)
    transformer = Transformer(["Reference", *distortions], sizes=(e.size for e in examples))
    canvas, sheet = study.config.canvas(), []
    scores: dict[str, dict[str, dict[str, float]]] = {label: {} for label in arms}
    bar = tqdm(examples, unit="image", disable=not study.progress, leave=False, delay=1)
    for index, example in enumerate(bar):
        original = read_picture(example.path)
        clean: dict[str, dict[str, np.ndarray]] = {}
        for name in transformer.transformations:
            pixels = canvas.place_picture(transformer.picture(name, original, example.name))
            views = {label: view(pixels) for label, view in viewers.items()}
            clean = clean or views
            for label, own in views.items() if name != "Reference" else ():
                scores[label].setdefault(example.name, {}).update(
                    {f"{k}, {name}": float(metrics.cc(own[k], clean[label][k])) for k in own}
                )
            if index < _PICTURES_SHOWN:
                shown = (v - v.min() for own in views.values() for v in own.values())
                sheet.append([pixels, *(overlay(pixels, values) for values in shown)])
    first, *others = arms
    columns = {label: summarise(own) for label, own in scores.items()}
    columns |= {f"{o} minus {first}": paired_differences(scores[o], scores[first]) for o in others}
    rows = {
        row: {label: own[row] for label, own in columns.items()} for row in sorted(columns[first])
    }
    caption = f"CC with the same view of the clean picture: {study.caption(split, len(examples))}"
    return Findings({caption: rows}, {"sheet": side_by_side(sheet)})
