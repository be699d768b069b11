"""A trained model as pure functions, from a batch of prepared pictures to maps of its canvas."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from gazegan_jax.data.canvas import Canvas
from gazegan_jax.data.encoder import Encoder
from gazegan_jax.formulas import to_distribution
from gazegan_jax.models.gazegan import scale_image
from gazegan_jax.models.layers import prepare_kernels
from gazegan_jax.ops import target
from gazegan_jax.ops.blur import blur_map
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
    """`members` are the parameters of an ensemble's generators, stacked along a first axis.

    Attributes:
        blur: Of the final map, in pixels of the canvas.
    """

    generator: nn.Module
    canvas: Canvas
    encoder: Encoder | None
    blur: float = 0.0

    @property
    def encoder_params(self) -> Any:
        return self.encoder.params if self.encoder else {}

    def prepare(self, pixels: np.ndarray) -> Any:
        """The host's share of the work on one picture."""
        return (self.encoder.tokenise if self.encoder else self.canvas.place_picture)(pixels)

    def prepared_shapes(self, batch: int) -> Any:
        blank = self.prepare(np.zeros((*self.canvas.size, 3), np.uint8))
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct((batch, *x.shape), x.dtype), blank)

    def _inputs(self, encoder: Any, prepared: Any) -> Any:
        inputs = self.encoder.encode(encoder, prepared) if self.encoder else scale_image(prepared)
        return jax.tree.map(lambda x: x.astype(np.float32), inputs)

    def input_shapes(self, batch: int) -> Any:
        """Those of what the generator takes."""
        return jax.eval_shape(self._inputs, self.encoder_params, self.prepared_shapes(batch))

    def lower(self, members: Any, input_shapes: Any) -> Any:
        """The members' variables, with kernels in the form that suits inputs of these shapes."""
        return _each_member(lambda p: prepare_kernels(self.generator, p, input_shapes), members)

    def maps(self, encoder: Any, lowered: Any, prepared: Any) -> Array:
        inputs = self._inputs(encoder, prepared)
        maps = _each_member(lambda member: self.generator.apply(member, inputs)[0], lowered)
        saliency = maps[0] if len(maps) == 1 else to_distribution(maps).sum(0)
        if self.blur:
            saliency = jax.vmap(lambda one: blur_map(one, self.blur))(saliency)
        rescaled = self.blur or len(maps) > 1
        return saliency / saliency.max((1, 2), keepdims=True) if rescaled else saliency
