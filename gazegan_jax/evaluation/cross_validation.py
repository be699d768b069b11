"""Cross-validation: each picture is scored once, by a model that has never met it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np

from gazegan_jax.data.copies import showing
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.folds import make_folds
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.splits import Examples, named_split, training_split
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.calibration import calibrated
from gazegan_jax.evaluation.candidates import Candidate
from gazegan_jax.evaluation.comparison import Comparison, check_options, compare
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.evaluation.registry import load_model
from gazegan_jax.files.storage import check_folder
from gazegan_jax.losses import WeightedLosses
from gazegan_jax.runtime.threads import in_batches
from gazegan_jax.training.config import Config
from gazegan_jax.training.loop import train
from gazegan_jax.training.run import Run
from gazegan_jax.training.weights import load_weights

_SCORED = "scored"
_MOST_PIXELS_HELD = 64_000_000
_log = logging.getLogger(__name__)


class OutOfFold(Predictor):
    """Gives each picture to the model of its fold. One model is in memory at a time."""

    def __init__(
        self, name: str, load: Callable[[int], Predictor], folds: Mapping[str, int]
    ) -> None:
        self.name, self._load, self._folds = name, load, folds
        self._loaded: dict[int, Predictor] = {}
        self.has_density = self._model(0).has_density

    def _model(self, fold: int) -> Predictor:
        if fold not in self._loaded:
            self._loaded.clear()
            self._loaded[fold] = self._load(fold)
        return self._loaded[fold]

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        for batch in in_batches(stimuli, Stimulus.size, _MOST_PIXELS_HELD, small=0):
            maps: dict[str, np.ndarray] = {}
            for fold in sorted({self._folds[stimulus.name] for stimulus in batch}):
                own = {s.name: s for s in batch if self._folds[s.name] == fold}
                maps.update(zip(own, self._model(fold).maps(own.values()), strict=True))
            yield from (maps.pop(stimulus.name) for stimulus in batch)


class Remembered(Predictor):
    """A model that is asked for the same files again and again. It keeps its first maps."""

    def __init__(self, model: Predictor) -> None:
        self._model, self._room = model, _MOST_PIXELS_HELD
        self.name, self.step, self.has_density = model.name, model.step, model.has_density
        self._maps: dict[str, np.ndarray] = {}

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        stimuli, known = list(stimuli), set(self._maps)
        fresh = self._model.maps(stimulus for stimulus in stimuli if stimulus.name not in known)
        for name in (stimulus.name for stimulus in stimuli):
            saliency = self._maps[name] if name in known else next(fresh)
            if name not in self._maps and saliency.size <= self._room:
                self._maps[name], self._room = saliency, self._room - saliency.size
            yield saliency


def fold_folder(out: Path, fold: int, count: int) -> Path:
    return out / f"fold-{fold + 1}-of-{count}"


class CrossValidation:
    """The folds of a config's first dataset, and a run for each. Further datasets only train.

    Args:
        out: Where the runs are kept. Those that are there are resumed.
        split: The pictures to work with. Those of a `test` split are scored but never trained on.
        generator: As `train` takes it, and likewise `losses`.

    Attributes:
        folds: The pictures that each run is scored on.
    """

    def __init__(
        self,
        config: Config,
        out: str | Path,
        folds: int = 5,
        split: str = "all",
        *,
        generator: nn.Module | None = None,
        losses: WeightedLosses | None = None,
    ) -> None:
        if not config.data:
            raise InputError("there is nothing to train on; pass --data")
        self.config, self.out = config, check_folder(out)
        if Run(out).exists():
            raise InputError(f"{out}: is a single run; choose another --out")
        self._generator, self._losses = generator, losses
        self._load = partial(load_model, devices=config.devices, generator=generator)
        self.dataset, *self._further = (load_dataset(s, config.sigma) for s in config.data)
        self._split, self._pool = named_split(self.dataset, split)
        self._teacher = load_model(config.teacher, devices=1) if config.teacher else None
        self._skipped = self._unscorable()
        scored = [example for example in self._pool if example.name not in self._skipped]
        self.folds = make_folds(self.dataset, scored, folds)
        self._fold_of = {e.name: number for number, fold in enumerate(self.folds) for e in fold}

    def _unscorable(self) -> dict[str, str]:
        """The reason for each picture that has no gaze, or that the starting point has met."""
        skipped = {example.name: "no gaze" for example in self._pool if not example.has_gaze}
        start = load_weights(self.config.init_from) if self.config.init_from else None
        for name, model in {
            self.config.init_from: start,
            self.config.teacher: self._teacher,
        }.items():
            met = model.trained_on | model.validated_on if model else ()
            seen = showing(self.dataset, self._pool, met)
            skipped |= dict.fromkeys(sorted(seen), f"{name} was trained or validated on them")
            if seen and len(skipped) == len(self._pool):
                raise InputError(
                    f"{self.dataset.root}: {name} was trained or validated on all these pictures, "
                    "so none can test it"
                )
        return skipped

    def _holding_out(self, fold: Examples) -> Dataset:
        """With a fold as its test split. Training then takes its validation from the rest."""
        tested = self.dataset.splits.get("test", frozenset()).union(e.name for e in fold)
        rest = frozenset(example.name for example in self._pool) - tested
        return replace(self.dataset, splits={"train": rest, "test": tested})

    def folder(self, fold: int) -> Path:
        return fold_folder(self.out, fold, len(self.folds))

    def train(self, progress: bool = False) -> None:
        """Train the folds that are not finished."""
        for number, fold in enumerate(self.folds):
            _log.info("Fold %d of %d", number + 1, len(self.folds))
            train(
                self.config,
                self.folder(number),
                generator=self._generator,
                losses=self._losses,
                teacher=self._teacher,
                datasets=[self._holding_out(fold), *self._further],
                progress=progress,
            )

    def _candidates(self, label: str) -> list[Candidate]:
        """The runs as one model. After fine-tuning, also the starting point, plain and refitted."""

        def out_of_fold(name: str, load: Callable[[int], Predictor]) -> Candidate:
            return Candidate(name, name, name, partial(OutOfFold, name, load, self._fold_of))

        candidates = [out_of_fold(label, lambda fold: self._load(self.folder(fold)))]
        if start := self.config.init_from:
            plain = cache(lambda: Remembered(self._load(start)))

            @cache
            def refitted(fold: int) -> Predictor:
                train, validation = training_split(self._holding_out(self.folds[fold]))
                return calibrated(plain(), self.dataset, train + validation, nonlinearity=False)

            candidates.append(Candidate(start, start, start, plain))
            candidates.append(out_of_fold(f"{start} refitted", refitted))
        return candidates

    def _notes(self) -> Iterator[str]:
        count = len(self.folds)
        steps = ", ".join(str(Run(self.folder(n)).checkpoints.ranked()[0]) for n in range(count))
        yield (
            f"Cross-validation in {count} folds: each image is scored by a run that neither "
            f"trained nor validated on it. Their best steps were {steps}."
        )
        if start := self.config.init_from:
            yield f"{start} refitted: only a blur and a centre bias were fitted, in the same folds."
        if tested := len(self.dataset.splits.get("test", set()) & self._fold_of.keys()):
            yield f"{tested} images of the dataset's test split were scored, but never trained on."

    def run(
        self,
        others: Sequence[Candidate] = (),
        references: Sequence[str] = (),
        *,
        label: str = "cross-validated",
        progress: bool = False,
        **options: Any,
    ) -> Comparison:
        """Train what is left to train, and score the runs as one model, which is the first row.

        Args:
            others: Further rows, from `line_up`.
            references: By default the rows of `init_from`, else the first of `others`.
            options: As `compare` takes them.
        """
        own = self._candidates(label)
        others = [other for other in others if other.label != self.config.init_from]
        candidates = [*own, *others]
        references = references or [candidate.row for candidate in own[1:] or others[:1]]
        splits = self.dataset.splits | {_SCORED: frozenset(self._fold_of)}
        dataset = replace(self.dataset, splits=splits)
        check_options(dataset, candidates, references, _SCORED, **options)
        for load in filter(None, (candidate.load for candidate in others)):
            load()  # A wrong name must not wait for the training to end.
        self.train(progress)
        options |= {"devices": self.config.devices, "progress": progress}
        options["order"] = lambda example: self._fold_of[example.name]
        found = compare(dataset, candidates, references, split=_SCORED, **options)
        found = found.with_each(
            lambda s: replace(s, split=self._split, skipped=self._skipped | s.skipped)
        )
        return replace(found, notes=tuple(self._notes()))
