"""The examples that a run trains and validates on."""

import logging
from functools import cached_property

from gazegan_jax import hosts
from gazegan_jax.data.batches import POINTS_ROUNDING, Records
from gazegan_jax.data.dataset import Example, signature
from gazegan_jax.data.features import FeatureCache
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.splits import training_split
from gazegan_jax.errors import InputError
from gazegan_jax.training.assembly import make_canvas, make_encoder
from gazegan_jax.training.config import Config

_log = logging.getLogger(__name__)


def _with_gaze(examples: tuple[Example, ...]) -> tuple[Example, ...]:
    if empty := [example.name for example in examples if not example.has_gaze]:
        _log.warning("Left out %d pictures without gaze, such as %s", len(empty), empty[0])
    return tuple(example for example in examples if example.has_gaze)


class Corpus:
    """The training and validation splits of every dataset of a config. Never a test split."""

    def __init__(self, config: Config) -> None:
        if not config.data:
            raise InputError("there is nothing to train on; pass --data")
        self._config = config
        self._datasets = [load_dataset(source, config.sigma) for source in config.data]
        self._splits = [
            dict(
                zip(("train", "validation"), map(_with_gaze, training_split(dataset)), strict=True)
            )
            for dataset in self._datasets
        ]
        for dataset, splits in zip(self._datasets, self._splits, strict=True):
            if not splits["train"]:
                raise InputError(f"{dataset.root}: no training picture has fixations or a map")
            if not all(example.map_path for part in splits.values() for example in part):
                dataset.require_sigma()
        self.encoder = make_encoder(config)

    def examples(self, *splits: str) -> list[Example]:
        return [example for own in self._splits for split in splits for example in own[split]]

    @cached_property
    def signature(self) -> list[object]:
        """What must stay the same for a run to resume, wherever the files are."""
        sigmas = [dataset.sigma for dataset in self._datasets]
        return [signature(self.examples("train")), signature(self.examples("validation")), sigmas]

    def records(self) -> tuple[Records, Records]:
        """The training and validation records, prepared if this is their first use."""
        from gazegan_jax.data.builder import Gaze  # TFDS is slow to import.

        everything = self.examples("train", "validation")
        features = FeatureCache(self.encoder) if self.encoder else None
        if features:
            # With one cache for all hosts, each encodes a share and then finds the rest there.
            features.fill(hosts.own_share(everything))
            features.fill(everything)
        sources: dict[str, list] = {"train": [], "validation": []}
        for dataset, splits in zip(self._datasets, self._splits, strict=True):
            filled = {name: examples for name, examples in splits.items() if examples}
            builder = Gaze(dataset, make_canvas(self._config), filled).prepared()
            for name, examples in filled.items():
                sources[name].append((builder.as_data_source(name), examples))
        most = max(len(example.fixations) for example in everything)
        points = (most // POINTS_ROUNDING + 1) * POINTS_ROUNDING
        train, validation = (Records(parts, points, features) for parts in sources.values())
        return train, validation
