"""Which examples show the same picture: by fingerprint, by recorded source, or by stimulus."""

from collections.abc import Collection, Iterable, Sequence

from tqdm import tqdm

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.fingerprints import PictureIndex
from gazegan_jax.runtime.threads import in_batches, ordered_map


def fingerprints_of(examples: Sequence[Example]) -> frozenset[str]:
    """Of these pictures, and of those that they were made from."""
    work = (
        own
        for batch in in_batches(examples, lambda example: example.size)
        for own in ordered_map(lambda example: example.fingerprints, batch)
    )
    # Most calls end within the delay, having found every thumbnail in the cache.
    bar = tqdm(work, "recognising", len(examples), unit="image", leave=False, delay=2, disable=None)
    return frozenset(fingerprint for own in bar for fingerprint in own)


def versions(dataset: Dataset, examples: Iterable[Example]) -> list[Example]:
    """These examples and, in a grouped dataset, their stimuli in every other group."""
    stimuli = {dataset.stimulus(example.name) for example in examples}
    return [example for example in dataset.examples if dataset.stimulus(example.name) in stimuli]


def showing(
    dataset: Dataset, examples: Sequence[Example], fingerprints: Collection[str]
) -> set[str]:
    """The names of those `examples` that show one of these pictures, in any version."""
    if not fingerprints:
        return set()
    related, index = versions(dataset, examples), PictureIndex(fingerprints)
    known = set(filter(index.matches, fingerprints_of(related)))
    stimuli = {dataset.stimulus(e.name) for e in related if known.intersection(e.fingerprints)}
    return {example.name for example in examples if dataset.stimulus(example.name) in stimuli}
