"""A model's scores on a dataset."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from gazegan_jax.data.copies import showing
from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.splits import named_split
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.evaluation.registry import INTER_OBSERVER, load_model
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.scorer import Scorer
from gazegan_jax.evaluation.tally import Tally, tally_for
from gazegan_jax.metrics.table import METRICS, expand, needing
from gazegan_jax.runtime import heap, hosts
from gazegan_jax.runtime.threads import in_batches

# The others need a density from one observer, or a map that is nowhere zero.
_OBSERVER_METRICS = [n for n in needing("fixations", METRICS) if "baseline" not in METRICS[n].needs]


def choose_examples(
    dataset: Dataset, split: str | None = None, trained_on: Collection[str] = ()
) -> tuple[str, tuple[Example, ...], dict[str, str]]:
    """A split's name, its examples, and the reason for each that is left out.

    The default is `test`, else `validation`, else `all`, and never holds a picture that one of the
    fingerprints `trained_on` recognises. A split that is asked for by name is taken whole.
    """
    if split is not None:
        return *named_split(dataset, split), {}
    split = next((name for name in ("test", "validation") if name in dataset.splits), "all")
    examples = dataset.split(split)
    seen = dict.fromkeys(sorted(showing(dataset, examples, trained_on)), "trained on")
    if len(seen) == len(examples):
        raise InputError(
            f"{dataset.root}: every picture of the split {split!r} went into a model's training; "
            f"pass --split {split} to score them all the same"
        )
    return split, tuple(example for example in examples if example.name not in seen), seen


def flattery(dataset: Dataset, examples: Sequence[Example], model: Predictor) -> Iterator[str]:
    """A note on each way in which the model has met these pictures before."""
    if seen := len(showing(dataset, examples, model.trained_on)):
        yield f"The model was trained on {seen} of these images, so its scores are flattered."
    if chose := len(showing(dataset, examples, model.validated_on)):
        yield (
            f"{chose} of these images chose the model's checkpoint or settings, as its validation "
            "split, so its scores are slightly flattered."
        )


def _notes(scorer: Scorer, resized: Collection[str]) -> Iterator[str]:
    examples = scorer.examples
    if stored := scorer.needs_density and sum(map(scorer.uses_stored_map, examples)):
        yield f"The target density is the dataset's own map for {stored} images."
    if count := sum(example.name in resized for example in examples):
        yield f"{count} maps were resized to their pictures (bilinear, antialiased)."


def _collect(
    label: str,
    examples: Sequence[Example],
    scores: Iterable[dict[str, float]],
    tally: Tally,
    progress: bool,
) -> dict[str, dict[str, float]]:
    """The scores of every process's examples, by name."""
    hidden = not progress or jax.process_index() > 0
    bar = tqdm(scores, label, len(examples), unit="image", disable=hidden, leave=False, delay=1)
    own = {example.name: score for example, score in zip(examples, bar, strict=True)}
    own = tally.revised(own)
    return dict(sorted(item for share in hosts.gather(own) for item in share.items()))


def observer_scores(scorer: Scorer, sigma: float, example: Example) -> dict[str, float]:
    """The mean over observers of each one's score against the others' density."""
    observers = np.unique([] if example.subjects is None else example.subjects)
    if len(observers) < 2:
        return {}
    scores = []
    for own in (example.subjects == observer for observer in observers):
        others = scorer.blur(example.fixations[~own], example.size, sigma)
        scores.append(scorer.score(example, others, example.fixations[own]))
    return {name: float(np.mean([score[name] for score in scores])) for name in scorer.names}


def evaluate(
    dataset: Dataset | str | Path,
    predictor: Predictor | str | Path,
    split: str | None = None,
    protocol: str = "tuebingen",
    metrics: str | Iterable[str] | None = None,
    *,
    calibrate: bool = False,
    devices: int | None = None,
    exclude: Collection[str] = (),
    order: Callable[[Example], Any] | None = None,
    progress: bool = False,
) -> Scores:
    """Score a model against recorded gaze, image by image at each picture's own size.

    In a multi-host job every process must call this; each scores a share and gets the whole.

    Args:
        dataset: Or whatever `load_dataset` takes.
        predictor: Or whatever `load_model` takes, or `inter-observer` for the human ceiling.
        split: As `choose_examples` takes it.
        metrics: Names of metrics, or of the groups `default`, `thresholded` and `histogram`.
        calibrate: First fit the model's blur, nonlinearity and centre bias, each image's on others.
        exclude: Fingerprints to keep out of the default split, beside the model's own training
            set: those of the models that it will be compared with.
        order: A sort key for the pictures, if the predictor is faster in some order.
    """
    dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    names, unavailable, model = expand(metrics), {}, None
    if predictor == INTER_OBSERVER:
        reason = "it is not defined between observers"
        unavailable = {name: reason for name in names if name not in _OBSERVER_METRICS}
        names = tuple(name for name in names if name in _OBSERVER_METRICS)
        if not names:
            raise InputError(f"{INTER_OBSERVER} has only {', '.join(_OBSERVER_METRICS)}")
    else:
        model = predictor if isinstance(predictor, Predictor) else load_model(predictor, devices)
        model = model.fitted_to(dataset)
    trained_on = model.trained_on if model else frozenset()
    split, examples, skipped = choose_examples(dataset, split, trained_on.union(exclude))
    scorer = Scorer(dataset, examples, protocol=protocol, metrics=names, devices=devices)
    calibration, fitting = None, []
    if model and calibrate:
        from gazegan_jax.evaluation.calibration import cross_calibrated  # SciPy is slow to import.

        model = cross_calibrated(model, dataset, scorer.examples)
        calibration, fitting = model.summary(), [model.note()]
    share = hosts.own_share(sorted(scorer.examples, key=order) if order else scorer.examples)
    tally = tally_for(scorer, model)

    def score(batch: list[Example]) -> Iterator[dict[str, float]]:
        heap.release_freed_memory()
        if model:
            return tally.score(model.maps(Stimulus(e.name, e.path) for e in batch), batch)
        return scorer.spread(partial(observer_scores, scorer, dataset.require_sigma()), batch)

    scores = chain.from_iterable(map(score, in_batches(share, lambda example: example.size)))
    label = model.name if model else INTER_OBSERVER
    per_image = _collect(label, share, scores, tally, progress)
    if not any(per_image.values()):
        raise InputError(f"{dataset.root}: {label} needs fixations marked with their subject")
    skipped |= scorer.skipped | {
        n: "fewer than two observers" for n in per_image if not per_image[n]
    }
    resized = set().union(*hosts.gather(list(model.resized) if model else []))
    flattered = flattery(dataset, scorer.examples, model) if model else ()
    return Scores(
        label,
        protocol,
        dataset.sigma,
        split,
        {name: scores for name, scores in per_image.items() if scores},
        dict(sorted(skipped.items())),
        unavailable | scorer.unavailable,
        (*_notes(scorer, resized), *fitting, *tally.notes(), *flattered),
        sum(example.dropped for example in examples),
        model.step if model else None,
        tally.as_density,
        calibration,
    )
