"""A step in a GPU's forms on four CPU devices, which need a process of their own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import jax
import optax

from gazegan_jax import losses
from gazegan_jax.models.discriminator import Discriminator
from gazegan_jax.models.gazegan import Generator
from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import compile_on
from gazegan_jax.runtime.replicas import Replicas
from gazegan_jax.runtime.shares import AXIS, divide
from gazegan_jax.training.optimiser import Optimiser
from gazegan_jax.training.packing import unpack
from gazegan_jax.training.step import Learner

COUNT, WIDTH = 4, 8


def make_learner():
    adam = Optimiser(optax.adam(2e-4, 0.5))
    return Learner(Generator(WIDTH), Discriminator(WIDTH), adam, adam, losses.Weights(acs=0))


def step_with_maps(learner, state, batch):
    maps = learner.generate(unpack(state.generator), batch)
    return maps, *learner.step_with_gradients(state, batch)


def _work(weights, batch):
    jax.config.update("jax_num_cpu_devices", COUNT)
    learner, replicas = replace(make_learner(), axis=AXIS), Replicas(COUNT)
    state = replicas.replicate(divide(learner.start_on_host(*weights), COUNT))
    batch = replicas.distribute(jax.tree.map(lambda x: x[:, None], batch))
    with target.compiling_for("gpu"):
        step = compile_on(replicas, lambda *a: step_with_maps(learner, *a), state, batch)
    maps, *rest = step(state, batch)
    return [x[:, 0] for x in jax.device_get(maps)], *replicas.first(rest)


def step_in_gpu_forms(weights, batch):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_work, weights, batch).result()
