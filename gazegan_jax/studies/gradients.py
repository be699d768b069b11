"""How hard each term of the content loss pulls on a model's weights, and which way."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from gazegan_jax import losses
from gazegan_jax.data.batches import Record
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.splits import named_split
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.exhibits import evenly_spread
from gazegan_jax.evaluation.statistics import Estimate, summarise
from gazegan_jax.models.network import split_tree
from gazegan_jax.ops import compiling
from gazegan_jax.shapes import Array
from gazegan_jax.training.assembly import make_learner
from gazegan_jax.training.augmenter import Augmenter
from gazegan_jax.training.batch import Batch
from gazegan_jax.training.config import make_config
from gazegan_jax.training.training_data import TrainingData
from gazegan_jax.training.weights import load_weights

_NUDGE = 1.02  # A power that moves no value of a map in [0, 1] by more than 0.008.
_TERMS = losses.Weights._fields


class Pulls(NamedTuple):
    """Gradients, a row a term at the paper's weight. `nudged` are taken at a nudged map."""

    on_weights: Any
    nudged: Any


def pulls(generate: Callable[[Any], Array], params: Any, batch: Batch) -> Pulls:
    """For a batch of one picture, whose map is `generate(params)`."""
    saliency, pull_back = jax.vjp(generate, params)
    (level,) = batch.for_maps((saliency,))

    def weighted(values: Array) -> Array:
        terms = losses.content_terms(values, level.density, level.fixations)
        return jnp.stack([getattr(losses.PAPER_WEIGHTS, name) * terms[name][0] for name in _TERMS])

    on_map, nudged = map(jax.jacrev(weighted), (saliency, saliency**_NUDGE))
    both = jax.lax.map(lambda x: ravel_pytree(pull_back(x))[0], jnp.concatenate([on_map, nudged]))
    return Pulls(*jnp.split(both, 2))


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))


def describe(pictures: Iterable[Pulls]) -> dict[str, dict[str, Estimate]]:
    """By term: means over the pictures, and the size of the mean gradient, which a step follows."""
    values: dict[str, dict[str, dict[str, float]]] = {term: {} for term in _TERMS}
    total: Any = 0
    for count, own in enumerate(pictures, 1):
        total += own.on_weights
        for row, term in enumerate(_TERMS):
            others = [index for index, name in enumerate(_TERMS) if name not in (term, "acs")]
            values[term][str(count)] = {
                "norm": float(np.linalg.norm(own.on_weights[row])),
                "cosine with the others": _cosine(
                    own.on_weights[row], own.on_weights[others].sum(0)
                ),
                "cosine after a nudge": _cosine(own.on_weights[row], own.nudged[row]),
            }
    shared = np.linalg.norm(total / count, axis=1).tolist()
    return {
        term: summarise(values[term]) | {"norm of the mean": Estimate(norm, None, None)}
        for term, norm in zip(_TERMS, shared, strict=True)
    }


def gradient_study(
    model: str, data: str | Path, pictures: int = 12, sigma: float | None = None
) -> dict[str, dict[str, dict[str, Estimate]]]:
    """`describe` on some validation pictures, at the model's weights and at fresh ones."""
    if pictures < 2:
        raise InputError(f"it takes at least 2 pictures, not {pictures}")
    config, dataset = make_config(init_from=model, data=data), load_dataset(data, sigma)
    validation = named_split(dataset, "validation")[1]
    chosen = frozenset(evenly_spread([example.name for example in validation], pictures))
    only_those = replace(dataset, splits={"train": chosen, "validation": frozenset()})
    records, _ = TrainingData(config, datasets=[only_those]).records()
    learner, key = make_learner(config), jax.random.key(config.seed)

    def as_batch(record: Record) -> Batch:
        return Augmenter()(key, jax.tree.map(lambda x: x[None], record))

    @partial(jax.jit, compiler_options=compiling.options())
    def measure(variables: Any, record: Record) -> Pulls:
        batch, (params, fixed) = as_batch(record), split_tree(variables)
        return pulls(lambda own: learner.generate(own | fixed, batch)[0], params, batch)

    states = {
        "Untrained": jax.jit(lambda record: learner.init(key, as_batch(record))[0])(
            records.read(0)
        ),
        "Trained": load_weights(model).to_fine_tune(config).params,
    }
    return {
        name: describe(jax.device_get(measure(own, records.read(i))) for i in range(len(records)))
        for name, own in states.items()
    }
