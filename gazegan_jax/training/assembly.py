"""From a config to the modules, optimisers and encoder that it describes."""

import os

import flax.linen as nn
import jax
import optax

from gazegan_jax import losses
from gazegan_jax.data.canvas import Canvas
from gazegan_jax.data.encoder import Encoder
from gazegan_jax.errors import InputError
from gazegan_jax.models.dino import DinoDecoder, feature_grids
from gazegan_jax.models.gazegan import Discriminator, Generator
from gazegan_jax.models.layers import Numerics
from gazegan_jax.ops import target
from gazegan_jax.training.config import DEFAULT_ENCODER, Config
from gazegan_jax.training.optimiser import Optimiser
from gazegan_jax.training.shares import AXIS
from gazegan_jax.training.step import Learner

_WARM_UP_SHARE = 0.02


def make_canvas(config: Config) -> Canvas:
    return Canvas((config.size[0], config.size[1]), stretch=config.generator == "dino")


def make_encoder(config: Config, trained_with: str | None = None) -> Encoder | None:
    """The config's encoder. A trained model takes only the one with the fingerprint it recorded."""
    if config.generator != "dino":
        return None
    grids = feature_grids(make_canvas(config).size, config.parts)
    dtype = "float32" if target.is_cpu() else _numerics(config).dtype
    copy = os.environ.get("GAZEGAN_ENCODER")
    if trained_with is None:
        return Encoder(config.encoder or copy or DEFAULT_ENCODER, grids, dtype).whole()
    # The place that a model recorded may be gone, so a copy is tried first.
    sources = [source for source in (copy, config.encoder) if source] or [DEFAULT_ENCODER]
    for encoder in (Encoder(source, grids, dtype) for source in sources):
        if encoder.has_fingerprint(trained_with):
            return encoder
    raise InputError(f"{sources[-1]}: the model was trained on another encoder's features")


def _numerics(config: Config) -> Numerics:
    dtype = target.natural_dtype() if config.dtype == "auto" else config.dtype
    return Numerics(dtype, config.lowering)


def make_generator(config: Config) -> nn.Module:
    if config.generator == "dino":
        return DinoDecoder(config.width, config.parts, _numerics(config))
    return Generator(config.width, config.levels, config.variant, _numerics(config))


def _adam(config: Config, weight_decay: float) -> optax.GradientTransformation:
    rate: optax.ScalarOrSchedule = config.learning_rate
    if config.decay_steps:
        warm_up = int(_WARM_UP_SHARE * config.decay_steps)
        peak = config.learning_rate
        rate = optax.warmup_cosine_decay_schedule(0, peak, warm_up, config.decay_steps, peak / 100)
    if not weight_decay:
        return optax.adam(rate, config.beta1)
    return optax.adamw(
        rate,
        config.beta1,
        weight_decay=weight_decay,
        mask=lambda params: jax.tree.map(lambda x: x.ndim > 1, params),
    )


def make_learner(config: Config, generator: nn.Module | None = None) -> Learner:
    numerics = _numerics(config)
    kernel_dtype = "float32" if generator else numerics.dtype  # A user's module chooses its own.
    return Learner(
        generator or make_generator(config),
        Discriminator(config.width, numerics),
        Optimiser(_adam(config, config.weight_decay), config.freeze, kernel_dtype),
        Optimiser(_adam(config, 0), kernel_dtype=numerics.dtype),
        losses.Weights(*(getattr(config, f"{name}_weight") for name in losses.Weights._fields)),
        config.adversarial_weight,
        config.accumulate,
        AXIS,
    )
