from concurrent.futures import wait

import jax
import numpy as np
import optax
import pytest
from flax.traverse_util import flatten_dict

from gazegan_jax import InputError, train
from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import compile_on
from gazegan_jax.runtime.replicas import Replicas
from gazegan_jax.runtime.shares import AXIS, divide, join, split
from gazegan_jax.training.checkpoints import Checkpoints
from gazegan_jax.training.optimiser import Optimiser
from gazegan_jax.training.packing import unpack
from gazegan_jax.training.saving import Saver
from gazegan_jax.training.step import State
from tests import micro

SHAPES = {"a": {"kernel": (3, 3, 3, 1), "bias": (3,)}, "b": {"kernel": (2, 4), "gain": ()}}


def draw(random, *leading):
    return {
        module: {name: np.float32(random.normal(size=leading + s)) for name, s in own.items()}
        for module, own in SHAPES.items()
    }


@pytest.mark.parametrize("seed", range(8))
def test_shares_are_equal_and_join_to_the_whole(seed):
    random = np.random.default_rng(seed)
    x, devices = random.random(random.integers(1, 6, 1 + seed % 4)), int(random.integers(1, 9))
    shares = split(x, devices)
    assert shares.shape == (devices, *[1] * (x.ndim - 1), -(-x.size // devices))
    np.testing.assert_array_equal(join(shares, x.shape), x)


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@pytest.mark.parametrize("divided", [False, True])
@pytest.mark.parametrize("frozen", [(), ("b",)])
def test_the_update_on_two_devices_equals_plain_optax(platform, divided, frozen):
    random, replicas = np.random.default_rng(0), Replicas(2)
    adam = optax.adamw(0.1, weight_decay=0.5, mask=lambda p: jax.tree.map(lambda x: x.ndim > 1, p))
    expected = start = jax.tree.map(np.asarray, draw(random))
    optimiser, moments = Optimiser(adam, frozen, "bfloat16"), adam.init(expected)
    state = jax.device_get(optimiser.init(expected))
    state = replicas.replicate(divide(state, 2) if divided else state)
    gradients = [draw(random, 2) for _ in range(3)]
    with target.compiling_for(platform):
        update = compile_on(
            replicas,
            lambda state, gradient: optimiser.update(state[0], gradient, state[1], AXIS),
            state,
            replicas.distribute(gradients[0]),
        )
    for own in gradients:
        state = update(state, replicas.distribute(own))
        change, moments = adam.update(jax.tree.map(lambda x: x.mean(0), own), moments, expected)
        expected = optax.apply_updates(expected, change) | {name: start[name] for name in frozen}
    packed = replicas.first(state)[0]
    for path, x in flatten_dict(expected).items():
        np.testing.assert_allclose(flatten_dict(unpack(packed))[path], x, atol=1e-6)
    rounded = unpack(packed, rounded=True)["a"]["kernel"]
    np.testing.assert_array_equal(rounded, unpack(packed)["a"]["kernel"].astype("bfloat16"))


def test_a_divided_run_stores_what_a_replicated_one_does(scenes, finished, tmp_path):
    train(micro.config(scenes, steps=10, optimiser_state="divided"), tmp_path)
    micro.assert_identical(train(micro.config(scenes), tmp_path), finished)


def test_a_checkpoint_is_written_in_the_background_and_a_failure_is_not_lost(tmp_path):
    optimiser, checkpoints = Optimiser(optax.adam(0.1)), Checkpoints(tmp_path)
    packed, moments = jax.device_get(optimiser.init(draw(np.random.default_rng(0))))
    state, saver = State(packed, packed, moments, moments), Saver(checkpoints, keep=2)
    for step in range(1, 5):
        saver.save_in_background(step, state, {})
    saver.save_in_background(5, jax.tree.map(lambda x: x * np.nan, state), {})
    wait([saver._writing])
    with pytest.raises(InputError, match="step 5: weights are not finite"):
        saver.check()
    saver.close()
    assert checkpoints.steps() == [3, 4]
    np.testing.assert_array_equal(
        checkpoints.read(4, "generator")["a/bias"], unpack(packed)["a"]["bias"]
    )
