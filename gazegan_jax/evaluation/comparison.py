"""Several models, checkpoints and folders of maps, scored on the same images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.files import NameIndex
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation import exhibits
from gazegan_jax.evaluation.candidates import Candidate, check_distinct, find_row
from gazegan_jax.evaluation.exhibits import ScoredPicture
from gazegan_jax.evaluation.predictor import Predictor
from gazegan_jax.evaluation.registry import INTER_OBSERVER
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.scoring import choose_examples, evaluate
from gazegan_jax.evaluation.significance import Difference, holm, paired_tests, pooled_estimates
from gazegan_jax.evaluation.statistics import Estimate, PerImage
from gazegan_jax.metrics.table import METRICS, expand


@dataclass(frozen=True)
class Row:
    """One model's scores, for each seed that it was trained with.

    Attributes:
        name: Its label without the checkpoint.
        checkpoint: The one that was asked for, if any.
        competes: False for the human ceiling, which is never called the best.
        pictures: The first seed's maps of the pictures that a report shows.
    """

    name: str
    runs: tuple[Scores, ...]
    checkpoint: str = ""
    competes: bool = True
    pictures: dict[str, ScoredPicture] = field(default_factory=dict)

    @property
    def per_image(self) -> list[PerImage]:
        return [scores.per_image for scores in self.runs]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return pooled_estimates(self.per_image) if self.runs[1:] else self.runs[0].estimates


@dataclass(frozen=True)
class Comparison:
    """Rows by label.

    Attributes:
        references: The labels of the rows that the others are tested against.
        shown: The pictures of which every model's map was kept.
        notes: What a reader must know about the comparison as a whole.
    """

    rows: dict[str, Row]
    references: tuple[str, ...]
    shown: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, results: Sequence[Scores]) -> "Comparison":
        """A row for each result, the first being the reference."""
        rows = {s.model: Row(s.model, (s,), competes=s.model != INTER_OBSERVER) for s in results}
        return cls(rows, (results[0].model,))

    @property
    def results(self) -> list[Scores]:
        return [scores for row in self.rows.values() for scores in row.runs]

    @property
    def metrics(self) -> list[str]:
        return [m for m in METRICS if any(m in scores.mean for scores in self.results)]

    @property
    def has_curves(self) -> bool:
        """Whether some run was scored at several checkpoints."""
        return len({row.name for row in self.rows.values()}) < len(self.rows)

    def best(self, metric: str) -> set[str]:
        """The labels of the best mean, to the three decimals shown. Alone, a model is not best."""
        rivals = {label: row.estimates for label, row in self.rows.items() if row.competes}
        means = {
            label: round(own[metric].mean, 3) for label, own in rivals.items() if metric in own
        }
        top = (min if METRICS[metric].lower_is_better else max)(means.values(), default=None)
        return {label for label in means if means[label] == top and len(means) > 1}

    @cached_property
    def differences(self) -> dict[str, dict[str, dict[str, Difference]]]:
        """By reference, row and metric. Holm's correction is over all of them together."""
        found = {
            reference: {
                label: paired_tests(row.per_image, self.rows[reference].per_image)
                for label, row in self.rows.items()
                if label not in self.references[:count]
            }
            for count, reference in enumerate(self.references, 1)
        }
        tests = [own for rows in found.values() for own in rows.values()]
        tested = [(own, metric) for own in tests for metric in own if own[metric].p is not None]
        for (own, metric), p in zip(tested, holm([own[m].p for own, m in tested]), strict=True):
            own[metric] = own[metric]._replace(p_holm=float(p))
        return found

    @cached_property
    def by_folder(self) -> dict[str, "Comparison"]:
        """The same rows for the images of each subfolder, if there are several."""
        folders: dict[str, list[str]] = {}
        for image in sorted({image for scores in self.results for image in scores.per_image}):
            folders.setdefault(image.rpartition("/")[0] or ".", []).append(image)
        return {f: self._within(images) for f, images in folders.items() if len(folders) > 1}

    def _within(self, images: Sequence[str]) -> "Comparison":
        def part(scores: Scores) -> Scores:
            own = scores.per_image
            return replace(scores, per_image={name: own[name] for name in images if name in own})

        return self.with_each(part)

    def with_each(self, change: Callable[[Scores], Scores]) -> "Comparison":
        rows = {k: replace(row, runs=tuple(map(change, row.runs))) for k, row in self.rows.items()}
        return replace(self, rows=rows)


