"""Folds for cross-validation. A picture, its copies and its versions always share one."""

from collections import defaultdict
from collections.abc import Sequence

from gazegan_jax.data.copies import fingerprints_of, versions
from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.fingerprints import PictureIndex
from gazegan_jax.data.splits import Examples, name_hash
from gazegan_jax.errors import InputError


def same_pictures(dataset: Dataset, examples: Sequence[Example]) -> list[list[Example]]:
    """The examples in groups that show one picture. A copy of a copy joins the group too."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    related = versions(dataset, examples)
    fingerprints = fingerprints_of(related)
    index, linked = PictureIndex(fingerprints), DisjointSet(fingerprints)
    for fingerprint in fingerprints:
        for match in index.matches(fingerprint):
            linked.merge(fingerprint, match)
    first_version: dict[str, str] = {}
    for example in related:
        first = first_version.setdefault(dataset.stimulus(example.name), example.fingerprint)
        for fingerprint in example.fingerprints:
            linked.merge(first, fingerprint)
    groups = defaultdict(list)
    for example in sorted(examples, key=lambda example: example.name):
        groups[linked[example.fingerprint]].append(example)
    return list(groups.values())


def make_folds(dataset: Dataset, examples: Sequence[Example], count: int) -> list[Examples]:
    """`count` folds of about equal size, over which each subfolder is spread evenly.

    They depend on the pictures and their names alone, so every run on a dataset gets the same.
    """
    if count < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {count}")
    groups = same_pictures(dataset, examples)
    if len(groups) < count:
        raise InputError(
            f"{dataset.root}: {count} folds need {count} different pictures, not {len(groups)}"
        )

    def turn(group: list[Example]) -> tuple[int, str, str]:
        return -len(group), group[0].name.rpartition("/")[0], name_hash(f"fold {group[0].name}")

    folds: list[list[Example]] = [[] for _ in range(count)]
    for group in sorted(groups, key=turn):
        min(folds, key=len).extend(group)
    return [tuple(sorted(fold, key=lambda example: example.name)) for fold in folds]
