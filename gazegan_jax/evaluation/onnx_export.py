"""A trained model as one ONNX file, from a picture of any size to its density."""

from dataclasses import replace
from functools import partial

import flax.linen as nn
import jax
import numpy as np

from gazegan_jax.evaluation.forward import LEAST_SALIENCY, assemble
from gazegan_jax.models.network import to_variables
from gazegan_jax.ops import target
from gazegan_jax.ops.onnx_from_jax import translate
from gazegan_jax.ops.onnx_graph import Graph
from gazegan_jax.training.weights import TrainedModel

_INPUT = ("image", np.uint8, ("height", "width", 3))
_OUTPUT = ("density", np.float32, ("height", "width"))
_DESCRIPTION = "Where people look: an upright RGB picture in, a density that sums to 1 out."


def to_onnx(weights: TrainedModel, generator: nn.Module | None = None) -> bytes:
    """The file's content. `generator` is the user's module, if the weights are those of one."""
    graph, pixels = Graph(), _INPUT[0]
    plain = replace(weights, config=replace(weights.config, dtype="float32", lowering="native"))
    with target.compiling_for("gpu"):  # The CPU's forms are shaped for XLA, not for ONNX.
        model, members = assemble(plain, generator)
        model, preprocessing = model.unrounded(), model.preprocessing
        prepared = preprocessing.prepare_in_onnx(graph, pixels)
        maps = translate(
            graph,
            partial(model.maps, *jax.device_put((preprocessing.params, to_variables(members)))),
            preprocessing.prepared_shapes(1),
            jax.tree.map(lambda x: graph.Unsqueeze(x, [0]), prepared),
        )
    size = graph.Shape(pixels, end=2)
    saliency = preprocessing.canvas.restore_in_onnx(graph, graph.Squeeze(maps, [0]), size)
    lowest = graph.Min(graph.ReduceMin(saliency), 0.0)
    saliency = graph.Add(graph.Sub(saliency, lowest), LEAST_SALIENCY)
    # Summed in float32, a large picture's pixels would not add up.
    mass = graph.cast(graph.ReduceSum(graph.cast(saliency, np.float64)), np.float32)
    return graph.to_bytes(_INPUT, _OUTPUT, graph.Div(saliency, mass), _DESCRIPTION)
