"""A set of stimuli under one transformation: its pictures, and the gaze to score against."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gazegan_jax import __version__
from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.groups import Group, move_example
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.journal import digest
from gazegan_jax.evaluation.predictor import Stimulus
from gazegan_jax.evaluation.scorer import Scorer
from gazegan_jax.transforms import INVALID, VALID, Cropping
from gazegan_jax.transforms.transformer import Transformer

GazeSource = Literal["recorded", "moved", "moved, untested", "moved, unsound"]
"""Whether people saw the transformed pictures. If not, the Reference's gaze stands in, which the
paper found sound for its valid set and unsound for its invalid set."""


def _moved(name: str) -> GazeSource:
    return "moved" if name in VALID else "moved, unsound" if name in INVALID else "moved, untested"


class Condition(Scorer):
    """Scores maps of a group that the dataset holds, such as its Reference."""

    def __init__(
        self, name: str, group: Group, examples: Sequence[Example], **options: Any
    ) -> None:
        super().__init__(group.dataset, examples, **options)
        self.name, self._dataset = name, group.dataset
        self.gaze: GazeSource = "recorded" if group.recorded else _moved(name)

    def _pixels(self, example: Example) -> np.ndarray:
        return read_picture(example.path)

    def _recipe(self) -> object:
        return self.name

    def stimulus(self, example: Example) -> Stimulus:
        return Stimulus(example.name, self._pixels(example))

    def fingerprint(self) -> str:
        """Changes with anything, other than the model, that could change a score."""
        paths = (path for e in self.examples for path in (e.path, e.map_path) if path)
        files = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
        settings = __version__, self.protocol, self.names, self.sigma, self._recipe()
        chosen = [example.name for example in self.examples]
        trained = sorted(self._dataset.splits.get("train", ()))
        gaze = (example.fixations for example in self._dataset.examples)
        return digest(settings, chosen, files, trained, *gaze)


class MovedCondition(Condition):
    """Transforms the Reference's pictures as they are needed, and moves its gaze along."""

    def __init__(
        self,
        name: str,
        transformer: Transformer,
        reference: Dataset,
        examples: Sequence[Example],
        **options: Any,
    ) -> None:
        self._transformer, general = transformer, transformer.transformations[name]
        self._originals = {example.name: example for example in examples}
        self._transformations = dict.fromkeys(self._originals, general)
        if transformer.keeps_bands and isinstance(general, Cropping):
            for example in examples:
                pixels = read_picture(example.path)
                self._transformations[example.name] = transformer.for_picture(name, pixels)
        # The other examples move too, since the baseline of `ig` is fitted on them.
        moved = {
            e.name: move_example(e, self._transformations.get(e.name, general))
            for e in reference.examples
        }
        group = Group(replace(reference, examples=tuple(moved.values())), recorded=False)
        super().__init__(name, group, [moved[example.name] for example in examples], **options)

    def _pixels(self, example: Example) -> np.ndarray:
        pixels = read_picture(example.path)
        try:
            return self._transformer.picture(self.name, pixels, example.name)
        except InputError as error:
            raise InputError(f"{example.path}: {error}") from error

    def _recipe(self) -> object:
        transformer = self._transformer
        return transformer.transformations[self.name], transformer.keeps_bands, transformer.seed

    def stored_map(self, example: Example) -> np.ndarray:
        density = super().stored_map(self._originals[example.name])
        return self._transformer.move_map(self._transformations[example.name], density)
