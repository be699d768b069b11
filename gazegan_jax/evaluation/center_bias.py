"""Where people look whatever the picture: the floor for a model, and the baseline of `ig`."""

from collections.abc import Iterable, Iterator

import numpy as np

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.pictures import read_map
from gazegan_jax.data.splits import name_hash
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Predictor, Stimulus, to_density
from gazegan_jax.ops.blur import gaussian
from gazegan_jax.ops.host_resize import resize_map
from gazegan_jax.ops.resize import resize_matrix

GRID = 48
_CELLS = (np.arange(GRID) + 0.5) / GRID
_BANDWIDTHS = (0.02, 0.03, 0.045, 0.07, 0.1, 0.15, 0.22)
_FOLDS = 5
_UNIFORM_SHARE = 0.01
# Mean and deviation of the training fixations of OSIE and MIT1003, as shares of each side.
_ROWS, _COLUMNS = (0.479, 0.187), (0.502, 0.201)


def _with_floor(grid: np.ndarray) -> np.ndarray:
    return (1 - _UNIFORM_SHARE) * grid / grid.sum() + _UNIFORM_SHARE / grid.size


def _smoothing(bandwidth: float) -> np.ndarray:
    """A Gaussian blur of one axis with mirrored ends, as a symmetric matrix."""
    offsets = (_CELLS[:, None] - image for image in (_CELLS, -_CELLS, 2 - _CELLS))
    return np.sum([gaussian(offset, bandwidth) for offset in offsets], axis=0)


def _histogram(example: Example) -> np.ndarray:
    """A picture's gaze on the grid, summing to 1."""
    if example.map_path and not len(example.fixations):
        return to_density(resize_map(read_map(example.map_path), (GRID, GRID)), example.name)
    x, y = ((example.fixations + 0.5) / example.size[::-1] * GRID).astype(int).clip(0, GRID - 1).T
    return np.bincount(y * GRID + x, minlength=GRID**2).reshape(GRID, GRID) / len(x)


class CenterBias(Predictor):
    """A density in coordinates relative to the frame. Until fitted, it is a Gaussian."""

    name = "center-bias"

    def grid(self, name: str) -> np.ndarray:
        """The (GRID, GRID) density that the named picture gets."""
        rows, columns = (gaussian(_CELLS - m, s) for m, s in (_ROWS, _COLUMNS))
        return _with_floor(np.outer(rows, columns))

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        for stimulus in stimuli:
            rows, columns = (resize_matrix(GRID, length) for length in stimulus.size())
            yield rows @ self.grid(stimulus.name).astype(np.float32) @ columns.T

    def fitted_to(self, dataset: Dataset) -> "FittedCenterBias":
        return FittedCenterBias(dataset)


class FittedCenterBias(CenterBias):
    """A kernel density of the training split's gaze, or of all gaze where there is no such split.

    No picture's own gaze goes into its map. The bandwidth is chosen by cross-validation.
    """

    def __init__(self, dataset: Dataset) -> None:
        usable = [e for e in dataset.examples if len(e.fixations)]
        usable = usable or [e for e in dataset.examples if e.map_path]
        tested = dataset.splits.get("test", frozenset())
        self._stimulus = {e.name: dataset.stimulus(e.name) for e in dataset.examples}
        self._sources: dict[str, list[Example]] = {}
        trained = [e for e in usable if e.name in dataset.splits.get("train", ())]
        for choice in (trained, [e for e in usable if e.name not in tested], usable):
            if len({self._stimulus[example.name] for example in choice}) > 1:
                break
        else:
            raise InputError("a centre bias is fitted on other images, and there are none")
        for example in choice:
            self._sources.setdefault(self._stimulus[example.name], []).append(example)
        folds = np.zeros((min(_FOLDS, len(self._sources)), GRID, GRID))
        for rank, stimulus in enumerate(sorted(self._sources, key=name_hash)):
            folds[rank % len(folds)] += sum(map(_histogram, self._sources[stimulus]))
        self._total = folds.sum(0)

        def likelihood(blur: np.ndarray) -> float:
            fits = (_with_floor(blur @ (self._total - fold) @ blur) for fold in folds)
            return sum((fold * np.log(fit)).sum() for fold, fit in zip(folds, fits, strict=True))

        self._blur = max(map(_smoothing, _BANDWIDTHS), key=likelihood)

    def grid(self, name: str) -> np.ndarray:
        own = sum(map(_histogram, self._sources.get(self._stimulus.get(name, name), [])))
        return _with_floor(self._blur @ (self._total - own).clip(0) @ self._blur)
