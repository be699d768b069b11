"""What a comparison scores: models, checkpoints and folders of maps, each with its label."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.map_folder import MapFolder
from gazegan_jax.evaluation.predictor import Predictor
from gazegan_jax.evaluation.registry import INTER_OBSERVER, load_checkpoints


@dataclass(frozen=True)
class Candidate:
    """One thing to score.

    Attributes:
        label: Its name in reports, which no other has.
        name: That of its row, which runs that differ only by seed share.
        source: The path or model name that it comes from.
        load: None for `inter-observer`, which is no model.
        checkpoint: The one that was asked for, if any. Each has a row of its own.
    """

    label: str
    name: str
    source: str
    load: Callable[[], Predictor] | None
    checkpoint: str = ""

    @property
    def row(self) -> str:
        return f"{self.name}@{self.checkpoint}" if self.checkpoint else self.name


class Named(NamedTuple):
    """A model or folder, and the label that the user gave it, if any."""

    label: str
    source: str


def split_label(given: str | Path) -> Named:
    """`label=source`, unless the whole is a path, as the runs of a study are."""
    label, equals, source = str(given).partition("=")
    if not equals or os.path.exists(given):
        return Named("", str(given))
    if not (label.strip() and source):
        raise InputError(f"{given}: a label is given as LABEL=MODEL")
    # No shell expands the ~ of `my-label=~/run`.
    return Named(" ".join(label.split()), os.path.expanduser(source))


def _recipe(source: str) -> tuple[object, int | None]:
    """All that made a run but its seed, and the seed. Any other model is only like itself."""
    if os.path.isdir(source):
        from gazegan_jax.training.run import Run  # Flax is slow to import.

        if Run(source).exists():
            return Run(source).recipe()
    return source, None


def _by_seed(models: Iterable[Named]) -> list[dict[int | None, Named]]:
    """The models in groups that share a label, or have none, and differ only by seed."""
    groups: list[tuple[object, dict[int | None, Named]]] = []
    for model in models:
        recipe, seed = _recipe(model.source)
        key = model.label, recipe
        group = next((own for other, own in groups if other == key and seed not in own), None)
        if group is None:
            groups.append((key, group := {}))
        group[seed] = model
    return [group for _, group in groups]


def _shared_name(sources: Sequence[str]) -> str:
    """As a shell would spell them: `runs/seed{0,1}`."""
    if len(sources) == 1:
        return sources[0]
    paths = [os.path.normpath(source) for source in sources]
    start = os.path.commonprefix(paths)  # noqa: RUF071
    return f"{start}{{{','.join(path.removeprefix(start) for path in paths)}}}"


def check_distinct(labels: Iterable[str]) -> None:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(
            f"two models are labelled {repeated[0]!r}; only runs that differ by nothing but their "
            "seed can share a label"
        )


def line_up(
    models: Iterable[str | Path] = (),
    maps: Iterable[str | Path] = (),
    checkpoints: Sequence[str] = (),
    *,
    devices: int | None = None,
    generator: Any = None,
    fit_maps: str | None = None,
) -> list[Candidate]:
    """The candidates for some models and folders of maps, any of which may be `label=source`.

    Args:
        checkpoints: For each run among `models`: steps, `best`, `latest` or `all`.
        generator: As `load_model` takes it.
        fit_maps: As `MapFolder` takes it.
    """
    candidates, names = [], []
    for group in _by_seed(dict.fromkeys(map(split_label, models))):
        given = next(iter(group.values())).label
        name = given or _shared_name([model.source for model in group.values()])
        names.append(name)
        for seed, (_, source) in group.items():
            own = f"{given} (seed {seed})" if given and len(group) > 1 else given or source
            for key, load in load_checkpoints(source, [*checkpoints], devices, generator).items():
                ending = key.removeprefix(source)
                loader = None if source == INTER_OBSERVER else load
                candidates.append(Candidate(own + ending, name, source, loader, ending[1:]))
    if checkpoints and not any(candidate.checkpoint for candidate in candidates):
        raise InputError("--checkpoint needs a run folder as --model")
    for given, folder in dict.fromkeys(map(split_label, maps)):
        label = given or (f"{folder} (maps)" if folder in names else folder)
        names.append(label)
        candidates.append(Candidate(label, label, folder, partial(MapFolder, folder, fit_maps)))
    check_distinct(names)
    return candidates


def find_row(candidates: Sequence[Candidate], reference: str) -> str:
    """The row that a label, a model's name or a path means."""
    meant = {c.row for c in candidates if reference in (c.row, c.label)}
    meant = meant or {
        c.row for c in candidates if c.name == reference or Path(c.source) == Path(reference)
    }
    if len(meant) != 1:
        rows = ", ".join(dict.fromkeys(candidate.row for candidate in candidates))
        raise InputError(f"--reference is one of the models compared ({rows}), not {reference!r}")
    return meant.pop()