def _loaded(candidates: Sequence[Candidate]) -> tuple[frozenset[str], Iterator[Predictor | None]]:
    """What any of them was trained on, and each one's model in turn."""
    # One checkpoint tells what its run trained on. The others need not fill memory yet.
    firsts = {candidate.source: candidate for candidate in candidates[::-1]}
    early = {c.label: c.load() for c in candidates if c.load and c is firsts[c.source]}
    seen = frozenset().union(*(model.trained_on for model in early.values()))
    return seen, (early.pop(c.label, None) or (c.load() if c.load else None) for c in candidates)


def _shown(dataset: Dataset, examples: Sequence[Example], pictures: Sequence[str]) -> list[str]:
    """The pictures that were asked for, or else five."""
    index = NameIndex(example.name for example in dataset.examples)
    chosen = list(dict.fromkeys(index.resolve(name, "--pictures") for name in pictures))
    names = {example.name for example in examples if example.has_gaze}
    if others := [name for name in chosen if name not in names]:
        raise InputError(f"--pictures: {others[0]} is not among the pictures that are scored")
    return chosen or exhibits.evenly_spread(names)


def check_options(
    dataset: Dataset,
    candidates: Sequence[Candidate],
    references: Sequence[str],
    split: str | None,
    pictures: Sequence[str] | None = None,
    metrics: str | Iterable[str] | None = None,
    **_: Any,
) -> None:
    """Refuse the mistakes in `compare`'s arguments that show without loading a model."""
    check_distinct(candidate.label for candidate in candidates)
    expand(metrics)
    for reference in references:
        find_row(candidates, reference)
    _shown(dataset, choose_examples(dataset, split)[1], pictures or ())


def compare(
    dataset: Dataset | str | Path,
    candidates: Sequence[Candidate],
    references: Sequence[str] = (),
    *,
    split: str | None = None,
    pictures: Sequence[str] | None = None,
    extremes: bool = False,
    **options: Any,
) -> Comparison:
    """Score every candidate, and pool the runs that differ only by seed.

    The default split leaves out what any of the models was trained on, so that scores pair up.

    Args:
        candidates: From `line_up`.
        references: Labels of the models to test the others against; by default, the first.
        pictures: Keep every model's maps of these pictures, or if the list is empty, of five.
        extremes: Also keep the maps of each model's best and worst images.
        options: As `evaluate` takes them.
    """
    dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    check_options(dataset, candidates, references, split, pictures, **options)
    baselines = dict.fromkeys(find_row(candidates, r) for r in references or [candidates[0].label])
    seen, models = _loaded(candidates)
    examples = choose_examples(dataset, split, seen)[1]
    shown = [] if pictures is None else _shown(dataset, examples, pictures)
    rows: dict[str, Row] = {}
    for candidate, model in zip(candidates, models, strict=True):
        scores = evaluate(dataset, model or INTER_OBSERVER, split, exclude=seen, **options)
        scores = replace(scores, model=candidate.label)
        if row := rows.get(candidate.row):
            rows[candidate.row] = replace(row, runs=(*row.runs, scores))
            continue
        wanted = set(shown).union(*exhibits.extremes(scores).values() if extremes else ())
        maps = exhibits.scored_pictures(dataset, model, wanted) if model and wanted else {}
        rows[candidate.row] = Row(
            candidate.name, (scores,), candidate.checkpoint, model is not None, maps
        )
    return Comparison(rows, tuple(baselines), tuple(shown))
