"""One pure training step: the discriminators learn, then the generator learns against them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from gazegan_jax import losses
from gazegan_jax.errors import InputError
from gazegan_jax.models import network
from gazegan_jax.runtime.shares import mean_over_devices
from gazegan_jax.shapes import Array
from gazegan_jax.training.batch import Batch
from gazegan_jax.training.optimiser import Optimiser
from gazegan_jax.training.packing import Packed, Params, unpack

Terms = dict[str, Array]


class State(NamedTuple):
    """All that training changes. `discriminators` holds one set of parameters a scale."""

    generator: Packed
    discriminators: Packed
    generator_optimiser: optax.OptState
    discriminator_optimiser: optax.OptState


class Gradients(NamedTuple):
    generator: Params
    discriminators: Params


def _with_type_of(mean: Array, like: Array) -> Array:
    return (mean if jnp.issubdtype(like.dtype, jnp.floating) else mean.round()).astype(like.dtype)


@dataclass(frozen=True)
class Learner:
    """The fixed parts of training.

    Attributes:
        generator: Any module that `models.network` can run.
        adversarial_weight: At 0 there are no discriminators.
        accumulate: Into how many parts to split a device's batch, to be computed in turn.
        axis: The `pmap` axis over which gradients are averaged, if any.
        further_losses: The architecture's and the user's terms, beside the paper's.
    """

    generator: nn.Module
    discriminator: nn.Module
    generator_optimiser: Optimiser
    discriminator_optimiser: Optimiser
    weights: losses.Weights = losses.PAPER_WEIGHTS
    adversarial_weight: float = 1.0
    accumulate: int = 1
    axis: str | None = None
    further_losses: losses.WeightedLosses = field(default_factory=dict)

    def init(self, key: Array, batch: Batch) -> tuple[Params, Params]:
        """The first variables of the generator and the discriminators."""
        maps, variables = network.initialise(self.generator, key, batch.inputs)
        discriminators = {
            f"scale{scale}": self.discriminator.init(
                jax.random.fold_in(key, scale), level.image, level.density
            )["params"]
            for scale, level in enumerate(batch.for_maps(maps))
            if self.adversarial_weight
        }
        return variables, discriminators

    def start_on_host(self, generator: Params, discriminators: Params) -> State:
        """The initial state, with Adam's moments as broadcast zeros that take no memory."""
        shapes = jax.eval_shape(self.start, generator, discriminators)
        zeros = jax.tree.map(lambda x: np.broadcast_to(np.zeros((), x.dtype), x.shape), shapes)
        generator, discriminators = jax.device_get((generator, discriminators))
        return zeros._replace(
            generator=self.generator_optimiser.pack(generator),
            discriminators=self.discriminator_optimiser.pack(discriminators),
        )

    def start(self, generator: Params, discriminators: Params) -> State:
        generator, g_optimiser = self.generator_optimiser.init(generator)
        discriminators, d_optimiser = self.discriminator_optimiser.init(discriminators)
        return State(generator, discriminators, g_optimiser, d_optimiser)

    def generate(self, params: Params, batch: Batch) -> tuple[Array, ...]:
        """The maps, with the generator in evaluation mode."""
        variables = network.to_variables(params)
        return network.predict(self.generator, variables, batch.inputs, batch.dataset)

    @property
    def term_weights(self) -> dict[str, float]:
        further = {name: weight for name, (_, weight) in self.further_losses.items()}
        return {**self.weights._asdict(), "adversarial": self.adversarial_weight, **further}

    def further_terms(self, saliency: Array, level: Batch) -> Terms:
        terms = {}
        for name, (function, _) in self.further_losses.items():
            terms[name] = jnp.asarray(function(saliency, level.density, level.fixations), float)
            if terms[name].shape != saliency.shape[:1]:
                shape = terms[name].shape
                raise InputError(f"the loss {name} must return one value an image, not {shape}")
        return terms

    def _judge(self, discriminators: Params, scale: int, image: Array, saliency: Array) -> Any:
        params = discriminators[f"scale{scale}"]
        return self.discriminator.apply({"params": params}, image, saliency)

    def discriminator_objective(
        self, discriminators: Params, maps: tuple[Array, ...], batch: Batch
    ) -> tuple[Array, Terms]:
        loss = jnp.zeros(())
        for scale, level in enumerate(batch.for_maps(maps) if discriminators else []):
            # One pass over both: the kernels are read and transformed once.
            both = jnp.concatenate([maps[scale], level.density])
            fake, real = jnp.split(self._judge(discriminators, scale, level.image, both), 2)
            loss += losses.discriminator_loss(fake, real).mean()
        return loss, {"discriminator": loss} if discriminators else {}

    def generator_objective(
        self, maps: tuple[Array, ...], penalties: Terms, discriminators: Params, batch: Batch
    ) -> tuple[Array, Terms]:
        """The loss, and its unweighted terms, each summed over the scales."""
        scales = []
        for scale, level in enumerate(batch.for_maps(maps)):
            terms = losses.content_terms(maps[scale], level.density, level.fixations, self.weights)
            terms |= self.further_terms(maps[scale], level)
            if discriminators:
                logits = self._judge(discriminators, scale, level.image, maps[scale])
                terms["adversarial"] = losses.adversarial_loss(logits)
            scales.append(terms)
        terms = jax.tree.map(lambda *values: sum(value.mean() for value in values), *scales)
        weights = self.term_weights
        loss = sum((weights[name] * term for name, term in terms.items()), jnp.zeros(()))
        loss = sum(penalties.values(), loss)
        logged = {f"penalty_{name}": value for name, value in penalties.items()}
        return loss, {**terms, **logged, "generator": loss}

    def _mean_over_parts(self, function: Callable[[Batch], Any], batch: Batch) -> Any:
        """The mean of `function` over the parts of this device's batch."""
        if self.accumulate == 1:
            return function(batch)
        parts = jax.tree.map(lambda x: x.reshape(self.accumulate, -1, *x.shape[1:]), batch)
        shapes = jax.eval_shape(function, jax.tree.map(lambda x: x[0], parts))
        return jax.lax.scan(
            lambda mean, part: (
                jax.tree.map(lambda a, b: a + b / self.accumulate, mean, function(part)),
                None,
            ),
            jax.tree.map(jnp.zeros_like, shapes),
            parts,
        )[0]

    def _step(self, state: State, batch: Batch) -> tuple[State, Terms, Gradients]:
        """The next state, with the terms and gradients of this device's batch."""
        g_before, collections = network.split_tree(unpack(state.generator, rounded=True))
        d_before = unpack(state.discriminators, rounded=True)

        def forward(part: Batch) -> tuple[Any, Callable, Any]:
            key = jax.random.key(0) if part.keys is None else part.keys[0]

            def run(params: Params) -> tuple[Any, Any]:
                tree = params | collections
                trained = network.train(self.generator, tree, part.inputs, key, part.dataset)
                return (trained.maps, trained.penalties), trained.collections

            return jax.vjp(run, g_before, has_aux=True)

        # A whole batch shares one generator pass. Parts repeat it rather than keep its activations.
        shared = forward(batch) if self.accumulate == 1 else None

        def for_discriminators(part: Batch) -> tuple[Params, Terms]:
            (maps, _), _, _ = shared or forward(part)
            return jax.grad(self.discriminator_objective, has_aux=True)(d_before, maps, part)

        d_gradients, d_terms = self._mean_over_parts(for_discriminators, batch)
        discriminators, d_optimiser = self.discriminator_optimiser.update(
            state.discriminators, d_gradients, state.discriminator_optimiser, self.axis
        )
        d_after = unpack(discriminators, rounded=True)

        def for_generator(part: Batch) -> tuple[Params, Terms, Any]:
            outputs, pull_back, updated = shared or forward(part)
            gradient = jax.grad(self.generator_objective, (0, 1), has_aux=True)
            output_gradients, terms = gradient(*outputs, d_after, part)
            return pull_back(output_gradients)[0], terms, optax.tree.cast(updated, jnp.float32)

        g_gradients, g_terms, updated = self._mean_over_parts(for_generator, batch)
        generator, g_optimiser = self.generator_optimiser.update(
            state.generator, g_gradients, state.generator_optimiser, self.axis
        )
        # Statistics are averaged over parts and devices, so that all go on from the same ones.
        updated = jax.tree.map(_with_type_of, mean_over_devices(updated, self.axis), collections)
        generator = replace(generator, collections=updated)
        state = State(generator, discriminators, g_optimiser, d_optimiser)
        return state, g_terms | d_terms, Gradients(g_gradients, d_gradients)

    def step_with_gradients(self, state: State, batch: Batch) -> tuple[State, Terms, Gradients]:
        state, terms, gradients = self._step(state, batch)
        terms, gradients = mean_over_devices((terms, gradients), self.axis)
        return state, terms, gradients

    def step(self, state: State, batch: Batch) -> tuple[State, Terms]:
        state, terms, _ = self._step(state, batch)
        return state, mean_over_devices(terms, self.axis)
