"""A linear SVM on low-level features, a horizon and the distance from the centre."""

import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical import itti_koch, torralba
from gazegan_jax.models.classical.common import ClassicalModel, load_asset
from gazegan_jax.models.classical.rarity import equal_bins, surprise
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.filters import correlate, filter_separable
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array, Float, Int

SIZE = (200, 200)
_LEVELS = 10


def _energies(bands: Float[Array, "bands h w"]) -> Array:
    energies = filter_separable(abs(bands), gaussian_taps(6, 2.0), "edge")
    return resize(energies / (energies.mean((1, 2), keepdims=True) + 1e-5), SIZE, "cubic")


def median_levels(levels: Int[Array, "3 h w"], window: int) -> Int[Array, "3 h w"]:
    """The median filter of a few levels, by counting; of two middle values, the lower."""
    reached = levels[None] >= jnp.arange(1, _LEVELS)[:, None, None, None]
    counts = filter_separable(reached.astype(jnp.float32), np.ones(window), "symmetric")
    return sum(counts > window**2 / 2, jnp.zeros_like(levels))


def _colour_rarities(planes: Float[Array, "3 h w"]) -> list[Array]:
    single = surprise(equal_bins(planes.reshape(3, -1), 100), 100, prior=1.0)
    single = (single - single.min(1, keepdims=True)) / single.max(1, keepdims=True)
    levels = jnp.minimum((_LEVELS * planes).astype(jnp.int32), _LEVELS - 1)
    smoothed = jnp.stack([levels, *(median_levels(levels, window) for window in (2, 4, 8, 16))])
    colours = (smoothed[:, 0] * _LEVELS + smoothed[:, 1]) * _LEVELS + smoothed[:, 2]
    joint = surprise(colours.reshape(5, -1), _LEVELS**3, prior=1.0)
    return [single.reshape(3, *SIZE), joint.reshape(5, *SIZE)]


def _places(aspect: Array) -> Array:
    y, x = np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in SIZE), indexing="ij")
    distance = jnp.hypot(x * aspect, y)
    return jnp.stack([np.exp(-0.5 * (y / 24) ** 2), distance / distance.max()])


def features(rgb: Float[Array, "200 200 3"], aspect: Array) -> Float[Array, "30 200 200"]:
    """The original's features in its order, without the three object detectors."""
    planes = jnp.moveaxis(rgb, -1, 0)
    grey = planes.mean(0)
    scales = torralba.pyramid(grey)
    highpass = correlate(grey, load_asset("steerable")["highpass"][None], "reflect")
    rarity = torralba.rarity(scales, SIZE)
    return jnp.concatenate(
        [
            _energies(jnp.concatenate([highpass, scales[0]])),
            *map(_energies, scales[1:3]),
            resize(itti_koch.conspicuity(rgb, first_level=0), SIZE),
            planes,
            *_colour_rarities(planes),
            (rarity / rarity.max())[None],
            _places(aspect),
        ]
    )


def saliency(rgb: Float[Array, "200 200 3"], aspect: Array) -> Array:
    # Subtracting the features' training means would only shift the map.
    svm = load_asset("judd")
    weights = svm["weights"] / svm["deviations"]
    return jnp.tensordot(weights, features(rgb, aspect), 1, precision="highest")


MODEL = ClassicalModel(
    saliency,
    lambda _: SIZE,
    citation="Judd, Ehinger, Durand and Torralba 2009, Learning to predict where humans look",
    notes="An approximation: no face, person or car detector, a horizon fixed at mid-height, "
    "itti-koch's conspicuity maps, and weights relearned on MIT1003's training split.",
    takes_aspect=True,
    gaze_asset="judd",
)
