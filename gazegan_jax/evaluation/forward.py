"""A trained model as pure functions, from a batch of prepared pictures to maps of its canvas."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax

from gazegan_jax.formulas import to_distribution
from gazegan_jax.models import network
from gazegan_jax.models.layers import prepare_kernels
from gazegan_jax.models.preprocessing import Preprocessing
from gazegan_jax.ops import target
from gazegan_jax.ops.blur import blur_map
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array


def _each_member(function: Callable[[Any], Any], stacked: Any) -> Any:
    """On a CPU a loop compiles once for any number of members, but copies each one's weights."""
    count = len(jax.tree.leaves(stacked)[0])
    if count > 1 and target.is_cpu():
        return jax.lax.map(function, stacked)
    results = [function(jax.tree.map(lambda x, i=i: x[i], stacked)) for i in range(count)]
    return jax.tree.map(lambda *x: jax.numpy.stack(x), *results)


@dataclass(frozen=True)
class Forward:
    """`members` are the variables of an ensemble's generators, stacked along a first axis.

    Attributes:
        blur: Of the final map, in pixels of the canvas.
    """

    generator: nn.Module
    preprocessing: Preprocessing
    blur: float = 0.0

    def lower(self, members: Any, input_shapes: Any) -> Any:
        """The members' variables, with kernels in the form that suits inputs of these shapes."""
        module, mode = self.generator, network.mode(self.generator, training=False)
        return _each_member(
            lambda tree: prepare_kernels(module, network.to_variables(tree), input_shapes, **mode),
            members,
        )

    def maps(self, encoder_params: Any, lowered: Any, prepared: Any) -> Array:
        inputs = self.preprocessing.finish(encoder_params, prepared)
        maps = _each_member(lambda one: network.predict(self.generator, one, inputs)[0], lowered)
        saliency = maps[0] if len(maps) == 1 else to_distribution(maps).sum(0)
        saliency = resize(saliency, self.preprocessing.canvas.size)
        if self.blur:
            saliency = jax.vmap(lambda one: blur_map(one, self.blur))(saliency)
        rescaled = self.blur or len(maps) > 1
        return saliency / saliency.max((1, 2), keepdims=True) if rescaled else saliency
