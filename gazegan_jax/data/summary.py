"""What was read from a dataset, for its owner to check."""

from collections.abc import Iterator, Sequence

import numpy as np

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.folds import same_pictures

_MOST_NAMES_SHOWN = 3
_MUCH_DROPPED = 0.1


def _some(names: Sequence[str]) -> str:
    return "; ".join(names[:_MOST_NAMES_SHOWN]) + "; ..." * (len(names) > _MOST_NAMES_SHOWN)


def _spread(counts: Sequence[int]) -> str:
    least, most = min(counts), max(counts)
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def _pictures(examples: Sequence[Example]) -> str:
    heights, widths = zip(*(example.size for example in examples), strict=True)
    text = f"{len(examples):,}, {_spread(widths)} wide and {_spread(heights)} high"
    if bare := [example.name for example in examples if not example.has_gaze]:
        text += f"; {len(bare):,} without gaze ({_some(bare)})"
    return text


def _observers(examples: Sequence[Example]) -> str:
    known = [np.unique(e.subjects) for e in examples if e.subjects is not None and len(e.subjects)]
    if not known:
        return "not recorded"
    return f"{len(np.unique(np.concatenate(known))):,}, {_spread(list(map(len, known)))} a picture"


def _fixations(examples: Sequence[Example]) -> Iterator[tuple[str, str]]:
    counts = [len(example.fixations) for example in examples if len(example.fixations)]
    yield "fixations", f"{sum(counts):,}, {_spread(counts)} a picture" if counts else "none"
    dropped = sum(example.dropped for example in examples)
    share = dropped / (dropped + sum(counts) or 1)
    advice = "; that is much, so look at the sheet" * (share > _MUCH_DROPPED)
    yield "dropped", f"{dropped:,} ({share:.1%}), blank or outside the picture{advice}"


def _copies(dataset: Dataset) -> str:
    def split_of(example: Example) -> str | None:
        return next((split for split, own in dataset.splits.items() if example.name in own), None)

    groups = same_pictures(dataset, dataset.examples)
    # The versions of one stimulus in a grouped set are meant to be there.
    copies = [own for own in groups if len({dataset.stimulus(e.name) for e in own}) > 1]
    if not copies:
        return "none"
    across = sum(len(set(map(split_of, own))) > 1 for own in copies)
    names = [" = ".join(example.name for example in own[:2]) for own in copies]
    return f"{len(copies):,} held more than once, {across:,} across splits ({_some(names)})"


def summarise(dataset: Dataset) -> dict[str, str]:
    """A line on each thing that a wrong reading would show in."""
    examples, sigma = dataset.examples, dataset.sigma
    splits = ", ".join(f"{split} {len(names):,}" for split, names in dataset.splits.items())
    return {
        "layout": dataset.layout,
        "pictures": _pictures(examples),
        "observers": _observers(examples),
        **dict(_fixations(examples)),
        "densities": f"{sum(example.map_path is not None for example in examples):,} stored",
        "splits": splits or "none; training holds out a tenth",
        "copies": _copies(dataset),
        "sigma": f"{sigma:g} px" if sigma else "not known; set sigma in dataset.toml, or --sigma",
    }
