"""How models' scores change when pictures are transformed."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.groups import Group, transformation_groups
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.conditions import Condition, GazeSource, MovedCondition
from gazegan_jax.evaluation.journal import Journal, PerImage, digest
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.evaluation.registry import load_model
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.scoring import choose_examples, flattery
from gazegan_jax.evaluation.statistics import Estimate, mean_over_versions
from gazegan_jax.evaluation.tally import Tally, tally_for
from gazegan_jax.metrics.table import METRICS
from gazegan_jax.ops.host_resize import reduced_size, resize_map, resize_picture
from gazegan_jax.runtime.threads import in_batches, ordered_map
from gazegan_jax.transforms.catalogue import resolve_names
from gazegan_jax.transforms.transformer import Transformer

_PIXELS_AT_ONCE = 16_000_000  # As many as are worth holding while every model sees them.
_SAMPLE_SIDE = 256

Models = Mapping[str, Predictor | str | Path] | Sequence[Predictor | str | Path]


@dataclass(frozen=True)
class Sample:
    """One transformed picture, reduced, with its target density and each model's map."""

    pixels: np.ndarray
    density: np.ndarray | None
    maps: dict[str, np.ndarray]


@dataclass(frozen=True)
class Robustness:
    """Models' scores under transformations.

    Attributes:
        scores: By model, then by transformation, Reference first.
        gaze: For each transformation, where the gaze that it was scored against came from.
        strengths: The family and strength of each transformation that has them.
        seconds: Spent in this call on `pictures` (reading and transforming), `models`, `scoring`.
    """

    preset: str
    scores: dict[str, dict[str, Scores]]
    gaze: dict[str, GazeSource]
    strengths: dict[str, tuple[str, float]]
    seconds: dict[str, float]
    samples: dict[str, Sample] = field(default_factory=dict)

    def overall(self, model: str) -> Scores:
        """Each image's mean over the transformations, without the Reference unless it is alone."""
        reference, *others = self.scores[model].values()
        versions = [scores.per_image for scores in others or [reference]]
        return replace(reference, per_image=mean_over_versions(versions))

    def drop(self, model: str, transformation: str | None = None) -> dict[str, Estimate]:
        """How much worse than on the Reference, image by image. Positive is worse, for KL too.

        With no transformation, it is the drop of `overall`.
        """
        scores = self.scores[model]
        after = self.overall(model) if transformation is None else scores[transformation]
        drops = scores["Reference"].minus(after)
        return {
            m: _negated(drop) if METRICS[m].lower_is_better else drop for m, drop in drops.items()
        }


def _negated(estimate: Estimate) -> Estimate:
    mean, low, high = estimate
    return Estimate(0 - mean, high and -high, low and -low)


def _load(
    models: Models, dataset: Dataset, devices: int | None, generator: Any
) -> dict[str, Predictor]:
    if isinstance(models, str | Path | Predictor):
        models = [models]
    if not isinstance(models, Mapping):
        labels = [model.name if isinstance(model, Predictor) else str(model) for model in models]
        if len(set(labels)) < len(set(models)):
            raise InputError("two models share a name; pass a mapping from labels to models")
        models = dict(zip(labels, models, strict=True))
    if not models:
        raise InputError("name at least one model")
    load = partial(load_model, devices=devices, generator=generator)
    return {
        label: (m if isinstance(m, Predictor) else load(m)).fitted_to(dataset)
        for label, m in models.items()
    }


class _Runner:
    """Scores every model on one condition after another, skipping what the journal holds."""

    def __init__(self, models: dict[str, Predictor], probe: Stimulus, journal: Journal) -> None:
        self.models, self._journal = models, journal
        self.seconds: Counter[str] = Counter()
        # A model is known by what it does, so a run that has trained on since is a new model.
        with self._timing("models"):
            self._identities = {label: digest(*m.maps([probe])) for label, m in models.items()}

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start  # type: ignore[assignment]

    def score(
        self, condition: Condition, tallies: Mapping[str, Tally], bar: tqdm
    ) -> dict[str, PerImage]:
        """Scores by model, image and metric."""
        stamp, journal = condition.fingerprint(), self._journal
        keys = {
            label: digest(stamp, label, own, tallies[label].as_density)
            for label, own in self._identities.items()
        }
        # Scores that wait for the condition's last map enter the journal all at once.
        waiting: dict[str, PerImage] = {}
        for batch in in_batches(condition.examples, lambda e: e.size, _PIXELS_AT_ONCE, small=0):
            due = [m for m in keys if any(e.name not in journal.scores(keys[m]) for e in batch)]
            with self._timing("pictures"):
                stimuli = list(ordered_map(condition.stimulus, batch if due else []))
            bar.update(len(batch) * (len(keys) - len(due)))
            for label in due:
                with self._timing("models"):
                    maps = list(self.models[label].maps(stimuli))
                with self._timing("scoring"):
                    pairs = zip(batch, tallies[label].score(maps, batch), strict=True)
                    scores = {example.name: score for example, score in pairs}
                    zeros = tallies[label].zeros
                    if found := {name: zeros[name] for name in scores if name in zeros}:
                        journal.add(f"{keys[label]} zeros", found)
                    if tallies[label].provisional:
                        waiting.setdefault(label, {}).update(scores)
                    else:
                        journal.add(keys[label], scores)
                bar.update(len(batch))
        with self._timing("scoring"):
            for label, scores in waiting.items():
                journal.add(keys[label], tallies[label].revised(scores))
        for label, key in keys.items():
            tallies[label].zeros = journal.scores(f"{key} zeros")
        return {label: dict(sorted(journal.scores(key).items())) for label, key in keys.items()}

    def sample(self, condition: Condition, name: str) -> Sample:
        example = next((e for e in condition.examples if e.name == name), condition.examples[0])
        stimulus, size = condition.stimulus(example), reduced_size(example.size, _SAMPLE_SIDE)
        density = condition.density(example) if condition.needs_density else None
        return Sample(
            resize_picture(stimulus.pixels(), size),
            None if density is None else resize_map(density, size),
            {label: resize_map(next(m.maps([stimulus])), size) for label, m in self.models.items()},
        )


