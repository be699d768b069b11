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
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.neural import NeuralPredictor
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.scoring import choose_examples, evaluate
from gazegan_jax.evaluation.significance import paired_tests, pooled_estimates
from gazegan_jax.evaluation.statistics import Estimate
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

    def caption(self, split: str, images: int, seeds: int = 1) -> str:
        first = self.config.seed
        return (
            f"{images} images of {split}, protocol {self.protocol}; "
            f"preset {self.config.preset}, {self.config.steps} steps, "
            + (f"seed {first}" if seeds == 1 else f"seeds {first} to {first + seeds - 1}")
        )

    def ablation(self, arms: Arms, seeds: int = 1, *, from_first: bool = False) -> Findings:
        """Each arm's scores, and what it adds to the arm before it, or to the first.

        Args:
            seeds: How many runs of each arm to pool, counting up from the baseline's seed.
        """
        if seeds < 1:
            raise InputError(f"seeds must be at least 1, not {seeds}")

        def scores(changes: Mapping[str, Any], offset: int) -> Scores:
            model = self.model(**{"seed": self.config.seed + offset, **changes})
            return evaluate(
                self.dataset, model, self.split, self.protocol, METRICS, progress=self.progress
            )

        results = {label: [scores(arm, n) for n in range(seeds)] for label, arm in arms.items()}
        runs = {label: [one.per_image for one in own] for label, own in results.items()}
        first, *others = arms
        pairs = [(first, other) for other in others] if from_first else pairwise(arms)
        gains = {
            new: {metric: x.estimate for metric, x in paired_tests(runs[new], runs[old]).items()}
            for old, new in pairs
        }
        means = {label: pooled_estimates(own) for label, own in runs.items()}
        caption = self.caption(results[first][0].split, len(runs[first][0]), seeds)
        baseline = "the first row" if from_first else "the row before"
        return Findings({caption: means, f"Paired difference from {baseline}": gains})
