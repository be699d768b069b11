"""The device's share of the input: records to augmented batches."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp

from gazegan_jax.data.batches import Record
from gazegan_jax.errors import InputError
from gazegan_jax.models.preprocessing import scale_image
from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import materialise
from gazegan_jax.shapes import Array
from gazegan_jax.training.batch import Batch
from gazegan_jax.training.config import Config
from gazegan_jax.transforms.augment import augment, resolve_augmentation


def _zoom(key: Array, record: Record, amount: float) -> Record:
    """Scale by up to 1 + amount either way, and shift within the slack that leaves."""
    scale_key, shift_key = jax.random.split(key)
    scale = (1 + amount) ** jax.random.uniform(scale_key, (2,), minval=-1)
    size = jnp.array(record.density.shape)
    shift = (1 - scale) * size * jax.random.uniform(shift_key, (2,))
    image, density = (
        jax.image.scale_and_translate(x, x.shape, (0, 1), scale, shift, "linear")
        for x in (record.image.astype(jnp.float32), record.density)
    )
    points = (record.points + 0.5) * scale[None, ::-1] + shift[None, ::-1] - 0.5
    inside = ((points > -0.5) & (points < size[None, ::-1] - 0.5)).all(-1)
    return record._replace(
        image=image, density=density, points=points, weights=record.weights * inside
    )


def _mirror(record: Record) -> Record:
    image, density, features = jax.tree.map(
        lambda x: x[:, ::-1], (record.image, record.density, record.features)
    )
    points = record.points.at[:, 0].set(density.shape[1] - 1 - record.points[:, 0])
    return record._replace(image=image, density=density, points=points, features=features)


def _drop_channels(key: Array, features: Array, rate: float) -> Array:
    kept = jax.random.bernoulli(key, 1 - rate, (1, 1, features.shape[-1]))
    return features * (kept / (1 - rate))


@dataclass(frozen=True)
class Augmenter:
    """Each example's randomness comes from the seed and its position, not from its device."""

    augmentation: tuple[str, ...] = ()
    zoom: float = 0.0
    dropout: float = 0.0

    @classmethod
    def from_config(cls, config: Config) -> "Augmenter":
        names = resolve_augmentation(config.augment)
        if config.architecture.reads_features and (
            config.zoom or set(names) - {"Reference", "Mirroring"}
        ):
            raise InputError(
                f"{config.generator} reads cached features, which only Mirroring can augment"
            )
        return cls(names, config.zoom, config.architecture.feature_dropout)

    def _augment(self, key: Array, record: Record) -> Record:
        if record.features is None:
            image, density, points, weights = augment(key, *record[1:5], self.augmentation)
            return record._replace(image=image, density=density, points=points, weights=weights)
        if "Mirroring" not in self.augmentation:
            return record
        mirrored = jax.random.bernoulli(key, 1 / len(self.augmentation))
        return jax.lax.cond(mirrored, _mirror, lambda same: same, record)

    def _example(self, key: Array, record: Record) -> Batch:
        augment_key, zoom_key, drop_key = jax.random.split(
            jax.random.fold_in(key, record.position), 3
        )
        density = record.density / jnp.iinfo(record.density.dtype).max
        record = self._augment(augment_key, record._replace(density=density))
        if self.zoom:
            record = _zoom(zoom_key, record, self.zoom)
        features = jax.tree.map(lambda x: x.astype(jnp.float32), record.features)
        if self.dropout:
            features = jax.tree.map(lambda x: _drop_channels(drop_key, x, self.dropout), features)
        columns, rows = jnp.round(record.points).astype(jnp.int32).T
        fixations = jnp.zeros_like(density).at[rows, columns].add(record.weights)
        module_key = jax.random.fold_in(drop_key, 1)
        image = scale_image(record.image)
        return Batch(image, record.density, fixations, features, module_key, record.dataset)

    def __call__(self, key: Array, records: Record) -> Batch:
        example = partial(self._example, key)
        if target.is_cpu():
            batch = jax.lax.map(example, records)
            # Held back from the barrier, keys are not computed for a module that draws nothing.
            return materialise(batch._replace(keys=None))._replace(keys=batch.keys)
        # A GPU would wait for the host at each branch of a loop. Under `vmap` there are none:
        # every transformation is computed, and each example keeps the one that it drew.
        return jax.vmap(example)(records)