def _recorded_examples(group: Group, chosen: Sequence[Example], name: str) -> list[Example]:
    names = {example.name for example in chosen}
    examples = [example for example in group.dataset.examples if example.name in names]
    if not examples:
        raise InputError(f"{group.dataset.root}: {name} has none of the Reference's pictures")
    return examples


def robustness(
    dataset: Dataset | str | Path,
    models: Models,
    transformations: Iterable[str] = ("table1",),
    *,
    split: str | None = None,
    preset: str = "paper",
    protocol: str = "tuebingen",
    metrics: str | Iterable[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    generator: Any = None,
    journal: Path | None = None,
    samples: bool = False,
    progress: bool = False,
) -> Robustness:
    """Score models on transformed pictures. Each picture is transformed once for all of them.

    A group that the dataset holds is used with its own gaze. For any other transformation, the
    Reference's pictures are transformed and its gaze is moved.

    Args:
        models: Predictors or whatever `load_model` takes, or a mapping from labels to those.
        transformations: As `transforms.select` takes them. Reference is always included.
        split: As `evaluate` takes it, as are `protocol` and `metrics`.
        limit: Score only this many pictures, spread evenly through the split.
        generator: As `load_model` takes it.
        journal: A file that keeps scores as they are made, and from which a rerun goes on.
        samples: Also keep one picture of each transformation, with the maps of it.
    """
    names = resolve_names(["Reference", *resolve_names(transformations)])
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}")
    dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    groups, kept = transformation_groups(dataset), Journal(journal)
    reference = groups["Reference"].dataset
    predictors = _load(models, reference, devices, generator)
    trained_on = frozenset().union(*(model.trained_on for model in predictors.values()))
    split, examples, left_out = choose_examples(reference, split, trained_on)
    if not examples:
        raise InputError(f"{dataset.root}: the split {split!r} has no Reference picture")
    if limit and limit < len(examples):
        examples = tuple(examples[index * len(examples) // limit] for index in range(limit))
    transformer = Transformer(names, preset, sizes=(e.size for e in examples), seed=seed)
    options = {"protocol": protocol, "metrics": metrics, "devices": devices}

    def condition_for(name: str) -> Condition:
        if name not in groups:
            return MovedCondition(name, transformer, reference, examples, **options)
        own = _recorded_examples(groups[name], examples, name)
        return Condition(name, groups[name], own, **options)

    first = condition_for("Reference")
    runner = _Runner(predictors, first.stimulus(first.examples[0]), kept)
    notes = {label: tuple(flattery(reference, examples, m)) for label, m in predictors.items()}
    scores: dict[str, dict[str, Scores]] = {label: {} for label in predictors}
    gaze, shown, total = {}, {}, len(names) * len(first.examples) * len(predictors)
    with tqdm(total=total, unit="map", disable=not progress, leave=False, delay=1) as bar:
        for name in names:
            bar.set_description(name, refresh=False)
            condition = first if name == "Reference" else condition_for(name)
            gaze[name], skipped = condition.gaze, left_out | condition.skipped
            tallies = {label: tally_for(condition, model) for label, model in predictors.items()}
            for label, per_image in runner.score(condition, tallies, bar).items():
                tally = tallies[label]
                about = skipped, condition.unavailable, (*tally.notes(), *notes[label])
                scores[label][name] = Scores(
                    label,
                    protocol,
                    dataset.sigma,
                    split,
                    per_image,
                    *about,
                    step=predictors[label].step,
                    as_density=tally.as_density,
                )
            if samples:
                shown[name] = runner.sample(condition, first.examples[0].name)
    strengths = {
        name: (each.family, float(each.strength))
        for name, each in transformer.transformations.items()
        if each.strength is not None
    }
    return Robustness(preset, scores, gaze, strengths, dict(runner.seconds), shown)
