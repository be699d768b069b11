"""The one interface that runs, shipped weights, classical models and folders of maps meet."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.held_pictures import as_pixels
from gazegan_jax.data.pictures import picture_size, read_picture
from gazegan_jax.data.video import is_video, read_frames
from gazegan_jax.errors import InputError
from gazegan_jax.ops.screenfuls import Screenful, Screenfuls
from gazegan_jax.shapes import Size

SEPARATE_BIAS = "a separate centre bias"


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


def to_log_density(density: np.ndarray) -> np.ndarray:
    """Natural logarithms, kept finite where a probability has been rounded to 0."""
    return np.log(np.maximum(density, np.finfo(np.float32).tiny))


def _is_one_picture(given: Any) -> bool:
    if hasattr(given, "__array__"):
        return np.ndim(given) != 4
    return isinstance(given, str | bytes) or not isinstance(given, Iterable)


def _stimulus(picture: Any) -> Stimulus:
    if not isinstance(picture, str | os.PathLike):
        return Stimulus("picture", as_pixels(picture))
    path = Path(picture)
    if is_video(path):
        raise InputError(f"{path}: a video; `predict_video` gives a density for each frame")
    return Stimulus(path.stem, path)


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

    def _densities(self, pictures: Iterable[Any]) -> Iterator[np.ndarray]:
        return (to_density(saliency, self.name) for saliency in self.maps(map(_stimulus, pictures)))

    def predict(self, pictures: Any) -> Any:
        """The density of a picture: float32, at its size, summing to 1.

        A picture is a path, a PIL image, or a NumPy or JAX array with its channels last; floats
        lie in [0, 1]. A list of pictures gives a list, and a (batch, H, W, C) array an array.
        """
        if _is_one_picture(pictures):
            stimulus = _stimulus(pictures)
            (saliency,) = self.maps([stimulus])
            return to_density(saliency, stimulus.name)
        if not hasattr(pictures, "__array__"):
            return list(self._densities(pictures))
        batch = np.asarray(pictures)
        densities = np.empty(batch.shape[:3], np.float32)
        for index, density in enumerate(self._densities(batch)):
            densities[index] = density
        return densities

    def predict_video(self, path: str | Path) -> Iterator[np.ndarray]:
        """The density of each frame of a video or an animated picture, as it is read."""
        return self._densities(frame.pixels for frame in read_frames(Path(path)))

    def require_density(self, wanted: str = "a log density") -> None:
        if not self.has_density:
            from gazegan_jax.training.weights import SHIPPED  # It imports Flax, which is slow.

            raise InputError(
                f"{self.name} has no density; only a model with one has {wanted}: "
                f"{', '.join(SHIPPED)}, and any that was trained with --output density"
            )

    def log_density(self, pictures: Any) -> Any:
        """The natural logarithm of the probability that a fixation falls on each pixel.

        It takes what `predict` takes. Only a model that `has_density` has one.
        """
        self.require_density()
        densities = self.predict(pictures)
        is_list = isinstance(densities, list)
        return list(map(to_log_density, densities)) if is_list else to_log_density(densities)


class ScreenfulPredictor(Predictor):
    """A model that looks at pixels. It sees a tall or wide picture a screenful at a time."""

    screenful: Screenful = "auto"

    @abstractmethod
    def whole_maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        """As `maps`, but each picture is seen at once, whatever its shape."""

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        waiting: deque[tuple[str, Screenfuls]] = deque()

        def views() -> Iterator[Stimulus]:
            for stimulus in stimuli:
                screenfuls = Screenfuls.of(stimulus.size(), self.screenful)
                waiting.append((stimulus.name, screenfuls))
                if screenfuls.is_whole:
                    yield stimulus
                else:
                    yield from map(
                        partial(Stimulus, stimulus.name), screenfuls.cut(stimulus.pixels())
                    )

        maps = self.whole_maps(views())
        for first in maps:
            name, screenfuls = waiting.popleft()
            densities = map(partial(to_density, name=name), chain([first], maps))
            yield first if screenfuls.is_whole else screenfuls.join(densities)
