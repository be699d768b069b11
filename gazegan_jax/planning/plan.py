"""Compiling the step of `train` for GPUs that are not there, and reading off its cost."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from gazegan_jax.data.batches import POINTS_ROUNDING, Record
from gazegan_jax.errors import InputError
from gazegan_jax.losses import WeightedLosses
from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import compile_on
from gazegan_jax.planning.cards import CARDS, Card
from gazegan_jax.planning.counting import Program, multiplications
from gazegan_jax.runtime.replicas import Replicas
from gazegan_jax.training.assembly import make_learner
from gazegan_jax.training.augmenter import Augmenter
from gazegan_jax.training.config import Config
from gazegan_jax.training.update import Update, divided_as_set, settled_batch

MAX_DEVICES = 1024
_CARDS_A_HOST = 8
# The default of XLA_PYTHON_CLIENT_MEM_FRACTION.
_SHARE_THAT_JAX_TAKES = 0.75


@dataclass(frozen=True)
class Plan:
    """One device's part of a step. Everything is counted or calculated; nothing is measured.

    Attributes:
        memory_bytes: The state, a batch and scratch space, without cuDNN's own workspace.
        bytes_exchanged: The size of the arrays that pass between devices.
        lower_bound_ms: The longest of the times that arithmetic, memory traffic and exchanges
            would take at the card's peak rates.
        program: XLA's scheduled program, as text.
    """

    card: str
    devices: int
    batch: int
    memory_bytes: int
    available_bytes: int
    fits: bool
    kernels: int
    bytes_moved: int
    bytes_exchanged: int
    flops: int
    lower_bound_ms: float
    limited_by: str
    program: str = field(repr=False)


def described_replicas(card: Card, count: int) -> Replicas:
    """Cards that XLA can compile for, on a machine that need have none."""
    if not (find_spec("jax_cuda13_plugin") or find_spec("jax_cuda12_plugin")):
        raise InputError(
            'planning needs the GPU compiler, though no GPU: pip install ".[cuda13]" in the '
            'checkout, or pip install "jax[cuda13]"'
        )
    if count > MAX_DEVICES:
        raise InputError(f"plans are for at most {MAX_DEVICES} devices, not {count}")
    layout = f"1x{-(-count // _CARDS_A_HOST)}x{min(count, _CARDS_A_HOST)}"
    topology = topologies.get_topology_desc(
        card.name, "cuda", target_config=card.target_config(), topology=layout
    )
    return Replicas(described=topology.devices[:count])


def _record_shapes(config: Config, examples: int) -> Record:
    preprocessing = config.preprocessing()
    size, encoder, features = preprocessing.canvas.size, preprocessing.encoder, None
    if encoder:
        stacked = jax.eval_shape(encoder.encode, encoder.params, preprocessing.prepared_shapes(1))
        features = jax.tree.map(lambda x: np.zeros(x.shape[1:], x.dtype), stacked)
    one = Record(
        np.uint32(0),
        np.zeros((*size, 3), np.uint8),
        np.zeros(size, np.uint16),
        np.zeros((POINTS_ROUNDING, 2), np.float32),
        np.zeros(POINTS_ROUNDING, np.float32),
        features,
        np.int32(0),
    )
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((examples, *x.shape), x.dtype), one)


def update_and_shapes(
    config: Config, replicas: Replicas, losses: WeightedLosses | None = None
) -> tuple[Update, tuple[Any, ...]]:
    """The step that `train` would compile for the target platform, and its arguments' shapes."""
    devices, learner = len(replicas.devices), make_learner(config, losses)
    record = _record_shapes(config, settled_batch(config, devices) // devices)

    def start(key: jax.Array, record: Record) -> Any:
        state = learner.start(*learner.init(key, Augmenter()(key, record)))
        return divided_as_set(state, config, devices)

    key = jax.random.PRNGKey(0)
    arguments = jax.eval_shape(start, key, record), key, record
    return Update(learner, Augmenter.from_config(config)), replicas.replicate_shapes(arguments)


def plan(config: Config, card_name: str = "h100", losses: WeightedLosses | None = None) -> Plan:
    """The cost of one step on `config.devices` cards, by default one. It reads no data."""
    if card_name not in CARDS:
        raise InputError(f"the target is one of {', '.join(CARDS)}, not {card_name!r}")
    card, devices = CARDS[card_name], config.devices or 1
    batch = settled_batch(config, devices)
    replicas = described_replicas(card, devices)
    with target.compiling_for("gpu"):
        update, arguments = update_and_shapes(config, replicas, losses)
        compiled = compile_on(replicas, update, *arguments, donate=(0,))
        flops = 2 * multiplications(jax.make_jaxpr(replicas.mapped(update))(*arguments).jaxpr)
    text, memory = compiled.as_text(), compiled.memory_analysis()
    kernels = Program(text).kernels()
    moved, exchanged = sum(k.moved for k in kernels), sum(k.exchanged for k in kernels)
    seconds = {
        "arithmetic": flops / card.flops["float32" if config.dtype == "float32" else "bfloat16"],
        "memory traffic": moved / card.bandwidth,
        "exchanges": exchanged * (devices - 1) / devices / card.link,
    }
    limit = max(seconds, key=seconds.__getitem__)
    outputs = memory.output_size_in_bytes - memory.alias_size_in_bytes
    needed = memory.argument_size_in_bytes + outputs + memory.temp_size_in_bytes
    available = int(_SHARE_THAT_JAX_TAKES * card.memory)
    return Plan(
        card=card.name,
        devices=devices,
        batch=batch,
        memory_bytes=needed,
        available_bytes=available,
        fits=needed <= available,
        kernels=len(kernels),
        bytes_moved=moved,
        bytes_exchanged=exchanged,
        flops=flops,
        lower_bound_ms=1e3 * seconds[limit],
        limited_by=limit,
        program=text,
    )
