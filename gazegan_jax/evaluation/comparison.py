"""Several models, checkpoints and folders of maps, scored on the same images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.map_folder import MapFolder
from gazegan_jax.evaluation.predictor import Predictor
from gazegan_jax.evaluation.registry import INTER_OBSERVER, load_checkpoints
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.scoring import evaluate


def compare(
    dataset: Dataset,
    models: Sequence[str | Path] = (),
    maps: Sequence[str | Path] = (),
    checkpoints: Sequence[str] = (),
    *,
    devices: int | None = None,
    generator: Any = None,
    **options: Any,
) -> Iterator[tuple[Scores, Predictor | None]]:
    """Each model's scores and the model itself, which `inter-observer` does not have.

    The default split leaves out what any of the models was trained on, so that scores pair up.

    Args:
        checkpoints: For each run among `models`: steps, `best`, `latest` or `all`.
        generator: As `load_model` takes it.
        options: As `evaluate` takes them.
    """
    loaded: dict[str, Predictor] = {}
    later: dict[str, Callable[[], Predictor]] = {}
    labels = []
    for source in map(str, models):
        if source == INTER_OBSERVER:
            labels.append(source)
            continue
        loaders = load_checkpoints(source, list(checkpoints), devices, generator)
        labels += loaders
        later |= loaders
        # One checkpoint tells what its run trained on. The others need not fill memory yet.
        first = next(iter(loaders))
        loaded[first] = loaders[first]()
    if checkpoints and not any(Path(source).is_dir() for source in models):
        raise InputError("--checkpoint needs a run folder as --model")
    for folder in maps:
        label = f"{folder} (maps)" if str(folder) in later else str(folder)
        labels.append(label)
        loaded[label] = MapFolder(folder)
    seen = frozenset().union(*(model.trained_on for model in loaded.values()))
    for label in dict.fromkeys(labels):
        model = loaded.pop(label, None) or (later[label]() if label in later else None)
        scores = evaluate(dataset, model or label, devices=devices, exclude=seen, **options)
        yield replace(scores, model=label), model
