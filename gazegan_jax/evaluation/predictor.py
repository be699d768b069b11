"""The one interface that runs, shipped weights, classical models and folders of maps meet."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.pictures import picture_size, read_picture, to_pixels
from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size


@dataclass(frozen=True)
class Stimulus:
    """A named picture: a file, or (H, W, 3) uint8 pixels."""

    name: str
    source: Path | np.ndarray

    def pixels(self) -> np.ndarray:
        return read_picture(self.source) if isinstance(self.source, Path) else self.source

    def size(self) -> Size:
        return picture_size(self.source) if isinstance(self.source, Path) else self.source.shape[:2]


def to_density(saliency: np.ndarray, name: object) -> np.ndarray:
    """A map of any scale as float32 that sums to 1. One with no mass becomes uniform."""
    least, most = saliency.min(), saliency.max()
    if not np.isfinite([least, most]).all():
        raise InputError(f"{name}: the model's map holds NaN or infinite values")
    if least == most:
        return np.full(saliency.shape, 1 / saliency.size, np.float32)
    shifted = saliency - least if least < 0 else saliency
    return (shifted / float(shifted.sum(dtype=np.float64))).astype(np.float32, copy=False)


def _checked_pixels(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        pixels = np.stack([pixels] * 3, axis=-1)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(f"a picture is (H, W, 3) uint8, not {pixels.shape} {pixels.dtype}")
    return pixels


class Predictor(ABC):
    """Turns pictures into saliency maps.

    Attributes:
        trained_on: `Example.fingerprint` of every picture that the model learned from.
        validated_on: Likewise, of those that chose its checkpoint or settings.
        step: The training step of its checkpoint, if it has one.
        weights_hash: Tells apart trained models of one name, such as a run's checkpoints.
        resized: Names of the stimuli whose stored map was not of the picture's size.
        has_density: Whether its maps, scaled to sum 1, are the probability of a single fixation.
    """

    name: str
    trained_on: frozenset[str] = frozenset()
    validated_on: frozenset[str] = frozenset()
    step: int | None = None
    weights_hash: str = ""
    resized: Collection[str] = frozenset()
    has_density: bool = False

    @abstractmethod
    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        """A float32 map of any scale for each stimulus, in order, at the picture's size."""

    def fitted_to(self, dataset: Dataset) -> "Predictor":
        """The predictor to score on a dataset. Only baselines depend on it."""
        return self

    def predict(self, picture: str | Path | Image.Image | np.ndarray) -> np.ndarray:
        """The density of one picture: float32, at its size, summing to 1."""
        if isinstance(picture, str | Path):
            stimulus = Stimulus(Path(picture).stem, Path(picture))
        else:
            pixels = to_pixels(picture) if isinstance(picture, Image.Image) else np.asarray(picture)
            stimulus = Stimulus("picture", _checked_pixels(pixels))
        (saliency,) = self.maps([stimulus])
        return to_density(saliency, stimulus.name)
