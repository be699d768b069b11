"""The optimiser that a config describes, watched through the weights that it moves."""

import jax
import numpy as np
import pytest

from gazegan_jax import make_config
from gazegan_jax.training.assembly import make_learner
from gazegan_jax.training.packing import unpack


def trajectory(optimiser, params, gradient, steps):
    gradients = jax.tree.map(lambda x: np.full_like(x, gradient), params)

    def step(carry, _):
        params, state = optimiser.update(carry[0], gradients, carry[1])
        return (params, state), unpack(params)

    return jax.lax.scan(step, optimiser.init(params), length=steps)[1]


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


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("sgd", "SGD", {"momentum": 0.9}),
        ("nesterov", "SGD", {"momentum": 0.9, "nesterov": True}),
        ("rmsprop", "RMSprop", {"alpha": 0.9}),
        ("adagrad", "Adagrad", {}),
    ],
)
def test_each_rule_under_inverse_decay_moves_as_pytorchs_does(name, kind, options):
    torch = pytest.importorskip("torch")
    config = make_config(optimiser=name, learning_rate=0.1, beta1=0.9, inverse_decay=0.5)
    optimiser = make_learner(config).generator_optimiser
    path = trajectory(optimiser, {"bias": np.zeros(1, np.float32)}, 3, 5)["bias"]
    weight = torch.zeros(1, requires_grad=True)
    theirs = getattr(torch.optim, kind)([weight], **options)
    for step in range(5):
        weight.grad, theirs.param_groups[0]["lr"] = torch.full((1,), 3.0), 0.1 / (1 + 0.5 * step)
        theirs.step()
        assert path[step, 0] == pytest.approx(weight.item(), rel=1e-5)
