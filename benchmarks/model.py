"""The model, weights and batch that both sides of a comparison start from."""

from typing import Any

import jax
import numpy as np
import optax

from benchmarks import scenes
from gazegan_jax.models.discriminator import Discriminator
from gazegan_jax.models.gazegan import Generator
from gazegan_jax.models.layers import Numerics
from gazegan_jax.runtime.shares import AXIS
from gazegan_jax.training.batch import Batch
from gazegan_jax.training.optimiser import Optimiser
from gazegan_jax.training.step import Learner


def _numpy_weights(shapes: Any) -> Any:
    random = np.random.default_rng(0)

    def draw(path: tuple, x: Any) -> np.ndarray:
        if x.ndim > 1:
            return 0.02 * random.standard_normal(x.shape, np.float32)
        if path[-2].key == "logits":
            return np.full(x.shape, 0.3 if x.ndim else -1.5, np.float32)
        return np.full(x.shape, path[-1].key == "scale", np.float32)

    return jax.tree.map_with_path(draw, shapes)


def make(job: dict[str, Any]) -> tuple[Learner, Batch, Any]:
    """The learner, a generated batch, and the generator's and discriminators' weights."""
    numerics, size = Numerics(job["dtype"], job["lowering"]), tuple(job["size"])
    adam = Optimiser(optax.adam(2e-4, 0.5), kernel_dtype=numerics.dtype)
    generator = Generator(job["width"], numerics=numerics)
    learner = Learner(generator, Discriminator(job["width"], numerics), adam, adam, axis=AXIS)
    batch = Batch(scenes.images(job["batch"], size), *scenes.gaze_maps(job["batch"], size)[1:])
    key = jax.ShapeDtypeStruct((2,), np.uint32)
    return learner, batch, _numpy_weights(jax.eval_shape(learner.init, key, batch))
