"""What an evaluation finds."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gazegan_jax.evaluation.statistics import Estimate, columns, paired_differences, summarise


@dataclass(frozen=True)
class Scores:
    """One model's scores on one split.

    Attributes:
        skipped: The reason for each image that was not scored.
        unavailable: The reason for each metric that could not be taken.
        notes: Whatever else a reader must know, such as that maps were resized.
        dropped_fixations: How many points on these images were NaN or outside the frame.
        step: The training step of the checkpoint, for a model that has one.
        as_density: Whether its maps were scored as fixation densities, each metric on the map
            that the MIT/Tuebingen benchmark derives for it.
        calibration: If any, its number of `folds` and their median `blur` and `power`.
    """

    model: str
    protocol: str
    sigma: float | None
    split: str
    per_image: dict[str, dict[str, float]]
    skipped: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    dropped_fixations: int = 0
    step: int | None = None
    as_density: bool = False
    calibration: dict[str, float] | None = None

    @cached_property
    def mean(self) -> dict[str, float]:
        return {name: math.fsum(v) / len(v) for name, v in columns(self.per_image).items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each mean with its 95% bootstrap interval."""
        return summarise(self.per_image)

    def minus(self, other: "Scores") -> dict[str, Estimate]:
        """The paired differences from another model's scores, with their intervals."""
        return paired_differences(self.per_image, other.per_image)

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "step": self.step,
            "protocol": self.protocol,
            "as_density": self.as_density,
            "calibration": self.calibration,
            "sigma": self.sigma,
            "split": self.split,
            "mean": self.mean,
            "interval": {name: [low, high] for name, (_, low, high) in self.estimates.items()},
            "skipped": list(self.skipped),
            "skip_reasons": self.skipped,
            "unavailable": self.unavailable,
            "dropped_fixations": self.dropped_fixations,
            "notes": list(self.notes),
            "per_image": self.per_image,
        }
