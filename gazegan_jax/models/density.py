"""From any generator's maps to fixation densities, with a read-out for each training set.

Laboratories differ in how much their observers stay near the centre, and in how exact their
trackers are. Each set therefore gets its own centre bias, sharpness and blur, which leaves the
generator to learn what the sets have in common. Unknown pictures get a mixture.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.formulas import to_distribution
from gazegan_jax.models import network
from gazegan_jax.ops.blur import gaussian, gaussian_matrix
from gazegan_jax.ops.resize import apply_separable
from gazegan_jax.shapes import Array, Size, size_of_maps

NAME = "fixation_density"
# These few parameters have far to go, so they are stored divided by this and move faster.
_GAIN = 10.0
_INITIAL_BLUR = 0.012  # As a share of the map's height.
_INITIAL_BIAS = np.array([0, -1, -1, 0, 0, 0, 0], np.float32)
_LEAST_SALIENCY = 1e-6


def _bias_shapes(size: Size) -> np.ndarray:
    """The maps of which a log centre bias is a weighted sum. Gaze has no favourite side."""
    y, x = np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in size), indexing="ij")
    peaks = (gaussian(np.hypot(y, x), width) for width in (0.15, 0.4))
    return np.stack([y, y**2, x**2, y**8, x**8, *peaks], dtype=np.float32)


def _blur_matrix(length: int, sigma: Array) -> Array:
    weights = gaussian_matrix(length, sigma)
    return weights / weights.sum(1, keepdims=True)


def blur_evenly(maps: Array, sigma: Array) -> Array:
    """A blur that can be learned: it is never cut off, and leaves a flat map flat."""
    return apply_separable(maps, *(_blur_matrix(length, sigma) for length in size_of_maps(maps)))


def _initial(sets: int) -> dict[str, dict[str, Array]]:
    own = {"log_sharpness": 0.0, "log_blur": 0.0, "center_bias": _INITIAL_BIAS / _GAIN}
    return {f"set{index}": jax.tree.map(jnp.asarray, own) for index in range(sets)}


def _density(saliency: Array, stored: dict[str, Array], center_bias: bool) -> Array:
    """One map under one set's parameters."""
    own = {name: _GAIN * x for name, x in stored.items()}
    logits = jnp.exp(own["log_sharpness"]) * jnp.log(saliency + _LEAST_SALIENCY)
    sigma = _INITIAL_BLUR * len(saliency) * jnp.exp(own["log_blur"])
    density = blur_evenly(jax.nn.softmax(logits, (0, 1)), sigma)
    if center_bias:
        density *= jnp.exp(
            jnp.tensordot(own["center_bias"], _bias_shapes(size_of_maps(density)), 1)
        )
    return to_distribution(density)


class FixationDensity(nn.Module):
    """Its variables are the generator's, beside `NAME`. Its maps are scaled to peak 1.

    Attributes:
        sets: How many datasets it is trained on.
        center_bias: Whether to apply the sets' centre biases.
        mixture: The weight of each set for an unknown picture. By default they are equal.
    """

    generator: nn.Module
    sets: int
    center_bias: bool = True
    mixture: tuple[float, ...] = ()

    def setup(self) -> None:
        nn.share_scope(self, self.generator)
        self.read_outs = self.variable("params", NAME, _initial, self.sets)

    def __call__(
        self, inputs: Any, train: bool = False, dataset: Array | None = None
    ) -> tuple[Array, ...]:
        """`dataset` numbers the training set that each picture is from, if that is known."""
        output = self.generator(inputs, **network.mode(self.generator, train))
        sets = [self.read_outs.value[f"set{index}"] for index in range(self.sets)]
        stacked = jax.tree.map(lambda *x: jnp.stack(x), *sets)

        def one_picture(saliency: Array, index: Array | None) -> Array:
            if index is None:
                weighted = zip(self.mixture or [1] * self.sets, sets, strict=True)
                density = sum(w * _density(saliency, own, self.center_bias) for w, own in weighted)
            else:
                own = jax.tree.map(lambda x: x[index], stacked)
                density = _density(saliency, own, self.center_bias)
            return density / jnp.max(density)

        maps = network.as_maps(self.generator, output, inputs)
        return tuple(jax.vmap(one_picture)(saliency, dataset) for saliency in maps)


def count_sets(params: network.Tree) -> int:
    return len(params.get(NAME, ()))


def for_new_sets(params: network.Tree, sets: int) -> network.Tree:
    """Trained parameters with `sets` read-outs, each the mean of those that they had."""
    generator = {name: x for name, x in params.items() if name != NAME}
    if not sets:
        return generator
    known = params.get(NAME) or _initial(1)
    mean = jax.tree.map(lambda *x: np.asarray(np.mean(x, 0), np.float32), *known.values())
    return generator | {NAME: {f"set{index}": mean for index in range(sets)}}
