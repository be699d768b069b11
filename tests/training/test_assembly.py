"""The optimiser that a config describes, watched through the weights that it moves."""

import jax
import numpy as np

from gazegan_jax import make_config
from gazegan_jax.training.assembly import make_learner


def trajectory(optimiser, params, gradient, steps):
    gradients = jax.tree.map(lambda x: np.full_like(x, gradient), params)

    def step(carry, _):
        params, state = optimiser.update(carry[0], gradients, carry[1])
        return (params, state), params

    return jax.lax.scan(step, (params, optimiser.init(params)), length=steps)[1]


def test_the_rate_warms_up_then_falls_along_a_cosine_to_a_hundredth():
    learner = make_learner(make_config(learning_rate=0.01, decay_steps=200))
    steps = np.arange(220)
    cosine = (1 + np.cos(np.pi * np.minimum((steps - 4) / 196, 1))) / 2
    expected = 0.01 * np.where(steps < 4, steps / 4, 0.01 + 0.99 * cosine)
    for optimiser in (learner.generator_optimiser, learner.discriminator_optimiser):
        # Under a constant gradient, each of Adam's steps is as long as the rate.
        path = trajectory(optimiser, {"bias": np.zeros(1, np.float32)}, -1, len(steps))["bias"]
        np.testing.assert_allclose(np.diff(path[:, 0], prepend=0), expected, rtol=2e-3)


def test_only_the_generators_kernels_decay():
    learner = make_learner(make_config(learning_rate=0.1, weight_decay=0.5))
    params = {"kernel": np.ones((2, 3), np.float32), "scale": np.ones(3, np.float32)}
    generator = trajectory(learner.generator_optimiser, params, 0, 2)
    np.testing.assert_allclose(generator["kernel"][-1], 0.95**2, rtol=1e-6)
    np.testing.assert_array_equal(generator["scale"], 1)
    discriminator = trajectory(learner.discriminator_optimiser, params, 0, 2)
    np.testing.assert_array_equal(discriminator["kernel"], 1)
