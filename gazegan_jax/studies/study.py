"""Runs that differ from one baseline, kept in one folder so that experiments share them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.evaluation.neural import NeuralPredictor
from gazegan_jax.evaluation.scoring import choose_examples, evaluate
from gazegan_jax.evaluation.statistics import Estimate, PerImage, paired_differences, summarise
from gazegan_jax.training.config import Config
from gazegan_jax.training.loop import train
from gazegan_jax.training.weights import TrainedModel, load_weights

METRICS = ("sauc", "nss", "cc", "sim", "kl")

Arms = Mapping[str, Mapping[str, Any]]
"""For each label, the settings in which its run differs from the baseline."""


@dataclass(frozen=True)
class Findings:
    """Estimates by caption, row and column, and pictures by the stem of their file."""

    tables: dict[str, dict[str, dict[str, Estimate]]]
    pictures: dict[str, Figure | Image.Image] = field(default_factory=dict)


def _folder_name(changes: Mapping[str, Any]) -> str:
    def spelt(value: Any) -> str:
        items = value if isinstance(value, tuple) else (value,)
        return "+".join(f"{x:g}" if isinstance(x, float) else Path(str(x)).name for x in items)

    return ",".join(f"{name}={spelt(value)}" for name, value in changes.items()) or "baseline"


class Study:
    """A baseline config, whose first dataset is also the one that is scored.

    Runs are always scored at their last step, so that no arm gains from a luckier choice.
    """

    def __init__(
        self,
        config: Config,
        out: str | Path,
        split: str | None = None,
        protocol: str = "tuebingen",
        progress: bool = False,
    ) -> None:
        self.config, self.out, self.split = config, Path(out), split
        self.protocol, self.progress = protocol, progress
        self.dataset: Dataset = load_dataset(config.data[0], config.sigma)
        choose_examples(self.dataset, split)  # A wrong split is refused before hours of training.

    def run(self, **changes: Any) -> Path:
        """The folder of the baseline with these changes, trained if it has not been."""
        config = self.config.changed(**changes)
        own, baseline = config.settings(), self.config.settings()
        differences = {
            name: own.get(name) for name in sorted(changes) if own.get(name) != baseline.get(name)
        }
        folder = self.out / f"{config.preset}-{self.config.steps}" / _folder_name(differences)
        return train(config, folder, progress=self.progress)

    def weights(self, **changes: Any) -> TrainedModel:
        return load_weights(self.run(**changes), "latest")

    def model(self, **changes: Any) -> NeuralPredictor:
        return NeuralPredictor(self.weights(**changes))

    def held_out(self, trained_on: frozenset[str]) -> tuple[str, tuple[Example, ...]]:
        return choose_examples(self.dataset, self.split, trained_on)[:2]

    def caption(self, split: str, images: int) -> str:
        return (
            f"{images} images of {split}, protocol {self.protocol}; "
            f"preset {self.config.preset}, {self.config.steps} steps, seed {self.config.seed}"
        )

    def ablation(self, arms: Arms) -> Findings:
        """Each arm's scores, and what it adds to the arm before it."""
        options: dict[str, Any] = {"protocol": self.protocol, "progress": self.progress}
        results = {
            label: evaluate(
                self.dataset, self.model(**changes), self.split, metrics=METRICS, **options
            )
            for label, changes in arms.items()
        }
        scores: dict[str, PerImage] = {label: own.per_image for label, own in results.items()}
        first = next(iter(results.values()))
        gains = {new: paired_differences(scores[new], scores[old]) for old, new in pairwise(scores)}
        means = {label: summarise(own) for label, own in scores.items()}
        caption = self.caption(first.split, len(first.per_image))
        return Findings({caption: means, "Paired difference from the row before": gains})
