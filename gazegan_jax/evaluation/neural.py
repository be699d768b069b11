"""Trained generators as predictors. Whatever a picture's size, one compiled program serves it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import flatten_dict

from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.formulas import to_distribution
from gazegan_jax.models.gazegan import scale_image
from gazegan_jax.models.layers import prepare_kernels
from gazegan_jax.ops.blur import blur_map
from gazegan_jax.shapes import Size
from gazegan_jax.threads import ordered_map
from gazegan_jax.training.assembly import make_canvas, make_encoder, make_generator
from gazegan_jax.training.checkpoints import Checkpoints, checksum
from gazegan_jax.training.replicas import Replicas
from gazegan_jax.training.weights import SHIPPED, Weights, load_weights

__all__ = ["SHIPPED", "NeuralPredictor", "checkpoint_steps", "load_predictor"]


def _each_member(function: Callable[[Any], Any], stacked: Any) -> Any:
    """A loop compiles once for any number of members, but copies each one's weights."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.lax.map(function, stacked)
    return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], stacked)))


def _hash(weights: Weights) -> str:
    members = dict(enumerate((weights.params, *weights.others)))
    arrays = {str(name): x for name, x in flatten_dict(members).items()}
    return f"{checksum(arrays):08x}-{weights.blur:g}"


class NeuralPredictor(Predictor):
    """One picture a device at a time, so that a map never depends on its neighbours.

    Args:
        generator: The module that was given to `train`, if it was not the config's.
    """

    def __init__(
        self, weights: Weights, devices: int | None = None, generator: nn.Module | None = None
    ) -> None:
        self.name, self.trained_on = weights.source, weights.trained_on
        self.validated_on, self.step = weights.validated_on, weights.step
        self.weights_hash = _hash(weights)
        self._canvas = make_canvas(weights.config)
        self._encoder = make_encoder(weights.config, weights.encoder)
        self._generator = generator or make_generator(weights.config)
        self._replicas = replicas = Replicas(devices, alone=True)
        blank = self.prepare(np.zeros((*self._canvas.size, 3), np.uint8))
        encoder = self._encoder.params if self._encoder else {}
        inputs = jax.eval_shape(self._inputs, encoder, blank)
        expected = jax.eval_shape(self._generator.init, jax.random.key(0), inputs)
        weights.check_against(expected["params"])
        self._blur, members = weights.blur, (weights.params, *weights.others)
        params = replicas.replicate(jax.tree.map(lambda *x: np.stack(x), *members))
        lower = partial(_each_member, lambda p: prepare_kernels(self._generator, p, inputs))
        prepared = replicas.compile(lower, params)(params)
        self._variables = replicas.replicate(encoder), prepared
        self._forward = replicas.compile(self._map, self._variables, self.place([blank]))

    def prepare(self, pixels: np.ndarray) -> Any:
        """The host's share of the work on one picture."""
        return (self._encoder.tokenise if self._encoder else self._canvas.place_picture)(pixels)

    def place(self, prepared: list[Any]) -> Any:
        """Put up to one prepared picture on each device."""
        padded = prepared + prepared[-1:] * (len(self._replicas.local) - len(prepared))
        return self._replicas.distribute(jax.tree.map(lambda *x: np.stack(x), *padded))

    def forward(self, placed: Any) -> jax.Array:
        """The bare model: a map of the canvas for each device."""
        return self._forward(self._variables, placed)

    def _inputs(self, encoder: Any, prepared: Any) -> Any:
        inputs = self._encoder.encode(encoder, prepared) if self._encoder else scale_image(prepared)
        return jax.tree.map(lambda x: x[None].astype(np.float32), inputs)

    def _map(self, variables: Any, prepared: Any) -> Any:
        encoder, members = variables
        inputs = self._inputs(encoder, prepared)
        maps = _each_member(lambda member: self._generator.apply(member, inputs)[0][0], members)
        saliency = maps[0] if len(maps) == 1 else to_distribution(maps).sum(0)
        saliency = blur_map(saliency, self._blur) if self._blur else saliency
        return saliency / saliency.max() if self._blur or len(maps) > 1 else saliency

    def _canvas_maps(self, stimuli: Iterable[Stimulus]) -> Iterator[tuple[np.ndarray, Size]]:
        def read(stimulus: Stimulus) -> tuple[Any, Size]:
            pixels = stimulus.pixels()
            return self.prepare(pixels), pixels.shape[:2]

        pictures = ordered_map(read, stimuli)
        running: deque[tuple[jax.Array, tuple[Size, ...]]] = deque()
        while (group := list(islice(pictures, len(self._replicas.local)))) or running:
            if group:
                prepared, sizes = zip(*group, strict=True)
                running.append((self.forward(self.place(list(prepared))), sizes))
            if len(running) > 1 or not group:  # One round stays queued, so the devices never wait.
                maps, sizes = running.popleft()
                yield from zip(np.asarray(maps), sizes, strict=False)

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        return ordered_map(lambda pair: self._canvas.restore(*pair), self._canvas_maps(stimuli))


def load_predictor(
    source: str | Path, checkpoint: str | int = "best", devices: int | None = None
) -> NeuralPredictor:
    return NeuralPredictor(load_weights(source, checkpoint), devices)


def checkpoint_steps(run: Path) -> list[int]:
    return Checkpoints(run).steps()
