"""A model whose maps are turned into fixation densities, so that KL and IG are fair to it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import tee

import numpy as np
from threadpoolctl import threadpool_limits

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.folds import make_folds, same_pictures
from gazegan_jax.data.pictures import read_map
from gazegan_jax.data.splits import name_hash
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.conversion import Conversion, ReducedMap, fit_conversions
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.runtime.threads import in_batches

_FOLDS = 5
# Plenty for some fifteen numbers.
_MOST_PICTURES, _MOST_POINTS = 128, 512


def _gaze_of(example: Example) -> np.ndarray:
    """Fixations as shares of the picture. Without any, points drawn from its density."""
    random = np.random.default_rng(0)
    if len(example.fixations) or example.map_path is None:
        points = (example.fixations + 0.5) / example.size[::-1]
        return random.permutation(points[np.lexsort(points.T)])[:_MOST_POINTS]
    density = ReducedMap.of(read_map(example.map_path), example.name).values.astype(np.float64)
    drawn = random.choice(density.size, _MOST_POINTS, p=density.ravel() / density.sum())
    return (np.stack(np.unravel_index(drawn, density.shape), axis=1) + 0.5)[
        :, ::-1
    ] / density.shape[::-1]


class Calibrated(Predictor):
    """A model and its conversions, one for each fold of pictures.

    Args:
        folds: The conversion of each named picture. Any other gets the first.
        known: Maps that the fit has already asked the model for.
    """

    has_density = True

    def __init__(
        self,
        model: Predictor,
        conversions: Sequence[Conversion],
        folds: Mapping[str, int],
        known: dict[tuple[str, str], ReducedMap],
    ) -> None:
        self._model, self.conversions, self._folds, self._known = model, conversions, folds, known
        self.name, self.step, self.weights_hash = model.name, model.step, model.weights_hash
        self.trained_on, self.validated_on = model.trained_on, model.validated_on
        self.resized = model.resized

    def _key(self, stimulus: Stimulus) -> tuple[str, str]:
        return stimulus.name, "" if isinstance(stimulus.source, np.ndarray) else str(
            stimulus.source
        )

    def _reduced(self, stimuli: Iterable[Stimulus]) -> Iterator[tuple[str, ReducedMap]]:
        every, asked = tee(stimuli)
        maps = self._model.maps(own for own in asked if self._key(own) not in self._known)
        for own in every:
            yield own.name, self._known.get(self._key(own)) or ReducedMap.of(next(maps), own.name)

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        for name, reduced in self._reduced(stimuli):
            yield self.conversions[self._folds.get(name, 0)].density(reduced)

    def note(self) -> str:
        return (
            "Calibrated by {folds}-fold cross-validation on these images: a blur of {blur:.1f} px, "
            "a nonlinearity near the power {power:.2f}, and a centre bias."
        ).format(**self.summary())

    def summary(self) -> dict[str, float]:
        """The number of folds, and their median blur in pixels and power."""
        blur, power = np.median([(own.blur, own.power) for own in self.conversions], axis=0)
        return {"folds": len(self.conversions), "blur": float(blur), "power": float(power)}


def _fitted(model: Predictor, folds: Sequence[Sequence[Example]], nonlinearity: bool) -> Calibrated:
    """Each of several folds gets a fit on the others, and a single fold one on itself."""
    fold_of = {example.name: number for number, fold in enumerate(folds) for example in fold}
    sample = [
        example
        for fold in folds
        for example in sorted(fold, key=lambda e: name_hash(e.name))[: _MOST_PICTURES // len(folds)]
    ]
    sample.sort(key=lambda example: (example.size, example.name))
    batches = in_batches(sample, lambda example: example.size)
    maps = (m for batch in batches for m in model.maps(Stimulus(e.name, e.path) for e in batch))
    known = {
        (e.name, str(e.path)): ReducedMap.of(m, e.name) for e, m in zip(sample, maps, strict=True)
    }
    subsets = [
        [n for n, e in enumerate(sample) if fold_of[e.name] != fold or len(folds) == 1]
        for fold in range(len(folds))
    ]
    gaze = list(map(_gaze_of, sample))
    with threadpool_limits(1):  # The products are small, so more threads only wait for each other.
        conversions = fit_conversions(list(known.values()), gaze, subsets, nonlinearity)
    return Calibrated(model, conversions, fold_of, known)


def calibrated(
    model: Predictor, dataset: Dataset, examples: Sequence[Example], *, nonlinearity: bool = True
) -> Calibrated:
    """The model with a blur, nonlinearity and centre bias fitted on these examples' gaze alone."""
    usable = [e for e in examples if len(e.fixations)] or [e for e in examples if e.has_gaze]
    if not usable:
        raise InputError(f"{dataset.root}: none of these pictures has recorded gaze")
    return _fitted(model, [usable], nonlinearity)


def cross_calibrated(model: Predictor, dataset: Dataset, examples: Sequence[Example]) -> Calibrated:
    """The model as calibrated, for each of these examples, on folds that do not hold it."""
    count = min(_FOLDS, len(same_pictures(dataset, examples)))
    if count < 2:
        raise InputError(f"{dataset.root}: calibration is fitted on other pictures; there are none")
    return _fitted(model, make_folds(dataset, examples, count), nonlinearity=True)
